"""A check's result for reading: the verdict, each cause with what it broke, then the headroom."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sizeguard.budgets.checking.entries import Entry, Flagged, entries, with_status
from sizeguard.budgets.checking.incidents import changes_of, incidents
from sizeguard.budgets.checking.result import (
    SEVERITY,
    CheckResult,
    Finding,
    FindingStatus,
    RuleKind,
)
from sizeguard.output.document import (
    Block,
    Heading,
    Inline,
    Line,
    Name,
    Sheet,
    Span,
    Table,
    Tone,
    Toned,
    message,
)
from sizeguard.output.views.check.causes import cause_lines, causes_title, names_hint
from sizeguard.output.views.check.findings import (
    TargetNames,
    accepted_growth,
    complaint,
    counted_from,
    drift,
    figures,
    origin,
    subject,
    subject_of,
)
from sizeguard.output.views.check.next_step import next_step
from sizeguard.output.views.check.verdict import growth_not_checked, what_happened
from sizeguard.output.views.common.changes import chain_spans
from sizeguard.output.views.common.marks import with_legend
from sizeguard.output.views.common.notes import prose
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, percent

DEFAULT_TOP = 5
_TONES: dict[FindingStatus, Tone] = {
    "fail": "bad",
    "error": "bad",
    "warn": "warn",
    "pass": "good",
    "skipped": "dim",
}
_SHEET_COLUMNS = (
    *("budget", "target", "rule", "status", "limit", "actual", "headroom", "unit"),
    *("artifact", "binary", "arch", "line", "offenders", "note"),
)


def check_view(
    result: CheckResult, top: int = DEFAULT_TOP, *, problems: bool = True
) -> list[Block]:
    """`top` caps the targets and the offending names shown for each rule.

    Without `problems`, the errors and warnings are left for the caller to show.
    """
    names = TargetNames(result.findings, has_heading=True)
    ranked = sorted(result.findings, key=lambda finding: finding.urgency)
    checked = entries([result])
    blocks: list[Block] = [Heading(_verdict(result, checked), level=1)]
    if result.base:
        blocks.append(Line((Toned("Compared with ", "dim"), Name(result.base))))
    if any(finding.status == "fail" for finding in result.findings):
        blocks += _failures(checked, names, top)
    elif changes := changes_of(checked):
        blocks += [Heading(causes_title(changes, "What changed")), *cause_lines(changes, top)]
        blocks += names_hint([changes])
    blocks += alerts(with_status(checked, "warn"), names, top)
    if problems:
        blocks += [
            Line((Toned("ERROR", "bad"), " ", message(item.message))) for item in result.errors
        ]
        blocks += [Line((Toned("NOTE", "warn"), " ", *prose(text))) for text in result.warnings]
    subjects = {id(f): subject(Flagged(entry, f)) for entry in checked for f in entry.findings}
    budgets = grouped(ranked, lambda finding: finding.budget)
    for name in sorted(budgets, key=lambda name: _place(budgets[name])):
        blocks += _budget(name, budgets[name], top, subjects)
    blocks += _slack([finding for finding in result.findings if finding.slack])
    return with_legend(blocks) + next_step([result])


def _slack(findings: Sequence[Finding]) -> list[Block]:
    if not findings:
        return []
    loosest = max(findings, key=lambda finding: finding.room_left)
    unused = percent(loosest.headroom or 0, loosest.limit or 0)
    others = f", and {counted(len(findings) - 1, 'other')}" if findings[1:] else ""
    what = (Name(loosest.budget), " ", Name(subject_of(loosest)), f" ({unused} unused){others}")
    return [Line((Toned("Slack:", "dim"), " ", *what, "; see sizeguard budget tighten"))]


def check_sheet(result: CheckResult) -> Sheet:
    """One row for each finding and one for each error, so that an error never reads as a pass."""
    rows = [[_cell(getattr(item, key)) for key in _SHEET_COLUMNS] for item in result.findings]
    for problem in result.errors:
        cells = {"status": "error", "note": problem.message}
        rows.append([cells.get(key) for key in _SHEET_COLUMNS])
    return Sheet(_SHEET_COLUMNS, rows)


def _cell(value: str | float | list[str] | None) -> str | float | None:
    if isinstance(value, bool):
        return str(value).lower()
    return "; ".join(value) if isinstance(value, list) else value


def _verdict(result: CheckResult, checked: Sequence[Entry]) -> Inline:
    counts = Counter(finding.status for finding in result.findings)
    made = counted(counts["pass"] + counts["warn"] + counts["fail"], "check")
    parts = [f"{counts['fail']:,} of {made} failed" if counts["fail"] else f"{made} within budget"]
    was_any_made = counts["pass"] or counts["warn"] or counts["fail"]
    if result.errors:
        parts = ["could not check everything", *parts] if was_any_made else ["could not check"]
    elif not was_any_made:
        parts = []
    unchecked = growth_not_checked(result.findings)
    parts = [*[unchecked] * bool(unchecked), *parts] if result.status == "pass" else parts
    parts = parts or ["no budget is for these files"]
    if counts["warn"]:
        parts.append(f"{counts['warn']:,} near the limit")
    if result.status != "pass" and unchecked:
        parts.append(unchecked)
    if others := sum(f.status == "skipped" and not f.lacks_baseline for f in result.findings):
        parts.append(f"{others:,} not checked")
    verdict = Toned(result.status.upper(), _TONES[result.status])
    why = what_happened(checked, [problem.message for problem in result.errors])
    return (verdict, ": " + ", ".join(parts), *(("; ", *why) if why else ()), ".")


def _failures(checked: Sequence[Entry], names: TargetNames, top: int) -> Iterator[Block]:
    """Each cause, and under it the limits that it broke."""
    found = incidents(checked)
    explained = [incident for incident in found if incident.causes]
    for incident in explained[:top]:
        yield Heading(causes_title(incident.causes))
        yield from cause_lines(incident.causes, top)
        yield from alerts(incident.broken, names, top)
    if rest := [item for other in found if other not in explained[:top] for item in other.broken]:
        yield from [Heading("Also broken:")] * bool(explained)
        yield from alerts(rest, names, top)
    yield from names_hint(incident.causes for incident in explained[:top])


def alerts(flagged: Sequence[Flagged], names: TargetNames, top: int) -> Iterator[Line]:
    """Failures or warnings without their causes: the `top` worst targets of each rule."""
    in_order = sorted(flagged, key=lambda item: item.finding.line)
    for group in grouped(in_order, lambda item: (item.finding.budget, item.finding.rule)).values():
        for item in sorted(group, key=lambda item: item.finding.urgency)[:top]:
            finding = item.finding
            who = (Name(finding.budget), "  ", Name(names.short(finding)))
            yield Line((_status(finding), " ", *who, "  ", *complaint(item)))
            offenders = finding.offenders[:top]
            yield from (
                Line((Name(name), *chain_spans(finding.required_by.get(name))), 1)
                for name in offenders
            )
            if offenders and (rest := int(finding.actual or 0) - len(offenders)):
                yield Line(Toned(f"and {rest:,} more", "dim"), indent=1)
            yield from counted_from(finding)
        if group[top:]:
            first = group[0].finding
            more = f"  and {counted(len(group) - top, 'more target')} for "
            yield Line((_status(first), " ", Name(first.budget), more, Name(subject_of(first))))


def _origins(ranked: Sequence[Finding], top: int) -> Iterator[Line]:
    """The baselines of one budget's passing rules. Each failure and warning names its own."""
    origins = list(
        dict.fromkeys(
            origin(finding.baseline_artifact, finding.baseline_commit)
            for finding in ranked
            if finding.baseline_artifact and finding.status == "pass" and finding.is_about_growth
            if finding.baseline_commit or finding.baseline_artifact != finding.artifact
        )
    )
    if shown := [span for spans in origins[:top] for span in (", ", *spans)][1:]:
        rest = f" and {counted(len(origins) - top, 'other')}" if origins[top:] else ""
        yield Line((Toned("Growth counted from", "dim"), " ", *shown, rest))


