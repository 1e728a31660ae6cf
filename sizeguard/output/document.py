"""The blocks that every view is made of, and every text renderer can lay out."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Tone = Literal["good", "warn", "bad", "dim", "strong"]
_LONGEST = 160  # characters


class Name(Struct, frozen=True):
    """Text that came from an input: a path, symbol or label. Renderers keep it inert."""

    text: str
    longest: int = _LONGEST  # the middle of a longer one is cut


class Toned(Struct, frozen=True):
    """Our own words, emphasised."""

    text: str
    tone: Tone


class Bar(Struct, frozen=True):
    share: float  # 0 to 1


Span = str | Name | Toned | Bar
Words = tuple[Span, ...]
Inline = Span | Words
Row = Sequence[Inline]


class Heading(Struct, frozen=True):
    content: Inline
    level: int = 2  # 1 is the verdict or title


class Line(Struct, frozen=True):
    content: Inline
    indent: int = 0  # indented lines belong to the line above, and are list items in markdown


class Table(Struct, frozen=True):
    headers: Sequence[str | Name]
    align: str  # "l" or "r" for each column
    rows: Sequence[Row]
    keeps_names: bool = False  # even if the terminal is too narrow for them


class Details(Struct, frozen=True):
    """Blocks that markdown folds away. The terminal shows them under a heading."""

    summary: str
    blocks: "Sequence[Block]"


Block = Heading | Line | Table | Details


class Sheet(Struct, frozen=True):
    """Exact values in long form, for CSV. A row may leave out last columns that do not apply."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str | int | float | None]]


def spans(content: Inline) -> Words:
    return content if isinstance(content, tuple) else (content,)


def message(text: str) -> Name:
    """A sentence that holds names from an input, and is of little use when cut."""
    return Name(text, 600)


def listed(names: Sequence[str], most: int, longest: int = _LONGEST) -> Words:
    """Names with commas between them, and a count of those left out."""
    shown: list[Span] = [span for name in names[:most] for span in (", ", Name(name, longest))]
    del shown[:1]
    return (*shown, f" and {len(names) - most:,} more") if len(names) > most else tuple(shown)


def names_apart(words: Words) -> list[str]:
    """For a page's script: our own words and names from an input, in turns."""
    texts = [""]
    for span in words:
        if isinstance(span, Name):
            texts += [span.text, ""]
        elif not isinstance(span, Bar):
            texts[-1] += span if isinstance(span, str) else span.text
    return texts


def plain_text(content: Inline) -> str:
    return "".join(names_apart(spans(content)))
