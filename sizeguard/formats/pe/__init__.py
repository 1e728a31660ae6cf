"""The reader of PE images and COFF object files."""

from sizeguard.formats.layout import Layout
from sizeguard.formats.pe.objects import read_object
from sizeguard.formats.pe.reader import read_image

__all__ = ["read"]


def read(data: memoryview, *, tables: bool) -> Layout:
    """Read a DLL, executable or object file. Raise ContentError if it is not whole."""
    reader = read_image if bytes(data[:2]) == b"MZ" else read_object
    return reader(data, tables=tables)
