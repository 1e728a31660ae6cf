"""Move `max` limits to today's figures, and record the growth that is meant."""

import datetime
import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from sizeguard.analysis.pairing.names import version_of
from sizeguard.budgets.checking.accepted import starting_point, target_key
from sizeguard.budgets.checking.findings import Judged
from sizeguard.budgets.checking.result import Reason, reason_of
from sizeguard.budgets.editing.document import BudgetText, Editor, quoted, toml_value
from sizeguard.budgets.entry import Entry
from sizeguard.budgets.metric_rules import parse_limit
from sizeguard.budgets.model import Accepted, Budget, GrowthRule, MaxRule, NoNewRule, Rule
from sizeguard.budgets.quantities import spell_measurement, spell_number, spell_size
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.system.grouping import grouped


class NewLimit(NamedTuple):
    budget: Budget
    rule: MaxRule
    largest: int | float  # the figure of its largest target
    unit: str
    limit: int | float


class NewGrowth(NamedTuple):
    budget: Budget
    rule: GrowthRule | NoNewRule
    unit: str
    record: Accepted


def tighten(
    file: BudgetText, judged: Sequence[Judged], margin: Fraction
) -> tuple[BudgetText, list[NewLimit]]:
    editor = Editor(file)
    lowered = list(_move_limits(file, editor, judged, margin, broken=False))
    return editor.finish(), lowered


def accept(
    file: BudgetText, judged: Sequence[Judged], margin: Fraction, reason: str, date: datetime.date
) -> tuple[BudgetText, list[NewLimit], list[NewGrowth]]:
    """Raise the broken limits, allow for the growth that broke a rule, and record why."""
    editor = Editor(file)
    raised = list(_move_limits(file, editor, judged, margin, broken=True))
    for new in raised:
        pairs = [
            f"rule = {quoted(new.rule.key)}",
            f"date = {date.isoformat()}",
            f"old = {spell_number(new.rule.limit)}",
            f"new = {spell_number(new.limit)}",
            f"reason = {quoted(reason)}",
        ]
        editor.append_table((*new.budget.path, "raises"), pairs)
    grown = [
        NewGrowth(budget, rule, found[0].finding.unit, record)
        for budget, rule, found in _by_rule(file, judged)
        if isinstance(rule, GrowthRule | NoNewRule)
        for record in _records(found, reason, date)
    ]
    for item in grown:
        editor.append_table((*item.budget.path, "accepted"), list(_pairs(item)))
    return editor.finish(), raised, grown


def _by_rule(
    file: BudgetText, judged: Iterable[Judged]
) -> Iterator[tuple[Budget, Rule, list[Judged]]]:
    """Without the budgets that are kept, and the rules that match nothing."""
    groups = grouped(judged, lambda item: (item.finding.budget, item.finding.rule))
    for budget in file.budgets.budgets:
        for rule in budget.rules:
            if not budget.keep and (found := groups.get((budget.name, rule.key))):
                yield budget, rule, found


def _records(found: Iterable[Judged], reason: str, date: datetime.date) -> list[Accepted]:
    """The largest growth first, as its record often serves the other Pythons too."""
    records: list[Accepted] = []
    for finding, target, base in sorted(found, key=lambda item: item.finding.headroom or 0):
        # Growth that passes against the strictest of several baselines passes against all.
        if not (target and base.source and (finding.status == "fail" or finding.candidates)):
            continue
        key = target_key(target)
        earlier = [record for record in records if record.target == key]
        old, growth = (Fraction(str(n or 0)) for n in (finding.baseline, finding.actual))
        names = sorted(set(finding.offenders).difference(*(record.names for record in earlier)))
        if not names and (finding.offenders or starting_point(earlier, old) >= old + growth):
            continue
        since, version = (version_of(side) for side in (base.source.artifact, target.artifact))
        record = Accepted(
            target=key,
            date=date,
            reason=reason,
            old=finding.baseline or 0,
            new=type(finding.actual or 0)(old + growth) if finding.metric else 0,
            names=tuple(names),
            since=str(since) if since and version else "",
            version=str(version) if since and version else "",
        )
        records.append(record)
    return records


def _pairs(growth: NewGrowth) -> Iterator[str]:
    record = growth.record
    yield f"rule = {quoted(growth.rule.key)}"
    yield f"target = {quoted(record.target)}"
    yield f"date = {record.date.isoformat()}"
    if record.names:
        yield f"names = [{', '.join(map(quoted, record.names))}]"
    else:
        yield from (f"old = {spell_number(record.old)}", f"new = {spell_number(record.new)}")
    if record.since:
        yield from (f"since = {quoted(record.since)}", f"version = {quoted(record.version)}")
    yield f"reason = {quoted(record.reason)}"


def _move_limits(
    file: BudgetText, editor: Editor, judged: Sequence[Judged], margin: Fraction, *, broken: bool
) -> Iterator[NewLimit]:
    """Put each limit at its largest target plus the margin, or plus its own if it has one.

    With `broken` it raises the broken limits, and otherwise it only lowers the others.
    A limit is left out if a target lacks the figure, or has only a part of it.
    """
    for budget, rule, items in _by_rule(file, judged):
        found = [item.finding for item in items]
        figures = [f.actual for f in found if reason_of(f) is not Reason.EXPORTS_ONLY]
        if isinstance(rule, MaxRule) and len(figures) == len(found) and None not in figures:
            largest = max(0, *(figure or 0 for figure in figures))
            if (largest > rule.limit) != broken:
                continue
            old = editor.get(rule.path)
            if rule.reference is None:
                path, source = rule.path, _spelled(budget, rule, largest, margin, like=str(old))
                source = _with_unit(source, rule)
                value = toml_value(source)
            else:
                path, source = (*rule.path, "reference"), _with_unit(spell_number(largest), rule)
                value = old | {"reference": toml_value(source)}
            # Reading the value back gives the limit as it is after rounding.
            entry = Entry(value=value, file=file.budgets.path, lines={(): rule.line}, key=rule.key)
            limit, _ = parse_limit(entry, parse_metric(rule.metric))
            if broken or limit < rule.limit:
                editor.set(path, source)
                yield NewLimit(budget, rule, largest, found[0].unit, limit)


def _with_unit(number: str, rule: MaxRule) -> str:
    return quoted(f"{Decimal(number):f} {rule.unit}") if rule.unit else number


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
