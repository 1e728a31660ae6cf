"""The pages of `report --format html` and `diff --format html`."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from sizeguard.analysis.compare.result import Diff, change
from sizeguard.analysis.pairing.members import pair_given
from sizeguard.output.document import plain_text
from sizeguard.output.pages.shell import page
from sizeguard.output.views.common.changes import component_lists
from sizeguard.output.views.common.sentence import moved, why
from sizeguard.output.views.diff.artifacts import largest_change
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree
from sizeguard.output.views.treemap.tiles import Tile
from sizeguard.snapshot.model import Artifact, By, Snapshot
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.wording import counted, short_size


class _Treemap(Struct, frozen=True, rename="camel", kw_only=True):
    opening: str  # what happened, how much and why; the page adds links to the largest tiles
    facts: list[str]
    warnings: list[str]
    dependencies: list[tuple[str, list[str]]] = []
    is_diff: bool
    is_packed: bool  # download and installed bytes differ, so each figure says which it is
    runtimes: Sequence[str] = RUNTIMES
    tiles: bytes  # the root's JSON, deflated


def report_page(
    snapshot: Snapshot, filter: str | None, binary_glob: str | None, by: By = "namespace"
) -> str:
    download, installed = _totals(snapshot.artifacts)
    size = short_size(download)
    if installed != download:
        size += f" to download and {short_size(installed)} installed"
    name, subject = _name(snapshot), _subject(snapshot)
    treemap = _Treemap(
        opening=f"{subject} {'is' if len(snapshot.artifacts) == 1 else 'are'} {size}.",
        facts=[*([name] if name != subject else []), *_restrictions(filter, binary_glob)],
        warnings=[f"not measured: {problem.message}" for problem in snapshot.errors],
        is_diff=False,
        is_packed=installed != download,
        tiles=_packed(report_tree(snapshot, filter, binary_glob, by)),
    )
    return page(f"Size of {name}", "treemap", treemap, charts=False)


def diff_page(old: Snapshot, new: Snapshot, result: Diff) -> str:
    sides = ([item for item in side if item] for side in zip(*pair_given(old, new), strict=True))
    download, installed = zip(*map(_totals, sides), strict=True)
    size, totals = moved(change(*download)), [_span("Size", *download)]
    if is_packed := installed != download:
        size += " to download"
        totals = [_span("Download", *download), _span("Installed", *installed)]
    first = result.artifacts[0]
    said = largest_change(first) if result.artifacts[1:] else why(first.summary)
    treemap = _Treemap(
        opening=plain_text((f"{_subject(new)} {size}", *said, ".")),
        facts=[f"Compared with {_name(old)}", *totals, *_restrictions(result.filter, None)],
        warnings=result.warnings,
        dependencies=[] if result.filter else _dependencies(result),
        is_diff=True,
        is_packed=is_packed,
        tiles=_packed(diff_tree(old, new, result.filter, result.by)),
    )
    return page(f"Size change of {_name(new)}", "treemap", treemap, charts=False)


def _packed(root: Tile) -> bytes:
    return zlib.compress(msgspec.json.encode(root))


def _name(snapshot: Snapshot) -> str:
    artifacts = snapshot.artifacts
    return artifacts[0].name if len(artifacts) == 1 else counted(len(artifacts), "artifact")


def _subject(snapshot: Snapshot) -> str:
    name = _name(snapshot)
    return " ".join(name.split("-")[:2]) if name.endswith(".whl") else name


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
