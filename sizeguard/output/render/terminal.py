"""Blocks as terminal text. Nothing passes through rich's markup, so names cannot carry styles.

rich's own tables take 46 ms with their import for 36 rows and 2.8 s for 5,000, against 5 ms and
0.2 s here.
"""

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
from sizeguard.output.render.inert import log_safe, printable, shortened

_STYLES = {
    "good": "bold green",
    "warn": "bold yellow",
    "bad": "bold red",
    "dim": "dim",
    "strong": "bold",
    "bar": "cyan",
}
_BAR_WIDTH, _GAP, _NARROWEST_NAME = 12, "  ", 18
_EIGHTHS = " ▏▎▍▌▋▊▉"
_ASCII = str.maketrans({"…": "...", "→": "->", "↳": "-", "·": "-"})
_ASCII |= str.maketrans(dict(zip("▁▂▃▄▅▆▇█", "_.--==##", strict=True)))
_OUR_SIGNS = dict.fromkeys([*_ASCII, *map(ord, _EIGHTHS)])  # each is one cell wide

_Pieces = list[tuple[str, str]]  # text and the name of its style


class Terminal:
    def __init__(self, width: int = 160, color: bool = False, unicode: bool = True) -> None:
        self.width, self.color, self.unicode = width, color, unicode

    def render(self, blocks: Sequence[Block]) -> str:
        return log_safe("\n".join(line.rstrip() for line in self._lines(blocks)).strip("\n") + "\n")

    def _lines(self, blocks: Sequence[Block]) -> Iterator[str]:
        previous = None
        for block in blocks:
            flows_on = isinstance(block, Line) and isinstance(previous, Line | Heading)
            under_heading = isinstance(previous, Heading) and previous.level > 1
            if previous is not None and not flows_on and not under_heading:
                yield ""
            if isinstance(block, Heading):
                yield self._paint(
                    [(t, style or "strong") for t, style in self._pieces(block.content)]
                )
            elif isinstance(block, Line):
                yield "  " * block.indent + self._paint(self._pieces(block.content))
            elif isinstance(block, Details):
                yield from self._lines([Heading(block.summary, 3), *block.blocks])
            else:
                yield from self._table(block)
            previous = block

    def _table(self, table: Table) -> Iterator[str]:
        headers = [Toned(h.text if isinstance(h, Name) else h, "dim") for h in table.headers]
        rows: list[Row] = [headers, *table.rows]
        cells = [[self._pieces(cell) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        named = [
            index
            for index in range(len(widths))
            if any(isinstance(span, Name) for row in rows for span in spans(row[index]))
        ]
        # Only names are shortened, the widest column first: a cut figure would be a wrong one.
        excess = 0 if table.keeps_names else sum(widths) + len(_GAP) * len(widths) - self.width
        while (
            excess > 0
            and named
            and widths[widest := max(named, key=widths.__getitem__)] > _NARROWEST_NAME
        ):
            widths[widest] -= 1
            excess -= 1
        for row, laid_out in zip(rows, cells, strict=True):
            line = ""
            for cell, pieces, width, align in zip(row, laid_out, widths, table.align, strict=True):
                if (over := _width(pieces) - width) > 0:
                    names = [
                        min(len(s.text), s.longest) for s in spans(cell) if isinstance(s, Name)
                    ]
                    longest = max(names, default=0)
                    pieces = self._pieces(cell, max(longest - over, 12))
                padding = " " * (width - _width(pieces))
                text = self._paint(pieces)
                line += _GAP + (padding + text if align == "r" else text + padding)
            yield line

    def _pieces(self, content: Inline, longest_name: int | None = None) -> _Pieces:
        pieces = []
        for span in spans(content):
            if isinstance(span, Bar):
                pieces.append((self._bar(span.share), "bar"))
            elif isinstance(span, Name):
                ellipsis = "…" if self.unicode else "..."
                pieces.append(
                    (shortened(printable(span.text), longest_name or span.longest, ellipsis), "")
                )
            else:
                text, style = (span.text, span.tone) if isinstance(span, Toned) else (span, "")
                pieces.append((printable(text if self.unicode else text.translate(_ASCII)), style))
        return pieces

    def _bar(self, share: float) -> str:
        whole, eighths = divmod(round(min(max(share, 0), 1) * _BAR_WIDTH * 8), 8)
        return "█" * whole + _EIGHTHS[eighths].strip() if self.unicode else "#" * whole

    def _paint(self, pieces: _Pieces) -> str:
        if not self.color:
            return "".join(text for text, _ in pieces)
        from rich.color import ColorSystem
        from rich.style import Style

        return "".join(
            Style.parse(_STYLES.get(style, "none")).render(text, color_system=ColorSystem.STANDARD)
            for text, style in pieces
        )


def _width(pieces: _Pieces) -> int:
    text = "".join(text for text, _ in pieces)
    if text.isascii() or text.translate(_OUR_SIGNS).isascii():  # which spares importing rich
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
