"""From facts to rows: the one query behind reports, diffs, causes and treemaps."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import compress, takewhile
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sizeguard.analysis.changes import GroupChange, Row, largest_change_first
from sizeguard.analysis.configuration import common_ground
from sizeguard.analysis.summary import Grouping
from sizeguard.errors import SizeguardError
from sizeguard.formats import traits_of
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric, own_figures
from sizeguard.snapshot.model import Binary, ByteClass, Group, Symbols
from sizeguard.snapshot.validation import owned_places, unowned_bytes
from sizeguard.symbols.buckets import OTHER
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import names_of
from sizeguard.symbols.qualified import ANONYMOUS, owner_of

UNNAMED_FUNCTIONS = "[unnamed functions]"
NO_COMPILE_UNIT = "[no compile unit]"
_UNOWNED = {kind: f"[unnamed {kind}]" for kind in ("code", "rodata", "data")}
_WHOLE_FILE = ("file_size", "compressed_size", "stripped_size")
_BY_PLACE = ("class", "section")
_NO_SYMBOLS = Symbols([], [], [], [], [], [], [], [])
_ABSENT = Group("", 0, False, 0, 0, 0)
_Column = NDArray[np.int64]


Weighted = list[tuple[str, int]]  # mangled names, and their shares of the figure to explain
_Path = tuple[str, ...]
_REPEATED = 3  # a method that changes alike in this many classes is one cause


class Breakdown:
    """One figure of a binary, divided among rows. Without a filter, they add up to it."""

    def __init__(self, binary: Binary, grouping: Grouping, metric: Metric = FILE_SIZE) -> None:
        self.binary, self.grouping, self.metric = binary, grouping, metric
        self.symbols = _matching(binary.symbols or _NO_SYMBOLS, grouping.filter)

    def rows(self) -> list[Group]:
        """Every row that is not empty, largest first."""
        if self.grouping.by in _BY_PLACE:
            rows = self._by_place()
        else:
            rows = self._named_rows() + self.unnamed_rows()
        return sorted((row for row in rows if row.size), key=lambda row: (-row.size, row.name))

    def members(self, row: str | None = None) -> Weighted:
        """The symbols of one row, or of all, with their shares of the figure."""
        weights = np.add(*self._shares)
        if row is not None:
            codes, index = self._coded
            weights *= codes == index.get(row, -1)
        chosen = np.flatnonzero(weights).tolist()
        names = [self.symbols.name[n] for n in chosen]
        return list(zip(names, weights[chosen].tolist(), strict=True))

    def unnamed_rows(self) -> list[Group]:
        """What the symbols leave of the figure."""
        binary, metric = self.binary, self.metric
        if self.grouping.filter is not None:
            return []
        if metric.name in _WHOLE_FILE:
            functions = binary.unnamed_functions
            size, unwind = functions.size, functions.unwind
            strippable = (ByteClass.STATIC_SYMBOLS, ByteClass.DEBUG)
            return [
                Group(UNNAMED_FUNCTIONS, size + unwind, False, size, unwind, functions.count)
            ] + [
                _unnamed(_UNOWNED.get(kind, f"[{kind}]"), left)
                for kind, left in unowned_bytes(binary).items()
                if metric.name != "stripped_size" or kind not in strippable
            ]
        rest = int(own_figures(binary).get(metric.name) or 0) - int(np.add(*self._shares).sum())
        if metric.name == "allocated_size":
            zeroed = sum(section.vm_size for section in binary.sections if not section.file_size)
            return [_unnamed("[zero-filled]", zeroed), _unnamed("[no symbol]", rest - zeroed)]
        if metric.subject in ("code", "text_size"):
            return [_unnamed(_UNOWNED["code"], rest)]
        is_plain = metric.subject in ("padding", "debug", "headers")
        return [_unnamed(f"[{metric.subject}]" if is_plain else "[no symbol]", rest)]

    @cached_property
    def _shares(self) -> tuple[_Column, _Column]:
        """Each symbol's share of the figure: its own, and its overhead."""
        symbols, metric, parts = self.symbols, self.metric, self.binary.parts
        own = np.array(symbols.exported if metric.is_count else symbols.size, np.int64)
        overheads = symbols.overheads()
        if metric.family is Family.BUCKET:
            found = names_of(symbols).buckets(self.grouping.buckets)
            inside = np.zeros(len(own), bool)
            for bucket in found if metric.subject == OTHER else found.keys() & {metric.subject}:
                inside[found[bucket]] = True
            own *= inside != (metric.subject == OTHER)
        elif metric.name == "text_size":
            text = traits_of(self.binary.format).text_section
            own *= np.isin(
                symbols.part, [n for n, p in enumerate(parts) if p.section.startswith(text)]
            )
        elif metric.family is Family.CLASS:
            own *= np.isin(
                symbols.part, [n for n, p in enumerate(parts) if p.kind == metric.subject]
            )
            return own, np.array(overheads.get(ByteClass(metric.subject), own * 0), np.int64)
        elif not metric.is_count:
            if metric.name in ("stripped_size", "allocated_size"):
                del overheads[ByteClass.STATIC_SYMBOLS]
            return own, np.array(list(overheads.values()), np.int64).sum(axis=0)
        return own, own * 0

    @cached_property
    def _coded(self) -> tuple[_Column, dict[str, int]]:
        """The number of each symbol's row, and those numbers by name."""
        keys = self._keys()
        index = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return np.fromiter(map(index.__getitem__, keys), np.int64, len(keys)), index

    def _keys(self) -> list[str]:
        names, by = names_of(self.symbols), self.grouping.by
        if by == "namespace":
            return names.namespaces
        if by == "template":
            return [family for family, _ in names.families]
        if by == "compileunit":
            labels = [*self.binary.units, NO_COMPILE_UNIT]  # the last one takes unit -1
            return [labels[unit] for unit in self.symbols.unit] or labels[-1:] * len(names.mangled)
        if by == "bucket":
            # Buckets overlap, and rows must not: a symbol in two buckets has a row named for both.
            keys = [OTHER] * len(names.mangled)
            for bucket, rows in names.buckets(self.grouping.buckets).items():
                for row in rows:
                    keys[row] = bucket if keys[row] == OTHER else f"{keys[row]} + {bucket}"
            return keys
        return names.demangled

    def _named_rows(self) -> list[Group]:
        (codes, index), (own, overhead) = self._coded, self._shares
        # An alias adds to the tables, but is no further function.
        counted = (own + overhead > 0) & (self.metric.is_count | np.array(self.symbols.size, bool))
        counted_codes = codes[counted]
        if self.grouping.by == "template":
            instances = set(compress(names_of(self.symbols).families, counted))
            counted_codes = np.array([index[family] for family, _ in instances], np.int64)
        sums = (np.bincount(codes, column).astype(np.int64).tolist() for column in (own, overhead))
        counts = np.bincount(counted_codes, minlength=len(index)).tolist()
        return [
            Group(key, size + extra, key != NO_COMPILE_UNIT, size, extra, count)
            for key, size, extra, count in zip(index, *sums, counts, strict=True)
        ]

    def _by_place(self) -> list[Group]:
        filtered = self.grouping.filter is not None
        sizes: Counter[str] = Counter()
        for part in owned_places(self.binary, self.symbols) if filtered else self.binary.parts:
            sizes[part.kind.value if self.grouping.by == "class" else part.section] += part.size
        unnamed = (ByteClass.PADDING, ByteClass.HEADERS, ByteClass.OTHER)
        return [
            Group(name, size, not name.startswith("[") and name not in unnamed, size, 0, 0)
            for name, size in sizes.items()
        ]


