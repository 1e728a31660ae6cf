"""Tell plain data from a file that holds, or should hold, code or further files."""

import re

from sizeguard.formats import wasm
from sizeguard.inputs.sniff import LINKER_SCRIPT, PDB_MAGIC, describe
from sizeguard.snapshot.model import ARCHIVE_NAME, GPU_NAME, Member, Unread

OBJECT_NAME = re.compile(r"(?i)\.(o|obj)(#\d+)?$")
_BINARY_NAME = re.compile(r"(?i)\.(dylib|dll|pyd|exe|so(\.\d+)*)$")
_MANUAL_PAGE = re.compile(r"(^|/)man\d\w*/")  # such as man8/ld.so.8
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_ANONYMOUS_COFF = b"\0\0\xff\xff"
# Formats that sizeguard knows by sight only: the kind of each, what to call it, and its `format`.
_FOREIGN: dict[bytes, tuple[str, str, str | None]] = {
    PDB_MAGIC: ("debug", "a debug-only file (PDB)", "pe"),
    **{
        magic: ("archive", f"in the {name} format, which sizeguard does not open", None)
        for magic, name in {
            b"7z\xbc\xaf\x27\x1c": "7z",
            b"Rar!\x1a\x07": "RAR",
            b"\xed\xab\xee\xdb": "RPM",
            b"MSCF\0\0\0\0": "cabinet",
            b"xar!\0": "xar",
            b"LZIP\1": "lzip",
            b"JM\1\0PK": "JMOD",
        }.items()
    },
}
_FOREIGN_MAGICS = tuple(_FOREIGN)


def is_foreign(head: bytes) -> bool:
    return head.startswith(_FOREIGN_MAGICS)


def is_import_stub(head: bytes) -> bool:
    return head.startswith(_ANONYMOUS_COFF + b"\0\0")


def unread_member(member: Member, head: bytes, *, in_library: bool = False) -> Unread | None:
    """For a file that is no image and no archive of ours. None if it is plain data."""
    path = member.path
    if head.startswith(wasm.MAGIC):
        return Unread(path, "binary", member.size, f"is {describe(head)[0]}", "wasm")
    if is_foreign(head):
        kind, what, format = next(v for magic, v in _FOREIGN.items() if head.startswith(magic))
        return Unread(path, kind, member.size, f"is {what}", format)
    # Elsewhere bitcode is data: GPU compilers ship their libraries that way.
    if (in_library or OBJECT_NAME.search(path)) and head.startswith((*_BITCODE, _ANONYMOUS_COFF)):
        return Unread(path, "object", member.size, "is LTO code, not yet machine code")
    if in_library and OBJECT_NAME.search(path):
        kind = "object"
    elif _BINARY_NAME.search(path) and not _MANUAL_PAGE.search(path):
        kind = "binary"
    elif GPU_NAME.search(path):
        is_data = path.lower().endswith(".ptx") or not head  # `.ptx` names textures too
        reason = "holds no GPU code" if is_data else "is no cubin or fat binary of a known kind"
        return Unread(path, "data" if is_data else "gpu", member.size, reason)
    elif _is_short_text(member, head):  # an empty file too: whatever its name, it holds no other
        return None
    elif path.endswith(".a"):
        kind = "static_library"
    elif ARCHIVE_NAME.search(path):
        kind = "archive"
    else:
        return None
    what = describe(head)[0]
    return None if what == LINKER_SCRIPT else Unread(path, kind, member.size, f"is {what}")


def _is_short_text(member: Member, head: bytes) -> bool:
    return len(head) >= member.size and b"\0" not in head
