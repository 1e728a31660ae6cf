"""What the header and the load commands say, decoded by lief into plain data."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sizeguard.errors import damaged
from sizeguard.formats.layout import Dropped
from sizeguard.formats.macho.bounds import RELOCATION_SIZE, Bounds, check, has_file_bytes
from sizeguard.formats.macho.classes import section_class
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


@dataclass(frozen=True, slots=True)
class MachSection:
    name: str  # as "__TEXT,__text"
    kind: ByteClass
    address: int
    size: int
    offset: int
    file_size: int
    relocations: range  # file offsets

    @property
    def loaded(self) -> bool:
        return not self.name.startswith("__DWARF,")

    def content(self, data: memoryview) -> memoryview:
        return data[self.offset : self.offset + self.file_size]


@dataclass(frozen=True, slots=True)
class Image:
    bounds: Bounds
    arch: str
    kind: BinaryKind
    debug_only: bool
    two_level: bool  # each import names its library
    base: int  # the address of the header
    segment_addresses: list[int]
    sections: list[MachSection]
    libraries: list[str]  # by library ordinal, so with any repeats
    reexported: list[str]  # the libraries whose exports all count as its own
    install_name: str | None
    toolchain: Toolchain
    dropped: Dropped = field(default_factory=Dropped)

    @property
    def has_thumb(self) -> bool:
        """Tell whether the lowest bit of a code address is a flag."""
        return self.toolchain.bits == 32 and self.arch in ("arm", "armv6", "armv7s", "armv7k")

    def section(self, name: str) -> MachSection | None:
        return next((section for section in self.sections if section.name == name), None)


def open_image(data: memoryview) -> Image:
    """Decode the headers. Raise ContentError if any extent lies outside the file."""
    bounds, header = check(data)
    import lief

    lief.logging.disable()
    parsed = lief.MachO.parse(header, lief.MachO.ParserConfig().quick)
    binary = parsed.at(0) if parsed else None
    if binary is None or len(binary.sections) != len(bounds.section_flags):
        raise damaged("its load commands cannot be decoded")

    # lief's enumerations refuse values that are newer than it is, so these are read as numbers.
    cputype, cpusubtype, filetype = (
        int.from_bytes(header[at : at + 4], bounds.order) for at in (4, 8, 12)
    )
    arch = _ARCHES.get(cputype, f"cpu-{cputype:#x}")
    segments = list(binary.segments)
    placed = [(segment, section) for segment in segments for section in segment.sections]
    own_id = lief.MachO.LoadCommand.TYPE.ID_DYLIB
    reexport = lief.MachO.LoadCommand.TYPE.REEXPORT_DYLIB
    dylibs = [(dylib.command, _name(dylib)) for dylib in binary.libraries]
    return Image(
        bounds=bounds,
        arch=_VARIANTS.get((arch, cpusubtype & 0xFFFFFF), arch),
        kind=_KINDS.get(filetype, "library"),
        debug_only=filetype == _MH_DSYM,
        two_level=bool(binary.header.flags & _MH_TWOLEVEL),
        base=next((s.virtual_address for s in segments if s.file_size and not s.file_offset), 0),
        segment_addresses=[segment.virtual_address for segment in segments],
        sections=[
            _section(*pair, flags) for pair, flags in zip(placed, bounds.section_flags, strict=True)
        ],
        libraries=[name for command, name in dylibs if command != own_id],
        reexported=[name for command, name in dylibs if command == reexport],
        install_name=next((name for command, name in dylibs if command == own_id), None),
        toolchain=_toolchain(binary, bounds),
    )


def _name(record: object, attribute: str = "name") -> str:
    """For a name that is not UTF-8, lief returns bytes in some places and raises in others."""
    try:
        name: str | bytes = getattr(record, attribute)
    except UnicodeDecodeError as error:
        name = error.object
    return name if isinstance(name, str) else text(name)


def _section(
    segment: "lief.MachO.SegmentCommand", section: "lief.MachO.Section", flags: int
) -> MachSection:
    segment_name, name = _name(section, "segment_name"), _name(section)
    stored = has_file_bytes(flags, section.offset, segment.file_size)
    relocations_at = section.relocation_offset
    return MachSection(
        name=f"{segment_name},{name}",
        kind=section_class(segment_name, name, flags, segment.init_protection),
        address=section.virtual_address,
        size=section.size,
        offset=section.offset,
        file_size=section.size if stored else 0,
        relocations=range(
            relocations_at, relocations_at + section.numberof_relocations * RELOCATION_SIZE
        ),
    )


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
