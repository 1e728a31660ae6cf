"""Follow each artifact through history, across versions and repair hashes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sizeguard.analysis.identity import platform_of, project_of, python_of
from sizeguard.analysis.overview import title_of
from sizeguard.history.record import Record
from sizeguard.snapshot.model import Artifact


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
        for key, value in _traits(artifact).items():
            seen[record.commit, key].add(value)
    telling = {key for (_, key), values in seen.items() if len(values) > 1}
    lines: dict[str, dict[str, Point]] = defaultdict(dict)
    for point in points:
        artifact = point.artifact
        name = (
            title_of(artifact)
            if None in telling
            else f"{project_of(artifact)} {platform_of(artifact)}"
        )
        labels = [
            f"{key}={value}" for key, value in sorted(artifact.labels.items()) if key in telling
        ]
        lines[" ".join([name.strip(), *labels])][point.record.commit] = point
    return [Series(name, list(by_commit.values())) for name, by_commit in lines.items()]


def _traits(artifact: Artifact) -> dict[str | None, str]:
    traits: dict[str | None, str] = {None: python_of(artifact)}
    return traits | artifact.labels
