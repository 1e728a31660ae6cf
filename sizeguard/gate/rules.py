"""Hold one rule against one target."""

import math
from fractions import Fraction

from msgspec.structs import replace

from sizeguard.budgets.model import Budget, ListRule, MaxRule, Rule
from sizeguard.gate.lists import NO_SYMBOLS, judge_list
from sizeguard.gate.result import Finding, FindingStatus
from sizeguard.gate.target import Target
from sizeguard.metrics import artifact_figures, binary_figures, unit_of
from sizeguard.units import short_size


def judge(budget: Budget, rule: Rule, target: Target) -> Finding:
    finding = target.blank_finding(budget, rule)
    if isinstance(rule, MaxRule):
        return _judge_max(finding, rule, target, budget.warn_at)
    if isinstance(rule, ListRule):
        return judge_list(finding, rule, target)
    return _judge_stripped(finding, target)


def _judge_max(
    finding: Finding, rule: MaxRule, target: Target, warn_at: Fraction | None
) -> Finding:
    artifact, binary = target.artifact, target.binary
    figures = binary_figures(binary, artifact) if binary else artifact_figures(artifact)
    # The classes add up to the file size, so one that is not listed has no bytes.
    actual = figures.get(rule.metric, 0 if rule.metric.startswith("classes.") else None)
    finding = replace(
        finding,
        metric=rule.metric,
        limit=rule.limit,
        reference=rule.reference,
        unit=unit_of(rule.metric, artifact),
    )
    if actual is None or not math.isfinite(actual):
        return replace(finding, note=_why_unmeasured(rule.metric, target))
    # Through their decimal spelling, so that 0.3 - 0.1 leaves 0.2.
    limit, used = Fraction(str(rule.limit)), Fraction(str(actual))
    status: FindingStatus = "pass"
    if used > limit:
        status = "fail"
    elif warn_at is not None and limit > 0 and used >= limit * warn_at:
        status = "warn"
    headroom = float(limit - used) if isinstance(rule.limit, float) else int(limit - used)
    return replace(finding, status=status, actual=actual, headroom=headroom)


def _why_unmeasured(metric: str, target: Target) -> str:
    binary = target.binary
    if binary is None or metric.startswith("measurements."):
        return "no such measurement was given"
    if metric.startswith("buckets."):
        return "the snapshot was made without this bucket" if binary.buckets else NO_SYMBOLS
    if metric == "compressed_size":
        return "only a member of a wheel or zip has a compressed size"
    if binary.kind == "object":
        return "an object file does not have it"
    return "the file does not record it"


def _judge_stripped(finding: Finding, target: Target) -> Finding:
    assert target.binary is not None
    if target.binary.stripped:
        return replace(finding, status="pass", limit=True, actual=True)
    metrics = target.binary.metrics
    saving = 0 if metrics.stripped_size is None else metrics.file_size - metrics.stripped_size
    note = f"stripping would save about {short_size(saving)}" if saving > 0 else None
    return replace(finding, status="fail", limit=True, actual=False, note=note)
