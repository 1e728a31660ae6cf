"""Read a member of any archive, once and to its end, so that its checksum is verified."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from msgspec.structs import replace

from sizeguard.errors import ContentError, damaged
from sizeguard.formats import FORMATS
from sizeguard.inputs import ar
from sizeguard.inputs.sniff import HEAD_SIZE, Kind, sniff
from sizeguard.snapshot.model import Member
from sizeguard.system.files import CHUNK, gather


class Content(NamedTuple):
    member: Member
    image: memoryview | None = None  # the bytes of a member that may be a binary


def read_member(stream: IO[bytes], declared: Member) -> Content:
    head = stream.read(HEAD_SIZE)
    kind = sniff(head)
    # COFF objects have no magic number, so data files would be taken for them.
    if kind not in (*FORMATS, "fat", "ar"):
        size = len(head)
        while chunk := stream.read(CHUNK):
            size += len(chunk)
        _check_size(declared, size)
        return Content(replace(declared, kind="archive") if kind in ("zip", "tar") else declared)
    data = gather(head, stream)
    _check_size(declared, len(data))
    crc32 = zlib.crc32(data) if declared.crc32 is None else declared.crc32
    if not is_static_library(data):
        return Content(replace(declared, kind="debug", crc32=crc32), data)
    for _, library in slices_of(data):
        if bytes(library[:7]) == b"!<arch>":
            list(ar.members(library))  # which raises if it is cut short
    return Content(replace(declared, kind="static_library", crc32=crc32))


def slices_of(data: memoryview) -> Iterator[tuple[Kind, memoryview]]:
    """Yield a fat Mach-O file's slices, or any other file whole."""
    for piece in ar.slices(data) if sniff(bytes(data[:HEAD_SIZE])) == "fat" else [data]:
        yield sniff(bytes(piece[:HEAD_SIZE])), piece


def is_static_library(data: memoryview) -> bool:
    return all(kind == "ar" for kind, _ in slices_of(data))


@contextmanager
def in_member(name: str) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        raise ContentError(f"member {name} {error.message}", error.hint) from error


def _check_size(member: Member, size: int) -> None:
    if size != member.size:
        raise damaged(f"it unpacks to {size:,} bytes, not the {member.size:,} that it declares")
