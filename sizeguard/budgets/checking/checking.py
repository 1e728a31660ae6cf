"""Hold every budget against a snapshot, and reach one verdict."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sizeguard.analysis.causes import artifact_causes, binary_causes
from sizeguard.analysis.changes import Cause
from sizeguard.analysis.counterparts import Hints, Match, described, match_given
from sizeguard.analysis.overview import overview
from sizeguard.analysis.summary import with_buckets
from sizeguard.budgets.checking.inside import nested_targets, sees_inside
from sizeguard.budgets.checking.result import (
    BASELINE_REASONS,
    SEVERITY,
    CheckResult,
    Finding,
    FindingStatus,
    Reason,
    RuleKind,
    Verdict,
    noted,
    reason_of,
)
from sizeguard.budgets.checking.rules import judge
from sizeguard.budgets.checking.target import Baseline, Counterpart, Target, targets
from sizeguard.budgets.checking.unread import unread_findings, unread_warnings
from sizeguard.budgets.model import (
    Budget,
    BudgetFile,
    MaxRule,
    NoNewRule,
    Rule,
    Selector,
    describe,
    limits_a_bucket,
    select,
)
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Artifact, Problem, Snapshot
from sizeguard.symbols.buckets import BucketRules
from sizeguard.system.wording import counted

_NAMES_SHOWN = 3
_UNUSED_SHARE = 1 / 3
# Less is not worth an edit.
_LEAST_UNUSED = {"bytes": 16 * 1024, "count": 10}


def check(
    snapshot: Snapshot,
    budgets: BudgetFile,
    *,
    only: Iterable[str] = (),
    base: Snapshot | list[Match] | None = None,
    base_name: str = "the baseline",
    require_base: bool = False,
    require_same_config: bool = False,
    pair_with: Iterable[str] = (),
    locations: Mapping[str, str] | None = None,
) -> CheckResult:
    """Check the budgets whose names match a glob in `only`, or all of them.

    Growth is counted from `base`. A rule that lacks its baseline is skipped with a warning, or with
    `require_base` is an error. So is, with `require_same_config`, a baseline built another way.
    A rule whose baseline is ambiguous is always an error. Globs in `pair_with` choose among the
    candidates, and so do the folders in `locations`, which has each artifact's path by its name.
    A store's look-up passes the pairs that it made as `base`.

    What could not be measured makes the status "error". Raises `BudgetError` only when there is
    no budget to check.
    """
    chosen = budgets.select(only)
    findings: list[Finding] = []
    errors = list(snapshot.errors)
    hints = Hints(locations or {}, [pair_with] if isinstance(pair_with, str) else [*pair_with])
    if isinstance(base, Snapshot):
        errors += base.errors
        base = None if base.errors else match_given(base.artifacts, snapshot.artifacts, hints)
    baseline = None if base is None else Baseline(base, hints)
    checker = _Checker(snapshot, baseline, budgets.buckets, require_base)
    for budget in chosen.budgets:
        found = list(checker.findings(budget))
        findings += found
        errors += _problems(budget, found, snapshot, budgets.path)
    if not snapshot.artifacts and not errors:
        errors.append(Problem("there is nothing to check: the input holds no artifacts"))
    warnings = list(dict.fromkeys(baseline.inferred_differences)) if baseline else []
    warnings += _warnings(findings) + list(_not_compared(base or [], findings))
    warnings += unread_warnings(snapshot)
    for difference in baseline.differences if baseline else ():
        if require_same_config:
            hint = "build the baseline as this build is made"
            errors.append(Problem(f"{base_name} is of another configuration: {difference}", hint))
        else:
            warnings.append(difference)
    findings.sort(key=lambda f: SEVERITY.index(f.status))
    status: Verdict = "fail" if any(finding.status == "fail" for finding in findings) else "pass"
    left_some_out = len(chosen.budgets) < len(budgets.budgets)
    return CheckResult(
        status="error" if errors else status,
        budget_file=budgets.path,
        base=base_name if baseline else None,
        artifacts=[
            overview(match.old, match.new, budgets.buckets, match.commit)
            for match in (baseline.matches.values() if baseline else map(Match, snapshot.artifacts))
        ],
        findings=findings,
        errors=errors,
        warnings=warnings
        + ([] if left_some_out or errors else _uncovered(snapshot.artifacts, findings)),
    )


@dataclass
class _Checker:
    snapshot: Snapshot
    base: Baseline | None
    buckets: BucketRules
    require_base: bool

    def findings(self, budget: Budget) -> Iterator[Finding]:
        selections = select(budget.selector, self.snapshot.artifacts)
        further = [list(self._further(budget, rule)) for rule in budget.rules]
        if not selections and not any(further):
            conditions = describe(budget.selector)
            note = f"nothing matches {conditions}" if conditions else "there are no artifacts"
            yield replace(_unmatched(budget, RuleKind.MATCH.value, budget.line), note=note)
            return
        for rule, others in zip(budget.rules, further, strict=True):
            found = [self._judge(budget, rule, item) for item in targets(selections, rule.scope)]
            found += others
            if not found:
                yield noted(_unmatched(budget, rule.key, rule.line), Reason.NO_BINARIES)
            slack = None if budget.keep else _slack(rule, found)
            for finding in found:
                yield replace(finding, slack=finding is slack)

    def _further(self, budget: Budget, rule: Rule) -> Iterator[Finding]:
        """Findings on nested binaries, and on files that were not read."""
        if sees_inside(rule):
            for target in nested_targets(budget.selector, self.snapshot.artifacts):
                yield judge(budget, rule, target, Reason.NO_BASELINE)
        yield from unread_findings(budget, rule, self.snapshot)

    def _judge(self, budget: Budget, rule: Rule, target: Target) -> Finding:
        found = Counterpart(Reason.NO_BASELINE)
        if self.base:
            found = self.base.counterpart(target, or_artifact=isinstance(rule, NoNewRule))
        finding = self._against(budget, rule, target, found.old)
        reason = reason_of(finding)
        if reason is Reason.NOT_IN_BASELINE and any(
            self._against(budget, rule, target, old).status == "fail" for old in found.vanished
        ):
            finding = noted(replace(finding, status="error"), Reason.PERHAPS_RENAMED)
            paths = sorted(old.binary.path for old in found.vanished if old.binary)
            finding = replace(finding, candidates=paths)
        elif reason is found.old:
            finding = replace(finding, candidates=[*found.candidates])
        elif isinstance(old := found.old, Target):
            finding = replace(
                finding,
                baseline_artifact=old.artifact.name,
                baseline_binary=old.binary.path if old.binary else None,
                baseline_commit=found.commit,
            )
        return finding

    def _against(self, budget: Budget, rule: Rule, target: Target, old: Target | Reason) -> Finding:
        if limits_a_bucket(rule):
            target = self._with_buckets(target)
            old = self._with_buckets(old) if isinstance(old, Target) else old
        finding = judge(budget, rule, target, old)
        if self.require_base and reason_of(finding) in BASELINE_REASONS:
            finding = replace(finding, status="error")
        return _explained(finding, target, old, self.buckets)

    def _with_buckets(self, target: Target) -> Target:
        """The snapshot's totals may follow other rules than those of the budget file."""
        binary = target.binary
        if binary is None or binary.symbols is None:
            return target
        return replace(target, binary=with_buckets(binary, self.buckets))


