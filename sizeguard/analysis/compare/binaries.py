"""What changed between two builds of one binary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.gpu import arch_changes, kernel_changes
from sizeguard.analysis.compare.builds import common_ground
from sizeguard.analysis.compare.components import component_changes
from sizeguard.analysis.compare.result import (
    UNKNOWN_LIBRARY,
    UNKNOWN_OWNERS,
    BinaryDiff,
    Cause,
    Change,
    ContentChange,
    Difference,
    Status,
    change,
    differences,
)
from sizeguard.analysis.pairing.members import latest_of
from sizeguard.analysis.pairing.names import dependency_key
from sizeguard.snapshot.metrics import FILE_SIZE, Figure, Metric, own_figures
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import RUNTIMES
from sizeguard.toolchains import map_hint

_WORTH_NAMING = 0.25  # of all that changed


class Depth(NamedTuple):
    """How much of a diff will be shown, so that the rest need not be worked out."""

    details: int  # so many of a binary's largest changes each get so many details
    # From the deltas of a binary's groups: how many of the first have their details shown.
    opened: Callable[[Sequence[int]], int] = len
    # How many changed binaries of each artifact are shown, or None for all. The others may have
    # only their figures and their status.
    binaries: int | None = None
    bucket_totals: bool = True
    counted: int | None = None  # how many details of a row have their counts shown, or None for all

    def rows_to_open(self, rows: list[Cause]) -> list[Cause]:
        return rows[: min(self.opened([row.delta for row in rows]), self.details)]


def diff_figures(old: Binary | None, new: Binary | None) -> BinaryDiff:
    """Only the figures. If those are "unchanged", `diff_binary` may still find a change."""
    latest = latest_of((old, new))
    metrics = changes(own_figures(old) if old else None, own_figures(new) if new else None)
    return BinaryDiff(
        path=latest.path,
        old_path=old.path if old and old.path != latest.path else None,
        format=latest.format,
        arch=latest.arch,
        status=status_of(old, new, any(item.delta for item in metrics.values())),
        metrics=metrics,
        groups=[],
        exports=Difference(),
        dependencies=Difference(),
    )


def diff_binary(
    old: Binary | None, new: Binary | None, grouping: Grouping, depth: Depth
) -> BinaryDiff:
    figures = diff_figures(old, new)
    groups = changed_rows(old, new, grouping, FILE_SIZE, depth.rows_to_open, depth, sections=True)
    exports, dependencies = export_difference(old, new), dependency_difference(old, new)
    zero_filled = _zero_filled_changes(old, new, depth.details)
    components = arch_changes(old, new) if old and new else []
    components += component_changes(old, new, groups) if old and new and groups else []
    differs = components or groups or zero_filled or exports.names or dependencies.names
    return replace(
        figures,
        status=status_of(old, new, bool(differs) or figures.status == "changed"),
        groups=groups,
        exports=exports,
        dependencies=dependencies,
        components=components,
        zero_filled=zero_filled,
        gpu_kernels=[row.counted_in("unpacked") for row in kernel_changes(old, new, depth.details)],
    )


def largest_first(binary: BinaryDiff) -> tuple[float, str, str]:
    return -abs(binary.metrics["file_size"].delta or 0), binary.path, binary.arch


def changed_in_order(
    binaries: Iterable[BinaryDiff], contents: Iterable[ContentChange]
) -> list[BinaryDiff]:
    """Those that changed, in the order of their artifact's contents."""
    places = (place for row in contents for place in row.places or [row])
    ranks = {place.name: rank for rank, place in enumerate(places)}
    changed = (binary for binary in binaries if binary.status != "unchanged")
    return sorted(changed, key=lambda b: (ranks.get(b.path, len(ranks)), largest_first(b)))


def status_of(old: object, new: object, differs: bool) -> Status:
    if old is None or new is None:
        return "added" if old is None else "removed"
    return "changed" if differs else "unchanged"


def changes(
    old: Mapping[str, Figure] | None, new: Mapping[str, Figure] | None
) -> dict[str, Change]:
    return {
        name: change(0 if old is None else old.get(name), 0 if new is None else new.get(name))
        for name in {**(new or {}), **(old or {})}
    }


