"""The header of each unit of .debug_line: how its program is encoded, and its source files."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.dwarf.fields import Fields, Sections, units_of
from sizeguard.formats.records import ByteOrder

_DW_LNCT_PATH, _DW_LNCT_DIRECTORY_INDEX = 1, 2
_DW_AT_STMT_LIST, _DW_AT_COMP_DIR = 0x10, 0x1B
_MOST_ATTRIBUTES = 64  # of a unit's top entry, which has about ten
# A code, a tag, whether it has children, and the attributes.
_ABBREVIATION = re.compile(rb"(?s)([\x80-\xff]*+[\1-\x7f])[\x80-\xff]*+..([^\0]*+)\0\0")
_TABLE = re.compile(rb"(?s)(?:[\x80-\xff]*+[\1-\x7f][\x80-\xff]*+..[^\0]*+\0\0)*")
_ROOT = re.compile(r"(?:[A-Za-z]:)?[/\\]")


class Encoding(NamedTuple):
    minimum_instruction_length: int
    line_base: int
    line_range: int
    standard_opcode_lengths: bytes  # from opcode 1; the special opcodes follow


class LineUnit(NamedTuple):
    encoding: Encoding
    program: memoryview
    build_folder: str  # what relative paths start from; "" if it is not known
    folders: list[str]
    files: dict[int, tuple[int, str]]  # by the program's number for it: its folder and its name

    def path_of(self, number: int) -> str:
        folder, name = self.files.get(number, (len(self.folders), ""))
        if folder >= len(self.folders):
            raise damaged("its line table refers to a file or folder that it does not list")
        path = ""
        for part in filter(None, (self.build_folder, self.folders[folder], name)):
            path = part if _ROOT.match(part) or not path else f"{path}/{part}"
        return posixpath.normpath(path.replace("\\", "/"))


def line_units(sections: Sections, order: ByteOrder) -> Iterator[LineUnit]:
    build_folders = cache(partial(_build_folders, sections, order))
    for offset, fields in units_of(sections, "line", order):
        version = fields.number(2)
        if not 2 <= version <= 5:
            raise damaged(f"its line table has version {version}, and DWARF has 2 to 5")
        if version == 5:
            fields.address_size = fields.take(2)[0]
        header = Fields(sections, fields.take(fields.offset()), order, fields.offset_size)
        encoding, program = _encoding(header, version), fields.data[fields.at :]
        if not program:
            continue
        if version == 5:
            build_folder, *folders = [name for _, name in _entries(header)] or [""]
            files = dict(enumerate(_entries(header)))
        else:
            build_folder, folders = build_folders().get(offset, ""), [*iter(header.string, "")]
            files = dict(enumerate(_older_files(header), 1))
        yield LineUnit(encoding, program, build_folder, ["", *folders], files)


def _encoding(header: Fields, version: int) -> Encoding:
    minimum_instruction_length = header.number(1)
    header.take(2 if version >= 4 else 1)  # operations in an instruction, and default_is_stmt
    line_base = header.number(1, signed=True)
    line_range, opcode_base = header.take(2)
    if not (line_range and opcode_base):
        raise damaged("its line table has a line range or an opcode base of 0")
    lengths = bytes(header.take(opcode_base - 1))
    return Encoding(minimum_instruction_length, line_base, line_range, lengths)


def _older_files(header: Fields) -> Iterator[tuple[int, str]]:
    while name := header.string():
        folder, _time, _size = header.varying(), header.varying(), header.varying()
        yield folder, name


def _entries(header: Fields) -> Iterator[tuple[int, str]]:
    """DWARF 5's list of folders or of files: the folder and the name of each."""
    layout = [(header.varying(), header.varying()) for _ in range(header.number(1))]
    for _ in range(header.varying()):
        values = {content: header.value(form) for content, form in layout}
        folder, name = values.get(_DW_LNCT_DIRECTORY_INDEX, 0), values.get(_DW_LNCT_PATH)
        if not (isinstance(folder, int) and isinstance(name, str)):
            raise damaged("its line table lists a file without a name")
        yield folder, name


def _build_folders(sections: Sections, order: ByteOrder) -> dict[int, str]:
    """By the offset of a line table. Before DWARF 5, only the compile unit has its folder."""
    abbreviations, folders = _Abbreviations(sections.get("abbrev", b"")), {}
    for _, unit in units_of(sections, "info", order):
        if unit.number(2) >= 5:
            continue
        table, unit.address_size = unit.offset(), unit.number(1)
        layout = abbreviations.attributes(table, unit.varying())
        top = {name: unit.value(form) for name, form in islice(layout, _MOST_ATTRIBUTES)}
        offset, folder = top.get(_DW_AT_STMT_LIST), top.get(_DW_AT_COMP_DIR)
        if isinstance(offset, int) and isinstance(folder, str):
            folders[offset] = folder
    return folders


class _Abbreviations:
    """Those of DWARF 2 to 4, where no name or form of an attribute has a zero byte."""

    def __init__(self, section: bytes | memoryview) -> None:
        self._section, self._unread = section, 2 * len(section)
        self._tables: dict[int, dict[bytes, bytes]] = {}

    def attributes(self, table: int, code: int) -> Iterator[tuple[int, int]]:
        """The name and form of each."""
        if table not in self._tables:
            found = _TABLE.match(self._section, min(table, len(self._section)))
            entries = found[0] if found else b""
            self._unread -= len(entries)
            if self._unread < 0:
                raise damaged("the abbreviations of its DWARF overlap")
            self._tables[table] = dict(_ABBREVIATION.findall(entries))
        listed = self._tables[table].get(_as_uleb128(code), b"")
        fields = Fields({}, memoryview(listed), "little")
        while fields.at < len(listed):
            yield fields.varying(), fields.varying()


def _as_uleb128(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + _as_uleb128(rest) if rest else bytes([number])
