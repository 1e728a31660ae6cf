"""Hold every budget against a snapshot, and reach one verdict."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sizeguard.analysis.causes.overview import Overview, overview
from sizeguard.analysis.pairing.artifacts import Hints, as_whole_as, described, match_given
from sizeguard.analysis.pairing.names import platform_of
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.findings import Checker, Judged
from sizeguard.budgets.checking.result import (
    SEVERITY,
    CheckResult,
    Finding,
    Reason,
    Verdict,
    reason_of,
)
from sizeguard.budgets.checking.target import Target
from sizeguard.budgets.checking.unread import unread_warnings
from sizeguard.budgets.model import Budget, BudgetFile, Selector
from sizeguard.snapshot.knowledge import knows_nested
from sizeguard.snapshot.model import Artifact, Problem, Snapshot
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import portable
from sizeguard.system.wording import counted

_NAMES_SHOWN = 3
_MOST_OFFENDERS = 100


def check(
    snapshot: Snapshot,
    budgets: BudgetFile,
    *,
    only: Iterable[str] = (),
    base: Snapshot | Matched | None = None,
    base_name: str = "the baseline",
    require_base: bool = False,
    require_same_config: bool = False,
    pair_with: Iterable[str] = (),
    locations: Mapping[str, str] | None = None,
) -> CheckResult:
    """Check the budgets whose names match a glob in `only`, or all of them.

    Growth is counted from `base`. A rule that lacks its baseline is skipped with a warning, or with
    `require_base` is an error. So is, with `require_same_config`, a baseline built another way.
    A rule is an error if equally near baselines give different verdicts. Globs in `pair_with`
    choose among them, and so do the folders in `locations`, which has each artifact's path by its
    name. The commands pass the matches that they found in a store or an index as `base`.

    What could not be measured makes the status "error". Raises `BudgetError` only when there is
    no budget to check.
    """
    hints = Hints(locations or {}, [pair_with] if isinstance(pair_with, str) else [*pair_with])
    if base is None:
        base = Matched()
    elif isinstance(base, Snapshot):
        matches = match_given(as_whole_as(base, snapshot).artifacts, snapshot.artifacts, hints)
        base = Matched(matches, base_name, base, base.errors)
    return verdict(
        snapshot,
        budgets,
        base,
        only=only,
        pair_with=hints.pair_with,
        require_base=require_base,
        require_same_config=require_same_config,
    )


def verdict(
    snapshot: Snapshot,
    budgets: BudgetFile,
    base: Matched,
    *,
    only: Iterable[str],
    pair_with: Sequence[str],
    require_base: bool,
    require_same_config: bool,
    counts: bool = True,
) -> CheckResult:
    """As `check`. Without `counts`, causes that are no changes may lack those of their parts."""
    chosen, file = budgets.select(only), portable(Path(budgets.path))
    errors, warnings = [*snapshot.errors, *base.errors], [*base.warnings]
    if base.errors:
        base = Matched()
    checker = Checker(snapshot, base, budgets.buckets, pair_with, require_base, counts)
    judged: list[Judged] = []
    for budget in chosen.budgets:
        found = list(checker.judged(budget))
        judged += found
        errors += _problems(budget, [item.finding for item in found], checker.snapshot, file)
    findings = [_in_brief(checker.explained(item)) for item in judged]
    if not errors and not (snapshot.artifacts and findings):
        errors.append(_nothing_checked(snapshot.artifacts, file))
    pairings = [item for found in checker.pairings.values() for item in found]
    warnings += dict.fromkeys(text for item in pairings for text in item.inferred_differences)
    warnings += [*_skipped(findings), *_not_compared(checker, judged)]
    warnings += unread_warnings(checker.snapshot, chosen.budgets)
    for difference in dict.fromkeys(text for item in pairings for text in item.differences):
        if require_same_config:
            hint = "build the baseline as this build is made, or leave --require-same-config out"
            errors.append(Problem(f"{base.name} is of another configuration: {difference}", hint))
        else:
            warnings.append(difference)
    findings.sort(key=lambda f: SEVERITY.index(f.status))
    status: Verdict = "fail" if any(finding.status == "fail" for finding in findings) else "pass"
    return CheckResult(
        status="error" if errors else status,
        budget_file=file,
        base=base.name or None,
        artifacts=list(_overviews(checker, judged)),
        findings=findings,
        errors=errors,
        warnings=warnings + ([] if errors else _uncovered(snapshot.artifacts, findings, budgets)),
    )


def _in_brief(finding: Finding) -> Finding:
    names = finding.offenders[:_MOST_OFFENDERS]
    chains = {name: finding.required_by[name] for name in names if name in finding.required_by}
    return replace(finding, offenders=names, required_by=chains)


def _overviews(checker: Checker, judged: Sequence[Judged]) -> Iterator[Overview]:
    """Of several baselines, the one that a rule was counted from."""
    used = {item.finding.artifact: item.base.source for item in judged if item.is_compared}
    for artifact in checker.snapshot.artifacts:
        pairings = checker.pairings.get(id(artifact), [])
        found = [p for p in pairings if not pairings[1:] or p.source is used.get(artifact.name)]
        old, commit = (found[0].old, found[0].source.commit) if found else (None, None)
        yield overview(checker.tree(*checker.comparable(old, artifact)), commit)
    for item in judged:
        if (
            item.target
            and item.target.artifact.kind == "directory"
            and not knows_nested(item.target.artifact)
        ):
            before = item.base.old.artifact if isinstance(item.base.old, Target) else None
            yield overview(checker.tree(before, item.target.artifact))
            return


def _skipped(findings: Sequence[Finding]) -> list[str]:
    skipped = Counter(
        reason_of(f)
        for f in findings
        if f.status == "skipped" and (f.lacks_baseline or reason_of(f) is Reason.ONLY_OWN_GROWTH)
    )
    return [
        f"{counted(count, 'growth limit')} not checked: {reason.note}"
        for reason, count in skipped.items()
        if reason
    ]


def _not_compared(checker: Checker, judged: Sequence[Judged]) -> Iterator[str]:
    """An ambiguous pair that no rule needed still leaves the report without changes."""
    used = {item.finding.artifact for item in judged if item.is_compared}
    for artifact in checker.snapshot.artifacts:
        pairings = checker.pairings.get(id(artifact), [])
        if pairings[1:] and artifact.name not in used:
            names = ", ".join(sorted(described(item.old) for item in pairings))
            yield f"{artifact.name} is not compared, as it could continue any of {names}"


def _nothing_checked(artifacts: Sequence[Artifact], file: str) -> Problem:
    if not artifacts:
        return Problem("there is nothing to check: the input holds no artifacts")
    platforms = sorted({platform_of(artifact) or "any" for artifact in artifacts})
    hint = 'add a budget for it, or one with platform = "other"'
    return Problem(f"{file} has no budget for {_some(platforms)}", hint)


def _problems(
    budget: Budget, findings: Iterable[Finding], snapshot: Snapshot, file: str
) -> Iterator[Problem]:
    """One problem for each rule and reason, however many binaries share it."""
    # An unreadable input is the likely cause of a missing target, and is reported already.
    errors = (f for f in findings if f.status == "error" and (f.target or not snapshot.errors))
    groups = grouped(errors, lambda f: (f.rule, reason_of(f), ", ".join(f.candidates)))
    for (rule, reason, candidates), group in groups.items():
        line = group[0].line
        where = f"{file}:{line}: budget '{budget.name}'"
        if reason:
            on = f" on {_some([finding.target for finding in group])}" if group[0].target else ""
            why = reason.note + f" ({group[0].note})" * (group[0].note != reason.note)
            why += f"; it could continue {candidates}" * bool(candidates)
            yield Problem(f"{where}: cannot check {rule}{on}: {why}", reason.hint, line)
        else:
            wanted = budget.selector.describe() or group[0].note
            hint = _match_hint(budget.selector, snapshot.artifacts)
            yield Problem(f"{where} matches nothing: {wanted}", hint, line)


def _match_hint(selector: Selector, artifacts: Sequence[Artifact]) -> str:
    """Show what is there instead, since a rename is the usual cause."""
    named = Selector(artifact=selector.artifact).select(artifacts)
    if not named:
        seen = {item.name: item.name for item in artifacts}
        wanted = selector.artifact
    elif not any(map(selector.has_labels, named)):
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


def _uncovered(
    artifacts: Sequence[Artifact], findings: Iterable[Finding], budgets: BudgetFile
) -> list[str]:
    """A budget that `only` leaves out may be checked by another job."""
    covered = {finding.artifact for finding in findings}
    for budget in budgets.budgets:
        covered |= {item.name for item in budget.selector.select(artifacts)}
    names = [artifact.name for artifact in artifacts if artifact.name not in covered]
    return [f"no budget covers {_some(names)}"] if names else []


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {counted(rest, 'other')}" if rest > 0 else "")
