"""What a PE image records about the tools that built it."""

import re
from uuid import UUID

from sizeguard.formats.pe.directories import DebugRecord
from sizeguard.formats.pe.image import Image
from sizeguard.formats.records import text
from sizeguard.snapshot.model import Toolchain

_CODEVIEW = 2
# Product ids in the Rich header, the same since Visual Studio 2015.
_RICH_LINKER = 0x102
_RICH_COMPILERS = range(0x104, 0x10F)
_GNU_LD_MAJOR = 2
# Each object's ident goes to .rdata$zzz, which sorts last in .rdata.
_GCC_IDENT = re.compile(rb"GCC: [ -~]+")
_IDENT_WINDOW = 64 << 10


def read_toolchain(image: Image, debug: list[DebugRecord]) -> Toolchain:
    major, minor = image.linker_version
    compiler = linker = None
    if image.rich_entries:
        build = dict(image.rich_entries).get(_RICH_LINKER)
        linker = f"MSVC link {major}.{minor:02}" + (f".{build}" if build else "")
        # Objects of other builds come from libraries: every Rust DLL has some, from the C runtime.
        if any(tool in _RICH_COMPILERS and built == build for tool, built in image.rich_entries):
            compiler = f"MSVC 19.{minor:02}.{build}"
    else:
        compiler = _gcc_ident(image)
        if major:
            linker = f"{'GNU ld' if major == _GNU_LD_MAJOR else 'linker'} {major}.{minor}"
    return Toolchain(compiler, linker, _build_id(debug), 8 * image.pointer_size, "little")


def _gcc_ident(image: Image) -> str | None:
    for section in image.stored:
        if section.name == ".rdata":
            tail = image.view(section.address, section.used, section.name)[-_IDENT_WINDOW:]
            if idents := dict.fromkeys(_GCC_IDENT.findall(tail)):
                return "; ".join(map(text, idents))
    return None


def _build_id(debug: list[DebugRecord]) -> str | None:
    """Return the PDB's GUID and age, as symbol servers spell them."""
    for record in debug:
        head = bytes(record.content[:24])
        if record.type == _CODEVIEW and head.startswith(b"RSDS") and len(head) == 24:
            age = int.from_bytes(head[20:], "little")
            return f"{UUID(bytes_le=head[4:20]).hex}{age:x}"
    return None
