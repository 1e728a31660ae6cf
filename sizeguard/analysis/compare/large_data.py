"""Give a large string or table a row of its own in a comparison, where that says more."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sizeguard.analysis.breakdown.rows import Breakdown, sums_by
from sizeguard.analysis.compare.result import Cause
from sizeguard.snapshot.model import Basis, Blob, ByteClass

_LEAST_CHANGE = 1024
_MOST_STRAY = 16 << 10  # bytes that can pass between a large table and the small ones around it
_DATA = (ByteClass.RODATA, ByteClass.DATA)
_Found = list[tuple[int, Blob]]  # each with -1 for the old build, or 1


def set_large_data_apart(old: Breakdown | None, new: Breakdown | None) -> list[Cause]:
    """Take such data from its user, unless it has a name or is a small part of its row's change."""
    sides = {sign: side for sign, side in ((-1, old), (1, new)) if side}
    grouping = next(iter(sides.values())).grouping
    if grouping.filter is not None or not grouping.dimension.sets_data_apart:
        return []
    alike: dict[str, _Found] = defaultdict(list)
    row_deltas: Counter[str] = Counter()
    for sign, side in sides.items():
        for blob in side.binary.blobs:
            if blob.begins:  # else nothing tells it from another
                alike[blob.title].append((sign, blob))
    for sign, side in sides.items() if alike else ():
        row_deltas.update(sums_by(side.keys, sign * side.sizes()))
    rows, recut = [], set(_recut(alike))
    growth = sum(sign * side.binary.classes[k] for sign, side in sides.items() for k in _DATA)
    for title, found in alike.items():
        sizes, counts = Counter[int](), Counter[int]()
        for sign, blob in found:
            sizes[sign] += sum(n for kind, n in blob.classes.items() if sides[sign].counts(kind))
            counts[sign] += blob.count
        delta = sizes[1] - sizes[-1]
        users = [(sides[sign], blob.user) for sign, blob in found]
        if all(_is_named(side, item) or item in side.fixed for side, item in users):
            continue
        keys = {
            side.keys[item]
            if item >= 0 and (side.inferred[item] or side.items.bases[item] == Basis.EXACT)
            else None
            for side, item in users
        }
        changes_hands = len(keys) > 1 and all(sizes[sign] for sign in (-1, 1))
        is_most = any(key is None or 2 * abs(delta) >= abs(row_deltas[key]) for key in keys)
        if not (title in recut or changes_hands or (abs(delta) >= _LEAST_CHANGE and is_most)):
            continue
        for sign, blob in found:
            for kind, size in blob.classes.items():
                sides[sign].set_apart[kind] += size
                if blob.user >= 0:
                    sides[sign].items.take(blob.user, kind, size)
        if title in recut or (len(sides) > 1 and _lacks_support(found, delta, growth)):
            for sign, side in sides.items():
                side.unattributable += sizes[sign]
        else:
            rows.append(
                Cause(
                    name=title,
                    old=sizes[-1],
                    new=sizes[1],
                    delta=delta,
                    old_count=counts[-1],
                    new_count=counts[1],
                    counts="string" if found[0][1].kind == "strings" else "symbol",
                    own_delta=delta,
                )
            )
    return rows


def _recut(alike: dict[str, _Found]) -> Iterator[str]:
    """The titles that changed mostly by content that the other build has under another title.

    Data is cut where it is referred to, so an index's offset or a false reference moves a cut.
    """

    def marks(found: _Found, wanted: int) -> set[int]:
        return {mark for sign, blob in found if sign == wanted for mark in blob.marks}

    everything = [entry for found in alike.values() for entry in found]
    in_both = marks(everything, -1) & marks(everything, 1)
    for title, found in alike.items():
        changed = marks(found, -1) ^ marks(found, 1)
        if 2 * len(changed & in_both) > len(changed):
            yield title


def _lacks_support(found: _Found, delta: int, growth: int) -> bool:
    """Small cuts have no marks, so a small change has to show in the `growth` of all data."""
    is_small = 0 < abs(delta) <= _MOST_STRAY and found[0][1].kind == "bytes"
    return is_small and 2 * growth * delta < delta * delta


def _is_named(side: Breakdown, item: int) -> bool:
    """Whether the data is a symbol itself, and still has its bytes."""
    items = side.items
    is_variable = 0 <= item < items.first_piece and items.own[item] > 0
    return bool(is_variable and items.binary.parts[items.parts[item]].kind is not ByteClass.CODE)
