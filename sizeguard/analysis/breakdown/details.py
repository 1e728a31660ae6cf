"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from operator import itemgetter

from msgspec.structs import replace

from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.scopes import ItemName, Scope, ScopePath, is_generic, scope_of, scope_path

_REPEATED = 3  # a method that changes alike in this many classes is one cause
NEARLY_ALL = 0.9  # of a row: naming the scope that holds as much says nothing new
SizedNames = list[tuple[ItemName, int]]  # each with its share of the figure to explain
_Groups = dict[ScopePath, list[ScopePath]]
_WEIGHT = itemgetter(1)


class _Side:
    """The names of one build, by their paths."""

    def __init__(self, names: SizedNames, paths: Callable[[ItemName], ScopePath]) -> None:
        self.entries = defaultdict[ScopePath, SizedNames](list)
        for entry in names:
            self.entries[paths(entry[0])].append(entry)
        self.sizes = {path: sum(map(_WEIGHT, found)) for path, found in self.entries.items()}

    @cached_property
    def scopes(self) -> set[ScopePath]:
        return {path[:length] for path in self.sizes for length in range(2, len(path) + 1)}


class Part:
    """A row whose counts are worked out on request, since that takes demangling.

    Each of its `members` is a scope, with a path that is that scope or lies further in.
    """

    def __init__(
        self,
        name: str,
        members: list[tuple[ScopePath, ScopePath]],
        sides: Sequence[_Side],
        instance_of: Callable[[ItemName], str],
    ) -> None:
        self._members, self._sides, self._instance_of = members, sides, instance_of
        entries = [[e for _, path in members for e in side.entries.get(path, ())] for side in sides]
        old, new = (sum(map(_WEIGHT, side)) for side in entries)
        inferred = max(
            sum([size for item, size in side if isinstance(item, Scope) and item.inferred])
            for side in entries
        )
        self.row = Cause(name=name, old=old, new=new, delta=new - old, inferred=inferred)
        # Only counting tells a generic function of Rust's, whose names all have a hash.
        has_hashes = any(side and all("17h" in str(item) for item, _ in side) for side in entries)
        for side in self._instances if has_hashes else ():
            # An instance from further in is none of this scope's.
            if is_generic(["" if path else instance for path, instance in side]):
                self.row = replace(self.row, name=f"{name}<>")

    @cached_property
    def _instances(self) -> list[set[tuple[ScopePath, str]]]:
        return [
            {
                ((), self._instance_of(name)) if path == scope else (path, _whole(name))
                for scope, path in self._members
                for name, _ in side.entries.get(path, ())
            }
            for side in self._sides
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
    before, after = sides = _Side(old, paths), _Side(new, paths)
    deltas = {path: -size for path, size in before.sizes.items()}
    deltas |= {path: size + deltas.get(path, 0) for path, size in after.sizes.items()}
    instance_of = cache(lambda name: scope_of(name).instance)

    def largest(scopes: _Groups) -> list[Part]:
        changes = _summed(deltas, scopes)
        methods = _repeated_methods(changes)
        parts: list[Part] = []
        for key, delta in sorted(_summed(changes, methods).items(), key=lambda e: -abs(e[1])):
            if not delta or (parts[most - 1 :] and abs(delta) < abs(parts[-1].row.delta)):
                break
            members = [(s, path) for s in methods.get(key, [key]) for path in scopes.get(s, [s])]
            part = Part("::".join(key), members, sides, instance_of)
            parts += [part] * is_clear_change(delta, part.row.inferred)
        return sorted(parts, key=lambda part: largest_change_first(part.row))[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [_absent_scopes(before, after), *[_Groups()] * (not (old and new))]
    return max(map(largest, readings), key=lambda parts: sum(abs(p.row.delta) for p in parts))


def _summed(deltas: dict[ScopePath, int], groups: _Groups) -> dict[ScopePath, int]:
    """With each group in the place of its members."""
    rest = dict(deltas)
    totals = {key: sum(map(rest.pop, members)) for key, members in groups.items()}
    return rest | totals


def _absent_scopes(before: _Side, after: _Side) -> _Groups:
    """The paths that only one side has, by the scope that came or went with them."""
    shared = _shared_scope([*before.sizes.items(), *after.sizes.items()])
    groups: _Groups = defaultdict(list)
    for side, other in ((before, after), (after, before)):
        for path in side.sizes:
            if path not in other.sizes:
                groups[_first_absent(path, shared, other.scopes)].append(path)
    return groups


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


def _repeated_methods(deltas: dict[ScopePath, int]) -> _Groups:
    alike: dict[tuple[str, str, bool], list[ScopePath]] = defaultdict(list)
    for path, delta in deltas.items():
        if delta and len(path) > 2 and "<>" not in path[-1]:
            alike[path[0], path[-1], delta > 0].append(path)
    methods: _Groups = defaultdict(list)
    for (owner, method, _), paths in alike.items():
        if len(paths) >= _REPEATED:
            methods[owner, "*", method] += paths
    return methods
