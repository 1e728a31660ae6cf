"""Tell what a file is from its first bytes."""

import re

from sizeguard.formats import recognize, wasm
from sizeguard.formats.records import HEAD_SIZE as HEAD_SIZE
from sizeguard.system.compression import is_compressed

# One of formats.IMAGE_KINDS, one of ARCHIVE_KINDS, or "fat", "json" or "other".
Kind = str

ARCHIVE_KINDS = ("ar", "deb", "zip", "tar", "compressed")
LZ4_MAGIC = b"\x04\x22\x4d\x18"
PDB_MAGIC = b"Microsoft C/C++ MSF"
LINKER_SCRIPT = "a linker script, not a library"


def sniff(head: bytes) -> Kind:
    """`head` is the first HEAD_SIZE bytes, or the whole of a shorter file."""
    if kind := recognize(head):
        return kind
    if head.startswith(b"!<arch>\ndebian-binary"):
        return "deb"
    if head.startswith((b"!<arch>\n", b"!<thin>\n")):
        return "ar"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    if head[257:262] == b"ustar":
        return "tar"
    if is_compressed(head) or head.startswith(LZ4_MAGIC):
        return "compressed"
    return "json" if _as_text(head[:64]).startswith(b"{") else "other"


def sniff_unpacked(head: bytes) -> Kind:
    """For the start of what a compressed file holds. A tar without members is only zeros."""
    return "tar" if head and not head.strip(b"\0") else sniff(head)


def describe(head: bytes) -> tuple[str, str]:
    """Say what a file that cannot be measured is, and what to do."""
    from sizeguard.formats.maps import is_map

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
    if head.startswith(wasm.MAGIC):
        return wasm.describe_foreign(head)
    if is_map(head):
        return "a linker map", "measure its library, and pass this as --debug-file"
    if head.startswith(PDB_MAGIC):
        return "a debug-only file (PDB)", "measure its library, and pass this as --debug-file"
    return (
        "not a binary, archive or snapshot",
        "sizeguard reads ELF, Mach-O, PE, WebAssembly and CUDA files, wheels, conda and Debian "
        "packages, zip and tar archives, static libraries and its own JSON reports",
    )


def _as_text(start: bytes) -> bytes:
    """Enough to recognise ASCII text under a byte-order mark or in UTF-16."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
