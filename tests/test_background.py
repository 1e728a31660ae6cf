import os

import pytest

from benchmarks.generated import generated_library
from sizeguard.measuring.background import in_background


def test_the_value_comes_from_another_process_only_if_wanted():
    for wanted in (False, True):
        with in_background(os.getpid, wanted) as result:
            assert (result() != os.getpid()) == wanted


def test_an_error_is_raised_where_the_value_is_asked_for():
    with in_background(lambda: 1 // 0, True) as result, pytest.raises(ZeroDivisionError):
        result()


def test_a_large_library_reads_the_same_with_a_spare_core(sizeguard, tmp_path):
    library = generated_library(tmp_path, 24_000)
    one, two = (sizeguard("report", library, "--format", "json", "-j", n) for n in "12")
    assert one.out == two.out
    assert two.json["artifacts"][0]["binaries"][0]["buckets"]["parse"]["bytes"] > 0
