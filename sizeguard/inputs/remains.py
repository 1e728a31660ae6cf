"""Read what is left of a damaged archive, as a repair tool would, without its directory."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from typing import cast

from sizeguard.errors import ContentError
from sizeguard.formats.records import text
from sizeguard.inputs.members import Content, read_member
from sizeguard.inputs.nesting import is_worth_unpacking, unpacking, without_suffix
from sizeguard.inputs.sniff import HEAD_SIZE, Kind, sniff
from sizeguard.inputs.unread import unread_member
from sizeguard.snapshot.model import Member, Unread
from sizeguard.system.files import reader, shown
from sizeguard.system.limits import Allowance, OverLimitError

SALVAGED = ("zip", "tar", "compressed")
_ZIP_ENTRY = re.compile(rb"PK\x03\x04")
_LOCAL_HEADER = struct.Struct("<6xHH8xI4xHH")  # flags, method, packed size, and two lengths
_STORED, _DEFLATED, _ENCRYPTED = 0, 8, 0x1
_STEP = 1 << 10  # the step that meets the damage is lost, so it is small


def remains_of(name: str, kind: Kind, data: memoryview, allowance: Allowance) -> Iterator[Content]:
    """Raise ContentError once the allowance is used up."""
    if kind == "compressed":
        data = _unpacked_start(data, allowance)
        if (kind := sniff(head := bytes(data[:HEAD_SIZE]))) != "tar":
            if is_worth_unpacking(name, head):
                yield _content(without_suffix(name), data)
            return
    yield from (_of_tar if kind == "tar" else _of_zip)(data, allowance)


def _unpacked_start(data: memoryview, allowance: Allowance) -> memoryview:
    content = bytearray()
    try:
        with unpacking(data) as stream:
            while chunk := cast(BufferedIOBase, stream).read1(_STEP):
                allowance.take(len(chunk))
                content += chunk
    except ContentError as error:
        # Without a cause, it is this Python that lacks the decompressor.
        if isinstance(error, OverLimitError) or error.__cause__ is None:
            raise
    return memoryview(content)


def _of_tar(data: memoryview, allowance: Allowance) -> Iterator[Content]:
    import tarfile

    at, long_name = 0, ""
    while block := bytes(data[at : at + tarfile.BLOCKSIZE]):
        at += tarfile.BLOCKSIZE
        with suppress(tarfile.HeaderError, ValueError):
            entry = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
            content = data[at : at + max(0, entry.size)]
            at += len(content) + -len(content) % tarfile.BLOCKSIZE
            allowance.take_file(len(content))
            if entry.type == tarfile.GNUTYPE_LONGNAME:
                long_name = text(content).rstrip("\0")
            elif entry.type == tarfile.XHDTYPE:
                long_name = text(content).partition(" path=")[2].partition("\n")[0]
            else:
                name, long_name = (long_name or shown(entry.name)).removeprefix("./"), ""
                if entry.isfile() or entry.issym() or entry.islnk():
                    yield _content(name, content)


def _of_zip(data: memoryview, allowance: Allowance) -> Iterator[Content]:
    at = 0
    while found := _ZIP_ENTRY.search(data, at, max(0, len(data) - _LOCAL_HEADER.size + 4)):
        flags, method, size, name_size, extra_size = _LOCAL_HEADER.unpack_from(data, found.start())
        name_at, at = found.start() + _LOCAL_HEADER.size, found.end()
        allowance.take_file(name_size)
        name = text(data[name_at : name_at + name_size]).replace("\\", "/")
        if name_at + name_size > len(data) or not name.isprintable() or name[-1:] in ("", "/"):
            continue
        at = name_at + name_size + extra_size
        if flags & _ENCRYPTED:
            yield _encrypted(name, size)
        elif method not in (_STORED, _DEFLATED):
            unread = Unread(name, "archive", size, f"is packed with the zip method {method}")
            yield Content(Member(name, "data", size, None, None), unread=unread)
        elif method == _DEFLATED:
            yield _content(name, _inflated_start(data[at:], allowance))
        else:  # a streamed entry has its size only after its content
            following = _ZIP_ENTRY.search(data, at)
            content = data[at : at + size if size else following.start() if following else None]
            allowance.take(len(content))
            at += len(content)
            yield _content(name, content)


def _inflated_start(packed: memoryview, allowance: Allowance) -> memoryview:
    stream, content = zlib.decompressobj(-zlib.MAX_WBITS), bytearray()
    with suppress(zlib.error):
        for start in range(0, len(packed), _STEP):
            chunk = stream.decompress(packed[start : start + _STEP])
            allowance.take(max(len(chunk), _STEP))
            content += chunk
            if stream.eof:
                break
    return memoryview(content)


def _encrypted(name: str, size: int) -> Content:
    """Only its name tells whether it is code or an archive."""
    member = Member(name, "data", size, None, None)
    promised = unread_member(member, b"\0")
    return Content(member, unread=promised and Unread(name, promised.kind, size, "is encrypted"))


def _content(name: str, data: memoryview) -> Content:
    member = Member(name, "data", len(data), None, None)
    try:
        return read_member(reader(data), member)
    except ContentError as error:  # a static library or fat binary that is cut short
        return Content(member, unread=Unread(name, "static_library", len(data), error.message))
