"""Stripped PE files, as a loader written for the tests, LLVM and binutils see them."""

import struct
import subprocess
import zipfile

import pytest
from support import go
from support.llvm import output
from support.loaders import pe_sections
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.stripping import patched, rightly_stripped, stripped

from sizeguard.shrinking.stripping import pe
from sizeguard.shrinking.stripping.rewriting import UnsafeError

MINGW = (FIXTURE_BIN / "sample-mingw.dll").read_bytes()
OPTIONAL, SECTIONS = pe_sections(MINGW)
DIRECTORIES, TABLE = OPTIONAL + 112, OPTIONAL + 240
LOADED = [
    b".text",
    b".data",
    b".rdata",
    b".pdata",
    b".xdata",
    b".bss",
    b".edata",
    b".idata",
    b".reloc",
]
DEBUG_INFO, LAST = SECTIONS[9], len(SECTIONS) - 1
READ_ONLY = 0x40000040


def names(data):
    return [section[0] for section in pe_sections(data)[1]]


def checksums(data):
    """The stored one, and the right one by Microsoft's algorithm."""
    at = pe_sections(data)[0] + 64
    total = 0
    for (word,) in struct.iter_unpack("<H", patched(data, at, "<I", 0) + bytes(len(data) % 2)):
        total = (total + word & 0xFFFF) + (total + word >> 16)
    return struct.unpack_from("<I", data, at)[0], total + len(data)


def with_last_section_kept(data):
    return patched(data, TABLE + 40 * LAST + 36, "<I", READ_ONLY)


def with_debug_directory(data):
    """In the last section, with one record that lies there too."""
    _, _, address, _, offset, _ = SECTIONS[LAST]
    data = patched(data, offset + 12, "<4I", 2, 24, address + 32, offset + 32)
    return patched(with_last_section_kept(data), DIRECTORIES + 48, "<II", address, 28)


def test_symbols_and_debug_sections_go():
    new = rightly_stripped(MINGW)
    assert names(new) == LOADED
    assert len(new) == DEBUG_INFO[4]
    assert struct.unpack_from("<II", new, OPTIONAL - 12) == (0, 0)


@pytest.mark.parametrize("data", [MINGW, with_last_section_kept(MINGW) + b"\0"], ids=len)
def test_the_checksum_is_made_again(data):
    stored, right = checksums(rightly_stripped(data))
    assert stored == right != checksums(MINGW)[0] == checksums(MINGW)[1]


def test_a_file_without_a_checksum_gets_none():
    assert checksums(rightly_stripped(patched(MINGW, OPTIONAL + 64, "<I", 0)))[0] == 0


def test_a_later_section_keeps_its_address_and_its_long_name():
    new = rightly_stripped(with_last_section_kept(MINGW))
    assert names(new) == [*LOADED, b".unused", b".debug_ranges"]
    assert pe_sections(new)[1][-1][2:5] == (SECTIONS[LAST][2], 512, DEBUG_INFO[4])


def test_the_debug_directory_follows_its_record():
    new = rightly_stripped(with_debug_directory(MINGW))
    assert struct.unpack_from("<I", new, DEBUG_INFO[4] + 24) == (DEBUG_INFO[4] + 32,)


@pytest.mark.parametrize("name", ["sample", "sample-x86", "sample-signed", "sample-overlay"])
def test_a_file_without_symbols_has_nothing_to_remove_and_so_needs_no_reason(name):
    assert pe.rewrite(memoryview((FIXTURE_BIN / f"{name}.dll").read_bytes())) == []


LEFT_ALONE = {
    "it is signed by a developer": patched(
        MINGW + bytes(8), DIRECTORIES + 32, "<II", len(MINGW), 8
    ),
    "it is a .NET assembly": patched(MINGW, DIRECTORIES + 112, "<II", 0x3000, 72),
    "it is a driver": patched(MINGW, OPTIONAL + 68, "<H", 1),
    "it has data appended": MINGW + b"payload",
    "it has data between": patched(MINGW, TABLE + 16, "<I", 512),
    "its sections are not laid out": patched(MINGW, OPTIONAL + 32, "<I", 512),
    "the loader uses its section .debug_info": patched(MINGW, SECTIONS[8][4], "<I", DEBUG_INFO[2]),
    "the loader uses": patched(MINGW, DIRECTORIES + 72, "<II", DEBUG_INFO[2], 40),
    "it has a debug record outside": patched(
        with_debug_directory(MINGW), SECTIONS[LAST][4] + 20, "<I", 0
    ),
}


