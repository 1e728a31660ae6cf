"""The largest owners of a build's figures, from which a page can compare any two builds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from heapq import nsmallest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.files import BYTECODE, ZIP_OVERHEAD, by_distribution, zip_overhead
from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.pairing.names import without_release, without_version
from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.history.series import binaries_by_name, is_followed
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric, own_figures, parse_metric
from sizeguard.snapshot.model import NOT_PACKED, Artifact, Binary, Count, Member
from sizeguard.symbols.buckets import BucketRules
from sizeguard.symbols.scopes import ItemName, ScopePath, scope_path
from sizeguard.system.grouping import grouped

DEEPEST = 5
_BINARIES = 24
_FILES, _OWNERS, _FEWEST = 100, 300, 12  # of an artifact, of all its binaries, and of one
_OTHER_FIGURES = 4  # have so many times fewer owners than the size of the file
_LEVEL = 4  # a part has to be so many times larger than one a level further out to go first
_LONGEST_NAME = 300

Path = tuple[str, ...]


class Owner(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A folder, a file, a row of a report or a scope.

    The root is the whole figure. That of a binary is `inferred` if the binary lacks some names, and
    is named "library" if a map gave rows to its static libraries.
    """

    name: str
    size: Count
    parts: list["Owner"] = []
    left_out: Count = 0  # the size of the largest part that is not listed
    inferred: bool = False
    shown_as: str = ""  # the name of the one C symbol that has this prefix


