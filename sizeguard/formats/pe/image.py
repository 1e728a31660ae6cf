"""A linked PE file: its optional header, and its bytes by RVA."""

import re
import struct
from bisect import bisect_right
from enum import IntEnum

from sizeguard.errors import damaged
from sizeguard.formats.layout import Dropped
from sizeguard.formats.pe.coff import Coff, CoffSection
from sizeguard.formats.records import extent

_POINTER_SIZES = {b"\x0b\x01": 4, b"\x0b\x02": 8}
_DIRECTORY_COUNT = 16
_DOS_HEADER, _DANS = 64, 0x536E6144
_C_STRING = re.compile(rb"[^\0]*")


class Directory(IntEnum):
    EXPORTS = 0
    IMPORTS = 1
    RESOURCES = 2
    EXCEPTIONS = 3
    CERTIFICATE = 4  # the only one given as a file offset
    BASE_RELOCATIONS = 5
    DEBUG = 6
    LOAD_CONFIG = 10
    IAT = 12
    DELAY_IMPORTS = 13
    DOTNET = 14


class Image:
    """Raises ContentError if any extent that the headers give lies outside the file."""

    def __init__(self, data: memoryview) -> None:
        (signature_at,) = struct.unpack("<60xI", extent(data, 0, 64, "the DOS header"))
        if bytes(extent(data, signature_at, 4, "the PE signature")) != b"PE\0\0":
            raise damaged("it has no PE signature")
        self.coff, self.dropped = Coff(data, signature_at + 4), Dropped()
        optional = data[self.coff.optional_header.start : self.coff.optional_header.stop]
        self.pointer_size = _POINTER_SIZES.get(bytes(optional[:2]), 0)
        directories_at = 80 + 4 * self.pointer_size
        if not self.pointer_size or len(optional) < directories_at:
            raise damaged("its optional header is neither PE32 nor PE32+")
        (directory_count,) = struct.unpack_from("<I", optional, directories_at - 4)
        if directories_at + 8 * directory_count > len(optional):
            raise damaged("its optional header counts more data directories than it has")
        _check_disjoint(self.coff)
        # The sections with bytes in the file.
        self.stored = sorted((s for s in self.coff.sections if s.used), key=lambda s: s.address)
        self._stored_addresses = [section.address for section in self.stored]
        self.linker_version = optional[2], optional[3]
        base = "8xI" if self.pointer_size == 4 else "4xQ"
        fields = struct.unpack_from(f"<16xI{base}4xI", optional)
        self.entry_point, self.base, self.file_alignment = fields  # the first is 0 if it has none
        fields = struct.unpack_from("<32xI20xIIIH", optional)
        self.section_alignment, self.size, self.headers_size, self.checksum, self.subsystem = fields
        table = optional[directories_at:][: 8 * min(directory_count, _DIRECTORY_COUNT)]
        self.directories = {
            number: range(rva, rva + size)
            for number, (rva, size) in enumerate(struct.iter_unpack("<II", table))
            if rva
        }
        self.rich_entries = _rich_entries(bytes(data[_DOS_HEADER:signature_at]))
        if certificate := self.directory(Directory.CERTIFICATE):
            extent(data, certificate.start, len(certificate), "the certificate")

    def directory(self, which: Directory) -> range:
        return self.directories.get(which, range(0))

    def section_at(self, rva: int) -> CoffSection | None:
        """Return the section that has file bytes for this address."""
        row = bisect_right(self._stored_addresses, rva) - 1
        if row >= 0 and rva < self.stored[row].address + self.stored[row].file_size:
            return self.stored[row]
        return None

    def rest(self, rva: int, what: str) -> memoryview:
        """Return the bytes from this address to the end of its section."""
        section = self.section_at(rva)
        if section is None:
            raise damaged(f"{what} lies outside every section")
        start = section.offset + rva - section.address
        return self.coff.data[start : section.offset + section.file_size]

    def view(self, rva: int, size: int, what: str) -> memoryview:
        found = self.rest(rva, what)[:size] if size else memoryview(b"")
        if len(found) < size:
            raise damaged(f"{what} runs past the end of its section")
        return found

    def string(self, rva: int, what: str) -> bytes:
        match = _C_STRING.match(self.rest(rva, what))
        return match[0] if match else b""


def _rich_entries(stub: bytes) -> list[tuple[int, int]]:
    """The product id and build number of each Microsoft tool. The word after "Rich" masks them."""
    masked, _, rest = stub.rpartition(b"Rich")
    key = int.from_bytes(rest[:4], "little")
    words = [word ^ key for (word,) in struct.iter_unpack("<I", masked[len(masked) % 4 :])]
    tools = words[words.index(_DANS) + 4 :: 2] if _DANS in words else []
    return [divmod(tool, 1 << 16) for tool in tools]


def _check_disjoint(coff: Coff) -> None:
    taken = coff.header_size
    for section in sorted((s for s in coff.sections if s.used), key=lambda s: s.offset):
        if section.offset < taken:
            raise damaged(f"section {section.name} overlaps another in the file")
        taken = section.offset + section.used
    taken = 0
    for section in sorted((s for s in coff.sections if s.size), key=lambda s: s.address):
        if section.address < taken:
            raise damaged(f"section {section.name} overlaps another in memory")
        taken = section.address + section.size
