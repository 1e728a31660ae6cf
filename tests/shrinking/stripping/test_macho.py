"""Stripped Mach-O files, as a loader written for the tests and LLVM's tools see them."""

import re
import struct
import subprocess
import zipfile

import pytest
from support import cross, go, loaders
from support.llvm import output
from support.loaders import checked_signature, command_at, symbols
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.stripping import (
    codesigned,
    patched,
    rightly_stripped,
    stripped,
    with_command,
    with_longer_linkedit,
    with_symbol,
)

from sizeguard.errors import ContentError
from sizeguard.shrinking.stripping import macho
from sizeguard.shrinking.stripping.macho_symbols import Symbols
from sizeguard.shrinking.stripping.rewriting import UnsafeError

DSYM = "libsample.dylib.dSYM/Contents/Resources/DWARF/libsample-stabs.dylib"
INTEL, ARM, FAT, BARE = (
    (FIXTURE_BIN / f"libsample-{name}.dylib").read_bytes()
    for name in ("x86_64", "stabs", "universal2", "radr")
)
SYMTAB, DYSYMTAB, DYLD_INFO, SIGNATURE = 0x2, 0xB, 0x22, 0x1D
N_EXT = 1


def field(data, command, at):
    return struct.unpack_from("<I", data, command_at(data, command) + at)[0]


def local_names(data):
    return [name for name, kind, *_ in symbols(data) if kind & 0xE1 != N_EXT]


def flipped(data, at):
    return patched(data, at, "B", data[at] ^ 1)


def fat(*contents, wide=False):
    header, body = struct.pack(">II", 0xCAFEBABE + wide, len(contents)), b""
    for number, content in enumerate(contents):
        body += bytes(-len(body) % 16384)
        fields = 7, number, 16384 + len(body), len(content), 14
        header += struct.pack(">IIQQI4x" if wide else ">5I", *fields)
        body += content
    return header.ljust(16384, b"\0") + body


@pytest.mark.parametrize("data", [INTEL, ARM, FAT, fat(ARM, BARE, INTEL, wide=True)], ids=len)
def test_locals_and_stabs_go_and_the_rest_loads_as_before(data):
    for _, content in loaders.slices(rightly_stripped(data)):
        assert set(local_names(content)) <= {b"radr://5614542"}


