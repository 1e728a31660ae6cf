"""The fields of DWARF's headers and entries, read one after another."""

from collections.abc import Iterator, Mapping

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.records import ByteOrder, text, uleb128

Sections = Mapping[str, bytes | memoryview]  # .debug_line is under "line"
_IS_64_BIT = 0xFFFFFFFF
_LONGEST_STRING = 1 << 16  # a compiler's options can be much longer than a path
_DW_FORM_ADDR, _DW_FORM_STRING, _DW_FORM_BLOCK, _DW_FORM_EXPRLOC = 0x01, 0x08, 0x09, 0x18
# By form. Only those that a line table's header or, before DWARF 5, a unit's top entry can have.
_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16, 0x0C: 1, 0x19: 0, 0x20: 8}
_SIZES |= {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8}
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4}  # the size of each one's length
_VARIABLE = (0x0D, 0x0F, 0x15, 0x1F01, 0x1F02)
_OFFSETS = (0x10, 0x17, 0x1D, 0x1F20, 0x1F21)
_STRINGS = {0x0E: "str", 0x1F: "line_str"}


class Fields:
    """One unit of a section, after its length. Reading past its end raises ContentError."""

    def __init__(
        self, sections: Sections, data: memoryview, order: ByteOrder, offset_size: int = 4
    ) -> None:
        self._sections, self._order = sections, order
        self.data, self.at = data, 0
        self.offset_size, self.address_size = offset_size, 8

    def take(self, size: int) -> memoryview:
        self.at += size
        if self.at > len(self.data):
            raise _too_short()
        return self.data[self.at - size : self.at]

    def number(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), self._order, signed=signed)

    def offset(self) -> int:
        return self.number(self.offset_size)

    def varying(self) -> int:
        try:
            value, self.at = uleb128(self.data, self.at)
        except IndexError:
            raise _too_short() from None
        return value

    def string(self) -> str:
        found = _string_at(self.data, self.at)
        self.at += len(found) + 1
        return text(found)

    def value(self, form: int) -> int | str:
        """A string that lies in another file is its offset there, and a block is 0."""
        if form in _STRINGS:
            return text(_string_at(self._sections.get(_STRINGS[form], b""), self.offset()))
        if form in _VARIABLE:
            return self.varying()
        if form in _SIZES:
            return self.number(_SIZES[form])
        if form == _DW_FORM_STRING:
            return self.string()
        if form in _OFFSETS:
            return self.offset()
        if form == _DW_FORM_ADDR:
            return self.number(self.address_size)
        if form in _BLOCKS:
            self.take(self.number(_BLOCKS[form]))
        elif form in (_DW_FORM_BLOCK, _DW_FORM_EXPRLOC):
            self.take(self.varying())
        else:
            raise damaged(f"its DWARF has a field of the unknown form {form:#x}")
        return 0


def units_of(sections: Sections, key: str, order: ByteOrder) -> Iterator[tuple[int, Fields]]:
    """Each with its offset. Zeros that align the next unit are passed over."""
    section = Fields(sections, memoryview(sections.get(key, b"")), order)
    end = len(section.data)
    while (start := section.at) < end:
        length, offset_size = section.number(min(4, end - start)), 4
        if length == _IS_64_BIT:
            length, offset_size = section.number(8), 8
        if length > end - section.at:
            raise damaged(f"a unit of its DWARF section .debug_{key} runs past the section's end")
        if length:
            yield start, Fields(sections, section.take(length), order, offset_size)


def _string_at(data: bytes | memoryview, offset: int) -> bytes:
    for longest in (128, _LONGEST_STRING):
        found, terminator, _ = bytes(data[offset : offset + longest]).partition(b"\0")
        if terminator:
            return found
    raise damaged("a string of its DWARF has no end")


def _too_short() -> ContentError:
    return damaged("a header of its DWARF runs past the end of its unit")
