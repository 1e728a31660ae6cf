"""Name the parts of one changed group as a maintainer would: a new scope, a template, a method."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from heapq import nlargest
from typing import NamedTuple

from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.symbols.demangle import demangle, rust_hash
from sizeguard.symbols.names import RUNTIMES, feature_of
from sizeguard.symbols.qualified import ANONYMOUS, leading_identifiers, owner_of
from sizeguard.symbols.versions import without_versions
from sizeguard.system.grouping import grouped

_Path = tuple[str, ...]
_REPEATED = 3  # a method that changes alike in this many classes is one cause
_NEARLY_ALL = 0.9
_INLINE = re.compile(r"__\d+")  # the namespace of libc++
_STRUCTOR = re.compile(r"[0-2]E")  # what ends the name of a constructor or destructor


class Scope(NamedTuple):
    """Where a member belongs."""

    path: _Path  # ends at its first template
    instance: str
    inferred: bool = False


Member = str | Scope  # a mangled name, or what is known without one
Weighted = list[tuple[Member, int]]  # with their shares of the figure to explain


class _Tally:
    """The members of some paths. Telling their instances takes demangling, so it is done last."""

    def __init__(self) -> None:
        self.sizes, self.inferred = [0, 0], [0, 0]
        # Each list comes with its path, if that lies further in than the tally's.
        self.members: tuple[list[tuple[_Path, list[Member]]], ...] = ([], [])

    def add(self, other: "_Tally", inner: _Path = ()) -> None:
        for side in (0, 1):
            self.sizes[side] += other.sizes[side]
            self.inferred[side] += other.inferred[side]
            self.members[side].extend((inner or path, found) for path, found in other.members[side])

    @property
    def change(self) -> int:
        return abs(self.sizes[1] - self.sizes[0])

    def row(self, scope: _Path, instance_of: Callable[[Member], str]) -> Cause:
        items = [
            {(path, instance_of(member)) for path, found in side for member in found}
            for side in self.members
        ]
        # Legacy Rust names hold no arguments, and tell the instances of a function by a hash.
        is_generic = any(len(found) > 1 and all(map(_is_hash, found)) for found in items)
        old, new = self.sizes
        old_count, new_count = map(len, items)
        return Cause(
            name="::".join(scope) + "<>" * is_generic,
            old=old,
            new=new,
            delta=new - old,
            old_count=old_count,
            new_count=new_count,
            inferred=max(self.inferred),
        )


def _is_hash(item: tuple[_Path, str]) -> bool:
    return not item[0] and item[1].startswith("17h")


def details_of(
    old: Weighted, new: Weighted, most: int, paths: Callable[[Member], _Path] | None = None
) -> list[Cause]:
    """Name a changed group's parts as a maintainer would: a new scope, a template, a method.

    `paths` is `path_of` with a cache, for a caller that has further use for it.
    """
    if len(old) == len(new) and Counter(old) == Counter(new):
        return []
    by_path = _tallies((old, new), paths or cache(path_of))
    scopes = [
        {
            path[:n]
            for path, t in by_path.items()
            if t.members[side]
            for n in range(2, len(path) + 1)
        }
        for side in (0, 1)
    ]
    shared = _shared_scope([(path, sum(tally.sizes)) for path, tally in by_path.items()])
    instance_of = cache(lambda member: scope_of(member).instance)

    def tallied(by_scope: bool) -> list[Cause]:
        tallies: dict[_Path, _Tally] = defaultdict(_Tally)
        for path, tally in by_path.items():
            # A path that both sides have lies in no scope that either lacks.
            others = scopes[bool(tally.members[0])]
            scope = (
                _first_absent(path, shared, others) if by_scope and not all(tally.members) else path
            )
            tallies[scope].add(tally, () if scope == path else path)
        # Labels shift between builds, so an inferred scope must have changed by half.
        changed = [
            (s, t) for s, t in _merge_methods(tallies) if 0 < 2 * t.change >= max(t.inferred)
        ]
        least = min(nlargest(most, (tally.change for _, tally in changed)), default=0)
        rows = [tally.row(scope, instance_of) for scope, tally in changed if tally.change >= least]
        return sorted(rows, key=largest_change_first)[:most]

    # When all is new, so is every scope, and a method that each repeats may explain more.
    readings = [tallied(True)] if old and new else [tallied(True), tallied(False)]
    return max(readings, key=lambda rows: sum(abs(row.delta) for row in rows))


def _tallies(
    sides: tuple[Weighted, Weighted], paths: Callable[[Member], _Path]
) -> dict[_Path, _Tally]:
    tallies: dict[_Path, _Tally] = defaultdict(_Tally)
    for side, members in enumerate(sides):
        for path, found in grouped(members, lambda entry: paths(entry[0])).items():
            tally = tallies[path]
            tally.members[side].append(((), [member for member, _ in found]))
            tally.sizes[side] = sum([weight for _, weight in found])
            tally.inferred[side] = sum([n for m, n in found if isinstance(m, Scope) and m.inferred])
    return tallies


def path_of(member: Member) -> _Path:
    """That of `scope_of`. Most Itanium names spell it out, and need no demangling."""
    if isinstance(member, str) and member.isascii() and "$" not in member and "17h" not in member:
        head = _head_matcher()(member)
        path = (head and _spelled_path(head[0])) or _spelled_path(member)
        if path and not (path[0] in RUNTIMES and feature_of(member)):
            return path
    return scope_of(member).path


@cache
def _head_matcher() -> Callable[[str], re.Match[str] | None]:
    """Match the identifiers that start a name and the code after them, which many names share."""
    identifier = "|".join(rf"{length}\D.{{{length - 1}}}" for length in range(1, 100))
    return re.compile(rf"_Z\D*+(?:L?(?:{identifier}))*+(?:[CD]..|.)").match


@lru_cache(1 << 15)
def _spelled_path(mangled: str) -> _Path | None:
    names, following = leading_identifiers(mangled)
    if len(names) < 2:
        return None
    if following in ("C", "D") and _STRUCTOR.match(mangled.partition(names[-1] + following)[2]):
        names.append("~" * (following == "D") + names[-1])
    elif following not in ("E", "I"):
        return None
    path = [ANONYMOUS if name.startswith("_GLOBAL__N") else name for name in names]
    return _plain((*path[:-1], path[-1] + "<>" * (following == "I")))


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


@lru_cache(4096)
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
            merged[method].add(tallies.pop(path))
    return (tallies | merged).items()
