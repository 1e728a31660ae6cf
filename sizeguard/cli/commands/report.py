"""`sizeguard report`"""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sizeguard.analysis.breakdown.dimensions import DIMENSIONS, Grouping
from sizeguard.analysis.breakdown.summary import chosen_binaries, listings
from sizeguard.cli import options
from sizeguard.cli.commands.advise import advice_on
from sizeguard.cli.output import Output, shareable, show_problems
from sizeguard.cli.reading import Reading, buckets_of, budgets_if_any
from sizeguard.measuring.binary import Options
from sizeguard.output.document import Block
from sizeguard.output.views.advice import best_advice
from sizeguard.output.views.report.artifacts import report_sheet, report_view
from sizeguard.output.views.report.binary import Page
from sizeguard.output.views.report.buckets import bucket_sheet, bucket_view
from sizeguard.pipeline.session import lines_needed, units_needed
from sizeguard.snapshot.metrics import Family, parse_metric
from sizeguard.snapshot.model import By, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

if TYPE_CHECKING:
    from sizeguard.budgets.checking.result import Finding
    from sizeguard.budgets.model import BudgetFile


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
@click.option("--bucket", metavar="NAME", help="List this bucket's demangled exports, instead.")
@click.option(
    "--all",
    "in_full",
    is_flag=True,
    help="Add limits, buckets, sections and symbols, as markdown does.",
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
    bucket: str | None,
    in_full: bool,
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
      sizeguard report libproto.so --bucket parse
      sizeguard report libproto.so --budgets budgets.toml --format markdown
      sizeguard report dist/ --format json -o snapshot.json.gz
      sizeguard report dist/ --format html -o treemap.html
    """
    _require_text_format(output, by, evidence, bucket, filter)
    budgets = budgets_if_any(budgets_path)
    grouping = Grouping(by, filter, buckets_of(budgets))
    if output.page_only:
        # A page has the rows of libraries too, as a snapshot may.
        wanted = Options(compile_units=units_needed(by, True), source_lines=lines_needed(by))
        snapshot = reading.measure(paths, wanted, grouping)
    else:
        saved = output.format == "json"  # a snapshot may later be grouped in any way
        asks_more = (
            output.summary or filter or binary or in_full or (evidence, bucket) != (None, None)
        )
        is_brief = output.format == "terminal" and not asks_more
        wanted = Options(
            compares=saved, compile_units=units_needed(by, saved), source_lines=lines_needed(by)
        )
        snapshot = reading.measure(paths, wanted, grouping, is_brief)

    @cache
    def view(folds: bool) -> list[Block]:
        page = Page(top, grouping, in_full or folds or bool(binary), *_limits(snapshot, budgets))
        is_narrowed = filter or binary
        advice = (
            [] if is_narrowed else best_advice(advice_on(snapshot, budgets, paths, reading, output))
        )
        return report_view(snapshot, page, binary) + advice

    def treemap() -> str:
        from sizeguard.output.pages.treemap import report_page

        return report_page(shareable(snapshot), filter, binary, by, grouping.buckets)

    show_problems(snapshot.errors)  # first, as they may be why a row or binary is missing
    if snapshot.artifacts and evidence is not None:
        from sizeguard.analysis.breakdown.evidence import row_evidence  # which imports numpy
        from sizeguard.output.views.report.evidence import evidence_sheet, evidence_view

        found = row_evidence(snapshot, evidence, grouping, binary)
        output.write(snapshot, lambda: evidence_view(found, top), lambda: evidence_sheet(found))
    elif snapshot.artifacts and bucket is not None:
        listed = listings(chosen_binaries(snapshot, binary), grouping.buckets, bucket)
        blocks = partial(bucket_view, listed, bucket, in_full)
        output.write(snapshot, blocks, partial(bucket_sheet, listed, bucket))
    elif snapshot.artifacts:
        sheet = partial(report_sheet, snapshot)
        output.write(snapshot, partial(view, False), sheet, treemap, partial(view, True))
    return 2 if snapshot.errors else 0


def _require_text_format(
    output: Output, by: By, evidence: str | None, bucket: str | None, pattern: str | None
) -> None:
    for name, value in (("--evidence", evidence), ("--bucket", bucket)):
        if value is not None and output.format in ("json", "html"):
            raise click.UsageError(f"{name} needs --format terminal, markdown or csv")
    if bucket is not None and (evidence is not None or pattern):
        raise click.UsageError("--bucket goes with neither --evidence nor --filter")
    if evidence is not None and not DIMENSIONS[by].shows_inferred:
        *others, last = (name for name, found in DIMENSIONS.items() if found.shows_inferred)
        raise click.UsageError(f"--evidence needs --by {', '.join(others)} or {last}")


def _limits(snapshot: Snapshot, budgets: "BudgetFile | None") -> "tuple[list[Finding], set[str]]":
    """What the budget file says of these artifacts, and the buckets that it defines or limits."""
    if not budgets:
        return [], set()
    from sizeguard.budgets.checking.checking import check

    findings = check(snapshot, budgets).findings if budgets.budgets else []
    metrics = [parse_metric(finding.metric) for finding in findings if finding.metric]
    own = {name for name, rule in budgets.buckets.items() if DEFAULT_BUCKETS.get(name) != rule}
    return findings, own | {metric.subject for metric in metrics if metric.family is Family.BUCKET}
