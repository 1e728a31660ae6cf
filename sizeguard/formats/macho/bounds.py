"""Checks that all that the load commands point at lies in the file, which lief does not do."""

import struct
from dataclasses import dataclass, field
from enum import Enum

from sizeguard.errors import damaged
from sizeguard.formats.macho import MAGICS
from sizeguard.formats.records import ByteOrder, c_string, extent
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


@dataclass(slots=True)
class Bounds:
    """A thin image whose extents all lie in the file."""

    data: memoryview
    order: ByteOrder
    pointer_size: int
    header_size: int = 0  # with the load commands
    section_flags: list[int] = field(default_factory=list)
    relocation_bytes: int = 0
    tool_versions: dict[int, int] = field(default_factory=dict)
    entry_offsets: list[int] = field(default_factory=list)  # from the header
    blobs: dict[Blob, range] = field(default_factory=dict)  # none is empty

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


_LC_REQ_DYLD = 0x80000000
_LC_SEGMENT, _LC_SYMTAB, _LC_DYSYMTAB, _LC_SEGMENT_64, _LC_BUILD_VERSION = 1, 2, 0xB, 0x19, 0x32
_LC_UUID, _LC_MAIN = 0x1B, 0x28
_DYLIB_COMMANDS = {0xC, 0xD, 0x18, 0x1F, 0x20, 0x23}
_DECODED_BY_LIEF = {_LC_SEGMENT, _LC_SEGMENT_64, _LC_UUID, *_DYLIB_COMMANDS}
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


def has_file_bytes(flags: int, offset: int, segment_file_size: int) -> bool:
    """Tell whether a section is stored. A dSYM keeps the size of sections whose bytes it drops."""
    return flags & 0xFF not in _ZEROFILL_TYPES and offset != 0 and segment_file_size != 0


def check(data: memoryview) -> tuple[Bounds, bytes]:
    """Return the image's tables, and a header for lief with only the commands that it decodes.

    Given the whole file, lief would copy it and build an object for each symbol.
    """
    magic = bytes(extent(data, 0, 4, "the Mach-O header"))
    if magic not in MAGICS:
        raise damaged("it has no Mach-O header")
    bounds = Bounds(data, *MAGICS[magic])
    header = bytearray(extent(data, 0, 24 + bounds.pointer_size, "the Mach-O header"))
    ncmds, sizeofcmds = struct.unpack_from(bounds.prefix + "II", header, 16)
    rest = extent(data, len(header), sizeofcmds, "the list of load commands")
    bounds.header_size = len(header) + sizeofcmds
    if ncmds == 0:
        raise damaged("it has no load commands")

    descriptive = []
    for _ in range(ncmds):
        if len(rest) < 8:
            raise damaged("its header counts more load commands than it has")
        cmd, cmdsize = struct.unpack_from(bounds.prefix + "II", rest)
        if not 8 <= cmdsize <= len(rest):
            raise damaged("a load command has an impossible size")
        command, rest = rest[:cmdsize], rest[cmdsize:]
        cmd &= ~_LC_REQ_DYLD
        _check_command(bounds, cmd, command)
        if cmd in _DECODED_BY_LIEF:
            descriptive.append(command)
    if len(rest) >= 8 and any(rest):
        raise damaged("its header counts fewer load commands than it has")
    _check_disjoint(bounds)
    commands = b"".join(descriptive)
    struct.pack_into(bounds.prefix + "II", header, 16, len(descriptive), len(commands))
    return bounds, bytes(header) + commands


def _check_command(bounds: Bounds, cmd: int, command: memoryview) -> None:
    if cmd in _BLOBS:
        _add_blobs(bounds, cmd, command)
    elif cmd in (_LC_SEGMENT, _LC_SEGMENT_64):
        if (cmd == _LC_SEGMENT_64) != (bounds.pointer_size == 8):
            raise damaged("it mixes 32-bit and 64-bit headers")
        _check_segment(bounds, command)
    elif cmd in _DYLIB_COMMANDS:
        (name_offset,) = _fields(bounds, "8xI12x", command)
        if name_offset < 24 or 0 not in command[name_offset:]:
            raise damaged("a library's name lies outside its load command")
    elif cmd == _LC_BUILD_VERSION:
        (ntools,) = _fields(bounds, "20xI", command)
        if 24 + 8 * ntools > len(command):
            raise damaged("its build version counts more tools than it lists")
        # lief prints a warning for a tool that it does not know.
        bounds.tool_versions |= struct.iter_unpack(bounds.prefix + "II", command[24:][: 8 * ntools])
    elif cmd == _LC_MAIN and len(command) >= 16:
        bounds.entry_offsets += _fields(bounds, "8xQ", command)
    elif cmd == _LC_UUID:
        _fields(bounds, "24x", command)


def _fields(bounds: Bounds, layout: str, command: memoryview) -> tuple[int, ...]:
    if struct.calcsize(bounds.prefix + layout) > len(command):
        raise damaged("a load command is too short for its kind")
    return struct.unpack_from(bounds.prefix + layout, command)


def _add_blobs(bounds: Bounds, cmd: int, command: memoryview) -> None:
    blobs = _BLOBS[cmd]
    skipped = 32 if cmd == _LC_DYSYMTAB else 8
    pairs = _fields(bounds, f"{skipped}x{2 * len(blobs)}I", command)
    for blob, offset, count in zip(blobs, pairs[::2], pairs[1::2], strict=True):
        # The entries of these two end with an address as well.
        address_size = bounds.pointer_size if blob in (Blob.SYMBOLS, Blob.MODULES) else 0
        if size := count * (blob.entry_size + address_size):
            extent(bounds.data, offset, size, blob.title)
            bounds.blobs[blob] = range(offset, offset + size)


def _check_segment(bounds: Bounds, command: memoryview) -> None:
    wide = bounds.pointer_size == 8
    segment = "40xQQ8xI4x" if wide else "32xII8xI4x"
    section = struct.Struct(bounds.prefix + ("40xQI4xIII12x" if wide else "36xII4xIII8x"))
    fileoff, filesize, nsects = _fields(bounds, segment, command)
    if filesize:
        name = c_string(command, 8, 16)
        extent(bounds.data, fileoff, filesize, f"segment {name}" if name else "the segment")
    table = command[struct.calcsize("<" + segment) :][: nsects * section.size]
    if len(table) < nsects * section.size:
        raise damaged("a segment counts more sections than it lists")
    for row, (size, offset, reloff, nreloc, flags) in enumerate(section.iter_unpack(table)):
        bounds.section_flags.append(flags)
        what = f"section {c_string(table, row * section.size, 16)}"
        if size and has_file_bytes(flags, offset, filesize):
            extent(bounds.data, offset, size, what)
        if nreloc:
            extent(bounds.data, reloff, nreloc * RELOCATION_SIZE, f"the relocations of {what}")
            # Else a small file could have one table decoded a million times.
            bounds.relocation_bytes += nreloc * RELOCATION_SIZE
            if bounds.relocation_bytes > len(bounds.data):
                raise damaged("the relocations of its sections overlap")


def _check_disjoint(bounds: Bounds) -> None:
    taken = bounds.header_size
    for blob, place in sorted(bounds.blobs.items(), key=lambda item: item[1].start):
        if place.start < taken:
            raise damaged(f"{blob.title} overlaps another table")
        taken = place.stop
