"""Follow each artifact and its binaries through history, across versions and repair hashes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from sizeguard.analysis.identity import (
    platform_of,
    project_of,
    python_of,
    without_release,
    without_version,
)
from sizeguard.analysis.overview import title_of
from sizeguard.budgets.model import Raise
from sizeguard.history.record import Record
from sizeguard.snapshot.metrics import Figure, artifact_figures, own_figures, parse_metric
from sizeguard.snapshot.model import Artifact, Binary


class Point(NamedTuple):
    record: Record
    artifact: Artifact


class Series(NamedTuple):
    name: str
    points: list[Point]  # oldest first, one for each commit


def series_of(records: Iterable[Record]) -> list[Series]:
    """`records` are oldest first.

    A series is one project on one platform. Python tags and labels split it only if one commit has
    builds that differ in them, so that a move to a newer Python or compiler continues the line.
    """
    families: dict[tuple[str, str], list[Point]] = defaultdict(list)
    for record in records:
        for artifact in record.artifacts:
            families[project_of(artifact), platform_of(artifact)].append(Point(record, artifact))
    return sorted(
        (series for points in families.values() for series in _split(points)),
        key=lambda series: series.name,
    )


def _split(points: list[Point]) -> list[Series]:
    seen: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for record, artifact in points:
        for key, value in _variant(artifact).items():
            seen[record.commit, key].add(value)
    differing = {key for (_, key), values in seen.items() if len(values) > 1}
    lines: dict[str, dict[str, Point]] = defaultdict(dict)
    for point in points:
        artifact = point.artifact
        name = (
            title_of(artifact)
            if None in differing
            else f"{project_of(artifact)} {platform_of(artifact)}"
        )
        labels = [
            f"{key}={value}" for key, value in sorted(artifact.labels.items()) if key in differing
        ]
        lines[" ".join([name.strip(), *labels])][point.record.commit] = point
    return [Series(name, list(by_commit.values())) for name, by_commit in lines.items()]


def _variant(artifact: Artifact) -> dict[str | None, str]:
    variant: dict[str | None, str] = {None: python_of(artifact)}
    return variant | artifact.labels


class Track(Struct):
    """Each list has one value for each point of the series; null where there was none."""

    name: str  # of the binary; empty for the artifact itself
    figures: dict[str, list[Figure]] = {}
    limits: dict[str, list[Figure]] = {}  # the tightest in force
    units: dict[str, str] = {}
    raises: dict[str, list[Raise]] = {}
    toolchains: dict[int, str] = {}  # by point


def label_of(record: Record) -> str:
    return record.commit if record.backfilled else record.commit[:7]


def tracks_of(series: Series) -> list[Track]:
    """The artifact's own track comes first, then those of the latest, largest binaries."""
    tracks: dict[str, Track] = {"": Track("")}
    length = len(series.points)
    for index, point in enumerate(series.points):
        record, artifact = point
        named = _binaries_by_name(point)
        for name, binary in {"": None, **named}.items():
            track = tracks.setdefault(name, Track(name))
            figures = own_figures(binary) if binary else artifact_figures(artifact)
            for metric, value in figures.items():
                unit = track.units.setdefault(metric, parse_metric(metric).unit(artifact))
                if unit != parse_metric(metric).unit(artifact):  # a new unit starts the line again
                    track.units[metric] = parse_metric(metric).unit(artifact)
                    del track.figures[metric]
                _column(track.figures, metric, length)[index] = value
            if binary:
                tools = (binary.toolchain.compiler, binary.toolchain.linker)
                track.toolchains[index] = "; ".join(filter(None, tools))
        owners = {(binary.path, binary.arch): name for name, binary in named.items()}
        for limit in record.limits:
            if limit.artifact == artifact.name:
                shared = limit.metric.startswith("measurements.")
                track = tracks[
                    "" if shared else owners.get((limit.binary or "", limit.arch or ""), "")
                ]
                column = _column(track.limits, limit.metric, length)
                if (tightest := column[index]) is None or limit.limit < tightest:
                    column[index], track.raises[limit.metric] = limit.limit, limit.raises
    whole, *binaries = tracks.values()
    return [whole, *sorted(binaries, key=lambda t: (-(t.figures["file_size"][-1] or 0), t.name))]


def _column(columns: dict[str, list[Figure]], metric: str, length: int) -> list[Figure]:
    if metric not in columns:
        columns[metric] = [None] * length
    return columns[metric]


def _binaries_by_name(point: Point) -> dict[str, Binary]:
    """Names lose their versions and hashes, unless only those tell two files apart."""
    binaries = point.artifact.binaries
    several = len({binary.arch for binary in binaries}) > 1
    alike = defaultdict(list)
    for binary in binaries:
        alike[without_version(binary.path), binary.arch].append(binary)
    named = {}
    for (path, arch), found in alike.items():
        for binary in found:
            name = path if len(found) == 1 else without_release(binary.path)
            name += f" ({arch})" * several
            named[f"{binary.path} ({arch})" if name in named else name] = binary
    return named
