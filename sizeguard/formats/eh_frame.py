"""Function boundaries and unwind costs from `.eh_frame`, for ELF and Mach-O."""

from struct import Struct
from typing import NamedTuple

from sizeguard.formats.records import ByteOrder, uleb128
from sizeguard.formats.tables import Functions

_PCREL, _APPLICATION, _OMITTED = 0x10, 0x70, 0xFF
_FIXED_FORMS = {0x2: "H", 0x3: "I", 0x4: "Q", 0xA: "h", 0xB: "i", 0xC: "q"}


class _Cie(NamedTuple):
    """How the records that point at one CIE are encoded."""

    fields: Struct  # start, length and, if it has one, the exception table's pointer
    relative: bool
    table_field: int  # offset of that pointer from the start field; 0 if there is none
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
    prefix = "<" if order == "little" else ">"
    header = Struct(prefix + "II").unpack_from
    starts: list[int] = []
    sizes: list[int] = []
    costs: list[int] = []
    tables: dict[int, int] = {}
    cies: dict[int, _Cie | None] = {}
    position, end = 0, len(data)
    while position + 8 <= end:
        length, back = header(data, position)
        following = position + 4 + length
        if length < 4 or following > end:
            break
        if not back:
            cies[position] = _read_cie(bytes(data[position + 8 : following]), prefix, pointer_size)
        elif (cie := cies.get(position + 4 - back)) and cie[0].size <= length - 4:
            fields, relative, table_field, table_relative = cie
            values = fields.unpack_from(data, position + 8)
            here = address + position + 8
            if table_field and values[2]:
                tables[values[2] + (here + table_field if table_relative else 0)] = len(starts)
            starts.append(values[0] + here if relative else values[0])
            sizes.append(abs(values[1]))
            costs.append(length + 4)
        position = following

    ordered = sorted(start for start in tables if start in except_table)
    for start, stop in zip(ordered, [*ordered[1:], except_table.stop], strict=False):
        costs[tables[start]] += stop - start
    return Functions.from_lists(starts, sizes, costs, {at: starts[tables[at]] for at in ordered})


def _read_cie(body: bytes, prefix: str, pointer_size: int) -> _Cie | None:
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
                    position += Struct(prefix + form("P")).size
        span = prefix + form("R") * 2
        table = "" if encodings["L"] == _OMITTED else "x" + form("L")
    except (IndexError, KeyError):
        return None
    return _Cie(
        Struct(span + table),
        encodings["R"] & _APPLICATION == _PCREL,
        Struct(span).size + 1 if table else 0,
        encodings["L"] & _APPLICATION == _PCREL,
    )
