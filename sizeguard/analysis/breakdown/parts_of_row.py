"""Open one row of a binary's report by a level: an owner into scopes, the rest into sections."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.items import Column
from sizeguard.analysis.breakdown.ownerless import UNNAMED_FUNCTIONS
from sizeguard.analysis.breakdown.rows import Breakdown, coded
from sizeguard.analysis.breakdown.scopes import Member, path_of
from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.snapshot.model import Binary, Group
from sizeguard.symbols.names import Names, names_of
from sizeguard.symbols.qualified import scopes_matcher

_NEARLY_ALL = 0.9
_LIKELY_DOMINANT = 0.3
_DEEPEST = 4


def opened(binary: Binary, row: Group, grouping: Grouping) -> list[Group]:
    """The parts of a row, largest first. What belongs to no part is left out."""
    breakdown = Breakdown(binary, grouping)
    if row.named and grouping.dimension.has_owners:
        sizes, inferred = _scopes(breakdown, row.name)
    else:
        sizes, inferred = _parts(breakdown, row.name, row.size), Counter()
        if sizes and row.name == UNNAMED_FUNCTIONS:
            inside, overheads = breakdown.in_row(row.name), breakdown.items.overheads
            sizes.update({f"their {kind}": int(c[inside].sum()) for kind, c in overheads.items()})
    ranked = sorted(sizes.items(), key=lambda item: (-item[1], item[0]))
    return [Group(name, n, row.named, n, 0, 0, inferred[name]) for name, n in ranked if n > 0]


def section_changes(old: Breakdown | None, new: Breakdown | None, row: Cause) -> list[Cause]:
    """Of a row without an owner. Empty unless both builds can divide it among several sections."""
    before, after = (
        +_parts(side, row.name, size) if side else Counter[str]()
        for side, size in ((old, row.old), (new, row.new))
    )
    if (row.old and not before) or (row.new and not after) or len(before | after) < 2:
        return []
    rows = (
        Cause(name=name, old=before[name], new=after[name], delta=after[name] - before[name])
        for name in before | after
    )
    return sorted((row for row in rows if row.delta), key=largest_change_first)


def _parts(breakdown: Breakdown, name: str, size: int) -> Counter[str]:
    parts = breakdown.dimension.parts
    return parts(breakdown.items, breakdown.keys, name, size) if parts else Counter()


def _scopes(breakdown: Breakdown, name: str) -> tuple[Counter[str], Counter[str]]:
    """Go down while one scope holds nearly all, as `google::protobuf` does of `google`."""
    weights = np.add(*breakdown.shares()) * breakdown.in_row(name)
    items = np.flatnonzero(weights)
    sizes, guessed = weights[items], (weights * breakdown.inferred)[items]
    for depth in range(2 if breakdown.dimension.is_outer_scope else 1, _DEEPEST + 1):
        codes, index = coded(_item_labels(breakdown, items, depth, name))
        totals = _added(index, codes, sizes)
        label, size = max(totals.items(), key=lambda item: item[1], default=("", 0))
        if size <= _NEARLY_ALL * sizes.sum() or "<>" in label:
            break
    return totals, _added(index, codes, guessed)


def _item_labels(breakdown: Breakdown, items: Column, depth: int, row: str) -> list[str]:
    labels = np.empty(breakdown.items.count, object)
    others = items
    if breakdown.dimension.is_outer_scope and breakdown.grouping.filter is None:
        symbols, found = names_of(breakdown.items.symbols).once(_symbol_labels, depth, row)
        labels[symbols] = found
        others = items[~breakdown.is_own_member()[items]]
    labels[others] = _labels(map(breakdown.member, others.tolist()), depth, row)
    listed: list[str] = labels[items].tolist()
    return listed


def _symbol_labels(names: Names, depth: int, namespace: str) -> tuple[Column, list[str]]:
    """The symbols of a namespace, and their labels."""
    inside = [found == namespace for found in names.namespaces]
    return np.flatnonzero(inside), _labels(compress(names.mangled, inside), depth, namespace)


def label_likely_row(names: Names) -> None:
    """Before sizes are known, the row to open is guessed by its number of symbols."""
    for namespace, count in Counter(names.namespaces).most_common(1):
        if count >= _LIKELY_DOMINANT * len(names.mangled):
            names.once(_symbol_labels, 2, namespace)


def _added(labels: Iterable[str], codes: Column, sizes: Column) -> Counter[str]:
    sums = np.bincount(codes, sizes).astype(np.int64).tolist()
    return Counter({label: size for label, size in zip(labels, sums, strict=True) if label})


def _labels(members: Iterable[Member], depth: int, row: str) -> list[str]:
    """Each member's scope at this depth, or "" if no more is known of it than the row.

    Demangling is slow, so of the names that spell the same scopes only one is demangled.
    """
    known: dict[Member, str] = {}
    labels, spelled = [], scopes_matcher(depth)
    for member in members:
        found = spelled(member) if isinstance(member, str) else None
        start = found[0] if found else member
        if (label := known.get(start)) is None:
            path = path_of(member)[:depth]
            label = "::".join(path) if len(path) == depth or path[:1] != (row,) else ""
            # An anonymous or inline namespace is spelled, and is no part of the path.
            if not found or all(scope.removesuffix("<>") in found[0] for scope in path):
                known[start] = label
        labels.append(label)
    return labels
