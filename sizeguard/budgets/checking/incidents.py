"""Which broken limits share a cause, and what changed apart from those causes.

The causes of many limits and platforms are joined, so that each is told once.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import asdict, replace

from sizeguard.analysis.compare.result import INSTALLED, Cause
from sizeguard.analysis.pairing.names import on_any_platform
from sizeguard.budgets.checking.entries import Entry, Flagged, with_status
from sizeguard.system.grouping import grouped


class Sighting(NamedTuple):
    """A cause in one artifact."""

    entry: Entry
    cause: Cause

    @property
    def measure(self) -> str:
        """Its unit, unless that is simply the size of a file that is not packed."""
        return "" if self.cause.unit == INSTALLED and not self.entry.is_archive else self.cause.unit


@dataclass
class Node:
    """One cause, wherever it was seen."""

    names: list[str] = field(default_factory=list)  # a binary has one for each platform
    sightings: list[Sighting] = field(default_factory=list)
    inside: "dict[str, Node]" = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)  # new dependencies

    def within(self, name: str, key: str | None = None) -> "Node":
        node = self.inside.setdefault(key or name, Node())
        if name not in node.names:
            node.names.append(name)
        return node

    def all_sightings(self) -> list[Sighting]:
        return self.sightings + [s for node in self.inside.values() for s in node.sightings]


class JoinedCauses:
    """The upper level holds files and folders, and the lower one what is inside a binary."""

    def __init__(self, compared: bool) -> None:
        self.compared = compared  # else its rows are the largest parts, not changes
        self.root = Node()
        self.hints: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.root.inside)

    def file(self, path: str, entry: Entry) -> Node:
        """A platform that shrank does not share its rows with those that grew."""
        way = "down" if self.compared and entry.has_shrunk else "up"
        return self.root.within(path, f"{way} {on_any_platform(path)}")

    def add_file(self, entry: Entry, cause: Cause) -> None:
        node, bare = self.file(cause.name, entry), replace(cause, details=[])
        node.sightings.append(Sighting(entry, bare))
        if cause.installed:
            installed = replace(bare, unit=INSTALLED, **asdict(cause.installed))
            node.sightings.append(Sighting(entry, installed))
        self.hints += filter(None, [cause.hint])
        self.add_parts(cause.name, entry, cause.details)

    def add_parts(self, path: str, entry: Entry, parts: Iterable[Cause]) -> None:
        for part in parts:
            self.file(path, entry).within(part.name).sightings.append(Sighting(entry, part))
            self.hints += filter(None, [part.hint])


class Incident:
    """Broken limits and the causes that they share. The first limit is the most telling."""

    def __init__(self, broken: list[Flagged]) -> None:
        self.broken = sorted(broken, key=_widest_first)
        self.causes = JoinedCauses(self.broken[0].finding.causes_are_changes)
        for item in self.broken:
            if path := _binary_of(item):
                self.causes.add_parts(path, item.entry, item.finding.causes)
            else:
                for cause in item.finding.causes:
                    self.causes.add_file(item.entry, cause)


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


def _widest_first(item: Flagged) -> tuple[bool, bool, bool, bool, int, float, int]:
    finding = item.finding
    moved = abs(item.entry.overview.file_size_delta or 0)
    return (
        not finding.causes,
        not finding.causes_are_changes,
        finding.binary is not None,
        finding.metric != "file_size",
        -moved,
        -abs(finding.growth) if finding.unit == "bytes" else 0,
        finding.line,
    )


def _keys(item: Flagged) -> list[object]:
    """Limits have a cause in common if they share a file, or what leads inside their binaries."""
    finding = item.finding
    if not finding.causes:
        return [finding.rule]
    if path := _binary_of(item):
        names = [on_any_platform(path), finding.causes[0].name]
    else:
        names = [on_any_platform(cause.name) for cause in finding.causes]
    return [(finding.causes_are_changes, name) for name in names]


def _binary_of(item: Flagged) -> str | None:
    """The binary whose parts the causes are. None if they are files."""
    are_files = any(
        cause.kind in ("distribution", "files", "binary") for cause in item.finding.causes
    )
    return None if are_files else item.finding.binary or item.entry.overview.name


def changes_of(checked: Sequence[Entry], told: Sequence[JoinedCauses] = ()) -> JoinedCauses:
    """The largest changes since the baseline, but for those in `told`."""
    tree = JoinedCauses(compared=True)
    for entry in checked:
        if entry.has_changed:
            _add_overview(tree, entry)
    for other in told:
        if other.compared:
            _remove(tree.root, other.root)
    return tree


def _add_overview(tree: JoinedCauses, entry: Entry) -> None:
    item = entry.overview
    for cause in item.download or ():
        tree.add_file(entry, cause)
    denied = {name for finding in entry.findings for name in finding.offenders}
    is_by_distribution = any(cause.kind == "distribution" for cause in item.files)
    deltas: Counter[str] = Counter()  # a universal binary has one for each slice
    for binary in item.binaries:
        tree.add_parts(binary.path, entry, binary.causes)
        if binary.delta and not is_by_distribution and not (entry.is_lone_binary and binary.causes):
            deltas[binary.path] += binary.delta
        if needs := [name for name in binary.new_dependencies if name not in denied]:
            node = tree.file(binary.path, entry)
            node.needs = list(dict.fromkeys(node.needs + needs))
    shown = [cause.name for cause in item.download or ()]
    for cause in item.files:
        # Download and installed bytes may open a folder to different depths.
        if not any(name.startswith(cause.name) or cause.name.startswith(name) for name in shown):
            tree.add_file(entry, cause)
    for path, delta in deltas.items():
        told = tree.file(path, entry).sightings
        if not any(seen.entry is entry and seen.cause.unit == INSTALLED for seen in told):
            tree.add_file(entry, Cause(name=path, old=0, new=0, delta=delta))


def _remove(parent: Node, told: Node) -> None:
    for key in parent.inside.keys() & told.inside.keys():
        node, other = parent.inside[key], told.inside[key]
        seen = {sighting.entry for sighting in other.sightings}
        node.sightings = [sighting for sighting in node.sightings if sighting.entry not in seen]
        _remove(node, other)
        if not (node.sightings or node.inside or node.needs):
            del parent.inside[key]
