"""The Mach-O reader against the LLVM tools."""

import re
import struct
from functools import cache

import pytest
from support.binutils import output
from support.layouts import class_bytes, read_soundly, unexplained_bytes
from support.paths import FIXTURE_BIN, FIXTURES

from sizeguard.errors import ContentError
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.macho import reader as macho
from sizeguard.inputs.ar import slices

FAT = FIXTURE_BIN / "libsample-universal2.dylib"
DYLIBS = sorted(path.name for path in FIXTURE_BIN.glob("*.dylib") if path != FAT)
THIN = [*DYLIBS, "sample-macho.o"]
LC_DYLD_EXPORTS_TRIE, LC_DYLD_CHAINED_FIXUPS = 0x80000033, 0x80000034


@cache
def layout_of(name):
    return read_soundly(macho, (FIXTURE_BIN / name).read_bytes())


def objdump(path, option):
    return output("llvm-objdump", "--macho", option, path)


def nm(path, *options):
    rows = (line.split() for line in output("llvm-nm", *options, path).splitlines())
    return {row[2].removeprefix("_"): int(row[0], 16) for row in rows if len(row) == 3}


def section_sizes(path):
    rows = re.findall(r"sectname (\S+)\n +segname (\S+)\n.*\n +size (\S+)", objdump(path, "-p"))
    return [(f"{segment},{name}", int(size, 16)) for name, segment, size in rows]


def by_name(table):
    return dict(zip(table.names, table.addresses, strict=True))


def tiny_bundle(order="<", wide=True, cputype=0x100000C, subtype=0, blobs=()):
    """Build what LLD 14 cannot link: one export, one local, and no trie unless in `blobs`."""
    word, segment_cmd, magic = ("Q", 0x19, 0xFEEDFACF) if wide else ("I", 0x1, 0xFEEDFACE)
    symbols = struct.pack(f"{order}IBBH{word}", 1, 0x0E, 1, 0, 0x410)
    symbols += struct.pack(f"{order}IBBH{word}", 9, 0x0F, 1, 0, 0x400)
    strings = b"\0_hidden\0_shown\0"
    linkedit, commands = symbols + strings, []
    for cmd, blob in blobs:
        commands.append(struct.pack(f"{order}4I", cmd, 16, 0x1000 + len(linkedit), len(blob)))
        linkedit += blob

    def segment(name, start, size, section=b""):
        fields = (name, start, 0x1000, start, size, 5, 5, bool(section), 0)
        body = struct.pack(f"{order}16s4{word}4I", *fields) + section
        return struct.pack(f"{order}II", segment_cmd, 8 + len(body)) + body

    fields = (b"__text", b"__TEXT", 0x400, 24, 0x400, 2, 0, 0, 0x80000400)
    section = struct.pack(f"{order}16s16s2{word}5I{12 if wide else 8}x", *fields)
    commands += [
        segment(b"__TEXT", 0, 0x1000, section),
        segment(b"__LINKEDIT", 0x1000, len(linkedit)),
        struct.pack(f"{order}6I", 2, 24, 0x1000, 2, 0x1000 + len(symbols), len(strings)),
    ]
    fields = (magic, cputype, subtype, 8, len(commands), sum(map(len, commands)), 0)
    header = struct.pack(f"{order}7I{4 if wide else 0}x", *fields)
    return (header + b"".join(commands)).ljust(0x1000, b"\0") + linkedit


@pytest.mark.slow
@pytest.mark.parametrize("name", THIN)
def test_sections_match_objdump_and_every_byte_has_a_region(name):
    layout, expected = layout_of(name), section_sizes(FIXTURE_BIN / name)
    assert [(section.name, section.vm_size) for section in layout.sections] == expected
    assert layout.allocated_size == sum(size for _, size in expected)
    assert layout.text_size == dict(expected)["__TEXT,__text"]
    assert unexplained_bytes(layout, (FIXTURE_BIN / name).read_bytes()) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", DYLIBS)
def test_exports_match_the_trie(name):
    rows = re.findall(r"^(0x\w+) +_(\S+)", objdump(FIXTURE_BIN / name, "--exports-trie"), re.M)
    layout = layout_of(name)
    assert by_name(layout.tables.exports) == {symbol: int(at, 16) for at, symbol in rows}
    assert 0 <= class_bytes(layout)["dynamic_symbols"] - sum(layout.tables.exports.costs) < 8


