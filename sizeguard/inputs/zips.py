"""Read zip archives, and refuse endless directories, shared bytes and unbounded unpacking."""

import copy
import io
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from sizeguard.errors import INTERRUPTED, ContentError, damaged
from sizeguard.inputs.members import Batch, Content, in_member, read_member
from sizeguard.snapshot.model import Member
from sizeguard.system.compression import decompression_errors, quickest_crc32
from sizeguard.system.files import CHUNK, reader
from sizeguard.system.limits import Allowance, Limit
from sizeguard.system.workers import cached

try:
    from isal import igzip_lib
except ImportError:  # it has no wheel for every machine
    _HAS_ISAL = False
else:
    _HAS_ISAL = True

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Result = TypeVar("Result")
_ENTRY, _END, _ZIP64_END = b"PK\1\2", b"PK\5\6", b"PK\6\6"
_crc32 = quickest_crc32()
_SMALLEST_ENTRY, _SMALLEST_LOCAL_HEADER, _END_SIZE = 46, 30, 22
_ZIP64_END_SIZE = 76  # with its locator
_LONGEST_TAIL = _ZIP64_END_SIZE + _END_SIZE + (1 << 16)
_BATCH_BYTES = 2 << 20
_BYTES_PER_OPENING = 8 << 10  # opening a member takes about as long as inflating this much
_LEAST_FOR_ISAL = 16 << 10  # bytes; for less, setting it up takes longer than it saves
_STEP = 256 << 10  # unpacked at a time, which stays in the processor's cache
_MOST_OPEN = 8  # the batches of several zips come in turns
_UTF8_NAME = 0x800  # a flag of an entry


def zip_batches(path: Path) -> list[Batch]:
    """Split a zip's members into tasks."""
    entries = kept_open(path).infolist()
    batches = []
    weight, indexes = 0, []
    for index in sorted(range(len(entries)), key=lambda index: -entries[index].file_size):
        if _is_file(entry := entries[index]):
            weight += entry.file_size + _BYTES_PER_OPENING
            indexes.append(index)
        if weight >= _BATCH_BYTES:
            likeness = (entry.file_size, entry.CRC) if len(indexes) == 1 else None
            batches.append(Batch((path, indexes[0]), weight, indexes, likeness))
            weight, indexes = 0, []
    batches.append(Batch((path, *indexes[:1]), weight, indexes))
    total = sum(batch.weight for batch in batches) or 1
    return [batch._replace(share=batch.weight / total) for batch in batches]


def zip_members(path: Path, indexes: Sequence[int]) -> Iterator[Content]:
    archive = kept_open(path)
    for entry in map(archive.infolist().__getitem__, indexes):
        yield _read(archive, entry)


def deflated_sizes(path: Path, indexes: Sequence[int]) -> dict[str, int]:
    """What those of these members that are stored would take if they were deflated."""
    archive, sizes = kept_open(path), {}
    for entry in map(archive.infolist().__getitem__, indexes):
        if entry.compress_size >= entry.file_size > 0:
            stream, size = zlib.compressobj(wbits=-zlib.MAX_WBITS), 0
            with in_member(path_of(entry)), _zip_errors(), _open_member(archive, entry) as file:
                while chunk := file.read(CHUNK):
                    size += len(stream.compress(chunk))
            sizes[path_of(entry)] = size + len(stream.flush())
    return sizes


def packed_stream(path: Path, entry: zipfile.ZipInfo) -> IO[bytes]:
    """A member's bytes as they lie in the zip."""
    return _packed(kept_open(path), entry)


def kept_open(path: Path) -> zipfile.ZipFile:
    return cached(_OpenZips).get(path)


class _OpenZips:
    """Reading a zip's directory for every batch would take longest of all."""

    def __init__(self) -> None:
        self._zips: dict[Path, tuple[int, zipfile.ZipFile]] = {}  # with the process that opened it

    def get(self, path: Path) -> zipfile.ZipFile:
        if path not in self._zips:
            if len(self._zips) >= _MOST_OPEN:
                self._zips.pop(next(iter(self._zips)))[1].close()
            with path.open("rb") as file:
                self._zips[path] = os.getpid(), _checked(file, path)
        opener, archive = self._zips[path]
        if opener != os.getpid() and (inherited := archive.fp):  # whose position others would move
            archive.fp = path.open("rb")
            self._zips[path] = os.getpid(), archive
            inherited.close()
        return archive

    def close(self) -> None:
        while self._zips:
            self._zips.popitem()[1][1].close()


def zip_contents(data: memoryview, allowance: Allowance | None = None) -> Iterator[Content]:
    """All the files of a zip that is held in memory. A nested one has an allowance to keep to."""
    with _zip_errors():
        archive = _checked(reader(data))
    for entry in archive.infolist():
        if allowance:
            allowance.take_file(entry.file_size)
        if _is_file(entry):
            yield _read(archive, entry)


def first_name(path: Path) -> str:
    """From the header that starts the file, which spares reading the directory."""
    with path.open("rb") as file:
        header = file.read(_SMALLEST_LOCAL_HEADER)
        return file.read(int.from_bytes(header[26:28], "little")).decode(errors="replace")


def zip_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return _checked(file).namelist()


