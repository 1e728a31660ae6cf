"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import takewhile
from typing import NamedTuple

from sizeguard.analysis.changes import Row, largest_change_first
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.qualified import ANONYMOUS, owner_of

Weighted = list[tuple[str, int]]  # mangled names, and their shares of the figure to explain
_Path = tuple[str, ...]
_REPEATED = 3  # a method that changes alike in this many classes is one cause


class _Tally:
    def __init__(self) -> None:
        self.sizes = [0, 0]
        self.items: tuple[set[Hashable], set[Hashable]] = (set(), set())

    def row(self, name: str) -> Row:
        old, new = self.sizes
        old_count, new_count = map(len, self.items)
        return Row(
            name=name, old=old, new=new, delta=new - old, old_count=old_count, new_count=new_count
        )


class _Symbol(NamedTuple):
    path: _Path  # ends at its first template
    instance: str


def details_of(old: Weighted, new: Weighted, most: int) -> list[Row]:
    """Name a changed group's parts as a maintainer would: a new scope, a template, a method."""
    if sorted(old) == sorted(new):
        return []
    known = {name: _symbol(name) for name in {name for name, _ in (*old, *new)}}
    scopes = [
        {s.path[:n] for s in {known[name] for name, _ in side} for n in range(1, len(s.path) + 1)}
        for side in (old, new)
    ]
    shared = _shared_length([symbol.path for symbol in known.values()])

    def tallied(by_scope: bool) -> list[Row]:
        tallies: dict[_Path, _Tally] = defaultdict(_Tally)
        for side, symbols in enumerate((old, new)):
            for name, weight in symbols:
                path, instance = known[name]
                scope = _first_absent(path, shared, scopes[1 - side]) if by_scope else path
                tallies[scope].sizes[side] += weight
                tallies[scope].items[side].add(instance if scope == path else (path, instance))
        rows = [tally.row("::".join(scope)) for scope, tally in _merge_methods(tallies)]
        return sorted((row for row in rows if row.delta), key=largest_change_first)[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [tallied(True)] if old and new else [tallied(True), tallied(False)]
    return max(readings, key=lambda rows: sum(abs(row.delta) for row in rows))


def _symbol(mangled: str) -> _Symbol:
    """Moving code into an anonymous namespace changes nothing, so inner ones are left out."""
    owner = owner_of(mangled)
    path = (owner.path[0], *(name for name in owner.path[1:] if name != ANONYMOUS))
    for length, component in enumerate(path, 1):
        if "<>" in component:
            return _Symbol(path[:length], owner.arguments)
    return _Symbol(path, demangle(mangled))


def _shared_length(paths: list[_Path]) -> int:
    same = (a == b for a, b in zip(min(paths), max(paths), strict=False))
    return sum(takewhile(bool, same))


def _first_absent(path: _Path, shared: int, others: set[_Path]) -> _Path:
    """The outermost scope that the other side lacks: all that is in it came or went together."""
    for length in range(shared + 1, len(path)):
        if path[:length] not in others:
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
                merged[method].items[side].update(tally.items[side])
    return (tallies | merged).items()