@pytest.mark.parametrize("reason", LEFT_ALONE)
def test_what_is_not_provably_safe_is_left_alone_with_its_reason(reason):
    with pytest.raises(UnsafeError, match=f"^{reason}"):
        stripped(LEFT_ALONE[reason])


@pytest.mark.parametrize(
    ("at", "what"),
    [
        (OPTIONAL + 16, "headers"),
        (OPTIONAL + 58, "as a linker leaves them"),
        (OPTIONAL + 64, "checksum"),
        (TABLE + 39, "sections"),
        (TABLE + 40 * 9 + 39, "sections"),
        (TABLE + 40 * 9 + 9, "as a linker leaves them"),
        (-3, "sections"),
        (SECTIONS[0][4] + 5, "code or data"),
        (DEBUG_INFO[4] + 24, "debug directory"),
    ],
)
def test_verify_notices_one_wrong_bit(at, what):
    old = with_debug_directory(MINGW)
    new = bytearray(stripped(old))
    new[at] ^= 0x10
    with pytest.raises(UnsafeError, match=f"{what}$"):
        pe.verify(memoryview(old), memoryview(new))


def stripped_as_llvm_agrees(data, folder):
    def tables(content):
        (folder / "image").write_bytes(content)
        options = "--coff-exports", "--coff-imports", "--coff-basereloc", "--coff-tls-directory"
        return output("llvm-readobj", *options, "--coff-debug-directory", folder / "image")

    new = rightly_stripped(data)
    assert tables(new) == tables(data)
    assert " .text " in output("x86_64-w64-mingw32-objdump", "-h", folder / "image")
    return new


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "kept"),
    [
        ("x86_64-w64-mingw32-gcc -g -shared -Wl,--build-id a.c -o a.dll", b".buildid"),
        (
            "clang --target=i686-w64-mingw32 -g -funwind-tables -c a.c"
            " && ld.lld -m i386pe --shared -e _f --export-all-symbols a.o -o a.dll",
            b".eh_fram",
        ),
        (
            "x86_64-w64-mingw32-gcc -g -shared a.c -o a.dll"
            " && x86_64-w64-mingw32-objcopy --add-gnu-debuglink=a.c a.dll",
            b".gnu_debuglink",
        ),
    ],
    ids=["GNU ld", "lld, 32 bits", "debug link"],
)
def test_a_linked_library_keeps_all_but_its_debug_sections(link, kept, tmp_path):
    (tmp_path / "a.c").write_text("int n; int f(void) { return n++; }")
    subprocess.run(link, shell=True, cwd=tmp_path, check=True)
    old = (tmp_path / "a.dll").read_bytes()
    left = names(stripped_as_llvm_agrees(old, tmp_path))
    assert b".debug_info" in names(old)
    assert [name for name in left if name != b".unused"] == [
        name for name in names(old) if not name.startswith(b".debug_")
    ]
    assert any(name.startswith(kept) for name in left)


@pytest.mark.slow
def test_a_go_program_gets_as_small_as_its_linker_can_make_it(tmp_path):
    old = go.build(tmp_path, "windows/amd64", "tool").read_bytes()
    bare = go.build(tmp_path, "windows/amd64", "bare", "-ldflags=-s -w").read_bytes()
    new = stripped_as_llvm_agrees(old, tmp_path)
    assert names(new)[-3:] == [b".unused", b".idata", b".reloc"]
    assert len(new) <= len(bare) + 512  # its headers keep their size
    assert stripped(bare) is None


@pytest.mark.slow
def test_openblas_from_numpys_wheel_is_stripped(tmp_path):
    with zipfile.ZipFile(download("numpy==1.26.4", "win_amd64")) as wheel:
        (old,) = (wheel.read(name) for name in wheel.namelist() if name.endswith(".dll"))
    assert len(stripped_as_llvm_agrees(old, tmp_path)) < 0.89 * len(old)
