"""C++ type information and the tables of virtual functions that it leads to, in both ABIs."""

import re
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap, expanded, lookup
from sizeguard.measuring.program.table import Reason, SymbolTable, new_rows
from sizeguard.snapshot.model import ByteClass

_LONGEST_NAME = 4096
_ITANIUM_CLASS = re.compile(r"\*?((?:N(?:\d|S[tasiod])|\d+[A-Za-z_]|St\d|Z[N\dZL])[\w$.]*)")
_STARTS_ITANIUM = np.array([byte in b"*NSZ123456789" for byte in range(256)])
_MSVC_CLASS = re.compile(rb"\.\?A[UV][!-\-/-~]{1,4096}?@@\0")  # no dot, so no two overlap
_MOST_BASES = 16
_MOST_DISTANCES = 256  # words before a table: one for each virtual base, and each of its functions


class Types(NamedTuple):
    """The objects that describe classes, in columns, under the names that their symbols had."""

    names: list[str]
    addresses: Column
    sizes: Column
    depths: Column  # of a table of virtual functions, the ancestors of its class; else NOWHERE


def _records(names: list[str], addresses: Column, sizes: Column) -> Types:
    """Objects that are no tables of virtual functions."""
    return Types(names, addresses, sizes, np.full(len(names), NOWHERE))


def type_information(image: Image, owned: RangeMap) -> SymbolTable:
    """The pass. Code refers to the middle of a table, so its start has to be found this way."""
    types = types_of(image)
    starts, parts, _ = image.space.locate(types.addresses)
    free = image.is_data(parts) & (owned.owners_at(starts) == NOWHERE)
    names = list(compress(types.names, free))
    return new_rows(Reason.TYPE_INFO, types.addresses[free], types.sizes[free].clip(0), names)


@once
def types_of(image: Image) -> Types:
    found = [_records([], as_column(), as_column())]
    for read in (_itanium, _msvc):
        found += image.attempt("its type information", partial(read, image), [])
    names, *columns = zip(*found, strict=True)
    return Types([name for listed in names for name in listed], *map(np.concatenate, columns))


def _itanium(image: Image) -> list[Types]:
    """A record is a pointer to a table of the runtime's, then one to the mangled name."""
    word, (places, targets) = image.word_size, (image.pointers.places, image.pointers.targets)
    rows = np.flatnonzero(_STARTS_ITANIUM[image.numbers_at(targets, 1)])
    rows = rows[image.has_pointer(places[rows] - word)]
    if not len(rows := rows[_is_runtime_table(image, places[rows] - word)]):
        return []
    matches = map(_ITANIUM_CLASS.fullmatch, image.names_at(targets[rows], _LONGEST_NAME))
    found = [(row, match) for row, match in zip(rows.tolist(), matches, strict=True) if match]
    rows, names = as_column([row for row, _ in found]), [match[1] for _, match in found]
    records, lengths = places[rows] - word, as_column([len(match[0]) + 1 for _, match in found])

    # One base follows the name. Several follow their count, each with a word of flags.
    bases = records + 2 * word
    single = image.has_pointer(bases) & (lookup(records, bases) == NOWHERE)
    counts = image.numbers_at(bases + 4, 4)
    several = ~image.has_pointer(bases) & image.has_pointer(bases + 8)
    counts *= several & (counts <= _MOST_BASES)
    sizes = 2 * word + np.where(counts, 8 + 2 * word * counts, word * single)
    first_bases = image.pointers_at(bases + 8 * (counts > 0))
    parents = np.where(sizes > 2 * word, lookup(records, first_bases), NOWHERE)
    depths, ancestors = np.zeros(len(records), np.int64), parents
    leads = _room_for_virtual_bases(image, records, counts)
    for _ in range(_MOST_BASES):
        depths += ancestors != NOWHERE
        leads = np.maximum(leads, np.append(leads, 0)[ancestors])
        ancestors = np.append(parents, NOWHERE)[ancestors]

    # A table starts with a distance, which is no pointer, and a pointer to the record.
    classes = lookup(records, targets)
    slots, classes = places[classes != NOWHERE], classes[classes != NOWHERE]
    before = np.searchsorted(records, slots, "right") - 1
    is_in_record = (before >= 0) & (slots < (records + sizes)[before])
    is_table = ~image.has_pointer(slots - word) & ~is_in_record
    is_table &= image.is_data(image.space.locate(slots).parts)
    slots, classes = slots[is_table], classes[is_table]
    # The two destructors of an abstract class are null, so a table may have a gap of two.
    ends = _end_of_functions(image, slots + word, 3, np.append(records, slots - word))
    # The table for a further base, whose distance is not 0, goes on from the one before it.
    starts, previous = slots - word - leads[classes], np.append(NO_ADDRESS, ends)[:-1]
    goes_on = (image.numbers_at(slots - word, word) != 0) & (np.diff(classes, prepend=-1) == 0)
    goes_on &= slots - previous < _MOST_DISTANCES * word
    starts = np.where(goes_on, previous, np.maximum(starts, previous))
    return [
        _records([f"_ZTI{name}" for name in names], records, sizes),
        _records([f"_ZTS{name}" for name in names], targets[rows], lengths),
        Types([f"_ZTV{names[c]}" for c in classes], starts, ends - starts, depths[classes]),
    ]


