"""Mach-O: macOS and iOS."""

from sizeguard.formats.traits import Traits

TRAITS = Traits(
    name="macho",
    title="Mach-O",
    system="macos",
    spellings=("mach-o", "mach_o"),
    takes_debug_file=True,
    text_section="__TEXT,__text",
    native_parser=True,
)
