"""Readers turn the bytes of an image into a Layout. No parser object leaves this package."""

import struct
from importlib import import_module

from sizeguard.errors import damaged
from sizeguard.formats import elf, macho, pe
from sizeguard.formats.layout import Layout
from sizeguard.formats.traits import Traits

FORMATS = {traits.name: traits for traits in (elf.TRAITS, macho.TRAITS, pe.TRAITS)}
IMAGE_KINDS = (*FORMATS, "coff")


def traits_of(name: str) -> Traits:
    """A snapshot from a later version may name a format that this one cannot read."""
    return FORMATS.get(name) or Traits(name=name, title=name, system=name)


def read_image(kind: str, data: memoryview, *, tables: bool) -> Layout:
    """Raise ContentError for bad bytes. A reader is imported when its format first turns up."""
    reader = import_module(f"{__name__}.{'pe' if kind == 'coff' else kind}.reader")
    try:
        layout: Layout = reader.read(data, tables=tables)
    except (struct.error, IndexError, ValueError, OverflowError) as error:
        raise damaged(f"one of its tables points outside itself ({error})") from error
    return layout
