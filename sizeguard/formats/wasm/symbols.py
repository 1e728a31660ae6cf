"""Names from the name section, and from the symbol table of an object."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.layout import Loss
from sizeguard.formats.wasm.cursor import Cursor
from sizeguard.formats.wasm.image import Image

_NAME_SECTION = "its name section"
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


def read_symbols(image: Image) -> list[Symbol] | None:
    """A symbol table names data too, so it is preferred. None if the name section is dropped."""
    if table := _subsection(image, "linking", _SYMBOL_TABLE):
        return list(_defined(table))
    read = partial(_names, image, _FUNCTION_NAMES)
    if (names := image.dropped.attempt(_NAME_SECTION, read, None, Loss.NAMES)) is None:
        return None
    return [symbol._replace(name=_restored(symbol.name)) for symbol in names]


def segment_names(image: Image) -> dict[int, str]:
    if not (info := _subsection(image, "linking", _SEGMENT_INFO)):
        names = image.dropped.attempt(_NAME_SECTION, partial(_names, image, _SEGMENT_NAMES), None)
        return {symbol.number: symbol.name for symbol in names or ()}
    return {n: (info.name(), info.number(), info.number())[0] for n in info.vector()}


def _subsection(image: Image, section: str, wanted: int) -> Cursor | None:
    if not (cursor := image.cursor(section, custom=True)):
        return None
    if section == "linking":
        cursor.number()  # its version
    return dict(cursor.subsections()).get(wanted)


def _names(image: Image, wanted: int) -> list[Symbol]:
    if not (cursor := _subsection(image, "name", wanted)):
        return []
    names = []
    for _ in cursor.vector():
        start, number, name = cursor.position, cursor.number(), cursor.name()
        names.append(Symbol(name, number, cursor.position - start))
    if cursor.position != cursor.end:
        raise damaged("a list of names is longer than its entries")
    return names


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
