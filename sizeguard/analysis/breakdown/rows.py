"""From facts to rows: the one query behind reports, diffs, causes and treemaps."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import mul
from typing import TypeVar

import numpy as np
from msgspec.structs import astuple, replace

from sizeguard.analysis.breakdown.details import SizedNames
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.gpu import gpu_rows
from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.analysis.breakdown.labels import (
    NO_SYMBOL,
    OWNERLESS,
    UNNAMED_FUNCTIONS,
    piece_row,
    remainder_name,
)
from sizeguard.errors import SizeguardError
from sizeguard.formats import traits_of
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric, own_figures
from sizeguard.snapshot.model import Basis, Binary, ByteClass, Evidence, Group, Part
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import Names, bucket_members, names_of
from sizeguard.symbols.scopes import ItemName, Scope, evidence_scope, scope_of, split_scope
from sizeguard.system.arrays import firsts_of

_Key = TypeVar("_Key")
_WHOLE_FILE = ("file_size", "compressed_size", "stripped_size")


class Breakdown:
    """One figure of a binary, divided among rows. Without a filter, they add up to it.

    A comparison may change `items`, `keys`, `evidence`, `lent`, `fixed` and `inferred` first.
    """

    def __init__(self, binary: Binary, grouping: Grouping, metric: Metric = FILE_SIZE) -> None:
        self.binary, self.grouping, self.metric = binary, grouping, metric
        self.dimension, self.items = grouping.dimension, Items(binary)
        self.evidence = list(self.items.evidence)
        self.lent: dict[int, str] = {}  # names from the other build
        self.fixed: dict[int, str] = {}  # rows that the linker told, which no inference changes
        self.set_apart: Counter[ByteClass] = Counter()  # bytes that the caller has rows for
        self._coded: tuple[list[str], tuple[Column, dict[str, int]]] | None = None
        self.is_filtered = grouping.filter is not None
        # A filter chooses symbols by their own names.
        moves_labels = self.dimension.shows_inferred and grouping.filter is None
        self._label_users = binary.label_users if moves_labels else {}
        self.chosen, first = np.ones(self.items.count, bool), self.items.first_piece
        if grouping.filter is not None:
            self.chosen[:first] = _found(grouping.filter, names_of(self.items.symbols).demangled)
        self.keys, self.inferred, self._instances = self._labelled()
        if grouping.filter is not None:
            self.chosen[first:] = _found(grouping.filter, self._piece_names())
        self.gpu_rows = self._set_gpu_code_apart()

    def rows(self) -> list[Group]:
        """Every row that is not empty, largest first."""
        if self.dimension.divide:
            rows = merged(self.dimension.divide(self))
        else:
            rows = merged([*self._item_rows(), *self.gpu_rows, *self.remainders()])
        return sorted((row for row in rows if row.size), key=lambda row: (-row.size, row.name))

    def names_in(self, wanted: Mask) -> SizedNames:
        """These items, with their shares of the figure."""
        sizes = self.sizes() * wanted
        items = np.flatnonzero(sizes)
        names = list(map(self.name_of, items.tolist()))
        for place in np.flatnonzero(self.mask_of(self.lent)[items]).tolist():
            names[place] = scope_of(names[place])._replace(inferred=True)
        return list(zip(names, sizes[items].tolist(), strict=True))

    def name_of(self, item: int) -> ItemName:
        item = self._label_users.get(item, item)
        name, found = self.lent.get(item) or self.items.names[item], self.evidence[item]
        if name and not (found and found.scope):
            return name
        if not name and item in self.fixed and self.dimension.has_owners:
            unit = self.items.units[item]
            if archive := self.binary.libraries[unit]:  # its object file is exact, unlike evidence
                path = self.binary.units[unit]
                inside = path.removeprefix(f"{archive}(")
                return Scope((path if inside == path else inside.removesuffix(")"),))
        if not found:
            return Scope((piece_row(self.binary.parts[self.items.parts[item]].kind),))
        return _inferred_scope(found, int(self.items.bases[item]), name)

    def mask_of(self, items: Iterable[int]) -> Mask:
        return np.isin(np.arange(self.items.count), list(items))

    def in_row(self, name: str) -> Mask:
        codes, index = self._coded_keys()
        return np.asarray(codes == index.get(name, -1))

    def by_row(self, amounts: Column) -> dict[str, int]:
        """The sum of its items' amounts for each row."""
        codes, index = self._coded_keys()
        return dict(zip(index, map(int, np.bincount(codes, amounts)), strict=True))

    def sizes(self) -> Column:
        """Each item's share of the figure."""
        own, overhead = self._shares()
        return own + overhead

    def _shares(self) -> tuple[Column, Column]:
        """The own bytes, and the overhead."""
        items, metric = self.items, self.metric
        own = (items.column("exported") if metric.is_count else items.own) * self.chosen
        if metric.family is Family.BUCKET:
            found = bucket_members(items.symbols, self.grouping.buckets)
            own *= np.isin(np.arange(items.count), found.get(metric.subject, []))
            own *= 1 if metric.counts_all_names else items.column("exported")
        elif metric.name == "text_size":
            text = traits_of(self.binary.format).text_section
            parts = [n for n, part in enumerate(self.binary.parts) if part.section.startswith(text)]
            own *= np.isin(items.parts, parts)
        elif metric.family is Family.CLASS:
            own *= items.of_class(metric.subject)
        counted = (column for kind, column in items.overheads.items() if self.counts(kind))
        return own, sum(counted, start=own * 0) * self.chosen

    def counts(self, kind: ByteClass) -> bool:
        """Whether overhead in this class is part of the figure."""
        if self.metric.family is Family.CLASS:
            return kind == self.metric.subject
        if self.metric.name in ("stripped_size", "allocated_size"):
            return kind not in (ByteClass.STATIC_SYMBOLS, ByteClass.DEBUG)
        return self.metric.name in _WHOLE_FILE

    def remainders(self) -> list[Group]:
        """What the items leave of the figure."""
        binary, metric = self.binary, self.metric
        if self.grouping.filter is not None:
            return []
        if metric.name in _WHOLE_FILE:
            left = Counter(binary.classes)
            left.subtract(self.set_apart + Counter(self.items.class_totals()))
            rows = []
            if not knows(binary).references:  # it has only the totals of its unnamed functions
                count, size, unwind = astuple(binary.unnamed_functions)
                left.subtract({ByteClass.CODE: size, ByteClass.UNWIND: unwind})
                rows.append(Group(UNNAMED_FUNCTIONS, size + unwind, False, size, unwind, count))
            kinds = filter(self.counts, left)
            return rows + [_unnamed(remainder_name(kind), left[kind]) for kind in kinds]
        rest = int(own_figures(binary).get(metric.name) or 0) - int(self.sizes().sum())
        rest -= sum(size for kind, size in self.set_apart.items() if self.counts(kind))
        if metric.name == "allocated_size":
            rows = [Group(s.name, s.size, True, s.size, 0, 1) for s in binary.zero_filled or ()]
            zeroed = sum(section.zero_filled_size for section in binary.sections)
            unnamed = _unnamed("[zero-filled]", zeroed - sum(row.size for row in rows))
            return [*rows, unnamed, _unnamed(NO_SYMBOL, rest - zeroed)]
        if metric.subject in ("code", "text_size"):
            return [_unnamed(remainder_name(ByteClass.CODE), rest)]
        is_plain = metric.subject in ("padding", "debug", "headers")
        return [_unnamed(f"[{metric.subject}]" if is_plain else NO_SYMBOL, rest)]

    def _labelled(self) -> tuple[list[str], Mask, list[str] | None]:
        """The name of each item's row, whether that is inferred, and what the row counts it as."""
        items, names = self.items, names_of(self.items.symbols)
        inferred = (items.bases > Basis.EXACT) & self.dimension.shows_inferred
        if not self.dimension.label:
            return [], inferred, None
        if self.grouping.filter is not None:  # only the names that match are worth parsing
            names = Names(list(map(mul, names.mangled, self.chosen.tolist())))
        labels = self.dimension.label(items, names, self.grouping.buckets)
        keys, unowned = labels.rows, [piece_row(part.kind) for part in self.binary.parts]
        pieces = zip(keys[items.first_piece :], items.pieces.part, strict=True)
        keys[items.first_piece :] = [key or unowned[part] for key, part in pieces]
        for label, user in self._label_users.items():
            keys[label] = keys[user]
        if labels.inferred is not None:
            inferred = np.array(labels.inferred, bool)
        return keys, inferred, labels.instances

    def _set_gpu_code_apart(self) -> list[Group]:
        if self.grouping.filter is not None:
            return []
        shares = [share for share in self.binary.gpu_shares if self.counts(share.kind)]
        for share in shares:
            self.set_apart[share.kind] += share.size
            if share.symbol >= 0:
                self.items.take(share.symbol, share.kind, share.size)
        return gpu_rows(self.binary, shares)

    def _piece_names(self) -> Iterator[str | None]:
        """What a filter sees of each: its name, or else its inferred scope."""
        for item in range(self.items.first_piece, self.items.count):
            found = self.evidence[item]
            scope = (found.scope or found.owner) if found and self.inferred[item] else None
            yield demangle(self.items.names[item]) or scope

    def _coded_keys(self) -> tuple[Column, dict[str, int]]:
        """Seeing that the keys have not changed takes a tenth of the time of numbering them."""
        if self._coded is None or self._coded[0] != self.keys:
            self._coded = list(self.keys), coded(self.keys)
        return self._coded[1]

    def _item_rows(self) -> list[Group]:
        (codes, index), (own, overhead) = self._coded_keys(), self._shares()
        # An alias adds to the tables, but is no further function.
        counted = (own + overhead > 0) & (self.metric.is_count | (self.items.own > 0))
        counted &= self.items.is_symbol | self.items.of_class(ByteClass.CODE)
        counted[list(self._label_users)] = False
        counted_codes = codes[counted]
        if self._instances is not None:
            pieces = enumerate(self.evidence[self.items.first_piece :])
            instances = self._instances + [found.text if found else str(n) for n, found in pieces]
            distinct = {(codes[n], instances[n]) for n in np.flatnonzero(counted).tolist()}
            counted_codes = np.array([code for code, _ in distinct], np.int64)
        columns = (own, overhead, (own + overhead) * self.inferred)
        sums = (np.bincount(codes, column).astype(np.int64).tolist() for column in columns)
        counts = np.bincount(counted_codes, minlength=len(index)).tolist()
        return [
            Group(key, size + extra, key not in OWNERLESS, size, extra, count, inferred)
            for key, size, extra, inferred, count in zip(index, *sums, counts, strict=True)
        ]

    def chosen_parts(self) -> list[Part]:
        """The bytes of each part that the filter leaves."""
        if self.grouping.filter is None:
            return self.binary.parts
        own = zip(self.binary.parts, self.items.own_by_part(self.chosen), strict=True)
        return [replace(part, size=size) for part, size in own] + [
            Part(f"[{kind}]", kind, int(column[self.chosen].sum()))
            for kind, column in self.items.overheads.items()
        ]

    def lone_names(self) -> dict[str, str | None]:
        """By row: the name of its one plain C symbol, or None if it holds more or another kind."""
        if not self.dimension.is_outer_scope:
            return {}
        (codes, index), sized = self._coded_keys(), np.flatnonzero(self.sizes())
        firsts = np.sort(sized[firsts_of(codes[sized])])
        counts = np.bincount(codes[sized], minlength=len(index))[codes[firsts]]
        lone = dict[str, str | None]()
        for item, count in zip(firsts.tolist(), counts.tolist(), strict=True):
            key = self.keys[item]
            name = count == 1 and demangle(self.lent.get(item) or self.items.names[item])
            lone[key] = name if name and name.isidentifier() else None
        return lone


