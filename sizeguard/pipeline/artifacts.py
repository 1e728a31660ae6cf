"""Plan the tasks that read one artifact, and assemble it from what they found."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sizeguard.analysis.breakdown.files import contents_of
from sizeguard.inputs.discovery import Source
from sizeguard.inputs.members import Content, is_static_library, objects_of
from sizeguard.inputs.nesting import unpacked
from sizeguard.inputs.sniff import Kind
from sizeguard.pipeline.binaries import Manner, binaries_in
from sizeguard.pipeline.nested_files import Found, MemberReader
from sizeguard.pipeline.reuse import unpacked_once
from sizeguard.snapshot.model import (
    Artifact,
    ArtifactKind,
    ArtifactMetrics,
    Binary,
    Member,
    Nested,
    WheelInfo,
)
from sizeguard.system.files import mapped, shown
from sizeguard.system.limits import Allowance

_WHEEL_METADATA = re.compile(r"([^/]+)-([^/-]+)\.dist-info/WHEEL")
_GENERATOR = re.compile(r"(?m)^Generator: *([\w.-]{1,64})", re.ASCII)
_MOST_ALTERNATIVES = 16  # in one tag; `a.b-c.d-e.f` stands for every combination
_CONTAINERS: dict[Kind, ArtifactKind] = {
    "ar": "static_library",
    **{kind: kind for kind in ("zip", "tar", "conda", "deb", "compressed")},
}


class Batch(NamedTuple):
    """The part of an artifact that one task reads."""

    key: Hashable
    weight: int
    read: Callable[[Manner, Callable[[str], None]], Found]
    likeness: Hashable = None  # batches that differ in this have different content


def plan(source: Source) -> list[Batch]:
    path = source.path
    if source.kind != "zip":
        return [Batch(path, path.stat().st_size, partial(_read_whole, source))]
    from sizeguard.inputs.zips import zip_batches

    batches = zip_batches(path)
    total = sum(batch.weight for batch in batches) or 1
    return [
        Batch(
            (path, *indexes[:1]), weight, partial(_read_batch, path, indexes, weight / total), like
        )
        for weight, indexes, like in batches
    ]


def assemble(source: Source, results: Sequence[Found]) -> Artifact:
    """Sort everything, so that the result does not depend on how the tasks were shared out."""
    members = _by_path(member for found in results for member in found.members)
    kind = _CONTAINERS.get(source.kind, "binary")
    if source.kind == "fat" and is_static_library(mapped(source.path)):
        kind = "static_library"
    wheel = _wheel_info(source, members) if kind == "zip" else None
    deflated = [found.deflated_sizes for found in results if found.deflated_sizes is not None]
    return Artifact(
        name=source.name,
        kind="wheel" if wheel else kind,
        metrics=ArtifactMetrics(
            source.path.stat().st_size, sum(member.size for member in members), len(members)
        ),
        wheel=wheel,
        contents=contents_of(members),
        binaries=_largest_first(binary for found in results for binary in found.binaries),
        members=members,
        nested=Nested(
            _largest_first(binary for found in results for binary in found.nested_binaries),
            _by_path(member for found in results for member in found.nested_members),
        ),
        links=sorted(link for found in results for link in found.links),
        unopened=sorted((u for found in results for u in found.unopened), key=lambda u: u.path),
        deflated_sizes=dict(sorted(p for d in deflated for p in d.items())) if deflated else None,
    )


def _by_path(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: member.path)


def _largest_first(binaries: Iterable[Binary]) -> list[Binary]:
    return sorted(binaries, key=lambda binary: (-binary.metrics.file_size, binary.path))


def _read_batch(
    path: Path, indexes: list[int], share: float, manner: Manner, announce: Callable[[str], None]
) -> Found:
    from sizeguard.inputs.zips import deflated_sizes, zip_members

    reader = MemberReader(manner, Allowance(share), announce)
    reader.read(
        unpacked_once((path, *indexes[:1]), partial(zip_members, path, indexes), manner.room)
    )
    if manner.options.deflate:
        reader.found.deflated_sizes = deflated_sizes(path, indexes)
    return reader.found


def _read_whole(source: Source, manner: Manner, announce: Callable[[str], None]) -> Found:
    path, name = source.path, shown(source.path.name)
    reader = MemberReader(manner, Allowance(), announce)

    def read(unpack: Callable[[], Iterable[Content]]) -> None:
        reader.read(unpacked_once(path, unpack, manner.room))

    if source.kind == "tar":
        from sizeguard.inputs.tars import tar_members

        with path.open("rb") as file:
            read(partial(tar_members, file))
    elif source.kind in ("conda", "deb"):
        from sizeguard.inputs.packages import open_package

        package = open_package(path, source.kind)
        read(lambda: package.installed)
        reader.read_nested(package.metadata)
    elif source.kind == "compressed":
        read(lambda: [unpacked(name, mapped(path), Allowance())])
    elif is_static_library(data := mapped(path)):
        reader.read(objects_of(data), coff_counts=True)
    else:
        binaries = binaries_in(data, name, None, manner)
        member = Member(name, "binary" if binaries else "debug", len(data), None, None)
        return Found([member], binaries)
    return reader.found


def _wheel_info(source: Source, members: list[Member]) -> WheelInfo | None:
    """Installers go by the file name. A renamed wheel still has its tags in its metadata."""
    from packaging.tags import parse_tag
    from packaging.utils import canonicalize_name, parse_wheel_filename

    from sizeguard.inputs.zips import start_of_member

    match = next(filter(None, (_WHEEL_METADATA.fullmatch(member.path) for member in members)), None)
    start = start_of_member(source.path, match[0], 1 << 16) if match else b""
    metadata = start.decode("utf-8", "replace")
    named = _GENERATOR.search(metadata)
    generator = named[1] if named else None
    try:
        distribution, version, _, tags = parse_wheel_filename(shown(source.path.name))
        return WheelInfo(distribution, str(version), sorted(map(str, tags)), generator)
    except ValueError:
        if not match:
            return None
    listed = re.findall(r"(?m)^Tag: *([\w.]{1,200}-[\w.]{1,200}-[\w.]{1,400})\s*$", metadata)
    listed = [text for text in listed if text.count(".") <= _MOST_ALTERNATIVES]
    try:
        found = {str(tag) for text in listed for tag in parse_tag(text)}
    except ValueError:
        found = set(listed)
    return WheelInfo(canonicalize_name(match[1]), match[2], sorted(found), generator)
