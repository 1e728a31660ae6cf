"""The pass that keeps GPU code from being cut up as data, and what the snapshot stores of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sizeguard.errors import ContentError
from sizeguard.formats.cuda.fatbin import Entry
from sizeguard.formats.cuda.kernels import (
    has_readable_kernels,
    read_kernels,
    unpacked,
    unpacked_size,
)
from sizeguard.formats.tables import as_column
from sizeguard.measuring.passes.gpu import FoundGpuCode, find_gpu_code
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap
from sizeguard.measuring.program.table import Reason, SymbolTable, new_rows
from sizeguard.snapshot.model import Binary, GpuKernels, GpuShare, arch_order
from sizeguard.system.arrays import distinct
from sizeguard.system.limits import Limit

_LARGEST_ENTRY = 1 << 30
# Real entries unpack to about ten times their size, and the most repetitive to some hundred.
_MOST_UNPACKED_PER_BYTE, _ALWAYS_UNPACKED = 200, 64 << 20


@once
def _found(image: Image) -> FoundGpuCode:
    return find_gpu_code(image.binary, image.data, image.spans)


def gpu_code(image: Image, _owned: RangeMap) -> SymbolTable:
    """Damaged GPU code is claimed too: it is no function's literal either."""
    extents = _found(image).extents
    starts, ends = (as_column([extent[n] for extent in extents]) for n in (0, 1))
    return new_rows(Reason.GPU, image.space.addresses_of(starts), ends - starts)


def with_gpu_details(binary: Binary, program: Program) -> Binary:
    image = program.image
    if not binary.gpu:
        return binary
    entries = _found(image).entries
    is_cubin = binary.is_gpu_file and binary.format == "elf"  # whose kernels are its symbols
    shares = [] if is_cubin else _shares(program, entries)
    holders = {share.symbol for share in shares} - {NOWHERE}
    try:
        kernels = kernels_of(image.data, entries)
    except ContentError as error:
        image.notes.append(f"no GPU kernel is named, as {error}")
        kernels = None
    blobs = [blob for blob in binary.blobs if blob.user not in holders]
    return replace(binary, gpu_shares=shares, gpu_kernels=kernels, blobs=blobs)


def _shares(program: Program, entries: Sequence[Entry]) -> list[GpuShare]:
    """Divide the entries by architecture, class, and the symbol that covers them."""
    owned, image = program.owned, program.image
    starts, ends = as_column([e.start for e in entries]), as_column([e.end for e in entries])
    edges = distinct(starts, ends, owned.starts, owned.ends)
    inside = RangeMap().claim(starts, ends, np.arange(len(entries))).owners_at(edges[:-1])
    kept = inside != NOWHERE
    places, sizes = edges[:-1][kept], np.diff(edges)[kept]
    rows = owned.owners_at(places)
    symbols = np.where(program.has(program.is_symbol, rows), rows, NOWHERE)
    parts = image.space.locate(image.space.addresses_of(places)).parts
    totals: Counter[tuple[str, int, int]] = Counter()
    columns = (column.tolist() for column in (inside[kept], parts, symbols, sizes))
    for entry, part, symbol, size in zip(*columns, strict=True):
        totals[entries[entry].arch, part, symbol] += size
    return [
        GpuShare(arch, image.binary.parts[part].kind, size, symbol)
        for (arch, part, symbol), size in totals.items()
    ]


def kernels_of(data: memoryview, entries: Sequence[Entry]) -> GpuKernels:
    """Raise ContentError, with a whole clause, unless every entry that could be read was."""
    readable = list(filter(has_readable_kernels, entries))
    stored = sum(entry.end - entry.start for entry in readable)
    wholes = {entry.payload.start: unpacked_size(entry) for entry in readable}.values()
    room = min(_ALWAYS_UNPACKED + _MOST_UNPACKED_PER_BYTE * stored, Limit.UNPACKED_BYTES.ceiling)
    if sum(wholes) > room or max(wholes, default=0) > _LARGEST_ENTRY:
        raise ContentError(f"its {stored:,} bytes of GPU code would unpack to {sum(wholes):,}")
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    count = name_bytes = 0
    payload, content = None, data
    for entry in readable:
        try:
            if entry.payload != payload:
                payload, content = entry.payload, unpacked(data, entry)
            for name, size in read_kernels(content, entry):
                if name not in sizes[entry.arch]:
                    count, name_bytes = count + 1, name_bytes + len(name)
                    Limit.GPU_ENTRIES.enforce(count)
                    Limit.NAME_BYTES.enforce(name_bytes)
                sizes[entry.arch][name] += size
        except ContentError as error:
            raise ContentError(f"the {entry.arch} entry at byte {entry.start:,} {error}") from None
    names = sorted(set().union(*sizes.values()))
    try:
        Limit.SYMBOLS.enforce(len(names) * len(sizes))
    except ContentError as error:
        raise ContentError(f"the table of kernels {error}") from None
    return GpuKernels(
        names, {arch: [sizes[arch][n] for n in names] for arch in sorted(sizes, key=arch_order)}
    )
