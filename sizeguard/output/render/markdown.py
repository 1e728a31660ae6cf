"""Blocks as GitHub-flavoured markdown. Names stand in code spans, where nothing is markup."""

import html
import re
from collections.abc import Iterator, Sequence

from sizeguard.output.document import (
    Bar,
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Row,
    Table,
    Toned,
    spans,
)
from sizeguard.output.render.inert import printable, shortened

_BAR_WIDTH = 10
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#@]|(?<![^\W_])_|_(?![^\W_])")


def render_markdown(blocks: Sequence[Block]) -> str:
    return "\n".join(_lines(blocks)).strip("\n") + "\n"


def _lines(blocks: Sequence[Block]) -> Iterator[str]:
    previous = None
    for block in blocks:
        if not (isinstance(block, Line) and block.indent and isinstance(previous, Line)):
            yield ""
        if isinstance(block, Heading):
            yield f"{'#' * (block.level + 1)} {_inline(block.content)}"
        elif isinstance(block, Line):
            bullet = "  " * (block.indent - 1) + "- " if block.indent else ""
            # No line may start with a slash: GitLab would run it as a quick action.
            yield bullet + re.sub(r"^(?=[/:])", r"\\", _inline(block.content).strip())
        elif isinstance(block, Details):
            yield f"<details><summary>{html.escape(printable(block.summary))}</summary>"
            yield from _lines(block.blocks)
            yield "\n</details>"
        else:
            yield from _table(block)
        previous = block


def _table(table: Table) -> Iterator[str]:
    def row(cells: Row) -> str:
        # A pipe ends a cell even inside a code span.
        return "| " + " | ".join(_inline(cell).replace("|", "\\|") for cell in cells) + " |"

    yield row(table.headers)
    yield "|" + "|".join("--:" if align == "r" else ":--" for align in table.align) + "|"
    yield from map(row, table.rows)


def _inline(content: Inline) -> str:
    written = ""
    for span in spans(content):
        if isinstance(span, Bar):
            written += "█" * round(min(max(span.share, 0), 1) * _BAR_WIDTH)
        elif isinstance(span, Name):
            written += " " * written.endswith("`") + _code(span)
        elif isinstance(span, Toned) and span.tone != "dim" and span.text.strip():
            escaped = _escape(span.text)
            written += escaped.replace(escaped.strip(), f"**{escaped.strip()}**", 1)
        else:
            written += _escape(span.text if isinstance(span, Toned) else span)
    return written


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _code(name: Name) -> str:
    """A backtick cannot be escaped, so the fence is longer than any run of them inside."""
    text = shortened(printable(name.text), name.longest) or " "
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"
