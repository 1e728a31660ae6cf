"""Function boundaries and unwind costs from `.eh_frame`, for ELF and Mach-O."""

from struct import Struct, calcsize
from typing import NamedTuple

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.pointers import unaligned
from sizeguard.formats.records import ByteOrder, uleb128
from sizeguard.formats.tables import Column, Functions, as_column, as_sizes
from sizeguard.system.arrays import among
from sizeguard.system.grouping import grouped

_PCREL, _APPLICATION, _OMITTED = 0x10, 0x70, 0xFF
_NO_LENGTHS = (0, 0xFFFFFFFF)  # the end, and a 64-bit record, which linkers do not write
_FIXED_FORMS = {0x2: "H", 0x3: "I", 0x4: "Q", 0xA: "h", 0xB: "i", 0xC: "q"}


class _Cie(NamedTuple):
    """How the records that point at one CIE are encoded, in struct codes."""

    span: str  # of the start, and of the length
    relative: bool
    table: str  # of the exception table's pointer; "" if there is none
    table_relative: bool


def read_eh_frame(
    data: memoryview,
    address: int,
    order: ByteOrder,
    pointer_size: int,
    except_table: range = range(0),
) -> Functions:
    """A function's cost is its record and its part of `except_table`, a range of addresses.

    Records in an encoding that linkers do not use are passed over, and so stay without an owner.
    """
    edges = np.array(_record_edges(data, order), np.int64)
    places, costs = edges[:-1], np.diff(edges)
    backs = unaligned(data, "u4", order)[places + 4].astype(np.int64)
    cies = {
        place: _read_cie(bytes(data[place + 8 : place + size]), pointer_size)
        for place, size in zip(places[backs == 0].tolist(), costs[backs == 0].tolist(), strict=True)
    }
    columns = np.zeros((4, len(places)), np.int64)
    for cie, alike in grouped(cies, cies.__getitem__).items():
        rows = np.flatnonzero(among(places + 4 - backs, as_column(alike)) & (backs != 0))
        if cie and len(rows := rows[costs[rows] >= 8 + _fields_size(cie)]):
            columns[0, rows] = 1
            columns[1:, rows] = _fields(data, places[rows] + 8, as_column([address]), order, cie)
    costs, (_, starts, sizes, tables) = costs[columns[0] == 1], columns[:, columns[0] == 1]

    lowest, highest = as_column([except_table.start, except_table.stop])
    users = np.flatnonzero((tables >= lowest) & (tables < highest) & (tables != 0))[::-1]
    ordered, last = np.unique(tables[users], return_index=True)
    costs[users[last]] += np.diff(ordered, append=highest)
    owners = dict(zip(ordered.tolist(), starts[users[last]].tolist(), strict=True))
    return Functions(starts, as_sizes(sizes), costs, owners)


def _record_edges(data: memoryview, order: ByteOrder) -> list[int]:
    """Where each record starts, and where the last one ends."""
    length_at = Struct("<I" if order == "little" else ">I").unpack_from
    position, last, edges = 0, len(data) - 8, [0]
    while position <= last and 4 <= (length := length_at(data, position)[0]) <= last + 4 - position:
        edges.append(position := position + 4 + length)
    if position <= last and length not in _NO_LENGTHS:
        raise damaged("an unwind record has an impossible length")
    return edges


def _fields_size(cie: _Cie) -> int:
    return 2 * calcsize(cie.span) + (1 + calcsize(cie.table) if cie.table else 0)


def _fields(
    data: memoryview, places: Column, address: Column, order: ByteOrder, cie: _Cie
) -> tuple[Column, Column, Column]:
    """Start, size and exception table, which is 0 if there is none."""

    def read(code: str, offset: int) -> Column:
        return unaligned(data, code, order)[places + offset].astype(np.int64)

    width = calcsize(cie.span)
    starts = read(cie.span, 0) + (places + address) * cie.relative
    sizes = np.abs(read(cie.span, width)) if cie.span.islower() else read(cie.span, width)
    tables = read(cie.table, 2 * width + 1) if cie.table else places * 0
    tables += (places + address + 2 * width + 1) * (cie.table_relative & (tables != 0))
    return starts, sizes, tables


def _read_cie(body: bytes, pointer_size: int) -> _Cie | None:
    forms = {0: "Q" if pointer_size == 8 else "I", **_FIXED_FORMS}
    encodings = {"R": 0, "L": _OMITTED}
    augmentation, _, rest = body[1:].partition(b"\0")

    def form(letter: str) -> str:
        """A relative pointer may point backwards, even if it is declared unsigned."""
        code = forms[encodings[letter] & 0xF]
        return code.lower() if encodings[letter] & _APPLICATION == _PCREL else code

    try:
        if augmentation.startswith(b"z"):
            position = 0
            for _field in ("code alignment", "data alignment", "return register", "length"):
                position = uleb128(rest, position)[1]
            for letter in augmentation[1:].decode("latin-1"):
                if letter in "RLP":
                    encodings[letter] = rest[position]
                    position += 1
                if letter == "P":
                    position += calcsize(form("P"))
        span, table = form("R"), "" if encodings["L"] == _OMITTED else form("L")
    except (IndexError, KeyError):
        return None
    relative, table_relative = (encodings[letter] & _APPLICATION == _PCREL for letter in "RL")
    return _Cie(span, relative, table, table_relative)
