"""CodeView records: each is a length, a kind, and fields that depend on the kind."""

from array import array
from collections.abc import Collection
from itertools import repeat
from typing import NamedTuple

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.pointers import unaligned
from sizeguard.formats.records import text
from sizeguard.formats.tables import Column

PROCEDURES = (0x110F, 0x1110, 0x1146, 0x1147)  # S_LPROC32, S_GPROC32 and their _ID forms


class Records(NamedTuple):
    """Some records of one stream. Offsets of fields count from the end of the kind."""

    data: bytes
    starts: Column  # of the fields
    ends: Column
    kinds: Column

    def of_kind(self, kinds: Collection[int]) -> "Records":
        return self.only(np.flatnonzero(np.isin(self.kinds, list(kinds))))

    def only(self, rows: Column) -> "Records":
        return Records(self.data, self.starts[rows], self.ends[rows], self.kinds[rows])

    def numbers(self, offset: int, size: int) -> Column:
        places = self._places(offset, size)
        if not len(places):
            return places
        return unaligned(memoryview(self.data), f"u{size}", "little")[places].astype(np.int64)

    def names(self, offset: int) -> list[str]:
        data, starts = self.data, self._places(offset, 1).tolist()
        ends = list(map(data.find, repeat(b"\0"), starts, self.ends.tolist()))
        if -1 in ends:
            raise damaged("a name runs past the end of its record")
        return [text(data[start:end]) for start, end in zip(starts, ends, strict=True)]

    def _places(self, offset: int, size: int) -> Column:
        if (self.starts + offset + size > self.ends).any():
            raise damaged("one of its records is too short for its kind")
        return self.starts + offset


def read_records(stream: memoryview) -> Records:
    """Only finding the records takes a loop, since each one's length leads to the next."""
    data = bytes(stream)
    words = np.frombuffer(data, "<u2", len(data) // 2)
    lengths, found = words.astype(np.uint16, copy=False).data, array("I")
    at, end, note = 0, len(words), found.append
    while at < end and (length := lengths[at]) > 1:
        note(at)
        at += (length >> 1) + 1
    firsts = np.array(found, np.int64)
    if 2 * at != len(data) or (words[firsts] & 1).any():
        raise damaged("one of its records has an impossible length")
    ends = 2 * firsts + 2 + words[firsts]
    return Records(data, 2 * firsts + 4, ends, words[firsts + 1].astype(np.int64))
