"""Read the members of zip and tar archives, each once and to its end, so checksums are verified."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sizeguard.errors import INTERRUPTED, ContentError, damaged
from sizeguard.inputs import ar
from sizeguard.inputs.slices import slices_of
from sizeguard.inputs.sniff import HEAD_SIZE, sniff
from sizeguard.inputs.tar_entries import tar_files
from sizeguard.inputs.zip_checks import limit_directory, open_member, refuse_overlaps
from sizeguard.measuring.images import (
    Announce,
    Found,
    Options,
    is_static_library,
    measure_images,
)
from sizeguard.snapshot.model import Member, MemberKind
from sizeguard.system.compression import decompressing, decompression_errors
from sizeguard.system.files import CHUNK, gather, shown
from sizeguard.system.limits import Limit

_BATCH_BYTES = 2 << 20
_BYTES_PER_OPENING = 8 << 10  # opening a member takes about as long as inflating this much
_open_zip: dict[Path, zipfile.ZipFile] = {}


def zip_batches(path: Path) -> list[tuple[int, list[int]]]:
    """Split a zip's members into tasks: the weight of each, and its indexes in the directory."""
    with path.open("rb") as file:
        limit_directory(file)
    with _opened(path) as archive:
        entries = archive.infolist()
    Limit.MEMBERS.enforce(len(entries))
    Limit.UNPACKED_BYTES.enforce(sum(entry.file_size for entry in entries))
    refuse_overlaps(entries)
    batches = []
    weight, indexes = 0, []
    for index in sorted(range(len(entries)), key=lambda index: -entries[index].file_size):
        if not entries[index].filename.endswith("/") or entries[index].file_size:
            weight += entries[index].file_size + _BYTES_PER_OPENING
            indexes.append(index)
        if weight >= _BATCH_BYTES:
            batches.append((weight, indexes))
            weight, indexes = 0, []
    return [*batches, (weight, indexes)]


def read_zip_members(
    path: Path, indexes: Sequence[int], options: Options, announce: Announce
) -> Found:
    if path not in _open_zip:  # reading its directory for every batch would take longest of all
        close_zip()
        _open_zip[path] = _opened(path)
    archive = _open_zip[path]
    entries = archive.infolist()
    found = Found([], [])
    for entry in (entries[index] for index in indexes):
        with _in_member(entry.filename), _zip_errors(), open_member(archive, entry) as stream:
            declared = Member(
                entry.filename, "data", entry.file_size, entry.compress_size, entry.CRC
            )
            _read_member(stream, declared, found, options, announce)
    return found


def close_zip() -> None:
    while _open_zip:
        _open_zip.popitem()[1].close()


def read_tar(path: Path, options: Options, announce: Announce) -> Found:
    found = Found([], [])
    try:
        with decompressing(path) as raw:
            for entry, stream in tar_files(raw):
                name = shown(entry.name).removeprefix("./")
                with _in_member(name):
                    declared = Member(name, "data", entry.size, None, None)
                    _read_member(stream, declared, found, options, announce)
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise ContentError(f"is cut short or damaged: {error}", INTERRUPTED) from error
    return found


def _read_member(
    stream: IO[bytes], member: Member, found: Found, options: Options, announce: Announce
) -> None:
    head = stream.read(HEAD_SIZE)
    content_kind = sniff(head)
    kind: MemberKind = "archive" if content_kind in ("zip", "tar") else "data"
    crc32 = member.crc32
    # COFF objects have no magic number, so data files would be taken for them.
    if content_kind in ("elf", "macho", "fat", "pe", "ar"):
        data = gather(head, stream)
        _check_size(member, len(data))
        crc32 = zlib.crc32(data) if crc32 is None else crc32
        if is_static_library(data):
            kind = "static_library"
            _check_whole(data)
        else:
            announce(member.path)
            binaries = measure_images(data, member.path, member.compressed_size, options)
            kind = "binary" if binaries else "debug"
            found.binaries.extend(binaries)
    else:
        size = len(head)
        while chunk := stream.read(CHUNK):
            size += len(chunk)
        _check_size(member, size)
    found.members.append(Member(member.path, kind, member.size, member.compressed_size, crc32))


def _check_size(member: Member, size: int) -> None:
    if size != member.size:
        raise damaged(f"it unpacks to {size:,} bytes, not the {member.size:,} that it declares")


def _check_whole(library: memoryview) -> None:
    for _, piece in slices_of(library):
        if bytes(piece[:7]) == b"!<arch>":
            for _member in ar.members(piece):
                pass


def _opened(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise ContentError(
            "is cut short or damaged: the zip directory at its end is missing or unreadable",
            INTERRUPTED,
        ) from error


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        with decompression_errors():
            yield
    except NotImplementedError as error:
        raise ContentError(f"cannot be unpacked: {error}", "pack it with deflate") from error
    except RuntimeError as error:
        raise ContentError("is encrypted") from error
    except (zipfile.BadZipFile, ValueError, OverflowError) as error:
        raise damaged(str(error)) from error


@contextmanager
def _in_member(name: str) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        raise ContentError(f"member {name} {error.message}", error.hint) from error
