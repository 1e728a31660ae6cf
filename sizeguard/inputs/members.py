"""Read a member of any archive, once and to its end, so that its checksum is verified."""

import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

from msgspec.structs import replace

from sizeguard.errors import ContentError, damaged
from sizeguard.formats import FORMATS, IMAGE_KINDS
from sizeguard.inputs import ar
from sizeguard.inputs.sniff import ARCHIVE_KINDS, HEAD_SIZE, Kind, sniff
from sizeguard.inputs.unread import OBJECT_NAME, foreign_format, is_import_stub, unread_member
from sizeguard.snapshot.model import Member, Unread
from sizeguard.system.files import CHUNK, gather, mapped_file

Listed = tuple[str, int | None]  # a path in a folder, and its size unless it is a link


class Batch(NamedTuple):
    """The part of an artifact that one task reads. Only a zip or a folder has several."""

    key: Hashable
    weight: int
    indexes: Sequence[int] = ()  # in a zip's directory
    likeness: tuple[int, int] | None = None  # of a lone large member: its size and checksum
    share: float = 1  # of the artifact's weight
    files: Sequence[Listed] = ()  # of a folder
    is_installed: bool = False  # so one damaged binary among other people's files is no error


class Content(NamedTuple):
    member: Member
    kind: Kind = "other"  # "link" for a name without content, and "ar" also for a fat library
    data: memoryview | None = None  # given if it is an image or an archive
    unread: Unread | None = None  # given if it is neither, and yet no plain data


def read_member(
    stream: IO[bytes], declared: Member, *, is_link: bool = False, is_on_disk: bool = False
) -> Content:
    """`is_link` is for zip, which stores a symbolic link as a file that holds the target's name."""
    head = stream.read(HEAD_SIZE)
    kind = sniff(head)
    is_read = kind in (*FORMATS, "fat", *ARCHIVE_KINDS)
    unread = None if is_link or is_read else unread_member(declared, head)
    # A zip may follow a script that runs it, and an old tar has no magic number.
    if unread and unread.kind == "archive" and not foreign_format(head):
        kind, is_read = "tar" if declared.path.lower().endswith(".tar") else "zip", True
    # COFF objects have no magic number, so data files would be taken for them.
    is_object = kind == "coff" and OBJECT_NAME.search(declared.path)
    if not is_read and not is_object:
        if is_on_disk:  # where it has no checksum to verify
            return Content(declared, unread=unread)
        size = len(head)
        while chunk := stream.read(CHUNK):
            size += len(chunk)
        check_size(declared, size)
        return Content(declared, unread=unread)
    data = mapped_file(stream) if is_on_disk else gather(head, stream, declared.size)
    check_size(declared, len(data))
    if kind in ("compressed", "coff"):
        return Content(declared, kind, data)
    if kind in ("zip", "tar", "deb"):
        return Content(replace(declared, kind="archive"), kind, data)
    crc32 = zlib.crc32(data) if declared.crc32 is None else declared.crc32
    if not is_static_library(data):
        return Content(replace(declared, kind="debug", crc32=crc32), kind, data)
    for _, library in slices_of(data):
        if bytes(library[:7]) == b"!<arch>":
            list(ar.members(library))  # which raises if it is cut short
    return Content(replace(declared, kind="static_library", crc32=crc32), "ar", data)


def objects_of(data: memoryview) -> Iterator[Content]:
    """The members of a static library. Those of one name are told apart as `a.o`, `a.o#2`."""
    for _, library in slices_of(data):
        seen: Counter[str] = Counter()
        for name, content in ar.members(library):
            name = name.replace("\\", "/")  # MSVC records the path that it was given
            seen[name] += 1
            path = name if seen[name] == 1 else f"{name}#{seen[name]}"
            member = Member(path, "data", len(content), None, None)
            head = bytes(content[:HEAD_SIZE])
            if (kind := sniff(head)) in IMAGE_KINDS:
                yield Content(member, kind, content)
            elif is_import_stub(head):
                yield Content(member)
            else:
                yield Content(member, unread=unread_member(member, head, in_library=True))


def is_import_library(data: memoryview) -> bool:
    """Such a library holds no code of its own: it only names the exports of a DLL."""
    heads = (
        bytes(content[:1024]) for _, part in slices_of(data) for _, content in ar.members(part)
    )
    verdicts = {is_import_stub(h) or (sniff(h) == "coff" and b".idata$" in h) for h in heads}
    return verdicts == {True}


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
        raise type(error)(f"member {name} {error.message}", error.hint) from error


def check_size(member: Member, size: int) -> None:
    if size != member.size:
        raise damaged(f"it unpacks to {size:,} bytes, not the {member.size:,} that it declares")
