"""The load commands of an image, checked so that all that they point at lies in the file."""

import struct
from enum import Enum
from typing import NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.macho import MAGICS
from sizeguard.formats.records import c_string, extent
from sizeguard.snapshot.model import ByteClass


class Blob(Enum):
    """A table that a load command points at: its name in an error, class, and size of an entry.

    The symbol table, its strings and chained fixups hold other classes too, and are split.
    """

    SYMBOLS = "the symbol table", ByteClass.STATIC_SYMBOLS, 8
    STRINGS = "the string table", ByteClass.STATIC_SYMBOLS
    INDIRECT_SYMBOLS = "the indirect symbol table", ByteClass.LINKAGE, 4
    CONTENTS = "the table of contents", ByteClass.DYNAMIC_SYMBOLS, 8
    MODULES = "the module table", ByteClass.LINKAGE, 48
    REFERENCES = "the table of external references", ByteClass.LINKAGE, 4
    EXTERNAL_RELOCATIONS = "the table of external relocations", ByteClass.RELOCATIONS, 8
    LOCAL_RELOCATIONS = "the table of local relocations", ByteClass.RELOCATIONS, 8
    TWO_LEVEL_HINTS = "the table of two-level hints", ByteClass.LINKAGE, 4
    REBASE = "the rebase table", ByteClass.RELOCATIONS
    BIND = "the bind table", ByteClass.LINKAGE
    WEAK_BIND = "the weak bind table", ByteClass.LINKAGE
    LAZY_BIND = "the lazy bind table", ByteClass.LINKAGE
    EXPORT_TRIE = "the export trie", ByteClass.DYNAMIC_SYMBOLS
    CHAINED_FIXUPS = "the table of chained fixups", ByteClass.RELOCATIONS
    SPLIT_INFO = "the segment split table", ByteClass.RELOCATIONS
    FUNCTION_STARTS = "the table of function starts", ByteClass.UNWIND
    DATA_IN_CODE = "the data-in-code table", ByteClass.OTHER
    OPTIMIZATION_HINTS = "the table of optimization hints", ByteClass.RELOCATIONS
    SIGNING_REQUIREMENTS = "the table of signing requirements", ByteClass.RESOURCES
    SIGNATURE = "the code signature", ByteClass.RESOURCES

    def __init__(self, title: str, kind: ByteClass, entry_size: int = 1) -> None:
        self.title, self.kind, self.entry_size = title, kind, entry_size


class MachSection(NamedTuple):
    name: str  # as "__TEXT,__text"
    kind: ByteClass
    loaded: bool
    address: int
    size: int
    offset: int
    file_size: int
    relocations: range  # file offsets

    def content(self, data: memoryview) -> memoryview:
        return data[self.offset : self.offset + self.file_size]


class Segment(NamedTuple):
    name: str
    address: int
    size: int
    place: range  # file offsets
    section_count: int
    command_at: int


_LC_REQ_DYLD = 0x80000000
_LC_SEGMENT, _LC_SYMTAB, _LC_DYSYMTAB, _LC_SEGMENT_64, _LC_BUILD_VERSION = 1, 2, 0xB, 0x19, 0x32
_LC_UUID, _LC_MAIN = 0x1B, 0x28
_DYLIB_COMMANDS = {0xC, 0xD, 0x18, 0x1F, 0x20, 0x23}
# By command: the tables that its pairs of offset and count stand for.
_BLOBS = {
    _LC_SYMTAB: [Blob.SYMBOLS, Blob.STRINGS],
    _LC_DYSYMTAB: [
        Blob.CONTENTS,
        Blob.MODULES,
        Blob.REFERENCES,
        Blob.INDIRECT_SYMBOLS,
        Blob.EXTERNAL_RELOCATIONS,
        Blob.LOCAL_RELOCATIONS,
    ],
    0x16: [Blob.TWO_LEVEL_HINTS],
    0x1D: [Blob.SIGNATURE],
    0x1E: [Blob.SPLIT_INFO],
    0x22: [Blob.REBASE, Blob.BIND, Blob.WEAK_BIND, Blob.LAZY_BIND, Blob.EXPORT_TRIE],
    0x26: [Blob.FUNCTION_STARTS],
    0x29: [Blob.DATA_IN_CODE],
    0x2B: [Blob.SIGNING_REQUIREMENTS],
    0x2E: [Blob.OPTIMIZATION_HINTS],
    0x33: [Blob.EXPORT_TRIE],
    0x34: [Blob.CHAINED_FIXUPS],
}
RELOCATION_SIZE = 8
_ZEROFILL_TYPES = {0x1, 0xC, 0x12}
_CLASS_BY_NAME = {
    "__unwind_info": ByteClass.UNWIND,
    "__compact_unwind": ByteClass.UNWIND,
    "__eh_frame": ByteClass.UNWIND,
    "__gcc_except_tab": ByteClass.UNWIND,
    "__stub_helper": ByteClass.LINKAGE,
    "__objc_stubs": ByteClass.LINKAGE,
    "__got": ByteClass.LINKAGE,
    "__auth_got": ByteClass.LINKAGE,
    "__chain_starts": ByteClass.RELOCATIONS,
    "__info_plist": ByteClass.RESOURCES,
}
# Non-lazy, lazy, lazy-dylib and thread-local symbol pointers, and symbol stubs.
_LINKAGE_TYPES = {0x6, 0x7, 0x10, 0x14, 0x8}
_S_ATTR_INSTRUCTIONS = 0x80000400
_S_ATTR_DEBUG = 0x02000000
_VM_PROT_WRITE = 2


