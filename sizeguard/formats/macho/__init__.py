"""Mach-O: macOS and iOS."""

from sizeguard.formats.records import ByteOrder

# By magic: the byte order and the size of a pointer.
MAGICS: dict[bytes, tuple[ByteOrder, int]] = {
    b"\xcf\xfa\xed\xfe": ("little", 8),
    b"\xce\xfa\xed\xfe": ("little", 4),
    b"\xfe\xed\xfa\xcf": ("big", 8),
    b"\xfe\xed\xfa\xce": ("big", 4),
}
_FAT_MAGICS = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_FIRST_JAVA_VERSION = 45  # a class file has its version where a fat file counts its slices


def recognize(head: bytes) -> str | None:
    if head.startswith(_FAT_MAGICS):
        return "fat" if 0 < int.from_bytes(head[4:8]) < _FIRST_JAVA_VERSION else "other"
    return "macho" if head[:4] in MAGICS else None
