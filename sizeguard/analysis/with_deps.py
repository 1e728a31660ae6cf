"""A wheel and its dependencies as one artifact, and the wheel alone again."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import contents_of
from sizeguard.snapshot.model import (
    INSIDE,
    Artifact,
    ArtifactMetrics,
    Binary,
    Distribution,
    Member,
    Nested,
    Unread,
    largest_binaries_first,
)

_DATA = re.compile(r"([^/-]+)-[^/]+\.data/(purelib|platlib|data|scripts|headers)/")
_Placed = TypeVar("_Placed", Member, Binary, Unread)


def requested_in(artifact: Artifact) -> Distribution | None:
    """The wheel's own entry. None unless this is a wheel with its dependencies."""
    return artifact.distributions[0] if artifact.wheel and artifact.distributions else None


def joined(parts: Sequence[tuple[Distribution, Artifact]]) -> Artifact:
    """The first is the wheel that was asked for. A path that several have goes to the first."""
    wheels = [_installed(wheel) for _, wheel in parts]
    owners: dict[str, int] = {}
    for place, wheel in enumerate(wheels):
        for member in wheel.members:
            owners.setdefault(member.path, place)
    kept = [
        _only(wheel, {m.path for m in wheel.members if owners[m.path] == place})
        for place, wheel in enumerate(wheels)
    ]
    members = sorted((m for wheel in kept for m in wheel.members), key=lambda member: member.path)
    files: list[list[int]] = [[] for _ in parts]
    for place, member in enumerate(members):
        files[owners[member.path]].append(place)
    inner = [wheel.nested or Nested() for wheel in kept]
    return replace(
        kept[0],
        metrics=_metrics(sum(wheel.metrics.file_size for wheel in wheels), members),
        contents=contents_of(members),
        binaries=largest_binaries_first(binary for wheel in kept for binary in wheel.binaries),
        members=members,
        distributions=[
            replace(entry, files=own, download_size=wheel.metrics.file_size)
            for (entry, wheel), own in zip(parts, files, strict=True)
        ],
        nested=kept[0].nested
        and Nested(
            largest_binaries_first(binary for nested in inner for binary in nested.binaries),
            [member for nested in inner for member in nested.members],
        ),
        unopened=[file for wheel in kept for file in wheel.unopened],
        imported_tests=[module for wheel in kept for module in wheel.imported_tests],
    )


def wheel_alone(artifact: Artifact) -> Artifact:
    """Without its dependencies. Any other artifact is returned as it is."""
    if not (own := requested_in(artifact)):
        return artifact
    alone = _only(artifact, {artifact.members[place].path for place in own.files})
    return replace(
        alone,
        metrics=_metrics(own.download_size or 0, alone.members),
        contents=contents_of(alone.members),
        distributions=None,
    )


def installed_path(path: str) -> str:
    """Where `pip install --target` puts a file of a wheel."""
    if not (found := _DATA.match(path)):
        return path
    folders = {"scripts": "bin/", "headers": f"include/python/{found[1]}/"}
    return folders.get(found[2], "") + path[found.end() :]


def _installed(wheel: Artifact) -> Artifact:
    def moved(files: Iterable[_Placed]) -> list[_Placed]:
        return [replace(file, path=installed_path(file.path)) for file in files]

    nested = wheel.nested and Nested(moved(wheel.nested.binaries), moved(wheel.nested.members))
    return replace(
        wheel,
        binaries=moved(wheel.binaries),
        members=moved(wheel.members),
        nested=nested,
        unopened=moved(wheel.unopened),
    )


def _only(artifact: Artifact, paths: set[str]) -> Artifact:
    def kept(files: Iterable[_Placed]) -> list[_Placed]:
        return [f for f in files if f.path in paths or f.path.partition(INSIDE)[0] in paths]

    nested = artifact.nested
    return replace(
        artifact,
        binaries=kept(artifact.binaries),
        members=kept(artifact.members),
        nested=nested and Nested(kept(nested.binaries), kept(nested.members)),
        unopened=kept(artifact.unopened),
    )


def _metrics(file_size: int, members: Sequence[Member]) -> ArtifactMetrics:
    return ArtifactMetrics(file_size, sum(member.size for member in members), len(members))
