"""The mark on figures whose owner is inferred, and the one line that explains it."""

from collections.abc import Sequence

from sizeguard.analysis.compare.result import Cause
from sizeguard.output.document import Block, Details, Line, Table, Toned, spans
from sizeguard.snapshot.model import Group

MARK = "~"
LEGEND = f"{MARK} marks bytes whose owner is inferred. sizeguard report --evidence ROW shows how."


def mark(row: Cause | Group) -> str:
    """Stands before a figure of which any part is inferred."""
    return MARK if row.inferred else ""


def with_legend(blocks: Sequence[Block]) -> list[Block]:
    """Explain the mark under the first table, or run of lines, that has it."""
    marked = [index for index, block in enumerate(blocks) if _is_marked(block)]
    # It would part an opening sentence from what supports it, so a later place is better.
    marked = [n for n in marked if isinstance(blocks[n], Line | Table)] or marked
    if not marked:
        return list(blocks)
    block, end = blocks[marked[0]], marked[0] + 1
    if isinstance(block, Details):
        explained = Details(block.summary, with_legend(block.blocks))
        return [*blocks[: end - 1], explained, *blocks[end:]]
    while not isinstance(block, Table) and end < len(blocks) and isinstance(blocks[end], Line):
        end += 1
    return [*blocks[:end], Line(Toned(LEGEND, "dim")), *blocks[end:]]


def _is_marked(block: Block) -> bool:
    """Only our own words count: a destructor's name has the same character."""
    if isinstance(block, Details):
        return any(map(_is_marked, block.blocks))
    rows = block.rows if isinstance(block, Table) else [[block.content]]
    return any(
        MARK in (span if isinstance(span, str) else span.text)
        for row in rows
        for cell in row
        for span in spans(cell)
        if isinstance(span, str | Toned)
    )
