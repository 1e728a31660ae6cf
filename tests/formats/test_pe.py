"""The PE and COFF reader against the LLVM tools."""

import re
import struct
from functools import cache

import pytest
from support.binutils import output
from support.layouts import class_bytes, read_soundly, unexplained_bytes
from support.paths import FIXTURE_BIN, FIXTURES

from sizeguard.errors import ContentError
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pe import reader as pe

DLLS = sorted(path.name for path in FIXTURE_BIN.glob("*.dll"))
SOURCE = FIXTURES / "src/sample.cpp"


@cache
def layout_of(name):
    return read_soundly(pe, (FIXTURE_BIN / name).read_bytes())


def readobj(path, option):
    return output("llvm-readobj", option, FIXTURE_BIN / path)


def numbers(listing, key):
    return [int(value, 0) for value in re.findall(rf"\b{key}: .*?(0x\w+|\d+)\)?$", listing, re.M)]


def image_base(path):
    return numbers(readobj(path, "--file-headers"), "ImageBase")[0]


def nm(path):
    rows = (line.split() for line in output("llvm-nm", "-a", path).splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3 and row[1] in "TtDdRrBb"}


def link(folder, target, source, *options):
    (folder / "in").write_text(source)
    language = "assembler" if source.startswith(".") else "c"
    output("clang", f"--target={target}", "-x", language, "-c", folder / "in", "-o", folder / "o")
    output("lld-link", "/dll", "/noentry", *options, folder / "o", f"/out:{folder / 'a.dll'}")
    return folder / "a.dll"


@pytest.mark.slow
@pytest.mark.parametrize("name", DLLS)
def test_sections_match_readobj_and_every_byte_has_a_region(name):
    listing, layout = readobj(name, "--sections"), layout_of(name)
    names = re.findall(r"Name: (\S+)", listing)
    sizes = zip(numbers(listing, "RawDataSize"), numbers(listing, "VirtualSize"), strict=True)
    expected = [
        (section, raw, 0 if section.startswith(".debug") else virtual)
        for section, (raw, virtual) in zip(names, sizes, strict=True)
    ]
    assert [(s.name, s.file_size, s.vm_size) for s in layout.sections] == expected
    assert layout.allocated_size == sum(virtual for _, _, virtual in expected)
    assert layout.text_size == expected[names.index(".text")][2]
    assert unexplained_bytes(layout, (FIXTURE_BIN / name).read_bytes()) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in DLLS if "forwarded" not in name])
def test_exports_match_readobj(name):
    rows = re.findall(r"Name: (\S+)\n +RVA: (\w+)", readobj(name, "--coff-exports"))
    exports = layout_of(name).tables.exports
    assert exports.names == [symbol for symbol, _ in rows]
    assert exports.addresses.tolist() == [int(rva, 16) for _, rva in rows]
    assert sum(exports.costs) > 0.9 * class_bytes(layout_of(name))["dynamic_symbols"]


def test_only_used_slots_count_even_if_nameless_or_forwarded():
    exports = layout_of("sample-forwarded.dll").tables.exports
    assert len(exports.names) == 3
    assert sum(name.startswith("ordinal#") for name in exports.names) == 1
    assert exports.addresses.tolist().count(NO_ADDRESS) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", DLLS)
