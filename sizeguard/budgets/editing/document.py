"""A budget file as it is saved, and changes to its TOML."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from itertools import zip_longest
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sizeguard.budgets.discovery import parse_budgets
from sizeguard.budgets.lines import KeyPath, Statement, statements_of
from sizeguard.budgets.model import BudgetFile
from sizeguard.errors import BudgetError
from sizeguard.system.text import decode_text, with_lines, without_strays


@dataclass(frozen=True)
class BudgetText:
    path: Path
    data: bytes

    @cached_property
    def text(self) -> str:
        return decode_text(self.data, self.path)

    @cached_property
    def budgets(self) -> BudgetFile:
        return parse_budgets(self.text, self.path)

    def with_lines(self, lines: Mapping[int, str | None]) -> "BudgetText":
        """Raises `BudgetError` rather than return a file that does not load."""
        try:
            new = BudgetText(self.path, with_lines(self.data, lines))
            _ = new.budgets
        except BudgetError as error:
            raise BudgetError(
                f"nothing was written, as the new text would not load: {error.message}", error.hint
            ) from None
        return new

    def diff_from(self, old: "BudgetText") -> list[str]:
        name = self.path.as_posix()
        before, after = (
            without_strays(item.text).removesuffix("\n").split("\n") for item in (old, self)
        )
        return list(difflib.unified_diff(before, after, name, name, lineterm=""))


class Editor:
    """Collects changes, whose values are given as TOML text, until `finish`.

    tomlkit gets one statement at a time. Given the whole file, it moves a table that stands
    between two budgets, and takes quadratic time over dotted keys.
    """

    def __init__(self, file: BudgetText) -> None:
        self._file, self._lines = file, file.text.split("\n")
        self._expected = tomllib.loads(file.text, parse_float=Decimal)
        self._pairs: dict[KeyPath, Statement] = {}
        self._last: dict[KeyPath, Statement] = {}  # under each key
        self._table_ends: dict[KeyPath, int] = {}
        for item in statements_of(file.text):
            if item.path != item.table:
                self._pairs[item.path] = item
            self._last |= dict.fromkeys(_prefixes(item.path), item)
            self._table_ends[item.table] = item.lines[-1]
        self._edited: dict[Statement, tomlkit.TOMLDocument] = {}
        self._added: dict[int, list[str]] = {}  # after each line

    def get(self, path: KeyPath) -> Any:
        return _at(self._expected, path)

    def set(self, path: KeyPath, source: str) -> None:
        self.get(path[:-1])[path[-1]] = toml_value(source)
        self._editable_parent(path)[path[-1]] = tomlkit.value(source)

    def append_table(self, path: KeyPath, pairs: list[str]) -> None:
        """A header cannot extend what is written inline, so there the table is inline too."""
        inline = "{ " + ", ".join(pairs) + " }"
        self.get(path[:-1]).setdefault(path[-1], []).append(toml_value(inline))
        if (parent := self._editable_parent(path)) is not None:
            parent.setdefault(path[-1], []).append(tomlkit.value(inline))
            return
        last = self._last[path[:-1]]
        line = self._lines[last.lines[0]]
        indent = line.removesuffix(line.lstrip())
        header = "[[" + ".".join(part for part in path if isinstance(part, str)) + "]]"
        added = self._added.setdefault(self._table_ends[last.table], [])
        added += ["", *(indent + text for text in (header, *pairs))]

    def finish(self) -> BudgetText:
        """Raises `BudgetError` unless the new text holds exactly the intended values."""
        lines: dict[int, str | None] = {}
        for statement, document in self._edited.items():
            new = document.as_string().split("\n", len(statement.lines) - 1)
            # A value that was a multi-line string now takes fewer lines.
            lines |= zip_longest(reversed(statement.lines), reversed(new))
        for number, added in self._added.items():
            lines[number] = "\n".join([lines.get(number) or self._lines[number], *added])
        file = self._file.with_lines(lines)
        # Compared as text, since nan is not equal to itself.
        if repr(tomllib.loads(file.text, parse_float=Decimal)) != repr(self._expected):
            raise self._refusal("the edit would change other values")
        return file

    def _editable_parent(self, path: KeyPath) -> Any:
        """The table that tomlkit made of the pair that holds `path`; None if no pair does."""
        pair = next(filter(None, map(self._pairs.get, _prefixes(path))), None)
        if pair is None:
            return None
        if pair not in self._edited:
            try:
                self._edited[pair] = tomlkit.parse("\n".join(self._lines[n] for n in pair.lines))
            except TOMLKitError:
                raise self._refusal(f"line {pair.lines[0] + 1} cannot be edited") from None
        return _at(self._edited[pair], path[len(pair.table) : -1])

    def _refusal(self, cause: str) -> BudgetError:
        hint = "write each budget as a [[budget]] table, with one limit on each line"
        return BudgetError(f"nothing was written to {self._file.path}, as {cause}", hint)


def _at(table: Any, path: KeyPath) -> Any:
    return reduce(getitem, path, table)


def _prefixes(path: KeyPath) -> list[KeyPath]:
    return [path[:length] for length in range(1, len(path) + 1)]


def toml_value(source: str) -> Any:
    return tomllib.loads(f"value = {source}", parse_float=Decimal)["value"]


def quoted(text: str) -> str:
    # tomlkit writes an escape character as `\e`, which TOML 1.0 lacks.
    parts = (tomlkit.string(part).as_string()[1:-1] for part in text.split("\x1b"))
    return '"' + "\\u001b".join(parts) + '"'