def _budget(
    name: str, ranked: Sequence[Finding], top: int, subjects: Mapping[int, Inline]
) -> Iterator[Block]:
    """`subjects` names each finding's rule, by the finding's id."""
    targets = {finding.target for finding in ranked if finding.target}
    if not targets:
        yield Heading(Name(name))
        for finding in ranked:
            rule = () if finding.kind is RuleKind.MATCH else (Name(finding.rule), ": ")
            yield Line((_status(finding), " ", *rule, Name(finding.note or "")))
        return
    several = len(targets) > 1
    artifacts = {finding.artifact for finding in ranked if finding.artifact}
    where = (" in ", Name(min(artifacts))) if len(artifacts) == 1 else ()
    about = (counted(len(targets), "target"), *where) if several else (Name(min(targets)),)
    yield Heading((Name(name), ": ", *about))
    names = TargetNames(ranked, has_heading=True)
    rows = []
    remarks: list[Line] = []
    for group in sorted(grouped(ranked, lambda finding: finding.rule).values(), key=_place):
        shown: list[tuple[Finding, Span]] = [(f, Name(names.short(f))) for f in group[:top]]
        # Without figures to compare, rows that all pass would all read the same.
        if len(group) > 1 and all(f.metric is None and f.status == "pass" for f in group):
            shown = [(group[0], f"all {len(group):,}")]
        elif group[top:]:
            remarks.append(_left_out(group[top:]))
        if group[0].raises:
            remarks.append(Line((Name(subject_of(group[0])), ": ", Toned(drift(group[0]), "warn"))))
        remarks += accepted_growth(group)
        for finding, target in shown:
            who = [target] if several else []
            rule_name = subjects.get(id(finding), Name(subject_of(finding)))
            rows.append([_status(finding), rule_name, *who, *figures(finding)])
    headers = ["Status", "Rule", *(["Target"] if several else []), "Limit", "Actual", "Headroom"]
    yield Table(headers, "l" * (len(headers) - 3) + "rrr", rows)
    yield from remarks
    yield from _origins(ranked, top)


def _left_out(hidden: Sequence[Finding]) -> Line:
    counts = Counter(finding.status for finding in hidden)
    tally = ", ".join(f"{counts[status]:,} {status}" for status in SEVERITY if counts[status])
    text = f": {counted(len(hidden), 'more target')} not shown ({tally})"
    return Line((Name(subject_of(hidden[0])), Toned(text, "dim")))


def _status(finding: Finding) -> Toned:
    word = finding.status if finding.status in {"pass", "skipped"} else finding.status.upper()
    return Toned(word, _TONES[finding.status])


def _place(findings: Sequence[Finding]) -> tuple[int, int]:
    """Order budgets and rules by their worst status, and then as the file does."""
    return min(SEVERITY.index(f.status) for f in findings), min(f.line for f in findings)
