"""The pages of `report --format html` and `diff --format html`."""

from msgspec import Struct

from sizeguard.output.pages.shell import page
from sizeguard.output.views.tiles import Tile
from sizeguard.output.views.treemap import diff_tree, report_tree
from sizeguard.snapshot.model import By, Snapshot
from sizeguard.system.wording import counted, short_size


class _Treemap(Struct, frozen=True, rename="camel"):
    title: str
    facts: list[str]
    warnings: list[str]
    is_diff: bool
    root: Tile


def report_page(
    snapshot: Snapshot, filter: str | None, binary_glob: str | None, by: By = "namespace"
) -> str:
    root = report_tree(snapshot, filter, binary_glob, by=by)
    packed, installed = _totals(snapshot)
    binaries = sum(len(artifact.binaries) for artifact in snapshot.artifacts)
    facts = [f"{short_size(packed)} file size"]
    if installed != packed:
        facts += [f"{short_size(installed)} installed", counted(binaries, "binary", "binaries")]
    facts += _restrictions(filter, binary_glob)
    warnings = [f"not measured: {problem.message}" for problem in snapshot.errors]
    return _page(_Treemap(_name(snapshot), facts, warnings, False, root))


def diff_page(
    old: Snapshot, new: Snapshot, filter: str | None, warnings: list[str], by: By = "namespace"
) -> str:
    (old_packed, old_installed), (packed, installed) = _totals(old), _totals(new)
    facts = [f"Compared with {_name(old)}", _change("File size", old_packed, packed)]
    if (old_installed, installed) != (old_packed, packed):
        facts.append(_change("Installed", old_installed, installed))
    facts += _restrictions(filter, None)
    return _page(_Treemap(_name(new), facts, warnings, True, diff_tree(old, new, filter, by=by)))


def _page(treemap: _Treemap) -> str:
    kind = "Size change" if treemap.is_diff else "Size"
    return page(f"{kind} of {treemap.title}", "treemap", treemap)


def _name(snapshot: Snapshot) -> str:
    artifacts = snapshot.artifacts
    return artifacts[0].name if len(artifacts) == 1 else counted(len(artifacts), "artifact")


def _totals(snapshot: Snapshot) -> tuple[int, int]:
    metrics = [artifact.metrics for artifact in snapshot.artifacts]
    return sum(m.file_size for m in metrics), sum(m.installed_size for m in metrics)


def _change(what: str, old: int, new: int) -> str:
    return f"{what} {short_size(old)} → {short_size(new)} ({new - old:+,} bytes)"


def _restrictions(filter: str | None, binary_glob: str | None) -> list[str]:
    patterns = {"symbols": filter, "binaries": binary_glob}
    return [f"Only {what} that match {pattern}" for what, pattern in patterns.items() if pattern]