class Owners(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    # By binary, or "" for the artifact itself, and then by metric.
    tracks: dict[str, dict[str, Owner]]


def owners_of(artifact: Artifact, buckets: BucketRules, limited: Collection[str] = ()) -> Owners:
    """`limited` are metrics that have a limit, and are followed for that reason."""
    binaries = binaries_by_name(wheel_alone(artifact))
    tracks = {"": dict(_of_files(artifact, binaries, limited))}
    sizes = Counter({name: b.metrics.file_size for name, b in binaries.items() if b.symbols})
    for name, size in sizes.most_common(_BINARIES):
        most = max(_FEWEST, _OWNERS * size // sizes.total())
        tracks[name] = dict(_of_binary(artifact, binaries[name], buckets, limited, most))
    return Owners(tracks=tracks)


def has_rules(metric: Metric, binary: Binary, buckets: BucketRules) -> bool:
    """A snapshot has the totals of its buckets, but not the rules that they were made with."""
    if metric.family is not Family.BUCKET:
        return True
    totals = with_buckets(binary, buckets).buckets.get(metric.subject)
    return totals is not None and totals == binary.buckets.get(metric.subject)


def _of_files(
    artifact: Artifact, binaries: Mapping[str, Binary], limited: Collection[str]
) -> Iterator[tuple[str, Owner]]:
    names = {b.path: name.removesuffix(f" ({b.arch})") for name, b in binaries.items()}
    shared = by_distribution(artifact) if artifact.distributions else {"": artifact.members}
    files = [(_path(m, owner, names), m) for owner, members in shared.items() for m in members]

    def tree(weight: Callable[[Member], int], overhead: int = 0) -> Owner:
        sizes = Counter[Path]({(ZIP_OVERHEAD,): overhead})
        for path, member in files:
            sizes[path] += weight(member)
        return _tree(sizes, _FILES)

    yield "installed_size", (installed := tree(lambda member: member.size))
    if (overhead := zip_overhead(artifact)) is not None:
        yield "file_size", tree(lambda member: member.compressed_size or 0, overhead)
    elif artifact.kind in NOT_PACKED:
        yield "file_size", installed
    if "file_count" in limited:
        yield "file_count", tree(lambda _: 1)
    if "distributions" in limited and artifact.distributions:
        yield "distributions", _tree({(item.name,): 1 for item in artifact.distributions}, _OWNERS)


def _path(member: Member, distribution: str, binaries: Mapping[str, str]) -> Path:
    """A binary stands beside the top folders, as in a diff."""
    outer = (distribution,) if distribution else ()
    if distribution == BYTECODE:
        return outer
    if member.kind == "binary":
        return *outer, binaries.get(member.path) or without_version(member.path)
    path = without_release(member.path)
    folders = (path[: at + 1] for at, letter in enumerate(path) if letter == "/")
    return (*outer, *folders, path)[:DEEPEST]


def _of_binary(
    artifact: Artifact, binary: Binary, buckets: BucketRules, limited: Collection[str], most: int
) -> Iterator[tuple[str, Owner]]:
    path_of = cache(scope_path)
    for name, value in own_figures(binary).items():
        metric = parse_metric(name)
        is_wanted = (is_followed(metric) or name in limited) and name != "compressed_size"
        if value is None or not is_wanted or (value and not has_rules(metric, binary, buckets)):
            continue
        kept = most if metric == FILE_SIZE else most // _OTHER_FIGURES
        if not value:
            yield name, Owner("", 0)
        elif name in ("gpu_size", "dependencies"):
            rows = CauseTree(None, artifact).of_binary((None, binary), metric).details
            yield name, _tree({(row.name,): row.new for row in rows}, _OWNERS)
        else:
            yield name, _of_figure(binary, metric, Grouping(buckets=buckets), path_of, kept)


def _of_figure(
    binary: Binary,
    metric: Metric,
    grouping: Grouping,
    path_of: Callable[[ItemName], ScopePath],
    most: int,
) -> Owner:
    from sizeguard.analysis.compare.reconcile import Comparison  # which imports numpy

    # Large data stays with its user: whether it gets a row of its own depends on both builds.
    comparison = Comparison(None, replace(binary, blobs=[]), grouping, metric)
    (side,) = comparison.sides
    rows = side.rows()
    sizes = Counter[Path]({(row.name,): row.size for row in rows})
    inferred: set[Path] = {(row.name,) for row in rows if row.inferred}
    opened = {row.name for row in rows[:most] if row.named} - comparison.lone_names.keys()
    for item, (key, size) in enumerate(zip(side.keys, side.sizes().tolist(), strict=True)):
        if size and key in opened:
            scopes = path_of(side.name_of(item))
            names = ("::".join(scopes[: n + 1]) for n in range(min(len(scopes), DEEPEST - 1)))
            path = (key, *(name for name in names if name != key))
            sizes[(key,)] -= size
            sizes[path] += size
            if side.inferred[item]:
                inferred.update(path[: n + 1] for n in range(len(path)))
    root = _tree(sizes, most, inferred, comparison.lone_names)
    is_exact = binary.has_all_names or metric.is_count
    return replace(root, name="library" * binary.has_exact_libraries, inferred=not is_exact)


def _tree(
    sizes: Mapping[Path, int],
    most: int,
    inferred: Collection[Path] = (),
    lone_names: Mapping[str, str] = {},
) -> Owner:
    """The `most` largest of these paths and of all that lead to them."""
    totals = Counter[Path]()
    for path, size in sizes.items():
        for length in range(len(path) + 1):
            totals[path[:length]] += size
    totals = +totals
    kept = set(nsmallest(most + 1, totals, key=lambda p: (-totals[p] / _LEVEL ** len(p), p)))
    # By name, so that builds share their lines.
    inner = grouped(sorted(p for p in totals if p and p[:-1] in kept), lambda path: path[:-1])

    def owner(path: Path) -> Owner:
        parts, name = inner.get(path, []), path[-1] if path else ""
        return Owner(
            name[:_LONGEST_NAME],
            totals[path],
            [owner(part) for part in parts if part in kept],
            max((totals[part] for part in parts if part not in kept), default=0),
            path in inferred,
            lone_names.get(name, "")[:_LONGEST_NAME] if len(path) == 1 else "",
        )

    return owner(())