@pytest.mark.slow
@pytest.mark.parametrize("name", DYLIBS)
def test_dependencies_leave_out_the_librarys_own_name(name):
    listed = re.findall(r"^\t(\S+)", objdump(FIXTURE_BIN / name, "--dylibs-used"), re.M)
    layout = layout_of(name)
    assert [layout.soname, *layout.dependencies] == listed


@pytest.mark.slow
@pytest.mark.parametrize("name", DYLIBS)
def test_functions_start_where_objdump_says_and_cover_the_code(name):
    starts = re.findall(r"^[0-9a-f]+$", objdump(FIXTURE_BIN / name, "--function-starts"), re.M)
    layout = layout_of(name)
    assert layout.tables.functions.addresses.tolist() == [int(start, 16) for start in starts]
    assert sum(layout.tables.functions.sizes) == layout.text_size


@pytest.mark.slow
@pytest.mark.parametrize("name", DYLIBS)
def test_the_stripped_size_is_close_to_what_llvm_strip_makes(name, tmp_path):
    output("llvm-strip", "-x", FIXTURE_BIN / name, "-o", tmp_path / "out")
    assert layout_of(name).stripped_size == pytest.approx((tmp_path / "out").stat().st_size, 0.005)
    assert layout_of(name).stripped == ("stripped" in name or "radr" in name)


@pytest.mark.slow
def test_imports_are_listed_under_the_library_that_has_them():
    imports = layout_of("libsample.dylib").tables.imports
    undefined = output("llvm-nm", "-u", FIXTURE_BIN / "libsample.dylib").split()
    found = sorted(name for names in imports.values() for name in names)
    assert found == sorted(name.removeprefix("_") for name in undefined)
    assert [library for library in imports if "dep_value" in imports[library]] == [
        library for library in layout_of("libsample.dylib").dependencies if "dep" in library
    ]


@pytest.mark.slow
def test_rebases_are_charged_to_pointers_that_objdump_lists():
    listing = objdump(FIXTURE_BIN / "libsample.dylib", "--rebase")
    charged = {at for t in layout_of("libsample.dylib").tables.relocations for at in t.addresses}
    assert charged
    assert charged <= {int(address, 16) for address in re.findall(r"0x\w+", listing)}


@pytest.mark.slow
def test_a_function_with_a_landing_pad_is_charged_for_its_exception_table():
    layout = layout_of("libsample.dylib")
    functions = layout.tables.functions
    start = next(at for name, at in by_name(layout.tables.exports).items() if "FromString" in name)
    table_size = dict(section_sizes(FIXTURE_BIN / "libsample.dylib"))["__TEXT,__gcc_except_tab"]
    assert (
        functions.costs[functions.addresses.tolist().index(start)]
        == max(functions.costs)
        > table_size / 2
    )


@pytest.mark.slow
def test_stabs_are_debug_bytes_and_take_none_from_the_symbols():
    path = FIXTURE_BIN / "libsample-stabs.dylib"
    stab_count = output("llvm-nm", "-a", path).count(" - ")
    local_names = nm(path).keys() - nm(path, "--extern-only").keys()
    classes = class_bytes(layout_of(path.name))
    assert classes["debug"] >= 16 * stab_count > 0
    expected = sum(16 + len(name) + 2 for name in local_names)
    assert classes["static_symbols"] == pytest.approx(expected, abs=len(local_names))


def test_names_that_are_not_utf8_become_escapes():
    content = (FIXTURE_BIN / "libsample.dylib").read_bytes().replace(b"libdep", b"libd\xe9p")
    layout = read_soundly(macho, content.replace(b"__cstring", b"__cstrin\xe9"))
    assert any("libd\\xe9p" in name for name in layout.dependencies)
    assert "__TEXT,__cstrin\\xe9" in [section.name for section in layout.sections]


