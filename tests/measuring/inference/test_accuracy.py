"""Inferred owners against the symbols of real builds. `make accuracy` has the whole tables."""

import subprocess
from collections import Counter

import pytest

from benchmarks.accuracy import samples, windows_builds
from benchmarks.accuracy.judging import functions_of, inferred, judge, labelled_ranges, stripped
from benchmarks.accuracy.pairs import TUNED_ON
from benchmarks.accuracy.statements import score

pytestmark = pytest.mark.slow

BUILDS = {
    "onnx": samples.ONNX.extracted,
    "tiktoken": samples.TIKTOKEN.extracted,
    "mingw": windows_builds.mingw,
    "msvc": windows_builds.msvc,
}
CODEC = """
#include <openssl/evp.h>
namespace ext {
struct NAME { virtual ~NAME(); virtual int run(unsigned char *); };
NAME::~NAME() {}
int NAME::run(unsigned char *data) { return EVP_Digest(data, 8, data, 0, EVP_sha256(), 0); }
}
"""


@pytest.mark.parametrize("name", BUILDS)
def test_three_quarters_get_a_label_and_nine_tenths_are_right(name, tmp_path):
    score = judge(BUILDS[name](tmp_path / name))
    assert score.coverage >= 0.75
    assert score.precision >= 0.9, score.mistakes.most_common(5)


@pytest.mark.parametrize(
    "project", ["tiktoken", "rpds-py", "regress", "google-re2", "contourpy", "marisa-trie"]
)
def test_the_sentence_names_a_true_leader_and_nothing_is_false(project, tmp_path):
    (pair,) = (pair for pair in TUNED_ON if pair.title.startswith(f"{project} "))
    found = score(pair, tmp_path)
    assert found.is_true, found
    assert found.false_statements == []


def test_a_static_c_library_between_two_cpp_objects_does_not_take_their_label(tmp_path):
    for name in ("Encoder", "Decoder"):
        (tmp_path / f"{name}.cpp").write_text(CODEC.replace("NAME", name))
    (tmp_path / "exports").write_text("{ local: *; };")
    inputs = ["Encoder.cpp", "-l:libcrypto.a", "Decoder.cpp", "-Wl,--version-script=exports"]
    subprocess.run(["g++", "-shared", "-fPIC", *inputs, "-o", "ext.so"], cwd=tmp_path, check=True)
    library, sizes = tmp_path / "ext.so", Counter()
    ranges = labelled_ranges(functions_of(library, 0), *inferred(stripped(library)))
    for function, size, owner, _ in ranges:
        sizes["C++" if function.names[0].startswith("_Z") else "C", owner == "ext"] += size
    assert sizes["C++", True] > sizes["C++", False]
    assert sizes["C", True] < 0.01 * sizes["C", False]
