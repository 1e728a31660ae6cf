"""Move `max` limits to today's figures: down to tighten them, up to accept growth."""

import datetime
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from sizeguard.budgets.checking.result import CheckResult, Reason, reason_of
from sizeguard.budgets.editing.document import BudgetText, Editor, quoted, toml_value
from sizeguard.budgets.entry import Entry
from sizeguard.budgets.lines import KeyPath
from sizeguard.budgets.metric_rules import parse_limit
from sizeguard.budgets.model import Budget, MaxRule
from sizeguard.budgets.quantities import spell_measurement, spell_number, spell_size
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.system.grouping import grouped


class NewLimit(NamedTuple):
    budget: Budget
    rule: MaxRule
    largest: int | float  # the figure of its largest target
    unit: str
    limit: int | float
    path: KeyPath  # of the value to write: the limit, or its reference
    source: str  # that value as TOML


def tighten(
    file: BudgetText, result: CheckResult, margin: Fraction
) -> tuple[BudgetText, list[NewLimit]]:
    editor = Editor(file)
    proposed = _proposed(file, editor, result, margin, broken=False)
    lowered = [new for new in proposed if new.limit < new.rule.limit]
    for new in lowered:
        editor.set(new.path, new.source)
    return editor.finish(), lowered


def accept(
    file: BudgetText, result: CheckResult, margin: Fraction, reason: str, date: datetime.date
) -> tuple[BudgetText, list[NewLimit]]:
    """Raise the broken limits, and record why."""
    editor = Editor(file)
    raised = list(_proposed(file, editor, result, margin, broken=True))
    for new in raised:
        editor.set(new.path, new.source)
        pairs = [
            f"rule = {quoted(new.rule.key)}",
            f"date = {date.isoformat()}",
            f"old = {spell_number(new.rule.limit)}",
            f"new = {spell_number(new.limit)}",
            f"reason = {quoted(reason)}",
        ]
        editor.append_table((*new.budget.path, "raises"), pairs)
    return editor.finish(), raised


def _proposed(
    file: BudgetText, editor: Editor, result: CheckResult, margin: Fraction, *, broken: bool
) -> Iterator[NewLimit]:
    """Put each limit at its largest target plus the margin, or plus its own if it has one.

    Limits that are kept, match nothing or lack a figure are left out. So is lowering a limit to
    the bytes of the exports alone, which the unstripped build would break.
    """
    findings = grouped(result.findings, lambda finding: (finding.budget, finding.rule))
    for budget in file.budgets.budgets:
        for rule in budget.rules:
            found = findings.get((budget.name, rule.key), [])
            figures = [finding.actual for finding in found if finding.actual is not None]
            measured = found and len(figures) == len(found)
            if budget.keep or not isinstance(rule, MaxRule) or not measured:
                continue
            largest = max(0, *figures)
            if (largest > rule.limit) != broken:
                continue
            if not broken and Reason.EXPORTS_ONLY in map(reason_of, found):
                continue
            old = editor.get(rule.path)
            if rule.reference is None:
                path, source = rule.path, _spelled(budget, rule, largest, margin, like=str(old))
                value = toml_value(source)
            else:
                path, source = (*rule.path, "reference"), spell_number(largest)
                value = old | {"reference": toml_value(source)}
            # Reading the value back gives the limit as it is after rounding.
            entry = Entry(value=value, file=file.budgets.path, lines={(): rule.line}, key=rule.key)
            limit, _ = parse_limit(entry, parse_metric(rule.metric))
            yield NewLimit(budget, rule, largest, found[0].unit, limit, path, source)


def _spelled(budget: Budget, rule: MaxRule, figure: float, margin: Fraction, like: str) -> str:
    if not margin:
        return spell_number(figure)
    largest, warn_at = Fraction(str(figure)), budget.warn_at
    is_measurement = parse_metric(rule.metric).is_measurement
    limit = largest * (1 + margin)
    if warn_at and largest and largest >= math.floor(limit) * warn_at:
        # A limit that has just been set should not warn at once.
        step = largest / 1000 if is_measurement else 1
        limit = max(limit, largest / warn_at + step)
    return spell_measurement(limit) if is_measurement else spell_size(int(limit), like)