class Comparison:
    """The breakdowns of two builds, on the terms that both allow. Either may be absent."""

    def __init__(
        self, old: Binary | None, new: Binary | None, grouping: Grouping, metric: Metric = FILE_SIZE
    ) -> None:
        if old and new:
            old, new = common_ground(old, new)
        self.has_symbols = all(binary.symbols for binary in (old, new) if binary)
        if not self.has_symbols:
            grouping = Grouping("section" if grouping.by == "section" else "class")
        self.grouping = grouping
        self.old, self.new = (Breakdown(b, grouping, metric) if b else None for b in (old, new))

    def rows(self) -> list[GroupChange]:
        """All that changed, the largest change first."""
        before, after = (_by_name(side.rows() if side else ()) for side in (self.old, self.new))
        rows = (
            _change(name, before.get(name, _ABSENT), after.get(name, _ABSENT))
            for name in before | after
        )
        return sorted((row for row in rows if row.delta or row.own_delta), key=largest_change_first)

    def details(self, row: Row, most: int) -> list[Row]:
        if self.grouping.by not in ("namespace", "bucket", "compileunit"):
            return []
        old, new = (side.members(row.name) if side else [] for side in (self.old, self.new))
        return details_of(old, new, most)


def _by_name(rows: Iterable[Group]) -> dict[str, Group]:
    """A symbol may be named like a row in brackets."""
    named: dict[str, Group] = {}
    for row in rows:
        if same := named.get(row.name):
            row = replace(row, size=row.size + same.size, own=row.own + same.own)
        named[row.name] = row
    return named


def _change(name: str, old: Group, new: Group) -> GroupChange:
    return GroupChange(
        name=name,
        old=old.size,
        new=new.size,
        delta=new.size - old.size,
        old_count=old.count,
        new_count=new.count,
        named=old.named or new.named,
        own_delta=new.own - old.own,
    )


def _unnamed(name: str, size: int) -> Group:
    return Group(name, size, False, size, 0, 0)


def _matching(symbols: Symbols, pattern: str | None) -> Symbols:
    if pattern is None:
        return symbols
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise SizeguardError(f"the filter {pattern} is not a regular expression: {error}") from None
    return symbols.select([bool(search(name)) for name in names_of(symbols).demangled])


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
