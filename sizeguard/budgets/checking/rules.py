"""Hold one rule against one target."""

import math
from fractions import Fraction

from msgspec.structs import replace

from sizeguard.analysis.binaries import export_difference
from sizeguard.analysis.identity import dependency_key
from sizeguard.budgets.checking.baseline import Baseline
from sizeguard.budgets.checking.lists import judge_list, with_offenders
from sizeguard.budgets.checking.result import Finding, FindingStatus
from sizeguard.budgets.checking.target import NO_SYMBOLS, Target
from sizeguard.budgets.model import Budget, GrowthRule, ListRule, MaxRule, NoNewRule, Rule
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.system.wording import short_size

EXPORTS_ONLY = (
    "bucket bytes of a stripped binary count only its exports; --debug-file adds the rest"
)


def judge(budget: Budget, rule: Rule, target: Target, baseline: Baseline | None) -> Finding:
    finding = target.blank_finding(budget, rule)
    old = baseline.counterpart(target) if baseline else None
    if isinstance(rule, MaxRule | GrowthRule):
        unit = parse_metric(rule.metric).unit(target.artifact)
        was = (
            old.figure(rule.metric)
            if old and parse_metric(rule.metric).unit(old.artifact) == unit
            else None
        )
        finding = replace(finding, metric=rule.metric, unit=unit, baseline=was)
    if isinstance(rule, MaxRule):
        return _judge_max(finding, rule, target, budget.warn_at)
    if isinstance(rule, ListRule):
        return judge_list(finding, rule, target)
    if not isinstance(rule, GrowthRule | NoNewRule):
        return _judge_stripped(finding, target)
    if isinstance(rule, NoNewRule) and baseline and id(target.artifact) in baseline.artifacts:
        was_in = baseline.artifacts[id(target.artifact)]
        return _judge_no_new(finding, rule, target, old or Target(target.name, was_in))
    if old is None or isinstance(rule, NoNewRule):
        note = "it is not in the baseline" if baseline else "there is no baseline"
        return replace(finding, status="skipped", note=note)
    return _judge_growth(finding, rule, target, budget.warn_at)


def _judge_max(
    finding: Finding, rule: MaxRule, target: Target, warn_at: Fraction | None
) -> Finding:
    finding = replace(finding, limit=rule.limit, reference=rule.reference, raises=list(rule.raises))
    actual = target.figure(rule.metric)
    if actual is None:
        return replace(finding, note=target.why_unmeasured(rule.metric))
    counts_names = rule.metric.startswith("buckets.") and rule.metric.endswith(".bytes")
    if counts_names and target.binary and target.binary.names == "exports":
        finding = replace(finding, note=EXPORTS_ONLY)
    return _compared(finding, _as_written(rule.limit), _as_written(actual), warn_at)


def _judge_growth(
    finding: Finding, rule: GrowthRule, target: Target, warn_at: Fraction | None
) -> Finding:
    actual = target.figure(rule.metric)
    if actual is None:
        return replace(finding, note=target.why_unmeasured(rule.metric))
    if finding.baseline is None:
        return replace(finding, status="skipped", note="the baseline lacks this figure or unit")
    was = _as_written(finding.baseline)
    return _compared(
        finding, max(rule.amount, rule.share * abs(was)), _as_written(actual) - was, warn_at
    )


def _as_written(number: float) -> Fraction:
    """Go through the decimal spelling, so that 0.3 - 0.1 leaves 0.2."""
    return Fraction(str(number))


def _compared(
    finding: Finding, limit: Fraction, used: Fraction, warn_at: Fraction | None
) -> Finding:
    is_measurement = (finding.metric or "").startswith("measurements.")
    number = float if is_measurement else int
    limit = limit if is_measurement else Fraction(math.floor(limit))
    status: FindingStatus = "pass"
    if used > limit:
        status = "fail"
    elif warn_at is not None and limit > 0 and used >= limit * warn_at:
        status = "warn"
    return replace(
        finding,
        status=status,
        limit=number(limit),
        actual=number(used),
        headroom=number(limit - used),
    )


def _judge_no_new(finding: Finding, rule: NoNewRule, target: Target, old: Target) -> Finding:
    """A binary that is new in its artifact may need only what the artifact needed before."""
    assert target.binary is not None
    finding = replace(finding, limit=0, unit="count")
    if target.figure(rule.subject) is None:
        return replace(finding, note=f"an object file has no {rule.subject}")
    if rule.subject == "dependencies":
        earlier = [old.binary] if old.binary else old.artifact.binaries
        known = {dependency_key(name) for binary in earlier for name in binary.dependencies}
        added = [name for name in target.binary.dependencies if dependency_key(name) not in known]
        return with_offenders(finding, added)
    if (old.binary and old.binary.symbols is None) or target.binary.symbols is None:
        return replace(finding, note=NO_SYMBOLS)
    return with_offenders(finding, export_difference(old.binary, target.binary).added)


def _judge_stripped(finding: Finding, target: Target) -> Finding:
    assert target.binary is not None
    if target.binary.stripped:
        return replace(finding, status="pass", limit=True, actual=True)
    metrics = target.binary.metrics
    saving = 0 if metrics.stripped_size is None else metrics.file_size - metrics.stripped_size
    note = f"stripping would save about {short_size(saving)}" if saving > 0 else None
    return replace(finding, status="fail", limit=True, actual=False, note=note)
