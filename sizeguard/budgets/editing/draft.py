"""A budget file that is being changed."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sizeguard.budgets.discovery import parse_budgets
from sizeguard.budgets.model import BudgetFile
from sizeguard.errors import BudgetError
from sizeguard.system.text import Edit, decode_text, detect_encoding, edited


class Draft(NamedTuple):
    path: Path
    data: bytes

    @property
    def text(self) -> str:
        return decode_text(self.data, self.path)

    def budgets(self) -> BudgetFile:
        return parse_budgets(self.text, self.path)

    def changed(self, edits: Iterable[Edit]) -> "Draft":
        """Raises `BudgetError` rather than return a file that does not load."""
        try:
            draft = Draft(self.path, edited(self.data, edits))
            draft.budgets()
        except UnicodeEncodeError as error:
            raise BudgetError(
                f"{self.path} is in {detect_encoding(self.data)}, "
                f"which cannot hold {error.object[error.start]!r}",
                "save it as UTF-8",
            ) from None
        except BudgetError as error:
            raise BudgetError(
                f"nothing was written, as the new text would not load: {error.message}", error.hint
            ) from None
        return draft

    def diff_from(self, old: "Draft") -> list[str]:
        name = self.path.as_posix()
        before, after = (item.text.removesuffix("\n").split("\n") for item in (old, self))
        return list(difflib.unified_diff(before, after, name, name, lineterm=""))


def line_end(text: str, offset: int) -> int:
    """Where the line ends, after any comment and before its newline."""
    return (text + "\n").index("\n", offset)
