"""The pages of `report --format html` and `diff --format html`.

They lay out their own tiles, as buttons. Plotly's treemap cannot be used by keyboard, and its
script would add 4.5 MiB to every page.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from sizeguard.analysis.breakdown.dimensions import Grouping, drawn_by
from sizeguard.analysis.causes.overview import title_of
from sizeguard.analysis.compare.result import Diff
from sizeguard.analysis.pairing.members import pair_given
from sizeguard.output.document import names_apart
from sizeguard.output.pages.shell import packed, page
from sizeguard.output.views.common.changes import component_lists
from sizeguard.output.views.common.sentence import rows_by_words, untold
from sizeguard.output.views.diff import artifacts as diff_view
from sizeguard.output.views.report import artifacts as report_view
from sizeguard.output.views.report.binary import Page
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree
from sizeguard.snapshot.model import Artifact, By, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size


class _Treemap(Struct, frozen=True, rename="camel", kw_only=True):
    sentences: list[list[str]]  # the terminal's, each as words and names in turns
    facts: list[str]
    warnings: list[str]
    dependencies: list[tuple[str, list[str]]] = []
    is_diff: bool
    is_packed: bool  # download and installed bytes differ, so each figure says which it is
    by: By
    aliases: dict[str, list[str]]  # the terminal's other names for tiles
    runtimes: Sequence[str] = RUNTIMES
    tiles: bytes  # the root's JSON, deflated


def report_page(
    snapshot: Snapshot,
    filter: str | None,
    binary_glob: str | None,
    by: By = "namespace",
    buckets: BucketRules = DEFAULT_BUCKETS,
) -> str:
    download, installed = _totals(snapshot.artifacts)
    said = report_view.opening(snapshot, Page(1, Grouping(by, filter, buckets)), binary_glob)
    treemap = _Treemap(
        sentences=list(map(names_apart, said[:2])),
        facts=_restrictions(filter, binary_glob),
        warnings=[f"not measured: {problem.message}" for problem in snapshot.errors],
        is_diff=False,
        is_packed=installed != download,
        by=drawn_by(by),
        aliases=rows_by_words() | _titles(snapshot),
        tiles=packed(report_tree(snapshot, filter, binary_glob, by, buckets)),
    )
    return page(f"Size of {_name(snapshot)}", "treemap", treemap, charts=False)


def diff_page(
    old: Snapshot, new: Snapshot, result: Diff, buckets: BucketRules = DEFAULT_BUCKETS
) -> str:
    sides = ([item for item in side if item] for side in zip(*pair_given(old, new), strict=True))
    download, installed = zip(*map(_totals, sides), strict=True)
    totals = [_span("Size", *download)]
    if is_packed := installed != download:
        totals = [_span("Download", *download), _span("Installed", *installed)]
    compared = " → ".join(dict.fromkeys(map(_name, (old, new))))
    treemap = _Treemap(
        sentences=[names_apart(diff_view.opening(result))],
        facts=[compared, *totals, *_restrictions(result.filter, None)],
        warnings=untold(result.warnings, (artifact.summary for artifact in result.artifacts)),
        dependencies=[] if result.filter else _dependencies(result),
        is_diff=True,
        is_packed=is_packed,
        by=drawn_by(result.by),
        aliases=rows_by_words() | _titles(new) | _old_names(result),
        tiles=packed(diff_tree(old, new, result.filter, result.by, buckets)),
    )
    return page(f"Size change of {_name(new)}", "treemap", treemap, charts=False)


def _titles(snapshot: Snapshot) -> dict[str, list[str]]:
    """As a check calls them."""
    alike = grouped(snapshot.artifacts, title_of)
    return {title: [artifact.name for artifact in found] for title, found in alike.items()}


def _old_names(result: Diff) -> dict[str, list[str]]:
    names = {a.old_name: [a.name] for a in result.artifacts if a.old_name}
    members = (member for artifact in result.artifacts for member in artifact.members)
    return names | {m.old_path: [m.path] for m in members if m.old_path and m.delta}


def _name(snapshot: Snapshot) -> str:
    artifacts = snapshot.artifacts
    return artifacts[0].name if len(artifacts) == 1 else counted(len(artifacts), "artifact")


def _totals(artifacts: list[Artifact]) -> tuple[int, int]:
    metrics = [artifact.metrics for artifact in artifacts]
    return sum(m.file_size for m in metrics), sum(m.installed_size for m in metrics)


def _span(what: str, old: int, new: int) -> str:
    return f"{what} {short_size(old)} → {short_size(new)} ({new - old:+,} bytes)"


def _restrictions(filter: str | None, binary_glob: str | None) -> list[str]:
    patterns = {"symbols": filter, "binaries": binary_glob}
    return [
        f"The map has only {what} that match {pattern}"
        for what, pattern in patterns.items()
        if pattern
    ]


def _dependencies(result: Diff) -> list[tuple[str, list[str]]]:
    """Under a heading for each kind of change, and once however many binaries have it."""
    lists: dict[str, set[str]] = defaultdict(set)
    for binary in (binary for artifact in result.artifacts for binary in artifact.binaries):
        if binary.status == "changed":  # all that a new binary loads would be listed as new
            lists["Now loads"].update(binary.dependencies.added)
            lists["No longer loads"].update(binary.dependencies.removed)
        for heading, names in component_lists(binary.components).items():
            lists[heading].update(names)
    return [(heading, sorted(names)) for heading, names in lists.items() if names]
