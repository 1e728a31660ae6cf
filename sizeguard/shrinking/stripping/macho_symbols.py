"""A Mach-O symbol table, and the tables that refer to its rows by number."""

import re
import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sizeguard.errors import damaged
from sizeguard.formats.macho.commands import Blob, Commands
from sizeguard.shrinking.stripping.rewriting import is_blank, require
from sizeguard.system.limits import Limit

Rows = NDArray[np.int64]
REFERRING = (Blob.INDIRECT_SYMBOLS, Blob.EXTERNAL_RELOCATIONS, Blob.LOCAL_RELOCATIONS)
_LC_DYSYMTAB = 0xB
_N_STAB, _N_TYPE, _N_EXT, _N_INDR, _N_OPT = 0xE0, 0x0E, 0x01, 0x0A, 0x3C
_REFERENCED_DYNAMICALLY = 0x10
_INDIRECT_LOCAL_OR_ABSOLUTE, _R_SCATTERED = 0xC0000000, 0x80000000
_STRIP_MARK = b"radr://5614542\0"  # the one stab that Apple's strip leaves
_NAME = re.compile(rb"[^\0]*+\0")


class References:
    """The words of one table, some of which hold a row of the symbol table."""

    def __init__(self, image: Commands, blob: Blob) -> None:
        self._words = np.frombuffer(image.blob(blob), image.prefix + "u4")
        self._shift, self._mask = 0, 0xFFFFFFFF
        if blob is Blob.INDIRECT_SYMBOLS:
            self._places = np.flatnonzero(self._words & _INDIRECT_LOCAL_OR_ABSOLUTE == 0)
        else:
            self._mask = 0xFFFFFF
            self._shift, r_extern = (0, 1 << 27) if image.order == "little" else (8, 1 << 4)
            is_plain = (self._words[::2] & _R_SCATTERED == 0) | (image.pointer_size == 8)
            self._places = 2 * np.flatnonzero(is_plain & (self._words[1::2] & r_extern != 0)) + 1
        self.rows: Rows = self._words[self._places].astype(np.int64) >> self._shift & self._mask

    def with_rows(self, rows: Rows) -> bytes:
        words = self._words.copy()
        words[self._places] = words[self._places] + ((rows - self.rows) << self._shift)
        return words.tobytes()


class Symbols:
    def __init__(self, image: Commands) -> None:
        self._image, self._strings = image, image.blob(Blob.STRINGS)
        fields = {"name": 4, "type": 1, "section": 1, "desc": 2, "value": image.pointer_size}
        nlist = np.dtype([(name, f"{image.prefix}u{size}") for name, size in fields.items()])
        self.table = np.frombuffer(image.blob(Blob.SYMBOLS), nlist)
        Limit.SYMBOLS.enforce(len(self.table))
        self.references = {blob: References(image, blob) for blob in REFERRING}
        # The first row and the count of the locals, the exports and the imports.
        self.groups: list[tuple[int, int]] = [(0, len(self.table))]
        self.groups_at = next((at[8] for cmd, at in image.commands if cmd == _LC_DYSYMTAB), None)
        if self.groups_at:
            counts = image.data[self.groups_at : self.groups_at + 24]
            self.groups = list(struct.iter_unpack(image.prefix + "II", counts))
        ends = [int(table.rows.max(initial=-1)) + 1 for table in self.references.values()]
        if max(*ends, *(first + count for first, count in self.groups if count)) > len(self.table):
            raise damaged("it refers to a symbol that it does not have")

    def needed_rows(self) -> Rows:
        """All but the stabs and the local symbols that nothing refers to."""
        types, (first, count) = self.table["type"], self.groups[0]
        is_marked = (types & _N_EXT != 0) | (self.table["desc"] & _REFERENCED_DYNAMICALLY != 0)
        needed = is_marked & (types & _N_STAB == 0)
        needed[:first] = needed[first + count :] = True
        for first, count in self.groups[1:]:
            needed[first : first + count] = True
        for table in self.references.values():
            needed[table.rows] = True
        if len(types) and types[0] == _N_OPT:
            start = int(self.table["name"][0])
            needed[0] |= self._strings[start : start + len(_STRIP_MARK)] == _STRIP_MARK
        # Where dyld binds by the indirect table, it can take row 0 there for "no symbol".
        located = {blob for blob, _ in self._image.blob_fields}
        if len(types) and not located & {Blob.BIND, Blob.CHAINED_FIXUPS}:
            needed[0] |= needed.argmax() in self.references[Blob.INDIRECT_SYMBOLS].rows
        return np.flatnonzero(needed)

    def tables_with(self, rows: Rows) -> dict[Blob, bytes]:
        """The symbols, their names and the tables that refer to them, with these rows alone."""
        # PyInstaller stretches the string table over its archive, so that codesign accepts it.
        last = self._name_end(int(_name_offsets(self.table).max()))
        require(is_blank(self._strings[last:]), "it has data appended to its string table")
        kept = self.table[rows]
        starts = np.unique(np.append(_name_offsets(kept), 0))
        strings, moved, end = bytearray(), [], 0
        for start in starts.tolist():
            if start >= end:  # else it is the tail of the name before
                end = self._name_end(start)
                strings += self._strings[start:end]
            moved.append(len(strings) - (end - start))
        strings += bytes((len(self._strings) - len(strings)) % self._image.pointer_size)
        offsets, aliases = np.array(moved), _is_alias(kept)
        kept["name"] = offsets[starts.searchsorted(kept["name"])]
        kept["value"][aliases] = offsets[starts.searchsorted(kept["value"][aliases])]
        tables = {Blob.SYMBOLS: kept.tobytes(), Blob.STRINGS: bytes(strings)}
        for blob, table in self.references.items():
            tables[blob] = table.with_rows(rows.searchsorted(table.rows))
        return {blob: table for blob, table in tables.items() if blob in self._image.blobs}

    def described(self, rows: Rows) -> Iterator[tuple[object, ...]]:
        """What each row says, wherever it and its names are stored."""
        entries, name_bytes = self.table[rows], 0
        for entry, is_alias in zip(entries, _is_alias(entries), strict=True):
            start, *fields, value = entry.item()
            starts = (start, value) if is_alias else (start,)
            names = [self._strings[at : self._name_end(at)] for at in starts]
            Limit.NAME_BYTES.enforce(name_bytes := name_bytes + sum(map(len, names)))
            yield *map(bytes, names), *fields, None if is_alias else value

    def _name_end(self, start: int) -> int:
        if start >= len(self._strings) or not (name := _NAME.match(self._strings, start)):
            raise damaged("a symbol's name runs past the end of its string table")
        return name.end()


def _is_alias(table: NDArray[np.void]) -> NDArray[np.bool_]:
    """The value of such a symbol is the offset of another name."""
    return np.asarray(table["type"] & (_N_STAB | _N_TYPE) == _N_INDR)


def _name_offsets(table: NDArray[np.void]) -> Rows:
    targets = table["value"][_is_alias(table)].clip(max=0xFFFFFFFF)
    return np.concatenate([table["name"], targets]).astype(np.int64)
