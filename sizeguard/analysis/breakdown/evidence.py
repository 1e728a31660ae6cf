"""Why the bytes of one row of a report are in that row."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from sizeguard.analysis.breakdown.dimensions import BY_LIBRARY, Grouping
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.breakdown.summary import chosen_binaries
from sizeguard.analysis.compare.result import UNKNOWN_LIBRARY
from sizeguard.errors import InputError
from sizeguard.snapshot.model import Basis, Binary, Evidence, Group, Snapshot

_BASES: dict[int, str] = {
    Basis.NONE: "no owner",
    Basis.EXACT: "exact",
    Basis.EVIDENCE: "own evidence",
    Basis.NEIGHBOURS: "neighbours",
    Basis.CALLERS: "callers",
}
_NEAREST = 5


class BasisShare(NamedTuple):
    basis: str
    kind: str  # of the evidence; "" where a function has none of its own
    size: int
    inferred: bool


class EvidenceSizes(NamedTuple):
    evidence: Evidence
    own: int  # bytes of the functions that have it themselves
    spread: int  # bytes that took their owner from those, as neighbours or callees


class RowEvidence(NamedTuple):
    artifact: str
    binary: Binary
    row: Group
    shares: list[BasisShare]  # they add up to the row; the most certain first
    findings: list[EvidenceSizes]  # for the inferred bytes, the largest first


def row_evidence(
    snapshot: Snapshot, name: str, grouping: Grouping, binary_glob: str | None = None
) -> list[RowEvidence]:
    """In each binary that has this row, the largest first. It is an error if none has."""
    binaries = chosen_binaries(snapshot, binary_glob)
    found = [
        RowEvidence(artifact.name, binary, row, *_explained(Breakdown(binary, grouping), row))
        for artifact, binary in binaries
        for row in binary.groups
        if row.name == name
    ]
    if not found:
        rows = sorted((row for _, b in binaries for row in b.groups), key=lambda row: -row.size)
        raise InputError(f"there is no row {name}", _hint(name, [row.name for row in rows]))
    return sorted(found, key=lambda item: -item.row.size)


def _hint(name: str, names: list[str]) -> str | None:
    containing = [other for other in names if name.lower() in other.lower()]
    if near := list(dict.fromkeys(containing + get_close_matches(name, names, _NEAREST))):
        return f"the nearest are {', '.join(near[:_NEAREST])}"
    return f"the largest are {', '.join(names[:_NEAREST])}" if names else None


def _explained(breakdown: Breakdown, row: Group) -> tuple[list[BasisShare], list[EvidenceSizes]]:
    sizes: Counter[tuple[int, str]] = Counter()
    own, spread = Counter[Evidence](), Counter[Evidence]()
    for basis, found, size in _items(breakdown, row.name):
        kind = found.kind if found else "symbol"
        sizes[basis, kind if basis in (Basis.EXACT, Basis.EVIDENCE) else ""] += size
        if found and basis > Basis.EXACT:
            (own if basis == Basis.EVIDENCE else spread)[found] += size
    sizes[Basis.NONE, ""] += row.size - sizes.total()
    shares = [
        BasisShare(_BASES.get(basis, "other inference"), kind, size, basis > Basis.EXACT)
        for (basis, kind), size in sorted(sizes.items(), key=lambda item: (item[0][0], -item[1]))
        if size
    ]
    findings = [EvidenceSizes(found, own[found], spread[found]) for found in own + spread]
    return shares, sorted(findings, key=lambda item: (-item.own, -item.spread))


def _items(breakdown: Breakdown, name: str) -> Iterator[tuple[int, Evidence | None, int]]:
    """The basis, evidence and size of each. A row may be named for its only symbol."""
    keys = {name, *(key for key, lone in breakdown.lone_names().items() if lone == name)}
    weights = breakdown.sizes() * np.any([breakdown.in_row(key) for key in keys], axis=0)
    for item in np.flatnonzero(weights).tolist():
        found = None if breakdown.items.is_symbol[item] else breakdown.evidence[item]
        basis = int(breakdown.items.bases[item])
        if breakdown.dimension is BY_LIBRARY:
            basis, found = _library_basis(breakdown, item, basis, found)
        yield basis, found, int(weights[item])


def _library_basis(
    breakdown: Breakdown, item: int, basis: int, found: Evidence | None
) -> tuple[int, Evidence | None]:
    """A function without a name can have an exact library, and one with a name an inferred one."""
    binary, row, unit = breakdown.binary, breakdown.keys[item], breakdown.items.units[item]
    is_placed = unit >= 0 and bool(binary.libraries)
    if row == UNKNOWN_LIBRARY:
        return Basis.NONE, None
    if not breakdown.inferred[item]:
        is_linked = is_placed and binary.has_exact_libraries
        return Basis.EXACT, Evidence("map or PDB", row) if is_linked else found
    if is_placed:
        return Basis.EVIDENCE, Evidence("compile unit", row, text=binary.units[unit])
    return (basis, found) if basis > Basis.EXACT else (Basis.EVIDENCE, Evidence("namespace", row))