def _unmatched(budget: Budget, rule: str, line: int) -> Finding:
    status: FindingStatus = "skipped" if budget.optional else "error"
    return Finding(budget=budget.name, target="", rule=rule, status=status, line=line)


def _warnings(findings: Sequence[Finding]) -> list[str]:
    skipped = Counter(reason_of(finding) for finding in findings if finding.status == "skipped")
    return [
        f"{counted(count, 'growth limit')} not checked: {reason.note}"
        for reason, count in skipped.items()
        if reason in BASELINE_REASONS
    ] + [Reason.EXPORTS_ONLY.note] * (Reason.EXPORTS_ONLY in map(reason_of, findings))


def _not_compared(matches: Iterable[Match], findings: Iterable[Finding]) -> Iterator[str]:
    """An ambiguous pair that no rule needed still leaves the report without changes."""
    told = {finding.artifact for finding in findings if finding.candidates}
    for match in matches:
        if match.candidates[1:] and match.new.name not in told:
            names = ", ".join(described(match.candidates))
            yield f"{match.new.name} is not compared, as it could continue any of {names}"


def _problems(
    budget: Budget, findings: Iterable[Finding], snapshot: Snapshot, file: str
) -> Iterator[Problem]:
    """One problem for each rule and reason, however many binaries share it."""
    groups: dict[tuple[str, Reason | None, str], list[Finding]] = {}
    for finding in findings:
        # An unreadable input is the likely cause of a missing target, and is reported already.
        if finding.status == "error" and (finding.target or not snapshot.errors):
            key = finding.rule, reason_of(finding), ", ".join(finding.candidates)
            groups.setdefault(key, []).append(finding)
    for (rule, reason, candidates), group in groups.items():
        line = group[0].line
        where = f"{file}:{line}: budget '{budget.name}'"
        if reason:
            on = f" on {_some([finding.target for finding in group])}" if group[0].target else ""
            why = reason.note + f"; it could continue {candidates}" * bool(candidates)
            yield Problem(f"{where}: cannot check {rule}{on}: {why}", reason.hint, line)
        else:
            wanted = describe(budget.selector) or group[0].note
            hint = _match_hint(budget.selector, snapshot.artifacts)
            yield Problem(f"{where} matches nothing: {wanted}", hint, line)


