"""PE images and COFF objects: Windows.

We decode these tables although lief can. Times are for pyarrow 18.1.0's `arrow.dll`, ours first.

- Imports: after a bad name pointer lief drops the DLL without an error. 2 against 9 ms.
- Exports: with a bad count lief returns 428 exports for 29, and costs need the names' offsets.
- Base relocations: after a bad block lief returns none. 7 against 23 ms.
- Unwind records: costs need each record's extent.
- Debug directory and load configuration: lief needs the whole file, 63 MiB against 7, and accepts
  a debug record outside it.
"""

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