def _room_for_virtual_bases(image: Image, records: Column, counts: Column) -> Column:
    """The bytes that each class's table starts earlier, to hold the distances to those bases."""
    word, (rows, within) = image.word_size, expanded(counts)
    flags = image.numbers_at(records[rows] + 3 * word + 8 + 2 * word * within, word)
    places = flags.astype(f"i{word}") >> 8  # of the distance, counted from the first function
    leads = np.zeros(len(records), np.int64)
    np.maximum.at(leads, rows, (flags & 1) * (-places - 2 * word).clip(0, _MOST_DISTANCES * word))
    return leads


def _is_runtime_table(image: Image, places: Column) -> NDArray[np.bool_]:
    """It is imported, or the runtime is linked in and the table's own record names it."""
    pointers, word = image.pointers, image.word_size
    imported = np.array([*("_type_info" in name for name in pointers.imports), False])
    tables, inverse = np.unique(image.pointers_at(places), return_inverse=True)
    names = image.pointers_at(image.pointers_at(tables - word) + word)
    linked = np.array(
        [name.startswith("N10__cxxabiv1") for name in image.strings_at(names, 16)], bool
    )
    # MinGW points at the import's slot, and its start-up code mends the pointer.
    linked |= imported[lookup(pointers.import_places, tables - 2 * word)]
    return np.asarray(imported[lookup(pointers.import_places, places)] | linked[inverse])


def _end_of_functions(image: Image, starts: Column, step: int, stops: Column) -> Column:
    """Where each run of pointers to code ends. It goes on over `step` words, but past no stop.

    A pointer to data is a stop too.
    """
    pointers, word = image.pointers, image.word_size
    to_code = image.is_code(image.space.locate(pointers.targets).parts)
    slots = np.sort(np.concatenate([pointers.places[to_code], pointers.import_places, [1 << 62]]))
    lasts = slots[np.diff(slots, append=NO_ADDRESS).astype(np.uint64) > step * word]
    first = slots[np.searchsorted(slots[:-1], starts)]
    ends = np.where(
        first - starts < step * word, lasts[np.searchsorted(lasts[:-1], first)] + word, starts
    )
    stops = np.sort(np.concatenate([stops, pointers.places[~to_code], [1 << 62]]))
    return np.minimum(ends, stops[np.searchsorted(stops[:-1], starts)])


def _msvc(image: Image) -> list[Types]:
    """The word before a table leads to a locator, and that to a descriptor with the name."""
    word, pointers = image.word_size, image.pointers
    found = [
        (span.start + match.start() - 2 * word, match[0][2:-1].decode())
        for span in (image.spans_of(ByteClass.DATA, ByteClass.RODATA) if image.tables.base else ())
        for match in _MSVC_CLASS.finditer(image.data[span.offset :][: span.end - span.start])
    ]
    if not found:
        return []
    descriptors, names = as_column([at for at, _ in found]), [name for _, name in found]

    def linked(places: Column) -> Column:
        return image.numbers_at(places, 4) if word == 8 else image.pointers_at(places)

    classes = lookup(descriptors, linked(pointers.targets + 12))
    is_table = (classes != NOWHERE) & (image.numbers_at(pointers.targets, 4) == (word == 8))
    is_table &= image.is_code(image.space.locate(image.pointers_at(pointers.places + word)).parts)
    slots, locators = pointers.places[is_table], pointers.targets[is_table]
    ends = _end_of_functions(image, slots + word, 1, slots)
    tables = [f"??_7{names[c][2:]}6B@" for c in classes[is_table]]
    sizes = as_column([2 * word + len(name) + 3 for name in names])
    return [
        _records([f"??_R0?{name}@8" for name in names], descriptors, sizes),
        Types(tables, slots, ends - slots, image.numbers_at(linked(locators + 16) + 8, 4)),
        _records([f"??_R4{name[4:]}" for name in tables], locators, np.full(len(slots), 16 + word)),
    ]