def zip_streams(path: Path, names: Container[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """Open these members in turn. They were read whole before, so they are known to be sound."""
    archive = kept_open(path)
    for entry in archive.infolist():
        if path_of(entry) in names:
            with _open_member(archive, entry) as stream:
                yield path_of(entry), stream


def path_of(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not (name.isascii() or entry.flag_bits & _UTF8_NAME):
        # Info-ZIP and macOS write UTF-8 without the flag, which zipfile then takes for CP437.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    # Some Windows tools write backslashes, which zipfile turns into slashes only on Windows.
    return name.replace("\\", "/")


def _is_file(entry: zipfile.ZipInfo) -> bool:
    return entry.file_size > 0 or not path_of(entry).endswith("/")


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Content:
    declared = Member(path_of(entry), "data", entry.file_size, entry.compress_size, entry.CRC)
    is_link = stat.S_ISLNK(entry.external_attr >> 16)
    return read_entry(archive, entry, lambda stream: read_member(stream, declared, is_link=is_link))


def read_entry(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, read: Callable[[IO[bytes]], Result]
) -> Result:
    """Call `read` with the unpacked bytes. For a damaged member it may be called twice."""
    with in_member(path_of(entry)), _zip_errors():
        is_deflated = entry.compress_type == zipfile.ZIP_DEFLATED
        if _HAS_ISAL and is_deflated and entry.file_size >= _LEAST_FOR_ISAL:
            # zlib has the last word on damage, so that every machine tells it alike.
            faults: Any = (ContentError, EOFError, igzip_lib.IsalError, RuntimeError)
            with suppress(*faults), _unpacking(archive, entry) as stream:
                return read(stream)
        with _open_member(archive, entry) as stream:
            return read(stream)


def _checked(file: IO[bytes], path: Path | None = None) -> zipfile.ZipFile:
    """Given the file's path, the archive opens it anew, and so may outlive `file`."""
    _limit_directory(file)
    try:
        archive = zipfile.ZipFile(path or file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise ContentError(
            "is cut short or damaged: the zip directory at its end is missing or unreadable",
            INTERRUPTED,
        ) from error
    entries = archive.infolist()
    Limit.MEMBERS.enforce(len(entries))
    Limit.UNPACKED_BYTES.enforce(sum(entry.file_size for entry in entries))
    _refuse_overlaps(entries, archive.start_dir)
    return archive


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


def _limit_directory(file: IO[bytes]) -> None:
    """Count the entries before zipfile builds an object for each. The declared count may lie."""
    start = file.seek(max(0, file.seek(0, io.SEEK_END) - _LONGEST_TAIL))
    tail = file.read()
    end = tail.rfind(_END, 0, len(tail) - _END_SIZE + len(_END))
    if end < 0:
        return
    size = int.from_bytes(tail[end + 12 : end + 16], "little")
    if end >= _ZIP64_END_SIZE and tail.startswith(_ZIP64_END, end - _ZIP64_END_SIZE):
        end -= _ZIP64_END_SIZE
        size = int.from_bytes(tail[end + 40 : end + 48], "little")
    if Limit.MEMBERS.ceiling * _SMALLEST_ENTRY < size <= start + end:
        file.seek(start + end - size)
        count = 0
        while chunk := file.read(CHUNK):
            Limit.MEMBERS.enforce(count := count + chunk.count(_ENTRY))


def _refuse_overlaps(entries: Sequence[zipfile.ZipInfo], directory: int) -> None:
    """Members that share their bytes are how a tiny zip unpacks to terabytes."""
    in_order = sorted(entries, key=lambda entry: entry.header_offset)
    for first, second in pairwise(in_order):
        end = first.header_offset + _SMALLEST_LOCAL_HEADER + first.compress_size
        if end > second.header_offset:
            raise damaged(f"its members {first.filename} and {second.filename} overlap")
    for last in in_order[-1:]:
        if last.header_offset + _SMALLEST_LOCAL_HEADER + last.compress_size > directory:
            raise damaged(f"its member {last.filename} and its directory overlap")


def _open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return archive.open(entry)
    return _unpacking(archive, entry)


def _unpacking(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    return io.BufferedReader(_Unpacking(_packed(archive, entry), entry))


def _packed(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    packed = copy.copy(entry)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
    del packed.CRC  # which is that of the unpacked bytes
    return archive.open(packed)


def _decompressor(entry: zipfile.ZipInfo, packed: IO[bytes]) -> Any:
    if entry.compress_type == zipfile.ZIP_DEFLATED:
        return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)
    if entry.compress_type == zipfile.ZIP_BZIP2:
        import bz2

        return bz2.BZ2Decompressor()
    import lzma

    # After a version and a length come the properties that also start a .lzma file.
    properties = packed.read(9)[4:]
    # The dictionary is allocated at once, and no member needs one larger than itself.
    dictionary = min(int.from_bytes(properties[1:], "little"), entry.file_size)
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE)
    decompressor.decompress(properties[:1] + dictionary.to_bytes(4, "little") + b"\xff" * 8)
    return decompressor


class _Unpacking(io.RawIOBase):
    """zipfile unpacks all the bzip2 or LZMA that it has read, and a kilobyte can hold gigabytes.

    It also inflates only with zlib, which takes twice as long as ISA-L.
    """

    def __init__(self, packed: IO[bytes], entry: zipfile.ZipInfo) -> None:
        self._packed, self._entry = packed, entry
        self._left, self._crc32 = entry.file_size, 0
        self._decompressor = _decompressor(entry, packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target, content = memoryview(buffer), b""
        while self._left and target and not content:
            packed = b""
            if self._decompressor.needs_input and not (packed := self._packed.read(_STEP)):
                raise EOFError
            content = self._decompressor.decompress(packed, min(len(target), self._left, _STEP))
        self._left -= len(content)
        self._crc32 = _crc32(content, self._crc32)
        if not self._left and self._crc32 != self._entry.CRC:
            raise damaged("its checksum is wrong")
        target[: len(content)] = content
        return len(content)

    def close(self) -> None:
        self._packed.close()
        super().close()
