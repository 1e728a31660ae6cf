"""What the header and the load commands say of an image."""

import struct

from sizeguard.formats.layout import Dropped
from sizeguard.formats.macho.commands import Commands, MachSection
from sizeguard.snapshot.model import BinaryKind, Toolchain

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
_LC_ID_DYLIB, _LC_REEXPORT_DYLIB = 0xD, 0x1F
_KINDS: dict[int, BinaryKind] = {
    _MH_OBJECT: "object",
    _MH_EXECUTE: "executable",
    _MH_PRELOAD: "executable",
}
_COMPILERS = {1: "clang", 2: "swift"}
_LINKERS = {3: "ld", 4: "lld"}


class Image(Commands):
    def __init__(self, data: memoryview) -> None:
        super().__init__(data)
        self.dropped, self.toolchain = Dropped(), _toolchain(self)

        cputype, cpusubtype, filetype, flags = struct.unpack_from(self.prefix + "4x3I8xI", data)
        arch = _ARCHES.get(cputype, f"cpu-{cputype:#x}")
        self.arch = _VARIANTS.get((arch, cpusubtype & 0xFFFFFF), arch)
        # If so, the lowest bit of a code address is a flag.
        self.has_thumb = arch == "arm" and self.pointer_size == 4
        self.kind = _KINDS.get(filetype, "library")
        self.debug_only: bool = filetype == _MH_DSYM
        self.two_level = bool(flags & _MH_TWOLEVEL)  # each import names its library

        # By library ordinal, so with any repeats.
        self.libraries = [name for cmd, name in self.dylibs if cmd != _LC_ID_DYLIB]
        # All the exports of these count as its own.
        self.reexported = [name for cmd, name in self.dylibs if cmd == _LC_REEXPORT_DYLIB]
        self.install_name = next((name for cmd, name in self.dylibs if cmd == _LC_ID_DYLIB), None)

    def section(self, name: str) -> MachSection | None:
        return next((section for section in self.sections if section.name == name), None)


def _toolchain(commands: Commands) -> Toolchain:
    def first(names: dict[int, str]) -> str | None:
        for tool, name in names.items():
            if packed := commands.tool_versions.get(tool):
                version = f"{packed >> 16}.{packed >> 8 & 0xFF}.{packed & 0xFF}"
                return f"{name} {version.removesuffix('.0')}"
        return None

    return Toolchain(
        compiler=first(_COMPILERS),
        linker=first(_LINKERS),
        build_id=commands.uuid,
        bits=8 * commands.pointer_size,
        byte_order=commands.order,
    )
