"""Give a large string or table a row of its own in a comparison, where that says more."""

from collections import Counter, defaultdict

import numpy as np

from sizeguard.analysis.breakdown import BY_NAME, Breakdown, coded
from sizeguard.analysis.changes import GroupChange
from sizeguard.snapshot.model import Basis, Blob, ByteClass

_LEAST_CHANGE = 1024


def set_large_data_apart(old: Breakdown | None, new: Breakdown | None) -> list[GroupChange]:
    """Take such data from its user, unless it has a name or is a small part of its row's change."""
    sides = {sign: side for sign, side in ((-1, old), (1, new)) if side}
    grouping = next(iter(sides.values())).grouping
    if grouping.filter is not None or grouping.by not in BY_NAME:
        return []
    alike: dict[str, list[tuple[int, Blob]]] = defaultdict(list)
    row_deltas: Counter[str] = Counter()
    for sign, side in sides.items():
        for blob in side.binary.blobs:
            if blob.begins:  # else nothing tells it from another
                alike[blob.title].append((sign, blob))
    for sign, side in sides.items() if alike else ():
        codes, index = coded(side.keys)
        totals = np.bincount(codes, sign * np.add(*side.shares())).astype(np.int64).tolist()
        row_deltas.update(dict(zip(index, totals, strict=True)))
    rows = []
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
        if changes_hands or (abs(delta) >= _LEAST_CHANGE and is_most):
            for sign, blob in found:
                for kind, size in blob.classes.items():
                    sides[sign].set_apart[kind] += size
                    if blob.user >= 0:
                        sides[sign].items.take(blob.user, kind, size)
            rows.append(
                GroupChange(
                    name=title,
                    old=sizes[-1],
                    new=sizes[1],
                    delta=delta,
                    old_count=counts[-1],
                    new_count=counts[1],
                    counts="string" if found[0][1].kind == "strings" else "symbol",
                    named=True,
                    own_delta=delta,
                )
            )
    return rows


def _is_named(side: Breakdown, item: int) -> bool:
    """Whether the data is a symbol itself, and still has its bytes."""
    items = side.items
    is_variable = 0 <= item < items.first_piece and items.own[item] > 0
    return bool(is_variable and items.binary.parts[items.parts[item]].kind is not ByteClass.CODE)
