"""Find each function of one build in another, so that unchanged code cancels out.

Every pass treats the two builds alike, and works on what the passes before it left.
"""

from collections.abc import Callable, Hashable, Iterable

import numpy as np

from sizeguard.analysis.items import Column, Items
from sizeguard.snapshot.model import Basis, ByteClass
from sizeguard.system.grouping import grouped

UNMATCHED = -1
_MOST_GROWTH = 3  # the factor by which an edited function may differ in size
_Key = Callable[[int], Hashable]


def match(old: Items, new: Items) -> tuple[Column, Column]:
    """Return each side's partners in the other."""
    sides = (old, new)
    partners = (np.full(old.count, UNMATCHED), np.full(new.count, UNMATCHED))
    sizes = [side.column("size") for side in sides]
    lengths: list[list[int]] = [column.tolist() for column in sizes]
    named = [side.bases == Basis.EXACT for side in sides]

    def pair(rows: Iterable[tuple[int, int]]) -> None:
        before, after = np.array(list(rows), np.int64).reshape(-1, 2).T
        partners[0][before], partners[1][after] = after, before

    def by_key(keys: list[_Key], kinds: tuple[bool, bool], only_unique: bool = False) -> None:
        free = [
            (partners[n] == UNMATCHED) & (named[n] == kinds[n]) & (sizes[n] > 0) for n in (0, 1)
        ]
        if free[0].any() and free[1].any():
            first, second = (grouped(np.flatnonzero(free[n]).tolist(), keys[n]) for n in (0, 1))
            pair(
                rows
                for key in first.keys() & second.keys()
                if not only_unique or (key and len(first[key]) == len(second[key]) == 1)
                for rows in zip(first[key], second[key], strict=False)
                if not only_unique or is_alike(*rows)
            )

    def is_alike(before: int, after: int) -> bool:
        small, large = sorted((lengths[0][before], lengths[1][after]))
        return large <= small * _MOST_GROWTH

    by_key([side.names.__getitem__ for side in sides], (True, True))
    # Absorbs new addresses, a new order, and a symbol that only one build has.
    prints = [side.column("fingerprint").tolist() for side in sides]
    literals = [side.column("literals").tolist() for side in sides]
    owners = [[found and found.owner for found in side.evidence] for side in sides]
    for columns in (
        (lengths, prints, literals, owners),
        (lengths, prints, literals),
        (lengths, prints),
    ):
        keys = [list(zip(*(c[n] for c in columns), strict=True)).__getitem__ for n in (0, 1)]
        for kinds in ((False, False), (True, False), (False, True)):
            by_key([*keys], kinds)
    # Absorbs an edit or another compiler, if the function alone uses its texts and imports.
    for kinds in ((False, False), (True, False), (False, True)):
        by_key([column.__getitem__ for column in literals], kinds, only_unique=True)
    # Absorbs an edit of a function whose neighbours were both found.
    before, after = (
        _gaps(old, partners[0], np.arange(old.count)),
        _gaps(new, partners[1], partners[1]),
    )
    pair(
        rows
        for key in before.keys() & after.keys()
        if len(before[key]) == len(after[key]) and all(map(is_alike, before[key], after[key]))
        for rows in zip(before[key], after[key], strict=True)
    )
    return partners


def _gaps(side: Items, partners: Column, as_old: Column) -> dict[tuple[int, int], list[int]]:
    """The unmatched functions, by the old build's rows of the matched ones on either side."""
    rows = np.flatnonzero(~side.is_symbol & side.of_class(ByteClass.CODE))
    found = rows[partners[rows] != UNMATCHED]
    free = rows[(partners[rows] == UNMATCHED) & (side.bases[rows] != Basis.EXACT)]
    ends, following = np.append(as_old[found], UNMATCHED), np.searchsorted(found, free)
    keys = dict(
        zip(
            free.tolist(),
            zip(ends[following - 1].tolist(), ends[following].tolist(), strict=True),
            strict=True,
        )
    )
    return grouped(keys, keys.__getitem__)
