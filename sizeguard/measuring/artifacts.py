"""Plan the tasks that read an artifact, and put their results together."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.contents import contents_of
from sizeguard.formats import IMAGE_KINDS
from sizeguard.inputs import ar
from sizeguard.inputs.discovery import Source
from sizeguard.inputs.members import Content, in_member, is_static_library, slices_of
from sizeguard.inputs.sniff import HEAD_SIZE, Kind, sniff
from sizeguard.measuring.images import Options, measure_images
from sizeguard.measuring.workers import Task
from sizeguard.snapshot.model import (
    Artifact,
    ArtifactKind,
    ArtifactMetrics,
    Binary,
    Member,
    WheelInfo,
)
from sizeguard.system.files import mapped, shown

_WHEEL_METADATA = re.compile(r"([^/]+)-([^/-]+)\.dist-info/WHEEL")
_MOST_ALTERNATIVES = 16  # in one tag; `a.b-c.d-e.f` stands for every combination
_CONTAINERS: dict[Kind, ArtifactKind] = {"zip": "zip", "tar": "tar", "ar": "static_library"}


class Found(NamedTuple):
    """What one task found in an artifact."""

    members: list[Member]
    binaries: list[Binary]


def plan(source: Source, options: Options) -> list[Task[Found]]:
    path = source.path
    batches: list[tuple[int, Callable[[], Iterable[Content]]]]
    if source.kind == "zip":
        from sizeguard.inputs.zips import zip_batches, zip_members

        batches = [(weight, partial(zip_members, path, n)) for weight, n in zip_batches(path)]
    elif source.kind == "tar":
        from sizeguard.inputs.tars import tar_members

        batches = [(path.stat().st_size, partial(tar_members, path))]
    else:
        return [Task(shown(path), path.stat().st_size, partial(_read_file, path, options))]
    return [Task(shown(path), n, partial(_read_members, read, options)) for n, read in batches]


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


def _read_members(
    read: Callable[[], Iterable[Content]], options: Options, announce: Callable[[str], None]
) -> Found:
    found = Found([], [])
    for member, image in read():
        if image is not None:
            announce(member.path)
            with in_member(member.path):
                binaries = measure_images(image, member.path, member.compressed_size, options)
            found.binaries.extend(binaries)
            member = replace(member, kind="binary") if binaries else member
        found.members.append(member)
    return found


def _read_file(path: Path, options: Options, announce: Callable[[str], None]) -> Found:
    data = mapped(path)
    if is_static_library(data):
        return _read_members(partial(_objects, data), options, announce)
    name = shown(path.name)
    binaries = measure_images(data, name, None, options)
    return Found([Member(name, "binary" if binaries else "debug", len(data), None, None)], binaries)


def _objects(data: memoryview) -> Iterator[Content]:
    """Members of one name are told apart as `a.o`, `a.o#2`."""
    for _, library in slices_of(data):
        seen: Counter[str] = Counter()
        for name, content in ar.members(library):
            seen[name] += 1
            path = name if seen[name] == 1 else f"{name}#{seen[name]}"
            is_image = sniff(bytes(content[:HEAD_SIZE])) in IMAGE_KINDS
            yield Content(
                Member(path, "data", len(content), None, None), content if is_image else None
            )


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
            from sizeguard.inputs.zips import start_of_member

            metadata = start_of_member(source.path, member.path, 1 << 16).decode("utf-8", "replace")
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
