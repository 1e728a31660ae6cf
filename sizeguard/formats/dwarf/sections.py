"""Find the DWARF sections that describe compile units, in any format, and unpack them."""

import struct
import zlib
from typing import NamedTuple

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.layout import Layout
from sizeguard.formats.records import extent
from sizeguard.system.limits import Limit

_NEEDED = (
    "info",
    "abbrev",
    "aranges",
    "ranges",
    "rnglists",
    "addr",
    "str",
    "str_offsets",
    "line_str",
)
_KEYS = {
    name: key
    for key in _NEEDED
    # Mach-O cuts the name of a section at 16 characters.
    for name in (f".debug_{key}", f".zdebug_{key}", "__DWARF," + f"__debug_{key}"[:16])
}
_SHF_COMPRESSED, _ELFCOMPRESS_ZLIB = 0x800, 1


class DwarfSections(NamedTuple):
    contents: dict[str, bytes]  # "info" for .debug_info
    base: int = 0  # DWARF's address for the layout's address 0


def find_sections(layout: Layout, data: memoryview) -> DwarfSections:
    return {"elf": _in_elf, "macho": _in_macho, "pe": _in_pe}[layout.format](data)


def _in_elf(data: memoryview) -> DwarfSections:
    from sizeguard.formats.elf.image import Image

    image = Image(data)
    chdr = struct.Struct(image.prefix + ("I4xQ8x" if image.word_size == 8 else "II4x"))
    contents = {}
    for section in (section for section in image.sections if section.name in _KEYS):
        name, content = section.name, image.content(section)
        if not section.sh_flags & _SHF_COMPRESSED:
            contents[_KEYS[name]] = _unpacked(name, content)
            continue
        ch_type, ch_size = chdr.unpack(extent(content, 0, chdr.size, f"section {name}"))
        if ch_type != _ELFCOMPRESS_ZLIB:
            raise ContentError(
                f"has its section {name} compressed with something other than zlib",
                "run `objcopy --decompress-debug-sections` on a copy, and pass it as --debug-file",
            )
        contents[_KEYS[name]] = _inflated(name, content[chdr.size :], ch_size)
    return DwarfSections(contents)


def _in_macho(data: memoryview) -> DwarfSections:
    from sizeguard.formats.macho.bounds import check
    from sizeguard.formats.macho.image import describe

    sections = describe(*check(data)).sections
    return DwarfSections(
        {_KEYS[s.name]: bytes(s.content(data)) for s in sections if s.name in _KEYS}
    )


def _in_pe(data: memoryview) -> DwarfSections:
    from sizeguard.formats.pe.image import open_image

    image = open_image(data)
    contents = {
        _KEYS[s.name]: _unpacked(s.name, data[s.offset : s.offset + s.used])
        for s in image.coff.sections
        if s.name in _KEYS
    }
    return DwarfSections(contents, image.base)


def _unpacked(name: str, content: memoryview) -> bytes:
    """GNU's older compression has a name and a header of its own."""
    if name.startswith(".zdebug") and bytes(content[:4]) == b"ZLIB":
        return _inflated(name, content[12:], int.from_bytes(content[4:12], "big"))
    return bytes(content)


def _inflated(name: str, packed: memoryview, size: int) -> bytes:
    Limit.UNPACKED_BYTES.enforce(size)
    try:
        content = zlib.decompressobj().decompress(packed, size + 1)
    except zlib.error as error:
        raise damaged(f"its DWARF section {name} cannot be decompressed ({error})") from error
    if len(content) != size:
        raise damaged(f"its DWARF section {name} does not unpack to the {size:,} bytes it declares")
    return content
