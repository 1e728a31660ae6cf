"""The sentence that opens a check or a comment, after its verdict: what, how much and why."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.compare.result import Cause, Change
from sizeguard.budgets.checking.result import (
    CheckResult,
    Finding,
    RuleKind,
    lacks_baseline,
    rule_kind,
)
from sizeguard.output.views.check.cause_tree import Sighting, amount, file_key
from sizeguard.output.views.check.entries import DOWNLOAD, INSTALLED, Entry, Flagged
from sizeguard.output.views.check.findings import is_about_growth, own, room_left, tells_room
from sizeguard.output.views.check.incidents import (
    Incident,
    binary_of,
    incidents,
    measure_of_causes,
    unpacked,
)
from sizeguard.output.views.common.changes import relative, row_name
from sizeguard.output.views.common.document import Line, Name, Toned, Words, listed, message
from sizeguard.system.wording import counted, percent, readable, short_size, signed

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
    lacking = {finding.artifact for finding in findings if lacks_baseline(finding)}
    if not any(is_about_growth(finding) and finding.actual is not None for finding in findings):
        return "growth was not checked" * bool(lacking)
    return f"growth was not checked for {counted(len(lacking), 'artifact')}" * bool(lacking)


def way_out(results: Sequence[CheckResult]) -> Iterator[Line]:
    """For failures that `budget accept` can settle."""
    failed = [f for result in results for f in result.findings if f.status == "fail"]
    if any(map(is_about_growth, failed)):
        how = (Name("sizeguard budget accept --reason WHY"), " with the same files and baseline")
        yield Line((Toned("If this growth is meant, run", "dim"), " ", *how, "."))


def what_broke(incident: Incident) -> Words:
    item = incident.broken[0]
    entry, finding = item
    artifacts = len({other.entry for other in incident.broken})
    who = Name(finding.binary.rpartition("/")[2] if finding.binary else entry.title, _PATH)
    alike = f"; {counted(artifacts - 1, 'other artifact')} failed likewise" * (artifacts > 1)
    if finding.metric is None:
        return (who, *_rule_broken(finding), alike)
    growth = _growth(finding)
    if growth and (finding.causes_are_changes or not finding.causes):
        size = own(readable(growth, finding.unit), finding)
        share = relative(Change(finding.baseline, None, growth))
        why = _why(entry, finding.causes, measure_of_causes(item), growth, binary_of(item))
        return (who, " grew by ", size, *_in_metric(item), share, *why, alike)
    over = own(readable(abs(finding.headroom or 0), finding.unit), finding)
    words: Words = (who, " is ", over, " over its limit on ", *item.subject)
    for cause in finding.causes[:1]:
        size_of_it = amount([Sighting(entry, cause, measure_of_causes(item))], compared=False)
        words += (", and its largest part is ", row_name(cause.name), " (", *size_of_it, ")")
    return (*words, alike)


def _rule_broken(finding: Finding) -> Words:
    if rule_kind(finding.rule) is RuleKind.STRIPPED:
        return (" is not stripped",)
    verb = {"dependencies": " needs ", "exports": " exports "}.get(finding.rule.partition(".")[0])
    more = int(finding.actual or 0) - 1
    names = (*listed(finding.offenders[:1], 1), f" and {more:,} more" * (more > 0))
    return (verb or " holds ", *names, ", against the rule ", Name(finding.rule))


def _growth(finding: Finding) -> float:
    if rule_kind(finding.rule) is RuleKind.GROWTH:
        return max(finding.actual or 0, 0)
    return 0 if finding.baseline is None else max((finding.actual or 0) - finding.baseline, 0)


def _in_metric(item: Flagged) -> Words:
    if item.finding.metric == "file_size":
        return (_AFTER_A_SIZE[item.measure],)
    if item.finding.metric == "installed_size":
        return (_AFTER_A_SIZE[INSTALLED],)
    return (" in ", Name(item.finding.metric or ""))


def _why(
    entry: Entry, causes: Sequence[Cause], measure: str, moved: float, binary: str | None = None
) -> Words:
    """The largest cause, or what is inside it if it is a binary and one name is most of that."""
    leading = [cause for cause in causes if cause.delta * moved > 0]
    if not leading:
        return ()
    cause = max(leading, key=lambda row: abs(row.delta))
    # The share of a download that is due to installed bytes is not known.
    is_comparable = measure != INSTALLED or binary or not entry.is_archive
    whole = abs(moved) if is_comparable else abs(entry.overview.installed_size_delta or 0)
    is_most = 2 * abs(cause.delta) > whole
    row: Cause = cause
    for part in [] if binary else cause.details[:1]:
        grown = cause.new - cause.old
        if part.delta * grown > 0 and 2 * abs(part.delta) > abs(grown) and part.name[:1] != "[":
            row, measure = part, unpacked(entry)
    figure = amount([Sighting(entry, row, measure)], compared=True)
    start = ", mostly from " if is_most else ", led by "
    is_binary = row is cause and not binary and file_key(row.name) != row.name
    name = Name(row.name.rpartition("/")[2], _PATH) if is_binary else row_name(row.name)
    return (start, name, " (", *figure, ")")


def _change(changed: Sequence[Entry]) -> Words:
    entry = max(changed, key=lambda entry: abs(entry.overview.file_size_delta or 0))
    item = entry.overview
    moved = item.file_size_delta or 0
    if not moved:
        installed = item.installed_size_delta or 0
        by = f" by {signed(installed, short_size(installed))} installed" * bool(installed)
        return (Name(entry.title, _PATH), f" changed{by}, and its file is as large as before")
    verb = "grew" if moved > 0 else "shrank"
    who: Words = (Name(entry.title, _PATH), f" {verb} by ")
    if (alike := sum((e.overview.file_size_delta or 0) * moved > 0 for e in changed)) > 1:
        who = (f"{alike:,} artifacts {verb}, ", Name(entry.title, _PATH), " the most, by ")
    size = short_size(abs(moved)) + _AFTER_A_SIZE[DOWNLOAD] * entry.is_archive
    share = relative(Change(item.file_size - moved, item.file_size, moved))
    opposite = sum((e.overview.file_size_delta or 0) * moved < 0 for e in changed)
    others = f"; {counted(opposite, 'other')} {'shrank' if moved > 0 else 'grew'}" * bool(opposite)
    return (*who, size, share, *_why_changed(entry, moved), others)


def _why_changed(entry: Entry, moved: int) -> Words:
    item = entry.overview
    if entry.is_lone_binary and len(item.binaries) == 1:
        return _why(entry, item.binaries[0].causes, "", moved, item.name)
    binaries = {
        b.path: Cause(name=b.path, old=0, new=b.delta, delta=b.delta, details=[*b.causes])
        for b in item.binaries
    }
    if item.download is None:
        return _why(entry, [*binaries.values(), *item.files], unpacked(entry), moved)
    causes = [
        replace(cause, details=binaries[cause.name].details) if cause.name in binaries else cause
        for cause in item.download
    ]
    return _why(entry, causes, DOWNLOAD, moved)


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
        words += (f", with {left} left on ", *closest.subject)
    return words


def tightest(checked: Sequence[Entry]) -> Flagged | None:
    limits = (Flagged(entry, f) for entry in checked for f in entry.findings if tells_room(f))
    return min(limits, key=lambda item: room_left(item.finding), default=None)
