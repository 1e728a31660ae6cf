"""The mark on figures whose owner is inferred, and the one line that explains it."""

from collections.abc import Sequence

from sizeguard.analysis.changes import Row
from sizeguard.output.views.document import Block, Details, Line, Table, Toned, spans
from sizeguard.snapshot.model import Group

MARK = "~"
LEGEND = f"{MARK} marks bytes whose owner is inferred. sizeguard report --evidence ROW shows how."


def mark(row: Row | Group) -> str:
    """Stands before a figure of which any part is inferred."""
    return MARK if row.inferred else ""


def with_legend(blocks: Sequence[Block]) -> list[Block]:
    """Explain the mark under the first table, or run of lines, that has it."""
    for index, block in enumerate(blocks):
        if not _is_marked(block):
            continue
        if isinstance(block, Details):
            opened = Details(block.summary, with_legend(block.blocks))
            return [*blocks[:index], opened, *blocks[index + 1 :]]
        end = index + 1
        while isinstance(block, Line) and end < len(blocks) and isinstance(blocks[end], Line):
            end += 1
        return [*blocks[:end], Line(Toned(LEGEND, "dim")), *blocks[end:]]
    return list(blocks)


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
