"""Each row of a comparison divided among all its scopes and symbols, which add up to it exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sizeguard.analysis.breakdown.details import is_clear_change
from sizeguard.analysis.breakdown.labels import remainder_name
from sizeguard.analysis.compare.reconcile import Comparison
from sizeguard.analysis.compare.result import Cause
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.qualified import describes_type
from sizeguard.symbols.scopes import ItemName, Scope, ScopePath, is_generic

OLD, NEW, BOTH = 1, 2, 3  # the builds that have something, as bits
DEEPEST = 12  # levels of scopes or directories


class SizeChange(NamedTuple):
    delta: int
    builds: int = BOTH
    inferred: bool = False


class ScopeTree:
    """What is unchanged is listed too, as it tells that its scope is neither new nor gone."""

    def __init__(self) -> None:
        self.inner: dict[str, ScopeTree] = defaultdict(ScopeTree)
        self.symbols: dict[str, SizeChange] = {}  # by mangled name
        self.others: dict[str, SizeChange] = {}  # known exactly without a symbol, as in Go
        self.rest: SizeChange | None = None  # of which only this scope is known

    def at(self, path: ScopePath) -> "ScopeTree":
        scope = self
        for name in path[: DEEPEST - 1]:
            scope = scope.inner[name]
        return scope.inner["::".join(path[DEEPEST - 1 :])] if len(path) >= DEEPEST else scope

    def leaves(self) -> dict[str, SizeChange]:
        """By readable name. Clones of a function, and its names under two Rust hashes, are one."""
        if self.symbols and not any(change.delta for change in self.symbols.values()):
            return {"": SizeChange(0)} | self.others  # not worth demangling
        merged = dict(self.others)
        for mangled, change in self.symbols.items():
            if same := merged.get(name := demangle(mangled)):
                inferred = same.inferred or change.inferred
                change = SizeChange(
                    same.delta + change.delta, same.builds | change.builds, inferred
                )
            merged[name] = change
        return merged

    def is_generic(self) -> bool:
        """Whether it is a template, although its path does not show that."""
        if len(self.symbols) < 2 or not any(map(rust_hash, self.symbols)):
            return False
        return any(
            is_generic({rust_hash(name) for name, c in self.symbols.items() if c.builds & build})
            for build in (OLD, NEW)
        )

    def is_function(self) -> bool:
        has_more = self.inner or self.others or self.rest
        return not has_more and not any(map(describes_type, self.symbols))


class OpenedRow(NamedTuple):
    name: str
    whole: SizeChange
    scopes: ScopeTree  # its `rest` is the change of which only the row is known


@dataclass(slots=True)
class _Sizes:
    """Of the items that share a name. Those that the other build has unchanged add nothing."""

    old: int = 0
    new: int = 0
    has_unchanged: bool = False
    inferred: bool = False

    def change(self) -> SizeChange:
        builds = BOTH if self.has_unchanged else builds_with(self.old, self.new)
        return SizeChange(self.new - self.old, builds, self.inferred)


def builds_with(old: object, new: object) -> int:
    return OLD * bool(old) | NEW * bool(new)


def row_parts(comparison: Comparison, rows: Sequence[Cause]) -> Iterator[OpenedRow]:
    """Of the comparison's `rows` that have an owner, and of those whose changes cancel."""
    contents, totals = _contents(comparison)
    for row in rows:
        found = contents.pop(comparison.key_of(row), {})
        if row.named and row.kind != "data":
            whole = SizeChange(row.delta, builds_with(row.old, row.new), bool(row.inferred))
            yield _opened(comparison, row.name, whole, found)
    for key, found in contents.items():
        # With a total, it is among the rows.
        if not totals[key] and any(s.old != s.new for n, s in found.items() if not _is_guess(n)):
            whole = SizeChange(0, BOTH, any(sizes.inferred for sizes in found.values()))
            yield _opened(comparison, key, whole, found)


def large_data_by_user(comparison: Comparison) -> dict[str, dict[str, SizeChange]]:
    """What a comparison with nothing set apart, by the row that has it in a report, and title."""
    (side,) = comparison.sides
    rows: dict[str, dict[str, SizeChange]] = defaultdict(dict)
    for blob in (blob for data in comparison.large_data for blob in data.blobs):
        is_used = blob.user >= 0
        for kind, size in blob.classes.items():
            key = side.keys[blob.user] if is_used else remainder_name(kind)
            row = rows[comparison.lone_names.get(key, key)]
            size += row.get(blob.title, SizeChange(0)).delta
            row[blob.title] = SizeChange(size, NEW, is_used and bool(side.inferred[blob.user]))
    return rows


def _contents(comparison: Comparison) -> tuple[dict[str, dict[ItemName, _Sizes]], Counter[str]]:
    """By the key of each row: its items, and its change."""
    contents: dict[str, dict[ItemName, _Sizes]] = defaultdict(lambda: defaultdict(_Sizes))
    totals: Counter[str] = Counter()
    for side, unchanged in zip(comparison.sides, comparison.unchanged, strict=True):
        is_old, weights = side is comparison.old, side.sizes()
        sizes, inferred, same = weights.tolist(), side.inferred.tolist(), unchanged.tolist()
        for item in np.flatnonzero(weights).tolist():
            key, name, size = side.keys[item], side.name_of(item), sizes[item]
            totals[key] += -size if is_old else size
            if isinstance(name, Scope) and name.inferred:
                if item in side.fixed:  # a guess inside it would make an exact row look inferred
                    continue
                name = (
                    name._replace(instance="") if inferred[item] else name._replace(inferred=False)
                )
            found = contents[key][name]
            found.inferred |= inferred[item]
            if same[item]:
                found.has_unchanged = True
            elif is_old:
                found.old += size
            else:
                found.new += size
    return contents, totals


def _is_guess(name: ItemName) -> bool:
    return isinstance(name, Scope) and name.inferred


def _opened(
    comparison: Comparison, row: str, whole: SizeChange, contents: dict[ItemName, _Sizes]
) -> OpenedRow:
    top, rest = ScopeTree(), whole.delta
    for name, sizes in contents.items():
        change, path = sizes.change(), comparison.path_of(name)
        if isinstance(name, str):
            top.at(path).symbols[name] = change
        elif not name.inferred:
            top.at(path).others[name.instance] = change
        elif "::".join(path) == row:
            continue
        else:
            is_clear = whole.delta and is_clear_change(change.delta, max(sizes.old, sizes.new))
            top.at(path).rest = change = change if is_clear else SizeChange(0)
        rest -= change.delta
    top.rest = SizeChange(rest, BOTH, whole.inferred)
    return OpenedRow(row, whole, top)
