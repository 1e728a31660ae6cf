"""The members of static libraries (GNU, BSD and Microsoft), and the slices of fat Mach-O files."""

import re
import struct
from collections.abc import Iterator

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.records import extent, text
from sizeguard.system.limits import Limit

_MAGIC_SIZE, _HEADER_SIZE = 8, 60
_NAME_END = re.compile(rb"/\n|\0")
# By magic: fat_arch and fat_arch_64, reduced to offset and size.
_FAT_ARCH = {0xCAFEBABE: struct.Struct(">8xII4x"), 0xCAFEBABF: struct.Struct(">8xQQ8x")}
_FAT_HEADER_SIZE = 8


def members(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    """Yield each member's name and bytes, without the symbol index and the table of names."""
    if bytes(data[:_MAGIC_SIZE]) == b"!<thin>\n":
        raise ContentError(
            "is a thin archive: it holds only the paths of its objects", "measure the objects"
        )
    position, count, long_names = _MAGIC_SIZE, 0, b""
    while position < len(data):
        header = bytes(extent(data, position, _HEADER_SIZE, "a member's header"))
        name, size = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit():
            raise damaged(f"there is no member header at byte {position:,}")
        content = extent(data, position + _HEADER_SIZE, int(size), f"member {text(name)}")
        Limit.MEMBERS.enforce(count := count + 1)
        if name == b"//":
            long_names = bytes(content)
        elif name.startswith(b"#1/") and name[3:].isdigit():
            length = int(name[3:])
            name, content = bytes(content[:length]).rstrip(b"\0"), content[length:]
        elif name.startswith(b"/") and name[1:].isdigit():
            start = int(name[1:])
            name = _NAME_END.split(long_names[start : start + 4096], 1)[0].lstrip(b"/")
        elif name == b"/" and position == _MAGIC_SIZE:
            _check_index(content, data)
        if not name.startswith((b"/", b"__.SYMDEF")):
            yield text(name.removesuffix(b"/")), content
        position += _HEADER_SIZE + int(size) + int(size) % 2


def _check_index(index: memoryview, data: memoryview) -> None:
    """An archive cut between two members looks whole, but its index still points past the end."""
    count = int.from_bytes(index[:4])
    if count:
        last = int.from_bytes(index[4 * count : 4 * count + 4])
        extent(data, last, _HEADER_SIZE, "a member that its index lists")


def slices(data: memoryview) -> list[memoryview]:
    """Return the slices in table order. Each is a thin image or a static library."""
    magic, count = struct.unpack(">II", extent(data, 0, _FAT_HEADER_SIZE, "the universal header"))
    if magic not in _FAT_ARCH:
        raise damaged("it has no universal header")
    if count == 0:
        raise damaged("its universal header lists no architecture")
    record = _FAT_ARCH[magic]
    table = extent(data, _FAT_HEADER_SIZE, count * record.size, "the table of architectures")
    places = list(record.iter_unpack(table))
    found = [
        extent(data, offset, size, f"slice {number} of {count}")
        for number, (offset, size) in enumerate(places, 1)
    ]
    taken = _FAT_HEADER_SIZE + len(table)
    for offset, size in sorted(places):
        if size == 0:
            raise damaged("one of its slices is empty")
        if offset < taken:
            raise damaged("its slices overlap each other or the header")
        taken = offset + size
    return found
