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
# Archives that sizeguard knows by sight only.
_FOREIGN = {
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "RAR",
    b"\xed\xab\xee\xdb": "RPM",
    b"MSCF\0\0\0\0": "cabinet",
    b"xar!\0": "xar",
    b"LZIP\1": "lzip",
    b"JM\1\0PK": "JMOD",
}


def foreign_format(head: bytes) -> str | None:
    return next((name for magic, name in _FOREIGN.items() if head.startswith(magic)), None)


def is_import_stub(head: bytes) -> bool:
    return head.startswith(_ANONYMOUS_COFF + b"\0\0")


def unread_member(member: Member, head: bytes, *, in_library: bool = False) -> Unread | None:
    """For a file that is no image and no archive of ours. None if it is plain data."""
    path = member.path
    if head.startswith(wasm.MAGIC):
        return Unread(path, "binary", member.size, f"is {describe(head)[0]}", "wasm")
    if head.startswith(PDB_MAGIC):
        return Unread(path, "debug", member.size, "is a debug-only file (PDB)", "pe")
    if foreign := foreign_format(head):
        reason = f"is in the {foreign} format, which sizeguard does not open"
        return Unread(path, "archive", member.size, reason)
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
