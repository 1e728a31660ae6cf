"""The COFF header and section table that images and object files share, checked as they go."""

import struct
from base64 import b64decode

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


class CoffSection:
    def __init__(
        self, data: memoryview, record: memoryview, strings: memoryview, *, linked: bool
    ) -> None:
        virtual_size, rva, raw_size, offset, relocations_at, count, flags = _SECTION.unpack(record)
        self.record = record
        self.name = _section_name(c_string(record, 0, 8), strings)
        self.kind = section_class(self.name, flags)
        self.flags: int = flags
        self.offset: int = offset
        self.address: int = rva if linked else offset  # an object file has no RVAs
        self.size: int = (virtual_size or raw_size) if linked else raw_size  # in memory
        self.file_size: int = raw_size if offset else 0  # in an image, rounded up for alignment
        self.used = min(self.size, self.file_size)  # the bytes in the file without that alignment
        if self.file_size:
            extent(data, offset, self.file_size, f"section {self.name}")
        self.content = data[offset : offset + self.used]
        self.relocations = range(0)  # file offsets
        if count and not linked:
            what = f"the relocations of section {self.name}"
            if flags & _SCN_LNK_NRELOC_OVFL and count == 0xFFFF:  # the first record has the count
                count = int.from_bytes(extent(data, relocations_at, 4, what), "little")
            size = len(extent(data, relocations_at, count * RELOCATION_SIZE, what))
            self.relocations = range(relocations_at, relocations_at + size)


class Coff:
    """A file whose sections, relocations and symbols all lie in it. Ranges are of file offsets."""

    def __init__(self, data: memoryview, start: int) -> None:
        """Read the header at `start`, which is 0 in an object file."""
        if start == 0 and bytes(data[:4]) == _ANONYMOUS_SIGNATURE:
            if bytes(data[12:28]) != _BIGOBJ_CLASS_ID:
                raise ContentError(
                    "holds no machine code: it is an import stub, or was compiled with /GL",
                    "measure the DLL or executable that is linked from it",
                )
            header = extent(data, 0, _BIGOBJ_HEADER.size, "the COFF header")
            machine, _, count, symbols_at, symbol_count = _BIGOBJ_HEADER.unpack(header)
            optional_size, self.characteristics, self.symbol_size = 0, 0, 20
        else:
            header = extent(data, start, _HEADER.size, "the COFF header")
            fields = _HEADER.unpack(header)
            machine, count, symbols_at, symbol_count, optional_size, self.characteristics = fields
            self.symbol_size = 18
        self.data, self.arch = data, _ARCHES.get(machine, f"machine-{machine:#x}")
        self.optional_header = range(start + len(header), start + len(header) + optional_size)
        table = extent(data, self.optional_header.stop, count * _SECTION.size, "the section table")
        self.header_size = self.optional_header.stop + len(table)
        self.symbols = self.strings = range(0)
        if symbols_at:
            self.symbols = range(symbols_at, symbols_at + symbol_count * self.symbol_size)
            self.strings = _string_table(data, self.symbols)
        names = data[self.strings.start : self.strings.stop]
        self.sections = [
            CoffSection(data, table[at : at + _SECTION.size], names, linked=start > 0)
            for at in range(0, len(table), _SECTION.size)
        ]
        # Else a small file could have one table decoded a million times.
        if sum(len(section.relocations) for section in self.sections) > len(data):
            raise damaged("the relocations of its sections overlap")

    @property
    def text_size(self) -> int | None:
        """Null if there is code, but under another name. Objects have a `.text$name` each."""
        sizes = [s.size for s in self.sections if s.name.partition("$")[0] == ".text"]
        if not sizes and any(section.kind is ByteClass.CODE for section in self.sections):
            return None
        return sum(sizes)


def _string_table(data: memoryview, symbols: range) -> range:
    extent(data, symbols.start, len(symbols), "the symbol table")
    if not symbols and symbols.stop == len(data):
        return range(symbols.stop, symbols.stop)
    # The length counts its own four bytes, but some tools write 0 for an empty table.
    size = max(4, int.from_bytes(extent(data, symbols.stop, 4, "the string table"), "little"))
    extent(data, symbols.stop, size, "the string table")
    return range(symbols.stop, symbols.stop + size)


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
