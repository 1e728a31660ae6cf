"""Give a broken limit its causes."""

from msgspec.structs import replace

from sizeguard.analysis.causes import artifact_causes, binary_causes
from sizeguard.analysis.changes import Cause
from sizeguard.budgets.checking.result import Finding
from sizeguard.budgets.checking.target import Target
from sizeguard.symbols.buckets import BucketRules


def explained(finding: Finding, target: Target, old: Target | None, rules: BucketRules) -> Finding:
    """Name the top changes; if nothing grew or nothing is known, the largest contributors."""
    if finding.status != "fail" or finding.metric is None:
        return finding
    grew = finding.baseline is not None and (target.figure(finding.metric) or 0) > finding.baseline
    if old and grew and (causes := _causes(finding.metric, target, old, rules)):
        return replace(finding, causes=causes, causes_are_changes=True)
    return replace(finding, causes=_causes(finding.metric, target, None, rules))


def _causes(metric: str, target: Target, old: Target | None, rules: BucketRules) -> list[Cause]:
    if target.binary:
        return binary_causes(old.binary if old else None, target.binary, metric, rules)
    return artifact_causes(old.artifact if old else None, target.artifact, metric, rules)
