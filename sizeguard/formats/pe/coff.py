"""The COFF header and section table that images and object files share, checked as they go."""

import struct
from base64 import b64decode
from dataclasses import dataclass

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.records import c_string, extent
from sizeguard.snapshot.model import ByteClass

_ARCHES = {
    0x014C: "x86",
    0x01C0: "arm",
    0x01C2: "arm",
    0x01C4: "arm",
    0x01F0: "ppc",
    0x0200: "ia64",
    0x5064: "riscv64",
    0x6264: "loongarch64",
    0x8664: "x86_64",
    0xA641: "arm64ec",
    0xA64E: "arm64x",
    0xAA64: "aarch64",
}
_HEADER = struct.Struct("<HH4xIIHH")
_BIGOBJ_HEADER = struct.Struct("<6xH4x16s16xIII")
_ANONYMOUS_SIGNATURE = b"\0\0\xff\xff"
_BIGOBJ_CLASS_ID = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_SECTION = struct.Struct("<8xIIIII4xH2xI")
_SCN_LNK_NRELOC_OVFL = 0x01000000
RELOCATION_SIZE = 10
_CLASS_BY_NAME = {
    ".pdata": ByteClass.UNWIND,
    ".xdata": ByteClass.UNWIND,
    ".sxdata": ByteClass.UNWIND,
    ".edata": ByteClass.DYNAMIC_SYMBOLS,
    ".idata": ByteClass.LINKAGE,
    ".didat": ByteClass.LINKAGE,
    ".drectve": ByteClass.LINKAGE,
    ".reloc": ByteClass.RELOCATIONS,
    ".rsrc": ByteClass.RESOURCES,
    ".symtab": ByteClass.STATIC_SYMBOLS,  # Go keeps the COFF symbol table in a section
}
# Stripping may cut a name to eight bytes.
EH_FRAME = ".eh_fram"
_UNWIND_PREFIXES = (EH_FRAME, ".gcc_exc", ".pdata.", ".xdata.")
DEBUG_PREFIXES = (".debug", ".zdebug", ".stab")
_SCN_CODE = 0x20000020  # CNT_CODE or MEM_EXECUTE
_SCN_MEM_WRITE = 0x80000000
SCN_NOT_LINKED = 0xA00  # LNK_INFO or LNK_REMOVE


@dataclass(frozen=True, slots=True)
class CoffSection:
    name: str
    kind: ByteClass
    flags: int
    address: int  # an RVA; in an object file, the file offset
    size: int  # in memory
    offset: int
    file_size: int  # in an image, rounded up to the file alignment
    relocations: range  # file offsets

    @property
    def used(self) -> int:
        """The bytes in the file that are not there only for alignment."""
        return min(self.size, self.file_size)


@dataclass(frozen=True, slots=True)
class Coff:
    """A file whose sections, relocations and symbols all lie in it."""

    data: memoryview
    arch: str
    characteristics: int
    optional_header: range  # file offsets, as are the other ranges
    header_size: int  # to the end of the section table
    sections: list[CoffSection]
    symbol_size: int
    symbols: range
    strings: range

    @property
    def text_size(self) -> int | None:
        """Null if there is code, but under another name. Objects have a `.text$name` each."""
        sizes = [s.size for s in self.sections if s.name.partition("$")[0] == ".text"]
        if not sizes and any(section.kind is ByteClass.CODE for section in self.sections):
            return None
        return sum(sizes)


