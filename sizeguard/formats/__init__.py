"""Readers turn the bytes of an image into a Layout. No parser object leaves this package.

Each format of host code is a folder with the same files:

- `__init__`: `recognize(head)`. It imports no parser.
- `image`: `Image(data)` decodes the headers and checks their extents.
- `reader`: `read(data, tables=)` returns the Layout.
- `tables`: `read_tables` decodes symbols, functions and relocations. It imports numpy.
"""

import struct
from importlib import import_module

from sizeguard.errors import damaged
from sizeguard.formats.layout import Layout
from sizeguard.formats.traits import TRAITS, Traits

# For each kind of image, the folder that reads it. A new format is registered here and in TRAITS.
_FOLDERS = {
    "elf": "elf",
    "macho": "macho",
    "pe": "pe",
    "coff": "pe",
    "wasm": "wasm",
    "cuda": "cuda",
}

_PACKAGES = {folder: import_module(f"{__name__}.{folder}") for folder in _FOLDERS.values()}
FORMATS: dict[str, Traits] = {traits.name: traits for traits in TRAITS}
IMAGE_KINDS = tuple(_FOLDERS)


def recognize(head: bytes) -> str | None:
    """Return the kind of file that starts with these bytes, or None if no format knows them."""
    return next(filter(None, (package.recognize(head) for package in _PACKAGES.values())), None)


def traits_of(name: str) -> Traits:
    """A snapshot from a later version may name a format that this one cannot read."""
    return FORMATS.get(name) or Traits(name=name, title=name, system=name)


def read_image(kind: str, data: memoryview, *, tables: bool) -> Layout:
    """Raise ContentError for bad bytes."""
    # A reader is imported when its format first turns up, since its parser is slow to load.
    reader = import_module(f"{__name__}.{_FOLDERS[kind]}.reader")
    try:
        layout: Layout = reader.read(data, tables=tables)
    except (struct.error, IndexError, ValueError, OverflowError) as error:
        raise damaged(f"one of its tables points outside itself ({error})") from error
    return layout