@pytest.mark.slow
def test_a_dsym_has_the_names_and_the_uuid_but_no_code():
    (path,) = (FIXTURE_BIN / "libsample.dylib.dSYM/Contents/Resources/DWARF").iterdir()
    layout = read_soundly(macho, path.read_bytes())
    uuid = output("llvm-dwarfdump", "--uuid", path).split()[1]
    assert layout.debug_only
    assert layout.toolchain.build_id == uuid.replace("-", "").lower()
    assert by_name(layout.tables.static) == {
        name: at for name, at in nm(path).items() if not name.startswith("GCC_except")
    }
    assert class_bytes(layout)["code"] == 0 < class_bytes(layout)["debug"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "arch"),
    [
        ("i386-apple-macos10.13", "x86"),
        ("armv7-apple-ios9", "arm"),
        ("x86_64h-apple-macos11", "x86_64h"),
        ("arm64e-apple-macos11", "arm64e"),
    ],
)
def test_an_object_file_has_its_symbols_without_assembler_labels(target, arch, tmp_path):
    path = tmp_path / "sample.o"
    output("clang++", f"--target={target}", "-c", FIXTURES / "src/sample.cpp", "-o", path)
    layout = read_soundly(macho, path.read_bytes())
    assert (layout.arch, layout.kind, layout.export_count) == (arch, "object", None)
    assert by_name(layout.tables.static) == {
        name: at for name, at in nm(path).items() if not name.startswith(("l", "GCC_except"))
    }
    assert unexplained_bytes(layout, path.read_bytes()) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "wide", "cputype", "arch"),
    [(">", False, 0x12, "ppc"), (">", True, 0x1000012, "ppc64"), ("<", False, 0x7, "x86")],
)
def test_without_a_trie_exports_come_from_the_symbol_table(order, wide, cputype, arch, tmp_path):
    path = tmp_path / "old.bundle"
    path.write_bytes(tiny_bundle(order, wide, cputype))
    layout = read_soundly(macho, path.read_bytes())
    assert (layout.arch, layout.toolchain.bits) == (arch, 64 if wide else 32)
    assert [(s.name, s.file_size) for s in layout.sections] == section_sizes(path)
    assert by_name(layout.tables.exports) == nm(path, "--extern-only") == {"shown": 0x400}
    assert by_name(layout.tables.static) == nm(path)


def test_a_reexport_has_no_address():
    trie = b"\0\1_far\0\x08" + b"\3\x08\1\0\0"
    layout = read_soundly(macho, tiny_bundle(blobs=[(LC_DYLD_EXPORTS_TRIE, trie)]))
    assert by_name(layout.tables.exports) == {"far": NO_ADDRESS}


def test_chained_fixups_are_relocations_up_to_their_imports():
    fixups = struct.pack("<7I", 0, 32, 48, 52, 1, 1, 0).ljust(52, b"\0") + b"_malloc\0"
    layout = read_soundly(macho, tiny_bundle(blobs=[(LC_DYLD_CHAINED_FIXUPS, fixups)]))
    assert (class_bytes(layout)["relocations"], class_bytes(layout)["linkage"]) == (48, 12)


@pytest.mark.parametrize(("trie", "cause"), [(b"\0\1a\0\0", "loop"), (b"\0\1a\0\x70", "outside")])
@pytest.mark.parametrize("tables", [False, True])
def test_a_broken_trie_is_refused(trie, cause, tables):
    with pytest.raises(ContentError, match=cause):
        macho.read(memoryview(tiny_bundle(blobs=[(LC_DYLD_EXPORTS_TRIE, trie)])), tables=tables)


@pytest.mark.parametrize("percent", [0, 10, 50, 90, 99])
@pytest.mark.parametrize("name", THIN)
def test_a_cut_file_is_refused(name, percent):
    content = memoryview((FIXTURE_BIN / name).read_bytes())
    with pytest.raises(ContentError, match="cut short"):
        macho.read(content[: len(content) * percent // 100], tables=False)


@pytest.mark.slow
def test_slices_are_those_that_objdump_lists():
    content, listing = FAT.read_bytes(), objdump(FAT, "--universal-headers")
    places = [(int(a), int(b)) for a, b in re.findall(r"offset (\d+)\n +size (\d+)", listing)]
    assert len(places) == 2
    assert slices(memoryview(content)) == [content[at : at + size] for at, size in places]


def test_a_64_bit_fat_header_is_read():
    header = struct.pack(">II", 0xCAFEBABF, 1) + struct.pack(">IIQQII", 7, 3, 40, 5, 0, 0)
    assert slices(memoryview(header + b"slice")) == [b"slice"]


@pytest.mark.parametrize("percent", [0, 10, 50, 90, 99])
def test_a_cut_fat_file_is_refused(percent):
    content = memoryview(FAT.read_bytes())
    with pytest.raises(ContentError, match="cut short"):
        slices(content[: len(content) * percent // 100])


def test_overlapping_slices_are_refused():
    content = bytearray(FAT.read_bytes())
    content[36:40] = content[16:20]
    with pytest.raises(ContentError, match="overlap"):
        slices(memoryview(content))
