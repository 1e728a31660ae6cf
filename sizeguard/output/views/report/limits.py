"""A report's figures beside the limits that the budget file sets on them.

What words a finding is imported only if there is one, since it brings much of `check` with it.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sizeguard.output.document import (
    Block,
    Line,
    Name,
    Row,
    Span,
    Table,
    Toned,
    Words,
    listed,
    spans,
)
from sizeguard.output.views.common.shares import more
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, percent

if TYPE_CHECKING:
    from sizeguard.budgets.checking.result import Finding

_STATES: dict[str, Span] = {
    "fail": Toned("broken", "bad"),
    "error": Toned("not measured", "bad"),
    "warn": Toned("near", "warn"),
}


def limit_table(findings: "Sequence[Finding]", top: int) -> Iterator[Block]:
    """`top` bounds the targets of each rule. Rules without a figure get a row only if they fail."""
    if not findings:
        return
    from sizeguard.output.views.check.findings import TargetNames, figures, subject_of

    by_line = sorted(findings, key=lambda finding: finding.line)
    tabled = [finding for finding in by_line if finding.metric or finding.status != "pass"]
    names, several = TargetNames(tabled), len({finding.target for finding in tabled}) > 1
    rows: list[Row] = []
    for group in grouped(tabled, lambda finding: (finding.budget, finding.rule)).values():
        group.sort(key=lambda finding: finding.urgency)
        for finding in group[:top]:
            limit, actual, headroom = figures(finding)
            cells = (actual, limit, headroom, Name(finding.budget), _state(finding))
            target = [Name(names.short(finding))] * several
            rows.append((Name(subject_of(finding)), *target, *cells))
        if group[top:]:
            rows.append((more(len(group) - top), *[""] * (5 + several)))
    if rows:
        headers = ("Figure", *["Of"] * several, "Actual", "Limit", "Headroom", "Budget", "")
        yield Table(headers, "l" * (1 + several) + "rrrll", rows)
    failing = {finding.rule for finding in tabled}
    if held := [rule for rule in dict.fromkeys(f.rule for f in by_line) if rule not in failing]:
        yield Line((Toned("Rules that hold: ", "dim"), *listed(held, len(held))))


def limit_summary(findings: "Sequence[Finding]") -> Iterator[Block]:
    """One line in place of the tables."""
    if not findings:
        return
    from sizeguard.output.views.check.findings import subject_of

    label = Toned("Limits: ", "dim")
    for status, tone in (("fail", "broken"), ("error", "not measured")):
        if subjects := list(dict.fromkeys(subject_of(f) for f in findings if f.status == status)):
            state = Toned(f"{len(subjects):,} {tone}", "bad")
            yield Line((label, state, " (", *listed(subjects, 3), "); see sizeguard check."))
            return
    held = [finding for finding in findings if finding.status != "skipped"]
    tightest: Words = ()
    if least := min((f for f in held if f.tells_room), key=lambda f: f.room_left, default=None):
        share = percent(least.room_left, 1)
        tightest = (f"; the least headroom is {share}, on ", Name(subject_of(least)))
    if held:
        yield Line((label, counted(len(held), "check passes", "checks pass"), *tightest, "."))


def beside(findings: "Sequence[Finding]", metric: str) -> Words:
    """As ` (limit 12, headroom 5)`, for the tightest limit on a figure."""
    limits = [f for f in findings if f.rule == f"max.{metric}" and f.headroom is not None]
    if not limits:
        return ()
    from sizeguard.output.views.check.findings import figures

    tightest = min(limits, key=lambda finding: finding.headroom or 0)
    limit, _, headroom = figures(tightest)
    left = headroom[0] if isinstance(headroom, tuple) else headroom
    return (" (limit ", *spans(limit), ", headroom ", left, ")")


def _state(finding: "Finding") -> Span:
    if finding.lacks_baseline:
        return Toned("needs a baseline", "dim")
    return _STATES.get(finding.status, "")
