"""The DWARF reader. It tells which compile unit and line each range of addresses came from."""

import struct
import zlib
from typing import TYPE_CHECKING

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.layout import Layout
from sizeguard.formats.records import extent
from sizeguard.system.compression import zstd
from sizeguard.system.files import CHUNK, reader
from sizeguard.system.limits import Limit

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, LineTable

_FOR_LINES = ("line", "line_str", "str", "info", "abbrev")
_FOR_UNITS = (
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
    for key in (*_FOR_UNITS, *_FOR_LINES)
    # Mach-O cuts the name of a section at 16 characters.
    for name in (f".debug_{key}", f".zdebug_{key}", "__DWARF," + f"__debug_{key}"[:16])
}
_ELFCOMPRESS_ZLIB, _ELFCOMPRESS_ZSTD = 1, 2


def has_dwarf(layout: Layout) -> bool:
    """An object's DWARF does not count: it holds no addresses until it is linked."""
    return layout.kind != "object" and any(
        section.file_size and section.name.endswith("debug_info") for section in layout.sections
    )


def debug_strings(layout: Layout, data: memoryview) -> bytes | memoryview:
    """Empty if it has none."""
    for name, place in layout.debug_sections.items():
        if _KEYS.get(name) == "str":
            return _unpacked(layout, name, data[place.start : place.stop])
    return b""


def read_compile_units(layout: Layout, data: memoryview) -> "CompileUnits":
    """Read an image that has DWARF. Raise ContentError if that cannot be decoded."""
    from sizeguard.formats.dwarf.compile_units import decode

    contents = {key: bytes(content) for key, content in _sections(layout, data, _FOR_UNITS).items()}
    return decode(contents, layout.dwarf_base, layout.toolchain)


def line_table_cost(layout: Layout) -> int:
    """The bytes that reading it goes through: the table, and what is unpacked. 0 if it has none."""
    sizes = {name: len(place) for name, place in layout.debug_sections.items()}
    table = sum(size for name, size in sizes.items() if _KEYS.get(name) == "line")
    packed = sum(
        size
        for name, size in sizes.items()
        if _KEYS.get(name) in _FOR_LINES
        and (name in layout.compressed_sections or name.startswith(".zdebug"))
    )
    return table + packed if table and layout.kind != "object" else 0


def read_line_table(layout: Layout, data: memoryview) -> "LineTable":
    """Raise ContentError if it cannot be decoded."""
    from sizeguard.formats.dwarf.line_programs import decode

    order = layout.toolchain.byte_order or "little"
    return decode(_sections(layout, data, _FOR_LINES), layout.dwarf_base, order)


def _sections(
    layout: Layout, data: memoryview, keys: tuple[str, ...]
) -> dict[str, bytes | memoryview]:
    return {
        _KEYS[name]: _unpacked(layout, name, data[place.start : place.stop])
        for name, place in layout.debug_sections.items()
        if _KEYS.get(name) in keys
    }


def _unpacked(layout: Layout, name: str, content: memoryview) -> bytes | memoryview:
    if name in layout.compressed_sections:
        prefix = "<" if layout.toolchain.byte_order == "little" else ">"
        chdr = struct.Struct(prefix + ("I4xQ8x" if layout.toolchain.bits == 64 else "II4x"))
        ch_type, ch_size = chdr.unpack(extent(content, 0, chdr.size, f"section {name}"))
        if ch_type not in (_ELFCOMPRESS_ZLIB, _ELFCOMPRESS_ZSTD):
            raise ContentError(
                f"has its section {name} compressed with neither zlib nor Zstandard",
                "run `objcopy --decompress-debug-sections` on a copy, and pass it as --debug-file",
            )
        return _inflated(name, content[chdr.size :], ch_size, ch_type == _ELFCOMPRESS_ZSTD)
    # GNU's older compression has a name and a header of its own.
    if name.startswith(".zdebug") and bytes(content[:4]) == b"ZLIB":
        return _inflated(name, content[12:], int.from_bytes(content[4:12], "big"))
    return content


def _inflated(name: str, packed: memoryview, size: int, is_zstd: bool = False) -> bytes:
    Limit.UNPACKED_BYTES.enforce(size)
    content: bytes | bytearray
    failure = zstd().ZstdError if is_zstd else zlib.error
    try:
        if is_zstd:  # linkers write several frames, which only the file interface reads through
            with zstd().open(reader(packed)) as stream:
                content = bytearray()
                while len(content) <= size and (chunk := stream.read(CHUNK)):
                    content += chunk
        else:
            content = zlib.decompressobj().decompress(packed, size + 1)
    except (EOFError, failure) as error:
        raise damaged(f"its DWARF section {name} cannot be decompressed ({error})") from error
    if len(content) != size:
        raise damaged(f"its DWARF section {name} does not unpack to the {size:,} bytes it declares")
    return bytes(content)
