"""What the header and the load commands say, decoded by lief into plain data."""

import struct
from typing import TYPE_CHECKING

from sizeguard.errors import damaged
from sizeguard.formats.layout import Dropped
from sizeguard.formats.macho.bounds import RELOCATION_SIZE, Bounds, check, has_file_bytes
from sizeguard.formats.records import text
from sizeguard.snapshot.model import BinaryKind, ByteClass, Toolchain

if TYPE_CHECKING:
    import lief

_ARCHES = {
    0x7: "x86",
    0xC: "arm",
    0x12: "ppc",
    0x1000007: "x86_64",
    0x100000C: "aarch64",
    0x1000012: "ppc64",
    0x200000C: "arm64_32",
}
# Subtypes that share a universal file with their base architecture.
_VARIANTS = {
    ("x86_64", 8): "x86_64h",
    ("aarch64", 2): "arm64e",
    ("arm", 6): "armv6",
    ("arm", 11): "armv7s",
    ("arm", 12): "armv7k",
}
_MH_OBJECT, _MH_EXECUTE, _MH_PRELOAD, _MH_DSYM = 1, 2, 5, 10
_MH_TWOLEVEL = 0x80
_KINDS: dict[int, BinaryKind] = {
    _MH_OBJECT: "object",
    _MH_EXECUTE: "executable",
    _MH_PRELOAD: "executable",
}
_COMPILERS = {1: "clang", 2: "swift"}
_LINKERS = {3: "ld", 4: "lld"}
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


class MachSection:
    def __init__(
        self, segment: "lief.MachO.SegmentCommand", section: "lief.MachO.Section", flags: int
    ) -> None:
        segment_name, name = _name(section, "segment_name"), _name(section)
        self.name = f"{segment_name},{name}"  # as "__TEXT,__text"
        self.kind = _section_class(segment_name, name, flags, segment.init_protection)
        self.loaded = segment_name != "__DWARF"
        self.address, self.size, self.offset = section.virtual_address, section.size, section.offset
        self.file_size = self.size if has_file_bytes(flags, self.offset, segment.file_size) else 0
        start, count = section.relocation_offset, section.numberof_relocations
        self.relocations = range(start, start + count * RELOCATION_SIZE)  # file offsets

    def content(self, data: memoryview) -> memoryview:
        return data[self.offset : self.offset + self.file_size]


class Image:
    """Raises ContentError if any extent lies outside the file."""

    def __init__(self, data: memoryview) -> None:
        bounds, header = check(data)
        import lief

        lief.logging.disable()
        parsed = lief.MachO.parse(header, lief.MachO.ParserConfig().quick)
        binary = parsed.at(0) if parsed else None
        if binary is None or len(binary.sections) != len(bounds.section_flags):
            raise damaged("its load commands cannot be decoded")
        self.data, self.bounds, self.dropped = data, bounds, Dropped()
        self.toolchain = _toolchain(binary, bounds)

        # lief's enumerations refuse values that are newer than it is, so these are read as numbers.
        cputype, cpusubtype, filetype = struct.unpack_from(bounds.prefix + "III", header, 4)
        arch = _ARCHES.get(cputype, f"cpu-{cputype:#x}")
        self.arch = _VARIANTS.get((arch, cpusubtype & 0xFFFFFF), arch)
        # If so, the lowest bit of a code address is a flag.
        self.has_thumb = arch == "arm" and bounds.pointer_size == 4
        self.kind = _KINDS.get(filetype, "library")
        self.debug_only: bool = filetype == _MH_DSYM
        self.two_level = bool(binary.header.flags & _MH_TWOLEVEL)  # each import names its library

        segments = list(binary.segments)
        self.segment_addresses = [segment.virtual_address for segment in segments]
        with_header = (s.virtual_address for s in segments if s.file_size and not s.file_offset)
        self.base = next(with_header, 0)
        placed = [(segment, section) for segment in segments for section in segment.sections]
        flagged = zip(placed, bounds.section_flags, strict=True)
        self.sections = [MachSection(*pair, flags) for pair, flags in flagged]

        types = lief.MachO.LoadCommand.TYPE
        dylibs = [(dylib.command, _name(dylib)) for dylib in binary.libraries]
        # By library ordinal, so with any repeats.
        self.libraries = [name for cmd, name in dylibs if cmd != types.ID_DYLIB]
        # All the exports of these count as its own.
        self.reexported = [name for cmd, name in dylibs if cmd == types.REEXPORT_DYLIB]
        self.install_name = next((name for cmd, name in dylibs if cmd == types.ID_DYLIB), None)

    def section(self, name: str) -> MachSection | None:
        return next((section for section in self.sections if section.name == name), None)


def _name(record: object, attribute: str = "name") -> str:
    """For a name that is not UTF-8, lief returns bytes in some places and raises in others."""
    try:
        name: str | bytes = getattr(record, attribute)
    except UnicodeDecodeError as error:
        name = error.object
    return name if isinstance(name, str) else text(name)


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


def _toolchain(binary: "lief.MachO.Binary", bounds: Bounds) -> Toolchain:
    uuid = binary.uuid

    def first(names: dict[int, str]) -> str | None:
        for tool, name in names.items():
            if packed := bounds.tool_versions.get(tool):
                version = f"{packed >> 16}.{packed >> 8 & 0xFF}.{packed & 0xFF}"
                return f"{name} {version.removesuffix('.0')}"
        return None

    return Toolchain(
        compiler=first(_COMPILERS),
        linker=first(_LINKERS),
        build_id=bytes(uuid.uuid).hex() if uuid else None,
        bits=8 * bounds.pointer_size,
        byte_order=bounds.order,
    )
