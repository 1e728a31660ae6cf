"""The types that functions catch, from exception tables in the format of GCC and LLVM."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from sizeguard.errors import ContentError
from sizeguard.formats.records import ByteOrder, uleb128
from sizeguard.formats.tables import Column, Handlers, as_column
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.system.wording import counted

_OMITTED, _APPLICATION, _PCREL = 0xFF, 0x70, 0x10
_ENTRY_SIZES = {0x3: 4, 0x4: 8, 0xB: 4, 0xC: 8}


def caught_types(image: Image, handlers: Handlers) -> tuple[Column, Column]:
    """Addresses of functions, and of the type information or pointers to it that they use.

    Note the tables, of either kind, that are damaged.
    """
    order, functions, types = image.binary.toolchain.byte_order or "little", [], []
    damaged = handlers.damaged
    for function, address, table in chain(_tables_in_sections(image), handlers.gcc_tables):
        try:
            for found in _entries(bytes(table), address, image.word_size, order):
                functions.append(function)
                types.append(found)
        except (IndexError, ContentError):
            damaged += 1
    if damaged:
        image.notes.append(
            f"{counted(damaged, 'exception table')} could not be read, "
            "so some catch blocks and cleanup code may seem to have no user"
        )
    found_at = as_column(types)
    is_slot = image.space.locate(found_at).parts == NOWHERE
    return as_column(functions), np.where(is_slot, image.pointers_at(found_at), found_at)


def _tables_in_sections(image: Image) -> Iterator[tuple[int, int, memoryview]]:
    owners = image.tables.functions.exception_tables
    places = sorted(owners)
    for address, content in image.tables.exception_sections:
        inside = places[bisect_left(places, address) : bisect_left(places, address + len(content))]
        starts = [at - address for at in inside]
        for start, end in pairwise([*starts, len(content)]):
            yield owners[address + start], address + start, content[start:end]


def _entries(table: bytes, address: int, word_size: int, order: ByteOrder) -> Iterator[int]:
    """The types are listed backwards from their end, and only the actions tell how many."""
    if table[0] != _OMITTED or (encoding := table[1]) == _OMITTED:
        return
    distance, position = uleb128(table, 2)
    end, size = position + distance, _ENTRY_SIZES.get(encoding & 0xF, word_size)
    call_sites, position = uleb128(table, position + 1)
    position += call_sites
    count = 0
    while position + 2 <= end - count * size and end <= len(table):
        index, after = uleb128(table, position)
        is_negative = table[after - 1] & 0x40
        count, position = max(count, 0 if is_negative else index), uleb128(table, after)[1]
    for at in range(end - size, max(end - (count + 1) * size, 0), -size):
        if value := int.from_bytes(table[at : at + size], order, signed=True):
            yield value + (address + at if encoding & _APPLICATION == _PCREL else 0)
