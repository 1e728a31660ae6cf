"""Artifacts as a tree of tiles. A report is the change from nothing."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from sizeguard.analysis.comparison import Comparison
from sizeguard.analysis.pairing import Pair, measured_once, pair_binaries, pair_given, pair_members
from sizeguard.analysis.row_parts import RowParts, row_parts
from sizeguard.analysis.summary import Grouping
from sizeguard.errors import InputError
from sizeguard.output.views.tiles import Tile, leaf, parent, row_tile
from sizeguard.snapshot.model import Artifact, Binary, By, Snapshot
from sizeguard.system.globs import path_matcher

MOST_ITEMS = 15_000  # symbols and files with a tile of their own
_DEEPEST_DIRECTORY = 12


class _Query(NamedTuple):
    by: By  # a treemap's rows are libraries, or else namespaces
    filter: str | None
    glob: str | None
    is_diff: bool


class _BinaryDeltas(NamedTuple):
    name: str
    rows: list[RowParts]
    whole: list[Tile]  # large data, and bytes without an owner


class _ArtifactDeltas(NamedTuple):
    name: str
    lone: bool  # the artifact is the binary itself
    binaries: list[_BinaryDeltas]
    files: list[tuple[str, int]]


def report_tree(
    snapshot: Snapshot,
    filter: str | None = None,
    binary_glob: str | None = None,
    most: int = MOST_ITEMS,
    by: By = "namespace",
) -> Tile:
    """Without a filter or a glob, each artifact's tile has its installed size."""
    binaries = (binary for artifact in snapshot.artifacts for binary in artifact.binaries)
    if binary_glob and not any(map(path_matcher([binary_glob]), (b.path for b in binaries))):
        raise InputError(f"no binary matches {binary_glob}", "leave --binary out to list them")
    return _tree(
        [(None, item) for item in snapshot.artifacts], _Query(by, filter, binary_glob, False), most
    )


def diff_tree(
    old: Snapshot,
    new: Snapshot,
    filter: str | None = None,
    most: int = MOST_ITEMS,
    by: By = "namespace",
) -> Tile:
    return _tree(pair_given(old.artifacts, new.artifacts), _Query(by, filter, None, True), most)


def _tree(pairs: Sequence[Pair[Artifact]], query: _Query, most: int) -> Tile:
    artifacts = [_artifact_deltas(old, new, query) for old, new in pairs]
    floor = _floor(artifacts, most)
    tiles = [_artifact_tile(artifact, floor) for artifact in artifacts]
    return tiles[0] if len(tiles) == 1 else parent("All artifacts", "all", tiles)


def _floor(artifacts: Sequence[_ArtifactDeltas], most: int) -> int:
    """The least area that leaves no more than `most` symbols and files unfolded."""
    areas = [abs(delta) for artifact in artifacts for _, delta in artifact.files]
    rows = (row for artifact in artifacts for binary in artifact.binaries for row in binary.rows)
    areas += [abs(delta) for row in rows for delta in row.deltas()]
    return sorted(areas, reverse=True)[most] + 1 if len(areas) > most else 0


def _artifact_deltas(old: Artifact | None, new: Artifact | None, query: _Query) -> _ArtifactDeltas:
    latest = new or old
    assert latest is not None
    is_chosen = path_matcher([query.glob]) if query.glob else None
    binaries, files = [], []
    members = pair_members(old, new)
    slices = pair_binaries(old, new, members)
    paths = Counter(binary.path for before, after in slices if (binary := after or before))
    for before, after in slices:
        binary = after or before
        assert binary is not None
        if is_chosen is None or is_chosen(binary.path):
            name = f"{binary.path} ({binary.arch})" if paths[binary.path] > 1 else binary.path
            binaries.append(_binary_deltas(name, before, after, query))
    if not (query.filter or query.glob):
        as_files = measured_once(old, new, members)
        old_rest, new_rest = _outside_binaries(old, as_files), _outside_binaries(new, as_files)
        for was, now in members:
            delta = (new_rest[now.path] if now else 0) - (old_rest[was.path] if was else 0)
            if was:
                old_rest[was.path] = 0  # an archive can hold a path twice
            if now:
                new_rest[now.path] = 0
            if delta and (member := now or was):
                files.append((member.path + " [container]" * (member.path in paths), delta))
    return _ArtifactDeltas(latest.name, latest.kind == "binary", binaries, files)


def _outside_binaries(artifact: Artifact | None, as_files: Container[str]) -> Counter[str]:
    """By path: all of a data file, and the header and padding around a fat file's slices."""
    sizes: Counter[str] = Counter()
    for member in artifact.members if artifact else ():
        sizes[member.path] += member.size
    for binary in artifact.binaries if artifact else ():
        if binary.path not in as_files:
            sizes[binary.path] -= binary.metrics.file_size
    return sizes


def _binary_deltas(
    name: str, old: Binary | None, new: Binary | None, query: _Query
) -> _BinaryDeltas:
    grouping = Grouping("library" if query.by == "library" else "namespace", query.filter)
    comparison = Comparison(old, new, grouping, libraries=query.is_diff)
    if not comparison.has_symbols:
        classes = [] if query.filter else comparison.rows()
        return _BinaryDeltas(name, [], [leaf(f"[{c.name}]", "unnamed", c.delta) for c in classes])
    rows = comparison.rows()
    whole = [leaf(row.name, "data", row.delta) for row in comparison.large_data]
    whole += [leaf(row.name, "unnamed", row.delta) for row in rows if not row.named]
    return _BinaryDeltas(name, list(row_parts(comparison, rows)), whole)


def _artifact_tile(artifact: _ArtifactDeltas, floor: int) -> Tile:
    tiles = [_binary_tile(binary, floor) for binary in artifact.binaries]
    if artifact.lone and len(tiles) == 1 and not artifact.files:
        return tiles[0]
    files = parent("Other files", "directory", _file_tiles(artifact.files, floor), floor)
    return parent(artifact.name, "artifact", [*tiles, files])


def _binary_tile(binary: _BinaryDeltas, floor: int) -> Tile:
    named = parent(binary.name, "binary", (row_tile(row, floor) for row in binary.rows), floor)
    # Unnamed bytes are never folded in with symbols.
    return parent(binary.name, "binary", [*named.children, *binary.whole])


def _file_tiles(files: Sequence[tuple[str, int]], floor: int, depth: int = 0) -> Iterator[Tile]:
    directories = defaultdict(list)
    for path, delta in files:
        first, slash, rest = path.partition("/")
        if slash and depth < _DEEPEST_DIRECTORY:
            directories[first + slash].append((rest, delta))
        else:
            yield leaf(path, "file", delta)
    for name, inside in directories.items():
        tile = parent(name, "directory", _file_tiles(inside, floor, depth + 1), floor)
        if len(tile.children) == 1 and tile.children[0].kind != "folded":  # a chain is one tile
            (only,) = tile.children
            tile = Tile(name + only.name, only.kind, only.grown, only.shrunk, only.children)
        yield tile
