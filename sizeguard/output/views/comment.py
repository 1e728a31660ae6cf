"""One short report on the checks of a whole build matrix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sizeguard.analysis.changes import Change
from sizeguard.analysis.overview import Overview
from sizeguard.budgets.checking.result import SEVERITY, CheckResult, Finding, FindingStatus
from sizeguard.output.views.changes import cause_spans, delta, relative, row_name
from sizeguard.output.views.check import complaint, counted_from, drift, figures, origin, subject_of
from sizeguard.output.views.document import (
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Span,
    Table,
    Toned,
    listed,
    message,
)
from sizeguard.output.views.marks import mark, with_legend
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, percent, short_size, signed

_MARKS = {"fail": "❌", "error": "❌", "warn": "⚠️", "pass": "✅", "skipped": ""}
_FEW = 3


class Room(NamedTuple):
    """How many rows each part may have."""

    failures: int
    artifacts: int
    details: int


class _Entry(NamedTuple):
    """One artifact of one job."""

    title: str
    overview: Overview
    findings: list[Finding]

    @property
    def status(self) -> FindingStatus:
        return min((f.status for f in self.findings), key=SEVERITY.index, default="skipped")


def has_news(results: Sequence[CheckResult]) -> bool:
    """Whether anything failed or changed. Without a baseline, only a failure is news."""
    return any(
        result.status != "pass"
        or any(
            item.changed or (result.base and item.file_size_delta is None)
            for item in result.artifacts
        )
        for result in results
    )


def comment_view(results: Sequence[CheckResult], room: Room) -> list[Block]:
    entries = _entries(results)
    checks = [(entry, finding) for entry in entries for finding in entry.findings]
    checks.sort(key=lambda item: (SEVERITY.index(item[1].status), item[1].line))
    failures = [item for item in checks if item[1].status == "fail"]
    errors = list(dict.fromkeys(error.message for result in results for error in result.errors))

    blocks: list[Block] = [Heading(_verdict(results, len(failures), entries), 2)]
    notable = [
        e
        for e in entries
        if e.overview.changed
        or e.overview.file_size_delta is None
        or e.status in ("fail", "error", "warn")
    ]
    if rows := [_row(entry) for entry in notable[: room.artifacts]]:
        headers = ("", "Artifact", "Size", "Change", "Mostly", "Least headroom")
        blocks.append(Table(headers, "llrrll", rows))
    blocks += _left_out(notable, room.artifacts, "artifact")
    blocks += [
        Line((Toned("Could not check: ", "bad"), message(text))) for text in errors[: room.failures]
    ]
    blocks += _left_out(errors, room.failures, "error")
    shown = failures[: room.failures]
    several = len(entries) > 1
    visible = _representatives(shown)
    for entry, finding in visible:
        blocks += _failure(entry, finding, several)
    if folded := [item for item in shown if item not in visible]:
        lines = [line for entry, finding in folded for line in _failure(entry, finding, several)]
        blocks.append(Details(counted(len(folded), "more broken limit"), lines))
    blocks += _left_out(failures, room.failures, "broken limit")
    blocks.append(Line(_footer(results, len(entries) - len(notable))))
    warnings = list(dict.fromkeys(text for result in results for text in result.warnings))
    blocks += [Line(message(text), 1) for text in warnings[: min(room.failures, _FEW)]]
    blocks += _left_out(warnings, min(room.failures, _FEW), "warning")
    return with_legend([*blocks, *_details(entries, checks, room.details)])


def _entries(results: Sequence[CheckResult]) -> list[_Entry]:
    """Jobs that built the same artifact are told apart by their labels, or else their names."""
    found = [(result, item) for result in results for item in result.artifacts]
    namesakes = Counter(item.title for _, item in found)
    names = grouped((item for _, item in found), lambda item: (item.title, *item.labels.items()))
    entries = []
    for result, item in found:
        labels = [f"{k}={v}" for k, v in item.labels.items()] if namesakes[item.title] > 1 else []
        alike = {other.name for other in names[item.title, *item.labels.items()]}
        title = item.name if len(alike) > 1 else item.title
        findings = [finding for finding in result.findings if finding.artifact == item.name]
        entries.append(_Entry(" ".join([title, *labels]), item, findings))
    return sorted(
        entries,
        key=lambda e: (SEVERITY.index(e.status), -abs(e.overview.file_size_delta or 0), e.title),
    )


def _verdict(results: Sequence[CheckResult], broken: int, entries: list[_Entry]) -> Inline:
    statuses = {result.status for result in results}
    if broken or "fail" in statuses:
        more = ", and not all could be checked" * ("error" in statuses)
        return f"❌ Size: {counted(broken, 'limit')} broken{more}"
    if "error" in statuses:
        return "❌ Size: could not be checked"
    if all(finding.status == "skipped" for result in results for finding in result.findings):
        return "⚠️ Size: no rule could be applied"
    if near := sum(f.status == "warn" for entry in entries for f in entry.findings):
        return f"⚠️ Size: within budget, {counted(near, 'limit')} nearly reached"
    compared = all(entry.overview.file_size_delta is not None for entry in entries)
    return "✅ Size: within budget" + ", no change" * (compared and not has_news(results))


def _row(entry: _Entry) -> Sequence[Inline]:
    item = entry.overview
    change: Inline = "no baseline"
    if (moved := item.file_size_delta) is not None:
        change = signed(moved, short_size(moved)) + relative(
            Change(item.file_size - moved, item.file_size, moved)
        )
    return (
        _MARKS[entry.status],
        Name(entry.title),
        short_size(item.file_size),
        change,
        _mostly(item),
        _headroom(entry.findings),
    )


def _mostly(item: Overview) -> Inline:
    """The largest cause, as deep as one name still explains most of it."""
    causes = [cause for binary in item.binaries for cause in binary.causes] + item.files
    if not causes:
        return Name(item.binaries[0].path) if item.binaries else ""
    cause = max(causes, key=lambda row: abs(row.delta))
    row = next((row for row in cause.details[:1] if abs(row.delta) * 2 > abs(cause.delta)), cause)
    return (row_name(row.name), f" {mark(row)}{signed(row.delta, short_size(row.delta))}")


def _headroom(findings: Sequence[Finding]) -> Inline:
    limits = [f for f in findings if f.metric and f.limit and f.headroom is not None]
    if not limits:
        return ""
    tightest = min(limits, key=lambda f: (f.headroom or 0) / (f.limit or 1))
    left = tightest.headroom or 0
    share = percent(abs(left), tightest.limit or 0)
    return (f"{share} {'over' if left < 0 else 'left'} on ", Name(subject_of(tightest)))


def _representatives(failures: list[tuple[_Entry, Finding]]) -> list[tuple[_Entry, Finding]]:
    """An artifact's size limits mostly break for one cause, so its first stands for the rest."""
    firsts: dict[tuple[int, str], tuple[_Entry, Finding]] = {}
    for entry, finding in failures:
        is_size = finding.metric and not parse_metric(finding.metric).is_measurement
        firsts.setdefault((id(entry), "" if is_size else finding.rule), (entry, finding))
    return failures if len(failures) <= _FEW else list(firsts.values())


