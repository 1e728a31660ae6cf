"""Raise the broken limits, and record why."""

import datetime
from fractions import Fraction

from sizeguard.budgets.checking import CheckResult
from sizeguard.budgets.editing.draft import Draft, line_end
from sizeguard.budgets.editing.limits import Change, moved, standings
from sizeguard.budgets.editing.spelling import number, quoted
from sizeguard.budgets.lines import KeyPath, layout_of
from sizeguard.system.text import Edit


def accept(
    draft: Draft, result: CheckResult, margin: Fraction, reason: str, date: datetime.date
) -> tuple[Draft, list[Change]]:
    broken = [s for s in standings(draft.budgets(), result) if s.largest > s.rule.limit]
    draft, changes = moved(draft, broken, margin)
    for standing, limit in changes:
        pairs = [
            f"rule = {quoted(standing.rule.key)}",
            f"date = {date.isoformat()}",
            f"old = {number(standing.rule.limit)}",
            f"new = {number(limit)}",
            f"reason = {quoted(reason)}",
        ]
        draft = draft.changed([_record(draft.text, standing.budget.path, pairs)])
    return draft, changes


def _record(text: str, budget: KeyPath, pairs: list[str]) -> Edit:
    """A header cannot extend what is written inline, so there the record is inline too."""
    values, statements = layout_of(text)
    inline = "{ " + ", ".join(pairs) + " }"
    raises = (*budget, "raises")
    if raises in values:
        ends = [end for path, (_, end) in values.items() if path[:-1] == raises]
        at = max(ends, default=values[raises][0] + 1)
        return Edit(at, at, f", {inline}" if ends else inline)
    if budget in values:
        at = max(end for path, (_, end) in values.items() if path[:-1][: len(budget)] == budget)
        return Edit(at, at, f", raises = [{inline}]")
    _, start, end = [item for item in statements if item[0][: len(budget)] == budget][-1]
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    header = ".".join(part for part in raises if isinstance(part, str))
    at = line_end(text, end)
    return Edit(at, at, "\n" + "".join(f"\n{indent}{line}" for line in (f"[[{header}]]", *pairs)))
