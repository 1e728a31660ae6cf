"""Artifacts as a tree of tiles. A report is the change from nothing."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import BY_LIBRARY, Grouping, drawn_by
from sizeguard.analysis.breakdown.labels import OWNERLESS
from sizeguard.analysis.breakdown.summary import chosen_binaries
from sizeguard.analysis.compare.distributions import have_distributions, pairs_by_distribution
from sizeguard.analysis.compare.reconcile import Comparison
from sizeguard.analysis.compare.row_parts import (
    DEEPEST,
    SizeChange,
    builds_with,
    large_data_by_user,
    row_parts,
)
from sizeguard.analysis.pairing.members import (
    Pair,
    latest_of,
    pair_binaries,
    pair_given,
    pair_members,
)
from sizeguard.output.views.treemap.divisions import with_download, with_groupings
from sizeguard.output.views.treemap.tiles import Kind, Tile, leaf, parent, row_tile, with_data
from sizeguard.snapshot.knowledge import measured_once
from sizeguard.snapshot.model import Artifact, Binary, By, Member, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.system.globs import path_matcher


class _Query(NamedTuple):
    grouping: Grouping
    glob: str | None
    is_diff: bool


def report_tree(
    snapshot: Snapshot,
    filter: str | None = None,
    binary_glob: str | None = None,
    by: By = "namespace",
    buckets: BucketRules = DEFAULT_BUCKETS,
) -> Tile:
    """Without a filter or a glob, each artifact's tile has its installed size."""
    chosen_binaries(snapshot, binary_glob)  # raises if the glob matches none
    pairs = [(None, item) for item in snapshot.artifacts]
    return _tree(pairs, _Query(Grouping(by, filter, buckets), binary_glob, False))


def diff_tree(
    old: Snapshot,
    new: Snapshot,
    filter: str | None = None,
    by: By = "namespace",
    buckets: BucketRules = DEFAULT_BUCKETS,
) -> Tile:
    return _tree(pair_given(old, new), _Query(Grouping(by, filter, buckets), None, True))


def _tree(pairs: Sequence[Pair[Artifact]], query: _Query) -> Tile:
    tiles = [_artifact_tile(old, new, query) for old, new in pairs]
    if not (query.grouping.filter or query.glob):
        tiles = [with_download(tile, *pair) for tile, pair in zip(tiles, pairs, strict=True)]
    return tiles[0] if len(tiles) == 1 else parent("All artifacts", "all", tiles)


def _artifact_tile(old: Artifact | None, new: Artifact | None, query: _Query) -> Tile:
    latest, members = latest_of((old, new)), pair_members(old, new).pairs
    builds = builds_with(old, new)
    if not have_distributions(old, new):
        tiles, files = _parts(old, new, members, query)
        if latest.kind == "binary" and len(tiles) == 1 and not files.area:
            return replace(tiles[0], name=latest.name)
        return parent(latest.name, "artifact", [*tiles, files], builds)
    rows = []
    for name, change, own in pairs_by_distribution(old, new, members):
        tiles, files = _parts(_with_only(old, own, 0), _with_only(new, own, 1), own, query)
        versions = dict.fromkeys(filter(None, (change.old, change.new) if change else ()))
        title = f"{name} {' → '.join(versions)}".strip()
        rows.append(parent(title, "distribution", [*tiles, files] if tiles else files.children))
    return parent(latest.name, "artifact", rows, builds)


def _with_only(
    artifact: Artifact | None, members: Sequence[Pair[Member]], side: int
) -> Artifact | None:
    kept = [member for pair in members if (member := pair[side])]
    paths = {member.path for member in kept}
    return artifact and replace(
        artifact, members=kept, binaries=[b for b in artifact.binaries if b.path in paths]
    )


