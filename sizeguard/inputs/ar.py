"""The members of static libraries (GNU, BSD and Microsoft), and the slices of fat Mach-O files."""

import re
from collections.abc import Iterator

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.macho import fat
from sizeguard.formats.records import extent, text
from sizeguard.system.limits import Limit

_MAGIC_SIZE, _HEADER_SIZE = 8, 60
_NAME_END = re.compile(rb"/\n|\0")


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
    return [data[entry.offset : entry.offset + entry.size] for entry in fat.read_table(data)[1]]
