"""A check's result for reading: the verdict, what broke, then the headroom of every rule."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from sizeguard.budgets.checking.result import (
    SEVERITY,
    CheckResult,
    Finding,
    FindingStatus,
    RuleKind,
    rule_kind,
)
from sizeguard.output.views.changes import cause_spans
from sizeguard.output.views.document import (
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
from sizeguard.output.views.marks import with_legend
from sizeguard.snapshot.model import INSIDE
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, exact, percent, readable

DEFAULT_TOP = 5
_SHORT_COMMIT = 10
_TONES: dict[FindingStatus, Tone] = {
    "fail": "bad",
    "error": "bad",
    "warn": "warn",
    "pass": "good",
    "skipped": "dim",
}
_VERBS: dict[RuleKind | None, str] = {RuleKind.DENY: "denied", RuleKind.NO_NEW: "added"}
# Not `calendar`, whose names follow the host's locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_SHEET_COLUMNS = (
    *("budget", "target", "rule", "status", "limit", "actual", "headroom", "unit"),
    *("artifact", "binary", "arch", "line", "offenders", "note"),
)
_WHEEL_FORMS = ("{platform}", "{python}-{platform}", "{project}-{platform}")


class TargetNames:
    def __init__(self, findings: Sequence[Finding]) -> None:
        artifacts = {finding.artifact for finding in findings if finding.artifact is not None}
        self._artifacts = _shortest(
            artifacts, [partial(_wheel_name, form) for form in _WHEEL_FORMS]
        )
        self._binaries = {
            artifact: _shortest(
                {f.binary for f in findings if f.binary is not None and f.artifact == artifact},
                (_file_name,),
            )
            for artifact in artifacts
        }

    def short(self, finding: Finding) -> str:
        artifact, binary = finding.artifact, finding.binary
        if artifact is None:
            return finding.target
        several = len(self._artifacts) > 1
        if binary is None:
            return self._artifacts[artifact] if several else artifact
        whole = f"{artifact}:{binary}"
        if not finding.target.startswith(whole):  # a lone binary
            return finding.target
        name = self._binaries[artifact][binary] + finding.target.removeprefix(whole)
        return f"{self._artifacts[artifact]}:{name}" if several else name


def check_view(
    result: CheckResult, top: int = DEFAULT_TOP, *, problems: bool = True
) -> list[Block]:
    """`top` caps the targets and the offending names shown for each rule.

    Without `problems`, the errors and warnings are left for the caller to show.
    """
    names = TargetNames(result.findings)
    ranked = sorted(result.findings, key=_urgency)
    blocks: list[Block] = [Heading(_verdict(result), level=1)]
    for status in ("fail", "warn"):
        flagged = [finding for finding in result.findings if finding.status == status]
        for group in grouped(flagged, lambda finding: (finding.budget, finding.rule)).values():
            blocks += alerts(sorted(group, key=_urgency), names, top)
    if problems:
        blocks += [
            Line((Toned("ERROR", "bad"), " ", message(item.message))) for item in result.errors
        ]
        blocks += [Line((Toned("NOTE", "warn"), " ", message(text))) for text in result.warnings]
    budgets = grouped(ranked, lambda finding: finding.budget)
    for name in sorted(budgets, key=lambda name: _place(budgets[name])):
        blocks += _budget(name, budgets[name], top)
    return with_legend(blocks + _slack([finding for finding in result.findings if finding.slack]))


def drift(finding: Finding) -> str:
    """As "raised 3 times, +41% since March"; empty for a limit that was never raised."""
    if not finding.raises:
        return ""
    first, last = finding.raises[0], finding.raises[-1]
    times = {1: "once", 2: "twice"}.get(len(finding.raises), f"{len(finding.raises):,} times")
    since = _MONTHS[first.date.month - 1]
    if first.date.year != last.date.year:
        since += f" {first.date.year}"
    change = (last.new if finding.limit is None else finding.limit) - first.old
    if not first.old:
        return f"raised {times}, from 0 since {since}"
    share = 100 * change / first.old
    return f"raised {times}, {share:+,.{1 if abs(share) < 1 else 0}f}% since {since}"


def _slack(findings: Sequence[Finding]) -> list[Block]:
    if not findings:
        return []
    loosest = max(findings, key=lambda finding: (finding.headroom or 0) / (finding.limit or 1))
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


def _verdict(result: CheckResult) -> Inline:
    counts = Counter(finding.status for finding in result.findings)
    made = counted(counts["pass"] + counts["warn"] + counts["fail"], "check")
    parts = [f"{counts['fail']:,} of {made} failed" if counts["fail"] else f"{made} within budget"]
    was_any_made = counts["pass"] or counts["warn"] or counts["fail"]
    if result.errors:
        parts = ["could not check everything", *parts] if was_any_made else ["could not check"]
    elif not was_any_made:
        parts = ["no rule could be applied"]
    if counts["warn"]:
        parts.append(f"{counts['warn']:,} near the limit")
    if counts["skipped"]:
        parts.append(f"{counts['skipped']:,} not checked")
    against = (", against ", Name(result.base)) if result.base else ()
    return (Toned(result.status.upper(), _TONES[result.status]), ": " + ", ".join(parts), *against)


def alerts(
    findings: Sequence[Finding], names: TargetNames, top: int, base: str | None = None
) -> Iterator[Line]:
    """The failures or warnings of one rule, each in full.

    `base` names the baseline, for where no verdict above them does.
    """
    shown = findings[:top]
    for finding in shown:
        who = (Name(finding.budget), "  ", Name(names.short(finding)))
        yield Line((_status(finding), " ", *who, "  ", *complaint(finding)))
        commit = (finding.baseline_commit or "")[:_SHORT_COMMIT]
        for index, cause in enumerate(finding.causes):
            start = commit or (None if index else base)
            since: tuple[Span, ...] = ("since ", Name(start), ": ") if start else ()
            prefix = since if finding.causes_are_changes else ("largest: ",)
            yield Line((*prefix, *cause_spans(cause, finding.causes_are_changes)), indent=1)
        offenders = finding.offenders[:top]
        yield from (Line(Name(name), indent=1) for name in offenders)
        if offenders and (rest := int(finding.actual or 0) - len(offenders)):
            yield Line(Toned(f"and {rest:,} more", "dim"), indent=1)
        yield from counted_from(finding)
    if rest := len(findings) - len(shown):
        first = findings[0]
        more = f"  and {counted(rest, 'more target')} for "
        yield Line((_status(first), " ", Name(first.budget), more, Name(subject_of(first))))


def counted_from(finding: Finding) -> Iterator[Line]:
    """For a rule on growth, a line that names its baseline, unless that has the same names."""
    if (artifact := finding.baseline_artifact) and _is_about_growth(finding):
        if finding.baseline_binary not in (None, finding.binary, _file_name(artifact)):
            artifact += f":{finding.baseline_binary}"
        if finding.baseline_commit or artifact != finding.artifact:
            start = origin(artifact, finding.baseline_commit)
            yield Line((Toned("counted from", "dim"), " ", *start), indent=1)


def origin(artifact: str, commit: str | None) -> tuple[Span, ...]:
    return (Name(artifact), *((" at ", Name(commit[:_SHORT_COMMIT])) if commit else ()))


def _is_about_growth(finding: Finding) -> bool:
    return rule_kind(finding.rule) in (RuleKind.GROWTH, RuleKind.NO_NEW)


def _origins(ranked: Sequence[Finding], top: int) -> Iterator[Line]:
    """The baselines of one budget's passing rules. Each failure and warning names its own."""
    origins = list(
        dict.fromkeys(
            origin(finding.baseline_artifact, finding.baseline_commit)
            for finding in ranked
            if finding.baseline_artifact and finding.status == "pass" and _is_about_growth(finding)
            if finding.baseline_commit or finding.baseline_artifact != finding.artifact
        )
    )
    if shown := [span for spans in origins[:top] for span in (", ", *spans)][1:]:
        rest = f" and {counted(len(origins) - top, 'other')}" if origins[top:] else ""
        yield Line((Toned("Growth counted from", "dim"), " ", *shown, rest))