def export_difference(old: Binary | None, new: Binary | None) -> Difference:
    """Names are compared as written, so a new Rust hash is no new export."""
    if any(binary and binary.symbols is None for binary in (old, new)):
        return Difference()
    before, after = (
        set(compress(b.symbols.name, b.symbols.exported)) if b and b.symbols else set()
        for b in (old, new)
    )
    added, removed = set(map(demangle, after - before)), set(map(demangle, before - after))
    return Difference(sorted(added - removed), sorted(removed - added))


def dependency_difference(old: Binary | None, new: Binary | None) -> Difference:
    """A new version of a library is the same dependency."""
    before, after = (
        {dependency_key(n): n for n in (b.dependencies if b else ())} for b in (old, new)
    )
    return Difference(
        sorted(name for key, name in after.items() if key not in before),
        sorted(name for key, name in before.items() if key not in after),
    )


def changed_rows(
    old: Binary | None,
    new: Binary | None,
    grouping: Grouping,
    metric: Metric,
    to_open: Callable[[list[Cause]], list[Cause]],
    depth: Depth,
    sections: bool = False,
) -> list[Cause]:
    """The largest change first. Those that `to_open` picks get an origin, and details.

    With `sections`, those are the details of a row that has no owner.
    """
    if metric == FILE_SIZE and old and new and _content(old) == _content(new):
        return []
    from sizeguard.analysis.breakdown.parts_of_row import section_changes
    from sizeguard.analysis.compare.reconcile import Comparison  # which imports numpy
    from sizeguard.analysis.why.origins import Origins

    comparison = Comparison(old, new, grouping, metric)
    origins = Origins(comparison)
    rows = origins.with_uncalled(comparison.rows())
    opened = {}
    chosen = {id(row): row for row in to_open(rows)}
    # The sentence names a part of the standard library, also for a view that opens nothing.
    chosen |= {id(row): row for row in rows[:1] if row.name in RUNTIMES}
    for row in chosen.values():
        details = comparison.details(row, max(depth.details, 1), depth.counted)
        if sections and not details:
            details = section_changes(comparison.old, comparison.new, row)[: depth.details]
        opened[id(row)] = origins.traced(replace(row, details=details))
    return [opened.get(id(row), row) for row in rows]


def with_hint(causes: Sequence[Cause], binary: Binary, artifact: Artifact | None) -> list[Cause]:
    """Give the hint to the first unnamed cause, if those are a good part of the change."""
    unnamed = [cause for cause in causes if _lacks_names(cause, binary)]
    share, total = (sum(abs(cause.delta) for cause in rows) for rows in (unnamed, causes))
    if share <= _WORTH_NAMING * total:
        return list(causes)
    return [replace(c, hint=map_hint(binary, artifact)) if c is unnamed[0] else c for c in causes]


def _lacks_names(cause: Cause, binary: Binary) -> bool:
    if binary.has_all_names:
        return cause.name == UNKNOWN_LIBRARY
    return cause.name in UNKNOWN_OWNERS or 2 * cause.inferred > max(cause.old, cause.new)


def _zero_filled_changes(old: Binary | None, new: Binary | None, detailed: int) -> list[Cause]:
    if old and new and old.sections == new.sections:
        return []
    sides = common_ground(old, new) if old and new else (old, new)
    sections = Counter[str](), Counter[str]()
    symbols = defaultdict[str, list[Counter[str]]](lambda: [Counter(), Counter()])
    for side, binary in enumerate(sides):
        for section in binary.sections if binary else ():
            sections[side][section.name] += section.zero_filled_size
        for symbol in (binary.zero_filled or ()) if binary else ():
            symbols[symbol.section][side][symbol.name] += symbol.size
    rows = []
    for row in differences(*sections, counted=False):
        before, after = symbols[row.name]
        details = differences(before, after, counted=False)[:detailed]
        rows.append(replace(row, details=details).counted_in("memory"))
    return rows


def _content(binary: Binary) -> tuple[object, ...]:
    tables = binary.symbols, binary.pieces, binary.units, binary.libraries, binary.gpu_shares
    return binary.parts, binary.unnamed_functions, binary.source_lines, *tables
