"""A file that holds only GPU code: PTX, a cubin, or fat binaries."""

import re
import struct

from sizeguard.formats.cuda import PTX_START
from sizeguard.formats.cuda.fatbin import Entry, Kind, read_section
from sizeguard.formats.layout import Layout, Region
from sizeguard.snapshot.model import GPU_FILE, ByteClass, Toolchain

_CUBIN_HEADER = struct.Struct("<4xB3xB27xI8xI")  # class, ABI version, and e_flags of either class
_ELFCLASS32, _FIRST_WIDE_ABI = 1, 8
_ARCH_SPECIFIC, _WIDE_ARCH_SPECIFIC = 0x800, 0x8
_RECORDED_OPTION = re.compile(rb"-arch sm_(\d{2,4})([af]) ")


def read(data: memoryview, *, tables: bool) -> Layout:
    """The host only hands such a file to the driver, so it has no symbols and nothing to strip."""
    decoded = None
    if tables:
        from sizeguard.formats.tables import SymbolEntries, Tables

        decoded = Tables(exports=SymbolEntries())
    return Layout(
        format="cuda",
        arch=GPU_FILE,
        kind="library",
        file_size=len(data),
        sections=[],
        regions=[Region(0, len(data), ByteClass.RODATA, "[GPU code]", 0)],
        stripped=True,
        stripped_size=len(data),
        allocated_size=0,
        text_size=0,
        export_count=0,
        dependencies=[],
        toolchain=Toolchain(),
        tables=decoded,
    )


def entries_of(data: memoryview) -> list[Entry]:
    """Raise ContentError for a fat binary that cannot be read."""
    if bytes(data[:4]) == b"\x7fELF":
        arch, kind = _cubin_arch(data), Kind.CUBIN
    elif ptx := PTX_START.match(data):
        arch, kind = f"compute_{ptx[1].decode()}", Kind.PTX
    else:
        return [entry for fat in read_section(data, 0, len(data)) for entry in fat.entries]
    return [Entry(arch, kind, 0, 0, len(data), range(len(data)), 0)]


def _cubin_arch(data: memoryview) -> str:
    """Since CUDA 13 the flags lack the suffix, which the assembler's recorded options have."""
    elf_class, abi, narrow_flags, flags = _CUBIN_HEADER.unpack_from(data)
    flags = narrow_flags if elf_class == _ELFCLASS32 else flags
    if abi < _FIRST_WIDE_ABI:
        return f"sm_{flags & 0xFF}" + "a" * bool(flags & _ARCH_SPECIFIC)
    number = flags >> 8 & 0xFF
    if (option := _RECORDED_OPTION.search(data)) and int(option[1]) == number:
        return f"sm_{number}{option[2].decode()}"
    return f"sm_{number}" + "a" * bool(flags & _WIDE_ARCH_SPECIFIC)
