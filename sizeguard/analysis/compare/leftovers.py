"""What the functions that match none say of a comparison's rows: how sure, and how large."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace

from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.analysis.breakdown.labels import OWNERLESS, UNNAMED_FUNCTIONS
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, PADDING, Cause
from sizeguard.snapshot.model import Basis, ByteClass
from sizeguard.symbols.names import RUNTIMES

_NO_OWNERS = {*OWNERLESS, *RUNTIMES}
_LEAST_DATA = 128  # bytes; the data of unchanged code can differ by less, through its alignment
_LEAST_INSTANCE = 48  # bytes; all small functions look alike
_FEWEST_INSTANCES, _MOST_FAMILIES = 6, 3


class Leftovers:
    """Each list has the old build first. `key_of` gives the key of a row's items."""

    def __init__(
        self, sides: Sequence[Breakdown], unmatched: Sequence[Mask], key_of: Callable[[Cause], str]
    ) -> None:
        self._sides, self._key_of = sides, key_of
        self._masks = [mask & ~s.mask_of(s.fixed) for s, mask in zip(sides, unmatched, strict=True)]
        # Against a build with names, such code can hide a row's data too.
        one_has_names = any(side.binary.has_all_names for side in sides)
        self._nameless = [
            int(_weights(side.items, one_has_names)[mask & _is_nameless(side.items)].sum())
            for side, mask in zip(sides, self._masks, strict=True)
        ]
        # And any such function may have grown into one that has a name, and its cold part.
        self._suspects = [
            int((mask & _is_nameless(side.items)).sum()) * one_has_names
            for side, mask in zip(sides, self._masks, strict=True)
        ]

    def hedged(self, row: Cause) -> Cause:
        """An exact change is only an estimate if the other build may have that code nameless."""
        is_doubtful = 0 < abs(row.delta) <= 2 * self._nameless[row.delta < 0]
        if row.status != "changed":
            is_doubtful |= row.old_count + row.new_count <= 2 * self._suspects[row.delta < 0]
        is_exact = row.named and not (row.inferred or row.library or row.counts == "kernel")
        return replace(row, inferred=abs(row.delta)) if is_doubtful and is_exact else row

    def settled(self, rows: list[Cause]) -> list[Cause]:
        """Functions without a label cannot be more than the whole change, unless labels were lost.

        Nor can a build without names tell the standard library's code from that of its users.
        """
        rows = sorted(_without_alignment(rows), key=lambda row: row.name)
        whole = abs(sum(row.delta for row in rows))
        for number, row in enumerate(rows):
            if row.name in RUNTIMES and self._sides[row.delta > 0].binary.has_all_names:
                self._share_out(rows, number, abs(row.delta))
        for number, row in enumerate(rows):
            if row.name == UNNAMED_FUNCTIONS:
                self._share_out(rows, number, max(abs(row.delta) - whole, 0))
                if abs(rows[number].delta) <= whole:  # else they did change by that much
                    rows[number] = replace(rows[number], name=NOT_ATTRIBUTABLE)
        return rows

    def _share_out(self, rows: list[Cause], number: int, most: int) -> None:
        """Move one row's change to the owners whose functions in the other build match none."""
        is_growth = rows[number].delta > 0
        other = self._sides[not is_growth]
        left = Counter(other.by_row(other.sizes() * self._masks[not is_growth]))
        weights = [0 if row.name in _NO_OWNERS else left[self._key_of(row)] for row in rows]
        amount = min(most, sum(weights))
        ends = [amount * end // (sum(weights) or 1) for end in accumulate(weights, initial=0)]
        for taker, (start, end) in enumerate(pairwise(ends)):
            rows[taker] = _with_more(rows[taker], end - start, is_growth)
        rows[number] = _with_more(rows[number], -amount, is_growth)

    def with_lookalikes(self, row: Cause) -> Cause:
        """Without names, only their likeness shows that new functions come from one template."""
        is_growth = row.delta > 0
        # Where much was rewritten, what matches nothing need not be new.
        if row.note or 2 * self._nameless[not is_growth] > abs(row.delta):
            return row
        side = self._sides[is_growth]
        wanted = self._masks[is_growth] & _is_nameless(side.items) & side.in_row(self._key_of(row))
        family = _lookalikes(side.items, np.flatnonzero(wanted))
        if not row.delta or 3 * side.sizes()[family].sum() < 2 * abs(row.delta):
            return row
        count = f"{len(family):,} {'more' if is_growth else 'fewer'} functions"
        return replace(row, note=f"about {count} that look alike, as a template's instances do")


def _weights(items: Items, with_data: bool) -> Column:
    kinds = (ByteClass.RODATA, ByteClass.DATA) if with_data else ()
    return sum((items.overheads[k] for k in kinds if k in items.overheads), start=items.own)


def _is_nameless(items: Items) -> Mask:
    return np.asarray(items.of_class(ByteClass.CODE) & (items.bases != Basis.EXACT))


def _with_more(row: Cause, amount: int, to_new: bool) -> Cause:
    old, new = row.old + amount * (not to_new), row.new + amount * to_new
    inferred = max(row.inferred, abs(amount) * row.named)
    return replace(row, old=old, new=new, delta=new - old, inferred=inferred)


def _without_alignment(rows: list[Cause]) -> list[Cause]:
    slight = [r for r in rows if r.inferred and not r.own_delta and 0 < abs(r.delta) < _LEAST_DATA]
    padding = next((row for row in rows if row.name == PADDING), None)
    if padding is None:
        return rows
    for row in slight:
        padding = _with_more(padding, abs(row.delta), row.delta > 0)
    rest = (row for row in rows if row.name != PADDING and row not in slight)
    return [*rest, replace(padding, own_delta=padding.delta)]


def _lookalikes(items: Items, rows: Column) -> Column:
    """Of these functions, the largest few families that use the same texts and are of one size."""
    rows = rows[items.own[rows] >= _LEAST_INSTANCE]
    literals, families = items.column("literals")[rows], list[Column]()
    # Functions that use nothing have only their size to go by, so it has to be closer.
    scale = np.log(items.own[rows]) / np.where(literals == 0, np.log(1.5), np.log(4))
    keys = np.unique(literals, return_inverse=True)[1] * 1000 + scale
    order = np.argsort(keys, kind="stable")
    rows, keys = rows[order], keys[order]
    while len(rows) and len(families) < _MOST_FAMILIES:
        ends = np.searchsorted(keys, keys + 1)
        sums = np.append(0, np.cumsum(items.own[rows]))
        weights = (sums[ends] - sums[:-1]) * (ends - np.arange(len(rows)) >= _FEWEST_INSTANCES)
        if not weights[start := int(weights.argmax())]:
            break
        families.append(rows[family := slice(start, ends[start])])
        rows, keys = np.delete(rows, family), np.delete(keys, family)
    return np.concatenate([rows[:0], *families])
