"""Findings and problems as lines of plain text, for annotations and JUnit."""

from sizeguard.budgets.checking.result import Finding
from sizeguard.output.views.check import DEFAULT_TOP, alerts
from sizeguard.output.views.document import Bar, Line, spans
from sizeguard.output.views.targets import TargetNames
from sizeguard.snapshot.model import Problem


def finding_lines(finding: Finding, names: TargetNames, base: str | None) -> list[str]:
    """What is over or near its limit, and then the causes."""
    return [_text(line) for line in alerts([finding], names, DEFAULT_TOP, base)]


def problem_lines(problem: Problem) -> list[str]:
    return [problem.message, *([f"hint: {problem.hint}"] if problem.hint else [])]


def _text(line: Line) -> str:
    shown = (span for span in spans(line.content) if not isinstance(span, Bar))
    return "  " * line.indent + "".join(s if isinstance(s, str) else s.text for s in shown)
