"""What a function uses through its unwind record: handlers, catch blocks and cleanup code.

A handler is seldom named, so the format of its data is told from the data.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.pe.directories import Unwind
from sizeguard.formats.pe.image import Image
from sizeguard.formats.tables import Handlers, as_column
from sizeguard.snapshot.model import ByteClass

_TABLE = "an exception table"
_NOT_THIS_FORMAT = (ContentError, IndexError, struct.error)
_GCC_TABLE_WITH_TYPES = b"\xff\x9b"  # how it starts
_MAGICS = range(0x19930520, 0x19930523)
# The flags of __CxxFrameHandler4's function, and of its catch blocks.
_HAS_BBT_FLAGS, _HAS_UNWIND_MAP, _HAS_TRY_MAP, _RESERVED = 0x04, 0x08, 0x10, 0x80
_HAS_ADJECTIVES, _HAS_TYPE, _HAS_OBJECT, _CONTINUES_AT_RVA = 1, 2, 4, 8
_NO_ACTION, _FUNCLET = 0, 3  # the two other actions name a destructor and an object


def read_handlers(image: Image, unwind: Unwind) -> Handlers:
    """A table that is damaged, or in an unknown format, names nothing but its handler."""
    tables, users, used, gcc_tables = _HandlerData(image), [], [], {}
    uses_of, ends = cache(tables.uses), dict(zip(unwind.records, unwind.ends, strict=True))
    starts = unwind.column(0) if unwind.words else []
    read: Counter[int] = Counter()  # this and the next by handler
    unread: Counter[int] = Counter()
    damaged_records = 0
    for start, record in zip(starts, unwind.words, strict=True):
        if record not in ends:
            continue
        try:
            if parent := unwind.parent_of(record):
                users.append(parent)
                used.append(start)
            elif at := unwind.handler_at(record):
                data = image.rest(at, _TABLE)
                used.append(handler := _Cursor(data).take("<I"))
                users.append(start)
                # A handler that takes no data may be the last word of its section.
                in_function = uses_of(int.from_bytes(data[4:8], "little"))
                in_scopes = None if in_function else tables.scopes(data[4:])
                (unread if in_function is None and in_scopes is None else read)[handler] += 1
                tables.spend(len(found := in_function or in_scopes or []))
                users += [start] * len(found)
                used += found
                if not found and data[4:6] == _GCC_TABLE_WITH_TYPES:
                    gcc_tables[record] = start, at + 4, data[4 : max(ends[record] - at, 0)]
        except _NOT_THIS_FORMAT:
            damaged_records += 1
    # A handler's tables all have one format. If most were read, it is a known one.
    damaged_records += sum(count for handler, count in unread.items() if count <= read[handler])
    return Handlers(as_column(users), as_column(used), list(gcc_tables.values()), damaged_records)


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def take(self, layout: str) -> int:
        value: int = struct.unpack_from(layout, self._data, self._position)[0]
        self._position += struct.calcsize(layout)
        return value

    def packed(self) -> int:
        """The number of trailing one bits in the first byte is how many more bytes follow."""
        first = self._data[self._position]
        size = min((~first & (first + 1)).bit_length(), 5)
        value = int.from_bytes(self._data[self._position : self._position + size], "little")
        self._position += size
        return value >> (size if size < 5 else 8)


class _HandlerData:
    def __init__(self, image: Image) -> None:
        self._image = image
        # Tables that many functions share could otherwise take quadratic time.
        self._entries_left = len(image.coff.data)

    def spend(self, count: int) -> None:
        if count > self._entries_left:
            raise damaged("its exception tables overlap")
        self._entries_left -= count

    def uses(self, rva: int) -> list[int] | None:
        """The funclets, destructors and types of a C++ or Rust function; None if it is not one.

        Raise if it has the magic number of one, and cannot be read.
        """
        section = self._image.section_at(rva)
        if not section or section.kind is ByteClass.CODE:
            return None
        if int.from_bytes(self._image.rest(rva, _TABLE)[:4], "little") & 0x1FFFFFFF in _MAGICS:
            return list(filter(None, self._plain(rva)))
        with suppress(*_NOT_THIS_FORMAT):
            return list(filter(None, self._compressed(rva)))
        return None

    def scopes(self, data: memoryview) -> list[int] | None:
        """The filters and `__finally` blocks of __C_specific_handler; None if it is another."""
        found = []
        with suppress(*_NOT_THIS_FORMAT):
            for at in range(4, 4 + 16 * _Cursor(data).take("<I"), 16):
                self.spend(1)
                begin, end, handler = struct.unpack_from("<III", data, at)
                if self._code(begin) >= end:
                    return None
                found.append(self._code(handler) if handler > 1 else 0)  # 1 takes everything
            return list(filter(None, found))
        return None

    def _plain(self, rva: int) -> Iterator[int]:
        """For __CxxFrameHandler3."""
        states, unwind_map, tries, try_map = struct.unpack("<4x4I", self._view(rva, 1, 20))
        for (action,) in struct.iter_unpack("<4xI", self._view(unwind_map, states, 8)):
            yield action
        for count, catches in struct.iter_unpack("<12xII", self._view(try_map, tries, 20)):
            for pair in struct.iter_unpack("<4xI4xI4x", self._view(catches, count, 20)):
                yield from pair

    def _compressed(self, rva: int) -> Iterator[int]:
        """For __CxxFrameHandler4, which has no magic number."""
        header = self._at(rva)
        if (flags := header.take("B")) & _RESERVED:
            raise damaged(f"{_TABLE} has unknown flags")
        if flags & _HAS_BBT_FLAGS:
            header.packed()
        if flags & _HAS_UNWIND_MAP:
            states = self._at(header.take("<I"))
            for _ in self._entries(states):
                if (action := states.packed() & 3) != _NO_ACTION:
                    yield self._code(states.take("<I"))
                    if action != _FUNCLET:
                        states.packed()
        if flags & _HAS_TRY_MAP:
            tries = self._at(header.take("<I"))
            for _ in self._entries(tries):
                for _ in range(3):  # its states
                    tries.packed()
                yield from self._catches(self._at(tries.take("<I")))

    def _catches(self, catches: _Cursor) -> Iterator[int]:
        for _ in self._entries(catches):
            if (flags := catches.take("B")) & _HAS_ADJECTIVES:
                catches.packed()
            if flags & _HAS_TYPE:
                yield catches.take("<I")
            if flags & _HAS_OBJECT:
                catches.packed()
            yield self._code(catches.take("<I"))
            for _ in range(flags >> 4 & 3):  # where the function goes on
                if flags & _CONTINUES_AT_RVA:
                    catches.take("<I")
                else:
                    catches.packed()

    def _entries(self, table: _Cursor) -> Iterator[int]:
        """Counted one by one, since bytes in another format give any count."""
        for number in range(table.packed()):
            self.spend(1)
            yield number

    def _code(self, rva: int) -> int:
        section = self._image.section_at(rva)
        if not section or section.kind is not ByteClass.CODE:
            raise damaged(f"{_TABLE} names no code")
        return rva

    def _at(self, rva: int) -> _Cursor:
        return _Cursor(self._image.rest(rva, _TABLE))

    def _view(self, rva: int, count: int, size: int) -> memoryview:
        found = self._image.view(rva, count * size, _TABLE)
        self.spend(count)
        return found
