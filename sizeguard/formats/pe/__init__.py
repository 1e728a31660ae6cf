"""PE images and COFF objects: Windows."""

from sizeguard.formats.records import HEAD_SIZE

_COFF_MACHINES = (b"\x4c\x01", b"\x64\x86", b"\x64\xaa", b"\xc4\x01", b"\x41\xa6")


def recognize(head: bytes) -> str | None:
    if head[257:262] == b"ustar":  # a tar file starts with a name, which may look like our magic
        return None
    if head.startswith(b"MZ") and len(head) >= 64:
        offset = int.from_bytes(head[60:64], "little")
        # A file that ends before its header is cut short, which the reader will say.
        if 0 < offset < HEAD_SIZE and b"PE\0\0".startswith(head[offset : offset + 4]):
            return "pe"
    plain = head.startswith(_COFF_MACHINES) and head[16:18] == b"\0\0"
    bigobj = head.startswith(b"\0\0\xff\xff\2\0") and head[6:8] in _COFF_MACHINES
    return "coff" if plain or bigobj else None
