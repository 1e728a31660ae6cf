"""The end of a failing check or comment: the best cure, or the command that accepts the growth.

A result may come from a fork. So the prose and the start of each command are ours, and the words
that the result adds to a command are quoted.
"""

import shlex
from collections.abc import Iterator, Sequence

from sizeguard.analysis.advice import DROPPABLE_RULES
from sizeguard.analysis.advice.commands import results_folder
from sizeguard.budgets.checking.entries import Flagged, entries, with_status
from sizeguard.budgets.checking.result import (
    CheckResult,
    Cure,
    Finding,
    NextStep,
    Reason,
    RuleKind,
    reason_of,
)
from sizeguard.output.document import Block, Heading, Line, Name, Toned, Words
from sizeguard.output.views.check.findings import subject
from sizeguard.system.wording import counted, short_size

_MOST, _LONGEST_COMMAND = 3, 2000
_CURES = {
    "unstripped": "Strip the symbols and debug information",
    "unstripped-archive": "Strip the debug information from the static libraries",
    "test-files": "Leave out the tests",
    "bytecode": "Leave out the bytecode",
    "generated-sources": "Leave out the generated sources",
    "debug-files": "Leave out the debug files",
    "development-files": "Leave out the static libraries, if nothing links against them",
    "debug-build": "Leave out the debug builds",
    "recompress": "Compress it better",
    "foreign-binary": "Leave out the binaries of other platforms",
    "duplicate-file": "Ship each file only once",
    "uncompressed": "Compress the files that are only stored",
    "padding": "Link with less padding",
}


def next_step(results: Sequence[CheckResult]) -> list[Block]:
    """Each cure and edit is told once, for the first job of a matrix that needs it."""
    failures = {id(item.finding): item for item in with_status(entries(results), "fail")}
    cures: dict[str, list[Line]] = {}
    edits: dict[tuple[str, str], Line] = {}
    commands: dict[Name, bool] = {}
    for result in results:
        step, cured = result.next_step, set[str]()
        for cure in step.cures if step else ():
            if step and (item := failures.get(id(result.findings[cure.finding]))):
                cures.setdefault(cure.advice, list(_cure(cure, item, step)))
                cured.update([item.finding.rule] * bool(cure.is_enough))
        for finding in (f for f in result.findings if f.status == "fail"):
            if words := _edit(finding, result):
                if finding.rule not in cured:
                    edits.setdefault((finding.budget, finding.rule), Line(words))
            elif step:
                command = _command("budget accept", *step.paths, *step.options, "--reason", "WHY")
                commands[command] = step.has_short_paths
            else:
                commands[Name("sizeguard budget accept --reason WHY")] = True
    lines = list(edits.values())[:_MOST]
    lines += [line for told in list(cures.values())[:_MOST] for line in told]
    lines += _accepting(commands, bool(cures))
    return [Heading("Next step", 3), *lines] if lines else []


def _command(verb: str, *words: str) -> Name:
    return Name(f"sizeguard {verb} {shlex.join(words)}", _LONGEST_COMMAND)


def _cure(cure: Cure, item: Flagged, step: NextStep) -> Iterator[Line]:
    finding = item.finding
    what = _CURES.get(cure.advice)
    action: Words = (what,) if what else ("Follow the advice ", Name(cure.advice))
    who = Name(finding.binary.rpartition("/")[2] if finding.binary else item.entry.title)
    limit = (*subject(item), " of ", who)
    if finding.metric is None:
        yield Line((*action, ", which settles ", *limit, ":"))
    else:
        left = max(0, int(-(finding.headroom or 0)) - cure.saving)
        saving, rest = (
            counted(n, "file") if finding.unit == "count" else f"about {short_size(n)}"
            for n in (cure.saving, left)
        )
        verdicts = {True: "which is enough", None: "which may be enough"}
        verdict = verdicts.get(cure.is_enough, f"and leaves it {rest} over")
        gain = (". That takes ", Toned(saving, "good"), " off ", *limit)
        yield Line((*action, *gain, f", {verdict}:"))
    if cure.by_shrink:
        folder = results_folder(step.paths)
        drop = ["--drop", cure.advice] * (cure.advice in DROPPABLE_RULES)
        yield Line(_command("shrink", *step.paths, "-o", folder, *drop), 1)
    else:
        yield Line((_command("advise", *step.paths), " says how"), 1)


def _edit(finding: Finding, result: CheckResult) -> Words:
    """What to do about a failure that `budget accept` cannot settle; else nothing."""
    step, rule = result.next_step, Name(finding.rule)
    place = Name(f"{result.budget_file}:{finding.line}")
    if finding.kind is RuleKind.STRIPPED:
        return ("Ship no symbols or debug files, or remove ", rule, " at ", place, ".")
    if finding.rule in ("requires.allow", "requires.deny") and finding.offenders:
        name = finding.offenders[0]
        first = [name, *finding.required_by.get(name, ())][-1]
        brings = (", which brings ", Name(name)) if first != name else ()
        what = (Name(first), *brings, ", and the others" * bool(finding.offenders[1:]))
        return ("Do without ", *what, ", or change ", rule, " at ", place, ".")
    if finding.kind is RuleKind.ALLOW:
        return ("Remove what ", rule, " does not allow, or add it to the list at ", place, ".")
    if finding.kind is RuleKind.DENY:
        return ("Remove what ", rule, " denies, or change the list at ", place, ".")
    if step and finding.budget in step.kept:
        fixed = ("The budget ", Name(finding.budget), " says ", Name("keep = true"))
        how = (_command("advise", *step.paths), " lists the ways.")
        if finding.rule.startswith("requires.") or finding.metric == "distributions":
            return (*fixed, ", so only requiring less settles ", rule, ".")
        return (*fixed, ", so the build has to come under ", rule, ". ", *how)
    if (reason := reason_of(finding)) is Reason.EXPORTS_ONLY:
        return ("To raise ", rule, f", all names are needed: {reason.hint}.")
    return ()


def _accepting(commands: dict[Name, bool], is_alternative: bool) -> Iterator[Line]:
    """`commands` tells of each whether it lacks some of the check's paths."""
    if commands:
        start = "Or, if this size is meant" if is_alternative else "If this size is meant"
        paths = ", with the check's own paths and baseline," * any(commands.values())
        yield Line(f"{start}, run this{paths} and commit the budget file:")
        yield from (Line(command, 1) for command in list(commands)[:_MOST])
    if len(commands) > _MOST:
        yield Line(f"and the same for {counted(len(commands) - _MOST, 'more job')}", 1)
