"""Choose the annotations for a check's result."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from sizeguard.budgets.checking.result import CheckResult, Finding
from sizeguard.ci.actions import Annotation, workspace_path
from sizeguard.ci.plain import finding_lines, problem_lines
from sizeguard.output.views.targets import TargetNames
from sizeguard.system.wording import counted

# The runner shows no more of one level for a step.
MOST_PER_LEVEL = 10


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
            line = re.match(rf"{re.escape(result.budget_file)}:(\d+)", problem.message)
            place = (file, int(line[1])) if line else (None, None)
            yield Annotation("error", "sizeguard could not check", problem_lines(problem), *place)

    def warnings() -> Iterator[Annotation]:
        yield from of_rules("warn", "warning")
        yield from (Annotation("warning", "sizeguard", [text]) for text in result.warnings)

    return [*islice(errors(), MOST_PER_LEVEL), *islice(warnings(), MOST_PER_LEVEL)]


def _by_rule(findings: list[Finding], status: str) -> list[list[Finding]]:
    """One rule broken by many targets must not crowd out the other rules."""
    rules: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        if finding.status == status:
            rules.setdefault((finding.budget, finding.rule), []).append(finding)
    return [sorted(group, key=lambda finding: finding.headroom or 0) for group in rules.values()]
