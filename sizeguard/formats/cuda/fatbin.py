"""The headers of fat binaries: which architecture each entry is for, and where it lies."""

import re
import struct
from collections.abc import Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from sizeguard.errors import INTERRUPTED, ContentError, damaged
from sizeguard.system.files import release
from sizeguard.system.limits import Limit

MAGIC = b"\x50\xed\x55\xba"
# PE cuts the name of a section to eight characters.
SECTIONS = (".nv_fatbin", "__nv_relfatbin", ".nv_fatb", "__nv_rel")
_START = re.compile(re.escape(MAGIC + b"\x01\0\x10\0"))  # version 1, and a header of 16 bytes
_NOT_ZERO = re.compile(rb"[^\0]")
_HEADER = struct.Struct("<8xQ")
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_JOINED = struct.Struct("<H2xII16xI8xQ16x")  # the header of one cubin in a concatenated entry
_JOINED_COUNT = struct.Struct("<I4x")
_HIGHEST_ARCH = 9999
_STRIDE = 64 << 20


class Kind(IntEnum):
    PTX = 1
    CUBIN = 2
    LTO = 8
    CONCATENATED = 0x100  # cubins that `nvcc --concat` compressed together


class Flag(IntFlag):
    LZ4 = 0x2000
    ZSTD = 0x8000
    SCRAMBLED = 0x10000
    ARCH_SPECIFIC = 0x100000
    FAMILY_SPECIFIC = 0x200000


_PREFIXES: dict[int, str] = {Kind.PTX: "compute", Kind.CUBIN: "sm", Kind.LTO: "lto"}
_SUFFIXES = {Flag.ARCH_SPECIFIC.value: "a", Flag.FAMILY_SPECIFIC.value: "f"}


class Entry(NamedTuple):
    """The code of one source file for one architecture. Offsets are in the file."""

    arch: str  # as nvcc spells it: "sm_90a", "compute_90"
    kind: int
    flags: int
    start: int
    end: int
    payload: range
    unpacked_size: int  # 0 unless it is compressed
    part: slice = slice(None)  # of the unpacked payload, if several entries share that


class FatBinary(NamedTuple):
    start: int
    end: int
    entries: list[Entry]


class _UnknownKindError(ContentError):
    """A sound entry of which not even the architecture is sure."""


def read_section(data: memoryview, start: int, end: int) -> Iterator[FatBinary]:
    """A CUDA section holds only fat binaries, and zeros between them. Raise ContentError if not."""
    count = 0
    while found := _NOT_ZERO.search(data, start, end):
        fat = FatBinary(found.start(), fat_end := end_of(data, found.start(), end), [])
        for entry in _entries(data, fat.start + _HEADER.size, fat_end):
            Limit.GPU_ENTRIES.enforce(count := count + 1)
            fat.entries.append(entry)
        Limit.GPU_ENTRIES.enforce(count := count + (not fat.entries))
        yield fat
        start = fat_end


def _next_start(data: memoryview, start: int, end: int) -> re.Match[bytes] | None:
    """Pages that were searched are given back, or a large library would count as our memory."""
    while not (found := _START.search(data, start, min(start + _STRIDE + _HEADER.size, end))):
        if (start := start + _STRIDE) >= end:
            return None
        release(data)
    return found


def find_embedded(data: memoryview, start: int, end: int) -> Iterator[FatBinary]:
    """Those that a program keeps as arrays. What only starts like one is other data."""
    count = 0
    while found := _next_start(data, start, end):
        Limit.GPU_ENTRIES.enforce(count := count + 1)
        entries: list[Entry] = []
        try:
            fat_end = end_of(data, found.start(), end)
            entries.extend(_entries(data, found.start() + _HEADER.size, fat_end))
        except ContentError as error:
            # A sound entry does not come about by chance.
            if entries or isinstance(error, _UnknownKindError):
                raise
        Limit.GPU_ENTRIES.enforce(count := count + len(entries))
        if entries:
            yield FatBinary(found.start(), fat_end, entries)
        start = fat_end if entries else found.end()


def end_of(data: memoryview, start: int, limit: int) -> int:
    """Of the fat binary at `start`. Raise ContentError if there is none that ends by `limit`."""
    end = start + _HEADER.size
    if end <= limit:
        if not _START.match(data, start):
            raise damaged(f"no fat binary of a known version starts at byte {start:,}")
        end += _HEADER.unpack_from(data, start)[0]
    if end > limit:
        raise ContentError(
            f"is cut short: the fat binary at byte {start:,} needs {end - start:,} bytes, "
            f"and has {limit - start:,}",
            INTERRUPTED,
        )
    return end


def _entries(data: memoryview, start: int, limit: int) -> Iterator[Entry]:
    while start < limit:
        if start + _ENTRY.size > limit:
            raise damaged(f"the entry at byte {start:,} runs past the end of its fat binary")
        kind, header_size, size, packed, number, flags, unpacked = _ENTRY.unpack_from(data, start)
        if not kind or header_size < _ENTRY.size or packed > size or number > _HIGHEST_ARCH:
            raise damaged(f"the entry at byte {start:,} has an impossible header")
        if (end := start + header_size + size) > limit:
            raise damaged(f"the entry at byte {start:,} runs past the end of its fat binary")
        first = start + header_size
        payload = range(first, first + packed if flags & (Flag.LZ4 | Flag.ZSTD) else end)
        if kind == Kind.CONCATENATED:
            yield from _separated(data, Entry("", kind, flags, start, end, payload, unpacked))
        else:
            yield Entry(
                _arch(kind, number, flags, start), kind, flags, start, end, payload, unpacked
            )
        start = end


def _arch(kind: int, number: int, flags: int, start: int) -> str:
    if kind not in _PREFIXES:
        raise _UnknownKindError(f"has an entry of the unknown kind {kind:#x} at byte {start:,}")
    suffix = "".join(letter for flag, letter in _SUFFIXES.items() if flags & flag)
    return f"{_PREFIXES[kind]}_{number}{suffix}"


def _separated(data: memoryview, whole: Entry) -> Iterator[Entry]:
    """Each cubin gets the share of the entry's bytes that it has of the unpacked ones."""
    table = data[whole.start + _ENTRY.size : whole.payload.start]
    count = _JOINED_COUNT.unpack_from(table)[0] if len(table) >= _JOINED_COUNT.size else 0
    total, stored = whole.unpacked_size or len(whole.payload), whole.end - whole.start
    entries, at, reached = [], _JOINED_COUNT.size, 0
    while at + _JOINED.size <= len(table):
        kind, offset, size, number, flags = _JOINED.unpack_from(table, at)
        # Options of any length may follow a header. The next is that of the next unpacked byte.
        if offset != reached or not 0 < size <= total - offset or not 0 < number <= _HIGHEST_ARCH:
            at += 8
            continue
        at, reached = at + _JOINED.size, offset + size
        start, end = (whole.start + stored * edge // total for edge in (offset, reached))
        arch, part = _arch(kind, number, flags, whole.start), slice(offset, reached)
        entries.append(whole._replace(arch=arch, kind=kind, start=start, end=end, part=part))
    if len(entries) != count or reached != total or not entries:
        raise damaged(f"the entry at byte {whole.start:,} does not list all that it holds")
    yield from entries
