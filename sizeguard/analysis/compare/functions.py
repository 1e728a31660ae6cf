"""Find each function of one build in another, so that unchanged code cancels out.

Every pass treats the two builds alike, and works on what the passes before it left.
"""

from typing import NamedTuple

import numpy as np

from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.analysis.breakdown.rows import coded
from sizeguard.snapshot.model import Basis, ByteClass
from sizeguard.system.arrays import among, numbered

UNMATCHED = -1
_MOST_GROWTH = 3  # the factor by which an edited function may differ in size


class _Candidates(NamedTuple):
    """Pairs with equal keys: the first of each build, the second of each, and so on."""

    before: Column
    after: Column
    old_count: Column  # of the items with that key
    new_count: Column


def match(old: Items, new: Items) -> tuple[Column, Column]:
    """Return each side's partners in the other."""

    def column(name: str) -> Column:
        return np.append(old.column(name), new.column(name))

    # The items of both builds are numbered together, the old ones first.
    sizes, literals = column("size"), column("literals")
    partners = np.full(len(sizes), UNMATCHED)
    is_new = np.arange(len(sizes)) >= old.count
    is_named = np.append(old.bases, new.bases) == Basis.EXACT

    def candidates(keys: Column, wanted: Mask) -> _Candidates:
        free = wanted & (partners == UNMATCHED)
        return _with_equal_keys(keys, np.flatnonzero(free & ~is_new), np.flatnonzero(free & is_new))

    def pair(found: _Candidates, kept: Mask | slice = slice(None)) -> None:
        before, after = found.before[kept], found.after[kept]
        partners[before], partners[after] = after, before

    def are_alike(found: _Candidates) -> Mask:
        before, after = sizes[found.before], sizes[found.after]
        return (before <= after * _MOST_GROWTH) & (after <= before * _MOST_GROWTH)

    pair(candidates(coded(old.names + new.names)[0], is_named & (sizes > 0)))
    # Without a name in either build, then with one only in the old, then only in the new.
    kinds = [(is_named == named) & (sizes > 0) for named in (False, ~is_new, is_new)]
    # Absorbs new addresses, a new order, and a symbol that only one build has.
    by_code = combined(sizes, column("fingerprint"))
    by_literals = combined(by_code, literals)
    owners, _ = coded([found and found.owner for found in old.evidence + new.evidence])
    for keys in (combined(by_literals, owners), by_literals, by_code):
        for kind in kinds:
            pair(candidates(keys, kind))
    # Absorbs an edit or another compiler, if the function alone uses its texts and imports.
    for kind in kinds:
        found = candidates(literals, kind & (literals != 0))
        pair(found, (found.old_count == 1) & (found.new_count == 1) & are_alike(found))
    # Absorbs an edit of a function whose neighbours were both found.
    is_function = np.concatenate([~s.is_symbol & s.of_class(ByteClass.CODE) for s in (old, new)])
    gaps = _gaps(is_function, partners, is_new)
    found = candidates(gaps, is_function & ~is_named)
    is_unlike = among(gaps[found.before], gaps[found.before[~are_alike(found)]])
    pair(found, (found.old_count == found.new_count) & ~is_unlike)
    forward, backward = np.split(partners, [old.count])
    return np.where(forward == UNMATCHED, UNMATCHED, forward - old.count), backward


def _with_equal_keys(keys: Column, old: Column, new: Column) -> _Candidates:
    old, new = (rows[np.argsort(keys[rows], kind="stable")] for rows in (old, new))
    old_keys, new_keys = keys[old], keys[new]
    old_start, new_start = (np.searchsorted(k, old_keys) for k in (old_keys, new_keys))
    old_end, new_end = (np.searchsorted(k, old_keys, "right") for k in (old_keys, new_keys))
    places = new_start + np.arange(len(old)) - old_start
    kept = places < new_end
    return _Candidates(
        old[kept], new[places[kept]], (old_end - old_start)[kept], (new_end - new_start)[kept]
    )


def _gaps(is_function: Mask, partners: Column, is_new: Mask) -> Column:
    """For each item, a key for the matched functions on either side, as the old build has them."""
    previous, following = np.zeros((2, len(partners)), np.int64)
    for side, as_old in ((~is_new, np.arange(len(partners))), (is_new, partners)):
        is_found = (is_function & (partners != UNMATCHED))[side]
        ends, passed = np.append(as_old[side][is_found], UNMATCHED), np.cumsum(is_found)
        previous[side], following[side] = ends[passed - 1], ends[passed]
    return previous * (len(partners) + 1) + following


def combined(keys: Column, words: Column) -> Column:
    """One key for each pair of a key and a word of 32 bits."""
    return numbered(keys)[1].astype(np.int64) << 32 | words
