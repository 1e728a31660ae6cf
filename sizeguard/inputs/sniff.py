"""Tell what a file is from its first bytes."""

import re
from typing import Literal

Kind = Literal[
    "elf", "macho", "fat", "pe", "coff", "ar", "zip", "tar", "compressed", "json", "other"
]
HEAD_SIZE = 1 << 16

_MACHO = (b"\xfe\xed\xfa\xce", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xcf", b"\xcf\xfa\xed\xfe")
_FAT = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_FIRST_JAVA_VERSION = 45  # a class file has its version where a fat file counts its slices
_COFF_MACHINES = (b"\x4c\x01", b"\x64\x86", b"\x64\xaa", b"\xc4\x01", b"\x41\xa6")
_COMPRESSED = (b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0")
PDB_MAGIC = b"Microsoft C/C++ MSF"
LINKER_SCRIPT = "a linker script, not a library"


def sniff(head: bytes) -> Kind:
    """`head` is the first HEAD_SIZE bytes, or the whole of a shorter file."""
    if head.startswith(b"\x7fELF"):
        return "elf"
    if head.startswith(_MACHO):
        return "macho"
    if head.startswith(_FAT):
        return "fat" if 0 < int.from_bytes(head[4:8]) < _FIRST_JAVA_VERSION else "other"
    if head.startswith((b"!<arch>\n", b"!<thin>\n")):
        return "ar"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith(b"MZ") and _has_pe_header(head):
        return "pe"
    if head.startswith(_COMPRESSED):
        return "compressed"
    if head.startswith(_COFF_MACHINES) and head[16:18] == b"\0\0":
        return "coff"
    if head.startswith(b"\0\0\xff\xff\2\0") and head[6:8] in _COFF_MACHINES:
        return "coff"  # with /bigobj
    return "json" if _as_text(head[:64]).startswith(b"{") else "other"


def describe(head: bytes) -> tuple[str, str]:
    """Say what a file that cannot be measured is, and what to do."""
    start = _as_text(head[:2048])
    if not head:
        return "empty", "the build or copy that should have written it probably failed"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the file itself", "run `git lfs pull`"
    if re.match(rb"(?i)<(!doctype html|html|head|body|\?xml)", start):
        return "an HTML page", "a download probably saved an error page"
    if re.search(rb"GNU ld script|^\s*(INPUT|GROUP|OUTPUT_FORMAT)\s*\(", start, re.MULTILINE):
        return LINKER_SCRIPT, "measure the library that it names"
    if head.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b")):
        return "LLVM bitcode, not machine code", "measure the linked library"
    if head.startswith(PDB_MAGIC):
        return "a debug-only file (PDB)", "measure the library that it belongs to"
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return "compressed with Zstandard", "unpack it first"
    return (
        "not a binary, archive or snapshot",
        "sizeguard reads ELF, Mach-O and PE files, wheels, zip and tar archives, static libraries "
        "and its own JSON reports",
    )


def _has_pe_header(head: bytes) -> bool:
    offset = int.from_bytes(head[60:64], "little")
    if len(head) < 64 or offset >= HEAD_SIZE:
        return False
    # A file that ends before its header is cut short, which the reader will say.
    return b"PE\0\0".startswith(head[offset : offset + 4]) and offset > 0


def _as_text(start: bytes) -> bytes:
    """Enough to recognise ASCII text under a byte-order mark or in UTF-16."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