def complaint(finding: Finding) -> tuple[Span, ...]:
    kind = rule_kind(finding.rule)
    if kind is RuleKind.STRIPPED:
        return ("not stripped", *(("  (", Name(finding.note), ")") if finding.note else ()))
    if finding.metric is None:
        verb = _VERBS.get(kind, "not allowed")
        return (Name(finding.rule), f": {counted(int(finding.actual or 0), 'name')} {verb}")
    actual, limit = exact(finding.actual), exact(finding.limit)
    if actual == limit and finding.headroom:
        actual, limit = repr(finding.actual), repr(finding.limit)
    gap = abs(finding.headroom or 0)
    amount = counted(int(gap), "byte") if finding.unit == "bytes" else exact(gap, finding.unit)
    actual = f"grew by {actual}" if kind is RuleKind.GROWTH else actual
    if finding.status == "fail":
        was_over = kind is RuleKind.MAX and (finding.baseline or 0) > (finding.limit or 0)
        end = ", and already over in the baseline)" if was_over else ")"
        return (Name(finding.metric), f" {actual} > {limit}  (over by ", _own(amount, finding), end)
    return (Name(finding.metric), f" {actual} of {limit}  (", _own(amount, finding), " left)")


def _budget(name: str, ranked: Sequence[Finding], top: int) -> Iterator[Block]:
    targets = {finding.target for finding in ranked if finding.target}
    if not targets:
        yield Heading(Name(name))
        for finding in ranked:
            rule = () if rule_kind(finding.rule) is RuleKind.MATCH else (Name(finding.rule), ": ")
            yield Line((_status(finding), " ", *rule, Name(finding.note or "")))
        return
    several = len(targets) > 1
    artifacts = {finding.artifact for finding in ranked if finding.artifact}
    where = (" in ", Name(min(artifacts))) if len(artifacts) == 1 else ()
    about = (counted(len(targets), "target"), *where) if several else (Name(min(targets)),)
    yield Heading((Name(name), ": ", *about))
    names = TargetNames(ranked)
    rows = []
    remarks = []
    for group in sorted(grouped(ranked, lambda finding: finding.rule).values(), key=_place):
        shown: list[tuple[Finding, Span]] = [(f, Name(names.short(f))) for f in group[:top]]
        # Without figures to compare, rows that all pass would all read the same.
        if len(group) > 1 and all(f.metric is None and f.status == "pass" for f in group):
            shown = [(group[0], f"all {len(group):,}")]
        elif group[top:]:
            remarks.append(_left_out(group[top:]))
        if group[0].raises:
            remarks.append(Line((Name(subject_of(group[0])), ": ", Toned(drift(group[0]), "warn"))))
        for finding, target in shown:
            who = [target] if several else []
            rows.append([_status(finding), Name(subject_of(finding)), *who, *figures(finding)])
    headers = ["Status", "Rule", *(["Target"] if several else []), "Limit", "Actual", "Headroom"]
    yield Table(headers, "l" * (len(headers) - 3) + "rrr", rows)
    yield from remarks
    yield from _origins(ranked, top)


