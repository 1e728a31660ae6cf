"""Open an archive that is held in memory, whichever kind it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO

from sizeguard.errors import damaged
from sizeguard.formats import FORMATS
from sizeguard.inputs.members import Content, objects_of, read_member
from sizeguard.inputs.sniff import ARCHIVE_KINDS, HEAD_SIZE, LZ4_MAGIC, Kind, sniff, sniff_unpacked
from sizeguard.inputs.unread import unread_member
from sizeguard.snapshot.model import Member
from sizeguard.system.compression import decompressed, decompression_errors
from sizeguard.system.files import CHUNK, reader
from sizeguard.system.limits import Allowance

_SUFFIXES = ("gz", "bz2", "xz", "zst", "zstd", "lz4")


def contents_in(name: str, kind: Kind, data: memoryview, allowance: Allowance) -> Iterator[Content]:
    """Raise ContentError for a damaged archive, and once the allowance is used up."""
    if kind == "compressed":
        head = unpacked_head(data)
        if sniff_unpacked(head) != "tar":
            if is_worth_unpacking(name, head):
                yield from unpacked(name, data, allowance)
            return
    if kind == "ar":
        for content in objects_of(data):
            allowance.take_file(0)  # its bytes are the library's, and need no unpacking
            yield content
    elif kind == "zip":
        from sizeguard.inputs.zips import zip_contents

        yield from zip_contents(data, allowance)
    elif kind == "deb":
        from sizeguard.inputs.packages import deb_contents

        for content in deb_contents(data):
            allowance.take_file(content.member.size)
            yield content
    else:
        from sizeguard.inputs.tars import tar_members

        with _without_lz4(data) as file:
            yield from tar_members(file, allowance)


@contextmanager
def unpacking(data: memoryview) -> Iterator[IO[bytes]]:
    with _without_lz4(data) as file, decompressed(file) as stream:
        yield stream


def unpacked_head(data: memoryview) -> bytes:
    with unpacking(data) as stream:
        return stream.read(HEAD_SIZE)


@contextmanager
def _without_lz4(data: memoryview) -> Iterator[IO[bytes]]:
    if data[: len(LZ4_MAGIC)] != LZ4_MAGIC:
        yield reader(data)
        return
    try:
        with decompression_errors():
            yield import_module("lz4.frame").open(reader(data))
    except RuntimeError as error:
        raise damaged("it cannot be decompressed with LZ4") from error


def is_worth_unpacking(name: str, head: bytes) -> bool:
    """Compressed data, such as a manual page, is left as it is. `head` is unpacked already."""
    if sniff(head) in (*FORMATS, "fat", *ARCHIVE_KINDS):
        return True
    inner = Member(name.rpartition(".")[0], "data", 0, None, None)
    return unread_member(inner, head) is not None


def unpacked(name: str, data: memoryview, allowance: Allowance) -> Iterator[Content]:
    """The one file in a compressed stream. Its size is found first, as no header tells it."""
    allowance.take_file(0)
    size = 0
    with unpacking(data) as stream:
        while chunk := stream.read(CHUNK):
            allowance.take(len(chunk))
            size += len(chunk)
        stream.seek(0)
        content = read_member(stream, Member(without_suffix(name), "data", size, None, None))
    del stream  # the decompressor can hold gigabytes, and measuring comes next
    yield content


def without_suffix(path: str) -> str:
    name = path.rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix.lower() in _SUFFIXES else name
