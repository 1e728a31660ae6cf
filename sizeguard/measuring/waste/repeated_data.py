"""Find constant tables that a binary holds more than once, with or without their symbols."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sizeguard.formats.pointers import unaligned
from sizeguard.formats.tables import Column
from sizeguard.measuring.program.program import Program
from sizeguard.snapshot.model import ByteClass, RepeatedData
from sizeguard.symbols.demangle import demangle
from sizeguard.system.grouping import grouped

_SMALLEST, _MOST, _MOST_NAMES = 256, 100, 3
_BEGINNING = 16
_TEXT = re.compile(rb"[\t\n\r -~]{32}[^\0-\x08]{96}")


def repeated_data(program: Program) -> tuple[list[RepeatedData], list[tuple[int, int]]]:
    """Return the tables, the largest waste first, and where their later copies lie in the file.

    Writable data is left out, since each copy has its own state.
    """
    found = [
        (_described(program, copies, size), sorted(program.owned.starts[copies].tolist()))
        for alike in _beginning_alike(program, _tables(program))
        for copies, size in _equal(program, alike)
    ]
    program.image.release_pages()
    found = sorted(found, key=lambda pair: (-pair[0].wasted, pair[0].begins))[:_MOST]
    later = [(start, start + table.size) for table, starts in found for start in starts[1:]]
    return [table for table, _ in found], later


def _tables(program: Program) -> Column:
    """Indexes of ranges. Those with pointers are left out: the loader may make them differ."""
    image, (starts, ends, owners) = program.image, program.owned
    ranges = np.flatnonzero(ends - starts >= _SMALLEST)
    rows = owners[ranges]
    kept = (program.is_symbol | program.is_cut)[rows] & (starts[ranges] == program.offsets[rows])
    ranges = ranges[kept & image.is_of(program.parts[rows], ByteClass.RODATA)]
    for places in (image.pointers.places, image.pointers.import_places):
        first = program.table.addresses[owners[ranges]]
        bounds = np.searchsorted(places, [first, first + ends[ranges] - starts[ranges]])
        ranges = ranges[bounds[0] == bounds[1]]
    return np.asarray(ranges)


def _beginning_alike(program: Program, ranges: Column) -> list[list[int]]:
    """Most tables differ in a few sampled words, which spares reading the rest."""
    if len(ranges) < 2:
        return []
    words, starts = unaligned(program.image.data, "i8"), program.owned.starts[ranges]
    keys = np.zeros(len(ranges), np.int64)
    for offset in range(0, _SMALLEST, 60):
        keys = keys * 31 + words[starts + offset]
    key_of = dict(zip(ranges.tolist(), keys.tolist(), strict=True))
    return [group for group in grouped(key_of, key_of.get).values() if len(group) > 1]


def _equal(program: Program, ranges: list[int]) -> Iterator[tuple[list[int], int]]:
    """Yield the ranges of each table's copies, and the size of one."""
    from hashlib import blake2b  # which loads OpenSSL

    data, (starts, ends, owners) = program.image.data, program.owned
    groups = defaultdict(list)
    for index in ranges:
        content = data[starts[index] : ends[index]].tobytes()
        # Data without a symbol ends in the zeros that align whatever follows it.
        content = content.rstrip(b"\0")
        # Text is no table: Cython stores each docstring twice, which its user cannot change.
        if len(content) >= _SMALLEST // 2 and not _TEXT.match(content):
            groups[len(content), blake2b(content).digest()].append(index)
    if not groups:
        return
    # It may also run on into data that nothing was seen to use.
    commonest = groups[min(groups, key=lambda key: (-len(groups[key]), key))]
    size = int((ends[commonest] - starts[commonest]).min())
    table = data[starts[commonest[0]] :][:size]
    for group in groups.values() if len(commonest) > 1 else ():
        index = group[0]
        runs_on = len(group) == 1 and program.is_cut[owners[index]]
        if runs_on and data[starts[index] : ends[index]][:size] == table:
            commonest.append(index)
    for group in groups.values():
        if len(group) > 1:
            yield group, int((ends[group] - starts[group]).min())


def _described(program: Program, ranges: list[int], size: int) -> RepeatedData:
    names = {program.table.names[row] for row in program.owned.owners[ranges].tolist()}
    names = {name for name in names if name and not name.startswith("anon.")}  # rustc's constants
    content = program.image.data[program.owned.starts[ranges[0]] :][:size].tobytes()
    return RepeatedData(
        size=size,
        copies=len(ranges),
        names=list(dict.fromkeys(map(demangle, sorted(names)[:_MOST_NAMES]))),
        begins=content.lstrip(b"\0")[:_BEGINNING].hex(" "),
    )
