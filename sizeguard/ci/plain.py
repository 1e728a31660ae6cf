"""Findings and problems as lines of plain text, for annotations and JUnit."""

from sizeguard.gate.result import Finding
from sizeguard.model import Problem
from sizeguard.views.check import DEFAULT_TOP, alerts
from sizeguard.views.document import Bar, Line, spans
from sizeguard.views.targets import TargetNames


def finding_lines(finding: Finding, names: TargetNames, base: str | None) -> list[str]:
    """What is over or near its limit, and then the causes."""
    return [_text(line) for line in alerts([finding], names, DEFAULT_TOP, base)]


def problem_lines(problem: Problem) -> list[str]:
    return [problem.message, *([f"hint: {problem.hint}"] if problem.hint else [])]


def _text(line: Line) -> str:
    shown = (span for span in spans(line.content) if not isinstance(span, Bar))
    return "  " * line.indent + "".join(s if isinstance(s, str) else s.text for s in shown)
