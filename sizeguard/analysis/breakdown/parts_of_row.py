"""Open one row of a binary's report by a level: an owner into scopes, the rest into sections."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from sizeguard.analysis.breakdown.details import NEARLY_ALL
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.items import Column
from sizeguard.analysis.breakdown.labels import UNNAMED_FUNCTIONS
from sizeguard.analysis.breakdown.rows import Breakdown, coded, sums_by
from sizeguard.analysis.compare.result import Cause, differences
from sizeguard.snapshot.model import Binary, Group
from sizeguard.symbols.names import names_of
from sizeguard.symbols.scopes import ScopePath, paths_in, scope_path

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
    return differences(before, after, counted=False)


def _parts(breakdown: Breakdown, name: str, size: int) -> Counter[str]:
    parts = breakdown.dimension.parts
    return parts(breakdown, name, size) if parts else Counter()


def _scopes(breakdown: Breakdown, row: str) -> tuple[Counter[str], Counter[str]]:
    """The size of each, and the inferred part of that.

    Go down while one scope holds nearly all, as `google::protobuf` does of `google`.
    """
    sizes = breakdown.sizes() * breakdown.in_row(row)
    items = np.flatnonzero(sizes)
    known = names_of(breakdown.items.symbols).once(paths_in, row)
    # A compiler's label goes by its user, and a Go symbol by its package.
    labels, evidence = breakdown.binary.label_users, breakdown.evidence
    codes, paths = coded(
        [
            (n < len(known) and n not in labels and not evidence[n] and known[n])
            or scope_path(breakdown.name_of(n))
            for n in items.tolist()
        ]
    )
    weights, guessed = (np.bincount(codes, c[items]) for c in (sizes, sizes * breakdown.inferred))
    for depth in range(2 if breakdown.dimension.is_outer_scope else 1, _DEEPEST + 1):
        totals = _by_scope(paths, weights, depth, row)
        scope, size = max(totals.items(), key=lambda item: item[1], default=("", 0))
        if size <= NEARLY_ALL * sizes.sum() or "<>" in scope:
            break
    return totals, _by_scope(paths, guessed, depth, row) if guessed.any() else Counter()


def _by_scope(paths: Iterable[ScopePath], sizes: Column, depth: int, row: str) -> Counter[str]:
    """Without the items that lie in the row itself, and in no scope of this depth."""
    totals = sums_by([path[:depth] for path in paths], sizes).items()
    return Counter({"::".join(p): size for p, size in totals if len(p) == depth or p[0] != row})