def read_coff(data: memoryview, start: int) -> Coff:
    """Read the header at `start`, which is 0 in an object file."""
    if start == 0 and bytes(data[:4]) == _ANONYMOUS_SIGNATURE:
        if bytes(data[12:28]) != _BIGOBJ_CLASS_ID:
            raise ContentError(
                "holds no machine code: it is an import stub, or was compiled with /GL",
                "measure the DLL or executable that is linked from it",
            )
        header = extent(data, 0, _BIGOBJ_HEADER.size, "the COFF header")
        machine, _, count, symbols_at, symbol_count = _BIGOBJ_HEADER.unpack(header)
        optional_size, characteristics, symbol_size = 0, 0, 20
    else:
        header = extent(data, start, _HEADER.size, "the COFF header")
        fields = _HEADER.unpack(header)
        machine, count, symbols_at, symbol_count, optional_size, characteristics = fields
        symbol_size = 18
    table_at = start + len(header) + optional_size
    table = extent(data, table_at, count * _SECTION.size, "the section table")

    symbols = range(symbols_at, symbols_at + symbol_count * symbol_size) if symbols_at else range(0)
    strings = _string_table(data, symbols) if symbols_at else range(0)
    names = data[strings.start : strings.stop]
    sections = [
        _section(data, table[at : at + _SECTION.size], names, linked=start > 0)
        for at in range(0, len(table), _SECTION.size)
    ]
    # Else a small file could have one table decoded a million times.
    if sum(len(section.relocations) for section in sections) > len(data):
        raise damaged("the relocations of its sections overlap")
    return Coff(
        data=data,
        arch=_ARCHES.get(machine, f"machine-{machine:#x}"),
        characteristics=characteristics,
        optional_header=range(table_at - optional_size, table_at),
        header_size=table_at + len(table),
        sections=sections,
        symbol_size=symbol_size,
        symbols=symbols,
        strings=strings,
    )


def _string_table(data: memoryview, symbols: range) -> range:
    extent(data, symbols.start, len(symbols), "the symbol table")
    if not symbols and symbols.stop == len(data):
        return range(symbols.stop, symbols.stop)
    # The length counts its own four bytes, but some tools write 0 for an empty table.
    size = max(4, int.from_bytes(extent(data, symbols.stop, 4, "the string table"), "little"))
    extent(data, symbols.stop, size, "the string table")
    return range(symbols.stop, symbols.stop + size)


def _section(
    data: memoryview, record: memoryview, strings: memoryview, *, linked: bool
) -> CoffSection:
    virtual_size, rva, raw_size, offset, relocations_at, count, flags = _SECTION.unpack(record)
    name = _section_name(c_string(record, 0, 8), strings)
    file_size = raw_size if offset else 0
    if file_size:
        extent(data, offset, file_size, f"section {name}")
    relocations = range(0)
    if count and not linked:
        what = f"the relocations of section {name}"
        if flags & _SCN_LNK_NRELOC_OVFL and count == 0xFFFF:  # the first record has the real count
            count = int.from_bytes(extent(data, relocations_at, 4, what), "little")
        size = len(extent(data, relocations_at, count * RELOCATION_SIZE, what))
        relocations = range(relocations_at, relocations_at + size)
    return CoffSection(
        name=name,
        kind=section_class(name, flags),
        flags=flags,
        address=rva if linked else offset,
        size=(virtual_size or raw_size) if linked else raw_size,
        offset=offset,
        file_size=file_size,
        relocations=relocations,
    )


def _section_name(short: str, strings: memoryview) -> str:
    """A name of over eight bytes is "/" and its offset in the string table, or "//" and base64."""
    if not strings or not short.startswith("/"):
        return short
    if short.startswith("//"):
        offset = int.from_bytes(b64decode(short[2:].rjust(8, "A")), "big")
    elif short[1:].isdecimal():
        offset = int(short[1:])
    else:
        return short
    if offset >= len(strings):
        raise damaged("a section's name lies outside the string table")
    return c_string(strings, offset)


def section_class(name: str, flags: int) -> ByteClass:
    """Apart from the data directories that lie in it."""
    group = name.partition("$")[0]
    if group in _CLASS_BY_NAME:
        return _CLASS_BY_NAME[group]
    if name.startswith((*DEBUG_PREFIXES, ".gnu_deb")):
        return ByteClass.DEBUG
    if name.startswith(_UNWIND_PREFIXES):
        return ByteClass.UNWIND
    if flags & SCN_NOT_LINKED:
        return ByteClass.OTHER
    if flags & _SCN_CODE:
        return ByteClass.CODE
    return ByteClass.DATA if flags & _SCN_MEM_WRITE else ByteClass.RODATA
