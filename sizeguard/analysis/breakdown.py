"""From facts to rows: the one query behind reports, diffs, causes and treemaps."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sizeguard.analysis.changes import GroupChange, Row, largest_change_first
from sizeguard.analysis.configuration import common_ground
from sizeguard.analysis.details import Weighted, details_of
from sizeguard.analysis.summary import Grouping
from sizeguard.errors import SizeguardError
from sizeguard.formats import traits_of
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric, own_figures
from sizeguard.snapshot.model import Binary, ByteClass, Group, Symbols
from sizeguard.snapshot.validation import owned_places, unowned_bytes
from sizeguard.symbols.buckets import OTHER
from sizeguard.symbols.names import names_of

UNNAMED_FUNCTIONS = "[unnamed functions]"
NO_COMPILE_UNIT = "[no compile unit]"
_UNOWNED = {kind: f"[unnamed {kind}]" for kind in ("code", "rodata", "data")}
_WHOLE_FILE = ("file_size", "compressed_size", "stripped_size")
_BY_PLACE = ("class", "section")
_NO_SYMBOLS = Symbols([], [], [], [], [], [], [], [])
_ABSENT = Group("", 0, False, 0, 0, 0)
_Column = NDArray[np.int64]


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
            rows = [Group(s.name, s.size, True, s.size, 0, 1) for s in binary.zero_filled or ()]
            zeroed = sum(section.zero_filled_size for section in binary.sections)
            left = _unnamed("[zero-filled]", zeroed - sum(row.size for row in rows))
            return [*rows, left, _unnamed("[no symbol]", rest - zeroed)]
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
