"""`--by compileunit`, with llvm-dwarfdump and nm as oracles."""

import re
import subprocess

import pytest
from msgspec.structs import replace
from support.binutils import output, symbol_sizes
from support.command import measure_binary, run
from support.paths import FIXTURE_BIN as BIN

from sizeguard import measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.labels import NO_COMPILE_UNIT
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.errors import InputError
from sizeguard.snapshot.validation import inconsistency

DWARF = BIN / "libsample-dwarf.so"


def by_unit(path, **options):
    (binary,) = measure(path, by="compileunit", **options).artifacts[0].binaries
    assert sum(row.size for row in binary.groups) == binary.metrics.file_size
    return binary


def own_bytes(binary):
    return {row.name: row.own for row in binary.groups if row.named}


def dumped_bytes(path):
    """The bytes in the ranges of the only unit. In ELF, without the padding between functions."""
    dump = output("llvm-dwarfdump", "--recurse-depth=0", path)
    ranges = re.findall(r"\[(0x\w+), (0x\w+)\)", dump)
    ranges = ranges or [re.findall(r"DW_AT_(?:low|high)_pc\s+\((0x\w+)", dump)]
    extents = [range(int(start, 16), int(end, 16)) for start, end in ranges]
    if ".so" not in path.suffixes:
        return sum(map(len, extents))
    rows = (line.split() for line in output("nm", "--print-size", path).splitlines())
    sizes = {int(row[0], 16): int(row[1], 16) for row in rows if len(row) == 4}
    return sum(size for start, size in sizes.items() if any(start in e for e in extents))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "debug"),
    [
        ("libsample-dwarf.so", None),
        ("libsample-zdebug.so", None),
        ("libsample.so", "libsample.so.debug"),
        ("libsample-stripped.so", "libsample.so.debug"),
        ("libsample-stripped.dylib", "libsample.dylib.dSYM"),
        ("sample-mingw.dll", None),
    ],
)
def test_a_unit_owns_the_code_in_its_ranges(name, debug):
    binary = by_unit(BIN / name, debug_files=[BIN / debug] if debug else [])
    # Where symbols have no sizes, the alignment after a function may count as its own.
    slack = 0 if binary.format == "elf" else 64
    expected = pytest.approx(dumped_bytes(BIN / (debug or name)), abs=slack)
    assert own_bytes(binary) == {"sample.cpp": expected}
    assert [row.named for row in binary.groups if row.name == NO_COMPILE_UNIT] == [False]


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gz=zlib-gnu"])
def test_units_with_and_without_aranges_mix_in_one_link(tmp_path, flag):
    for name, compiler in (("a", "gcc"), ("b", "clang")):
        source = tmp_path / f"{name}.c"
        source.write_text(f"int {name}1(int x) {{ return x * 7; }} void {name}2(void) {{}}")
        options = ["-g", flag if compiler == "gcc" or "dwarf" in flag else "-g", "-fPIC"]
        output(compiler, *options, "-ffunction-sections", "-c", source, "-o", f"{source}.o")
    library = tmp_path / "x.so"
    output("gcc", "-shared", flag, *tmp_path.glob("*.o"), "-o", library)
    sizes = symbol_sizes(library)
    assert own_bytes(by_unit(library)) == {
        f"{name}.c": sizes[f"{name}1"] + sizes[f"{name}2"] for name in "ab"
    }


def test_a_saved_snapshot_groups_as_its_binary_does(tmp_path):
    assert run("report", DWARF, "--format", "json", "-o", tmp_path / "saved.json").code == 0
    assert by_unit(tmp_path / "saved.json") == by_unit(DWARF)


def test_selected_symbols_keep_their_units():
    binary = by_unit(DWARF)
    code = binary.symbols.select([unit == 0 for unit in binary.symbols.unit])
    rows = Breakdown(replace(binary, symbols=code), Grouping("compileunit")).rows()
    assert [row for row in rows if row.named] == [row for row in binary.groups if row.named]
    assert NO_COMPILE_UNIT not in [row.name for row in rows]


def test_an_input_without_dwarf_is_an_error_unless_another_has_some():
    result = run("report", BIN / "libsample.so", "--by", "compileunit")
    assert result.code == 2
    assert "DWARF" in result.err
    plain, _ = measure([BIN / "libsample.so", DWARF], by="compileunit").artifacts
    assert own_bytes(plain.binaries[0]) == {}


@pytest.mark.slow
def test_damaged_dwarf_fails_only_the_groupings_that_need_it(tmp_path):
    junk, broken = tmp_path / "junk", tmp_path / "x.so"
    junk.write_bytes(b"\x07" * 40)
    output("objcopy", "--update-section", f".debug_info={junk}", DWARF, broken)
    assert measure_binary(broken)["units"] == []
    for by in ("compileunit", "library"):
        result = run("report", broken, "--by", by)
        assert result.code == 2
        assert "DWARF" in result.err


def test_a_snapshot_with_a_unit_that_does_not_exist_is_inconsistent():
    binary = by_unit(DWARF)
    assert inconsistency(binary) is None
    stray = replace(binary.symbols, unit=[1] * len(binary.symbols.name))
    assert "compile unit" in inconsistency(replace(binary, symbols=stray))


def test_the_hint_for_an_msvc_library_names_its_pdb():
    with pytest.raises(InputError, match="no compile units") as refusal:
        measure(BIN / "sample.dll", by="compileunit")
    assert "PDB as --debug-file" in refusal.value.hint


@pytest.mark.slow
def test_zstandard_dwarf_gives_the_same_units(tmp_path):
    packed = tmp_path / "x.so"
    output("objcopy", "--compress-debug-sections=zstd", DWARF, packed)
    assert "ZSTD" in output("readelf", "--section-details", packed)
    assert own_bytes(by_unit(packed)) == {"sample.cpp": dumped_bytes(DWARF)}


@pytest.mark.slow
def test_the_folder_that_a_unit_was_built_in_names_its_library(tmp_path):
    sources = {"app-1.0/src": "main", "app-1.0/_deps/zip-src/lib": "pack", "xz-5.6/src": "squeeze"}
    for folder, name in sources.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / f"{name}.c").write_text(f"int {name}(void) {{ return 7; }}")
        subprocess.run(["gcc", "-g", "-c", f"{name}.c"], cwd=tmp_path / folder, check=True)
    program = tmp_path / "tool"
    output("gcc", *tmp_path.rglob("*.o"), "-o", program)
    sizes = symbol_sizes(program)
    rows = [row for row in measure_binary(program, "--by", "library")["groups"] if row["named"]]
    assert {row["name"]: row["own"] for row in rows} == {
        "(own objects)": sizes["main"],
        "zip": sizes["pack"],
        "xz": sizes["squeeze"],
    }
    assert all(row["inferred"] == row["size"] for row in rows)
    assert "pack.c" in run("report", program, "--by", "library", "--evidence", "zip").out
    exact = measure_binary(program, "--by", "library", "--no-infer")["groups"]
    assert not any(row["named"] for row in exact)
