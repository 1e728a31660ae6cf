"""The data directories, and the bytes that each one points at.

Linkers scatter these over .rdata, so even a check on sizes alone must follow them.
"""

import struct
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.layout import RELOCATIONS, UNWIND_TABLE, Loss
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import column, extent, text
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.limits import Limit

_EXPORT_HEADER = struct.Struct("<12x7I")
SLOT_SIZE, POINTER_SIZE, ORDINAL_SIZE = 4, 4, 2
_DESCRIPTOR = struct.Struct("<I8xII")
_DELAY_DESCRIPTOR = struct.Struct("<II4xIIII4x")
_DELAY_USES_RVAS = 1
_HINT_SIZE = 2
_FUNCTION_ENTRY_SIZES = {"x86_64": 12, "aarch64": 8, "arm64x": 8, "arm": 8}
_UNW_FLAG_HANDLERS, UNW_FLAG_CHAININFO = 0x3 << 3, 0x4 << 3
_ARM_HAS_HANDLER = 0x10  # in the third byte
# A handler's data follows its record, in a format that only the handler knows. The linker keeps
# all records together, so what lies between two is such data, unless they are this far apart.
_LONGEST_RECORD = 64 << 10
_UNWIND_RECORD = "an unwind record"
_DEBUG_ENTRY = struct.Struct("<12xIIII")
# By pointer size: GuardCFFunctionTable, GuardCFFunctionCount and GuardFlags.
_GUARD_FIELDS = {4: struct.Struct("<80xIII"), 8: struct.Struct("<128xQQI")}
_HYBRID_METADATA = 200  # CHPEMetadataPointer
_HYBRIDS = {"x86_64": "arm64ec", "aarch64": "arm64x"}
_SAFE_SEH_FIELDS = struct.Struct("<64xII")


class Exports:
    """The export directory: a table of slots, and names that point at slots."""

    def __init__(self, image: Image) -> None:
        self.place = image.directory(Directory.EXPORTS)
        header = memoryview(bytes(_EXPORT_HEADER.size))
        if self.place:
            header = image.view(self.place.start, _EXPORT_HEADER.size, "the export directory")
        name_at, self.first_ordinal, slots, names, *tables_at = _EXPORT_HEADER.unpack(header)
        sizes = (slots * SLOT_SIZE, names * POINTER_SIZE, names * ORDINAL_SIZE)
        tables = list(zip(tables_at, sizes, strict=True))
        slot_table, self.pointers, self.ordinals = (
            image.view(at, size, "an export table") for at, size in tables
        )
        Limit.SYMBOLS.enforce(slots)
        self.slots = column(slot_table, SLOT_SIZE, 0, "I", "little")
        self.count = len(self.slots) - self.slots.count(0)
        self.dll_name = text(image.string(name_at, "the DLL's name")) if name_at else None
        self.spans = [self.place, *(range(at, at + size) for at, size in tables)]


