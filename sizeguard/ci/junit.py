"""A check's result as JUnit XML: a suite for each budget, a case for each finding."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sizeguard.budgets.checking.result import CheckResult
from sizeguard.ci.plain import finding_lines, problem_lines
from sizeguard.output.render.inert import printable
from sizeguard.output.views.targets import TargetNames

_TALLIES = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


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
