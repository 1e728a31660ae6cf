"""Divide the code among the lines of its source files, and among the symbols that hold it."""

import numpy as np

from sizeguard.formats.tables import LineTable, as_column
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap, sums_by
from sizeguard.snapshot.model import ByteClass, SourceLines
from sizeguard.system.arrays import distinct
from sizeguard.system.portable_paths import shortest_ends


def source_lines(program: Program, table: LineTable) -> SourceLines | None:
    """None if the table describes none of the code."""
    code, owned = _in_file(program, table), program.owned
    if not len(code.starts):
        return None
    edges = distinct(code.starts, code.ends, owned.starts, owned.ends)
    rows = code.owners_at(edges[:-1])
    kept = rows != NOWHERE
    rows, sizes, owners = rows[kept], np.diff(edges)[kept], owned.owners_at(edges[:-1][kept])
    symbols = np.where(program.has(program.is_symbol, owners), owners, NOWHERE)

    # Without the build machine's folders, so that files also pair between checkouts.
    used = distinct(table.ranges.files[rows]).tolist()
    ends = shortest_ends(table.paths[file] for file in used)
    numbers = {name: number for number, name in enumerate(sorted(set(ends.values())))}
    renumbered = np.zeros(len(table.paths), np.int64)
    renumbered[used] = [numbers[ends[table.paths[file]]] for file in used]

    files, lines = renumbered[table.ranges.files[rows]], table.ranges.lines[rows]
    order = np.argsort(files << 32 | lines, kind="stable")  # a symbol's rows stay together
    files, lines, symbols, sizes = (column[order] for column in (files, lines, symbols, sizes))
    is_first = np.append(True, (np.diff(files) | np.diff(lines) | np.diff(symbols)) != 0)
    return SourceLines(
        files=list(numbers),
        file=files[is_first].tolist(),
        line=lines[is_first].tolist(),
        symbol=symbols[is_first].tolist(),
        size=sums_by(is_first.cumsum() - 1, sizes, int(is_first.sum())).tolist(),
    )


def _in_file(program: Program, table: LineTable) -> RangeMap:
    """The file offsets of the code that each of its ranges covers."""
    ranges = table.ranges
    by_address = RangeMap(ranges.starts, ranges.ends, np.arange(len(ranges.starts)))
    found = [RangeMap()]
    for span in program.image.spans_of(ByteClass.CODE):
        start, end, offset = as_column([span.start, span.end, span.offset])
        starts, ends, rows = by_address.within(start, end)
        found.append(
            RangeMap(
                np.maximum(starts, start) - start + offset,
                np.minimum(ends, end) - start + offset,
                rows,
            )
        )
    return RangeMap().claim(*map(np.concatenate, zip(*found, strict=True)))
