"""Walk a tar archive within the limits. tarfile alone believes every size that a header gives."""

import tarfile
from collections.abc import Iterator
from typing import IO, cast

from sizeguard.errors import INTERRUPTED, ContentError, damaged
from sizeguard.inputs.members import Content, in_member, read_member
from sizeguard.snapshot.model import Member
from sizeguard.system.compression import decompressed
from sizeguard.system.files import CHUNK, shown
from sizeguard.system.limits import Allowance, Limit


class _Metered:
    """Counts what tarfile reads as one member's headers: long names, pax records, sparse maps."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self.seekable = stream.seekable
        self.header_bytes: int | None = 0  # None while content is read

    def read(self, size: int) -> bytes:
        if size < 0:
            raise damaged("a header gives a negative size")
        if self.header_bytes is not None:
            self.header_bytes += size
            Limit.HEADER_BYTES.enforce(self.header_bytes)
        return self._read(size)


def tar_members(file: IO[bytes], allowance: Allowance | None = None) -> Iterator[Content]:
    """`file` may be compressed. A nested archive has an allowance to keep to."""
    try:
        with decompressed(file) as raw:
            for entry, stream in _files(raw, allowance):
                name = shown(entry.name).removeprefix("./")
                member = Member(name, "data", entry.size, None, None)
                with in_member(name):
                    yield read_member(stream, member) if stream else Content(member, "link")
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise ContentError(f"is cut short or damaged: {error}", INTERRUPTED) from error


def require_whole(file: IO[bytes]) -> None:
    """After this, tarfile can be trusted with it. What is no tar raises tarfile's own errors."""
    with decompressed(file) as raw:
        for _ in _files(raw, None):
            pass


def _files(
    raw: IO[bytes], allowance: Allowance | None
) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Yield each regular file with its content, and each link with none."""
    metered = _Metered(raw)
    count = unpacked = name_bytes = 0
    archive = None
    while True:
        metered.header_bytes = 0
        try:
            archive = archive or tarfile.TarFile(fileobj=cast(IO[bytes], metered))
            entry = archive.next()
        except (IndexError, RecursionError) as error:
            raise damaged("a member's headers have no end") from error
        if entry is None:
            break
        metered.header_bytes = None
        if entry.size < 0 or archive.offset < entry.offset_data:
            raise damaged("a header gives a negative size")
        Limit.MEMBERS.enforce(count := count + 1)
        Limit.NAME_BYTES.enforce(name_bytes := name_bytes + len(entry.name))
        unpacked += entry.size
        Limit.UNPACKED_BYTES.enforce(max(unpacked, archive.offset))
        if allowance:
            allowance.take_file(max(entry.size, archive.offset - entry.offset))
        if entry.isfile() and (stream := archive.extractfile(entry)):
            yield entry, stream
        elif entry.issym() or entry.islnk():
            yield entry, None
        archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
    # tarfile takes any unreadable header for the end. A whole archive ends with zeros.
    raw.seek(archive.offset)
    if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise ContentError("is cut short or damaged: it has no end marker", INTERRUPTED)
    while chunk := raw.read(CHUNK):  # on to the checksum of the compressed stream
        Limit.UNPACKED_BYTES.enforce(unpacked := unpacked + len(chunk))
        if allowance:
            allowance.take(len(chunk))