class Commands:
    """Of a thin image. Raises ContentError if any extent lies outside the file."""

    def __init__(self, data: memoryview) -> None:
        magic = bytes(extent(data, 0, 4, "the Mach-O header"))
        if magic not in MAGICS:
            raise damaged("it has no Mach-O header")
        self.data, (self.order, self.pointer_size) = data, MAGICS[magic]
        self.base = 0  # the address of the header
        self.commands: list[tuple[int, range]] = []  # each one's kind and file offsets
        self.segments: list[Segment] = []
        self.sections: list[MachSection] = []
        self.dylibs: list[tuple[int, str]] = []  # each command, with its library
        self.uuid: str | None = None
        self.tool_versions: dict[int, int] = {}
        self.entry_offsets: list[int] = []  # from the header
        self.blobs: dict[Blob, range] = {}  # none is empty
        self.blob_fields: list[tuple[Blob, int]] = []  # where each offset and count is stored
        self._relocation_bytes = 0
        header = extent(data, 0, 24 + self.pointer_size, "the Mach-O header")
        ncmds, sizeofcmds = struct.unpack_from(self.prefix + "II", header, 16)
        rest = extent(data, len(header), sizeofcmds, "the list of load commands")
        self.header_size = len(header) + sizeofcmds
        if ncmds == 0:
            raise damaged("it has no load commands")

        for _ in range(ncmds):
            if len(rest) < 8:
                raise damaged("its header counts more load commands than it has")
            cmd, cmdsize = struct.unpack_from(self.prefix + "II", rest)
            if not 8 <= cmdsize <= len(rest):
                raise damaged("a load command has an impossible size")
            at = self.header_size - len(rest)
            command, rest = rest[:cmdsize], rest[cmdsize:]
            self.commands.append((cmd & ~_LC_REQ_DYLD, range(at, at + cmdsize)))
            self._add_command(cmd & ~_LC_REQ_DYLD, command, at)
        if len(rest) >= 8 and any(rest):
            raise damaged("its header counts fewer load commands than it has")
        self._check_disjoint()

    @property
    def prefix(self) -> str:
        """The byte order, for `struct`."""
        return "<" if self.order == "little" else ">"

    @property
    def nlist_size(self) -> int:
        return 8 + self.pointer_size

    def blob(self, which: Blob) -> memoryview:
        """Return its bytes, or none if the image lacks it."""
        place = self.blobs.get(which, range(0))
        return self.data[place.start : place.stop]

    def _add_command(self, cmd: int, command: memoryview, at: int) -> None:
        if cmd in _BLOBS:
            self._add_blobs(cmd, command, at)
        elif cmd in (_LC_SEGMENT, _LC_SEGMENT_64):
            if (cmd == _LC_SEGMENT_64) != (self.pointer_size == 8):
                raise damaged("it mixes 32-bit and 64-bit headers")
            self._add_segment(command, at)
        elif cmd in _DYLIB_COMMANDS:
            (name_offset,) = self._fields("8xI12x", command)
            if name_offset < 24 or 0 not in command[name_offset:]:
                raise damaged("a library's name lies outside its load command")
            self.dylibs.append((cmd, c_string(command, name_offset, len(command))))
        elif cmd == _LC_BUILD_VERSION:
            (ntools,) = self._fields("20xI", command)
            if 24 + 8 * ntools > len(command):
                raise damaged("its build version counts more tools than it lists")
            self.tool_versions |= struct.iter_unpack(self.prefix + "II", command[24:][: 8 * ntools])
        elif cmd == _LC_MAIN and len(command) >= 16:
            self.entry_offsets += self._fields("8xQ", command)
        elif cmd == _LC_UUID:
            self._fields("24x", command)
            self.uuid = self.uuid or command[8:24].hex()

    def _fields(self, layout: str, command: memoryview) -> tuple[int, ...]:
        if struct.calcsize(self.prefix + layout) > len(command):
            raise damaged("a load command is too short for its kind")
        return struct.unpack_from(self.prefix + layout, command)

    def _add_blobs(self, cmd: int, command: memoryview, at: int) -> None:
        blobs = _BLOBS[cmd]
        skipped = 32 if cmd == _LC_DYSYMTAB else 8
        pairs = self._fields(f"{skipped}x{2 * len(blobs)}I", command)
        self.blob_fields += [(blob, at + skipped + 8 * row) for row, blob in enumerate(blobs)]
        for blob, offset, count in zip(blobs, pairs[::2], pairs[1::2], strict=True):
            # The entries of these two end with an address as well.
            address_size = self.pointer_size if blob in (Blob.SYMBOLS, Blob.MODULES) else 0
            if size := count * (blob.entry_size + address_size):
                extent(self.data, offset, size, blob.title)
                self.blobs[blob] = range(offset, offset + size)

    def _add_segment(self, command: memoryview, command_at: int) -> None:
        wide = self.pointer_size == 8
        layout = "24x4Q4xII4x" if wide else "24x4I4xII4x"
        section = struct.Struct(self.prefix + ("32xQQI4xIII12x" if wide else "32xIII4xIII8x"))
        vmaddr, vmsize, fileoff, filesize, initprot, nsects = self._fields(layout, command)
        name, in_file = c_string(command, 8, 16), range(fileoff, fileoff + filesize)
        self.segments.append(Segment(name, vmaddr, vmsize, in_file, nsects, command_at))
        if filesize:
            extent(self.data, fileoff, filesize, f"segment {name}" if name else "the segment")
            if not fileoff:
                self.base = vmaddr
        table = command[struct.calcsize("<" + layout) :][: nsects * section.size]
        if len(table) < nsects * section.size:
            raise damaged("a segment counts more sections than it lists")
        for row, entry in enumerate(section.iter_unpack(table)):
            address, size, offset, reloff, nreloc, flags = entry
            name, segment = (c_string(table, row * section.size + at, 16) for at in (0, 16))
            what = f"section {name}"
            # A dSYM keeps the size of sections whose bytes it drops.
            stored = size if flags & 0xFF not in _ZEROFILL_TYPES and offset and filesize else 0
            if stored:
                extent(self.data, offset, size, what)
            place = address, size, offset, stored, range(reloff, reloff + nreloc * RELOCATION_SIZE)
            kind = _section_class(segment, name, flags, initprot)
            self.sections.append(
                MachSection(f"{segment},{name}", kind, segment != "__DWARF", *place)
            )
            if nreloc:
                extent(self.data, reloff, nreloc * RELOCATION_SIZE, f"the relocations of {what}")
                # Else a small file could have one table decoded a million times.
                self._relocation_bytes += nreloc * RELOCATION_SIZE
                if self._relocation_bytes > len(self.data):
                    raise damaged("the relocations of its sections overlap")

    def _check_disjoint(self) -> None:
        taken = self.header_size
        for blob, place in sorted(self.blobs.items(), key=lambda item: item[1].start):
            if place.start < taken:
                raise damaged(f"{blob.title} overlaps another table")
            taken = place.stop


def _section_class(segment: str, name: str, flags: int, protection: int) -> ByteClass:
    if segment == "__DWARF":
        return ByteClass.DEBUG
    if name in _CLASS_BY_NAME:
        return _CLASS_BY_NAME[name]
    if flags & 0xFF in _LINKAGE_TYPES:
        return ByteClass.LINKAGE
    if flags & _S_ATTR_DEBUG:
        return ByteClass.DEBUG
    if flags & _S_ATTR_INSTRUCTIONS or name == "__text":
        return ByteClass.CODE
    # An object file has a single, writable segment, so there the name must tell.
    if segment == "__TEXT" or not protection & _VM_PROT_WRITE:
        return ByteClass.RODATA
    return ByteClass.DATA
