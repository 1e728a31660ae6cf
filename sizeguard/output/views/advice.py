"""Advice for reading: one entry for each rule and artifact, the largest saving first."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.advice.result import Advice, AdviceResult
from sizeguard.output.document import Block, Heading, Line, Name, Sheet, Toned, Words, listed
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size

_HEDGES = {"exact": "exactly", "estimate": "about", "upper_bound": "at most"}
_NOTHING = "nothing installed"
_ROUGHLY = '"Roughly" marks a figure from usual compression ratios, not from compressing the bytes.'
_PER_ENTRY, _IN_REPORT = 3, 3
_LONGEST_CODE = 1000  # a command that is cut short does not run


def advice_view(result: AdviceResult, top: int) -> list[Block]:
    entries = _entries(result)
    if not entries:
        return [Heading("Nothing worth changing was found.", 1)]
    blocks: list[Block] = [Heading(_opening(result, entries), 1)]
    several = len({finding.artifact for finding in result.findings}) > 1
    for number, entry in enumerate(entries[:top], 1):
        where = (" in ", Name(entry[0].artifact)) if several and not _of_release(entry) else ()
        blocks.append(Heading((f"{number}. ", *_summary(entry), *where)))
        blocks += _lines(entry)
    if entries[top:]:
        blocks.append(Line(Toned(f"{len(entries) - top:,} more: raise --top.", "dim")))
    if any(map(_is_rough, result.findings)):
        blocks.append(Line(Toned(_ROUGHLY, "dim")))
    return blocks


def _opening(result: AdviceResult, entries: Sequence[Sequence[Advice]]) -> str:
    warnings = list(dict.fromkeys(entry[0].rule for entry in entries if _is_warning(entry)))
    changes = [entry for entry in entries if not (_is_warning(entry) or _is_trial(entry))]
    if all(map(_is_trial, entries)):
        return "Other build settings may make it smaller; only a build shows by how much."
    if not (changes and (result.total or result.download_total)):
        rules = ", ".join(dict.fromkeys(entry[0].rule for entry in entries))
        return f"{counted(len(entries), 'finding')}, with no saving that can be counted: {rules}."
    savings = [finding for entry in changes for finding in entry]
    first = changes[0][0].rule
    which = f"; the largest is {first}" if changes[1:] else f": {first}"
    also = f", and look at {', '.join(warnings)} first" if warnings else ""
    more = " Other build settings may save more." * any(map(_is_trial, entries))
    return f"{counted(len(changes), 'change')} would save {_saving(savings)}{which}{also}.{more}"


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
    columns: tuple[str, ...]
    columns = ("rule", "target", "subject", "saving", "certainty", "additional", "evidence", "fix")
    columns += ("download_saving", "download_additional", "download_basis", "release_saving")
    return Sheet(columns, [[getattr(item, key) for key in columns] for item in result.findings])


def _entries(result: AdviceResult) -> list[list[Advice]]:
    entries = grouped(result.findings, lambda f: ("" if f.release_saving else f.artifact, f.rule))
    return sorted(
        entries.values(),
        key=lambda entry: (
            not _is_warning(entry),
            _is_trial(entry),
            -sum(item.weight for item in entry) - _of_release(entry),
        ),
    )


def _of_release(entry: Sequence[Advice]) -> int:
    return sum(finding.release_saving or 0 for finding in entry)


def _is_warning(entry: Sequence[Advice]) -> bool:
    return ADVICE_RULES[entry[0].rule].is_warning


def _is_trial(entry: Sequence[Advice]) -> bool:
    return ADVICE_RULES[entry[0].rule].is_trial


def _saving(findings: Sequence[Advice], alone: bool = False) -> str:
    """As `about 1.2 MiB of download and exactly 4 MiB installed`."""
    installed = sum(f.saving if alone else f.additional for f in findings)
    saving = [f for f in findings if f.weight or f.saving]
    words = [f"{_hedge([f for f in saving if f.saving])} {short_size(installed)} installed"]
    if packed := [f for f in saving if f.download_saving is not None]:
        size = sum((f.download_saving if alone else f.download_additional) or 0 for f in packed)
        hedge = _hedge(packed).replace("exactly", "about")  # a zip's listing shrinks too
        if any(map(_is_rough, packed)):
            hedge = "roughly" if hedge == "about" else "up to roughly"
        words = [f"{hedge} {short_size(size)} of download", words[0] if installed else _NOTHING]
    return " and ".join(words)


def _hedge(findings: Sequence[Advice]) -> str:
    kinds = {finding.certainty for finding in findings}
    if len(kinds) == 1:
        return _HEDGES[kinds.pop()]
    return "up to about" if "upper_bound" in kinds else "about"


def _is_rough(finding: Advice) -> bool:
    return finding.download_basis == "ratio"


def _amounts(installed: int, download: int | None) -> str:
    packed = "" if download is None else f"{short_size(download)} of download, "
    return f"{packed}{short_size(installed)} installed"


def _sum(findings: Sequence[Advice]) -> str:
    known = [f.download_saving for f in findings if f.download_saving is not None]
    return _amounts(sum(f.saving for f in findings), sum(known) if known else None)


def _overlap(entry: Sequence[Advice]) -> str | None:
    installed = sum(f.saving - f.additional for f in entry)
    download = sum((f.download_saving or 0) - (f.download_additional or 0) for f in entry)
    if _is_warning(entry) or not (installed or download):
        return None
    return _amounts(installed, None if entry[0].download_saving is None else download)


def _summary(entry: Sequence[Advice]) -> Words:
    rule = Toned(entry[0].rule, "strong")
    if saving := _of_release(entry):
        return (rule, ": saves ", Toned(f"{_hedge(entry)} {short_size(saving)} a release", "good"))
    if _is_warning(entry) or not any(finding.saving or finding.weight for finding in entry):
        return (rule,)
    return (rule, ": saves ", Toned(_saving(entry, alone=True), "good"))


def _lines(entry: Sequence[Advice]) -> Iterator[Line]:
    for finding in entry[:_PER_ENTRY]:
        share = f" ({_sum([finding])})" if len(entry) > 1 and finding.saving else ""
        evidence = finding.evidence + (
            " " if finding.evidence.endswith(":") else " Mostly: " * bool(finding.names)
        )
        yield Line((Name(_place(finding)), f"{share}: {evidence}", *listed(finding.names, 12)), 1)
    if rest := entry[_PER_ENTRY:]:
        amount = short_size(_of_release(rest)) if _of_release(rest) else _sum(rest)
        yield Line(Toned(f"and {len(rest):,} more ({amount})", "dim"), 1)
    for fix in dict.fromkeys(finding.fix for finding in entry[:_PER_ENTRY]):
        yield Line((Toned("Fix: ", "strong"), *_with_code(fix)), 1)
    # Each finding of a trial is on another language.
    caveats = dict.fromkeys(f.caveat for f in (entry if _is_trial(entry) else entry[:1]))
    for caveat in filter(None, caveats):
        yield Line((Toned("Note: ", "dim"), *_with_code(caveat)), 1)
    if overlap := _overlap(entry):
        yield Line(Toned(f"Other findings count part of this too: {overlap}.", "dim"), 1)


def _place(finding: Advice) -> str:
    if finding.release_saving:
        return finding.subject
    return finding.target.removeprefix(f"{finding.artifact}:")


def _with_code(text: str) -> Words:
    return tuple(
        Name(span, _LONGEST_CODE) if n % 2 else span for n, span in enumerate(text.split("`"))
    )
