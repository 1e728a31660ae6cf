"""Hold one rule against one target, and against its counterpart in the baseline."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.configuration import build_differences, label_differences
from sizeguard.analysis.diff import export_difference
from sizeguard.analysis.identity import dependency_key, target_name
from sizeguard.analysis.pairing import pair_artifacts, pair_binaries, pair_members
from sizeguard.budgets.checking.result import Finding, FindingStatus, Outcome, Reason, noted
from sizeguard.budgets.model import (
    Budget,
    ListRule,
    MaxRule,
    NoNewRule,
    Rule,
    Scope,
    Selection,
    StrippedRule,
)
from sizeguard.formats import traits_of
from sizeguard.snapshot.metrics import (
    Family,
    Figure,
    Metric,
    artifact_figures,
    binary_figures,
    parse_metric,
)
from sizeguard.snapshot.model import Artifact, Binary, Snapshot
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.system.globs import Matcher, path_matcher
from sizeguard.system.wording import short_size

_MOST_OFFENDERS = 100
_OBJECT_LACKS = {"dependencies": Reason.OBJECT_DEPENDENCIES, "exports": Reason.OBJECT_EXPORTS}


class Target(Struct, frozen=True):
    name: str
    artifact: Artifact
    binary: Binary | None = None

    def figure(self, metric: Metric) -> Figure:
        artifact, binary = self.artifact, self.binary
        figures = binary_figures(binary, artifact) if binary else artifact_figures(artifact)
        # The classes add up to the file size, so one that is not listed has no bytes.
        figure = figures.get(metric.name, 0 if metric.family is Family.CLASS else None)
        return figure if figure is not None and math.isfinite(figure) else None

    def why_unmeasured(self, metric: Metric) -> Reason:
        binary = self.binary
        if binary is None or metric.is_measurement:
            return Reason.NO_MEASUREMENT
        if metric.family is Family.BUCKET:
            return Reason.NO_BUCKET if binary.buckets else Reason.NO_SYMBOLS
        if metric.name == "compressed_size":
            return Reason.NOT_COMPRESSED
        return Reason.OBJECT_FILE if binary.kind == "object" else Reason.NOT_RECORDED

    def blank_finding(self, budget: Budget, rule: Rule) -> Finding:
        """A finding that says who and where. It is an error until a measurement says otherwise."""
        return Finding(
            budget=budget.name,
            target=self.name,
            rule=rule.key,
            status="error",
            line=rule.line,
            artifact=self.artifact.name,
            binary=self.binary.path if self.binary else None,
            arch=self.binary.arch if self.binary else None,
        )


def targets(selections: Iterable[Selection], scope: Scope) -> Iterator[Target]:
    for selection in selections:
        artifact = selection.artifact
        if scope == "artifact":
            yield Target(artifact.name, artifact)
            continue
        slices = Counter(binary.path for binary in artifact.binaries)
        for binary in selection.binaries:
            yield Target(target_name(artifact, binary, slices[binary.path] > 1), artifact, binary)


class Baseline(NamedTuple):
    """The old artifact or binary for each new one, by the identity of the new object."""

    artifacts: dict[int, Artifact]
    binaries: dict[int, Binary]
    differences: list[str]  # in how the two were built

    def counterpart(self, target: Target, *, or_artifact: bool) -> Target | Reason:
        """With `or_artifact`, a binary that is new in its artifact gets the old artifact."""
        artifact = self.artifacts.get(id(target.artifact))
        binary = self.binaries.get(id(target.binary))
        if artifact is None or (target.binary and not (binary or or_artifact)):
            return Reason.NOT_IN_BASELINE
        return Target(target.name, artifact, binary)


def match_baseline(base: Snapshot, snapshot: Snapshot) -> Baseline:
    """Old artifacts without a successor are left out: one job of a matrix builds only some."""
    baseline = Baseline({}, {}, [])
    for old, new in pair_artifacts(base.artifacts, snapshot.artifacts):
        if not old or not new:
            continue
        baseline.artifacts[id(new)] = old
        differences = list(label_differences(old, new))
        for before, after in pair_binaries(old, new, pair_members(old, new)):
            if before and after:
                baseline.binaries[id(after)] = before
                differences += build_differences(before, after)
        baseline.differences.extend(f"{text} ({new.name})" for text in dict.fromkeys(differences))
    return baseline


def judge(budget: Budget, rule: Rule, target: Target, old: Target | Reason) -> Outcome:
    """`old` is the target in the baseline, or the reason why there is none."""
    finding = target.blank_finding(budget, rule)
    if isinstance(rule, StrippedRule):
        return Outcome(_judge_stripped(finding, target))
    if isinstance(rule, ListRule):
        return _judge_list(finding, rule, target)
    if isinstance(rule, NoNewRule):
        return _judge_no_new(finding, rule, target, old)
    metric = parse_metric(rule.metric)
    finding = replace(finding, metric=metric.name, unit=metric.unit(target.artifact))
    if isinstance(old, Target) and metric.unit(old.artifact) == finding.unit:
        finding = replace(finding, baseline=old.figure(metric))
    if isinstance(rule, MaxRule):
        finding = replace(
            finding, limit=rule.limit, reference=rule.reference, raises=[*rule.raises]
        )
    elif isinstance(old, Reason):
        return noted(finding, old)
    if (figure := target.figure(metric)) is None:
        return noted(finding, target.why_unmeasured(metric))
    actual = _as_written(figure)
    if isinstance(rule, MaxRule):
        finding = _compared(finding, metric, _as_written(rule.limit), actual, budget.warn_at)
        counts_names = metric.family is Family.BUCKET and metric.is_size
        if counts_names and target.binary and not target.binary.has_all_names:
            return noted(finding, Reason.EXPORTS_ONLY)
        return Outcome(finding)
    if finding.baseline is None:
        return noted(finding, Reason.NO_BASELINE_FIGURE)
    was = _as_written(finding.baseline)
    allowed = max(rule.amount, rule.share * abs(was))
    return Outcome(_compared(finding, metric, allowed, actual - was, budget.warn_at))


def _as_written(number: float) -> Fraction:
    """Go through the decimal spelling, so that 0.3 - 0.1 leaves 0.2."""
    return Fraction(str(number))


def _compared(
    finding: Finding, metric: Metric, limit: Fraction, used: Fraction, warn_at: Fraction | None
) -> Finding:
    number = float if metric.is_measurement else int
    limit = limit if metric.is_measurement else Fraction(math.floor(limit))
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


def _judge_no_new(
    finding: Finding, rule: NoNewRule, target: Target, old: Target | Reason
) -> Outcome:
    """A binary that is new in its artifact may need only what the artifact needed before."""
    assert target.binary is not None
    if isinstance(old, Reason):
        return noted(finding, old)
    finding = replace(finding, limit=0, unit="count")
    if target.figure(parse_metric(rule.subject)) is None:
        return noted(finding, _OBJECT_LACKS[rule.subject])
    if rule.subject == "dependencies":
        earlier = [old.binary] if old.binary else old.artifact.binaries
        known = {dependency_key(name) for binary in earlier for name in binary.dependencies}
        added = [name for name in target.binary.dependencies if dependency_key(name) not in known]
        return _with_offenders(finding, added)
    if (old.binary and old.binary.symbols is None) or target.binary.symbols is None:
        return noted(finding, Reason.NO_SYMBOLS)
    return _with_offenders(finding, export_difference(old.binary, target.binary).added)


def _judge_stripped(finding: Finding, target: Target) -> Finding:
    assert target.binary is not None
    if target.binary.stripped:
        return replace(finding, status="pass", limit=True, actual=True)
    metrics = target.binary.metrics
    saving = 0 if metrics.stripped_size is None else metrics.file_size - metrics.stripped_size
    note = f"stripping would save about {short_size(saving)}" if saving > 0 else None
    return replace(finding, status="fail", limit=True, actual=False, note=note)


def _judge_list(finding: Finding, rule: ListRule, target: Target) -> Outcome:
    finding = replace(finding, limit=0, unit="count")
    binary = target.binary
    if binary is None:
        paths = (member.path for member in target.artifact.members)
        return _with_offenders(finding, _offenders(rule, paths, path_matcher(rule.patterns)))
    if rule.subject != "symbols" and target.figure(parse_metric(rule.subject)) is None:
        return noted(finding, _OBJECT_LACKS[rule.subject])
    if rule.subject == "dependencies":
        matches = path_matcher(rule.patterns, ignore_case=traits_of(binary.format).ignores_case)
        return _with_offenders(finding, _offenders(rule, binary.dependencies, matches))
    if binary.symbols is None:
        exports = rule.subject == "exports"
        return noted(finding, Reason.NO_SYMBOLS if exports else Reason.NO_SYMBOLS_TO_MATCH)
    names: Iterable[str] = binary.symbols.name
    if rule.subject == "exports":
        names = compress(names, binary.symbols.exported)
    offenders = _offenders(rule, names, symbol_matcher(rule.patterns))
    # The names that survive stripping can prove a list broken, but never prove it kept.
    if rule.subject == "symbols" and not binary.has_all_names and not offenders:
        return noted(finding, Reason.NAMES_STRIPPED)
    return _with_offenders(finding, [demangle(name) for name in offenders])


def _offenders(rule: ListRule, names: Iterable[str], matches: Matcher) -> list[str]:
    denied = rule.mode == "deny"
    return [name for name in set(names) if matches(name) == denied]


def _with_offenders(finding: Finding, names: list[str]) -> Outcome:
    # Constructor variants are several symbols with one demangled name.
    finding = replace(finding, offenders=sorted(set(names))[:_MOST_OFFENDERS])
    status = "fail" if names else "pass"
    return Outcome(replace(finding, status=status, actual=len(names), headroom=-len(names)))
