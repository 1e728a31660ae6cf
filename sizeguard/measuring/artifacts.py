"""Plan the tasks that read an artifact, and put their results together."""

import re
from collections.abc import Sequence
from functools import partial

from sizeguard.analysis.contents import contents_of
from sizeguard.inputs.discovery import Source
from sizeguard.inputs.sniff import Kind
from sizeguard.measuring.images import (
    Announce,
    Found,
    Options,
    is_static_library,
    measure_images,
    measure_objects,
)
from sizeguard.measuring.workers import Task
from sizeguard.snapshot.model import Artifact, ArtifactKind, ArtifactMetrics, Member, WheelInfo
from sizeguard.system.files import mapped, shown

_WHEEL_METADATA = re.compile(r"([^/]+)-([^/-]+)\.dist-info/WHEEL")
_MOST_ALTERNATIVES = 16  # in one tag; `a.b-c.d-e.f` stands for every combination
_CONTAINERS: dict[Kind, ArtifactKind] = {"zip": "zip", "tar": "tar", "ar": "static_library"}


def plan(source: Source, options: Options) -> list[Task[Found]]:
    name, size = shown(source.path), source.path.stat().st_size
    if source.kind not in ("zip", "tar"):
        return [Task(name, size, partial(_read_file, source, options))]
    from sizeguard.inputs import archives

    if source.kind == "tar":
        return [Task(name, size, partial(archives.read_tar, source.path, options))]
    return [
        Task(name, weight, partial(archives.read_zip_members, source.path, indexes, options))
        for weight, indexes in archives.zip_batches(source.path)
    ]


def assemble(source: Source, results: Sequence[Found]) -> Artifact:
    """Sort everything, so that the result does not depend on how the tasks were shared out."""
    members = sorted((m for found in results for m in found.members), key=lambda m: m.path)
    binaries = [binary for found in results for binary in found.binaries]
    kind = _CONTAINERS.get(source.kind, "binary")
    if source.kind == "fat" and is_static_library(mapped(source.path)):
        kind = "static_library"
    wheel = _wheel_info(source, members) if kind == "zip" else None
    return Artifact(
        name=source.name,
        kind="wheel" if wheel else kind,
        metrics=ArtifactMetrics(
            source.path.stat().st_size, sum(member.size for member in members), len(members)
        ),
        wheel=wheel,
        contents=contents_of(members),
        binaries=sorted(binaries, key=lambda binary: (-binary.metrics.file_size, binary.path)),
        members=members,
    )


def _read_file(source: Source, options: Options, _announce: Announce) -> Found:
    data = mapped(source.path)
    if is_static_library(data):
        return measure_objects(data, options)
    path = shown(source.path.name)
    binaries = measure_images(data, path, None, options)
    return Found([Member(path, "binary" if binaries else "debug", len(data), None, None)], binaries)


def _wheel_info(source: Source, members: list[Member]) -> WheelInfo | None:
    """Installers go by the file name. A renamed wheel still has its tags in its metadata."""
    from packaging.tags import parse_tag
    from packaging.utils import canonicalize_name, parse_wheel_filename

    try:
        distribution, version, _, tags = parse_wheel_filename(shown(source.path.name))
        return WheelInfo(distribution, str(version), sorted(map(str, tags)))
    except ValueError:
        pass
    for member in members:
        if match := _WHEEL_METADATA.fullmatch(member.path):
            import zipfile

            from sizeguard.inputs.zip_checks import open_member

            with (
                zipfile.ZipFile(source.path) as archive,
                open_member(archive, archive.getinfo(member.path)) as file,
            ):
                metadata = file.read(1 << 16).decode("utf-8", "replace")
            listed = re.findall(
                r"(?m)^Tag: *([\w.]{1,200}-[\w.]{1,200}-[\w.]{1,400})\s*$", metadata
            )
            listed = [text for text in listed if text.count(".") <= _MOST_ALTERNATIVES]
            try:
                found = {str(tag) for text in listed for tag in parse_tag(text)}
            except ValueError:
                found = set(listed)
            return WheelInfo(canonicalize_name(match[1]), match[2], sorted(found))
    return None
