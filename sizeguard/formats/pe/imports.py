"""Imports and delay-loaded imports, and the scattered bytes that describe them."""

import struct
from collections.abc import Iterator

from sizeguard.errors import damaged
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import text

_DESCRIPTOR = struct.Struct("<I8xII")
_DELAY_DESCRIPTOR = struct.Struct("<II4xIIII4x")
_DELAY_USES_RVAS = 1
_HINT_SIZE = 2


class Imports:
    def __init__(self, image: Image) -> None:
        self.by_dll: dict[str, list[str]] = {}
        self.spans = [image.directory(Directory.IAT)]  # RVAs
        self._image = image
        self._thunk = struct.Struct("<Q" if image.pointer_size == 8 else "<I")
        # Tables that point at each other again and again would make the walk endless.
        self._allowance = 2 * len(image.coff.data)

        for lookup, name, addresses in self._descriptors(Directory.IMPORTS, _DESCRIPTOR):
            self._add_dll(name, lookup or addresses, [addresses], 0)
        for fields in self._descriptors(Directory.DELAY_IMPORTS, _DELAY_DESCRIPTOR):
            attributes, name, addresses, lookup, bound, unload = fields
            base = 0 if attributes & _DELAY_USES_RVAS else image.base
            self._add_dll(name, lookup, [addresses, bound, unload], base)

    def _descriptors(self, which: Directory, record: struct.Struct) -> Iterator[tuple[int, ...]]:
        # The loader ignores the directory's size, and stops at a descriptor with no name.
        if start := self._image.directory(which).start:
            for fields in self._records(start, record, "the import directory"):
                if not fields[1]:
                    return
                yield fields

    def _add_dll(self, name_at: int, lookup: int, copies: list[int], base: int) -> None:
        names = self.by_dll.setdefault(self._name(name_at - base, 0), [])
        ordinal_flag = 1 << (8 * self._thunk.size - 1)
        size = 0
        for (thunk,) in self._records(lookup - base, self._thunk, "an import table"):
            size += self._thunk.size
            if not thunk:
                break
            if thunk & ordinal_flag:
                names.append(f"ordinal#{thunk & 0xFFFF}")
            else:
                names.append(self._name(thunk - base, _HINT_SIZE))
        self.spans += [range(at - base, at - base + size) for at in copies if at]

    def _records(self, rva: int, record: struct.Struct, what: str) -> Iterator[tuple[int, ...]]:
        """Yield records until the caller has seen the terminator."""
        table = self._image.rest(rva, what)
        for fields in record.iter_unpack(table[: len(table) - len(table) % record.size]):
            self._take(rva, record.size)
            rva += record.size
            yield fields
        raise damaged(f"{what} has no end")

    def _name(self, rva: int, skipped: int) -> str:
        raw = self._image.string(rva + skipped, "an import's name")
        size = skipped + len(raw) + 1
        self._take(rva, size + size % 2)
        return text(raw)

    def _take(self, rva: int, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise damaged("its import tables overlap")
        self.spans.append(range(rva, rva + size))
