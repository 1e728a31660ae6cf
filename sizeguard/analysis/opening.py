"""Open one row of a binary's report by a level: an owner into scopes, the rest into sections."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from sizeguard.analysis.breakdown import UNNAMED_FUNCTIONS, Breakdown, remainder_name
from sizeguard.analysis.changes import Row, largest_change_first
from sizeguard.analysis.details import Member, scope_of
from sizeguard.analysis.summary import Grouping
from sizeguard.snapshot.model import Binary, ByteClass, Group

_Path = tuple[str, ...]
_NEARLY_ALL = 0.9
_DEEPEST = 4
_NESTED = re.compile(r"_Z(?:T[VISTHW]|G[VR]|Th\d*n?\d+_)?Z*N[rVKRO]*(?:St)?")
_LENGTH = re.compile(r"\d{1,4}")


def opened(binary: Binary, row: Group, grouping: Grouping) -> list[Group]:
    """The parts of a row, largest first. What belongs to no part is left out."""
    breakdown = Breakdown(binary, grouping)
    if row.named and grouping.by in ("namespace", "library"):
        sizes, inferred = _scopes(breakdown, row.name)
    elif row.named or grouping.by in ("compileunit", "section"):
        return []
    else:
        sizes, inferred = _sections(breakdown, row.name, row.size), Counter()
    ranked = sorted(sizes.items(), key=lambda item: (-item[1], item[0]))
    return [Group(name, n, row.named, n, 0, 0, inferred[name]) for name, n in ranked if n > 0]


def section_changes(old: Breakdown | None, new: Breakdown | None, row: Row) -> list[Row]:
    """Of a row without an owner. Empty unless both builds can divide it among several sections."""
    before, after = (
        +_sections(side, row.name, size) if side else Counter[str]()
        for side, size in ((old, row.old), (new, row.new))
    )
    if (row.old and not before) or (row.new and not after) or len(before | after) < 2:
        return []
    rows = (
        Row(name=name, old=before[name], new=after[name], delta=after[name] - before[name])
        for name in before | after
    )
    return sorted((row for row in rows if row.delta), key=largest_change_first)


def _sections(breakdown: Breakdown, name: str, total: int) -> Counter[str]:
    """Empty if it is not known which section the overhead of symbols lies in."""
    binary, items = breakdown.binary, breakdown.items
    sizes: Counter[str] = Counter()
    if name == UNNAMED_FUNCTIONS:
        own = np.bincount(items.parts + 1, items.own * breakdown.in_row(name))[1:]
        for part, size in zip(binary.parts, own.tolist(), strict=False):
            sizes[part.section] += int(size)
        return sizes
    owned = np.bincount(items.parts + 1, items.own, len(binary.parts) + 1)[1:].tolist()
    lent = binary.part_overheads or [0] * len(binary.parts)
    for part, own, overhead in zip(binary.parts, owned, lent, strict=False):
        if name == remainder_name(part.kind):
            sizes[part.section] += part.size - int(own) - overhead
    is_filler = name == remainder_name(ByteClass.PADDING)
    return sizes if sizes.total() == total and not is_filler else Counter()


def _scopes(breakdown: Breakdown, name: str) -> tuple[Counter[str], Counter[str]]:
    """Go down while one scope holds nearly all, as `google::protobuf` does of `google`."""
    weights = np.add(*breakdown.shares()) * breakdown.in_row(name)
    items = np.flatnonzero(weights).tolist()
    members = [breakdown.member(item) for item in items]
    sizes, guessed = weights[items].tolist(), (weights * breakdown.inferred)[items].tolist()
    for depth in range(1 if breakdown.grouping.by == "library" else 2, _DEEPEST + 1):
        paths = _paths(members, depth)
        labels = ["::".join(p) if len(p) == depth or p[:1] != (name,) else "" for p in paths]
        totals = _added(labels, sizes)
        label, size = max(totals.items(), key=lambda item: item[1], default=("", 0))
        if size <= _NEARLY_ALL * sum(sizes) or "<>" in label:
            break
    return totals, _added(labels, guessed)


def _added(labels: list[str], sizes: list[int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for label, size in zip(labels, sizes, strict=True):
        totals[label] += size
    del totals[""]
    return totals


def _paths(members: Iterable[Member], depth: int) -> list[_Path]:
    """Demangling is slow, so of the names that spell the same scopes only one is demangled."""
    known: dict[Member, _Path] = {}
    paths = []
    for member in members:
        start = _spelled_scopes(member, depth) if isinstance(member, str) else member
        if (path := known.get(start)) is None:
            path = scope_of(member).path[:depth]
            # An anonymous or inline namespace is spelled, and is no part of the path.
            if not isinstance(start, str) or all(p.removesuffix("<>") in start for p in path):
                known[start] = path
        paths.append(path)
    return paths


def _spelled_scopes(name: str, depth: int) -> str:
    """The start of an Itanium name, up to the letter after that many scopes. Else all of it."""
    found = _NESTED.match(name)
    end = found.end() if found else len(name)
    for _ in range(depth):
        if not (length := _LENGTH.match(name, end)):
            return name
        end = length.end() + int(length[0])
    return name[: end + 1]
