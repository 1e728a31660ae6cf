"""Write text from an input so that no terminal, CI log or spreadsheet takes it as a command."""

import csv
import io
import re

from sizeguard.output.document import Sheet

_LOG_COMMAND = re.compile(r"##(?=\w*\[)")
_LEADING_COLONS = re.compile(r"(?m)^(\s*)::")


def printable(text: str) -> str:
    """Spell out newlines, escape codes and other characters that do not print."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _LOG_COMMAND.sub(r"##\\", text) if "##" in text else text


def log_safe(output: str) -> str:
    """GitHub runs any line that starts with `::`, whatever space comes before."""
    return _LEADING_COLONS.sub(r"\1\\::", output)


def shortened(text: str, width: int, ellipsis: str = "…") -> str:
    """Cut the middle: paths and signatures differ at both ends."""
    if len(text) <= width:
        return text
    kept = max(width - len(ellipsis), 2)
    return text[: kept - kept // 3] + ellipsis + text[len(text) - kept // 3 :]


def render_csv(sheet: Sheet) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_csv_cell, sheet.headers))
    for row in sheet.rows:
        blanks = [None] * (len(sheet.headers) - len(row))
        writer.writerow([*(_csv_cell(v) if isinstance(v, str) else v for v in row), *blanks])
    return output.getvalue()


def _csv_cell(value: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a formula, and a CI log a command."""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "::")) else text
