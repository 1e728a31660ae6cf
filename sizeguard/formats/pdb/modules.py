"""The DBI stream: the modules that were linked, and where each of their sections was placed."""

import re
import struct
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pdb.streams import DBI, NO_STREAM, Streams, stream_bytes
from sizeguard.formats.records import column, text
from sizeguard.formats.tables import Column, read_column
from sizeguard.system.limits import Limit

Mask = NDArray[np.bool_]
_HEADER = struct.Struct("<i16xH2x5i4x2i2xH4x")
_MODULE = struct.Struct("<34xHIII16x")
_TWO_NAMES = re.compile(rb"([^\0]*)\0([^\0]*)\0")
_CONTRIBUTION_SIZES = {0xEFFE0000 + 19970605: 28, 0xEFFE0000 + 20140516: 32}  # by version
_OMAP_FROM_SOURCE, _SECTION_HEADERS = 4, 5  # places in the list of optional streams
_SECTION_HEADER_SIZE = 40
_SCN_CNT_CODE, _SCN_LNK_COMDAT, _SCN_MEM_WRITE = 0x20, 0x1000, 0x80000000
_MACHINE_X86 = 0x14C


class Module(NamedTuple):
    name: str  # the object's path; the linker's own are named as "* Linker *"
    container: str  # the library that held it; else the same path, or nothing
    stream: int
    # The parts of its stream, in order.
    symbols_size: int
    older_lines_size: int
    lines_size: int


class Sections(NamedTuple):
    """Those of the image. Records count them from 1."""

    addresses: Column
    sizes: Column

    def locate(self, numbers: Column, offsets: Column) -> Column:
        """Return RVAs. What is absolute, or was discarded, has NO_ADDRESS."""
        rows = np.where(numbers <= len(self.sizes), numbers - 1, -1)
        inside = offsets < np.append(self.sizes, 0)[rows]
        return np.where(inside, np.append(self.addresses, 0)[rows] + offsets, NO_ADDRESS)


class Contributions(NamedTuple):
    """The sections of the modules, by address."""

    starts: Column
    ends: Column
    modules: Column
    is_code: Mask
    is_comdat: Mask  # it holds one function or variable
    is_writable: Mask

    def rows_at(self, addresses: Column) -> Column:
        """-1 for an address in none."""
        rows = np.searchsorted(self.starts, addresses, "right") - 1
        return np.where(addresses < np.append(self.ends, 0)[rows], rows, -1)


class Link:
    def __init__(self, streams: Streams) -> None:
        stream = streams.read(DBI)
        header = _HEADER.unpack(stream_bytes(stream, 0, _HEADER.size, "the DBI header"))
        signature, globals_stream, *sizes, optional_size, edit_size, machine = header
        if signature != -1:
            raise damaged("its DBI stream has an unknown signature")
        sizes += [edit_size, optional_size]  # stored in another order than the header lists them
        module_list, placed, _, source_files, _, _, optional = (
            stream_bytes(stream, offset, size, "a table of the DBI stream")
            for offset, size in zip(accumulate(sizes, initial=_HEADER.size), sizes, strict=False)
        )
        self.modules, self.sections = _modules(module_list), _sections(streams, optional)
        self.contributions = _contributions(placed, self.sections, len(self.modules))
        self.source_files = source_files  # the table of each module's files, not yet decoded
        self.globals_stream: int = globals_stream  # the records of public symbols and of variables
        self.is_x86: bool = machine == _MACHINE_X86


def _modules(table: memoryview) -> list[Module]:
    modules: list[Module] = []
    at = 0
    while at < len(table):
        if not (names := _TWO_NAMES.match(table, at + _MODULE.size)):
            raise damaged("its list of modules ends in the middle of one")
        modules.append(Module(text(names[1]), text(names[2]), *_MODULE.unpack_from(table, at)))
        at = names.end() + -names.end() % 4
    # Else a small file could have one stream decoded a million times.
    used = [module.stream for module in modules if module.stream != NO_STREAM]
    if len(set(used)) < len(used):
        raise damaged("two of its modules share a stream")
    return modules


def _sections(streams: Streams, optional: memoryview) -> Sections:
    listed = dict(enumerate(column(optional, 2, 0, "H", "little")))
    if streams.size(listed.get(_OMAP_FROM_SOURCE, NO_STREAM)):
        raise ContentError(
            "describes an image that was rearranged after linking (OMAP), which is not supported",
            "measure the image as the linker wrote it, with that link's PDB",
        )
    if not (table := streams.read(listed.get(_SECTION_HEADERS, NO_STREAM))):
        raise damaged("it lacks the section headers of its image")
    return Sections(
        *(read_column(table, _SECTION_HEADER_SIZE, at, "I", "little") for at in (12, 8))
    )


def _contributions(table: memoryview, sections: Sections, module_count: int) -> Contributions:
    size = _CONTRIBUTION_SIZES.get(int.from_bytes(table[:4], "little")) if table else 28
    if size is None:
        raise damaged("its section contributions have an unknown version")
    Limit.SYMBOLS.enforce(len(table) // size)
    numbers, offsets, sizes, flags, modules = (
        read_column(table[4:], size, at, code, "little")
        for at, code in ((0, "H"), (4, "I"), (8, "i"), (12, "I"), (16, "H"))
    )
    starts = sections.locate(numbers, offsets)
    rows = np.flatnonzero((starts != NO_ADDRESS) & (sizes > 0))
    rows = rows[np.argsort(starts[rows], kind="stable")]
    if (modules[rows] >= module_count).any():
        raise damaged("a section contribution belongs to no module")
    kinds = (flags[rows] & flag != 0 for flag in (_SCN_CNT_CODE, _SCN_LNK_COMDAT, _SCN_MEM_WRITE))
    return Contributions(starts[rows], starts[rows] + sizes[rows], modules[rows], *kinds)
