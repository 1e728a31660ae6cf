"""Tell whether a symbol table has lost its local names, as after `strip -x` or `-Wl,-x`."""

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.image import Image
from sizeguard.measuring.program import Program
from sizeguard.measuring.ranges import RangeMap
from sizeguard.measuring.table import Reason
from sizeguard.snapshot.model import ByteClass

# Zeros, traps and the bytes of the no-op instructions of x86, Arm, RISC-V, PowerPC and s390x.
# Every function has some other byte, if only in its return.
_FILLER = bytes.fromhex("00cc 90662e0f1f404480848d747626b4b6 2003d5d4 1301 60 07")


def lacks_local_names(program: Program) -> bool:
    """A program may have no local symbol to begin with, so some code must also lack a name."""
    table, sizes, named = program.table, program.sizes, program.is_symbol
    has_locals = program.image.tables.static.has_locals
    if sizes[np.isin(table.reasons, (Reason.BOUNDARY, Reason.GO_TABLE))].any():
        return not (has_locals and sizes[named & ~table.exported].any())
    by_symbols = RangeMap(*(column[named[program.owned.owners]] for column in program.owned))
    return not has_locals and _has_unnamed_code(program.image, by_symbols, program.offsets[named])


def _has_unnamed_code(image: Image, owned: RangeMap, starts: Column) -> bool:
    """For a file without unwind records. `starts` are the file offsets of its symbols."""
    starts = np.sort(starts)
    for span in image.spans_of(ByteClass.CODE):
        end = span.offset + span.end - span.start
        first, last = np.searchsorted(owned.ends, (span.offset, end), "right")
        gaps = np.append(span.offset, owned.ends[first:last])
        gaps = gaps[owned.free_bytes_at(gaps) > 0]
        # A symbol without a size still names what follows it.
        following = np.searchsorted(starts, gaps)
        for start, index in zip(gaps.tolist(), following.tolist(), strict=True):
            stop = min(end, int(starts[index])) if index < len(starts) else end
            if bytes(image.data[start:stop]).strip(_FILLER):
                return True
    return False