class Imports:
    """Imports and delay-loaded imports, and the scattered bytes that describe them."""

    def __init__(self, image: Image) -> None:
        self.by_dll: dict[str, list[str]] = {}
        self.slots: dict[int, str] = {}  # the name that the loader fills each with, by RVA
        self.spans = [image.directory(Directory.IAT)]  # RVAs
        self._image = image
        self._thunk = struct.Struct("<Q" if image.pointer_size == 8 else "<I")
        # Tables that point at each other again and again would make the walk endless.
        self._bytes_left = 2 * len(image.coff.data)

        for lookup, name, addresses in self._descriptors(Directory.IMPORTS, _DESCRIPTOR):
            self._add_dll(name, lookup or addresses, [addresses], 0)
        for fields in self._descriptors(Directory.DELAY_IMPORTS, _DELAY_DESCRIPTOR):
            attributes, name, addresses, lookup, bound, unload = fields
            base = 0 if attributes & _DELAY_USES_RVAS else image.base
            self._add_dll(name, lookup, [addresses, bound, unload], base)

    def _descriptors(self, which: Directory, record: struct.Struct) -> Iterator[tuple[int, ...]]:
        # The loader ignores the directory's size, and stops at a descriptor with no name.
        if start := self._image.directory(which).start:
            for fields in self._records(start, record, "the import directory"):
                if not fields[1]:
                    return
                yield fields

    def _add_dll(self, name_at: int, lookup: int, copies: list[int], base: int) -> None:
        names = self.by_dll.setdefault(self._name(name_at - base, 0), [])
        ordinal_flag = 1 << (8 * self._thunk.size - 1)
        size = 0
        for (thunk,) in self._records(lookup - base, self._thunk, "an import table"):
            size += self._thunk.size
            if not thunk:
                break
            if thunk & ordinal_flag:
                names.append(f"ordinal#{thunk & 0xFFFF}")
            else:
                names.append(self._name(thunk - base, _HINT_SIZE))
            self.slots[copies[0] - base + size - self._thunk.size] = names[-1]
        self.spans += [range(at - base, at - base + size) for at in copies if at]

    def _records(self, rva: int, record: struct.Struct, what: str) -> Iterator[tuple[int, ...]]:
        """Yield records until the caller has seen the terminator."""
        table = self._image.rest(rva, what)
        for fields in record.iter_unpack(table[: len(table) - len(table) % record.size]):
            self._take(rva, record.size)
            rva += record.size
            yield fields
        raise damaged(f"{what} has no end")

    def _name(self, rva: int, skipped: int) -> str:
        raw = self._image.string(rva + skipped, "an import's name")
        size = skipped + len(raw) + 1
        self._take(rva, size + size % 2)
        return text(raw)

    def _take(self, rva: int, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise damaged("its import tables overlap")
        self.spans.append(range(rva, rva + size))


class Unwind:
    """The function table (.pdata) and the unwind records that it points at (.xdata).

    Microsoft's linker merges .xdata into .rdata, so only these pointers tell where it is.
    """

    def __init__(self, image: Image, place: range) -> None:
        self._image = image
        self.entry_size = _FUNCTION_ENTRY_SIZES.get(image.coff.arch, 0)
        self._table = image.view(place.start, len(place), "the function table")
        self.words = self.column(self.entry_size - 4) if self.entry_size else []
        # A word with low bits set is the unwind data itself, or points at another entry.
        self.records = sorted({word for word in self.words if word and not word & 3})
        self.spans = [place]  # RVAs
        self.ends = self._record_ends()

    def column(self, offset: int) -> list[int]:
        return column(self._table, self.entry_size, offset, "I", "little")

    def parent_of(self, rva: int) -> int:
        """Return the function that a chained x64 record continues, or 0."""
        record = self._image.rest(rva, _UNWIND_RECORD)
        if self.entry_size != 12 or not record[0] & UNW_FLAG_CHAININFO:
            return 0
        return int.from_bytes(record[self._record_size(rva) - 12 :][:4], "little")

    def handler_at(self, rva: int) -> int:
        """Where a record holds its handler's RVA, and then that handler's data; or 0."""
        record = self._image.rest(rva, _UNWIND_RECORD)
        if self.entry_size == 12:
            has_handler = 0 if record[0] & UNW_FLAG_CHAININFO else record[0] & _UNW_FLAG_HANDLERS
        else:
            has_handler = record[2] & _ARM_HAS_HANDLER
        return rva + self._record_size(rva) - 4 if has_handler else 0

    def _record_ends(self) -> list[int]:
        """Return where each record ends, and note each unbroken run of them as a span."""
        ends: list[int] = []
        run_start = limit = 0
        for start, following in pairwise([*self.records, 1 << 33]):
            if not run_start:
                run_start = start
                limit = start + len(self._image.rest(start, _UNWIND_RECORD))
            if following < limit and following - start <= _LONGEST_RECORD:
                ends.append(following)
                continue
            section = self._image.section_at(start)
            if section and section.kind is ByteClass.UNWIND:
                end = max(start, section.address + section.used)
            else:
                end = start + self._record_size(start)
            ends.append(min(end, following, limit))
            self.spans.append(range(run_start, ends[-1]))
            run_start = 0
        return ends

    def _record_size(self, rva: int) -> int:
        """Return the size of a record, up to its handler's data."""
        record = self._image.rest(rva, _UNWIND_RECORD)
        if self.entry_size == 12:
            flags, code_count = record[0], record[2]
            tail = 12 if flags & UNW_FLAG_CHAININFO else 4 if flags & _UNW_FLAG_HANDLERS else 0
            return 4 + 2 * (code_count + code_count % 2) + tail
        header = int.from_bytes(record[:4], "little")
        shift = 23 if self._image.coff.arch == "arm" else 22
        words, epilogs, code_words = 1, header >> shift & 0x1F, header >> (shift + 5)
        if not epilogs and not code_words:
            words = 2
            epilogs, code_words = struct.unpack_from("<HB", record, 4)
        has_handler, packed_epilog = bool(record[2] & _ARM_HAS_HANDLER), header >> 21 & 1
        return 4 * (words + (0 if packed_epilog else epilogs) + code_words + has_handler)


def read_unwind(image: Image) -> Unwind:
    read = partial(Unwind, image, image.directory(Directory.EXCEPTIONS))
    nothing = Unwind(image, range(0))
    return image.dropped.attempt(UNWIND_TABLE, read, nothing, Loss.CLASSES, Loss.BOUNDARIES)


def _stored_table(image: Image, what: str, rva: int, size: int) -> memoryview:
    """Return its bytes, or none if it has to be dropped since no section holds them."""
    read = partial(image.view, rva, size, "the table")
    return image.dropped.attempt(what, read, memoryview(b""), Loss.CLASSES)


def base_relocations(image: Image) -> memoryview:
    place = image.directory(Directory.BASE_RELOCATIONS)
    return _stored_table(image, RELOCATIONS, place.start, len(place))


class DebugRecord(NamedTuple):
    type: int
    rva: int  # 0 if it is not loaded
    offset: int
    content: memoryview


def debug_directory(image: Image) -> memoryview:
    place = image.directory(Directory.DEBUG)
    size = len(place) - len(place) % _DEBUG_ENTRY.size
    return _stored_table(image, "its debug directory", place.start, size)


def debug_records(image: Image) -> list[DebugRecord]:
    """A record that ends after the file is not dropped: it shows that the file is cut short."""
    records = []
    for record_type, size, rva, offset in _DEBUG_ENTRY.iter_unpack(debug_directory(image)):
        if size and rva:
            content = _stored_table(image, "a debug record", rva, size)
        elif size and offset:
            content = extent(image.coff.data, offset, size, "a debug record")
        else:
            continue
        records.append(DebugRecord(record_type, rva, offset, content))
    return records


def architecture(image: Image) -> str:
    """Once linked, ARM64EC code has the header of x86-64, and ARM64X code that of ARM64."""
    arch = image.coff.arch
    is_hybrid = any(_load_config(image)[_HYBRID_METADATA : _HYBRID_METADATA + 8])
    return _HYBRIDS.get(arch, arch) if is_hybrid else arch


def _load_config(image: Image) -> memoryview:
    place = image.directory(Directory.LOAD_CONFIG)
    rest = image.rest(place.start, "the load configuration") if place else memoryview(b"")
    # It has grown over the years, and its own size field is the true one.
    return rest[: int.from_bytes(rest[:4], "little")]


def load_config_spans(image: Image) -> list[range]:
    """Return the RVAs of the structure, and of its lists of valid call targets and handlers."""
    place, config = image.directory(Directory.LOAD_CONFIG), _load_config(image)
    lists = []
    guard = _GUARD_FIELDS[image.pointer_size]
    if len(config) >= guard.size:
        address, count, flags = guard.unpack_from(config)
        lists.append((address - image.base, count * (4 + (flags >> 28))))
    if image.coff.arch == "x86" and len(config) >= _SAFE_SEH_FIELDS.size:
        address, count = _SAFE_SEH_FIELDS.unpack_from(config)
        lists.append((address - image.base, count * 4))
    places = [(place.start, len(config)), *lists]
    return [range(rva, rva + size) for rva, size in places if rva > 0]