def _parts(
    old: Artifact | None, new: Artifact | None, members: Sequence[Pair[Member]], query: _Query
) -> tuple[list[Tile], Tile]:
    """The binaries, and the other files."""
    tiles, is_chosen = [], path_matcher([query.glob or "*"])
    slices = pair_binaries(old, new, members)
    paths = Counter(latest_of(pair).path for pair in slices)
    for before, after in slices:
        binary = latest_of((before, after))
        if is_chosen(binary.path):
            name = f"{binary.path} ({binary.arch})" if paths[binary.path] > 1 else binary.path
            rows = _row_tiles(before, after, query)
            tile = parent(name, "binary", rows, builds_with(before, after))
            tiles.append(with_groupings(tile, before, after, query.grouping))
    rest = [] if query.grouping.filter or query.glob else list(_files(old, new, members, paths))
    return tiles, parent("Other files", "directory", _file_tiles(rest))


def _row_tiles(old: Binary | None, new: Binary | None, query: _Query) -> list[Tile]:
    """The rows of the text report or diff."""
    grouping = replace(query.grouping, by=drawn_by(query.grouping.by))
    comparison = Comparison(old, new, grouping, libraries=query.is_diff)
    rows = comparison.rows()
    if not comparison.has_symbols:
        classes = [] if grouping.filter else rows
        return [leaf(f"[{row.name}]", "unnamed", SizeChange(row.delta)) for row in classes]
    kind: Kind = "library" if grouping.dimension is BY_LIBRARY else "namespace"
    archives = {row.name for row in rows if row.library}
    tiles = [
        row_tile(row, "library" if row.name in archives else kind)
        for row in row_parts(comparison, rows)
    ]
    tiles += [leaf(row.name, "unnamed", SizeChange(row.delta)) for row in rows if not row.named]
    if query.is_diff:
        return tiles + [
            leaf(row.name, "data", SizeChange(row.delta, builds_with(row.old, row.new)))
            for row in rows
            if row.kind == "data"
        ]
    data = large_data_by_user(comparison)
    tiles = [with_data(tile, data.pop(tile.name)) if tile.name in data else tile for tile in tiles]
    return tiles + [  # the rows that hold nothing else
        with_data(leaf(name, "unnamed" if name in OWNERLESS else kind, SizeChange(0)), parts)
        for name, parts in data.items()
    ]


def _files(
    old: Artifact | None,
    new: Artifact | None,
    members: Sequence[Pair[Member]],
    binaries: Container[str],
) -> Iterator[tuple[str, SizeChange]]:
    as_files = measured_once(old, new, members)
    old_rest, new_rest = _outside_binaries(old, as_files), _outside_binaries(new, as_files)
    for was, now in members:
        # Taken out, since an archive can hold a path twice.
        before = old_rest.pop(was.path, 0) if was else 0
        after = new_rest.pop(now.path, 0) if now else 0
        path = latest_of((was, now)).path
        name = path + " [container]" * (path in binaries)
        yield name, SizeChange(after - before, builds_with(was, now))


def _outside_binaries(artifact: Artifact | None, as_files: Container[str]) -> Counter[str]:
    """By path: all of a data file, and the header and padding around a fat file's slices."""
    sizes: Counter[str] = Counter()
    for member in artifact.members if artifact else ():
        sizes[member.path] += member.size
    for binary in artifact.binaries if artifact else ():
        if binary.path not in as_files:
            sizes[binary.path] -= binary.metrics.file_size
    return sizes


def _file_tiles(files: Sequence[tuple[str, SizeChange]], depth: int = 0) -> Iterator[Tile]:
    directories = defaultdict(list)
    for path, part in files:
        first, slash, rest = path.partition("/")
        if slash and depth < DEEPEST:
            directories[first + slash].append((rest, part))
        else:
            yield leaf(path, "file", part)
    for name, inside in directories.items():
        tile = parent(name, "directory", _file_tiles(inside, depth + 1))
        if len(tile.children) == 1:  # a chain is one tile
            (only,) = tile.children
            tile = replace(only, name=name + only.name)
        yield tile