def _left_out(hidden: Sequence[Finding]) -> Line:
    counts = Counter(finding.status for finding in hidden)
    tally = ", ".join(f"{counts[status]:,} {status}" for status in SEVERITY if counts[status])
    text = f": {counted(len(hidden), 'more target')} not shown ({tally})"
    return Line((Name(subject_of(hidden[0])), Toned(text, "dim")))


def figures(finding: Finding) -> list[Inline]:
    if rule_kind(finding.rule) is RuleKind.STRIPPED and finding.actual is not None:
        return ["yes", "yes" if finding.actual else "no", ""]
    limit, actual, headroom = finding.limit, finding.actual, finding.headroom
    if finding.metric is None:
        return ["none", "n/a" if actual is None else exact(actual) if actual else "none", ""]
    cells = [readable(limit, finding.unit), readable(actual, finding.unit)]
    if headroom is None:
        return [*(_own(cell, finding) for cell in cells), "n/a"]
    if cells[0] == cells[1] and headroom:
        cells = [exact(limit, finding.unit), exact(actual, finding.unit)]
    share = f" ({percent(headroom, limit)})" if limit else ""
    left = (_own(readable(headroom, finding.unit), finding), share)
    return [*(_own(cell, finding) for cell in cells), left]


def _own(text: str, finding: Finding) -> Span:
    """A figure is our own text, unless it carries a unit that the user named."""
    return text if finding.unit in {"", "bytes", "count"} else Name(text)


def _status(finding: Finding) -> Toned:
    word = finding.status if finding.status in {"pass", "skipped"} else finding.status.upper()
    return Toned(word, _TONES[finding.status])


def subject_of(finding: Finding) -> str:
    growth = " growth" * (rule_kind(finding.rule) is RuleKind.GROWTH)
    return finding.metric + growth if finding.metric else finding.rule


def _urgency(finding: Finding) -> tuple[int, float]:
    """Worst status first, and within a status the least headroom."""
    return SEVERITY.index(finding.status), finding.headroom or 0


def _place(findings: Sequence[Finding]) -> tuple[int, int]:
    """Order budgets and rules by their worst status, and then as the file does."""
    return min(_urgency(item)[0] for item in findings), min(item.line for item in findings)


def _shortest(names: Collection[str], forms: Sequence[Callable[[str], str]]) -> dict[str, str]:
    """Give each name the first form that it shares with no other, or else leave it whole."""
    short = {name: name for name in names}
    for form in reversed(forms):
        owners = grouped(names, form)
        short |= {owner[0]: text for text, owner in owners.items() if len(owner) == 1}
    return short


def _wheel_name(form: str, artifact: str) -> str:
    """Fill in the first of each kind of tag. A name that is not a wheel's stays as it is."""
    fields = _file_name(artifact).split("-")
    if not artifact.endswith(".whl") or len(fields) < 5:
        return artifact
    python, _, platform = (tags.partition(".")[0] for tags in fields[-3:])
    return form.format(project=fields[0], python=python, platform=platform)


def _file_name(path: str) -> str:
    """A nested file keeps the names of the archives around it."""
    return INSIDE.join(part.rpartition("/")[2] for part in path.split(INSIDE))
