"""Disjoint ranges with an owner each, and the way from addresses to places in the file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import LARGEST_SIZE, Column, as_column
from sizeguard.measuring.parts import Span
from sizeguard.system.arrays import count_up_to, firsts_of, stable_order

NOWHERE = -1
_NONE = as_column()
_HIGHEST = 2**63 - 1


class RangeMap(NamedTuple):
    """Columns in order of `starts`. An owner may have several ranges, and no byte has two."""

    starts: Column = _NONE
    ends: Column = _NONE
    owners: Column = _NONE

    def claim(self, starts: Column, ends: Column, owners: Column) -> "RangeMap":
        """Return a map in which each claim has the bytes of its range that were still free.

        Of claims that overlap, the one that starts first wins, and then the one listed first.
        """
        order = stable_order(starts)
        starts, ends, owners = starts[order], ends[order], owners[order]
        starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
        if not len(self.starts):
            return RangeMap._make(c.compress(ends > starts) for c in (starts, ends, owners))
        # Cut each claim into one piece for each gap of this map that it touches.
        gap_starts, gap_ends = np.append(-_HIGHEST, self.ends), np.append(self.starts, _HIGHEST)
        first = count_up_to(self.starts, starts)
        counts = np.where(ends > starts, np.searchsorted(gap_starts, ends) - first, 0).clip(0)
        claims, within = expanded(counts)
        gaps = first[claims] + within
        starts = np.maximum(starts[claims], gap_starts[gaps])
        ends = np.minimum(ends[claims], gap_ends[gaps])
        kept = np.flatnonzero(ends > starts)
        if not len(kept):
            return self
        added = RangeMap(starts[kept], ends[kept], owners[claims[kept]])
        columns = [np.concatenate(pair) for pair in zip(self, added, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        return RangeMap._make(column.take(order) for column in columns)

    def within(self, start: int, end: int) -> "RangeMap":
        """The ranges that touch these places."""
        rows = slice(np.searchsorted(self.ends, start, "right"), np.searchsorted(self.starts, end))
        return RangeMap(self.starts[rows], self.ends[rows], self.owners[rows])

    def owners_at(self, places: Column) -> Column:
        """NOWHERE for a place that is free."""
        if not len(self.starts):
            return np.full(places.shape, NOWHERE)
        index = count_up_to(self.ends[:-1], places)
        owners = self.owners.take(index)
        owners[(places < self.starts.take(index)) | (places >= self.ends[-1])] = NOWHERE
        return owners

    def are_together(self, places: Column, others: Column) -> NDArray[np.bool_]:
        """Whether each of `others` lies in the range that holds its place."""
        if not len(self.starts):
            return np.zeros(len(places), bool)
        index = count_up_to(self.ends[:-1], places)
        starts, ends = self.starts.take(index), self.ends.take(index)
        return (starts <= np.minimum(places, others)) & (np.maximum(places, others) < ends)

    def free_bytes_at(self, places: Column) -> Column:
        """The distance to the next owned byte; 0 at one."""
        following = np.append(self.starts, LARGEST_SIZE)[count_up_to(self.ends, places)]
        return np.where(following > places, following - places, 0)

    def sizes(self, owner_count: int) -> Column:
        return sums_by(self.owners, self.ends - self.starts, owner_count)


class Places(NamedTuple):
    """Where addresses lie in the file. Outside every span: NOWHERE, NOWHERE and 0."""

    offsets: Column
    parts: Column
    room: Column  # bytes from there to the end of the span


class AddressSpace:
    """The spans that symbols can own."""

    def __init__(self, spans: Sequence[Span]) -> None:
        starts = as_column([span.start for span in spans])
        order = np.argsort(starts, kind="stable")
        # A last, empty span takes every address beyond the others.
        rows = [(spans[n].end - spans[n].start, spans[n].part, spans[n].offset) for n in order]
        sizes, self._parts, self._offsets = np.array([*rows, (0, NOWHERE, 0)], np.int64).T
        self._starts = np.append(starts[order], _HIGHEST)
        self._ends = np.minimum(self._starts, _HIGHEST - sizes) + sizes
        self._reached = np.maximum.accumulate(self._ends)[:-1]
        self._shifts = self._offsets - self._starts

    def addresses_of(self, offsets: Column) -> Column:
        """Of offsets that lie in a span."""
        order = np.argsort(self._offsets[:-1])
        span = order[np.searchsorted(self._offsets[order], offsets, "right") - 1]
        addresses: Column = offsets - self._offsets[span] + self._starts[span]
        return addresses

    def locate(self, addresses: Column) -> Places:
        span = count_up_to(self._reached, addresses)
        room = self._ends.take(span) - addresses
        outside = np.flatnonzero(
            (addresses < self._starts.take(span)) | (room <= 0) | (addresses == NO_ADDRESS)
        )
        places = Places(addresses + self._shifts.take(span), self._parts.take(span), room)
        places.offsets[outside], places.parts[outside], room[outside] = NOWHERE, NOWHERE, 0
        return places


def sums_by(owners: Column, amounts: Column | int, owner_count: int) -> Column:
    """Add each amount to its owner, leaving out those that are NOWHERE."""
    sums = np.zeros(owner_count + 1, np.int64)
    np.add.at(sums, owners, amounts)
    return sums[:-1]


def lookup(keys: Column, wanted: Column) -> Column:
    """The index of each wanted value in the sorted and distinct keys, or NOWHERE."""
    if not len(keys):
        return np.full(wanted.shape, NOWHERE)
    index = count_up_to(keys, wanted) - 1
    return np.where(keys.take(index) == wanted, index, NOWHERE)


def expanded(counts: Column) -> tuple[Column, Column]:
    """Repeat each index by its count, and number the repeats from 0."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def firsts_by(groups: Column, keys: Column) -> Column:
    """In each group, the index of the first entry with the least key. Groups count from 0."""
    least = np.full(groups.max(initial=0) + 1, _HIGHEST)
    np.minimum.at(least, groups, keys)
    rows = np.flatnonzero(keys == least[groups])
    return rows.take(firsts_of(groups[rows]))
