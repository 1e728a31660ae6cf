"""Hand a check's result to the CI system, also when the check could not finish."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sizeguard.budgets.checking.result import CheckResult
from sizeguard.budgets.discovery import find_budgets
from sizeguard.ci import actions
from sizeguard.cli.output import Output, shareable, to_stdout, warn
from sizeguard.errors import BudgetError, SizeguardError
from sizeguard.output.views.check.screen import check_sheet, check_view
from sizeguard.snapshot.model import Problem
from sizeguard.system.files import write_atomically


class CiReports(NamedTuple):
    """Hands the result to the CI system: JUnit XML, and what GitHub Actions shows."""

    output: Output
    junit: Path | None
    top: int
    budgets_path: Path | None

    def write(self, result: CheckResult) -> None:
        if self.junit:
            from sizeguard.ci.reports import render_junit

            write_atomically(self.junit, render_junit(result))
        if actions.in_actions():
            try:
                self._tell_actions(result)
            except SizeguardError as error:
                # The runner's files may be out of reach, as in a container. The verdict stands.
                warn(error.message)

    @contextmanager
    def of_errors(self) -> Iterator[None]:
        """Save an error that ends the check, or an earlier run's files and comment would stand."""
        try:
            yield
        except Exception as error:
            result = CheckResult(
                status="error",
                budget_file=(self.budgets_path or find_budgets() or Path()).as_posix(),
                findings=[],
                errors=[_problem(error)],
            )
            with suppress(SizeguardError):
                self._save(shareable(result))
            raise

    def _save(self, result: CheckResult) -> None:
        """Only to files: on the screen, stderr tells the error."""
        try:
            if self.output.file:
                view = partial(check_view, result, self.top)
                self.output.write(result, view, partial(check_sheet, result))
        except SizeguardError:
            self._replace(output=self.output._replace(file=None)).write(result)
        else:
            self.write(result)

    def _tell_actions(self, result: CheckResult) -> None:
        from sizeguard.ci.reports import annotations
        from sizeguard.output.render.markdown import render_markdown

        shown = annotations(result, self.budgets_path)
        commands = "".join(f"{annotation.command()}\n" for annotation in shown)
        if self.output.format == "terminal" or self.output.file:
            to_stdout(commands.encode())
        else:
            # stdout holds a document, and the runner reads commands from both streams.
            sys.stderr.write(commands)
        counts = Counter(finding.status for finding in result.findings)
        actions.set_outputs(
            {
                "status": result.status,
                "passed": counts["pass"],
                "warned": counts["warn"],
                "failed": counts["fail"],
                "skipped": counts["skipped"],
                "errors": len(result.errors),
                "report": str(self.output.file.absolute()) if self.output.file else "",
            }
        )
        actions.append_step_summary(render_markdown(check_view(result, self.top)))


def _problem(error: Exception) -> Problem:
    if not isinstance(error, SizeguardError):
        return Problem(f"the check ended with {type(error).__name__}; its log says more")
    return Problem(
        error.message, error.hint, error.line if isinstance(error, BudgetError) else None
    )
