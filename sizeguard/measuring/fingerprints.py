"""Checksums by which a function is known again in another build, wherever it was placed."""

from zlib import crc32

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.machine_code import SCANNERS, blank_fields
from sizeguard.measuring.program import Program, starts_with_text
from sizeguard.measuring.ranges import NOWHERE, lookup, sums_by
from sizeguard.system.arrays import distinct

_CHUNK = 1 << 22


def fingerprints(program: Program) -> Column:
    """Of a function, its code without the addresses in it; of named data, its name."""
    image, owned, names = program.image, program.owned, program.table.names
    found = np.zeros(program.count, np.int64)
    if not image.tables.read_pointers:
        return found
    rows = np.flatnonzero(~program.is_function & ~program.is_cut & (program.sizes > 0))
    found[rows] = [crc32(names[row].encode()) for row in rows.tolist()]
    read = image.tables.read_fingerprints
    if read and (given := image.attempt("its code", read, None)) is not None:
        rows = program.rows_at(image.tables.functions.addresses)
        found[rows[rows != NOWHERE]] = given[rows != NOWHERE]
        return found
    scanner, places = (
        SCANNERS.get(image.binary.arch),
        np.sort(program.found.sources, kind="stable"),
    )
    ranges = np.flatnonzero(program.is_function[owned.owners])
    for batch in np.split(ranges, np.flatnonzero(np.diff(owned.starts[ranges] // _CHUNK)) + 1):
        if len(batch):
            first, last = owned.starts[batch[0]], owned.ends[batch[-1]]
            code = memoryview(bytearray(image.data[first:last]))
            inside = places[slice(*np.searchsorted(places, [first, last - 3]))] - first
            (scanner.mask if scanner else blank_fields)(np.frombuffer(code, np.uint8), inside)
            bounds = zip(
                (owned.starts[batch] - first).tolist(),
                (owned.ends[batch] - first).tolist(),
                strict=True,
            )
            found[owned.owners[batch]] = [crc32(code[start:end]) for start, end in bounds]
            image.release_pages()
    return found


def literal_sums(program: Program, prints: Column) -> Column:
    """Of the texts, types and imports that each function uses. This often outlasts an edit."""
    image, (sources, targets, addresses, imports) = program.image, program.edges
    by_import = as_column([crc32(name.encode()) for name in image.pointers.imports])
    is_text = program.has(program.is_cut, targets)
    is_text[is_text] = starts_with_text(image.numbers_at(addresses[is_text], 4))
    texts = distinct(addresses[is_text])
    values = np.append(by_import, 0).astype(np.uint32)[imports]
    values[is_text] = _text_sums(program, texts)[lookup(texts, addresses[is_text])]
    is_type = program.has(~program.is_cut & ~program.is_function & ~program.is_symbol, targets)
    values[is_type] = prints[targets[is_type]]
    kept = program.is_function[sources] & (values != 0)
    rows, sums = np.divmod(distinct(sources[kept] << 32 | values[kept]), 1 << 32)
    return sums_by(rows, sums, program.count) & 0xFFFFFFFF


def _text_sums(program: Program, addresses: Column) -> Column:
    """Of the first 24 bytes, up to a zero or the next cut."""
    rows = program.rows_at(addresses)
    lengths = np.minimum(program.sizes[rows], 24)
    return as_column(
        [crc32(text.encode()) for text in program.image.strings_at(addresses, lengths)]
    )
