"""Which broken limits share a cause, and what changed apart from those causes."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.compare.compression import COMPRESSION
from sizeguard.analysis.compare.result import Cause
from sizeguard.output.views.check.cause_tree import CauseTree, Node, Sighting, file_key
from sizeguard.output.views.check.entries import DOWNLOAD, INSTALLED, Entry, Flagged, with_status
from sizeguard.output.views.common.document import Line, Span, Toned, listed
from sizeguard.output.views.common.notes import MAP_HINT
from sizeguard.system.grouping import grouped

_WHOLE_FILE = ("file_size", "installed_size", "compressed_size")


class Incident:
    """Broken limits and the causes that they share. The first limit is the most telling."""

    def __init__(self, broken: list[Flagged]) -> None:
        self.broken = sorted(broken, key=_widest_first)
        self.causes = CauseTree(self.broken[0].finding.causes_are_changes)
        for item in self.broken:
            _add_finding(self.causes, item)

    @property
    def title(self) -> tuple[Span, ...]:
        return self.causes.title("What grew" if self.causes.compared else "The largest parts")


def incidents(checked: Sequence[Entry]) -> list[Incident]:
    """All failures, those with a cause first."""
    broken = with_status(checked, "fail")
    keys = [_keys(item) for item in broken]
    joined: dict[object, object] = {}  # each key points to another of its group, or to itself

    def group_of(key: object) -> object:
        while joined.setdefault(key, key) != key:
            joined[key] = joined[joined[key]]
            key = joined[key]
        return key

    for first, *others in keys:
        for key in others:
            joined[group_of(key)] = group_of(first)
    groups = grouped(range(len(broken)), lambda index: group_of(keys[index][0]))
    found = [Incident([broken[index] for index in group]) for group in groups.values()]
    return sorted(found, key=lambda incident: _widest_first(incident.broken[0]))


def _widest_first(item: Flagged) -> tuple[bool, bool, bool, bool, int, int]:
    finding = item.finding
    moved = abs(item.entry.overview.file_size_delta or 0)
    return (
        not finding.causes,
        not finding.causes_are_changes,
        finding.binary is not None,
        finding.metric != "file_size",
        -moved,
        finding.line,
    )


def _keys(item: Flagged) -> list[object]:
    """Limits have a cause in common if they share a file, or what leads inside their binaries."""
    finding = item.finding
    if not finding.causes:
        return [finding.rule]
    if path := binary_of(item):
        names = [file_key(path), finding.causes[0].name]
    else:
        names = [file_key(cause.name) for cause in finding.causes]
    return [(finding.causes_are_changes, name) for name in names]


def binary_of(item: Flagged) -> str | None:
    """The binary whose parts the causes are. None if they are files."""
    is_whole = item.entry.is_lone_binary and item.finding.metric != "file_count"
    return item.finding.binary or (item.entry.overview.name if is_whole else None)


def measure_of_causes(item: Flagged) -> str:
    entry, finding = item
    if finding.metric not in _WHOLE_FILE:
        return finding.metric or ""
    is_download = item.measure == DOWNLOAD and entry.has_download_causes(finding.causes_are_changes)
    return DOWNLOAD if is_download else unpacked(entry)


def unpacked(entry: Entry) -> str:
    return INSTALLED if entry.is_archive else ""


def _add_finding(tree: CauseTree, item: Flagged) -> None:
    entry, finding = item
    measure = measure_of_causes(item)
    if path := binary_of(item):
        _add_parts(tree, path, entry, finding.causes, measure)
        return
    # Under a file a part has lost its note and its own parts, which the overview still has.
    whole = {(c.name, c.delta): c for binary in entry.overview.binaries for c in binary.causes}
    for cause in finding.causes:
        _add_file(tree, entry, cause, measure)
        parts = [whole.get((row.name, row.delta), row) for row in cause.details]
        _add_parts(tree, cause.name, entry, parts, unpacked(entry))


def _add_file(tree: CauseTree, entry: Entry, cause: Cause, measure: str) -> None:
    node, row = tree.file(cause.name, entry), replace(cause, details=[])
    node.add(Sighting(entry, row, measure))
    if measure == DOWNLOAD and cause.name not in (COMPRESSION, ZIP_OVERHEAD):
        # Only the delta of such a row is in download bytes.
        node.add(Sighting(entry, replace(row, delta=cause.new - cause.old), INSTALLED))
    tree.hints += filter(None, [cause.hint])


def _add_parts(
    tree: CauseTree, path: str, entry: Entry, rows: Sequence[Cause], measure: str
) -> None:
    for row in rows:
        tree.file(path, entry).within(row.name).add(Sighting(entry, row, measure))
        if isinstance(row, Cause) and row.hint:
            tree.hints.append(row.hint)


def changes_of(checked: Sequence[Entry], told: Sequence[CauseTree] = ()) -> CauseTree:
    """The largest changes since the baseline, but for those in `told`."""
    tree = CauseTree(compared=True)
    for entry in checked:
        if entry.has_changed:
            _add_overview(tree, entry)
    for other in told:
        if other.compared:
            _remove(tree.root, other.root)
    return tree


def _add_overview(tree: CauseTree, entry: Entry) -> None:
    item, measure = entry.overview, unpacked(entry)
    for cause in item.download or ():
        _add_file(tree, entry, cause, DOWNLOAD)
    denied = {name for finding in entry.findings for name in finding.offenders}
    for binary in item.binaries:
        _add_parts(tree, binary.path, entry, binary.causes, measure)
        if binary.delta and not (entry.is_lone_binary and binary.causes):
            row = Cause(name=binary.path, old=0, new=0, delta=binary.delta)
            tree.file(binary.path, entry).add(Sighting(entry, row, measure))
        if needs := [name for name in binary.new_dependencies if name not in denied]:
            node = tree.file(binary.path, entry)
            node.needs = list(dict.fromkeys(node.needs + needs))
    shown = [cause.name for cause in item.download or ()]
    for cause in item.files:
        # Download and installed bytes may open a folder to different depths.
        if not any(name.startswith(cause.name) or cause.name.startswith(name) for name in shown):
            _add_file(tree, entry, cause, measure)


def _remove(parent: Node, told: Node) -> None:
    for key in parent.inside.keys() & told.inside.keys():
        node, other = parent.inside[key], told.inside[key]
        seen = {sighting.entry for sighting in other.sightings}
        node.sightings = [sighting for sighting in node.sightings if sighting.entry not in seen]
        _remove(node, other)
        if not (node.sightings or node.inside or node.needs):
            del parent.inside[key]


def names_hint(trees: Iterable[CauseTree]) -> Iterator[Line]:
    hints = dict.fromkeys(hint for tree in trees for hint in tree.hints)
    if flags := [hint.removeprefix(MAP_HINT) for hint in hints if hint.startswith(MAP_HINT)]:
        yield Line((Toned(f"For names, {MAP_HINT}", "dim"), *listed(flags, 3), "."))
