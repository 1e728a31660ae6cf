"""Names and address ranges of compile units. Only the top DIE of each is decoded."""

import posixpath
from collections.abc import Iterable, Iterator
from inspect import signature
from io import BytesIO
from typing import Any

from elftools.common.utils import struct_parse
from elftools.dwarf.abbrevtable import AbbrevDecl
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.ranges import BaseAddressEntry

from sizeguard.errors import damaged
from sizeguard.formats.library_paths import library_of_source
from sizeguard.formats.records import text, uleb128
from sizeguard.formats.tables import CompileUnits
from sizeguard.snapshot.model import Toolchain

_UNIT_TAGS = ("DW_TAG_compile_unit", "DW_TAG_skeleton_unit")
_NAME_ATTRIBUTES = ("DW_AT_name", "DW_AT_dwo_name", "DW_AT_GNU_dwo_name")
_DW_FORM_IMPLICIT_CONST = 0x21
_TOMBSTONES = (0, 1)  # where linkers point the ranges of code that they dropped


def decode(contents: dict[str, bytes], base: int, toolchain: Toolchain) -> CompileUnits:
    """`contents` has .debug_info under "info". Addresses are counted from `base`."""
    try:
        found = list(_units(_Dwarf(contents, toolchain)))
    except MemoryError:
        raise
    except Exception as error:  # on bad bytes pyelftools raises anything, down to failed asserts
        raise damaged(f"its DWARF cannot be decoded ({error!r})") from error
    names = sorted({name for name, _, _ in found})
    index_of = {name: index for index, name in enumerate(names)}
    ranges = [
        (start - base, end - base, index_of[name])
        for name, _, extents in found
        for start, end in extents
        if start not in _TOMBSTONES and base <= start < end
    ]
    libraries: dict[str, str] = {}
    for name, path, _ in found:  # units of one name are one, so they have to agree
        library = library_of_source(path)
        libraries[name] = library if libraries.get(name, library) == library else ""
    return CompileUnits(names, ranges, [libraries[name] for name in names], libraries_inferred=True)


def _units(dwarf: Any) -> Iterator[tuple[str, str, list[tuple[int, int]]]]:
    """Clang omits .debug_aranges and GCC does not, so one link may list only some units there."""
    listed: dict[int, list[tuple[int, int]]] = {}
    if aranges := dwarf.get_aranges():
        for entry in aranges.entries:
            extent = (entry.begin_addr, entry.begin_addr + entry.length)
            listed.setdefault(entry.info_offset, []).append(extent)
    for unit in dwarf.iter_CUs():
        top = unit.get_top_DIE()
        if top.tag in _UNIT_TAGS:
            extents = listed.get(unit.cu_offset) or list(_ranges(dwarf, unit, top))
            # The name is without the build directory, so that units pair between checkouts.
            name = _first_text(top, _NAME_ATTRIBUTES, "<nameless unit>")
            yield name, posixpath.join(_first_text(top, ["DW_AT_comp_dir"], ""), name), extents


def _first_text(top: Any, attributes: Iterable[str], otherwise: str) -> str:
    values = (top.attributes[name].value for name in attributes if name in top.attributes)
    return next((text(value) for value in values if isinstance(value, bytes)), otherwise)


def _ranges(dwarf: Any, unit: Any, top: Any) -> Iterator[tuple[int, int]]:
    low, high, ranges = (top.attributes.get(f"DW_AT_{n}") for n in ("low_pc", "high_pc", "ranges"))
    base = low.value if low else 0
    if ranges:
        dropped = False
        for entry in dwarf.range_lists().get_range_list_at_offset(ranges.value, unit):
            if isinstance(entry, BaseAddressEntry):
                base, dropped = entry.base_address, entry.base_address in _TOMBSTONES
            elif entry.is_absolute:
                yield entry.begin_offset, entry.end_offset
            elif not dropped:
                yield base + entry.begin_offset, base + entry.end_offset
    elif low and high:
        yield base, high.value if high.form.startswith("DW_FORM_addr") else base + high.value


class _Dwarf(DWARFInfo):
    """DWARF from plain sections, whichever format held them."""

    def __init__(self, contents: dict[str, bytes], toolchain: Toolchain) -> None:
        # Every section is a required argument, and releases of pyelftools add more of them.
        arguments: dict[str, Any] = dict.fromkeys(signature(DWARFInfo).parameters)
        arguments["config"] = DwarfConfig(
            toolchain.byte_order != "big", "", (toolchain.bits or 64) // 8
        )
        for key, content in contents.items():
            section = DebugSectionDescriptor(BytesIO(content), key, None, len(content), 0)
            arguments[f"debug_{key}_sec"] = section
        super().__init__(**arguments)
        self._abbreviations = contents["abbrev"]

    def get_abbrev_table(self, offset: int) -> Any:
        return _Abbreviations(self._abbreviations, offset, self.structs)


class _Abbreviations:
    """Decodes only the entry asked for: a unit has hundreds, and its top DIE needs one."""

    def __init__(self, section: bytes, offset: int, structs: Any) -> None:
        self._section, self._offset, self._structs = section, offset, structs

    def get_abbrev(self, wanted: int) -> AbbrevDecl:
        section = self._section
        code, position = uleb128(section, self._offset)
        while code != wanted:
            if not code:
                raise ValueError(f"abbreviation {wanted} does not exist")
            position = uleb128(section, position)[1] + 1  # past the tag and the children flag
            attribute = form = -1
            while attribute or form:
                attribute, position = uleb128(section, position)
                form, position = uleb128(section, position)
                if form == _DW_FORM_IMPLICIT_CONST:
                    position = uleb128(section, position)[1]
            code, position = uleb128(section, position)
        declaration = self._structs.Dwarf_abbrev_declaration
        return AbbrevDecl(code, struct_parse(declaration, BytesIO(section), position))
