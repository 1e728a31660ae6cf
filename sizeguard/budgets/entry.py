"""A value of the budget file that knows where it stands, so that each complaint says where."""

import difflib
import json
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.budgets.lines import KeyPath
from sizeguard.errors import BudgetError, ContentError
from sizeguard.system.globs import require_path_pattern, require_text_pattern
from sizeguard.system.text import NOT_UNICODE, SAVE_AS_UTF8, STRAY, without_strays

T = TypeVar("T")


class Entry(Struct, frozen=True, kw_only=True):
    value: object
    file: str
    lines: Mapping[KeyPath, int]
    path: KeyPath = ()
    key: str = ""  # dotted, from the budget or from the top of the file
    budget: str = ""  # the budget that holds it, as a message names it

    @property
    def line(self) -> int:
        return self.lines.get(self.path, 1)

    def error(self, message: str, hint: str | None = None) -> BudgetError:
        budget = f"{self.budget}: " if self.budget else ""
        return BudgetError(f"{self.file}:{self.line}: {budget}{message}", hint, self.line)

    def invalid(self, complaint: str, hint: str | None = None) -> BudgetError:
        shown = "" if isinstance(self.value, dict | list) else f" = {_literal(self.value)}"
        return self.error(f"{self.key}{shown} {complaint}", hint)

    def unknown(self, valid: Collection[str], hint: str | None = None) -> BudgetError:
        """Refuse this entry's key. `valid` holds whole dotted keys."""
        message = f"unknown key '{self.key}'; the nearest valid key is '{nearest(self.key, valid)}'"
        return self.error(message, hint)

    def table(self, keys: Collection[str] | None = None) -> "dict[str, Entry]":
        """Return the entries of a table, which may hold only `keys` if those are given."""
        if not isinstance(self.value, dict):
            example = f"write {self.key}.{next(iter(keys or ['NAME']))} = ..."
            raise self.invalid("is not a table", example)
        prefix = f"{self.key}." if self.key else ""
        entries = {
            name: replace(self, value=value, path=(*self.path, name), key=prefix + name)
            for name, value in self.value.items()
        }
        for name, entry in entries.items():
            if keys is not None and name not in keys:
                raise entry.unknown(
                    [prefix + key for key in keys], f"the keys here are {', '.join(keys)}"
                )
        return entries

    def items(self) -> "list[Entry]":
        """Return the entries of a list. A lone value is a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [
            replace(self, value=value, path=(*self.path, index))
            for index, value in enumerate(self.value)
        ]

    def readable(self) -> "Entry":
        """Refuse a stray byte at any depth: a pattern with one would match nothing, and so pass.

        A reason is only shown, so there it is replaced.
        """
        value = self.value
        if isinstance(value, str) and self.path[-1] == "reason" and "labels" not in self.path:
            value = without_strays(value)
        if STRAY.search(self.key) or (isinstance(value, str) and STRAY.search(value)):
            raise self.error(f"{without_strays(self.key)} {NOT_UNICODE}", SAVE_AS_UTF8)
        if isinstance(value, dict):
            value = {name: entry.readable().value for name, entry in self.table().items()}
        elif isinstance(value, list):
            value = [entry.readable().value for entry in self.items()]
        return replace(self, value=value)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.invalid("is not a string", "write the text in quotes")
        if not self.value.strip():
            raise self.invalid("is empty")
        # A stray or pasted no-break space would make a deny pattern match nothing, and so pass.
        return self.value.replace("\u00a0", " ").strip()

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def pattern(self) -> str:
        """A deny pattern that cannot match would pass every build, so it is refused."""
        text = self.text()
        self.parsed(lambda written: require_text_pattern(str(written)))
        return text

    def path_pattern(self) -> str:
        text = self.pattern()
        self.parsed(lambda _: require_path_pattern(text))
        return text

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.invalid("is not a boolean", "write true or false, without quotes")
        return self.value

    def parsed(self, parse: Callable[[object], T]) -> T:
        try:
            return parse(self.value)
        except ContentError as error:
            raise self.invalid(error.message, error.hint) from None


def nearest(text: str, choices: Collection[str]) -> str:
    return difflib.get_close_matches(text.lower(), choices, n=1, cutoff=0)[0]


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
