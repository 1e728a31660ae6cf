"""Bulk decoding of fixed-size records and string tables, shared by the readers."""

import sys
from array import array
from collections.abc import Sequence
from itertools import repeat
from typing import AnyStr, Literal

from sizeguard.errors import cut_short, damaged
from sizeguard.system.limits import Limit

ByteOrder = Literal["little", "big"]
HEAD_SIZE = 1 << 16  # a file is recognized from this many of its first bytes
_NAMES_PER_CHECK = 512


def extent(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    """Return exactly these bytes, or raise: a slice alone would silently come up short."""
    if offset < 0 or size < 0:
        raise damaged(f"{what} has a negative offset or size")
    if offset + size > len(data):
        raise cut_short(what, offset + size, len(data))
    return data[offset : offset + size]


def column(
    table: memoryview, record_size: int, offset: int, code: str, order: ByteOrder
) -> list[int]:
    """Return one field of every record. `code` is a struct code; the field must be aligned."""
    width = array(code).itemsize
    whole = table[: len(table) - len(table) % record_size]
    values = whole.cast(code)[offset // width :: record_size // width]  # type: ignore[call-overload]
    if order == sys.byteorder:
        return list(values.tolist())
    swapped = array(code, values.tobytes())
    swapped.byteswap()
    return list(swapped)


def text(raw: bytes | memoryview) -> str:
    """Decode a name. Bytes that are not UTF-8 become escapes, which every output can hold."""
    return str(raw, "utf-8", "backslashreplace")


def c_string(data: memoryview, offset: int, longest: int = 4096) -> str:
    return text(bytes(data[offset : offset + longest]).partition(b"\0")[0])


def name_ends(strings: AnyStr, terminator: AnyStr, offsets: Sequence[int]) -> list[int]:
    """Checked batch by batch: a million names that share one long string would take hours."""
    ends: list[int] = []
    name_bytes = 0
    for first in range(0, len(offsets), _NAMES_PER_CHECK):
        starts = offsets[first : first + _NAMES_PER_CHECK]
        found = list(map(strings.find, repeat(terminator), starts))
        if min(found) < 0:
            raise damaged("a symbol's name runs past the end of its string table")
        Limit.NAME_BYTES.enforce(name_bytes := name_bytes + sum(found) - sum(starts))
        ends += found
    return ends


def table_names(table: memoryview, offsets: Sequence[int]) -> tuple[list[str], list[int]]:
    """Return the names at these offsets of a string table, and the offset of each one's NUL."""
    if not offsets:
        return [], []
    Limit.SYMBOLS.enforce(len(offsets))
    if max(offsets) >= len(table):
        raise damaged("a symbol's name lies outside its string table")
    # Latin-1 keeps one character for each byte, so offsets stay valid.
    strings = str(table, "latin-1")
    ends = name_ends(strings, "\0", offsets)
    names = [strings[start:end] for start, end in zip(offsets, ends, strict=True)]
    if not strings.isascii():
        names = [name if name.isascii() else text(name.encode("latin-1")) for name in names]
    return names, ends


def uleb128(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """Return the value and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise damaged("a variable-length number has no end")


def sleb128(data: bytes, position: int) -> tuple[int, int]:
    """As `uleb128`, for a signed number."""
    value, end = uleb128(data, position)
    return value - (1 << 7 * (end - position)) if data[end - 1] & 0x40 else value, end
