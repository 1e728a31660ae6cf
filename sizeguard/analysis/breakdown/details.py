"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from heapq import nlargest

from msgspec.structs import replace

from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.scopes import ItemName, Scope, ScopePath, is_generic, scope_of, scope_path
from sizeguard.system.grouping import grouped

_REPEATED = 3  # a method that changes alike in this many classes is one cause
NEARLY_ALL = 0.9  # of a row: naming the scope that holds as much says nothing new
SizedNames = list[tuple[ItemName, int]]  # each with its share of the figure to explain


class _Tally:
    """The names of some paths."""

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

    @property
    def has_hashes(self) -> bool:
        """Whether one side may be a generic function of Rust's, which only counting tells."""
        return any(
            all("17h" in str(name) for _, found in side for name in found)
            for side in self.names
            if side
        )


class Part:
    """A row whose counts are worked out on request, since that takes demangling."""

    def __init__(
        self, scope: ScopePath, tally: _Tally, instance_of: Callable[[ItemName], str]
    ) -> None:
        self._names, self._instance_of, (old, new) = tally.names, instance_of, tally.sizes
        name, inferred = "::".join(scope), max(tally.inferred)
        self.row = Cause(name=name, old=old, new=new, delta=new - old, inferred=inferred)
        # An instance from further in is none of this scope's.
        for side in self._instances if tally.has_hashes else ():
            if is_generic(["" if path else instance for path, instance in side]):
                self.row = replace(self.row, name=f"{name}<>")

    @cached_property
    def _instances(self) -> list[set[tuple[ScopePath, str]]]:
        own = self._instance_of
        return [
            {(path, (_whole if path else own)(name)) for path, found in side for name in found}
            for side in self._names
        ]

    def counted(self) -> Cause:
        old_count, new_count = map(len, self._instances)
        return replace(self.row, old_count=old_count, new_count=new_count)


def _whole(name: ItemName) -> str:
    """A scope counts each function in it, and a template only its instances."""
    return name.instance if isinstance(name, Scope) else rust_hash(name) or demangle(name)


def is_clear_change(delta: int, inferred: int) -> bool:
    """Labels shift between builds, so a scope must have changed by half of its inferred bytes."""
    return 0 < 2 * abs(delta) >= inferred


def largest_parts(
    old: SizedNames, new: SizedNames, most: int, paths: Callable[[ItemName], ScopePath] = scope_path
) -> list[Part]:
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

    def by_scope() -> dict[ScopePath, _Tally]:
        def scope(path: ScopePath) -> ScopePath:
            before, after = by_path[path].names
            # A path that both sides have lies in no scope that either lacks.
            return path if before and after else _first_absent(path, shared, scopes[bool(before)])

        tallies: dict[ScopePath, _Tally] = defaultdict(_Tally)
        for outer, inside in grouped(by_path, scope).items():
            if inside == [outer]:
                tallies[outer] = by_path[outer]
                continue
            for path in inside:
                tallies[outer].add(by_path[path], () if path == outer else path)
        return tallies

    def largest(tallies: dict[ScopePath, _Tally]) -> list[Part]:
        merged = _merge_methods(tallies)
        changed = [(scope, t) for scope, t in merged if is_clear_change(t.change, max(t.inferred))]
        least = min(nlargest(most, (tally.change for _, tally in changed)), default=0)
        parts = [Part(scope, t, instance_of) for scope, t in changed if t.change >= least]
        return sorted(parts, key=lambda part: largest_change_first(part.row))[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [by_scope()] if old and new else [by_scope(), by_path]
    return max(map(largest, readings), key=lambda parts: sum(abs(p.row.delta) for p in parts))


def _tallies(
    sides: tuple[SizedNames, SizedNames], paths: Callable[[ItemName], ScopePath]
) -> dict[ScopePath, _Tally]:
    tallies: dict[ScopePath, _Tally] = defaultdict(_Tally)
    for side, names in enumerate(sides):
        for name, weight in names:
            tally = tallies[paths(name)]
            if lists := tally.names[side]:
                lists[0][1].append(name)
            else:
                lists.append(((), [name]))
            tally.sizes[side] += weight
            if isinstance(name, Scope) and name.inferred:
                tally.inferred[side] += weight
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