def test_imports_and_delay_imports_match_readobj(name):
    blocks = re.split(r"^(?:Delay)?Import \{", readobj(name, "--coff-imports"), flags=re.M)[1:]
    expected = {re.search(r"Name: (\S+)", b)[1]: re.findall(r"Symbol: (\S+)", b) for b in blocks}
    assert layout_of(name).tables.imports == expected
    assert layout_of(name).dependencies == list(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", DLLS)
def test_base_relocations_match_readobj(name):
    rows = re.findall(r"Type: (\w+)\n +Address: (\w+)", readobj(name, "--coff-basereloc"))
    (relocations,) = layout_of(name).tables.relocations
    assert relocations.addresses.tolist() == [
        int(at, 16) for kind, at in rows if kind != "ABSOLUTE"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sample.dll", "sample-mingw.dll"])
def test_x64_functions_match_readobj_and_own_every_unwind_byte(name):
    listing, layout = readobj(name, "--unwind"), layout_of(name)
    starts, ends = numbers(listing, "StartAddress"), numbers(listing, "EndAddress")
    functions, base = layout.tables.functions, image_base(name)
    assert functions.addresses.tolist() == [start - base for start in starts]
    assert functions.sizes.tolist() == [
        end - start for start, end in zip(starts, ends, strict=True)
    ]
    assert sum(functions.costs) == class_bytes(layout)["unwind"] > 12 * len(starts)


@pytest.mark.slow
def test_arm64_functions_match_readobj():
    listing, base = readobj("sample-arm64.dll", "--unwind"), image_base("sample-arm64.dll")
    functions = layout_of("sample-arm64.dll").tables.functions
    assert functions.addresses.tolist() == [start - base for start in numbers(listing, "Function")]
    assert functions.sizes.tolist() == numbers(listing, "FunctionLength") != []


@pytest.mark.slow
def test_a_chained_entry_extends_the_function_before_it(tmp_path):
    source = """.text
        whole: .fill 48, 1, 0x90
        .section .xdata,"dr"
        first: .long 0x01
        second: .long 0x21
        .rva whole, whole+16, first
        .section .pdata,"dr"
        .rva whole, whole+16, first, whole+16, whole+48, second
    """
    layout = read_soundly(pe, link(tmp_path, "x86_64-windows-msvc", source).read_bytes())
    assert layout.tables.functions.sizes.tolist() == [48]
    assert (
        layout.tables.functions.costs.tolist()
        == [class_bytes(layout)["unwind"]]
        == [2 * 12 + 4 + 16]
    )


@pytest.mark.slow
def test_a_thumb_export_has_an_even_address(tmp_path):
    path = link(tmp_path, "thumbv7-windows-msvc", "int one(void) { return 1; }", "/export:one")
    layout = read_soundly(pe, path.read_bytes())
    assert layout.arch == "arm"
    assert layout.tables.exports.addresses.tolist() == [
        numbers(readobj(path, "--coff-exports"), "RVA")[-1] - 1
    ]


def test_a_certificate_is_a_resource_and_an_overlay_is_other():
    plain = class_bytes(layout_of("sample.dll"))
    assert class_bytes(layout_of("sample-signed.dll")) - plain == {"resources": 1024}
    assert class_bytes(layout_of("sample-overlay.dll")) - plain == {"other": 1000}


@pytest.mark.slow
def test_the_build_id_is_the_guid_and_age_of_the_pdb():
    listing = readobj("sample.dll", "--coff-debug-directory")
    guid = bytes.fromhex(re.search(r"PDBGUID: \((.*)\)", listing)[1])
    spelled = struct.pack(">IHH8s", *struct.unpack("<IHH8s", guid)).hex()
    assert (
        layout_of("sample.dll").toolchain.build_id == f"{spelled}{numbers(listing, 'PDBAge')[0]:x}"
    )


@pytest.mark.slow
def test_mingw_symbols_match_nm_without_section_symbols_or_linker_marks():
    static, base = layout_of("sample-mingw.dll").tables.static, image_base("sample-mingw.dll")
    expected = nm(FIXTURE_BIN / "sample-mingw.dll")
    for name, address in zip(static.names, static.addresses, strict=True):
        assert address in (expected[name] - base, NO_ADDRESS)
    assert {name for name in expected if name.startswith("_ZN")} <= set(static.names)
    assert not [name for name in static.names if name.startswith(".") or "_start__" in name]


@pytest.mark.slow
def test_the_stripped_size_is_close_to_what_strip_makes(tmp_path):
    output("x86_64-w64-mingw32-strip", FIXTURE_BIN / "sample-mingw.dll", "-o", tmp_path / "out")
    stripped, layout = (tmp_path / "out").read_bytes(), layout_of("sample-mingw.dll")
    assert not layout.stripped
    assert read_soundly(pe, stripped).stripped
    # Without the debug sections' headers, the section table may need one block less.
    assert 0 <= layout.stripped_size - len(stripped) <= layout.page_size


@pytest.mark.slow
def test_a_split_debug_file_is_told_from_an_image(tmp_path):
    path = FIXTURE_BIN / "sample-mingw.dll"
    output("x86_64-w64-mingw32-objcopy", "--only-keep-debug", path, tmp_path / "out")
    layout = read_soundly(pe, (tmp_path / "out").read_bytes())
    assert layout.debug_only
    assert not layout_of(path.name).debug_only
    first = layout_of(path.name).tables.static.addresses[:5]
    assert layout.tables.static.addresses[:5].tolist() == first.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "arch"),
    [
        (["clang++", "--target=x86_64-windows-msvc", "-g"], "x86_64"),
        (["clang++", "--target=i686-windows-gnu"], "x86"),
        (["x86_64-w64-mingw32-g++", "-Wa,-mbig-obj"], "x86_64"),
    ],
)
def test_an_object_file_has_the_symbols_that_nm_lists(compiler, arch, tmp_path):
    path = tmp_path / "sample.obj"
    output(*compiler, "-w", "-c", SOURCE, "-o", path)
    layout = read_soundly(pe, path.read_bytes())
    extra = "_" if arch == "x86" else ""
    assert (layout.arch, layout.kind, layout.dependencies) == (arch, "object", None)
    assert set(layout.tables.static.names) == {
        name.removeprefix(extra) for name in nm(path) if name[0] not in ".$" and "GCC_" not in name
    }
    assert [s.name for s in layout.sections] == re.findall(r"Name: (\S+)", readobj(path, "-S"))
    assert unexplained_bytes(layout, path.read_bytes()) == 0


@pytest.mark.parametrize("percent", [1, 10, 50, 90, 99])
@pytest.mark.parametrize("name", [*(name for name in DLLS if "overlay" not in name), "sample.obj"])
def test_a_cut_file_is_refused(name, percent):
    content = memoryview((FIXTURE_BIN / name).read_bytes())
    with pytest.raises(ContentError, match="cut short"):
        pe.read(content[: len(content) * percent // 100], tables=False)


def test_an_export_count_beyond_the_file_is_refused():
    content = bytearray((FIXTURE_BIN / "sample.dll").read_bytes())
    directory = next(r for r in layout_of("sample.dll").regions if r.kind == "dynamic_symbols")
    struct.pack_into("<I", content, directory.offset + 20, 0xFFFFFFFF)
    with pytest.raises(ContentError, match="export table runs past"):
        pe.read(memoryview(content), tables=False)
