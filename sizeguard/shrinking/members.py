"""The work on members that the workers share: unpack and strip them, and then deflate them.

Both steps leave their bytes in a scratch folder, and return only where those are.
"""

import errno
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from sizeguard.errors import ContentError
from sizeguard.inputs.members import check_size
from sizeguard.inputs.sniff import HEAD_SIZE, Kind, sniff
from sizeguard.inputs.zips import kept_open, path_of, read_entry
from sizeguard.shrinking.deflating import deflated, usual_size
from sizeguard.shrinking.record import Hashed
from sizeguard.shrinking.stripping import NOT_STRIPPED, STRIPPED_KINDS, strip
from sizeguard.shrinking.stripping.rewriting import UnsafeError
from sizeguard.shrinking.zip_writer import Extent
from sizeguard.snapshot.model import Member
from sizeguard.system.compression import quickest_crc32
from sizeguard.system.files import CHUNK, mapped, shown

_HEX_DIGITS = bytes(ord("0") if chr(n) in "0123456789abcdefABCDEF" else 32 for n in range(256))
_SHA256 = re.compile(b"0" * 64 + rb"(?!0)")  # in text whose hexadecimal digits have become zeros
_crc32 = quickest_crc32()


class Order(NamedTuple):
    """What is known of a member before it is read."""

    algorithm: str  # of its hash in RECORD
    reason: str  # to leave it alone, if there is one


class Content(NamedTuple):
    extent: Extent
    hashed: Hashed
    crc32: int


class Unpacked(NamedTuple):
    content: Content  # which is gone from the scratch folder if there is a stripped one
    digest: bytes  # by the algorithm that was ordered
    stripped: Content | None = None
    left_alone: str = ""  # the reason
    checksums: frozenset[bytes] = frozenset()  # those that it spells out, as a manifest does


class Part(NamedTuple):
    extent: Extent
    is_last: bool  # of its member
    is_stripped: bool


class Deflated(NamedTuple):
    extent: Extent
    usual_size: int  # of a stripped part at the usual level, which tells the steps' gains apart


def unpack(
    path: Path, orders: Mapping[int, Order], scratch: Path, announce: Callable[[str], None]
) -> dict[int, Unpacked]:
    """`orders` go by each member's index in the zip's directory."""
    archive, found = kept_open(path), {}
    shared = scratch / f"{min(orders)}.batch"
    with with_room(scratch), shared.open("wb") as batch:
        for index, order in orders.items():
            entry, alone = archive.infolist()[index], scratch / str(index)
            announce(path_of(entry))
            copy = partial(_copied, entry.file_size, order, batch, alone)
            kind, found[index] = read_entry(archive, entry, copy)
            if kind in STRIPPED_KINDS:
                found[index] = _stripped(kind, found[index], order)
            elif kind == "ar":
                found[index] = found[index]._replace(left_alone=NOT_STRIPPED[kind])
    return found


def _copied(
    size: int, order: Order, batch: IO[bytes], alone: Path, stream: IO[bytes]
) -> tuple[Kind, Unpacked]:
    """A binary gets a file of its own, to be mapped from."""
    head = stream.read(CHUNK)
    kind = sniff(head[:HEAD_SIZE])
    chunks = chain([head], iter(partial(stream.read, CHUNK), b""))
    hashes = {name: hashlib.new(name) for name in ("sha256", order.algorithm)}
    with alone.open("wb") if kind in STRIPPED_KINDS else nullcontext(batch) as file:
        start, crc32 = file.tell(), 0
        for chunk in chunks:
            file.write(chunk)
            crc32 = _crc32(chunk, crc32)
            for hashed in hashes.values():
                hashed.update(chunk)
        extent = Extent(Path(file.name), start, file.tell() - start)
    check_size(Member("", "data", size, None, None), extent.size)
    content = Content(extent, Hashed(hashes["sha256"].digest(), size), crc32)
    return kind, Unpacked(content, hashes[order.algorithm].digest(), checksums=checksums_in(head))


def checksums_in(head: bytes) -> frozenset[bytes]:
    """Those that a text spells out, as a manifest does."""
    places = _SHA256.finditer(head.translate(_HEX_DIGITS)) if b"\0" not in head else ()
    return frozenset(bytes.fromhex(head[slice(*place.span())].decode()) for place in places)


def stripped_or_why(kind: Kind, source: Path, target: Path, reason: str) -> bool | str:
    """True if `target` is to be used, False if there is nothing to strip, or else the reason."""
    try:
        return strip(kind, mapped(source), target) and (reason or True)
    except UnsafeError as error:
        return str(error)
    except ContentError as error:  # perhaps on purpose, as test data
        return f"it {error.message}"


def _stripped(kind: Kind, member: Unpacked, order: Order) -> Unpacked:
    source = member.content.extent.file
    target = source.with_suffix(".stripped")
    if (outcome := stripped_or_why(kind, source, target, order.reason)) is not True:
        return member._replace(left_alone=outcome or "")
    source.unlink()
    extent, sha256, crc32 = Extent(target, 0, target.stat().st_size), hashlib.sha256(), 0
    for chunk in extent.chunks():
        sha256.update(chunk)
        crc32 = _crc32(chunk, crc32)
    return member._replace(stripped=Content(extent, Hashed(sha256.digest(), extent.size), crc32))


def deflate(parts: Sequence[Part], target: Path, _announce: object) -> list[Deflated]:
    found = []
    with with_room(target.parent), target.open("wb") as file:
        for part in parts:
            content, start = part.extent.read(), file.tell()
            size = file.write(deflated(content, is_last=part.is_last))
            usual = usual_size(content) if part.is_stripped else size
            found.append(Deflated(Extent(target, start, size), usual))
    return found


@contextmanager
def with_room(scratch: Path) -> Iterator[None]:
    """Or a full disk would be told as an input that cannot be read."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ContentError(
            f"cannot be unpacked to {shown(scratch)}: {error.strerror}",
            "it needs room for twice its installed size; TMPDIR names another folder",
        ) from error