def groups_of(binary: Binary, grouping: Grouping) -> list[Group]:
    """The rows of a report. A prefix that only one symbol has gives way to its name."""
    breakdown = Breakdown(binary, grouping)
    lone = breakdown.lone_names()
    rows = merged(replace(row, name=lone.get(row.name) or row.name) for row in breakdown.rows())
    return sorted(rows, key=lambda row: (-row.size, row.name))


def coded(keys: list[_Key]) -> tuple[Column, dict[_Key, int]]:
    """The number of each key, and those numbers by key."""
    index: dict[_Key, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(index.__getitem__, keys), np.int64, len(keys)), index


def sums_by(keys: list[_Key], amounts: Column) -> dict[_Key, int]:
    codes, index = coded(keys)
    return dict(zip(index, map(int, np.bincount(codes, amounts)), strict=True))


def merged(rows: Iterable[Group]) -> list[Group]:
    """Add up the rows of one name."""
    named: dict[str, Group] = {}
    for row in rows:
        if same := named.get(row.name):
            fields = ("size", "own", "overhead", "count", "inferred")
            row = replace(row, **{f: getattr(row, f) + getattr(same, f) for f in fields})
        named[row.name] = row
    return list(named.values())


def _found(pattern: str, texts: Iterable[str | None]) -> list[bool]:
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise SizeguardError(f"the filter {pattern} is not a regular expression: {error}") from None
    return [text is not None and bool(search(text)) for text in texts]


def _unnamed(name: str, size: int) -> Group:
    return Group(name, size, False, size, 0, 0)


@lru_cache(4096)  # most functions share their evidence with many others
def _inferred_scope(found: Evidence, basis: int, name: str) -> Scope:
    if (scope := evidence_scope(found, basis)) == found.owner and basis > Basis.EVIDENCE:
        return Scope((scope,), "", True)
    return Scope(split_scope(scope), name or found.text, not name)
