"""Move `max` limits to today's figures."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from sizeguard.budgets.checking import CheckResult
from sizeguard.budgets.editing import spelling
from sizeguard.budgets.editing.draft import Draft
from sizeguard.budgets.lines import layout_of
from sizeguard.budgets.model import Budget, BudgetFile, MaxRule
from sizeguard.system.text import Edit


class Standing(NamedTuple):
    """A limit and the figure of its largest target."""

    budget: Budget
    rule: MaxRule
    largest: int | float
    unit: str


class Change(NamedTuple):
    standing: Standing
    limit: int | float


def standings(budgets: BudgetFile, result: CheckResult) -> Iterator[Standing]:
    """The limits that may move: not those that are kept, match nothing or lack a figure."""
    for budget in budgets.budgets:
        for rule in budget.rules:
            if budget.keep or not isinstance(rule, MaxRule):
                continue
            found = [f for f in result.findings if (f.budget, f.rule) == (budget.name, rule.key)]
            figures = [finding.actual for finding in found if finding.actual is not None]
            if found and len(figures) == len(found):
                yield Standing(budget, rule, max(0, *figures), found[0].unit)


def tighten(draft: Draft, result: CheckResult, margin: Fraction) -> tuple[Draft, list[Change]]:
    passing = [s for s in standings(draft.budgets(), result) if s.largest <= s.rule.limit]
    # Rounding decides whether a limit falls, so try them all and keep those that did.
    _, changes = moved(draft, passing, margin)
    lower = [item.standing for item in changes if item.limit < item.standing.rule.limit]
    return moved(draft, lower, margin)


def moved(draft: Draft, limits: list[Standing], margin: Fraction) -> tuple[Draft, list[Change]]:
    """Put each limit at its largest target plus the margin, or plus its own if it has one."""
    text = draft.text
    values = layout_of(text).values
    edits = []
    for standing in limits:
        rule = standing.rule
        if rule.reference is None:
            start, end = values[rule.path]
            edits.append(Edit(start, end, _limit(standing, margin, like=text[start:end])))
        else:
            start, end = values[(*rule.path, "reference")]
            edits.append(Edit(start, end, spelling.number(standing.largest)))
    new = draft.changed(edits)
    now = {
        rule.path: rule.limit
        for budget in new.budgets().budgets
        for rule in budget.rules
        if isinstance(rule, MaxRule)
    }
    return new, [Change(standing, now[standing.rule.path]) for standing in limits]


def _limit(standing: Standing, margin: Fraction, like: str) -> str:
    largest, warn_at = Fraction(str(standing.largest)), standing.budget.warn_at
    is_measurement = isinstance(standing.rule.limit, float)
    limit = largest * (1 + margin)
    if not margin:
        return spelling.number(standing.largest)
    if warn_at and largest and largest >= math.floor(limit) * warn_at:
        # A limit that has just been set should not warn at once.
        step = largest / 1000 if is_measurement else 1
        limit = max(limit, largest / warn_at + step)
    return spelling.measurement(limit) if is_measurement else spelling.size(int(limit), like)
