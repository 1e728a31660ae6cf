"""Which source line each range of the image came from.

A module's line table gives inlined code to the line of the call. The records of its inline sites
then give that code its own file and lines, as DWARF's table does at once.
"""

import struct
from array import array
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pdb.codeview import PROCEDURES, Records, read_records
from sizeguard.formats.pdb.inline_sites import Place, inlined_ranges
from sizeguard.formats.pdb.modules import Link, Module, Sections
from sizeguard.formats.pdb.streams import Streams, stream_bytes, stream_named
from sizeguard.formats.records import c_string
from sizeguard.formats.tables import LineRanges, LineTable
from sizeguard.system.arrays import distinct

_LINES, _CHECKSUMS, _INLINEE_LINES = 0xF2, 0xF4, 0xF6
_S_INLINESITE, _S_INLINESITE2 = 0x114D, 0x115D
_SIGNATURE_SIZE, _NAMES_HEADER_SIZE = 4, 12
_HIDDEN_LINES = (0xFEEFEE, 0xF00F00)  # they tell a debugger not to stop
_Range = tuple[int, int, int, int]  # start, end, the file's place among the checksums, and line


def read_line_table(streams: Streams) -> LineTable:
    """Raise ContentError for bad bytes."""
    try:
        return _LineReader(streams).table()
    except (struct.error, IndexError, KeyError, OverflowError) as error:
        raise damaged("its line table refers to something that it does not have") from error


class _LineReader:
    def __init__(self, streams: Streams) -> None:
        self._streams, self._link = streams, Link(streams)
        self._names = stream_named(streams, "/names")[_NAMES_HEADER_SIZE:]
        self._paths: dict[str, int] = {}
        self._ranges = array("q")  # the columns of a range in turn; a later one lies over others
        self._with_lines: set[int] = set()  # addresses, since folded functions share one
        self._with_sites: set[int] = set()

    def table(self) -> LineTable:
        for module in self._link.modules:
            if module.lines_size:
                self._read(module)
        starts, ends, files, lines = np.array(self._ranges, np.int64).reshape(-1, 4).T
        edges = distinct(starts, ends)
        owners = np.full(len(edges), -1)
        places = (np.searchsorted(edges, column).tolist() for column in (starts, ends))
        for row, (first, last) in enumerate(zip(*places, strict=True)):
            owners[first:last] = row
        kept = np.flatnonzero(owners >= 0)
        starts, rows = edges[kept], owners[kept]
        ranges = LineRanges(starts, edges[kept + 1], files[rows], lines[rows], starts)
        return LineTable(list(self._paths), ranges)

    def _read(self, module: Module) -> None:
        stream, sections = self._streams.read(module.stream), self._link.sections
        start = module.symbols_size + module.older_lines_size
        tables = _subsections(stream_bytes(stream, start, module.lines_size, "a line table"))
        ranges = [
            found
            for table in tables.get(_LINES, ())
            for found in _function_lines(table, sections, self._with_lines)
        ]
        if inlinees := dict(e for t in tables.get(_INLINEE_LINES, ()) for e in _inlinees(t)):
            records = read_records(stream[_SIGNATURE_SIZE : module.symbols_size])
            ranges += _inlined(records, inlinees, sections, self._with_sites)
        file_at = cache(partial(self._file_at, tables.get(_CHECKSUMS, [])))
        for start, end, file, line in ranges:
            is_known = line > 0 and line not in _HIDDEN_LINES
            self._ranges.extend((start, end, file_at(file), line * is_known & 0xFFFFFFFF))

    def _file_at(self, checksums: list[memoryview], offset: int) -> int:
        (name,) = struct.unpack_from("<I", checksums[0], offset)
        if not (path := c_string(self._names, name).replace("\\", "/")):
            raise damaged("its line table lists a file without a name")
        return self._paths.setdefault(path, len(self._paths))


def _subsections(data: memoryview) -> dict[int, list[memoryview]]:
    found: dict[int, list[memoryview]] = {}
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        found.setdefault(kind, []).append(stream_bytes(data, at + 8, size, "a line table"))
        at += 8 + size + -size % 4
    return found


def _function_lines(table: memoryview, sections: Sections, seen: set[int]) -> Iterator[_Range]:
    offset, section, size = struct.unpack_from("<IH2xI", table)
    if not 0 < section <= len(sections.addresses):  # it was discarded
        return
    if (address := int(sections.addresses[section - 1]) + offset) in seen:
        return
    seen.add(address)
    rows, at = [], 12
    while at < len(table):
        file, count, block_size = struct.unpack_from("<III", table, at)
        entries = struct.iter_unpack("<II", stream_bytes(table, at + 12, 8 * count, "a line table"))
        rows += [(min(start, size), file, line & 0xFFFFFF) for start, line in entries]
        at += max(block_size, 12 + 8 * count)
    rows.sort(key=lambda row: row[0])
    for (start, file, line), (end, _, _) in zip(rows, [*rows[1:], (size, 0, 0)], strict=False):
        yield address + start, address + end, file, line


def _inlinees(table: memoryview) -> Iterator[tuple[int, Place]]:
    """The id of each function that was inlined, and where its source starts."""
    (has_more_files,), at = struct.unpack_from("<I", table), 4
    while at < len(table):
        inlinee, file, line = struct.unpack_from("<III", table, at)
        yield inlinee, Place(file, line)
        at += 16 + 4 * struct.unpack_from("<I", table, at + 12)[0] if has_more_files else 12


def _inlined(
    records: Records, inlinees: dict[int, Place], sections: Sections, seen: set[int]
) -> Iterator[_Range]:
    """A site follows its function's record, and the sites that it lies in."""
    procedures = records.of_kind(PROCEDURES)
    sites = records.of_kind((_S_INLINESITE, _S_INLINESITE2))
    addresses = sections.locate(procedures.numbers(32, 2), procedures.numbers(28, 4)).tolist()
    sizes = procedures.numbers(12, 4).tolist()
    for row, address in enumerate(addresses):
        addresses[row] = NO_ADDRESS if address in seen else address
        seen.add(address)
    parents = np.searchsorted(procedures.starts, sites.starts) - 1
    starts = sites.starts + np.where(sites.kinds == _S_INLINESITE, 12, 16)
    columns = (column.tolist() for column in (parents, sites.numbers(8, 4), starts, sites.ends))
    for parent, inlinee, first, last in zip(*columns, strict=True):
        if parent >= 0 and (address := addresses[parent]) != NO_ADDRESS and inlinee in inlinees:
            for start, end, place in inlined_ranges(records.data[first:last], inlinees[inlinee]):
                yield address + start, address + min(end, sizes[parent]), *place
