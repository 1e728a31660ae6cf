"""A check's result in the forms that CI systems show: annotations and JUnit XML."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sizeguard.budgets.checking.result import CheckResult, Finding
from sizeguard.ci.actions import Annotation, workspace_path
from sizeguard.output.render.inert import printable
from sizeguard.output.views.check import DEFAULT_TOP, TargetNames, alerts
from sizeguard.output.views.document import Bar, Line, spans
from sizeguard.output.views.marks import with_legend
from sizeguard.snapshot.model import Problem
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

# The runner shows no more of one level for a step.
MOST_PER_LEVEL = 10
_TALLIES = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def annotations(result: CheckResult) -> list[Annotation]:
    names = TargetNames(result.findings)
    file = workspace_path(result.budget_file)

    def of_rules(status: str, level: Literal["error", "warning"]) -> Iterator[Annotation]:
        for worst, *others in _by_rule(result.findings, status):
            lines = finding_lines(worst, names, result.base)
            if others:
                lines.append(f"and {counted(len(others), 'more target')}")
            yield Annotation(level, f"{worst.budget}: {worst.rule}", lines, file, worst.line)

    def errors() -> Iterator[Annotation]:
        yield from of_rules("fail", "error")
        for problem in result.errors:
            place = (file, problem.line) if problem.line else (None, None)
            yield Annotation("error", "sizeguard could not check", problem_lines(problem), *place)

    def warnings() -> Iterator[Annotation]:
        yield from of_rules("warn", "warning")
        yield from (Annotation("warning", "sizeguard", [text]) for text in result.warnings)

    return [*islice(errors(), MOST_PER_LEVEL), *islice(warnings(), MOST_PER_LEVEL)]


def _by_rule(findings: list[Finding], status: str) -> list[list[Finding]]:
    """One rule broken by many targets must not crowd out the other rules."""
    chosen = (finding for finding in findings if finding.status == status)
    rules = grouped(chosen, lambda finding: (finding.budget, finding.rule))
    return [sorted(group, key=lambda finding: finding.headroom or 0) for group in rules.values()]


def render_junit(result: CheckResult) -> bytes:
    root = Element("testsuites", name="sizeguard")
    suites: dict[str, Element] = {}
    names = TargetNames(result.findings)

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
            tag = "failure" if finding.status == "fail" else "system-out"
            _explain(case, tag, finding_lines(finding, names, result.base))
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


def finding_lines(finding: Finding, names: TargetNames, base: str | None) -> list[str]:
    """What is over or near its limit, and then the causes."""
    blocks = with_legend(list(alerts([finding], names, DEFAULT_TOP, base)))
    return [_text(block) for block in blocks if isinstance(block, Line)]


def problem_lines(problem: Problem) -> list[str]:
    return [problem.message, *([f"hint: {problem.hint}"] if problem.hint else [])]


def _text(line: Line) -> str:
    shown = (span for span in spans(line.content) if not isinstance(span, Bar))
    return "  " * line.indent + "".join(s if isinstance(s, str) else s.text for s in shown)
