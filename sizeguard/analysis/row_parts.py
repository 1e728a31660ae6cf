"""Each row of a comparison divided among all its parts, which add up to it exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sizeguard.analysis.changes import GroupChange
from sizeguard.analysis.comparison import Comparison
from sizeguard.analysis.details import Member


@dataclass
class RowParts:
    """All figures are deltas."""

    name: str
    inferred: bool = False
    symbols: dict[str, int] = field(default_factory=dict)  # by mangled name
    lent: dict[str, int] = field(default_factory=dict)  # the same, where one build lacks the name
    functions: dict[str, dict[str, int]] = field(default_factory=dict)  # by Go package, and name
    scopes: dict[str, int] = field(default_factory=dict)  # inferred classes, modules and files
    rest: int = 0  # of which only the owner is known

    def deltas(self) -> list[int]:
        """Of every part but the rest."""
        parts = (self.symbols, self.lent, self.scopes, *self.functions.values())
        return [delta for part in parts for delta in part.values()]


class _Members:
    def __init__(self) -> None:
        self.deltas: Counter[Member] = Counter()
        self.lent: set[str] = set()
        self.scopes: dict[str, Counter[int]] = defaultdict(Counter)  # sizes, by the side's sign
        self.total = 0


def row_parts(comparison: Comparison, rows: Sequence[GroupChange]) -> Iterator[RowParts]:
    """Of the comparison's `rows` that have an owner, and of those whose changes cancel."""
    members = _members(comparison)
    large = {row.name for row in comparison.large_data}
    for row in rows:
        found = members.pop(comparison.row_keys.get(row.name, row.name), None)
        if row.named and row.name not in large:
            yield _parts(RowParts(row.name, bool(row.inferred)), found or _Members(), row.delta)
    for key, found in members.items():
        if not found.total:  # else the comparison counts it as not attributable
            yield _parts(RowParts(key, bool(found.scopes or found.lent)), found, 0)


def _members(comparison: Comparison) -> dict[str, _Members]:
    members: dict[str, _Members] = defaultdict(_Members)
    for side, unchanged in zip(comparison.sides, comparison.unchanged, strict=True):
        sign = -1 if side is comparison.old else 1
        weights = np.add(*side.shares())
        sizes, inferred, same = weights.tolist(), side.inferred.tolist(), unchanged.tolist()
        for item in np.flatnonzero(weights).tolist():
            found, member = members[side.keys[item]], side.member(item)
            found.total += sign * sizes[item]
            if not isinstance(member, str) and member.inferred:
                if inferred[item]:
                    found.scopes["::".join(member.path)][sign] += sizes[item]
            elif not same[item]:
                found.deltas[member] += sign * sizes[item]
                if inferred[item] and isinstance(member, str):
                    found.lent.add(member)
    return members


def _parts(parts: RowParts, found: _Members, total: int) -> RowParts:
    for member, delta in found.deltas.items():
        if delta and isinstance(member, str):
            (parts.lent if member in found.lent else parts.symbols)[member] = delta
        elif delta and not isinstance(member, str):
            parts.functions.setdefault("::".join(member.path), {})[member.instance] = delta
    for scope, sizes in found.scopes.items() if total else ():
        # Labels shift between builds, so an inferred scope must have changed by half.
        delta = sizes[1] - sizes[-1]
        if scope != parts.name and 2 * abs(delta) >= max(sizes.values()):
            parts.scopes[scope] = delta
    parts.rest = total - sum(parts.deltas())
    return parts
