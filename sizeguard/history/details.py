"""A snapshot as a store keeps it: an index that names the chunks of each artifact and binary."""

from collections.abc import Iterator, Mapping
from typing import Literal, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from sizeguard.errors import ContentError, NewerSchemaError
from sizeguard.history import chunks
from sizeguard.history.chunks import Digest, FieldPath, Fields
from sizeguard.snapshot.documents import SCHEMA, from_json
from sizeguard.snapshot.model import Artifact, Binary, Snapshot
from sizeguard.system.limits import Limit


class _Split(Struct, frozen=True, kw_only=True):
    """The schema makes a sizeguard that knows only whole files ask for an upgrade."""

    schema: Literal[2] = 2
    split: str


class _Envelope(Struct):
    schema: int = SCHEMA
    split: str | None = None


class LongFile(_Split, frozen=True, kw_only=True):
    """Stands in for a record or an index that is larger than a chunk."""

    split: str = "file"
    chunks: list[Digest] = msgspec.field(name="pieces")

    def paths(self) -> list[str]:
        return chunks.chunk_paths("file", self.chunks)


class BinaryEntry(Struct, frozen=True):
    """What depends on where a binary lies is kept here, so that equal ones share their chunks."""

    path: str
    compressed_size: int | None
    fields: Fields


class ArtifactEntry(Struct, frozen=True):
    name: str
    fields: Fields
    binaries: dict[FieldPath, list[BinaryEntry]]  # by the field of the artifact that lists them

    def paths(self) -> Iterator[str]:
        yield from chunks.paths_of(self.fields)
        for entries in self.binaries.values():
            for entry in entries:
                yield from chunks.paths_of(entry.fields)


class Index(_Split, frozen=True, kw_only=True):
    split: str = "snapshot"
    snapshot: dict[str, Raw]  # its fields other than the artifacts
    artifacts: list[ArtifactEntry]


Kind = TypeVar("Kind", LongFile, Index)
Holder = TypeVar("Holder", bound=Struct)


def take_binaries(holder: Holder) -> tuple[Holder, dict[str, list[Binary]]]:
    """An artifact without its lists of binaries, and those by field, as "nested.binaries"."""
    emptied: dict[str, object] = {}
    lists: dict[str, list[Binary]] = {}
    for name, value in asdict(holder).items():
        if isinstance(value, Struct):
            emptied[name], inner = take_binaries(value)
            lists |= {f"{name}.{field}": found for field, found in inner.items()}
        elif isinstance(value, list) and value and isinstance(value[0], Binary):
            emptied[name], lists[name] = [], value
    return replace(holder, **emptied), lists


def split_snapshot(snapshot: Snapshot) -> tuple[bytes, dict[str, bytes]]:
    """The JSON of its index, and its chunks by path."""
    files: dict[str, bytes] = {}
    rest = {
        name: Raw(msgspec.json.encode(value))
        for name, value in asdict(snapshot).items()
        if name != "artifacts" and value is not msgspec.UNSET
    }
    entries = [_artifact_entry(artifact, files) for artifact in snapshot.artifacts]
    return msgspec.json.encode(Index(snapshot=rest, artifacts=entries)), files


def _artifact_entry(artifact: Artifact, files: dict[str, bytes]) -> ArtifactEntry:
    rest, lists = take_binaries(artifact)
    binaries = {name: [_binary_entry(b, files) for b in found] for name, found in lists.items()}
    return ArtifactEntry(artifact.name, chunks.cut_fields(rest, "artifact", files), binaries)


def _binary_entry(binary: Binary, files: dict[str, bytes]) -> BinaryEntry:
    content = replace(binary, path="", metrics=replace(binary.metrics, compressed_size=None))
    fields = chunks.cut_fields(content, "binary", files)
    return BinaryEntry(binary.path, binary.metrics.compressed_size, fields)


def join_snapshot(index: Index, files: Mapping[str, bytes]) -> Snapshot:
    """`files` has the chunks of the index's artifacts. Raises ContentError if they do not fit."""
    snapshot = _decoded(index, [])
    # One at a time, so that the limit and the copies in memory are those of one artifact.
    artifacts = [_joined(index, entry, files) for entry in index.artifacts]
    return replace(snapshot, artifacts=artifacts)


def _joined(index: Index, entry: ArtifactEntry, files: Mapping[str, bytes]) -> Artifact:
    def binary(found: BinaryEntry) -> object:
        place = {"path": found.path, "metrics.compressed_size": found.compressed_size}
        return chunks.join_fields(found.fields, files, place)

    Limit.SNAPSHOT_BYTES.enforce(sum(len(files[path]) for path in entry.paths()))
    try:
        lists = {name: list(map(binary, found)) for name, found in entry.binaries.items()}
        (artifact,) = _decoded(index, [chunks.join_fields(entry.fields, files, lists)]).artifacts
        return artifact
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ContentError(f"is damaged: the chunks of {entry.name} do not fit: {error}") from error


def _decoded(index: Index, artifacts: list[object]) -> Snapshot:
    content = msgspec.json.encode({**index.snapshot, "artifacts": artifacts})
    return from_json(content, Snapshot, "snapshot")


def bounded(path: str, content: bytes) -> dict[str, bytes]:
    """The file, or its chunks and then a `LongFile` in its place."""
    files: dict[str, bytes] = {}
    if len(content) > chunks.CHUNK_BYTES:
        content = msgspec.json.encode(LongFile(chunks=chunks.cut(content, "file", files)))
    return files | {path: content}


def split_file(content: bytes, kind: type[Kind]) -> Kind | None:
    """None if the file is anything else. Raises ContentError if it is one that cannot be used."""
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None  # reading it as a whole file says what is wrong
    if envelope.split != ("file" if kind is LongFile else "snapshot"):
        return None
    if envelope.schema > 2:
        raise NewerSchemaError("is from a newer sizeguard", "upgrade sizeguard")
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ContentError(f"is damaged: {error}") from error
