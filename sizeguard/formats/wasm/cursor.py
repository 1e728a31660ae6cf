"""Read the numbers, names and vectors of a section, never past its end."""

from collections.abc import Iterator

from sizeguard.errors import damaged
from sizeguard.formats.records import text, uleb128
from sizeguard.system.limits import Limit


class Cursor:
    """Positions are file offsets."""

    def __init__(self, data: memoryview, start: int, end: int, section: str) -> None:
        self._data, self._section = data[:end], section
        self.position, self.end = start, end

    def skip(self, size: int) -> int:
        """Return where the skipped bytes start."""
        start = self.position
        if start + size > self.end:
            raise damaged(f"an entry of its {self._section} section runs past the section's end")
        self.position += size
        return start

    def byte(self) -> int:
        return self._data[self.skip(1)]

    def number(self) -> int:
        try:
            value, self.position = uleb128(self._data, self.position)
        except IndexError:
            self.skip(self.end)  # which raises
        return value

    def name(self) -> str:
        start = self.skip(self.number())
        return text(self._data[start : self.position])

    def vector(self) -> range:
        count = self.number()
        if count > self.end - self.position:
            raise damaged(f"its {self._section} section lists more entries than it has room for")
        Limit.MODULE_ENTRIES.enforce(count)
        return range(count)

    def subsections(self) -> "Iterator[tuple[int, Cursor]]":
        """Each type's first subsection: tools write no second one."""
        seen = set()
        while self.position < self.end and (kind := self.byte()) not in seen:
            seen.add(kind)
            start = self.skip(self.number())
            yield kind, Cursor(self._data, start, self.position, self._section)

    def value_type(self) -> None:
        if self.byte() in (0x63, 0x64):  # a reference, followed by what it refers to
            self.number()

    def limits(self) -> bool:
        """Return whether they are those of a 64-bit memory or table."""
        flags = self.number()
        for _ in range(1 + bool(flags & 1) + bool(flags & 8)):  # minimum, maximum and page size
            self.number()
        return bool(flags & 4)

    def constant(self) -> int:
        """Read a constant expression, and return the sum of its integers.

        A global counts as 0: in a side module it is the base that everything is placed from.
        """
        total = 0
        while (opcode := self.byte()) != 0x0B:
            if opcode in (0x41, 0x42):
                total += self.number() & (0xFFFFFFFF if opcode == 0x41 else -1)
            elif opcode in (0x23, 0xD0, 0xD2):  # global.get, ref.null and ref.func
                self.number()
            elif opcode in (0x43, 0x44):
                self.skip(4 if opcode == 0x43 else 8)
            elif opcode == 0xFD:  # v128.const
                self.number()
                self.skip(16)
            elif opcode == 0xFB:  # struct.new, array.new and conversions
                for _ in range({0: 1, 1: 1, 6: 1, 7: 1, 8: 2}.get(self.number(), 0)):
                    self.number()
        return total
