"""Checksums by which a function is known again in another build, wherever it was placed."""

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.program.machine_code import SCANNERS, blank_fields
from sizeguard.measuring.program.program import Program, starts_with_text
from sizeguard.measuring.program.ranges import NOWHERE, sums_by
from sizeguard.system.arrays import distinct, numbered
from sizeguard.system.compression import quickest_crc32

_crc32 = quickest_crc32()
_CHUNK, _MOST_TEXTS = 1 << 19, 1 << 15  # at a time, to bound the memory
_HEAD = np.arange(24)[:, None]  # the bytes of a text that count
_FACTORS = np.cumprod(np.full(_HEAD.shape, 0x5851F42D4C957F2D), axis=0)  # any odd number would do


def fingerprints(program: Program) -> Column:
    """Of a function, its code without the addresses in it; of named data, its name."""
    image, owned, names = program.image, program.owned, program.table.names
    found = np.zeros(program.count, np.int64)
    rows = np.flatnonzero(~program.is_function & ~program.is_cut & (program.sizes > 0))
    found[rows] = [_crc32(names[row].encode()) for row in rows.tolist()]
    read = image.tables.read_fingerprints
    if read and (given := image.attempt("its code", read, None)) is not None:
        rows = program.rows_at(image.tables.functions.addresses)
        found[rows[rows != NOWHERE]] = given[rows != NOWHERE]
        return found
    scanner, runs = SCANNERS.get(image.binary.arch), _sorted_runs(program.found.sources)
    ranges = np.flatnonzero(program.is_function[owned.owners])
    for batch in np.split(ranges, np.flatnonzero(np.diff(owned.starts[ranges] // _CHUNK)) + 1):
        if len(batch):
            first, last = owned.starts[batch[0]], owned.ends[batch[-1]]
            code = memoryview(bytearray(image.data[first:last]))
            slices = [run[slice(*np.searchsorted(run, [first, last - 3]))] for run in runs]
            inside = np.concatenate(slices) - first
            (scanner.mask if scanner else blank_fields)(np.frombuffer(code, np.uint8), inside)
            starts, ends = owned.starts[batch] - first, owned.ends[batch] - first
            bounds = zip(starts.tolist(), ends.tolist(), strict=True)
            found[owned.owners[batch]] = [_crc32(code[start:end]) for start, end in bounds]
            image.release_pages()
    return found


def _sorted_runs(places: Column) -> tuple[Column, Column]:
    """The places in code come first and in order. They are too many to copy."""
    length = int(np.append(places[1:] < places[:-1], True).argmax()) + 1
    return places[:length], np.sort(places[length:])


def literal_sums(program: Program, prints: Column) -> tuple[Column, Column]:
    """Of the texts, types and imports that each function uses, which often outlast an edit.

    The second column has the checksum of each text, in order.
    """
    if not program.image.compares:
        return np.zeros(program.count, np.int64), as_column()
    image, (sources, targets, addresses, imports) = program.image, program.edges
    by_import = as_column([_crc32(name.encode()) for name in image.pointers.imports])
    values = np.append(by_import, 0).astype(np.uint32).take(imports)
    to_cuts = np.flatnonzero(program.has(program.is_cut, targets))
    cuts, numbers = numbered(addresses[to_cuts])
    batches = np.array_split(cuts, len(cuts) // _MOST_TEXTS + 1)
    texts = np.concatenate([_text_sums(program, batch) for batch in batches])
    values[to_cuts] = texts[numbers]
    is_type = program.has(~program.is_cut & ~program.is_function & ~program.is_symbol, targets)
    values[is_type] = prints[targets[is_type]]
    kept = np.flatnonzero(program.is_function.take(sources) & (values != 0))
    pairs = distinct(sources[kept] << 32 | values[kept])
    sums = sums_by(pairs >> 32, pairs & 0xFFFFFFFF, program.count) & 0xFFFFFFFF
    return sums, distinct(texts[texts != 0])


def _text_sums(program: Program, addresses: Column) -> Column:
    """Of the first bytes, up to a zero or the next cut. 0 for what is no text."""
    image, sums = program.image, np.zeros(len(addresses), np.int64)
    rows = np.flatnonzero(starts_with_text(image.numbers_at(addresses, 4)))
    offsets, _, room = image.space.locate(addresses[rows])
    lengths = np.minimum(room, program.sizes[program.owned.owners_at(offsets)])
    heads = image.bytes.take(offsets + _HEAD, mode="clip")
    heads *= np.logical_and.accumulate((heads != 0) & (lengths > _HEAD))
    sums[rows] = (heads * _FACTORS).sum(axis=0) >> 32 & 0xFFFFFFFF
    image.release_pages()
    return sums