def test_the_tables_stay_end_to_end_as_apples_tools_demand():
    new = rightly_stripped(ARM)
    indirect, count = field(new, DYSYMTAB, 56), field(new, DYSYMTAB, 60)
    table, rows, strings, size = struct.unpack_from("<8x4I", new, command_at(new, SYMTAB))
    assert (table, indirect) == (field(ARM, SYMTAB, 8), table + 16 * rows)
    assert strings == indirect + 4 * count
    assert field(new, SIGNATURE, 8) == -(-(strings + size) // 16) * 16


def test_a_signature_as_codesign_makes_it_is_made_again_in_both_hashes():
    blobs = checked_signature(rightly_stripped(codesigned(INTEL)))
    assert list(blobs) == [0, 2, 5, 0x1000, 0x10000]
    assert b"org.example.sample\0" in blobs[0x1000]
    assert blobs[5].endswith(b"</plist>")


def test_the_check_of_signatures_notices_a_changed_page():
    with pytest.raises(AssertionError, match="hash 1"):
        checked_signature(flipped(ARM, 5000))


@pytest.mark.parametrize(
    "data",
    [BARE, codesigned(BARE, flags=0, certificates=b"CMS"), BARE + b"appended", fat(BARE, BARE)],
    ids=len,
)
def test_a_stripped_file_has_nothing_to_remove_and_so_needs_no_reason(data):
    assert macho.rewrite(memoryview(data)) == []


def with_relocation(data, row):
    """An external relocation, in a table of its own."""
    data = with_longer_linkedit(data, bytes(-len(data) % 8))
    data = patched(data, command_at(data, DYSYMTAB) + 64, "<II", len(data), 1)
    return with_longer_linkedit(data, struct.pack("<II", 0x40, 0x0E000000 | row))


@pytest.mark.parametrize(
    "data",
    [
        patched(INTEL, field(INTEL, DYSYMTAB, 56), "<I", 2),
        with_relocation(INTEL, 2),
        with_symbol(INTEL, 2, desc=0x10),
    ],
    ids=["indirect entry", "relocation", "referenced dynamically"],
)
def test_a_local_symbol_in_use_stays(data):
    assert local_names(rightly_stripped(data)) == [symbols(INTEL)[2][0]]


def test_no_indirect_entry_becomes_row_0_where_dyld_binds_by_that_table():
    data = patched(INTEL, field(INTEL, DYSYMTAB, 56), "<I", field(INTEL, DYSYMTAB, 16))
    assert local_names(rightly_stripped(data)) == []
    at = command_at(data, DYLD_INFO)
    start, stop = field(data, DYLD_INFO, 8), field(data, DYLD_INFO, 40) + field(data, DYLD_INFO, 44)
    classic = patched(patched(data, at, "<II40x", 0x2A, 48), start, f"{stop - start}x")
    assert local_names(rightly_stripped(classic)) == [symbols(INTEL)[0][0]]


def test_verify_notices_a_lost_export_even_if_it_was_taken_for_unneeded(monkeypatch):
    needed_rows = Symbols.needed_rows
    monkeypatch.setattr(Symbols, "needed_rows", lambda symbols: needed_rows(symbols)[1:])
    with pytest.raises(UnsafeError, match="exports or imports"):
        stripped(INTEL)


def test_an_alias_keeps_the_name_that_it_stands_for():
    local_name = struct.unpack_from("<I", INTEL, field(INTEL, SYMTAB, 8) + 16 * 3)[0]
    data = with_symbol(INTEL, field(INTEL, DYSYMTAB, 16), type=0xB, value=local_name)
    assert symbols(rightly_stripped(data))[0][4] == symbols(INTEL)[3][0]


def as_pyinstaller_leaves_it(data):
    archive = b"\0PYZ" * 99
    data = patched(
        data, command_at(data, SYMTAB) + 20, "<I", field(data, SYMTAB, 20) + len(archive)
    )
    return codesigned(with_longer_linkedit(data, archive))


LEFT_ALONE = {
    "it is signed by a developer, and": codesigned(INTEL, flags=0, certificates=b"CMS"),
    "it is signed by a developer,": codesigned(INTEL, certificates=b"CMS"),
    "it is signed by a developer": fat(ARM, codesigned(INTEL, flags=0x10000)),
    "it is part of a signed bundle": codesigned(INTEL, resources=b"<plist/>"),
    "its code signature is not valid": flipped(ARM, 5000),
    "its code signature is not": codesigned(INTEL).replace(b"<dict/>", b"<true/>"),
    "it has data appended to it": INTEL + b"payload",
    "it has data appended": FAT + b"payload",
    "it has data appended to its string table": as_pyinstaller_leaves_it(INTEL),
    "it has data that no load command accounts for": with_longer_linkedit(INTEL, b"payload"),
    "it has data between its slices": flipped(FAT, 100),
    "it has a load command of the unknown kind 0x31": with_command(INTEL, b"\x31\0\0\0\x08\0\0\0"),
    "it has two load commands": with_command(INTEL, struct.pack("<4I", 0x26, 16, 0, 0)),
    "it is encrypted": with_command(INTEL, struct.pack("<6I", 0x2C, 24, 4096, 4096, 1, 0)),
    "it is a kernel extension": patched(INTEL, 12, "<I", 11),
    "it is an object file": (FIXTURE_BIN / "sample-macho.o").read_bytes(),
    "it is a debug file": (FIXTURE_BIN / DSYM).read_bytes(),
    "it is a static library": fat((FIXTURE_BIN / "libsample-macho.a").read_bytes()),
}


@pytest.mark.parametrize("reason", LEFT_ALONE)
def test_what_is_not_provably_safe_is_left_alone_with_its_reason(reason):
    with pytest.raises(UnsafeError, match=f"^{reason}"):
        stripped(LEFT_ALONE[reason])


def test_a_reference_to_a_missing_symbol_is_damage():
    with pytest.raises(ContentError, match="a symbol that it does not have"):
        stripped(patched(INTEL, field(INTEL, DYSYMTAB, 56), "<I", 9999))


@pytest.mark.parametrize(
    ("old", "place", "what"),
    [
        (INTEL, lambda new: 24, "load commands"),
        (INTEL, lambda new: command_at(new, 0x1B) + 8, "load commands"),
        (INTEL, lambda new: 5000, "code or data"),
        (INTEL, lambda new: field(new, DYLD_INFO, 40) + 3, "tables for dyld"),
        (INTEL, lambda new: field(new, SYMTAB, 8) + 8, "symbols"),
        (INTEL, lambda new: field(new, SYMTAB, 16) + 4, "symbols"),
        (INTEL, lambda new: command_at(new, DYSYMTAB) + 16, "exports or imports"),
        (INTEL, lambda new: field(new, DYSYMTAB, 56), "references to symbols"),
        (ARM, lambda new: len(new) - 1, "signature is not valid"),
        (ARM, lambda new: new.rindex(b"libsample"), "signature"),
        (FAT, lambda new: 15, "architectures"),
        (FAT, lambda new: 10_000, "code or data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verify_notices_one_wrong_bit(old, place, what):
    new = stripped(old)
    with pytest.raises(UnsafeError, match=f"{what}$"):
        macho.verify(memoryview(old), memoryview(flipped(new, place(new))))


def as_llvm_sees(data, folder):
    (path := folder / "image").write_bytes(data)
    tables = "--exports-trie", "--rebase", "--bind", "--lazy-bind", "--weak-bind", "--dylibs-used"
    objdump = "llvm-objdump", "--macho", "--arch=all"
    assert output("llvm-readobj", "--file-headers", "--macho-dysymtab", path)
    return (
        output(*objdump, *tables, "--data-in-code", "--function-starts", path),
        re.sub(r"(?m)^(0x\w+) +\d+ ", r"\1 ", output(*objdump, "--indirect-symbols", path)),
        output("llvm-nm", "--arch=all", "--extern-only", "-m", "--no-sort", path),
    )


def stripped_as_llvm_agrees(data, folder):
    new = rightly_stripped(data)
    assert as_llvm_sees(new, folder) == as_llvm_sees(data, folder)
    return new


@pytest.mark.slow
@pytest.mark.parametrize("name", ["macho-x86_64", "macho-aarch64-chained"])
def test_llvm_reads_the_same_from_a_linked_library(name, tmp_path):
    new = stripped_as_llvm_agrees(cross.build(tmp_path, name).read_bytes(), tmp_path)
    assert local_names(new) == []


@pytest.mark.slow
def test_a_32_bit_library_is_stripped(tmp_path):
    source = "int f(int); static int n; static int g(int x) { return f(x + n++); }"
    (tmp_path / "a.c").write_text(source + " int h(int x) { return g(x); }")
    link = "ld.lld -flavor darwin -dylib -arch arm64_32 -platform_version watchos 7 7"
    build = "clang --target=arm64_32-apple-watchos7 -g -c a.c"
    for command in (build, f"{link} -undefined dynamic_lookup a.o"):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    new = stripped_as_llvm_agrees((tmp_path / "a.out").read_bytes(), tmp_path)
    assert [row[0] for row in symbols(new)] == [b"_h", b"_f", b"dyld_stub_binder"]


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["arm64", "amd64"])
def test_a_go_program_loses_its_dwarf_segment(arch, tmp_path):
    old = go.build(tmp_path, f"darwin/{arch}", "tool").read_bytes()
    new = stripped_as_llvm_agrees(old, tmp_path)
    assert b"__DWARF" in old[:4096]
    assert b"__DWARF" not in new[:4096]
    assert len(new) <= go.build(tmp_path, f"darwin/{arch}", "bare", "-ldflags=-w").stat().st_size
    if arch == "amd64":  # which is unsigned, and so can be changed
        mapped = patched(old, old.index(b"__DWARF") + 24, "<Q", 4096)
        assert b"__DWARF" in (stripped(mapped) or mapped)[:4096]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "platform", "count", "gain"),
    [
        ("pillow==11.0.0", "macosx_14_0_arm64", 24, 0.11),  # delocate has signed its libraries
        ("kiwisolver==1.4.8", "macosx_14_0_universal2", 1, 0.25),
    ],
)
def test_every_binary_of_a_real_wheel_is_stripped(requirement, platform, count, gain, tmp_path):
    with zipfile.ZipFile(download(requirement, platform)) as wheel:
        old = [wheel.read(name) for name in wheel.namelist() if name.endswith((".so", ".dylib"))]
    old.sort(key=len)
    new = [stripped_as_llvm_agrees(data, tmp_path) for data in old[:6]]
    new += map(rightly_stripped, old[6:])
    assert len(new) == count
    assert sum(map(len, new)) < (1 - gain) * sum(map(len, old))
