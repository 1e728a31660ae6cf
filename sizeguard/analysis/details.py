"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from sizeguard.analysis.changes import Row, largest_change_first
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.names import RUNTIMES, feature_of
from sizeguard.symbols.qualified import ANONYMOUS, owner_of
from sizeguard.symbols.versions import without_versions

_Path = tuple[str, ...]
_REPEATED = 3  # a method that changes alike in this many classes is one cause
_NEARLY_ALL = 0.9
_INLINE = re.compile(r"__\d+")  # the namespace of libc++


class Scope(NamedTuple):
    """Where a member belongs."""

    path: _Path  # ends at its first template
    instance: str
    inferred: bool = False


Member = str | Scope  # a mangled name, or what is known without one
Weighted = list[tuple[Member, int]]  # with their shares of the figure to explain


class _Tally:
    def __init__(self) -> None:
        self.sizes, self.inferred = [0, 0], [0, 0]
        self.items: tuple[set[Hashable], set[Hashable]] = (set(), set())

    @property
    def is_generic(self) -> bool:
        """Legacy Rust names hold no arguments, and tell the instances of a function by a hash."""
        return any(len(found) > 1 and all(map(_is_hash, found)) for found in self.items)

    def row(self, name: str) -> Row:
        old, new = self.sizes
        old_count, new_count = map(len, self.items)
        return Row(
            name=name,
            old=old,
            new=new,
            delta=new - old,
            old_count=old_count,
            new_count=new_count,
            inferred=max(self.inferred),
        )


def _is_hash(instance: Hashable) -> bool:
    return isinstance(instance, str) and instance.startswith("17h")


def details_of(old: Weighted, new: Weighted, most: int) -> list[Row]:
    """Name a changed group's parts as a maintainer would: a new scope, a template, a method."""
    if Counter(old) == Counter(new):
        return []
    known = {name: scope_of(name) for name in {name for name, _ in (*old, *new)}}
    scopes = [
        {s.path[:n] for s in {known[name] for name, _ in side} for n in range(1, len(s.path) + 1)}
        for side in (old, new)
    ]
    shared = _shared_scope([(known[name].path, weight) for name, weight in (*old, *new)])

    def tallied(by_scope: bool) -> list[Row]:
        tallies: dict[_Path, _Tally] = defaultdict(_Tally)
        for side, symbols in enumerate((old, new)):
            for name, weight in symbols:
                path, instance, inferred = known[name]
                scope = _first_absent(path, shared, scopes[1 - side]) if by_scope else path
                tallies[scope].sizes[side] += weight
                tallies[scope].inferred[side] += weight * inferred
                tallies[scope].items[side].add(instance if scope == path else (path, instance))
        rows = [
            tally.row("::".join(scope) + "<>" * tally.is_generic)
            for scope, tally in _merge_methods(tallies)
        ]
        # Labels shift between builds, so an inferred scope must have changed by half.
        rows = [row for row in rows if row.delta and 2 * abs(row.delta) >= row.inferred]
        return sorted(rows, key=largest_change_first)[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [tallied(True)] if old and new else [tallied(True), tallied(False)]
    return max(readings, key=lambda rows: sum(abs(row.delta) for row in rows))


def scope_of(member: Member) -> Scope:
    """Anonymous and versioned inner namespaces are left out: moving code there changes nothing."""
    if isinstance(member, Scope):
        return member._replace(path=_plain(member.path))
    owner = owner_of(member)
    path = _plain(owner.path)
    if path[0] in RUNTIMES and (feature := feature_of(member)):
        return Scope(tuple(feature.split("::")), member)
    for length, component in enumerate(path, 1):
        if "<>" in component:
            return Scope(path[:length], owner.arguments)
    return Scope(path, rust_hash(member) or demangle(member))


def _plain(path: _Path) -> _Path:
    inner = [name for name in path[1:-1] if name != ANONYMOUS and not _INLINE.fullmatch(name)]
    last = [name for name in path[1:][-1:] if name != ANONYMOUS]
    return without_versions((path[0], *inner, *last))


def _shared_scope(paths: list[tuple[_Path, int]]) -> _Path:
    """The innermost scope that holds nearly all the bytes. Naming it would say nothing new."""
    total, shared = sum(weight for _, weight in paths), tuple[str, ...]()
    while True:
        weights: Counter[_Path] = Counter()
        for path, weight in paths:
            if len(path) > len(shared):
                weights[path[: len(shared) + 1]] += weight
        if max(weights.values(), default=0) <= _NEARLY_ALL * total:
            return shared
        shared = weights.most_common(1)[0][0]


def _first_absent(path: _Path, shared: _Path, others: set[_Path]) -> _Path:
    """The outermost scope that the other side lacks: all that is in it came or went together."""
    for length in range(2, len(path)):
        if path[:length] not in others and path[:length] != shared[:length]:
            return path[:length]
    return path


def _merge_methods(tallies: dict[_Path, _Tally]) -> Iterable[tuple[_Path, _Tally]]:
    alike: dict[tuple[_Path, bool], list[_Path]] = defaultdict(list)
    for path, tally in tallies.items():
        old, new = tally.sizes
        if len(path) > 2 and old != new and "<>" not in path[-1]:
            alike[(*path[:1], "*", path[-1]), new > old].append(path)
    merged: dict[_Path, _Tally] = defaultdict(_Tally)
    for (method, _), paths in alike.items():
        for path in paths if len(paths) >= _REPEATED else ():
            tally = tallies.pop(path)
            for side in (0, 1):
                merged[method].sizes[side] += tally.sizes[side]
                merged[method].inferred[side] += tally.inferred[side]
                merged[method].items[side].update(tally.items[side])
    return (tallies | merged).items()