def _failure(entry: _Entry, finding: Finding, several: bool) -> Iterator[Line]:
    names = [entry.title] * several + ([finding.binary] if finding.binary else [])
    where = (*listed(names, 2), " ") if names else ()
    raised = f", {drift(finding)}" if finding.raises else ""
    yield Line(
        (
            Toned("Broken: ", "bad"),
            *where,
            *complaint(finding),
            ", budget ",
            Name(finding.budget),
            raised,
        )
    )
    prefix = () if finding.causes_are_changes else ("largest: ",)
    for cause in finding.causes[:_FEW]:
        yield Line((*prefix, *cause_spans(cause, finding.causes_are_changes)), 1)
    if finding.offenders:
        yield Line(listed(finding.offenders, 5), 1)
    yield from counted_from(finding)


def _footer(results: Sequence[CheckResult], unchanged: int) -> tuple[Span, ...]:
    bases = list(dict.fromkeys(result.base for result in results if result.base))
    if not bases:
        return ("There is no baseline yet, so only absolute limits were checked.",)
    return (
        "Compared with ",
        *listed(bases, 3),
        ".",
        f" {counted(unchanged, 'artifact')} unchanged." * bool(unchanged),
    )


def _details(
    entries: list[_Entry], checks: list[tuple[_Entry, Finding]], most: int
) -> Iterator[Block]:
    changes = [line for entry in entries for line in _changes(entry)]
    if changes:
        yield Details("What changed", [*changes[:most], *_left_out(changes, most, "line")])
    rows: list[Sequence[Inline]] = [
        (
            _MARKS[finding.status] or "not checked",
            (Name(entry.title), *((" ", Name(finding.binary)) if finding.binary else ())),
            (Name(subject_of(finding)), f" {drift(finding)}".rstrip()),
            *figures(finding),
        )
        for entry, finding in checks[:most]
    ]
    table = [Table(("", "Target", "Rule", "Limit", "Actual", "Headroom"), "lllrrr", rows)] * bool(
        rows
    )
    if checks:
        yield Details(
            f"All {counted(len(checks), 'check')}", [*table, *_left_out(checks, most, "check")]
        )


def _changes(entry: _Entry) -> Iterator[Line]:
    item = entry.overview
    if item.changed:
        old = item.baseline_artifact
        since = (" since ", *origin(old, item.baseline_commit)) if old else ()
        moved = f": {delta(item.installed_size_delta)} bytes installed"
        yield Line((Name(entry.title), moved, *since))
    for binary in item.binaries:
        needs = (
            (", now needs ", *listed(binary.new_dependencies, 5)) if binary.new_dependencies else ()
        )
        yield Line((f"{delta(binary.delta)} ", Name(binary.path), *needs), 1)
        yield from (Line(cause_spans(cause, True), 2) for cause in binary.causes)
    yield from (Line(cause_spans(cause, True), 1) for cause in item.files)


def _left_out(items: Sequence[object], shown: int, noun: str) -> list[Block]:
    rest = len(items) - shown
    return [Line(f"{counted(rest, f'more {noun}')} not shown.")] if rest > 0 else []
