"""Download savings of the rules on code and data, held against wheels of both builds."""

import random
import re

import pytest
from support import ladder
from support.toolchains import build, call, run
from support.wheels import make_wheel

from sizeguard import advise, measure
from sizeguard.analysis.advice.rules.exports import export_lists

pytestmark = pytest.mark.slow
USES_THE_STANDARD_LIBRARY = """#include <sstream>
EXPORT int PyInit_libx(int x) { std::ostringstream text; text << x * 100; return text.tellp(); }
"""


def packed(library):
    return make_wheel(library.with_suffix(".whl"), {"libx.so": library.read_bytes()})


def findings(library):
    snapshot = measure(packed(library), deflate=True, graph=True)
    return {finding.rule: finding for finding in advise(snapshot).findings}


def gains(before, after):
    """Installed and download bytes."""
    pairs = (before, after), (packed(before), packed(after))
    return [old.stat().st_size - new.stat().st_size for old, new in pairs]


def assert_priced_right(finding, before, after, within):
    """The download saving of each installed byte. How many of those go is tested with each rule."""
    installed, download = gains(before, after)
    assert finding.download_basis == "compressed"
    price = finding.download_saving / finding.saving
    assert price == pytest.approx(download / installed, rel=within)


def noise(size):
    return ",".join(map(str, random.Random(0).randbytes(size)))


def quoted(finding):
    return re.findall("`(.*?)`", finding.fix)


# Deflate looks back 32 KiB, so it folds the copies of the smaller size by itself.
@pytest.mark.parametrize(("toolchain", "size"), [("gcc-gold", 8192), ("gcc-lld", 40960)])
def test_a_table_defined_once(toolchain, size, tmp_path):
    def built(name, specifiers):
        table = f"{specifiers} unsigned char table[] = {{{noise(size)}}};"
        units = (f"{table} EXPORT int use{n}(int k) {{ return table[k]; }}" for n in range(4))
        return build(tmp_path / name, toolchain, *units, link_flags="-s")

    before = built("a", "static const")
    finding = findings(before)["duplicate-data"]
    after = built("b", quoted(finding)[0])
    installed, download = gains(before, after)
    assert finding.saving == pytest.approx(installed, rel=0.1)
    assert finding.download_saving == pytest.approx(download, rel=0.02, abs=256)
    assert "duplicate-data" not in findings(after)
    assert call(after, "use2") == call(before, "use2")


@pytest.mark.parametrize(
    ("count", "size", "strip"),
    [(4, 8192, "-s"), (4, 40960, "-s"), (4, 8192, ""), (130, 40960, "-s")],
    ids=["near", "far", "named", "sampled"],
)
def test_folded_functions(count, size, strip, tmp_path):
    (data := tmp_path / "noise").write_bytes(random.Random(0).randbytes(size))
    body = f'asm volatile("jmp 1f; .incbin \\"{data}\\"; 1:"); return x + 1;'
    source = "".join(f"static KEEP int f{n}(int x) {{ {body} }}" for n in range(count))
    calls = " + ".join(f"f{n}(x)" for n in range(count))
    source += f"EXPORT int entry(int x) {{ return {calls}; }}"
    before = build(tmp_path / "a", "gcc-lld", source, link_flags=strip)
    finding = findings(before)["identical-code"]
    compiling, linking = quoted(finding)
    flags = {"compile_flags": compiling, "link_flags": f"{linking} {strip}"}
    _, download = gains(before, build(tmp_path / "b", "gcc-lld", source, **flags))
    assert finding.download_saving == pytest.approx(download, rel=0.02, abs=256)


def test_hiding_and_folding_a_static_cpp_runtime(tmp_path):
    whole = "-s -Wl,--whole-archive -l:libstdc++.a -Wl,--no-whole-archive -static-libstdc++"
    before = build(tmp_path, "gcc-lld", USES_THE_STANDARD_LIBRARY, link_flags=whole)
    found = findings(before)
    ((name, text),) = export_lists([found["leaked-exports"]]).items()
    (tmp_path / name).write_text(text)
    for rule in ("leaked-exports", "identical-code"):
        flags = re.search("(?i)link with `(.*?)`", found[rule].fix)[1].replace("FILE", name)
        run(tmp_path, f"g++ -shared -fuse-ld=lld libx0.o {whole} {flags} -o after.so")
        assert_priced_right(found[rule], before, tmp_path / "after.so", within=0.1)
        assert call(tmp_path / "after.so", "PyInit_libx") == 3
    folded, _ = gains(before, tmp_path / "after.so")
    assert 1 <= folded / found["identical-code"].saving <= 4


@pytest.mark.parametrize("toolchain", ["gcc-gold", "gcc-lld"])
def test_optimizing(toolchain, tmp_path):
    source = """#include <map>
    EXPORT int entry(int x) {
        std::map<int, int> squares; std::map<long, char> seen;
        for (int n = 0; n < x; ++n) seen[squares[n] = n * n] = 1;
        return squares.erase(1) + seen.erase(4) + seen.size();
    }"""
    before = build(tmp_path / "a", toolchain, source, compile_flags="-O0", link_flags="-s")
    finding = findings(before)["unoptimized"]
    flag = quoted(finding)[0]
    after = build(tmp_path / "b", toolchain, source, compile_flags=flag, link_flags="-s")
    assert_priced_right(finding, before, after, within=0.3)
    assert 0 < gains(before, after)[0] / finding.saving <= 2.5
    assert "unoptimized" not in findings(after)
    assert call(after) == call(before)


def test_the_ladders_shared_wrappers(tmp_path):
    hidden = ladder.stage("hidden")
    named, before, after = (tmp_path / f"{name}.so" for name in ("named", "before", "after"))
    named.write_bytes((hidden.parent / "unstripped" / hidden.name).read_bytes())
    before.write_bytes(hidden.read_bytes())
    after.write_bytes(ladder.stage("shared-wrappers").read_bytes())
    assert_priced_right(findings(named)["repeated-method"], before, after, within=0.3)