def _match_hint(selector: Selector, artifacts: Sequence[Artifact]) -> str:
    """Show what is there instead, since a rename is the usual cause."""
    named = [item.artifact for item in select(Selector(artifact=selector.artifact), artifacts)]
    if not named:
        seen = {item.name: item.name for item in artifacts}
        wanted = selector.artifact
    elif not select(Selector(labels=selector.labels), named):
        return "pass the label with --label KEY=VALUE, or set optional = true"
    else:
        seen = {
            f"{binary.path} ({binary.format} {binary.arch} {binary.kind})": binary.path
            for item in named
            for binary in item.binaries
        }
        wanted = selector.binary

    def likeness(shown: str) -> float:
        name = seen[shown].rpartition("/")[2]
        return max((difflib.SequenceMatcher(None, w, name).ratio() for w in wanted), default=0)

    there = _some(sorted(seen, key=likeness, reverse=True)) or "no binaries"
    return f"the input has {there}; mend the selector, set optional = true, or use --only"


def _uncovered(artifacts: Iterable[Artifact], findings: Iterable[Finding]) -> list[str]:
    covered = {finding.artifact for finding in findings}
    names = [artifact.name for artifact in artifacts if artifact.name not in covered]
    return [f"no budget covers {_some(names)}"] if names else []


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {counted(rest, 'other')}" if rest > 0 else "")


def _explained(finding: Finding, new: Target, old: Target | Reason, rules: BucketRules) -> Finding:
    """Name the top changes; if nothing grew or nothing is known, the largest contributors."""
    if finding.status != "fail" or finding.metric is None:
        return finding
    metric = parse_metric(finding.metric)

    def causes_since(old: Target | None) -> list[Cause]:
        if new.binary:
            return binary_causes(old.binary if old else None, new.binary, metric, rules)
        return artifact_causes(old.artifact if old else None, new.artifact, metric, rules)

    grew = finding.baseline is not None and (new.figure(metric) or 0) > finding.baseline
    if isinstance(old, Target) and grew and (causes := causes_since(old)):
        return replace(finding, causes=causes, causes_are_changes=True)
    return replace(finding, causes=causes_since(None))


def _slack(rule: Rule, findings: Sequence[Finding]) -> Finding | None:
    """The largest target of a limit, if even that leaves so much unused that it guards nothing."""
    if not isinstance(rule, MaxRule) or {item.status for item in findings} != {"pass"}:
        return None
    if parse_metric(rule.metric).is_measurement:
        return None  # the room is there for noise
    largest = max(findings, key=lambda finding: finding.actual or 0)
    if rule.reference is not None and (largest.actual or 0) >= rule.reference:
        return None  # the room is the margin that the file asks for
    least = max(_LEAST_UNUSED[largest.unit], rule.limit * _UNUSED_SHARE)
    return largest if (largest.headroom or 0) >= least else None
