"""Readers turn the bytes of an image into a Layout. No parser object leaves this package."""

import struct

from sizeguard.errors import damaged
from sizeguard.formats.layout import Layout
from sizeguard.formats.sniff import Kind

IMAGE_KINDS = ("elf", "macho", "pe", "coff")


def read_image(kind: Kind, data: memoryview, *, tables: bool) -> Layout:
    """Raise ContentError for bad bytes. A reader is imported when its format first turns up."""
    if kind == "elf":
        from sizeguard.formats.elf import read
    elif kind == "macho":
        from sizeguard.formats.macho import read
    else:
        from sizeguard.formats.pe import read
    try:
        return read(data, tables=tables)
    except (struct.error, IndexError, ValueError, OverflowError) as error:
        raise damaged(f"one of its tables points outside itself ({error})") from error
