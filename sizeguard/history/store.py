"""Records and their details, wherever the files are kept.

    sizeguard-store.json                          {"schema": 1}
    records/3f/9c1e.../<id>.record.json           a `Record`, by commit
    releases/1.17.0/<id>.record.json              a `Record`, by version
    details/a4/07b2.../sizeguard-snapshot.json    the index of one build, by SHA-256
    details/a4/07b2.../sizeguard-owners.0.json    the `Owners` of its first artifact
    pieces/5d/e01f....sizeguard-piece.name.0      a chunk of it, by SHA-256, field and place

A look-up reads the records of the commits that it asks about, and the chunks of the artifacts that
it compares. On a branch the files are plain JSON, which git packs as deltas. In a directory,
indexes, owners and chunks are gzipped and end in `.gz`.

A record's `details` is the SHA-256 of its index. An index has `"schema": 2`, `"split": "snapshot"`,
the snapshot's other keys under `snapshot`, and `artifacts`. Each of those has its `name`, its
`fields` without the binaries, and under `binaries` the `path`, `compressed_size` and `fields` of
each, for `binaries` and `nested.binaries`.

`fields` maps a name to the SHA-256 of each of its chunks, which are JSON once they are joined. The
first is the object (`binary`). The others are its fields over 64 KiB (`binary.symbols.name`), which
it has as null, so that builds share them while they do not change. A record or index over 8 MiB is
cut too, and `{"schema": 2, "split": "file", "pieces": [...]}` stands in its place.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from sizeguard.errors import ContentError, InputError, NewerSchemaError
from sizeguard.history.branch import Branch
from sizeguard.history.chunks import digest_in, digest_of, join
from sizeguard.history.details import Index, LongFile, bounded, join_snapshot, split_file
from sizeguard.history.directory import Directory
from sizeguard.history.ordering import as_latest, is_repeat, latest_places, oldest_first
from sizeguard.history.owners import Owners
from sizeguard.history.record import (
    COMMITS,
    MARKER,
    RELEASES,
    Record,
    details_path,
    owners_path,
    record_folder,
)
from sizeguard.snapshot.documents import SCHEMA, Document, from_json, is_in_range, to_json
from sizeguard.snapshot.model import Artifact, Problem, Snapshot
from sizeguard.snapshot.validation import LARGEST_COUNT, fault_of_artifact
from sizeguard.system.grouping import grouped

_REPAIR_HINT = "record that commit again, or delete the file"
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class _Marker(msgspec.Struct):
    schema: int


class Store:
    def __init__(self, name: str, files: Branch | Directory) -> None:
        self.name = name
        self._files = files
        self._last_opened: dict[str, Index | Snapshot] = {}
        (marker,) = files.read([MARKER])
        self.is_new = marker is None
        if marker is not None:
            try:
                from_json(_present(marker), _Marker, "store")
            except ContentError as error:
                raise error.about(files.name(MARKER)) from error

    def records(self) -> tuple[list[Record], list[Problem]]:
        """Every record, oldest first, and a problem for each that cannot be opened."""
        return self._records_in([COMMITS, RELEASES])

    def records_of(self, commits: Sequence[str]) -> tuple[list[Record], list[Problem]]:
        """The same for some commits, without reading the records of any other."""
        return self._records_in([record_folder(commit) for commit in commits])

    def details(self, record: Record, places: Sequence[int] | None = None) -> Snapshot:
        """The snapshot of a record, or with `places` only those of its artifacts, in that order.

        Raises InputError if what is needed is missing or damaged.
        """
        name = f"the record of {record.commit}"
        try:
            name = self._files.name(details_path(record.details))
            # Artifacts are often asked for one by one, and a whole snapshot is slow to open.
            if record.details not in self._last_opened:
                (content,) = self._files.read([details_path(record.details)])
                self._last_opened = {record.details: self._opened(record, content)}
            snapshot = _only(self._last_opened[record.details], record, places)
            if isinstance(snapshot, Index):
                snapshot = join_snapshot(snapshot, self._chunks(_chunk_paths(snapshot)))
            listed = record.artifacts if places is None else [record.artifacts[n] for n in places]
            for artifact, figures in zip(snapshot.artifacts, listed, strict=True):
                if fault := fault_of_artifact(artifact):
                    raise ContentError(f"is damaged: {fault}", _REPAIR_HINT)
                if _binaries(figures) - _binaries(artifact):
                    raise _of_another_build(record)
        except ContentError as error:
            raise error.about(name) from error
        return snapshot

    def owners(self, wanted: Sequence[tuple[Record, int]]) -> Iterator[Owners | InputError | None]:
        """Of the artifacts at these places. None for those that an earlier release recorded."""
        paths = [owners_path(record.details, place) for record, place in wanted]
        for path, content in zip(paths, self._files.read(paths), strict=True):
            try:
                yield None if content is None else _in_range(_present(content), Owners)
            except ContentError as error:
                yield error.about(self._files.name(path))

    def prefetch_owners(self, wanted: Iterable[tuple[Record, int]]) -> None:
        self._files.prefetch([owners_path(record.details, place) for record, place in wanted])

    def snapshot_of(self, records: Sequence[Record]) -> Snapshot:
        """The artifacts that count among the records of one commit, in full."""
        counting = latest_places(records)
        self.prefetch((record, place) for record, places in counting for place in places)
        found = [self.details(record, places) for record, places in counting]
        return replace(found[0], artifacts=[a for snapshot in found for a in snapshot.artifacts])

    def prefetch(self, wanted: Iterable[tuple[Record, int]]) -> None:
        """Announce the artifacts that `details` will be asked for, each by record and place.

        A partial clone then fetches twice in all, and not twice for each record.
        """
        if not self._files.is_partial:
            return
        by_path = grouped(wanted, lambda pair: details_path(pair[0].details))
        paths: list[str] = []
        for pairs, content in zip(by_path.values(), self._files.read(list(by_path)), strict=True):
            with suppress(ContentError):  # `details` reports it
                record, places = pairs[0][0], [place for _, place in pairs]
                index = _only(self._opened(record, content), record, places)
                paths += _chunk_paths(index) if isinstance(index, Index) else []
        self._files.prefetch(paths)

    def add(self, record: Record, index: bytes, parts: Mapping[str, bytes]) -> bool:
        """Keep a record and its details, and mend what is damaged of them.

        Return False if all was there already, and no later run has taken its place.
        """
        folder = record_folder(record.commit, record.backfilled)
        marker = {MARKER: to_json(_Marker(SCHEMA))} if self.is_new else {}
        files = {**marker, **parts, **bounded(details_path(record.details), index)}
        kept = self._read_records([folder])
        earlier = [found for found in kept.values() if isinstance(found, Record)]
        if not is_repeat(record, earlier):
            # A later version's record must not be replaced, but a damaged one is.
            taken = {p for p, found in kept.items() if isinstance(found, Record | NewerSchemaError)}
            path = next(path for path in _record_paths(folder, record) if path not in taken)
            # Last, so that no record lacks its details.
            files |= bounded(path, to_json(as_latest(record, earlier)))
        changed = self._files.write(files, f"Record {record.commit}")
        self.is_new = False
        return changed

    def _records_in(self, folders: Sequence[str]) -> tuple[list[Record], list[Problem]]:
        records, problems = [], []
        for path, found in self._read_records(folders).items():
            if isinstance(found, Record):
                records.append(found)
            else:
                message = f"{self._files.name(path)} {found}"
                problems.append(Problem(message, found.hint or _REPAIR_HINT))
        return oldest_first(records), problems

    def _read_records(self, folders: Sequence[str]) -> dict[str, Record | ContentError]:
        # Other files are temporary ones of a killed recorder, or are not ours.
        paths = [path for path in self._files.under(folders) if path.endswith(".json")]
        found: dict[str, Record | ContentError] = {}
        for path, content in zip(paths, self._files.read(paths), strict=True):
            try:
                found[path] = _record(path, self._whole(content))
            except ContentError as error:
                found[path] = error
        return found

    def _opened(self, record: Record, found: bytes | ContentError | None) -> Index | Snapshot:
        """The file that a record names."""
        content = self._whole(found)
        # The first release kept the whole snapshot in it.
        opened = split_file(content, Index) or from_json(content, Snapshot, "snapshot")
        if digest_of(content) != record.details:
            raise ContentError("is damaged: it does not match its checksum", _REPAIR_HINT)
        return opened

    def _whole(self, found: bytes | ContentError | None) -> bytes:
        content = _present(found)
        long = split_file(content, LongFile)
        return join(long.paths(), self._chunks(long.paths())) if long else content

    def _chunks(self, paths: Sequence[str]) -> dict[str, bytes]:
        distinct = list(dict.fromkeys(paths))
        chunks = {}
        for path, found in zip(distinct, self._files.read(distinct), strict=True):
            try:
                chunks[path] = _present(found)
                if digest_of(chunks[path]) != digest_in(path):
                    raise ContentError("is damaged: it does not match its checksum")
            except ContentError as error:
                message = f"needs {self._files.name(path)}, which {error}"
                raise ContentError(message, "record that commit again") from error
        return chunks


def open_store(spec: str) -> Store:
    """Open a directory or `git:BRANCH`. One that does not exist yet is empty."""
    if not spec:
        raise InputError("the store has no name", "give a directory or git:BRANCH")
    in_git = spec.startswith("git:")
    return Store(spec, Branch(spec.removeprefix("git:")) if in_git else Directory(Path(spec)))


def _present(content: bytes | ContentError | None) -> bytes:
    if isinstance(content, bytes):
        return content
    raise content or ContentError("is missing", _REPAIR_HINT)


def _only(
    opened: Index | Snapshot, record: Record, places: Sequence[int] | None
) -> Index | Snapshot:
    if [a.name for a in opened.artifacts] != [a.name for a in record.artifacts]:
        raise _of_another_build(record)
    if places is None:
        return opened
    return replace(opened, artifacts=[opened.artifacts[place] for place in places])


def _of_another_build(record: Record) -> ContentError:
    return ContentError(f"is of another build than the record of {record.commit} says")


def _binaries(artifact: Artifact) -> set[tuple[str, str]]:
    return {(binary.path, binary.arch) for binary in artifact.binaries}


def _in_range(content: bytes, kind: type[Document]) -> Document:
    """A store has many files, so only one with a long run of digits is walked through."""
    found = from_json(content, kind, "record")
    has_long_number = b"0" * (len(str(LARGEST_COUNT)) - 1) in content.translate(_AS_ZEROS)
    if has_long_number and not is_in_range(msgspec.to_builtins(found), LARGEST_COUNT):
        raise ContentError("is damaged: a figure is out of range", _REPAIR_HINT)
    return found


def _chunk_paths(index: Index) -> list[str]:
    return [path for artifact in index.artifacts for path in artifact.paths()]


def _record_paths(folder: str, record: Record) -> Iterator[str]:
    """One for each time that this build is recorded for its commit."""
    # The time and the branch are left out, so that a damaged record can be found and replaced.
    identity = digest_of(msgspec.json.encode([record.details, record.limits], order="sorted"))[:20]
    yield f"{folder}/{identity}.record.json"
    yield from (f"{folder}/{identity}-{number}.record.json" for number in count(2))


def _record(path: str, content: bytes) -> Record:
    record = _in_range(content, Record)
    details_path(record.details)
    if record_folder(record.commit, record.backfilled) != path.rpartition("/")[0]:
        raise ContentError(f"is misplaced: it is a record of {record.commit}")
    if not record.artifacts:
        raise ContentError("is damaged: it has no artifacts")
    if record.backfilled:
        try:
            Version(record.commit)
        except InvalidVersion:
            raise ContentError(f"is damaged: {record.commit!r} is no version") from None
    if record.url and not record.url.startswith("https://"):
        return replace(record, url=None)  # pages make a link of it
    return record
