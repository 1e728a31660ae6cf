"""Which data can be compared if only one build has names.

With names, a table is its own row; without, it is its user's. So data counts only where that
cannot be what makes the difference, and the rest is compared by class.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.analysis.breakdown.labels import OWNERLESS
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.functions import UNMATCHED
from sizeguard.snapshot.model import ByteClass

_DATA = (ByteClass.RODATA, ByteClass.DATA, ByteClass.RELOCATIONS)
_TIMES_LARGER = 4  # in code, for a row to have come or gone with its data
_LEAST_DATA = 256  # bytes; less can be a literal that has another of its users for an owner


def lopsided_rows(sides: Sequence[Breakdown]) -> set[str]:
    """Those of which one build has nearly all the code."""
    old, new = (Counter(s.by_row(s.items.own * s.items.of_class(ByteClass.CODE))) for s in sides)
    return {k for k in old + new if max(old[k], new[k]) > _TIMES_LARGER * min(old[k], new[k])}


def forget_data(sides: Sequence[Breakdown], partners: Sequence[Column], lopsided: set[str]) -> None:
    """`partners` are those of each side's items in the other."""
    changed = [_changed_users(sides[n], sides[1 - n], partners[n]) for n in (0, 1)]
    # Names only ever take data from its users. So if those have more with names, they do use more.
    surplus: Counter[str] = Counter()
    for side, users in zip(sides, changed, strict=True):
        items = side.items
        used = _with_used_data(items, items.own * _is_label(side))
        surplus.update(side.by_row(used * users * (1 if side.binary.has_all_names else -1)))
    richer = {key for key, size in surplus.items() if size >= _LEAST_DATA}
    leading = _leading_rows(sides)
    for side, other, found, users in zip(sides, sides[::-1], partners, changed, strict=True):
        items, theirs = side.items, set(other.items.symbols.name)
        is_code, unmatched = items.of_class(ByteClass.CODE), found == UNMATCHED
        kept = side.mask_of(side.fixed)  # a library has its table either way
        kept |= unmatched & _in_rows(side, lopsided) | users & _in_rows(side, richer)
        kept |= _in_rows(side, leading)
        # An export that both have is unmatched if stripping took its size, as in Mach-O and PE.
        is_shared = np.array([name in theirs for name in items.names], bool)
        is_own_export = (items.column("exported") > 0) & ~is_shared
        items.own[unmatched & ~is_code & ~is_own_export & ~kept] = 0
        for kind in items.overheads.keys() & set(_DATA):
            items.overheads[kind] *= kept


def _leading_rows(sides: Sequence[Breakdown]) -> set[str]:
    """Owners of code in both builds whose data changed by about as much as all data did."""
    deltas, growth, owners = Counter[str](), 0, []
    for sign, side in zip((-1, 1), sides, strict=True):
        items = side.items
        own = items.own * items.of_class(*_DATA)
        data = _with_used_data(items, own)
        deltas.update(side.by_row(sign * data))
        growth += sign * sum(side.binary.classes[kind] - side.set_apart[kind] for kind in _DATA)
        owners.append(set(compress(side.keys, items.of_class(ByteClass.CODE))))
    rows = (owners[0] & owners[1]) - OWNERLESS if abs(growth) >= _LEAST_DATA else set()
    return {key for key in rows if 0.5 < deltas[key] / growth <= 1.5}


def _changed_users(side: Breakdown, other: Breakdown, partners: Column) -> Mask:
    """The functions that the other build does not have as they are, and their labelled data."""
    changed = partners == UNMATCHED
    for name in ("size", "literals"):
        changed |= np.append(other.items.column(name), 0)[partners] != side.items.column(name)
    changed &= side.items.of_class(ByteClass.CODE)
    labels = side.binary.label_users
    changed[list(labels)] = changed[list(labels.values())]
    return np.asarray(changed, bool)


def _is_label(side: Breakdown) -> Mask:
    return side.mask_of(side.binary.label_users)


def _in_rows(side: Breakdown, rows: set[str]) -> Mask:
    return np.array([key in rows for key in side.keys], bool)


def _with_used_data(items: Items, own: Column) -> Column:
    return sum((column for kind, column in items.overheads.items() if kind in _DATA), start=own)
