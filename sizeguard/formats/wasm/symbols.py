"""Names from the name section, and from the symbol table of an object."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sizeguard.formats.wasm.cursor import Cursor
from sizeguard.formats.wasm.image import Image

_FUNCTION_NAMES, _SEGMENT_NAMES = 1, 9
_SEGMENT_INFO, _SYMBOL_TABLE = 5, 8
_SYMTAB_FUNCTION, _SYMTAB_DATA, _SYMTAB_SECTION = 0, 1, 3
_SYM_UNDEFINED, _SYM_EXPLICIT_NAME = 0x10, 0x40
_BINARYEN_ESCAPE = re.compile(r"\\([2-7][0-9a-f])")
_CLONE_SUFFIX = re.compile(r" \((\.[\w.]+)\)$")
_LEGACY_RUST = re.compile(r"([\w$.:]+::h[0-9a-f]{16})(?:[._][\w.]*)?", re.ASCII)


class Symbol(NamedTuple):
    name: str
    number: int  # the index of a function, or of the segment that holds data
    cost: int
    extent: tuple[int, int] | None = None  # of data: its offset in the segment, and its size


def read_symbols(image: Image) -> list[Symbol]:
    """A symbol table names data too, so it is preferred."""
    if table := _subsection(image, "linking", _SYMBOL_TABLE):
        return list(_defined(table))
    names = _name_map(_subsection(image, "name", _FUNCTION_NAMES))
    return [symbol._replace(name=_restored(symbol.name)) for symbol in names]


def segment_names(image: Image) -> dict[int, str]:
    if not (info := _subsection(image, "linking", _SEGMENT_INFO)):
        return {s.number: s.name for s in _name_map(_subsection(image, "name", _SEGMENT_NAMES))}
    return {n: (info.name(), info.number(), info.number())[0] for n in info.vector()}


def _subsection(image: Image, section: str, wanted: int) -> Cursor | None:
    if not (cursor := image.cursor(section, custom=True)):
        return None
    if section == "linking":
        cursor.number()  # its version
    return dict(cursor.subsections()).get(wanted)


def _name_map(cursor: Cursor | None) -> Iterator[Symbol]:
    for _ in cursor.vector() if cursor else ():
        assert cursor is not None
        start, number, name = cursor.position, cursor.number(), cursor.name()
        yield Symbol(name, number, cursor.position - start)


def _defined(cursor: Cursor) -> Iterator[Symbol]:
    for _ in cursor.vector():
        start, kind, flags = cursor.position, cursor.byte(), cursor.number()
        is_defined = not flags & _SYM_UNDEFINED
        if kind == _SYMTAB_DATA:
            name = cursor.name()
            if is_defined:
                segment, offset, size = (cursor.number() for _ in range(3))
                yield Symbol(name, segment, cursor.position - start, (offset, size))
            continue
        number = cursor.number()
        if kind != _SYMTAB_SECTION and (is_defined or flags & _SYM_EXPLICIT_NAME):
            name = cursor.name()
            if kind == _SYMTAB_FUNCTION and is_defined:
                yield Symbol(name, number, cursor.position - start)


def _restored(name: str) -> str:
    """Undo wasm-opt's escapes, and the linker's reading of a legacy Rust name as a C++ one."""
    if "\\" in name:
        name = _BINARYEN_ESCAPE.sub(lambda match: chr(int(match[1], 16)), name)
    if name.endswith(")"):
        name = _CLONE_SUFFIX.sub(r"\1", name)
    if "::h" in name and (rust := _LEGACY_RUST.fullmatch(name)):
        return "_ZN" + "".join(f"{len(part)}{part}" for part in rust[1].split("::")) + "E"
    return name
