"""The advice that bears on a broken rule: on its figure, and on why that grew."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.advice.advising import advise, droppable_files
from sizeguard.analysis.advice.result import Advice
from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.result import Cure, Finding, RuleKind
from sizeguard.budgets.model import BudgetFile
from sizeguard.snapshot.model import INSIDE, NOT_PACKED, Artifact, Snapshot

# These need no more than a check has measured, and take no time. The others follow references.
_DROPPING = (
    "test-files",
    "bytecode",
    "generated-sources",
    "debug-files",
    "foreign-binary",
    "debug-build",
)
_BY_SHRINK = (*_DROPPING, "unstripped", "uncompressed", "recompress")
_QUICK = (*_BY_SHRINK, "unstripped-archive", "development-files", "duplicate-file", "padding")
_ERROR = 0.25  # of a saving that comes from usual compression ratios
_STRIPPED_CLASSES = ("classes.debug", "classes.static_symbols")
_SHRUNK_KINDS, _SHRUNK_FORMATS = (
    ("wheel", "zip", "binary", "directory"),
    (None, "elf", "macho", "pe"),
)


class _Offer(NamedTuple):
    is_cause: bool
    share: float  # of what the figure is over by
    cure: Cure


def cures_for(
    findings: Sequence[Finding],
    snapshot: Snapshot,
    base: Matched,
    budgets: BudgetFile,
    on_disk: Collection[str],
) -> list[Cure]:
    """The best cure of each failure, each told for the failure that it helps least.

    `on_disk` names the artifacts that are files of the user's, and not from a snapshot or index.
    """
    adviser = _Adviser(budgets)
    artifacts = {artifact.name: artifact for artifact in snapshot.artifacts}
    olds = {(m.new.name, c.artifact.name): c.artifact for m in base.matches for c in m.candidates}
    best = []
    for index, finding in enumerate(findings):
        if finding.status == "fail" and (new := artifacts.get(finding.artifact or "")):
            old = olds.get((new.name, finding.baseline_artifact or ""))
            offers = adviser.offers(index, finding, old, new, new.name in on_disk)
            best += sorted(offers, key=lambda offer: offer[:2])[-1:]
    told: dict[str, _Offer] = {}
    for offer in sorted(best, key=lambda offer: (bool(offer.cure.is_enough), -offer.cure.saving)):
        told.setdefault(offer.cure.advice, offer)
    return [o.cure for o in sorted(told.values(), key=lambda o: (not o.is_cause, -o.cure.saving))]


class _Adviser:
    def __init__(self, budgets: BudgetFile) -> None:
        self._rules = [rule for rule in _QUICK if rule not in budgets.ignored_advice]
        self._ignored_paths = budgets.ignored_advice_paths
        self._advice: dict[int, list[Advice]] = {}

    def offers(
        self, index: int, finding: Finding, old: Artifact | None, new: Artifact, is_on_disk: bool
    ) -> Iterator[_Offer]:
        over, growth = -(finding.headroom or 0), finding.growth
        for rule in self._rules:
            saving, is_rough = self._saving(rule, finding, new, finding.binary)
            if not saving:
                continue
            if finding.metric is None:  # it has no figure, and the rule mends it or does not
                is_cause, is_enough, saving = True, True, 0
            else:
                # What the baseline could have saved too is not why the figure grew.
                before = self._saving(rule, finding, old, finding.baseline_binary)[0] if old else 0
                is_cause = bool(old and growth) and 2 * (saving - before) >= growth
                is_enough = saving >= over
                is_ample = is_enough or (not growth and 2 * saving >= over)
                if not (is_cause or (finding.kind is RuleKind.MAX and is_ample)):
                    continue
            found = [item for item in self._of(new) if item.rule == rule]
            is_bound = any(item.certainty == "upper_bound" for item in found)
            is_close = is_rough and abs(saving - over) < _ERROR * saving
            formats = {item.format for item in found}
            can_shrink = new.kind in _SHRUNK_KINDS and formats.issubset(_SHRUNK_FORMATS)
            cure = Cure(
                advice=rule,
                finding=index,
                saving=saving,
                is_enough=None if is_close or (is_bound and is_enough) else is_enough,
                by_shrink=rule in _BY_SHRINK and can_shrink and is_on_disk,
            )
            yield _Offer(is_cause, saving / max(over, 1), cure)

    def _saving(
        self, rule: str, finding: Finding, artifact: Artifact, binary: str | None
    ) -> tuple[int, bool]:
        """What the rule takes off the finding's figure, and whether that is only rough."""
        metric = finding.metric
        if metric == "file_count" or finding.rule in ("files.allow", "files.deny"):
            if rule not in _DROPPING:
                return 0, False
            files = droppable_files(wheel_alone(artifact), [rule], self._ignored_paths)[rule]
            is_mended = files.issuperset(path.partition(INSIDE)[0] for path in finding.offenders)
            return len(files) * is_mended, False
        is_packed = not finding.binary and artifact.kind not in NOT_PACKED
        is_download = metric == "compressed_size" or (metric == "file_size" and is_packed)
        is_stripped = rule == "unstripped" and metric in _STRIPPED_CLASSES
        moves_it = (
            metric in ("file_size", "installed_size")
            or (rule == "padding" and metric in ("stripped_size", "classes.padding"))
            or (rule == "unstripped" and finding.kind is RuleKind.STRIPPED)
        )
        if not (is_download or is_stripped or moves_it):
            return 0, False
        found = [item for item in self._of(artifact) if item.rule == rule]
        if finding.binary:
            found = [item for item in found if (item.binary, item.arch) == (binary, finding.arch)]
        if found and metric and is_stripped:
            measured = (b for b in artifact.binaries if (b.path, b.arch) == (binary, finding.arch))
            name = metric.removeprefix("classes.")
            return sum(n for b in measured for kind, n in b.classes.items() if kind == name), False
        if is_download:
            is_rough = any(item.download_basis != "members" for item in found)
            return sum(item.download_additional or 0 for item in found), is_rough
        return sum(item.additional for item in found), rule == "padding"

    def _of(self, artifact: Artifact) -> list[Advice]:
        """Each rule runs alone, as only one of them will be offered for a failure.

        Nothing that is done to a wheel makes its dependencies smaller.
        """
        if id(artifact) not in self._advice:
            snapshot, paths = Snapshot(artifacts=[wheel_alone(artifact)]), self._ignored_paths
            self._advice[id(artifact)] = [
                item
                for rule in self._rules
                for item in advise(
                    snapshot, ignore=ADVICE_RULES.keys() - {rule}, ignore_paths=paths
                ).findings
            ]
        return self._advice[id(artifact)]
