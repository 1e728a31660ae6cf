"""A sheet as CSV."""

import csv
import io

from sizeguard.output.render.inert import printable
from sizeguard.output.views.document import Sheet


def render_csv(sheet: Sheet) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_as_text, sheet.headers))
    writer.writerows([_as_text(v) if isinstance(v, str) else v for v in row] for row in sheet.rows)
    return output.getvalue()


def _as_text(value: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a formula, and a CI log a command."""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "::")) else text
