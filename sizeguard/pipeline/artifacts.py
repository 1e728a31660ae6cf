"""Plan the tasks that read one artifact, and assemble it from what they found."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import contents_of
from sizeguard.inputs.discovery import Source
from sizeguard.inputs.folders import (
    folder_batches,
    folder_members,
    links_out,
    listing,
    unopened_members,
)
from sizeguard.inputs.installed import Read, distributions_in, is_installed_zip
from sizeguard.inputs.members import Batch, Content, is_static_library, objects_of
from sizeguard.inputs.nesting import unpacked
from sizeguard.inputs.requirements import requirements_in
from sizeguard.inputs.sbom import listed_in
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
    largest_binaries_first,
)
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.files import mapped, shown
from sizeguard.system.limits import Allowance

_WHEEL_METADATA = re.compile(r"([^/]+)-([^/-]+)\.dist-info/WHEEL")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_GENERATOR = re.compile(r"(?m)^Generator: *([\w.-]{1,64})", re.ASCII)
_MOST_ALTERNATIVES = 16  # in one tag; `a.b-c.d-e.f` stands for every combination
_MOST_METADATA = 64 << 20  # bytes of one file
_CONTAINERS: dict[Kind, ArtifactKind] = {
    "ar": "static_library",
    **{kind: kind for kind in ("zip", "tar", "conda", "deb", "compressed", "directory")},
}


def plan(source: Source, opens: bool = True) -> list[Batch]:
    """A saved snapshot has no batches."""
    if source.kind == "directory":
        return folder_batches(source.path) if opens else [Batch(source.path, 1)]
    if source.kind == "zip":
        from sizeguard.inputs.zips import kept_open, path_of, zip_batches

        paths = set(map(path_of, kept_open(source.path).infolist()))
        is_installed = is_installed_zip(source.path.name, paths)
        return [batch._replace(is_installed=is_installed) for batch in zip_batches(source.path)]
    return [] if source.kind == "json" else [Batch(source.path, source.path.stat().st_size)]


def assemble(source: Source, results: Sequence[Found], opens: bool = True) -> Artifact:
    """Sort everything, so that the result does not depend on how the tasks were shared out."""
    members = _by_path(member for found in results for member in found.members)
    kind = _CONTAINERS.get(source.kind, "binary")
    if source.kind == "fat" and is_static_library(mapped(source.path)):
        kind = "static_library"
    is_installed = any(found.is_installed for found in results)
    wheel = _wheel_info(source, members) if kind == "zip" and not is_installed else None
    size, is_folder = sum(member.size for member in members), kind == "directory"
    binaries = largest_binaries_first(binary for found in results for binary in found.binaries)
    if wheel:
        listed = listed_in(source.path, (member.path for member in members))
        wheel = replace(wheel, libraries=listed.libraries, requires=_requires(source, members))
        binaries = [_with_crates(binary, listed.crates) for binary in binaries]
    deflated = [found.deflated_sizes for found in results if found.deflated_sizes is not None]
    return Artifact(
        name=source.name,
        kind="wheel" if wheel else kind,
        metrics=ArtifactMetrics(
            size if is_folder else source.path.stat().st_size, size, len(members)
        ),
        wheel=wheel,
        contents=contents_of(members if opens or not is_folder else []),
        binaries=binaries,
        members=members,
        distributions=distributions_in(members, _reader_of(source)) if is_installed else None,
        nested=Nested(
            largest_binaries_first(binary for found in results for binary in found.nested_binaries),
            _by_path(member for found in results for member in found.nested_members),
        ),
        links=sorted(link for found in results for link in found.links),
        unopened=sorted((u for found in results for u in found.unopened), key=lambda u: u.path),
        deflated_sizes=dict(sorted(p for d in deflated for p in d.items())) if deflated else None,
    )


def _reader_of(source: Source) -> Read:
    """For metadata. A file that cannot be read is listed as unopened already."""
    if source.kind == "zip":
        from sizeguard.inputs.zips import kept_open, path_of, read_entry

        archive = kept_open(source.path)
        entries = {path_of(entry): entry for entry in archive.infolist()}
        return lambda path: read_entry(archive, entries[path], lambda s: s.read(_MOST_METADATA))

    def read(path: str) -> bytes:
        with suppress(OSError), (source.path / path).open("rb") as file:
            return file.read(_MOST_METADATA)
        return b""

    return read


def _with_crates(binary: Binary, listed: dict[str, str]) -> Binary:
    """An SBOM is about the wheel. It counts for a binary if it has every crate that shows there."""
    shown = {e.owner for e in binary.evidence if e.traits.component == "crate" and e.version}
    is_covered = shown - set(RUNTIMES) <= listed.keys() and not shown.isdisjoint(listed)
    return replace(binary, crates=listed) if is_covered and binary.crates is None else binary


def _by_path(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=attrgetter("path"))


def read_batch(
    source: Source, batch: Batch, manner: Manner, announce: Callable[[str], None]
) -> Found:
    path, name = source.path, shown(source.path.name)
    reader = MemberReader(manner, Allowance(batch.share), announce, batch.is_installed)

    def read(contents: Iterator[Content]) -> None:
        reader.read(unpacked_once(batch.key, contents, manner.room))

    if source.kind == "directory" and not manner.options.opens:
        files = listing(path)
        return Found(unopened_members(files), unopened=links_out(path, files))
    if source.kind == "directory":
        reader.read(folder_members(path, batch.files))
        reader.found.unopened += links_out(path, batch.files)
    elif source.kind == "zip":
        from sizeguard.inputs.zips import deflated_sizes, zip_members

        read(zip_members(path, batch.indexes))
        if manner.options.deflate:
            reader.found.deflated_sizes = deflated_sizes(path, batch.indexes)
    elif source.kind == "tar":
        from sizeguard.inputs.tars import tar_members

        with path.open("rb") as file:
            read(tar_members(file))
    elif source.kind in ("conda", "deb"):
        from sizeguard.inputs.packages import open_package

        installed, metadata = open_package(path, source.kind)
        read(installed)
        reader.read_nested(metadata)
    elif source.kind == "compressed":
        read(unpacked(name, mapped(path), Allowance()))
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

    from sizeguard.inputs.zips import zip_streams

    match = next(filter(None, (_WHEEL_METADATA.fullmatch(member.path) for member in members)), None)
    streams = zip_streams(source.path, [match[0]]) if match else ()
    metadata = next((stream.read(1 << 16) for _, stream in streams), b"").decode(errors="replace")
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


def _requires(source: Source, members: list[Member]) -> list[str] | None:
    """Installers refuse a wheel with several `.dist-info` folders, so none of them counts."""
    from sizeguard.inputs.zips import zip_streams

    paths = [member.path for member in members if _METADATA.fullmatch(member.path)]
    streams = zip_streams(source.path, paths) if len(paths) == 1 else ()
    return next((requirements_in(stream) for _, stream in streams), None)
