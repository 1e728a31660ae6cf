"""Go's function table and build information, which the runtime needs and stripping keeps."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.records import text, uleb128
from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.ranges import expanded
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import firsts_of
from sizeguard.system.limits import Limit

_BUILD_INFO = re.compile(rb"\xff Go buildinf:[\4\x08]")
_INLINE_STRINGS = 2
_LONGEST_NAME, _LONGEST_MODULE_LIST = 1024, 1 << 22
# The magic number of each version of the table, and its padding, instruction size and word size.
_HEADER = re.compile(
    rb"(?:([\xf0\xf1\xfa])\xff\xff\xff|\xff\xff\xff([\xf0\xf1\xfa]))\0\0[\1\2\4][\4\x08]"
)
_GO_1_16, _GO_1_20 = 0xFA, 0xF1
# Words into the runtime's record of the module: the start of the code. That of the functions' data
# is one of the later ones, and moves between releases whose tables have the same magic number.
_TEXT_WORD, _LATER_WORDS = 22, np.arange(23, 64)
_MAPS_CHECKED, _MOST_BITMAPS, _NEARLY_ALL = 256, 1 << 16, 0.8
_ABSENT = 0xFFFFFFFF


class GoProgram(NamedTuple):
    names: list[str] = []  # noqa: RUF012
    addresses: Column = as_column()
    sizes: Column = as_column()
    # Each function's address beside that of a record which describes it.
    users: Column = as_column()
    records: Column = as_column()
    modules: dict[str, str] = {}  # noqa: RUF012  # each path's version; the program's own is first
    version: str = ""


@once
def go_program(image: Image) -> GoProgram:
    """Empty unless Go linked it."""
    for span in image.spans_of(ByteClass.DATA) if image.tables.read_pointers else ():
        content = image.data[span.offset : span.offset + span.end - span.start]
        if found := _BUILD_INFO.search(content):
            table = image.attempt("Go's function table", partial(_functions, image), GoProgram())
            read = partial(_with_build, table, image, content[found.start() :])
            return image.attempt("Go's build information", read, table)
    return GoProgram()


def _with_build(table: GoProgram, image: Image, info: memoryview) -> GoProgram:
    if info[15] & _INLINE_STRINGS:
        length, start = uleb128(info, 32)
        version = info[start:][:length]
        length, start = uleb128(info, start + length)
        listing = info[start:][:length]
    else:  # before Go 1.18, two pointers to strings
        size = image.word_size
        order = image.binary.toolchain.byte_order or "little"
        headers = as_column([int.from_bytes(info[16 + n * size :][:size], order) for n in (0, 1)])
        headers -= image.tables.base
        strings = zip(
            image.pointers_at(headers), image.numbers_at(headers + size, size), strict=True
        )
        version, listing = (image.rest(int(at))[:length] for at, length in strings)
    lines = re.findall(rb"(?m)^(?:mod|dep)\t([^\t\n]+)\t([^\t\n]*)", listing[:_LONGEST_MODULE_LIST])
    modules = {text(path): text(release) for path, release in lines}
    return table._replace(version=text(version[:64]), modules=modules)


def _functions(image: Image) -> GoProgram:
    versions: dict[int, int] = {}
    for span in image.spans_of(ByteClass.RODATA, ByteClass.DATA):
        content = image.data[span.offset : span.offset + span.end - span.start]
        versions |= {span.start + m.start(): (m[1] or m[2])[0] for m in _HEADER.finditer(content)}
    # The runtime's record of the module starts with a pointer to the real table.
    places, targets = image.pointers.places, image.pointers.targets
    for row in np.flatnonzero(np.isin(targets, as_column(list(versions))))[:1]:
        return _read_table(image, int(targets[row]), int(places[row]), versions[int(targets[row])])
    raise damaged("it is older than Go 1.16, or its header is missing")


def _read_table(image: Image, header: int, module: int, version: int) -> GoProgram:
    word, is_old = image.word_size, version == _GO_1_16
    fields = image.numbers_at(header + 8 + word * np.arange(8), word).tolist()
    count = fields[0]
    names_at, _, _, values_at, table_at = (header + at for at in fields[3 - is_old :][:5])
    entry = word if is_old else 4
    if not 0 < count <= len(image.rest(table_at)) // (2 * entry):
        raise damaged("it lists more functions than it has room for")
    Limit.SYMBOLS.enforce(count)
    entries = table_at + 2 * entry * np.arange(count + 1)
    (text_at,) = image.pointers_at(as_column([module + word * _TEXT_WORD]))
    starts = image.pointers_at(entries) if is_old else image.numbers_at(entries, 4) + text_at
    records = table_at + image.numbers_at(entries[:-1] + entry, entry)
    addresses, after_start = starts[:-1], records + entry
    names = names_at + image.numbers_at(after_start, 4)
    users, used = [addresses] * 3, [entries[:-1], records, names]

    def add(rows: Column, places: Column, base: int, absent: int) -> None:
        offsets = image.numbers_at(places, 4)
        users.append(addresses[rows][offsets != absent])
        used.append(base + offsets[offsets != absent])

    for field in (12, 16, 20):  # the tables of stack depth, file and line
        add(np.arange(count), after_start + field, values_at, 0)
    tail = after_start + (40 if version == _GO_1_20 else 36)
    tables = image.numbers_at(after_start + 24, 4).clip(0, 8)
    rows, within = expanded(tables)
    add(rows, tail[rows] + 4 * within, values_at, 0)
    if not is_old:  # stack maps and inlining trees
        rows, within = expanded(image.numbers_at(tail - 1, 1).clip(0, 12))
        places, is_first = tail[rows] + 4 * (tables[rows] + within), within == 0
        argument_sizes = image.numbers_at(after_start[rows[is_first]] + 4, 4)
        maps = image.numbers_at(places[is_first], 4)
        if (data_at := _function_data(image, module, maps, argument_sizes)) != NO_ADDRESS:
            add(rows, places, data_at, _ABSENT)
    return GoProgram(
        image.names_at(names, _LONGEST_NAME),
        addresses,
        np.diff(starts).clip(0),
        np.concatenate(users),
        np.concatenate(used),
    )


def _function_data(image: Image, module: int, maps: Column, argument_sizes: Column) -> int:
    """The address from which these offsets lead to the maps of the functions' arguments.

    Such a map has a count of bitmaps, and then their length, which is at most a bit for each word,
    or two for a function in assembly.
    """
    rows = firsts_of(maps)
    rows = rows[maps[rows] != _ABSENT][:_MAPS_CHECKED]
    for address in image.pointers_at(module + image.word_size * _LATER_WORDS).tolist():
        counts, bits = (image.numbers_at(address + maps[rows] + at, 4) for at in (0, 4))
        fits = (counts > 0) & (counts < _MOST_BITMAPS)
        fits &= bits <= 2 * (argument_sizes[rows] // image.word_size + 1)
        if address != NO_ADDRESS and fits.sum() > _NEARLY_ALL * len(rows):
            return int(address)
    return NO_ADDRESS
