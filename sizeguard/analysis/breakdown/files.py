"""Where the weight of an artifact's files lies: by distribution, directory and file type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from sizeguard.snapshot.model import (
    Artifact,
    ArtifactMetrics,
    Contents,
    FileGroup,
    Member,
    Snapshot,
    is_bytecode,
)
from sizeguard.system.grouping import grouped

ZIP_OVERHEAD = "[zip overhead]"
BYTECODE, NO_DISTRIBUTION = "[bytecode]", "[no distribution]"
NO_SUFFIX = "no suffix"
# A directory is opened up while it holds a large share, and so does one of its subdirectories.
_LARGE_SHARE = 0.2
_DEEPEST = 12
_KIND_NAMES = {"static_library": "static libraries", "debug": "debug files"}


class Place(NamedTuple):
    """A distribution, a binary, a folder of other files, a type of file, or a zip's headers."""

    name: str
    files: Sequence[Member]
    installed: int
    download: int | None  # None where the archive does not tell

    @property
    def weight(self) -> int:
        return self.installed if self.download is None else self.download


def places_in(artifact: Artifact) -> list[Place]:
    """The heaviest first. In a zip they add up to the download, and elsewhere to the files."""
    if artifact.distributions is None:
        places = places_of(artifact.members)
    else:
        places = list(starmap(_place, by_distribution(artifact).items()))
    if (overhead := zip_overhead(artifact)) is not None:
        places.append(Place(ZIP_OVERHEAD, [], 0, overhead))
    return _heaviest_first(places)


def places_of(members: Sequence[Member]) -> list[Place]:
    """Each binary, and each folder of other files."""
    files = [member for member in members if member.kind != "binary"]
    places = [_place(m.path, [m]) for m in members if m.kind == "binary"]
    for name, inside in by_directory(files):
        places.append(_place(name if inside[1:] else inside[0].path, inside))
    return _heaviest_first(places)


def by_distribution(artifact: Artifact) -> dict[str, list[Member]]:
    """Every member once: under its distribution's name, as bytecode, or as having no owner."""
    owners = {index: item.name for item in artifact.distributions or () for index in item.files}
    rows = defaultdict(list)
    for index, member in enumerate(artifact.members):
        name = owners.get(index) or (BYTECODE if is_bytecode(member.path) else NO_DISTRIBUTION)
        rows[name].append(member)
    return dict(rows)


def other_files(snapshot: Snapshot) -> list[Member]:
    """Those of the given folders that are neither artifacts nor second names of one."""
    files = (file for file in snapshot.passed_over if file.kind != "link")
    return [Member(file.path, "data", file.size, None, None) for file in files]


def as_folder(name: str, files: Sequence[Member]) -> Artifact:
    """Loose files as one artifact, to be limited and compared like those of an archive."""
    size = sum(file.size for file in files)
    metrics = ArtifactMetrics(size, size, len(files))
    return Artifact(name=name, kind="directory", metrics=metrics, binaries=[], members=[*files])


def zip_overhead(artifact: Artifact) -> int | None:
    """The headers and the directory. None unless the download can be divided among the files."""
    packed = [member.compressed_size for member in artifact.members]
    if not packed or None in packed:
        return None
    return artifact.metrics.file_size - sum(size or 0 for size in packed)


def types_of(files: Iterable[Member]) -> list[Place]:
    return _heaviest_first(_place(name, alike) for name, alike in grouped(files, _type).items())


def folder_with_most(artifact: Artifact, place: Place, total: int) -> Place:
    """The innermost folder around a place that holds over half of `total`, or else the place.

    The package's own folder does not count, as it holds everything.
    """
    parts = place.name.split("/")[:-1]
    for depth in range(len(parts) if 2 * place.weight <= total else 0, 1, -1):
        name = "/".join(parts[:depth]) + "/"
        folder = _place(name, [m for m in artifact.members if m.path.startswith(name)])
        if 2 * folder.weight > total:
            return folder
    return place


def _place(name: str, files: list[Member]) -> Place:
    packed = [member.compressed_size for member in files if member.compressed_size is not None]
    return Place(name, files, _size(files), sum(packed) if packed else None)


def _type(member: Member) -> str:
    return _KIND_NAMES.get(member.kind) or suffix_of(member.path)


def _heaviest_first(places: Iterable[Place]) -> list[Place]:
    return sorted(places, key=lambda place: (-place.weight, place.name))


def contents_of(members: Sequence[Member]) -> Contents:
    def stored(places: Iterable[Place]) -> list[FileGroup]:
        groups = (FileGroup(p.name, p.installed, p.download, len(p.files)) for p in places)
        return sorted(groups, key=lambda group: (-group.size, group.name))

    files = [member for member in members if member.kind != "binary"]
    return Contents(stored(starmap(_place, by_directory(files))), stored(types_of(files)))


def by_directory(files: list[Member]) -> Iterator[tuple[str, list[Member]]]:
    """`a/` holds all that is below it, and `a/*` only the files directly in it."""
    return _directories("", files, _size(files))


def _directories(
    prefix: str, files: list[Member], total: int
) -> Iterator[tuple[str, list[Member]]]:
    children = defaultdict(list)
    for member in files:
        name, slash, _ = member.path[len(prefix) :].partition("/")
        children[name + slash if slash else ""].append(member)
    size = _size(files)
    largest = max((_size(inside) for name, inside in children.items() if name), default=0)
    spread_out = size <= total * _LARGE_SHARE or largest <= size * _LARGE_SHARE
    if prefix and (spread_out or prefix.count("/") > _DEEPEST):
        yield prefix, files
        return
    for name, inside in children.items():
        if name:
            yield from _directories(prefix + name, inside, total)
        else:
            yield prefix + "*", inside


def suffix_of(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return f".{suffix.lower()}" if stem else NO_SUFFIX


def pattern_of(suffix: str) -> str:
    return suffix if suffix == NO_SUFFIX else f"*{suffix}"


def _size(files: list[Member]) -> int:
    return sum(member.size for member in files)
