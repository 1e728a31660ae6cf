"""Write a zip from members that are compressed already, which zipfile cannot do.

Sizes stand in each member's header and never after its data, as PyPI requires.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZIP_LZMA, ZipInfo

from sizeguard.errors import cut_short
from sizeguard.system.files import CHUNK

# The version of the format that made a member. Other writers say 20, 30, 45 or 63, so this one
# tells the zips that we wrote, and may replace.
OUR_VERSION = 61
UTF8_NAME = 0x800  # a flag
_LZMA_END_MARK = 0x2
_LOCAL, _CENTRAL = struct.Struct("<4s5H3I2H"), struct.Struct("<4s2B5H3I5H2I")
_ZIP64, _UNICODE_PATH = 0x0001, 0x7075  # ids of extra fields
_FULL, _MOST_MEMBERS = 0xFFFFFFFF, 0xFFFF


class Extent(NamedTuple):
    """Bytes that stay on disk until they are needed."""

    file: Path
    offset: int
    size: int

    def chunks(self, most: int = CHUNK) -> Iterator[bytes]:
        end = self.offset + self.size
        with self.file.open("rb") as file:
            file.seek(self.offset)
            while left := end - file.tell():
                if not (chunk := file.read(min(left, most))):
                    raise cut_short("a member", end, file.tell())
                yield chunk

    def read(self) -> bytes:
        return b"".join(self.chunks(self.size))


class Packed(NamedTuple):
    """A member's content, as the zip holds it."""

    method: int
    crc32: int
    size: int
    extents: Sequence[Extent]

    @property
    def packed_size(self) -> int:
        return sum(extent.size for extent in self.extents)


class Header(NamedTuple):
    """All else of a member."""

    entry: ZipInfo
    name: bytes
    flags: int
    local_extra: bytes
    central_extra: bytes
    comment: bytes

    @property
    def size(self) -> int:
        texts = self.name * 2, self.local_extra, self.central_extra, self.comment
        return _LOCAL.size + _CENTRAL.size + sum(map(len, texts))


def as_it_is(
    file: IO[bytes], path: Path, entry: ZipInfo, name: str | None
) -> tuple[Header, Packed]:
    """A member that was read before. With a `name`, it gets that in UTF-8 and loses its comment."""
    file.seek(entry.header_offset)
    *_, name_size, extra_size = _LOCAL.unpack(file.read(_LOCAL.size))
    raw_name, extra = file.read(name_size), file.read(extra_size)
    content = Extent(path, file.tell(), entry.compress_size)
    unwanted = {_ZIP64} if name is None else {_ZIP64, _UNICODE_PATH}
    extras = _extra_without(extra, unwanted), _extra_without(entry.extra, unwanted)
    header = Header(entry, raw_name, entry.flag_bits & UTF8_NAME, *extras, entry.comment)
    if name is not None:
        flags = 0 if name.isascii() else UTF8_NAME
        header = header._replace(name=name.encode(), flags=flags, comment=b"")
    return header, Packed(entry.compress_type, entry.CRC, entry.file_size, [content])


def _extra_without(extra: bytes, unwanted: set[int]) -> bytes:
    """The whole fields, such as exact times and owners. Padding goes."""
    fields, start = [], 0
    while start + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, start)
        if kind and kind not in unwanted and start + 4 + size <= len(extra):
            fields.append(extra[start : start + 4 + size])
        start += 4 + size
    return b"".join(fields)


def write_zip(file: IO[bytes], members: Iterable[tuple[Header, Packed]], comment: bytes) -> None:
    directory = []
    for header, packed in members:
        local, central = _headers(header, packed, file.tell())
        file.write(local)
        for extent in packed.extents:
            file.writelines(extent.chunks())
        directory.append(central)
    start, count = file.tell(), len(directory)
    file.writelines(directory)
    end = file.tell()
    if count >= _MOST_MEMBERS or end >= _FULL:
        figures = count, count, end - start, start
        file.write(struct.pack("<4sQ2H8x4Q", b"PK\6\6", 44, 45, 45, *figures))
        file.write(struct.pack("<4s4xQI", b"PK\6\7", end, 1))
    count, size, start = min(count, _MOST_MEMBERS), min(end - start, _FULL), min(start, _FULL)
    file.write(struct.pack("<4s4x2H2IH", b"PK\5\6", count, count, size, start, len(comment)))
    file.write(comment)


def _headers(header: Header, packed: Packed, offset: int) -> tuple[bytes, bytes]:
    entry, sizes = header.entry, [packed.size, packed.packed_size]
    large_sizes = sizes if max(sizes) >= _FULL else []
    large = large_sizes + [offset] * (offset >= _FULL)
    version = max(45 if large else 20, {12: 46, ZIP_LZMA: 63, 93: 63}.get(packed.method, 0))
    flags = header.flags | entry.flag_bits & _LZMA_END_MARK * (packed.method == ZIP_LZMA)
    year, month, day, hour, minute, second = entry.date_time
    when = hour << 11 | minute << 5 | second // 2, year - 1980 << 9 | month << 5 | day
    stated = [_FULL, _FULL] if large_sizes else sizes[::-1]
    shared = version, flags, packed.method, *when, packed.crc32, *stated, len(header.name)
    local_extra = _zip64(large_sizes) + header.local_extra
    local = _LOCAL.pack(b"PK\3\4", *shared, len(local_extra)) + header.name + local_extra
    extra = _zip64(large) + header.central_extra
    made_by = OUR_VERSION, entry.create_system
    rest = len(header.comment), 0, entry.internal_attr, entry.external_attr, min(offset, _FULL)
    central = _CENTRAL.pack(b"PK\1\2", *made_by, *shared, len(extra), *rest)
    return local, central + header.name + extra + header.comment


def _zip64(numbers: list[int]) -> bytes:
    layout = f"<2H{len(numbers)}Q"
    return struct.pack(layout, _ZIP64, 8 * len(numbers), *numbers) if numbers else b""
