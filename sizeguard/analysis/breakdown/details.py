"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from heapq import nlargest

from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.scopes import ItemName, Scope, ScopePath, is_generic, scope_of, scope_path
from sizeguard.system.grouping import grouped

_REPEATED = 3  # a method that changes alike in this many classes is one cause
NEARLY_ALL = 0.9  # of a row: naming the scope that holds as much says nothing new
SizedNames = list[tuple[ItemName, int]]  # each with its share of the figure to explain


class _Tally:
    """The names of some paths. Telling their instances takes demangling, so it is done last."""

    def __init__(self) -> None:
        self.sizes, self.inferred = [0, 0], [0, 0]
        # Each list comes with its path, if that lies further in than the tally's.
        self.names: tuple[list[tuple[ScopePath, list[ItemName]]], ...] = ([], [])

    def add(self, other: "_Tally", inner: ScopePath = ()) -> None:
        for side in (0, 1):
            self.sizes[side] += other.sizes[side]
            self.inferred[side] += other.inferred[side]
            self.names[side].extend((inner or path, found) for path, found in other.names[side])

    @property
    def change(self) -> int:
        return abs(self.sizes[1] - self.sizes[0])

    def row(self, scope: ScopePath, instance_of: Callable[[ItemName], str]) -> Cause:
        items = [
            {(path, (_whole if path else instance_of)(n)) for path, found in side for n in found}
            for side in self.names
        ]
        # An instance from further in is none of this scope's.
        generic = any(is_generic(["" if path else name for path, name in side]) for side in items)
        old, new = self.sizes
        old_count, new_count = map(len, items)
        return Cause(
            name="::".join(scope) + "<>" * generic,
            old=old,
            new=new,
            delta=new - old,
            old_count=old_count,
            new_count=new_count,
            inferred=max(self.inferred),
        )


def _whole(name: ItemName) -> str:
    """A scope counts each function in it, and a template only its instances."""
    return name.instance if isinstance(name, Scope) else rust_hash(name) or demangle(name)


def is_clear_change(delta: int, inferred: int) -> bool:
    """Labels shift between builds, so a scope must have changed by half of its inferred bytes."""
    return 0 < 2 * abs(delta) >= inferred


def details_of(
    old: SizedNames, new: SizedNames, most: int, paths: Callable[[ItemName], ScopePath] = scope_path
) -> list[Cause]:
    """The largest changes. `paths` is for a caller that keeps a cache of them."""
    if len(old) == len(new) and Counter(old) == Counter(new):
        return []
    by_path = _tallies((old, new), paths)
    scopes = [
        {path[:n] for path, t in by_path.items() if t.names[side] for n in range(2, len(path) + 1)}
        for side in (0, 1)
    ]
    shared = _shared_scope([(path, sum(tally.sizes)) for path, tally in by_path.items()])
    instance_of = cache(lambda name: scope_of(name).instance)

    def tallied(by_scope: bool) -> list[Cause]:
        tallies: dict[ScopePath, _Tally] = defaultdict(_Tally)
        for path, tally in by_path.items():
            # A path that both sides have lies in no scope that either lacks.
            others = scopes[bool(tally.names[0])]
            scope = (
                _first_absent(path, shared, others) if by_scope and not all(tally.names) else path
            )
            tallies[scope].add(tally, () if scope == path else path)
        merged = _merge_methods(tallies)
        changed = [(scope, t) for scope, t in merged if is_clear_change(t.change, max(t.inferred))]
        least = min(nlargest(most, (tally.change for _, tally in changed)), default=0)
        rows = [tally.row(scope, instance_of) for scope, tally in changed if tally.change >= least]
        return sorted(rows, key=largest_change_first)[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [tallied(True)] if old and new else [tallied(True), tallied(False)]
    return max(readings, key=lambda rows: sum(abs(row.delta) for row in rows))


def _tallies(
    sides: tuple[SizedNames, SizedNames], paths: Callable[[ItemName], ScopePath]
) -> dict[ScopePath, _Tally]:
    tallies: dict[ScopePath, _Tally] = defaultdict(_Tally)
    for side, names in enumerate(sides):
        for path, found in grouped(names, lambda entry: paths(entry[0])).items():
            tally = tallies[path]
            tally.names[side].append(((), [name for name, _ in found]))
            tally.sizes[side] = sum([weight for _, weight in found])
            tally.inferred[side] = sum([n for m, n in found if isinstance(m, Scope) and m.inferred])
    return tallies


def _shared_scope(paths: list[tuple[ScopePath, int]]) -> ScopePath:
    """The innermost scope that holds nearly all the bytes."""
    total, shared = sum(weight for _, weight in paths), tuple[str, ...]()
    while True:
        weights: Counter[ScopePath] = Counter()
        for path, weight in paths:
            if len(path) > len(shared):
                weights[path[: len(shared) + 1]] += weight
        if max(weights.values(), default=0) <= NEARLY_ALL * total:
            return shared
        shared = weights.most_common(1)[0][0]


def _first_absent(path: ScopePath, shared: ScopePath, others: set[ScopePath]) -> ScopePath:
    """The outermost scope that the other side lacks: all that is in it came or went together."""
    for length in range(2, len(path)):
        if path[:length] not in others and path[:length] != shared[:length]:
            return path[:length]
    return path


def _merge_methods(tallies: dict[ScopePath, _Tally]) -> Iterable[tuple[ScopePath, _Tally]]:
    alike: dict[tuple[ScopePath, bool], list[ScopePath]] = defaultdict(list)
    for path, tally in tallies.items():
        old, new = tally.sizes
        if len(path) > 2 and old != new and "<>" not in path[-1]:
            alike[(*path[:1], "*", path[-1]), new > old].append(path)
    merged: dict[ScopePath, _Tally] = defaultdict(_Tally)
    for (method, _), paths in alike.items():
        for path in paths if len(paths) >= _REPEATED else ():
            merged[method].add(tallies.pop(path))
    return (tallies | merged).items()
