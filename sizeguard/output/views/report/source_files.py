"""A binary's code by source file. Debug information would dwarf it, so shares are of the code."""

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.source_files import is_code
from sizeguard.output.document import Name, Row, Table, Toned, Words
from sizeguard.output.views.common import shares
from sizeguard.snapshot.model import Binary
from sizeguard.system.wording import exact, percent, short_size

_LARGE = 0.1  # of the code
_MOST_OPENED = 3


def largest_source_file(binary: Binary) -> Words:
    """The end of a sentence."""
    code = list(filter(is_code, binary.groups))
    total = sum(row.size for row in code)
    if not (first := next((row for row in code if row.named), None)):
        return ("; it has no line table.",)
    share = f"; of its {short_size(total)} of code, {percent(first.size, total)} is from "
    return share, Name(first.name), "."


def source_file_table(binary: Binary, grouping: Grouping, top: int) -> Table:
    from sizeguard.analysis.breakdown.parts_of_row import opened  # which imports numpy

    code = list(filter(is_code, binary.groups))
    total = sum(row.size for row in code)
    count = shares.rows_shown([row.size for row in code], top)
    rows: list[Row] = []
    for index, row in enumerate(code[:count]):
        functions = exact(row.count) if row.count else ""
        rows.append((Name(row.name), *shares.cells(row.size, total), functions))
        if index < _MOST_OPENED and row.size >= _LARGE * total:
            lines = opened(binary, row, grouping)[: max(shares.PARTS_SHOWN, top // 3)]
            rows += [((shares.PART, Name(n.name)), *shares.cells(n.size, total), "") for n in lines]
    if rest := code[count:]:
        rows.append((shares.more(len(rest)), *shares.cells(sum(r.size for r in rest), total), ""))
    if other := sum(row.size for row in binary.groups) - total:
        rows.append((Toned("not code", "dim"), short_size(other), "", "", ""))
    return Table((grouping.dimension.title, "Size", "Of the code", "", "Functions"), "lrrlr", rows)
