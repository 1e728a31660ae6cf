"""The place of every key in a TOML document, which `tomllib` does not keep."""

import re
import tomllib
from collections import Counter, deque
from typing import NamedTuple

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    "|".join(
        [
            r'"""(?:\\.|[^\\])*?"{3,5}',
            r"'''.*?'{3,5}",
            r'"(?:\\.|[^"\\])*"',
            r"'[^']*'",
            r"#[^\n]*",
            r"[\n\[\]{},=]",
            r"""[^ \t\n\[\]{},=#"']+""",
        ]
    ),
    re.DOTALL,
)


def key_lines(text: str) -> dict[KeyPath, int]:
    """Map paths such as `("budget", 0, "max")` to where they first appear, in valid TOML."""
    return _Scanner(text).scan()


class Layout(NamedTuple):
    """Offsets into the text, as start and end."""

    values: dict[KeyPath, tuple[int, int]]  # of what follows an `=` or stands in a list
    statements: list[tuple[KeyPath, int, int]]  # each header and outermost pair, in order


def layout_of(text: str) -> Layout:
    scanner = _Scanner(text)
    scanner.scan()
    return scanner.layout


class _Scanner:
    def __init__(self, text: str) -> None:
        self.tokens = deque(_TOKEN.findall(text + "\n"))
        self.text = text + "\n"
        self.offset = 0  # where the last token taken ends
        self.layout = Layout({}, [])
        self.line = 1
        self.lines: dict[KeyPath, int] = {}
        self.array_lengths: Counter[KeyPath] = Counter()

    def scan(self) -> dict[KeyPath, int]:
        table: KeyPath = ()
        while token := self._next_item():
            start = self._next_offset()
            if token == "[":
                path = table = self._header()
            else:
                path = self._pair(table)
            self.layout.statements.append((path, start, self.offset))
        return self.lines

    def _next_offset(self) -> int:
        return self.text.index(self.tokens[0], self.offset)

    def _take(self) -> str:
        self.offset = self._next_offset() + len(self.tokens[0])
        token: str = self.tokens.popleft()
        self.line += token.count("\n")
        return token

    def _next_item(self) -> str:
        """Skip what lies between items, and show the next token; "" at the end."""
        while self.tokens and self.tokens[0][0] in "\n,#":
            self._take()
        return self.tokens[0] if self.tokens else ""

    def _key(self, end: str) -> list[str]:
        source = "".join(iter(self._take, end))
        if not any(quote in source for quote in "\"'"):
            return source.split(".")
        parts = []
        node = tomllib.loads(source + "={}")
        while node:
            ((part, node),) = node.items()
            parts.append(part)
        return parts

    def _header(self) -> KeyPath:
        self._take()
        is_array = self.tokens[0] == "["
        if is_array:
            self._take()
        path: KeyPath = ()
        for part in self._key("]"):
            if path in self.array_lengths:
                path += (self.array_lengths[path] - 1,)
            path += (part,)
        if is_array:
            self._take()
            self.array_lengths[path] += 1
            path += (self.array_lengths[path] - 1,)
        self._record(path)
        return path

    def _pair(self, table: KeyPath) -> KeyPath:
        path = (*table, *self._key("="))
        self._value(path)
        return path

    def _value(self, path: KeyPath) -> None:
        self._record(path)
        start = self._next_offset()
        opening = self._take()
        if opening == "{":
            while self._next_item() != "}":
                self._pair(path)
            self._take()
        elif opening == "[":
            index = 0
            while self._next_item() != "]":
                self._value((*path, index))
                index += 1
            self._take()
        elif self.tokens[0][0].isdigit():  # the time of a date written with a space
            self._take()
        self.layout.values[path] = (start, self.offset)

    def _record(self, path: KeyPath) -> None:
        for length in range(1, len(path) + 1):
            self.lines.setdefault(path[:length], self.line)
