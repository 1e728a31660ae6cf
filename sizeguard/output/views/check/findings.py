"""One finding in words: its target, its figures, and what is wrong with it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from sizeguard.budgets.checking.entries import Flagged
from sizeguard.budgets.checking.result import Finding, RuleKind
from sizeguard.output.document import Inline, Line, Name, Span, Toned, Words
from sizeguard.snapshot.model import INSIDE
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, exact, percent, readable

_VERBS: dict[RuleKind | None, str] = {RuleKind.DENY: "denied", RuleKind.NO_NEW: "added"}
# Not `calendar`, whose names follow the host's locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WHEEL_FORMS = ("{platform}", "{python}-{platform}", "{project}-{platform}")
_SHORT_COMMIT = 10


class TargetNames:
    def __init__(self, findings: Sequence[Finding], *, has_heading: bool = False) -> None:
        """If a heading gives its whole name, a lone wheel goes without its tags."""
        self._lone = partial(_wheel_name, "{project}-{version}") if has_heading else str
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
            return self._artifacts[artifact] if several else self._lone(artifact)
        whole = f"{artifact}:{binary}"
        if not finding.target.startswith(whole):  # a lone binary
            return finding.target
        name = self._binaries[artifact][binary] + finding.target.removeprefix(whole)
        return f"{self._artifacts[artifact]}:{name}" if several else name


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


def accepted_growth(findings: Iterable[Finding]) -> Iterator[Line]:
    """Each reason once, as it explains why a rule allows more than the file says."""
    for date, reason in dict.fromkeys((a.date, a.reason) for f in findings for a in f.accepted):
        yield Line((Toned(f"Growth accepted on {date.isoformat()}:", "warn"), " ", Name(reason)))


def counted_from(finding: Finding, indent: int = 1) -> Iterator[Line]:
    """For a rule on growth, a line that names its baseline, unless that has the same names."""
    if (artifact := finding.baseline_artifact) and finding.is_about_growth:
        if finding.baseline_binary not in (None, finding.binary, _file_name(artifact)):
            artifact += f":{finding.baseline_binary}"
        if finding.baseline_commit or artifact != finding.artifact:
            start = origin(artifact, finding.baseline_commit)
            yield Line((Toned("counted from", "dim"), " ", *start), indent)


def origin(artifact: str, commit: str | None) -> Words:
    return (Name(artifact), *((" at ", Name(commit[:_SHORT_COMMIT])) if commit else ()))


def subject(item: Flagged) -> Words:
    return (Name(subject_of(item.finding)), f" ({item.measure})" if item.measure else "")


def complaint(item: Flagged) -> Words:
    finding, measure, kind = item.finding, item.measure, item.finding.kind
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
    what = (Name(finding.metric), f" ({measure})" if measure else "")
    if finding.status == "fail":
        was_over = kind is RuleKind.MAX and (finding.baseline or 0) > (finding.limit or 0)
        end = ", and already over in the baseline)" if was_over else ")"
        return (*what, f" {actual} > {limit}  (over by ", own(amount, finding), end)
    return (*what, f" {actual} of {limit}  (", own(amount, finding), " left)")


def figures(finding: Finding) -> list[Inline]:
    if finding.kind is RuleKind.STRIPPED and finding.actual is not None:
        return ["yes", "yes" if finding.actual else "no", ""]
    limit, actual, headroom = finding.limit, finding.actual, finding.headroom
    if finding.metric is None:
        return ["none", "n/a" if actual is None else exact(actual) if actual else "none", ""]
    cells = [readable(limit, finding.unit), readable(actual, finding.unit)]
    if headroom is None:
        return [*(own(cell, finding) for cell in cells), "n/a"]
    if cells[0] == cells[1] and headroom:
        cells = [exact(limit, finding.unit), exact(actual, finding.unit)]
    share = f" ({percent(headroom, limit)})" if limit else ""
    left = (own(readable(headroom, finding.unit), finding), share)
    return [*(own(cell, finding) for cell in cells), left]


def own(text: str, finding: Finding) -> Span:
    """A figure is our own text, unless it carries a unit that the user named."""
    return text if finding.unit in {"", "bytes", "count"} else Name(text)


def subject_of(finding: Finding) -> str:
    growth = " growth" * (finding.kind is RuleKind.GROWTH)
    return finding.metric + growth if finding.metric else finding.rule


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
    return form.format(project=fields[0], version=fields[1], python=python, platform=platform)


def _file_name(path: str) -> str:
    """A nested file keeps the names of the archives around it."""
    return INSIDE.join(part.rpartition("/")[2] for part in path.split(INSIDE))
