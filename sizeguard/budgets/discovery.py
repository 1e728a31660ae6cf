"""Find the budget file and decode its TOML."""

import os
import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from sizeguard.errors import BudgetError, InputError
from sizeguard.system.text import NOT_UNICODE, SAVE_AS_UTF8, STRAY, read_text

if TYPE_CHECKING:
    from sizeguard.budgets.model import BudgetFile

_OUR_TABLE = re.compile(r"^[ \t\[]*tool\s*\.\s*sizeguard\b", re.MULTILINE)


def find_budgets() -> Path | None:
    """Return the nearest `budgets.toml`, else the nearest `pyproject.toml` that has our table.

    The path is relative to the working directory, so that results read the same on every host.
    """
    folders = [Path(*[os.pardir] * depth) for depth in range(len(Path.cwd().parents) + 1)]
    for folder in folders:
        # A dangling link counts, or it would let a parent's limits apply unnoticed.
        if os.path.lexists(folder / "budgets.toml"):
            return folder / "budgets.toml"
    for folder in folders:
        if _has_our_table(folder / "pyproject.toml"):
            return folder / "pyproject.toml"
    return None


def load_budgets(path: str | os.PathLike[str] | None = None) -> "BudgetFile":
    """Read and validate a budget file, by default `find_budgets()`. Raises `BudgetError`."""
    found = locate_budgets(path)
    try:
        text = read_text(found)
    except InputError as error:
        raise BudgetError(error.message, error.hint) from None
    return parse_budgets(text, found)


def locate_budgets(path: str | os.PathLike[str] | None) -> Path:
    found = find_budgets() if path is None else Path(path)
    if found is None:
        raise BudgetError(
            "no budget file: there is no budgets.toml, and no pyproject.toml with "
            "[tool.sizeguard], in this directory or a parent",
            "write a budgets.toml, as `sizeguard budget init` does, or name a file with --budgets",
        )
    return found


def budget_path(text: str, file: Path) -> tuple[str, ...]:
    """The key under which this file's budgets belong. Raises `BudgetError` unless it is TOML."""
    nested = _our_table(_decode(text, file.as_posix())) is not None
    return (
        ("tool", "sizeguard", "budget") if nested or file.name == "pyproject.toml" else ("budget",)
    )


def parse_budgets(text: str, file: Path) -> "BudgetFile":
    """Validate `text` as the content of `file`, which is not read."""
    # Not at the top, since most commands look for a budget file and do without one.
    from sizeguard.budgets.entry import Entry
    from sizeguard.budgets.lines import key_lines
    from sizeguard.budgets.parsing import parse_budget_file

    name = file.as_posix()
    document = _decode(text, name)
    root = Entry(value=document, file=name, lines=key_lines(text))
    if (table := _our_table(document)) is not None:
        if "budget" in document:
            raise BudgetError(
                f"{name} has both [[budget]] and [tool.sizeguard]",
                "in pyproject.toml, write each budget as [[tool.sizeguard.budget]]",
            )
        root = Entry(value=table, file=name, lines=root.lines, path=("tool", "sizeguard"))
    elif file.name == "pyproject.toml":
        raise BudgetError(
            f"{name} has no [tool.sizeguard] table",
            "write each budget as [[tool.sizeguard.budget]]",
        )
    return parse_budget_file(root.readable() if STRAY.search(text) else root)


def _decode(text: str, name: str) -> dict[str, object]:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        lines = text.rstrip("\n").split("\n")
        number = min(int(position[1]), len(lines)) if position else len(lines)
        hint = _syntax_hint(lines[number - 1].strip())
        raise BudgetError(f"{name}:{number}: not valid TOML: {error}", hint, number) from None
    except (RecursionError, ValueError, ArithmeticError):
        raise BudgetError(f"{name} is not valid TOML: a value is too long or too deep") from None


def _syntax_hint(line: str) -> str:
    if STRAY.search(line):
        return f"the line {NOT_UNICODE}: {SAVE_AS_UTF8}"
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return "replace the curly quotes with straight ones"
    if "\u00a0" in line:
        return "replace the no-break spaces with plain ones"
    if re.match(r"<{7}|={7}|>{7}", line):
        return "resolve the merge conflict"
    if bare := re.search(r"=\s*([0-9][0-9.]*(?:,[0-9]+)+|[0-9][0-9.,]* ?(?:[A-Za-z]+|%))", line):
        return f'put the value in quotes: "{bare[1]}"'
    if "\\" in line:
        return "in double quotes a backslash starts an escape: use 'single quotes'"
    return f"the line reads: {line[:100]}"


def _our_table(document: dict[str, object]) -> dict[str, object] | None:
    tools = document.get("tool")
    table = tools.get("sizeguard") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else None


def _has_our_table(path: Path) -> bool:
    try:
        text = read_text(path)
    except InputError:
        return False
    try:
        return "sizeguard" in text and _our_table(_decode(text, path.name)) is not None
    except BudgetError:
        # A broken file is ours to report only if it was meant for us.
        return _OUR_TABLE.search(text) is not None
