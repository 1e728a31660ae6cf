"""The library's own tests, which include `dynamic_cast` and exceptions across its libraries."""

import pytest
from support import binutils, ladder

from fixtures.wireproto.ladder.building import build, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("preset", [*ladder.STAGES, "sanitize"])
def test_the_cpp_tests_pass(preset):
    build(preset, "tests")
    summary = run("ctest", "--preset", preset, "--no-tests=error", "--output-on-failure")
    assert "100% tests passed" in summary


def test_the_sanitized_build_stops_at_the_first_finding_of_either_sanitizer():
    imports = binutils.output("nm", "--dynamic", ladder.stage("sanitize")).split()
    assert "__asan_init" in imports
    assert any(name.startswith("__ubsan_handle") and name.endswith("_abort") for name in imports)
