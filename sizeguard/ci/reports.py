"""A check's result in the forms that CI systems show: annotations and JUnit XML."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sizeguard.budgets.checking.entries import Flagged, entries, with_status
from sizeguard.budgets.checking.incidents import Incident, incidents
from sizeguard.budgets.checking.result import CheckResult, Finding
from sizeguard.ci.actions import Annotation, workspace_path
from sizeguard.output.document import Line, Name, plain_text
from sizeguard.output.render.inert import printable
from sizeguard.output.views.check.causes import cause_lines, causes_title, names_hint
from sizeguard.output.views.check.findings import TargetNames
from sizeguard.output.views.check.screen import DEFAULT_TOP, alerts
from sizeguard.output.views.check.verdict import what_broke
from sizeguard.output.views.common.marks import with_legend
from sizeguard.snapshot.model import Problem
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

# The runner shows no more of one level for a step.
MOST_PER_LEVEL = 10
_TALLIES = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def annotations(result: CheckResult, budgets_path: Path | None = None) -> list[Annotation]:
    """The result has only the name of a budget file outside the working directory."""
    names = TargetNames(result.findings)
    file = workspace_path(str(budgets_path or result.budget_file))
    checked = entries([result])

    def annotated(worst: Flagged, others: int, why: Sequence[Line]) -> Annotation:
        finding = worst.finding
        lines = _texts([*why, *alerts([worst], names, DEFAULT_TOP)])
        if others:
            lines.append(f"and {counted(others, 'more target')}")
        lines += _baseline(result)
        level: Literal["error", "warning"] = "error" if finding.status == "fail" else "warning"
        return Annotation(level, _title(finding), lines, file, finding.line)

    def failures() -> Iterator[Annotation]:
        found = incidents(checked)
        causes = {id(item.finding): incident for incident in found for item in incident.broken}
        told: dict[Incident, str] = {}
        for worst, *others in _by_rule([item for incident in found for item in incident.broken]):
            incident = causes[id(worst.finding)]
            if incident.causes and incident in told:
                why = [Line(("This has the same cause as ", Name(told[incident]), "."))]
            else:
                why = _explanation(incident if incident.causes else Incident([worst]))
            told.setdefault(incident, _title(worst.finding))
            yield annotated(worst, len(others), why)

    def errors() -> Iterator[Annotation]:
        yield from failures()
        for problem in result.errors:
            place = (file, problem.line) if problem.line else (None, None)
            yield Annotation("error", "sizeguard could not check", problem_lines(problem), *place)

    def warnings() -> Iterator[Annotation]:
        for worst, *others in _by_rule(with_status(checked, "warn")):
            yield annotated(worst, len(others), [])
        yield from (Annotation("warning", "sizeguard", [text]) for text in result.warnings)

    return [*islice(errors(), MOST_PER_LEVEL), *islice(warnings(), MOST_PER_LEVEL)]


def _by_rule(flagged: Sequence[Flagged]) -> list[list[Flagged]]:
    """One rule broken by many targets must not crowd out the other rules."""
    rules = grouped(flagged, lambda item: _title(item.finding)).values()
    return [sorted(group, key=lambda item: item.finding.headroom or 0) for group in rules]


def _title(finding: Finding) -> str:
    return f"{finding.budget}: {finding.rule}"


def render_junit(result: CheckResult) -> bytes:
    root = Element("testsuites", name="sizeguard")
    suites: dict[str, Element] = {}
    names = TargetNames(result.findings)
    checked = {entry.overview.name: entry for entry in entries([result])}

    def add_case(suite: str, name: str) -> Element:
        # XML cannot hold most control characters, not even escaped.
        suite = printable(suite)
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=suite)
        return SubElement(suites[suite], "testcase", classname=suite, name=printable(name))

    for finding in result.findings:
        case = add_case(finding.budget, f"{finding.rule} {finding.target}".rstrip())
        case.attrib |= {"file": printable(result.budget_file), "line": str(finding.line)}
        if finding.status in {"fail", "warn"}:
            # A case is read alone, so each has its own causes.
            item = Flagged(checked[finding.artifact or ""], finding)
            failed = finding.status == "fail"
            why = _explanation(Incident([item])) if failed else []
            lines = _texts([*why, *alerts([item], names, DEFAULT_TOP)])
            lines += _baseline(result)
            _explain(case, "failure" if failed else "system-out", lines)
        elif finding.status != "pass":
            _explain(case, finding.status, [finding.note or "not checked"])
    for number, problem in enumerate(result.errors, 1):
        case = add_case("sizeguard", f"could not check ({number})")
        _explain(case, "error", problem_lines(problem))
    for element in (root, *suites.values()):
        for key, tag in _TALLIES.items():
            element.set(key, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _explain(case: Element, tag: str, lines: list[str]) -> None:
    element = SubElement(case, tag)
    element.text = "\n".join(map(printable, lines))
    if tag != "system-out":
        element.set("message", printable(lines[0]))


def _explanation(incident: Incident) -> list[Line]:
    lines = [Line((*what_broke(incident), "."))]
    if incident.causes:
        lines += [Line(causes_title(incident.causes)), *cause_lines(incident.causes, DEFAULT_TOP)]
    return [*lines, *names_hint([incident.causes])]


def _baseline(result: CheckResult) -> list[str]:
    return [f"Compared with {result.base}"] if result.base else []


def _texts(lines: Sequence[Line]) -> list[str]:
    shown = (block for block in with_legend(lines) if isinstance(block, Line))
    return ["  " * line.indent + plain_text(line.content) for line in shown]


def problem_lines(problem: Problem) -> list[str]:
    return [problem.message, *([f"hint: {problem.hint}"] if problem.hint else [])]
