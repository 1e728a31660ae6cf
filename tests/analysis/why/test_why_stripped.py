"""On a stripped binary, the rows and steps of `why` can be told apart."""

import re

import pytest
from support import toolchains
from support.in_process import run
from support.real_wheels import download

pytestmark = pytest.mark.slow

_SOURCE = """
extern "C" int puts(const char*);
namespace zip {
template <int N> KEEP int step(int n) { return puts("/src/zip/inflate.cc") * N + n; }
}
KEEP static int load(int n) {
  return puts("cannot load the archive") + zip::step<2>(n) + zip::step<3>(n) + zip::step<5>(n);
}
EXPORT int entry(int n) { return load(n) + 1; }
"""


def test_a_step_without_a_symbol_has_its_address_and_a_string(tmp_path):
    library = toolchains.build(tmp_path, "gcc-lld", _SOURCE, compile_flags="-fvisibility=hidden")
    toolchains.run(tmp_path, f"strip {library} -o bare.so")
    toolchains.run(tmp_path, f"sh -c 'nm -C {library} > names'")
    address = int(re.search(r"(\w+) t load", (tmp_path / "names").read_text())[1], 16)
    out = run("why", "*inflate.cc", tmp_path / "bare.so").out
    assert f'at {address:#x}, uses "cannot load the archive"' in out
    assert re.search(r"~\S*inflate.cc \(3 pieces\)", out)
    assert "by 3 ways like this" in out


@pytest.mark.parametrize(
    ("release", "pattern"), [("onnx==1.18.0", "absl"), ("pydantic-core==2.27.2", "regex_automata")]
)
def test_no_two_rows_of_a_real_wheel_read_alike(release, pattern):
    out = run("why", pattern, download(release, "win_amd64")).out
    rows = re.findall(r"(?m)^  (~\S.*?)  ", out)
    assert len(rows) >= 8
    assert len(set(rows)) == len(rows)
