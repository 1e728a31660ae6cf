"""What the pointers of a linked Mach-O file point at: rebases, bindings and chained fixups."""

import struct
from collections.abc import Iterator

import numpy as np

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.macho.commands import Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.pointers import (
    LONGEST_IMPORT,
    Stored,
    check_room,
    joined_pointers,
    pointers_to,
)
from sizeguard.formats.records import column, sleb128, table_names, text, uleb128
from sizeguard.formats.tables import Column, Pointers, as_column

_Binding = tuple[int, str, int]  # place, symbol and addend
_ADDRESS_BITS = (1 << 56) - 1  # the top byte holds flags, such as "this type name is not unique"
_SET_SYMBOL, _SET_ADDEND, _SET_SEGMENT, _ADD_ADDRESS = 0x4, 0x6, 0x7, 0x8
_BIND, _BIND_ADD_ULEB, _BIND_ADD_SCALED, _BIND_TIMES = 0x9, 0xA, 0xB, 0xC
_SET_ORDINAL_ULEB = 0x2
_CHAINED_64, _CHAINED_64_OFFSET, _NO_CHAIN = 2, 6, 0xFFFF
_LONGEST_CHAIN = 0x4000 // 4  # on the largest page, with the shortest step
# By format of the imports: the record, and the shift of the name's offset in its first field.
_CHAINED_IMPORTS = {
    1: (struct.Struct("<I"), 9),
    2: (struct.Struct("<Ii"), 9),
    3: (struct.Struct("<Qq"), 32),
}


def read_pointers(image: Image, runs: list[tuple[int, int, int]], own: dict[str, int]) -> Pointers:
    """`runs` has the first place, count and step of each rebase; `own` the exports' addresses."""
    sections = [(s.address, s.content(image.data)) for s in image.sections if s.loaded]
    stored = Stored(sections, image.pointer_size, image.order)
    check_room(sum(count for _, count, _ in runs), len(image.data))
    firsts, counts, steps = (as_column([run[field] for run in runs]) for field in range(3))
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    places = np.repeat(firsts, counts) + within * np.repeat(steps, counts)
    found = [Pointers(places, stored.words_at(places) & _ADDRESS_BITS)]
    bindings = [
        b for table in (Blob.BIND, Blob.LAZY_BIND, Blob.WEAK_BIND) for b in _bindings(image, table)
    ]
    if Blob.CHAINED_FIXUPS in image.blobs:
        found.append(_chained(image, stored, bindings))
    targets = [
        own[name] + addend & _ADDRESS_BITS if name in own else name for _, name, addend in bindings
    ]
    # A lazy pointer is rebased too, to the helper that binds it, so the binding comes first.
    return joined_pointers([pointers_to([place for place, _, _ in bindings], targets), *found])


def _bindings(image: Image, table: Blob) -> Iterator[_Binding]:
    opcodes, size = bytes(image.blob(table)), image.pointer_size
    total = 0
    name, addend, address, position = "", 0, 0, 0
    while position < len(opcodes):
        opcode, immediate = divmod(opcodes[position], 16)
        position += 1
        count, skip = int(_BIND <= opcode <= _BIND_TIMES), 0
        if opcode == _SET_SYMBOL:
            end = opcodes.index(0, position)
            name, position = text(opcodes[position:end]), end + 1
            name = name.removeprefix("_")[:LONGEST_IMPORT]
        elif opcode == _BIND_ADD_SCALED:
            skip = immediate * size
        elif opcode == _SET_ORDINAL_ULEB:
            _, position = uleb128(opcodes, position)
        elif opcode == _SET_ADDEND:
            addend, position = sleb128(opcodes, position)
        elif opcode == _SET_SEGMENT:
            offset, position = uleb128(opcodes, position)
            address = image.segments[immediate].address + offset
        elif opcode == _ADD_ADDRESS:
            step, position = uleb128(opcodes, position)
            address += step
        elif opcode == _BIND_ADD_ULEB:
            skip, position = uleb128(opcodes, position)
        elif opcode == _BIND_TIMES:
            count, position = uleb128(opcodes, position)
            skip, position = uleb128(opcodes, position)
        check_room(total := total + count, len(image.data))
        for _ in range(count):
            yield address % (1 << 8 * size), name, addend
            address += size + skip


def _chained(image: Image, stored: Stored, bindings: list[_Binding]) -> Pointers:
    """Each pointer holds the distance to the next on its page. Imports are added to `bindings`."""
    table = image.blob(Blob.CHAINED_FIXUPS)
    starts_at, imports_at, names_at, count, form = struct.unpack_from("<4x5I", table)
    record, shift = _CHAINED_IMPORTS.get(form, _CHAINED_IMPORTS[1])
    records = list(record.iter_unpack(table[imports_at:][: count * record.size]))
    names, _ = table_names(table[names_at:], [fields[0] >> shift for fields in records])
    names = [name.removeprefix("_")[:LONGEST_IMPORT] for name in names]
    places, bases = _chain_starts(image, table[starts_at:])
    found, total = [], 0
    for _ in range(_LONGEST_CHAIN):  # one step on every page at once
        check_room(total := total + len(places), len(image.data))
        words = stored.words_at(places)
        bound = words < 0
        found.append(Pointers(places[~bound], ((words & (1 << 36) - 1) + bases)[~bound]))
        for place, word in zip(places[bound].tolist(), words[bound].tolist(), strict=True):
            row = word & 0xFFFFFF
            bindings.append((place, names[row], sum(records[row][1:]) + (word >> 24 & 0xFF)))
        steps = (words >> 51 & 0xFFF) * 4
        places, bases = (places + steps)[steps > 0], bases[steps > 0]
        if not len(places):
            return joined_pointers(found)
    raise damaged("a chain of fixups leaves its page")


def _chain_starts(image: Image, table: memoryview) -> tuple[Column, Column]:
    """The first pointer of each page, and what the targets on that page count from."""
    segments = min(struct.unpack_from("<I", table)[0], len(image.segments))
    places: list[int] = []
    bases: list[int] = []
    total = 0
    for at in filter(None, column(table[4:][: 4 * segments], 4, 0, "I", "little")):
        page_size, form, segment, pages = struct.unpack_from("<4xHHQ4xH", table, at)
        if form not in (_CHAINED_64, _CHAINED_64_OFFSET):  # such as arm64e's signed pointers
            raise ContentError(f"has chained fixups of format {form}, which is not supported")
        check_room(total := total + pages, len(image.data))
        firsts = enumerate(column(table[at + 22 :][: 2 * pages], 2, 0, "H", "little"))
        places += [image.base + segment + n * page_size + f for n, f in firsts if f != _NO_CHAIN]
        bases += [image.base * (form == _CHAINED_64_OFFSET)] * (len(places) - len(bases))
    return as_column(places), as_column(bases)
