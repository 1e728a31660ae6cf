"""The function table (.pdata) and the unwind records that it points at (.xdata).

Microsoft's linker merges .xdata into .rdata, so only these pointers tell where it is.
"""

import struct
from itertools import pairwise

from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import column
from sizeguard.snapshot.model import ByteClass

_ENTRY_SIZES = {"x86_64": 12, "aarch64": 8, "arm64x": 8, "arm": 8}
_UNW_FLAG_HANDLERS, UNW_FLAG_CHAININFO = 0x3 << 3, 0x4 << 3
# A handler's data follows its record, in a format that only the handler knows. The linker keeps
# all records together, so what lies between two is such data, unless they are this far apart.
_LONGEST_RECORD = 64 << 10
_WHAT = "an unwind record"


class Unwind:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.entry_size = _ENTRY_SIZES.get(image.coff.arch, 0)
        place = image.directory(Directory.EXCEPTIONS)
        self._table = image.view(place.start, len(place), "the function table")
        self.words = self.column(self.entry_size - 4) if self.entry_size else []
        # A word with low bits set is the unwind data itself, or points at another entry.
        self.records = sorted({word for word in self.words if word and not word & 3})
        self.spans = [place]  # RVAs
        self.ends = self._record_ends()

    def column(self, offset: int) -> list[int]:
        return column(self._table, self.entry_size, offset, "I", "little")

    def _record_ends(self) -> list[int]:
        """Return where each record ends, and note each unbroken run of them as a span."""
        ends: list[int] = []
        run_start = limit = 0
        for start, following in pairwise([*self.records, 1 << 33]):
            if not run_start:
                run_start = start
                limit = start + len(self._image.rest(start, _WHAT))
            if following < limit and following - start <= _LONGEST_RECORD:
                ends.append(following)
                continue
            section = self._image.section_at(start)
            if section and section.kind is ByteClass.UNWIND:
                end = max(start, section.address + section.used)
            else:
                end = start + self._record_size(start)
            ends.append(min(end, following, limit))
            self.spans.append(range(run_start, ends[-1]))
            run_start = 0
        return ends

    def _record_size(self, rva: int) -> int:
        """Return the size of a record, up to its handler's data."""
        record = self._image.rest(rva, _WHAT)
        if self.entry_size == 12:
            flags, code_count = record[0], record[2]
            tail = 12 if flags & UNW_FLAG_CHAININFO else 4 if flags & _UNW_FLAG_HANDLERS else 0
            return 4 + 2 * (code_count + code_count % 2) + tail
        header = int.from_bytes(record[:4], "little")
        shift = 23 if self._image.coff.arch == "arm" else 22
        words, epilogs, code_words = 1, header >> shift & 0x1F, header >> (shift + 5)
        if not epilogs and not code_words:
            words = 2
            epilogs, code_words = struct.unpack_from("<HB", record, 4)
        has_handler, packed_epilog = header >> 20 & 1, header >> 21 & 1
        return 4 * (words + (0 if packed_epilog else epilogs) + code_words + has_handler)
