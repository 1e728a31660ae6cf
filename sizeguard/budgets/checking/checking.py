"""Hold every budget against a snapshot, and reach one verdict."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.overview import overview
from sizeguard.budgets.checking.baseline import Baseline, match_baseline
from sizeguard.budgets.checking.explaining import explained
from sizeguard.budgets.checking.result import MATCH_RULE, SEVERITY, CheckResult, Finding, Verdict
from sizeguard.budgets.checking.rules import EXPORTS_ONLY, judge
from sizeguard.budgets.checking.slack import with_slack
from sizeguard.budgets.checking.target import targets
from sizeguard.budgets.model import Budget, BudgetFile, Selector
from sizeguard.budgets.selectors import describe, select
from sizeguard.snapshot.model import Artifact, Problem, Snapshot
from sizeguard.symbols.buckets import BucketRules
from sizeguard.system.wording import counted

_NAMES_SHOWN = 3


def check(
    snapshot: Snapshot,
    budgets: BudgetFile,
    *,
    only: Iterable[str] = (),
    base: Snapshot | None = None,
    base_name: str = "the baseline",
    require_base: bool = False,
    require_same_config: bool = False,
) -> CheckResult:
    """Check the budgets whose names match a glob in `only`, or all of them.

    Growth is counted from `base`. A rule that lacks its baseline is skipped with a warning, or with
    `require_base` is an error. So is, with `require_same_config`, a baseline built another way.

    What could not be measured makes the status "error". Raises `BudgetError` only when there is
    no budget to check.
    """
    chosen = budgets.select(only)
    findings: list[Finding] = []
    errors = list(snapshot.errors)
    errors += base.errors if base else []
    baseline = match_baseline(base, snapshot) if base and not base.errors else None
    for budget in chosen.budgets:
        found = list(_judge_budget(budget, snapshot.artifacts, baseline, budgets.buckets))
        if require_base:
            found = [replace(f, status="error") if _lacks_base(f) else f for f in found]
        findings += found
        errors += _problems(budget, found, snapshot, budgets.path)
    if not snapshot.artifacts and not errors:
        errors.append(Problem("there is nothing to check: the input holds no artifacts"))
    warnings = _unchecked(findings)
    warnings += [EXPORTS_ONLY] * any(finding.note == EXPORTS_ONLY for finding in findings)
    for difference in baseline.differences if baseline else ():
        if require_same_config:
            hint = "build the baseline as this build is made"
            errors.append(Problem(f"{base_name} is of another configuration: {difference}", hint))
        else:
            warnings.append(difference)
    findings.sort(key=lambda finding: SEVERITY.index(finding.status))
    status: Verdict = "fail" if any(finding.status == "fail" for finding in findings) else "pass"
    left_some_out = len(chosen.budgets) < len(budgets.budgets)
    return CheckResult(
        status="error" if errors else status,
        budget_file=budgets.path,
        base=base_name if baseline else None,
        artifacts=[
            overview(baseline.artifacts.get(id(item)) if baseline else None, item, budgets.buckets)
            for item in snapshot.artifacts
        ],
        findings=findings,
        errors=errors,
        warnings=warnings
        + ([] if left_some_out or errors else _uncovered(snapshot.artifacts, findings)),
    )


def _lacks_base(finding: Finding) -> bool:
    return finding.status == "skipped" and bool(finding.target)


def _unchecked(findings: Iterable[Finding]) -> list[str]:
    reasons = Counter(finding.note for finding in findings if _lacks_base(finding))
    return [f"{counted(n, 'growth limit')} not checked: {note}" for note, n in reasons.items()]


def _judge_budget(
    budget: Budget, artifacts: Sequence[Artifact], baseline: Baseline | None, buckets: BucketRules
) -> Iterator[Finding]:
    selections = select(budget.selector, artifacts)
    if not selections:
        conditions = describe(budget.selector)
        note = f"nothing matches {conditions}" if conditions else "there are no artifacts"
        yield _unmatched(budget, MATCH_RULE, budget.line, note)
        return
    for rule in budget.rules:
        found = [
            explained(
                judge(budget, rule, target, baseline),
                target,
                baseline.counterpart(target) if baseline else None,
                buckets,
            )
            for target in targets(selections, rule.scope)
        ]
        yield from with_slack(budget, found) or [
            _unmatched(budget, rule.key, rule.line, "its artifacts hold no binaries")
        ]


def _unmatched(budget: Budget, rule: str, line: int, note: str) -> Finding:
    return Finding(
        budget=budget.name,
        target="",
        rule=rule,
        status="skipped" if budget.optional else "error",
        line=line,
        note=note,
    )


def _problems(
    budget: Budget, findings: Iterable[Finding], snapshot: Snapshot, file: str
) -> Iterator[Problem]:
    """One problem for each rule and cause, however many binaries share it."""
    causes: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        if finding.status == "error":
            causes.setdefault((finding.rule, finding.note), []).append(finding)
    for (rule, note), group in causes.items():
        where = f"{file}:{group[0].line}: budget '{budget.name}'"
        if group[0].target:
            names = _some([finding.target for finding in group])
            yield Problem(
                f"{where}: cannot check {rule} on {names}: {note}", _remedy(rule, note or "")
            )
        elif snapshot.errors:
            continue  # the unreadable input is the likely cause, and is reported already
        elif rule == MATCH_RULE:
            hint = _match_hint(budget.selector, snapshot.artifacts)
            yield Problem(f"{where} matches nothing: {describe(budget.selector) or note}", hint)
        else:
            yield Problem(f"{where}: cannot check {rule}: {note}", "check that the build made any")


def _remedy(rule: str, note: str) -> str:
    if "baseline" in note:
        return "pass a baseline that has it, or leave --require-base out"
    if rule.startswith("symbols."):
        return "pass its unstripped twin as --debug-file, or use an 'exports' list"
    if ".measurements." in rule:
        return "pass it with --measurements FILE, or check its name"
    return "narrow the budget's selectors, or check an input that has this figure"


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
