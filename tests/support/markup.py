"""Odd names, and markdown as a real GFM implementation reads it."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

ODD_NAMES = [
    "operator||",
    "a\\|b",
    "`vftable'",
    "``x`",
    "<script>alert(1)</script>",
    "@someone",
    "[red]x[/red]",
    "::error::boom",
    "a##[error]boom",
    "two\nlines",
    "=1+1",
    "/merge",
    "__init__",
    "\x1b[31mred",
    "café",
]


class Rendered(HTMLParser):
    """The tags, code spans, table rows and remaining prose of a markdown text."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.rows, self.prose = set(), [], [], ""
        self._open = []
        self.html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open.append(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._open.remove(tag)

    def handle_data(self, data):
        if {"td", "th"} & set(self._open):
            self.rows[-1][-1] += data
        if "code" in self._open:
            self.code.append(data)
        else:
            self.prose += data


def headline(comment: str) -> str:
    """The first line that a reader sees, below the hidden marker."""
    return next(line for line in comment.splitlines() if line and not line.startswith("<!--"))
