"""Notice a limit that is so far above today's figures that it guards nothing."""

from msgspec.structs import replace

from sizeguard.budgets.checking.result import Finding
from sizeguard.budgets.model import Budget

_UNUSED_SHARE = 1 / 3
# Less is not worth an edit. Measurements have no entry: their room is there for noise.
_LEAST_UNUSED = {"bytes": 16 * 1024, "count": 10}


def with_slack(budget: Budget, findings: list[Finding]) -> list[Finding]:
    """Mark the largest target among the findings of one rule, if even that leaves much unused."""
    if budget.keep or not findings or any(item.status != "pass" for item in findings):
        return findings
    largest = max(findings, key=lambda finding: finding.actual or 0)
    least = _LEAST_UNUSED.get(largest.unit)
    if least is None or not largest.rule.startswith("max.") or ".measurements." in largest.rule:
        return findings
    if largest.reference is not None and (largest.actual or 0) >= largest.reference:
        return findings  # the room is the margin that the file asks for
    if (largest.headroom or 0) < max(least, (largest.limit or 0) * _UNUSED_SHARE):
        return findings
    return [replace(item, slack=True) if item is largest else item for item in findings]
