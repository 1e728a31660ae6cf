"""The sentence that opens a check or a comment, after its verdict: what, how much and why."""

from collections.abc import Sequence

from sizeguard.analysis.compare.result import DOWNLOAD, INSTALLED, Change
from sizeguard.budgets.checking.entries import Entry, Flagged
from sizeguard.budgets.checking.incidents import Incident, Sighting, incidents
from sizeguard.budgets.checking.result import Finding, RuleKind
from sizeguard.output.document import Name, Words, listed, message
from sizeguard.output.views.check.causes import amount
from sizeguard.output.views.check.findings import own, subject
from sizeguard.output.views.common.changes import chain_spans, relative, size_delta
from sizeguard.output.views.common.row_names import row_name
from sizeguard.output.views.common.sentence import why
from sizeguard.system.wording import counted, percent, readable, short_size

_AFTER_A_SIZE = {DOWNLOAD: " to download", INSTALLED: " installed", "": ""}
_PATH = 70


def what_happened(checked: Sequence[Entry], errors: Sequence[str]) -> Words:
    if found := incidents(checked):
        return what_broke(found[0])
    if errors:
        return (message(errors[0].removesuffix(".")),)
    if changed := [entry for entry in checked if entry.has_changed]:
        return _change(changed)
    if new := [entry for entry in checked if entry.overview.file_size_delta is None]:
        return _standing(new, len(new) < len(checked))
    return ("nothing changed",) if checked else ()


def growth_not_checked(findings: Sequence[Finding]) -> str:
    """Empty if every rule on growth had a baseline."""
    lacking = {f.artifact for f in findings if f.status == "skipped" and f.lacks_baseline}
    if not any(finding.is_about_growth and finding.actual is not None for finding in findings):
        return "growth was not checked" * bool(lacking)
    return f"growth was not checked for {counted(len(lacking), 'artifact')}" * bool(lacking)


def what_broke(incident: Incident) -> Words:
    item = incident.broken[0]
    entry, finding = item
    artifacts = len({other.entry for other in incident.broken})
    who = Name(finding.binary.rpartition("/")[2] if finding.binary else entry.title, _PATH)
    alike = f"; {counted(artifacts - 1, 'other artifact')} failed likewise" * (artifacts > 1)
    if finding.metric is None:
        return (who, *_rule_broken(finding), alike)
    growth = finding.growth
    if growth and (finding.causes_are_changes or not finding.causes):
        size = own(readable(growth, finding.unit), finding)
        share = relative(Change(finding.baseline, None, growth))
        return (who, " grew by ", size, *_in_metric(item), share, *why(finding.summary), alike)
    over = own(readable(abs(finding.headroom or 0), finding.unit), finding)
    words: Words = (who, " is ", over, " over its limit on ", *subject(item))
    for cause in finding.causes[:1]:
        size_of_it = amount([Sighting(entry, cause)], compared=False)
        words += (", and its largest part is ", row_name(cause.name), " (", *size_of_it, ")")
    return (*words, alike)


def _rule_broken(finding: Finding) -> Words:
    if finding.kind is RuleKind.STRIPPED:
        return (" is not stripped",)
    verbs = {"dependencies": " needs ", "exports": " exports ", "requires": " brings "}
    verb = verbs.get(finding.rule.partition(".")[0])
    more = int(finding.actual or 0) - 1
    chain = chain_spans(finding.required_by.get(finding.offenders[0])) if finding.offenders else ()
    rest = f"{',' * bool(chain)} and {more:,} more" * (more > 0)
    names = (*listed(finding.offenders[:1], 1), *chain, rest)
    return (verb or " holds ", *names, ", against the rule ", Name(finding.rule))


def _in_metric(item: Flagged) -> Words:
    if item.finding.metric == "file_size":
        return (_AFTER_A_SIZE[item.measure],)
    if item.finding.metric == "installed_size":
        return (_AFTER_A_SIZE[INSTALLED],)
    return (" in ", Name(item.finding.metric or ""))


def _change(changed: Sequence[Entry]) -> Words:
    entry = max(changed, key=lambda entry: abs(entry.overview.file_size_delta or 0))
    item = entry.overview
    moved = item.file_size_delta or 0
    if not moved:
        installed = item.installed_size_delta or 0
        by = f" by {size_delta(installed)} installed" * bool(installed)
        return (Name(entry.title, _PATH), f" changed{by}, and its file is as large as before")
    verb = "grew" if moved > 0 else "shrank"
    who: Words = (Name(entry.title, _PATH), f" {verb} by ")
    if (alike := sum((e.overview.file_size_delta or 0) * moved > 0 for e in changed)) > 1:
        who = (f"{alike:,} artifacts {verb}, ", Name(entry.title, _PATH), " the most, by ")
    size = short_size(abs(moved)) + _AFTER_A_SIZE[DOWNLOAD] * entry.is_archive
    share = relative(Change(item.file_size - moved, item.file_size, moved))
    opposite = sum((e.overview.file_size_delta or 0) * moved < 0 for e in changed)
    others = f"; {counted(opposite, 'other')} {'shrank' if moved > 0 else 'grew'}" * bool(opposite)
    return (*who, size, share, *why(item.summary), others)


def _standing(new: Sequence[Entry], others_are_unchanged: bool) -> Words:
    """Without a baseline there is no change to tell, only the size and the room that is left."""
    closest = tightest(new)
    entry = closest.entry if closest else max(new, key=lambda entry: entry.overview.file_size)
    size = short_size(entry.overview.file_size) + _AFTER_A_SIZE[DOWNLOAD] * entry.is_archive
    rank = "tightest" if closest else "largest"
    among = f", the {rank} of {len(new):,}," * (len(new) > 1)
    words: Words = (
        Name(entry.title, _PATH),
        f"{among} is {'new and ' * others_are_unchanged}{size}",
    )
    if closest:
        left = percent(closest.finding.headroom or 0, closest.finding.limit or 0)
        words += (f", with {left} left on ", *subject(closest))
    return words


def tightest(checked: Sequence[Entry]) -> Flagged | None:
    limits = (Flagged(entry, f) for entry in checked for f in entry.findings if f.tells_room)
    return min(limits, key=lambda item: item.finding.room_left, default=None)
