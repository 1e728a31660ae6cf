"""The findings of one budget: each rule on each target, counted from its baseline and explained."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import as_folder, other_files
from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.pairing.artifacts import Candidate
from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.budgets.checking.accepted import in_force
from sizeguard.budgets.checking.baseline import Counterpart, Matched, Pairing, counterparts
from sizeguard.budgets.checking.folders import on_binaries_inside
from sizeguard.budgets.checking.nested import nested_targets
from sizeguard.budgets.checking.result import (
    Finding,
    FindingStatus,
    Reason,
    RuleKind,
    noted,
    reason_of,
)
from sizeguard.budgets.checking.rules import judge
from sizeguard.budgets.checking.target import Target, targets
from sizeguard.budgets.checking.unread import unread_findings
from sizeguard.budgets.model import Budget, GrowthRule, MaxRule, NoNewRule, Rule, Selector
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.symbols.buckets import BucketRules
from sizeguard.system.globs import path_matcher

_FOLDER = "the folder"
_NO_BASELINE = Counterpart(Reason.NO_BASELINE)
_UNUSED_SHARE = 1 / 3
# Less is not worth an edit.
_LEAST_UNUSED = {"bytes": 16 * 1024, "count": 10}


class Judged(NamedTuple):
    """A finding without its causes, and what it is about."""

    finding: Finding
    target: Target | None = None
    base: Counterpart = _NO_BASELINE

    @property
    def is_compared(self) -> bool:
        return isinstance(self.base.old, Target)


class Checker:
    def __init__(
        self,
        snapshot: Snapshot,
        base: Matched,
        buckets: BucketRules,
        pair_with: Sequence[str] = (),
        require_base: bool = False,
        counts: bool = True,
    ) -> None:
        # Most rules are about a wheel alone. By its identity, here it is with its dependencies.
        self._whole: dict[int, Artifact] = {}
        alone = {id(artifact): self._alone(artifact) for artifact in snapshot.artifacts}
        self.snapshot = replace(snapshot, artifacts=[alone[id(a)] for a in snapshot.artifacts])
        self.buckets = buckets
        self._base, self._require_base, self._counts = base, require_base, counts
        self._trees: dict[tuple[int, int], CauseTree] = {}
        # By the new artifact's identity. Old ones without a successor are left out, as one job of
        # a matrix builds only some.
        self.pairings: dict[int, list[Pairing]] = {}
        for match in base.matches:
            new = alone.get(id(match.new), match.new)
            sources = [old._replace(artifact=self._alone(old.artifact)) for old in match.candidates]
            self.pairings[id(new)] = [Pairing(old, new, pair_with) for old in sources]

    def _alone(self, artifact: Artifact) -> Artifact:
        alone = wheel_alone(artifact)
        self._whole[id(alone)] = artifact
        return alone

    def whole(self, artifact: Artifact) -> Artifact:
        return self._whole.get(id(artifact), artifact)

    def comparable(self, old: Artifact | None, new: Artifact) -> tuple[Artifact | None, Artifact]:
        """With their dependencies, unless only one side has them."""
        before, after = old and self.whole(old), self.whole(new)
        if before and (before.distributions is None) != (after.distributions is None):
            return old, new
        return before, after

    def judged(self, budget: Budget) -> Iterator[Judged]:
        if inside := on_binaries_inside(budget, self.snapshot.artifacts):
            yield from self._judged(inside)
        if not inside or budget.selector.select(self.snapshot.artifacts):
            yield from self._judged(budget)

    def _judged(self, budget: Budget) -> Iterator[Judged]:
        artifacts = self.snapshot.artifacts
        if budget.selector.platform and not any(map(budget.selector.is_for, artifacts)):
            return
        further = [list(self._further(budget, rule)) for rule in budget.rules]
        if not budget.selector.select(artifacts) and not any(further):
            conditions = budget.selector.describe()
            note = f"nothing matches {conditions}" if conditions else "there are no artifacts"
            yield Judged(replace(_unmatched(budget, RuleKind.MATCH.value, budget.line), note=note))
            return
        for rule, others in zip(budget.rules, further, strict=True):
            own = targets(budget.selector, artifacts, rule.scope)
            found = [self._judge(budget, rule, target) for target in own] + others
            if not found:
                yield Judged(noted(_unmatched(budget, rule.key, rule.line), Reason.NO_BINARIES))
            slack = None if budget.keep else _slack(rule, [item.finding for item in found])
            for item in found:
                yield item._replace(finding=replace(item.finding, slack=item.finding is slack))

    def explained(self, item: Judged) -> Finding:
        """Name the top changes; if nothing grew or nothing is known, the largest contributors."""
        finding, new, old = item.finding, item.target, item.base.old
        if finding.status != "fail" or finding.metric is None or new is None:
            return finding
        metric = parse_metric(finding.metric)
        if metric.is_measurement:
            return finding

        def causes_since(old: Target | None) -> tuple[CauseTree, Cause]:
            tree = self.tree(old.artifact if old else None, new.artifact)
            if new.binary:
                return tree, tree.of_binary((old.binary if old else None, new.binary), metric)
            return tree, tree.of_artifact(metric)

        grew = finding.baseline is not None and (new.figure(metric) or 0) > finding.baseline
        if isinstance(old, Target) and grew:
            tree, root = causes_since(old)
            if causes := tree.leading(root):
                summary = tree.summary(root)
                return replace(finding, causes=causes, causes_are_changes=True, summary=summary)
        if metric.name == "distributions":  # each counts as one, so none is the largest
            return finding
        tree, root = causes_since(None)
        return replace(finding, causes=tree.leading(root))

    def tree(self, old: Artifact | None, new: Artifact) -> CauseTree:
        """One for each pair, which all its findings and its overview choose from."""
        if (key := (id(old), id(new))) not in self._trees:
            self._trees[key] = CauseTree(old, new, self.buckets, counts=self._counts or bool(old))
        return self._trees[key]

    def _further(self, budget: Budget, rule: Rule) -> Iterator[Judged]:
        """Findings on nested binaries, on a folder as a whole, and on files that were not read."""
        if rule.sees_inside:
            for target in nested_targets(budget.selector, self.snapshot.artifacts):
                yield self._judge(budget, rule, target)
        if _counts_files(rule) and (folder := _folder(self.snapshot, budget.selector)):
            yield self._against(budget, rule, folder, self._old_folder(budget.selector))
        yield from map(Judged, unread_findings(budget, rule, self.snapshot))

    def _old_folder(self, selector: Selector) -> Counterpart:
        if not self._base.matches:
            return _NO_BASELINE
        if self._base.given is None:
            return Counterpart(Reason.FOLDER_NOT_RECORDED)
        old = _loose_files(self._base.given, selector)
        return Counterpart(old, Candidate(old.artifact))

    def _judge(self, budget: Budget, rule: Rule, target: Target) -> Judged:
        """Equally near baselines settle a rule if they agree. The strictest one is reported."""
        options = [_NO_BASELINE]
        if self._base.matches:
            pairings = self.pairings[id(target.artifact)]
            options = counterparts(pairings, target, renamed=isinstance(rule, GrowthRule))
        if options[1:] and not isinstance(rule, GrowthRule | NoNewRule):
            options = [_NO_BASELINE]
        found = [self._against(budget, rule, target, option) for option in options]
        strictest = min(found, key=lambda item: item.finding.urgency)
        statuses = {item.finding.status for item in found}
        if "fail" not in statuses or statuses.isdisjoint(("pass", "warn")):
            return strictest
        are_artifacts = len({id(option.source) for option in options}) > 1
        reason = Reason.AMBIGUOUS_ARTIFACT if are_artifacts else Reason.AMBIGUOUS_BINARY
        names = sorted({option.name for option in options})
        finding = replace(strictest.finding, status="error", candidates=names)
        return strictest._replace(finding=noted(finding, reason))

    def _against(self, budget: Budget, rule: Rule, target: Target, base: Counterpart) -> Judged:
        old, is_in_part = base.old, False
        if rule.counts_dependencies:
            target, old, is_in_part = self._with_dependencies(rule, target, old)
        if rule.limits_a_bucket:
            target = self._with_buckets(target)
            old = self._with_buckets(old) if isinstance(old, Target) else old
        records = rule.accepted if isinstance(rule, GrowthRule | NoNewRule) else ()
        accepted = in_force(records, target, base.source) if records and base.source else []
        finding = judge(budget, rule, target, old, accepted)
        if self._require_base and finding.lacks_baseline:
            finding = replace(finding, status="error")
        # No new record would clear that error, and this may be the change that mends the cause.
        is_unresolvable = bool(base.source and base.source.is_unresolvable)
        is_stuck = is_unresolvable and reason_of(finding) is Reason.BASELINE_WITHOUT_DEPS
        if is_stuck or (is_in_part and finding.status in ("pass", "warn")):
            finding = replace(noted(finding, Reason.ONLY_OWN_GROWTH), status="skipped")
        if isinstance(old, Target) and base.source:
            finding = replace(
                finding,
                baseline_artifact=old.artifact.name,
                baseline_binary=old.binary.path if old.binary else None,
                baseline_commit=base.source.commit,
            )
        return Judged(finding, target, base._replace(old=old))

    def _with_dependencies(
        self, rule: Rule, new: Target, old: Target | Reason
    ) -> tuple[Target, Target | Reason, bool]:
        """And whether growth is counted for the wheel alone, as the baseline has no more."""
        whole = replace(new, artifact=self.whole(new.artifact))
        if not isinstance(old, Target):
            return whole, old, False
        before, after = self.comparable(old.artifact, new.artifact)
        if after is whole.artifact:
            return whole, replace(old, artifact=before or old.artifact), False
        if isinstance(rule, GrowthRule) and new.figure(parse_metric(rule.metric)) is not None:
            return new, old, True
        return whole, Reason.NO_BASELINE_FIGURE if isinstance(rule, MaxRule) else old, False

    def _with_buckets(self, target: Target) -> Target:
        """The snapshot's totals may follow other rules than those of the budget file."""
        binary = target.binary
        if binary is None or binary.symbols is None:
            return target
        return replace(target, binary=with_buckets(binary, self.buckets))


