"""`sizeguard report`"""

from functools import cache
from pathlib import Path

import click

from sizeguard.analysis.advice.advising import advise
from sizeguard.analysis.summary import Grouping
from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems
from sizeguard.cli.reading import Reading, buckets_of, budgets_if_any
from sizeguard.measuring.pipeline import units_needed
from sizeguard.output.views.advice import best_advice
from sizeguard.output.views.document import Block
from sizeguard.output.views.report import report_sheet, report_view
from sizeguard.snapshot.model import By


@click.command()
@options.paths_argument
@options.by_option
@options.filter_option
@click.option(
    "--binary", metavar="GLOB", help="Show these binaries in detail.  [default: the largest]"
)
@click.option(
    "--evidence", metavar="ROW", help="Show how the bytes of this row got their owner, instead."
)
@options.top_option
@options.budgets_option
@options.reading_options
@options.output_options("html")
def report(
    paths: tuple[Path, ...],
    by: By,
    filter: str | None,
    binary: str | None,
    evidence: str | None,
    top: int,
    budgets_path: Path | None,
    reading: Reading,
    output: Output,
) -> int:
    """Show what is in binaries, wheels, archives or directories.

    \b
    Examples:
      sizeguard report dist/
      sizeguard report libproto.so --by template --filter '^std::'
      sizeguard report libproto.so --evidence absl
      sizeguard report dist/ --format json -o snapshot.json.gz
      sizeguard report dist/ --format html -o treemap.html
    """
    if evidence is not None and output.format in ("json", "html"):
        raise click.UsageError("--evidence needs --format terminal, markdown or csv")
    if evidence is not None and by not in ("namespace", "template", "library"):
        raise click.UsageError("--evidence needs --by namespace, template or library")
    output.require_renderer()
    budgets = budgets_if_any(budgets_path)
    saved = output.format == "json"  # a snapshot may later be grouped in any way
    if output.page_only:
        drawn: By = "library" if by == "library" else "namespace"
        snapshot = reading.measure(paths, compile_units=units_needed(drawn, False))
    else:
        grouping = Grouping(by, filter, buckets_of(budgets))
        snapshot = reading.measure(paths, grouping=grouping, compile_units=units_needed(by, saved))

    @cache
    def view() -> list[Block]:
        blocks = report_view(snapshot, top, binary)
        if filter or binary:
            return blocks
        return blocks + best_advice(
            advise(
                snapshot,
                ignore=budgets.ignored_advice if budgets else (),
                ignore_paths=budgets.ignored_advice_paths if budgets else None,
            )
        )

    def page() -> str:
        from sizeguard.output.pages.treemap import report_page

        return report_page(snapshot, filter, binary, by)

    if snapshot.artifacts and evidence is not None:
        from sizeguard.analysis.evidence import row_evidence  # which imports numpy
        from sizeguard.output.views.evidence import evidence_sheet, evidence_view

        show_problems(snapshot.errors)  # first, as they may be why the row is missing
        found = row_evidence(snapshot, evidence, grouping, binary)
        output.write(snapshot, lambda: evidence_view(found, top), lambda: evidence_sheet(found))
        return 2 if snapshot.errors else 0
    if snapshot.artifacts:
        output.write(snapshot, view, lambda: report_sheet(snapshot), page)
    show_problems(snapshot.errors)
    return 2 if snapshot.errors else 0
