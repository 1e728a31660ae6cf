"""What the pointers of a linked Mach-O file point at: rebases, bindings and chained fixups."""

import struct
from collections.abc import Iterator

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.macho.bounds import Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.pointers import Pointers, Stored, joined_pointers
from sizeguard.formats.records import c_string, column, text, uleb128
from sizeguard.formats.tables import Column, as_column

_Binding = tuple[int, str, int]  # place, symbol and addend
_ADDRESS_BITS = (1 << 56) - 1  # the top byte holds flags, such as "this type name is not unique"
_SET_SYMBOL, _SET_ADDEND, _SET_SEGMENT, _ADD_ADDRESS = 0x4, 0x6, 0x7, 0x8
_BIND, _BIND_ADD_ULEB, _BIND_ADD_SCALED, _BIND_TIMES = 0x9, 0xA, 0xB, 0xC
_SET_ORDINAL_ULEB = 0x2
_CHAINED_64, _CHAINED_64_OFFSET, _NO_CHAIN = 2, 6, 0xFFFF
# By format of the imports: the record, and the shift of the name's offset in its first field.
_CHAINED_IMPORTS = {
    1: (struct.Struct("<I"), 9),
    2: (struct.Struct("<Ii"), 9),
    3: (struct.Struct("<Qq"), 32),
}


def read_pointers(image: Image, runs: list[tuple[int, int, int]], own: dict[str, int]) -> Pointers:
    """`runs` has the first place, count and step of each rebase; `own` the exports' addresses."""
    bounds = image.bounds
    sections = [(s.address, s.content(bounds.data)) for s in image.sections if s.loaded]
    stored = Stored(sections, bounds.pointer_size, bounds.order)
    if sum(count for _, count, _ in runs) > len(bounds.data):
        raise damaged("it rebases more pointers than it has room for")
    firsts, counts, steps = (as_column([run[field] for run in runs]) for field in range(3))
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    places = np.repeat(firsts, counts) + within * np.repeat(steps, counts)
    found = [Pointers(places, stored.words_at(places) & _ADDRESS_BITS)]
    bindings = [
        b for table in (Blob.BIND, Blob.LAZY_BIND, Blob.WEAK_BIND) for b in _bindings(image, table)
    ]
    if Blob.CHAINED_FIXUPS in bounds.blobs:
        found.append(_chained(image, stored, bindings))
    inside = [(place, own[name] + addend) for place, name, addend in bindings if name in own]
    outside = [(place, name) for place, name, _ in bindings if name not in own]
    # A lazy pointer is rebased too, to the helper that binds it, so the binding comes first.
    bound = Pointers(
        as_column([place for place, _ in inside]),
        as_column([target for _, target in inside]),
        as_column([place for place, _ in outside]),
        [name for _, name in outside],
    )
    return joined_pointers([bound, *found])


def _bindings(image: Image, table: Blob) -> Iterator[_Binding]:
    opcodes, size = bytes(image.bounds.blob(table)), image.bounds.pointer_size
    room = len(image.bounds.data) // size
    name, addend, address, position = "", 0, 0, 0
    while position < len(opcodes):
        opcode, immediate = divmod(opcodes[position], 16)
        position += 1
        count, skip = int(_BIND <= opcode <= _BIND_TIMES), 0
        if opcode == _SET_SYMBOL:
            end = opcodes.index(0, position)
            name, position = text(opcodes[position:end].removeprefix(b"_")), end + 1
        elif opcode == _BIND_ADD_SCALED:
            skip = immediate * size
        elif opcode in (
            _SET_ORDINAL_ULEB,
            _SET_ADDEND,
            _SET_SEGMENT,
            _ADD_ADDRESS,
            _BIND_ADD_ULEB,
            _BIND_TIMES,
        ):
            value, position = uleb128(opcodes, position)
            if opcode == _SET_ADDEND:
                addend = value & _ADDRESS_BITS
            elif opcode == _SET_SEGMENT:
                address = image.segment_addresses[immediate] + value
            elif opcode == _ADD_ADDRESS:
                address += value
            elif opcode == _BIND_ADD_ULEB:
                skip = value
            elif opcode == _BIND_TIMES:
                count, (skip, position) = value, uleb128(opcodes, position)
        if (room := room - count) < 0:
            raise damaged("it binds more pointers than it has room for")
        for _ in range(count):
            yield address % (1 << 8 * size), name, addend
            address += size + skip


def _chained(image: Image, stored: Stored, bindings: list[_Binding]) -> Pointers:
    """Each pointer holds the distance to the next on its page. Imports are added to `bindings`."""
    table = image.bounds.blob(Blob.CHAINED_FIXUPS)
    starts_at, imports_at, names_at, count, form = struct.unpack_from("<4x5I", table)
    record, shift = _CHAINED_IMPORTS.get(form, _CHAINED_IMPORTS[1])
    imports = [
        (c_string(table, names_at + (fields[0] >> shift)).removeprefix("_"), sum(fields[1:]))
        for fields in record.iter_unpack(table[imports_at:][: count * record.size])
    ]
    (segments,) = struct.unpack_from("<I", table, starts_at)
    found, room = [], len(image.bounds.data)
    offsets = column(table[starts_at + 4 :][: 4 * segments], 4, 0, "I", "little")
    for at in (starts_at + offset for offset in offsets[: len(image.segment_addresses)] if offset):
        page_size, form, segment, pages = struct.unpack_from("<4xHHQ4xH", table, at)
        if form not in (_CHAINED_64, _CHAINED_64_OFFSET):
            continue  # arm64e's signed pointers, which wheels do not have
        firsts = as_column(column(table[at + 22 :][: 2 * pages], 2, 0, "H", "little"))
        used = np.flatnonzero(firsts != _NO_CHAIN)
        places: Column = as_column([image.base + segment]) + used * page_size + firsts[used]
        while len(places):  # one step on every page at once
            if (room := room - len(places)) < 0:
                raise damaged("its chains of fixups overlap")
            words = stored.words_at(places)
            bound = words < 0
            base = as_column([image.base * (form == _CHAINED_64_OFFSET)])
            found.append(Pointers(places[~bound], (words[~bound] & (1 << 36) - 1) + base))
            for place, word in zip(places[bound].tolist(), words[bound].tolist(), strict=True):
                name, addend = imports[word & 0xFFFFFF]
                bindings.append((place, name, (addend + (word >> 24 & 0xFF)) & _ADDRESS_BITS))
            steps = (words >> 51 & 0xFFF) * 4
            places = (places + steps)[steps > 0]
    return joined_pointers(found)
