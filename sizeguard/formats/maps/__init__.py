"""Linker maps: the text in which a linker says where it put each object file and symbol.

Each of `gnu`, `lld`, `ld64` and `msvc` has `START`, which matches the first bytes of its maps, and
`parse(lines)`, which returns a LinkMap.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.maps import gnu, ld64, lld, msvc
from sizeguard.formats.maps.model import LinkMap, ends_early
from sizeguard.formats.records import text
from sizeguard.system.files import reader
from sizeguard.system.limits import Limit

LONGEST_LINE = 1 << 24
Parser = Callable[[Iterator[str]], LinkMap]


def _refuse_lldmap(_lines: Iterator[str]) -> LinkMap:
    raise ContentError("is in the layout of /lldmap, which has no linker names", "link with /map")


_PARSERS: tuple[tuple[re.Pattern[bytes], Parser], ...] = (
    (gnu.START, gnu.parse),
    (lld.START, lld.parse),
    (ld64.START, ld64.parse),
    (msvc.START, msvc.parse),
    (re.compile(rb"Address +Size +Align Out +In +Symbol"), _refuse_lldmap),
)


def is_map(head: bytes) -> bool:
    return any(start.match(head) for start, _ in _PARSERS)


def read_map(data: memoryview) -> LinkMap:
    """Raise ContentError for a map that is cut short or damaged."""
    parse = next((parse for start, parse in _PARSERS if start.match(data)), None)
    if parse is None:
        raise ContentError("is not a linker map")
    if data[-1] != ord("\n"):
        raise ends_early("it ends in the middle of a line")
    Limit.NAME_BYTES.enforce(len(data))
    found = parse(_lines(data))
    if not found.sections:
        raise damaged("it lists no section")
    return found


def _lines(data: memoryview) -> Iterator[str]:
    stream, most_lines = reader(data), Limit.SYMBOLS.ceiling
    for count, line in enumerate(iter(partial(stream.readline, LONGEST_LINE), b""), 1):
        if count > most_lines:
            Limit.SYMBOLS.enforce(count)
        if not line.endswith(b"\n"):
            raise damaged(f"one of its lines is longer than {LONGEST_LINE:,} bytes")
        yield text(line.rstrip(b"\r\n"))
