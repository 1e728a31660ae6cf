"""`sizeguard diff`"""

from pathlib import Path

import click
from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import dimension_of
from sizeguard.analysis.compare.binaries import Depth
from sizeguard.analysis.compare.diff import diff_by
from sizeguard.analysis.with_deps import requested_in, wheel_alone
from sizeguard.cli import options
from sizeguard.cli.output import Output, note, show_problems, warn
from sizeguard.cli.published import nothing_before
from sizeguard.cli.reading import Reading, buckets_of, budgets_if_any
from sizeguard.measuring.binary import Need, Options
from sizeguard.output.views.diff.artifacts import Detail, diff_sheet, diff_view, view_depth
from sizeguard.pipeline.session import lines_needed, units_needed
from sizeguard.snapshot.model import By, Snapshot


@click.command()
@click.argument("old", type=options.ANY_PATH)
@click.argument("new", type=options.ANY_PATH)
@options.by_option
@options.filter_option
@click.option(
    "--all", "in_full", is_flag=True, help="Show every changed binary, and every changed export."
)
@options.top_option
@options.budgets_option
@options.reading_options
@options.output_options("html")
def diff(
    old: Path,
    new: Path,
    by: By,
    filter: str | None,
    in_full: bool,
    top: int,
    budgets_path: Path | None,
    reading: Reading,
    output: Output,
) -> int:
    """Say what changed between two builds, and why.

    OLD and NEW are binaries, wheels, archives, directories, snapshots or published wheels. --label
    and --measurements describe NEW; a snapshot brings its own.

    \b
    Examples:
      sizeguard diff pypi:onnx==1.17.0 pypi:onnx==1.18.0
      sizeguard diff pypi:mypackage dist
      sizeguard diff main.json.gz build/libproto.so --by template --filter '^std::'
      sizeguard diff old/dist dist --format html -o change.html
    """
    buckets = buckets_of(budgets_if_any(budgets_path))
    plain: Detail = "shown" if in_full else "left out"
    longer: Detail = "shown" if in_full else "folded"
    # CSV has no sentence, and does not say what pulls a row in.
    graph = output.format != "csv" or bool(output.summary)
    lines = lines_needed(by, Need.IF_SMALL if graph else Need.NONE)  # to name an inlined header
    units = units_needed(by, output.format == "html")  # a page has the rows of libraries too
    parses = dimension_of(by).is_outer_scope and not filter
    wanted = Options(
        graph=graph, compile_units=units, source_lines=lines, audits=False, parses_names=parses
    )
    pair = reading.measure_pair(old, [new], wanted)
    if reading.with_deps and pair.old:
        dependencies = reading.dependencies()
        after = dependencies.added_to(pair.new, [new])
        before = (
            pair.old if after.errors else dependencies.added_to(pair.old, [old], after.artifacts)
        )
        pair = pair._replace(old=before, new=after)
    if problems := [*(pair.old.errors if pair.old else ()), *pair.new.errors]:
        show_problems(problems)
        return 2
    before, after = pair.old or nothing_before(old), pair.new
    before, after = _like(before, after), _like(after, before)

    def page() -> str:
        from sizeguard.output.pages.treemap import diff_page

        return diff_page(before, after, result, buckets)

    depth = _depth(output, top, plain, longer, bool(filter))
    result = diff_by(before, after, by, filter, buckets, depth, reading.jobs)
    output.write(
        result,
        lambda: diff_view(result, top, plain),
        lambda: diff_sheet(result),
        page,
        lambda: diff_view(result, top, longer),
    )
    for warning in result.warnings if output.format == "csv" else ():
        warn(warning)
    return 0


def _like(side: Snapshot, other: Snapshot) -> Snapshot:
    """Against a wheel alone, the dependencies in a snapshot would all seem to be new or gone."""
    is_alone = any(item.wheel and not requested_in(item) for item in other.artifacts)
    if not (is_alone and any(map(requested_in, side.artifacts))):
        return side
    note("only one side has dependencies, so they are left out; --with-deps adds the other's")
    return replace(side, artifacts=list(map(wheel_alone, side.artifacts)))


def _depth(output: Output, top: int, plain: Detail, longer: Detail, filtered: bool) -> Depth:
    """What the format shows, and the summary if there is one."""
    if output.page_only:
        return Depth(0, bucket_totals=False)
    if output.format == "terminal" and not output.summary:
        return view_depth(top, plain, filtered)
    shown = view_depth(top, longer, filtered)
    if output.format in ("terminal", "markdown"):
        return shown
    if output.format == "csv" and not output.summary:
        return Depth(shown.details, opened=lambda _deltas: 0)
    return Depth(shown.details)