def _unmatched(budget: Budget, rule: str, line: int) -> Finding:
    status: FindingStatus = "skipped" if budget.optional else "error"
    return Finding(budget=budget.name, target="", rule=rule, status=status, line=line)


def _counts_files(rule: Rule) -> bool:
    metric = rule.metric if isinstance(rule, MaxRule | GrowthRule) else ""
    return metric in ("installed_size", "file_count")


def _folder(snapshot: Snapshot, selector: Selector) -> Target | None:
    """An unpacked tree, whose data would escape a limit that saw only its libraries.

    A folder of wheels is no such tree, whatever checksums or logs lie beside them.
    """
    is_chosen = path_matcher(selector.artifact or ["*"])
    has_data = any(is_chosen(file.path) for file in other_files(snapshot))
    is_tree = any(item.kind == "binary" for item in snapshot.artifacts) or not any(
        item.wheel for item in snapshot.artifacts
    )
    if has_data and is_tree and selector.select(snapshot.artifacts):
        return _loose_files(snapshot, selector)
    return None


def _loose_files(snapshot: Snapshot, selector: Selector) -> Target:
    is_chosen = path_matcher(selector.artifact or ["*"])
    files = other_files(snapshot) + [
        replace(item.members[0], path=item.name)
        for item in snapshot.artifacts
        if item.kind == "binary" and item.members
    ]
    return Target(_FOLDER, as_folder(_FOLDER, [file for file in files if is_chosen(file.path)]))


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
