"""The DWARF reader. It tells which compile unit each range of addresses came from."""

from typing import TYPE_CHECKING

from sizeguard.formats.layout import Layout

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits


def has_dwarf(layout: Layout) -> bool:
    """An object's DWARF does not count: it holds no addresses until it is linked."""
    return layout.kind != "object" and any(
        section.file_size and section.name.endswith("debug_info") for section in layout.sections
    )


def read_compile_units(layout: Layout, data: memoryview) -> "CompileUnits":
    """Read an image that has DWARF. Raise ContentError if that cannot be decoded."""
    from sizeguard.formats.dwarf.sections import find_sections
    from sizeguard.formats.dwarf.units import decode

    return decode(find_sections(layout, data), layout.toolchain)
