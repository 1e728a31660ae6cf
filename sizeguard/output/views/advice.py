"""Advice for reading: one entry for each rule and artifact, the largest saving first."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.advice.result import Advice, AdviceResult
from sizeguard.output.views.document import Block, Heading, Line, Name, Sheet, Span, Toned, listed
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size

_HEDGES = {"exact": "exactly", "estimate": "about", "upper_bound": "at most"}
_PER_ENTRY, _IN_REPORT = 3, 3


def advice_view(result: AdviceResult, top: int) -> list[Block]:
    entries = _entries(result)
    if not entries:
        return [Heading("Nothing worth changing was found.", 1)]
    title = f"{counted(len(entries), 'finding')}, {_saving(result.findings)} in all"
    blocks: list[Block] = [Heading(title if result.total else counted(len(entries), "finding"), 1)]
    several = len({finding.artifact for finding in result.findings}) > 1
    for number, entry in enumerate(entries[:top], 1):
        where = (" in ", Name(entry[0].artifact)) if several else ()
        blocks.append(Heading((f"{number}. ", *_summary(entry), *where)))
        blocks += _lines(entry)
    if entries[top:]:
        blocks.append(Line(Toned(f"{len(entries) - top:,} more: raise --top.", "dim")))
    return blocks


def best_advice(result: AdviceResult) -> list[Block]:
    """The end of a report."""
    entries = _entries(result)[:_IN_REPORT]
    blocks: list[Block] = [Heading("What would make it smaller (more: sizeguard advise)")]
    for entry in entries:
        places = list(dict.fromkeys(map(_place, entry)))
        blocks.append(Line((*_summary(entry), " in ", *listed(places, 1))))
        blocks.append(Line(_with_code(entry[0].fix), 1))
    return blocks if entries else []


def advice_sheet(result: AdviceResult) -> Sheet:
    columns = ("rule", "target", "subject", "saving", "certainty", "additional", "evidence", "fix")
    return Sheet(columns, [[getattr(item, key) for key in columns] for item in result.findings])


def _entries(result: AdviceResult) -> list[list[Advice]]:
    entries = grouped(result.findings, lambda finding: (finding.artifact, finding.rule))
    return sorted(
        entries.values(),
        key=lambda entry: (not _is_warning(entry), -sum(item.saving for item in entry)),
    )


def _is_warning(entry: Sequence[Advice]) -> bool:
    return ADVICE_RULES[entry[0].rule].is_warning


def _saving(findings: Sequence[Advice], alone: bool = False) -> str:
    kinds = {finding.certainty for finding in findings if finding.saving}
    hedge = (
        _HEDGES[kinds.pop()]
        if len(kinds) == 1
        else "up to about"
        if "upper_bound" in kinds
        else "about"
    )
    return f"{hedge} {short_size(sum(f.saving if alone else f.additional for f in findings))}"


def _summary(entry: Sequence[Advice]) -> tuple[Span, ...]:
    rule = Toned(entry[0].rule, "strong")
    if _is_warning(entry) or not any(finding.saving for finding in entry):
        return (rule,)
    return (rule, ": saves ", Toned(_saving(entry, alone=True), "good"))


def _lines(entry: Sequence[Advice]) -> Iterator[Line]:
    for finding in entry[:_PER_ENTRY]:
        share = f" ({short_size(finding.saving)})" if len(entry) > 1 and finding.saving else ""
        evidence = finding.evidence + (
            " " if finding.evidence.endswith(":") else " Mostly: " * bool(finding.names)
        )
        yield Line((Name(_place(finding)), f"{share}: {evidence}", *listed(finding.names, 12)), 1)
    if rest := entry[_PER_ENTRY:]:
        yield Line(
            Toned(f"and {len(rest):,} more ({short_size(sum(f.saving for f in rest))})", "dim"), 1
        )
    for fix in dict.fromkeys(finding.fix for finding in entry[:_PER_ENTRY]):
        yield Line((Toned("Fix: ", "strong"), *_with_code(fix)), 1)
    if entry[0].caveat:
        yield Line((Toned("Note: ", "dim"), *_with_code(entry[0].caveat)), 1)
    overlap = sum(finding.saving - finding.additional for finding in entry)
    if overlap and not _is_warning(entry):
        yield Line(Toned(f"{short_size(overlap)} of this overlaps other findings.", "dim"), 1)


def _place(finding: Advice) -> str:
    return finding.target.removeprefix(f"{finding.artifact}:")


def _with_code(text: str) -> tuple[Span, ...]:
    return tuple(Name(piece) if n % 2 else piece for n, piece in enumerate(text.split("`")))
