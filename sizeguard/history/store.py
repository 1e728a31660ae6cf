"""Records and their details, wherever the files are kept."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from sizeguard.errors import ContentError, InputError, NewerSchemaError
from sizeguard.history.branch import Branch
from sizeguard.history.directory import Directory
from sizeguard.history.ordering import oldest_first
from sizeguard.history.record import COMMITS, MARKER, RELEASES, Record, details_path, record_folder
from sizeguard.snapshot.documents import SCHEMA, from_json, to_json
from sizeguard.snapshot.model import Problem, Snapshot
from sizeguard.snapshot.validation import inconsistency

_REPAIR_HINT = "record that commit again, or delete the file"


class Files(Protocol):
    """Paths are relative to the store's root, with forward slashes."""

    def name(self, path: str) -> str:
        """The path as messages show it."""

    def under(self, folders: Sequence[str]) -> list[str]:
        """The files in these folders, at any depth."""

    def read(self, paths: Sequence[str]) -> Iterator[bytes | ContentError | None]:
        """The content of each path; None if there is no such file."""

    def write(self, files: Mapping[str, bytes], message: str) -> None:
        """No file appears in part, or before those that precede it."""


class _Marker(msgspec.Struct):
    schema: int


class Store:
    def __init__(self, name: str, files: Files) -> None:
        self.name = name
        self._files = files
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

    def details(self, record: Record) -> Snapshot:
        """The whole snapshot of a record. Raises InputError if it is missing or damaged."""
        name = f"the record of {record.commit}"
        try:
            path = details_path(record.details)
            name = self._files.name(path)
            (found,) = self._files.read([path])
            content = _present(found)
            snapshot = from_json(content, Snapshot, "snapshot")
            if digest_of(content) != record.details:
                raise ContentError("is damaged: it does not match its checksum", _REPAIR_HINT)
            for binary in (b for artifact in snapshot.artifacts for b in artifact.binaries):
                if fault := inconsistency(binary):
                    raise ContentError(f"is damaged: in {binary.path}, {fault}", _REPAIR_HINT)
        except ContentError as error:
            raise error.about(name) from error
        return snapshot

    def add(self, record: Record, details: bytes) -> bool:
        """Keep a record and the JSON that it names. Return False if both were there already."""
        # When and from which branch it was run are left out, so that a repeat has the same name.
        identity = msgspec.json.encode([record.details, record.limits], order="sorted")
        folder = record_folder(record.commit, record.backfilled)
        path = f"{folder}/{digest_of(identity)[:20]}.record.json"
        details_file = details_path(record.details)
        kept_details, kept_record = self._files.read([details_file, path])
        files = {}
        if kept_details != details:
            files[details_file] = details
        if not _is_worth_keeping(path, kept_record):
            files[path] = to_json(record)  # last, so that no record lacks its details
        if not files:
            return False
        marker = {MARKER: to_json(_Marker(SCHEMA))} if self.is_new else {}
        self._files.write(marker | files, f"Record {record.commit}")
        self.is_new = False
        return True

    def _records_in(self, folders: Sequence[str]) -> tuple[list[Record], list[Problem]]:
        # Other files are temporary ones of a killed recorder, or are not ours.
        paths = [path for path in self._files.under(folders) if path.endswith(".json")]
        records, problems = [], []
        for path, content in zip(paths, self._files.read(paths), strict=True):
            try:
                records.append(_record(path, content))
            except ContentError as error:
                problems.append(
                    Problem(f"{self._files.name(path)} {error}", error.hint or _REPAIR_HINT)
                )
        return oldest_first(records), problems


def open_store(spec: str) -> Store:
    """Open a directory or `git:BRANCH`. One that does not exist yet is empty."""
    if not spec:
        raise InputError("the store has no name", "give a directory or git:BRANCH")
    in_git = spec.startswith("git:")
    return Store(spec, Branch(spec.removeprefix("git:")) if in_git else Directory(Path(spec)))


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def _present(content: bytes | ContentError | None) -> bytes:
    if isinstance(content, bytes):
        return content
    raise content or ContentError("is missing", _REPAIR_HINT)


def _is_worth_keeping(path: str, content: bytes | ContentError | None) -> bool:
    try:
        _record(path, content)
    except ContentError as error:
        return isinstance(error, NewerSchemaError)  # a later version's record must not be replaced
    return True


def _record(path: str, content: bytes | ContentError | None) -> Record:
    record = from_json(_present(content), Record, "record")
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
