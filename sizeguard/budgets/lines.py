"""The line of every key in a TOML document, which neither `tomllib` nor `tomlkit` keeps."""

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


class Statement(NamedTuple):
    """A header, or a `key = value` pair that is not inside another."""

    table: KeyPath  # that the header opens, or that the pair stands in
    path: KeyPath
    lines: range  # counted from 0


def key_lines(text: str) -> dict[KeyPath, int]:
    """Map paths such as `("budget", 0, "max")` to where they first appear, in valid TOML."""
    return _Scanner(text).lines


def statements_of(text: str) -> list[Statement]:
    return _Scanner(text).statements


class _Scanner:
    def __init__(self, text: str) -> None:
        self.tokens = deque(_TOKEN.findall(text + "\n"))
        self.line = 1
        self.lines: dict[KeyPath, int] = {}
        self.statements: list[Statement] = []
        self.array_lengths: Counter[KeyPath] = Counter()
        table: KeyPath = ()
        while token := self._next_item():
            first = self.line - 1
            if token == "[":
                path = table = self._header()
            else:
                path = self._pair(table)
            self.statements.append(Statement(table, path, range(first, self.line)))

    def _take(self) -> str:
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

    def _record(self, path: KeyPath) -> None:
        for length in range(1, len(path) + 1):
            self.lines.setdefault(path[:length], self.line)
