"""One short report on the checks of a whole build matrix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from sizeguard.analysis.compare.result import Change
from sizeguard.budgets.checking.entries import Entry, Flagged, entries, with_status
from sizeguard.budgets.checking.incidents import Incident, changes_of, incidents
from sizeguard.budgets.checking.result import SEVERITY, CheckResult, Reason
from sizeguard.output.document import (
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Row,
    Table,
    Toned,
    Words,
    listed,
    message,
)
from sizeguard.output.views.check.causes import cause_lines, causes_title, names_hint
from sizeguard.output.views.check.findings import (
    accepted_growth,
    complaint,
    counted_from,
    drift,
    figures,
    subject,
)
from sizeguard.output.views.check.next_step import next_step
from sizeguard.output.views.check.verdict import growth_not_checked, tightest, what_happened
from sizeguard.output.views.common.changes import chain_spans, relative, size_delta
from sizeguard.output.views.common.marks import with_legend
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.sentence import untold
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, percent, short_size

_MARKS = {"fail": "❌", "error": "❌", "warn": "⚠️", "pass": "✅", "skipped": ""}
_FEW, _VISIBLE = 3, 6
_NEGLIGIBLE = 0.0005  # which would be shown as 0.0%


class Room(NamedTuple):
    """How many rows each part may have."""

    failures: int
    artifacts: int
    details: int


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
    checked = entries(results)
    errors = list(dict.fromkeys(error.message for result in results for error in result.errors))
    found = incidents(checked)
    told = [incident.causes for incident in found[:_FEW]]
    changes = changes_of(checked, told)
    notable = [entry for entry in checked if _is_notable(entry)]

    why = what_happened(checked, errors)
    blocks: list[Block] = [Heading((_verdict(results), *((": ", *why) if why else ()), "."), 2)]
    further = errors if found else errors[1:]
    blocks += [
        Line((Toned("Could not check: ", "bad"), message(e))) for e in further[: room.failures]
    ]
    blocks += _left_out(further, room.failures, "error")
    blocks += _failures(found, len(checked) > 1, room.failures)
    if changes and not found and room.failures:
        blocks += [Line(causes_title(changes, "What changed")), *cause_lines(changes, _VISIBLE)]
        told.append(changes)
    if near := with_status(checked, "warn")[: min(room.failures, _FEW)]:
        blocks += [Line(Toned("Nearly reached:", "warn")), *_limits(near, len(checked) > 1)]
    if len(checked) > 1:
        blocks += _artifacts(notable, room.artifacts)
    if room.failures:
        accepted = accepted_growth(f for result in results for f in result.findings)
        blocks += islice(accepted, _FEW)
    blocks.append(Line(_footer(results, checked, notable)))
    warnings = list(dict.fromkeys(text for result in results for text in result.warnings))
    if not any(result.base for result in results):  # which the footer says
        warnings = [text for text in warnings if not text.endswith(Reason.NO_BASELINE.note)]
    warnings = untold(warnings, (entry.overview.summary for entry in checked))
    notes = [Line(prose(text), 1) for text in warnings[: min(room.failures, _FEW)]]
    blocks += [*notes, *_left_out(warnings, len(notes), "warning"), *names_hint(told)]
    if changes and found and room.details:
        blocks.append(
            Details("What else changed", list(cause_lines(changes, room.details // _FEW)))
        )
    blocks += _all_checks(checked, room.details)
    return with_legend(blocks) + (next_step(results) if room.failures else [])


def _verdict(results: Sequence[CheckResult]) -> str:
    statuses = {result.status for result in results}
    counts = Counter(finding.status for result in results for finding in result.findings)
    if counts["fail"] or "fail" in statuses:
        more = ", and not all could be checked" * ("error" in statuses)
        return f"❌ {counted(counts['fail'], 'size limit')} broken{more}"
    if "error" in statuses:
        return "❌ Size could not be checked"
    near = f", with {counted(counts['warn'], 'limit')} nearly reached" * bool(counts["warn"])
    is_idle = counts.keys() <= {"skipped"}
    if unchecked := growth_not_checked([f for result in results for f in result.findings]):
        return f"⚠️ {unchecked.capitalize()}" + f"; size is within budget{near}" * (not is_idle)
    if is_idle:
        return "⚠️ No size budget is for these files"
    return f"{'⚠️' if near else '✅'} Size is within budget{near}"


def _failures(found: Sequence[Incident], several: bool, most: int) -> Iterator[Block]:
    """Each cause, then the limits that it broke. What is folded only repeats what is shown."""
    explained = [incident for incident in found if incident.causes][:_FEW]
    rest = [item for incident in found if incident not in explained for item in incident.broken]
    parts: list[tuple[list[Line], str, list[Flagged]]] = [
        (
            [Line(causes_title(incident.causes)), *cause_lines(incident.causes, _VISIBLE)],
            "Broken:",
            incident.broken,
        )
        for incident in explained
    ]
    parts.append(([], "Also broken:" if explained else "Broken:", rest))
    folded: list[Flagged] = []
    left = most
    for causes, title, broken in parts:
        ranked = _each_rule_first(broken)
        if shown := ranked[: min(left, _VISIBLE)]:
            yield from (*causes, Line(Toned(title, "bad")), *_limits(shown, several))
        left -= len(shown)
        folded += ranked[len(shown) :]
    if fitting := folded[:left]:
        yield Details(counted(len(fitting), "more broken limit"), list(_limits(fitting, several)))
    yield from _left_out(folded, left, "broken limit")


def _each_rule_first(broken: Sequence[Flagged]) -> list[Flagged]:
    """One rule broken by many targets must not crowd out the other rules."""
    rules = grouped(broken, lambda item: (item.finding.rule, item.finding.binary is None))
    return [item for row in zip_longest(*rules.values()) for item in row if item]


def _limits(flagged: Sequence[Flagged], several: bool) -> Iterator[Line]:
    for item in flagged:
        finding = item.finding
        names = [item.entry.place] * several + ([finding.binary] if finding.binary else [])
        where = (*listed(names, 2), " ") if names else ()
        offenders = (" (", *listed(finding.offenders, 5), ")") if finding.offenders else ()
        raised = f", {drift(finding)}" if finding.raises else ""
        budget = (", budget ", Name(finding.budget), raised)
        yield Line((*where, *complaint(item), *offenders, *budget), 1)
        for name, chain in list(finding.required_by.items())[:5]:
            yield Line((Name(name), *chain_spans(chain)), 2)
        yield from counted_from(finding, 2)


def _is_notable(entry: Entry) -> bool:
    item = entry.overview
    if item.file_size_delta is None or entry.status in ("fail", "error", "warn"):
        return True
    return entry.has_changed and (
        abs(item.file_size_delta) >= _NEGLIGIBLE * item.file_size
        or abs(item.installed_size_delta or 0) >= _NEGLIGIBLE * (item.installed_size or 0)
    )


def _artifacts(notable: Sequence[Entry], most: int) -> Iterator[Block]:
    packed = any(entry.is_archive for entry in notable)
    rows = []
    for entry in notable[:most]:
        item = entry.overview
        sizes = [_size(item.file_size, item.file_size_delta)]
        sizes += [_size(item.installed_size, item.installed_size_delta)] * packed
        rows.append((_MARKS[entry.status], Name(entry.title), *sizes, _headroom(entry)))
    if rows:
        headers = ["Download", "Installed"] if packed else ["Size"]
        yield Table(["", "Artifact", *headers, "Least headroom"], f"ll{'r' * len(headers)}l", rows)
    yield from _left_out(notable, most, "artifact")


def _size(size: int | None, moved: int | None) -> str:
    """As `1.2 MiB, +27.1 KiB (+2.3%)`. An old result lacks the installed size."""
    parts = [] if size is None else [short_size(size)]
    if moved is not None:
        share = "" if size is None else relative(Change(size - moved, size, moved))
        parts.append(size_delta(moved) + share)
    return ", ".join(parts)


def _headroom(entry: Entry) -> Inline:
    closest = tightest([entry])
    if closest is None:
        return ""
    left = closest.finding.headroom or 0
    share = percent(abs(left), closest.finding.limit or 0)
    return (f"{share} {'over' if left < 0 else 'left'} on ", *subject(closest))


def _footer(
    results: Sequence[CheckResult], checked: Sequence[Entry], notable: Sequence[Entry]
) -> Words:
    bases = list(dict.fromkeys(result.base for result in results if result.base))
    if not bases:
        return ("There is no baseline yet, so only absolute limits were checked.",) * bool(checked)
    quiet = Counter(e.has_changed for e in checked if len(checked) > 1 and e not in notable)
    return (
        "Compared with ",
        *listed(bases, 3),
        ".",
        f" {counted(quiet[False], 'artifact')} unchanged." * bool(quiet[False]),
        f" {counted(quiet[True], 'artifact')} changed by under {_NEGLIGIBLE:.2%}."
        * bool(quiet[True]),
    )


def _all_checks(checked: Sequence[Entry], most: int) -> Iterator[Block]:
    checks = [Flagged(entry, finding) for entry in checked for finding in entry.findings]
    checks.sort(key=lambda item: (SEVERITY.index(item.finding.status), item.finding.line))
    rows: list[Row] = [
        (
            _MARKS[item.finding.status] or "not checked",
            _target(item),
            (*subject(item), f" {drift(item.finding)}".rstrip()),
            *figures(item.finding),
        )
        for item in checks[:most]
    ]
    table = Table(("", "Target", "Rule", "Limit", "Actual", "Headroom"), "lllrrr", rows)
    if checks:
        inside = [*[table] * bool(rows), *_left_out(checks, most, "check")]
        yield Details(f"All {counted(len(checks), 'check')}", inside)


def _target(item: Flagged) -> Inline:
    binary = None if item.entry.is_lone_binary else item.finding.binary
    return listed([item.entry.title, *filter(None, [binary])], 2)


def _left_out(items: Sequence[object], shown: int, noun: str) -> list[Block]:
    rest = len(items) - shown
    return [Line(f"{counted(rest, f'more {noun}')} not shown.")] if rest > 0 else []
