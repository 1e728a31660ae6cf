"""Each row of a comparison divided among all its parts, which add up to it exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sizeguard.analysis.breakdown.ownerless import remainder_name
from sizeguard.analysis.breakdown.scopes import Member
from sizeguard.analysis.compare.reconcile import Comparison
from sizeguard.analysis.compare.result import Cause

OLD, NEW, BOTH = 1, 2, 3  # the builds that have a part, as bits


class Part(NamedTuple):
    delta: int
    builds: int = BOTH
    inferred: bool = False


@dataclass
class RowParts:
    """Unchanged parts are listed too, as they tell that their scope is neither new nor gone."""

    name: str
    whole: Part
    symbols: dict[str, Part] = field(default_factory=dict)  # by mangled name
    functions: dict[tuple[str, ...], dict[str, Part]] = field(default_factory=dict)  # by Go package
    scopes: dict[tuple[str, ...], Part] = field(default_factory=dict)  # inferred, such as modules
    rest: int = 0  # the delta of which only the owner is known


class _Members:
    def __init__(self) -> None:
        self.deltas: dict[Member, int] = defaultdict(int)
        self.builds: dict[Member, int] = defaultdict(int)
        self.lent: set[str] = set()  # names that one build lacks
        self.scopes: dict[tuple[str, ...], Counter[int]] = defaultdict(Counter)  # sizes, by build
        self.total = 0


def builds_with(old: object, new: object) -> int:
    return OLD * bool(old) | NEW * bool(new)


def row_parts(comparison: Comparison, rows: Sequence[Cause]) -> Iterator[RowParts]:
    """Of the comparison's `rows` that have an owner, and of those whose changes cancel."""
    members = _members(comparison)
    large = {row.name for row in comparison.large_data}
    for row in rows:
        found = members.pop(comparison.row_keys.get(row.name, row.name), None)
        if row.named and row.name not in large:
            whole = Part(row.delta, builds_with(row.old, row.new), bool(row.inferred))
            yield _parts(RowParts(row.name, whole), found or _Members())
    for key, found in members.items():
        # With a total, the comparison counts it as not attributable.
        if not found.total and any(found.deltas.values()):
            yield _parts(RowParts(key, Part(0, BOTH, bool(found.scopes or found.lent))), found)


def large_data_by_user(comparison: Comparison) -> dict[str, dict[str, Part]]:
    """What a comparison with nothing set apart, by the row that has it in a report, and title."""
    (side,) = comparison.sides
    titles = {row.name for row in comparison.large_data}
    names = {key: name for name, key in comparison.row_keys.items()}
    rows: dict[str, dict[str, Part]] = defaultdict(dict)
    for blob in (blob for blob in side.binary.blobs if blob.title in titles):
        is_used = blob.user >= 0
        for kind, size in blob.classes.items():
            key = side.keys[blob.user] if is_used else remainder_name(kind)
            row = rows[names.get(key, key)]
            size += row.get(blob.title, Part(0)).delta
            row[blob.title] = Part(size, NEW, is_used and bool(side.inferred[blob.user]))
    return rows


def _members(comparison: Comparison) -> dict[str, _Members]:
    members: dict[str, _Members] = defaultdict(_Members)
    for side, unchanged in zip(comparison.sides, comparison.unchanged, strict=True):
        sign, build = (-1, OLD) if side is comparison.old else (1, NEW)
        weights = np.add(*side.shares())
        sizes, inferred, same = weights.tolist(), side.inferred.tolist(), unchanged.tolist()
        for item in np.flatnonzero(weights).tolist():
            found, member = members[side.keys[item]], side.member(item)
            found.total += sign * sizes[item]
            if not isinstance(member, str) and member.inferred:
                if inferred[item]:
                    found.scopes[member.path][build] += sizes[item]
                continue
            found.builds[member] |= BOTH if same[item] else build
            found.deltas[member] += 0 if same[item] else sign * sizes[item]
            if inferred[item] and isinstance(member, str):
                found.lent.add(member)
    return members


def _parts(parts: RowParts, found: _Members) -> RowParts:
    for member, delta in found.deltas.items():
        part = Part(delta, found.builds[member], member in found.lent)
        if isinstance(member, str):
            parts.symbols[member] = part
        else:
            parts.functions.setdefault(member.path, {})[member.instance] = part
    for path, sizes in found.scopes.items():
        # Labels shift between builds, so an inferred scope must have changed by half.
        delta = sizes[NEW] - sizes[OLD]
        is_clear = parts.whole.delta and 2 * abs(delta) >= max(sizes.values())
        if "::".join(path) != parts.name:
            builds = builds_with(sizes[OLD], sizes[NEW])
            parts.scopes[path] = Part(delta, builds, True) if is_clear else Part(0)
    in_scopes = sum(part.delta for part in parts.scopes.values())
    parts.rest = parts.whole.delta - sum(found.deltas.values()) - in_scopes
    return parts
