"""`sizeguard advise`"""

import sys
from pathlib import Path

import click

from sizeguard.analysis.advice import advising
from sizeguard.analysis.advice.result import AdviceResult
from sizeguard.analysis.advice.rules.exports import export_lists
from sizeguard.budgets import BudgetFile
from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems, warn
from sizeguard.cli.overwriting import Written, require_harmless
from sizeguard.cli.reading import Reading, budgets_if_any
from sizeguard.measuring.binary import Options
from sizeguard.output.views.advice import advice_sheet, advice_view
from sizeguard.snapshot.model import Snapshot
from sizeguard.system.files import write_atomically


@click.command()
@options.paths_argument
@click.option(
    "--write-exports",
    type=Written("folder"),
    metavar="DIR",
    help="Write a version script, exported-symbols list or .def file for each finding on exports.",
)
@options.top_option
@options.budgets_option
@options.reading_options
@options.output_options()
def advise(
    paths: tuple[Path, ...],
    write_exports: Path | None,
    top: int,
    budgets_path: Path | None,
    reading: Reading,
    output: Output,
) -> int:
    """Say what would make the artifacts smaller, and by how much.

    Pass a library's users too, so that the exports which they import count as used.

    \b
    Examples:
      sizeguard advise dist/
      sizeguard advise libproto.so my-app --write-exports exports/
    """
    budgets = budgets_if_any(budgets_path)
    snapshot = reading.measure(paths, Options(graph=True, deflate=True, mentions=True))
    result = advice_on(snapshot, budgets)
    if snapshot.artifacts:
        output.write(result, lambda: advice_view(result, top), lambda: advice_sheet(result))
    show_problems(result.errors)
    if result.errors:
        return 2  # and no lists: what a missing user imports would be left out of them
    if write_exports:
        _write_lists(result, write_exports)
    return 0


def advice_on(snapshot: Snapshot, budgets: BudgetFile | None) -> AdviceResult:
    return advising.advise(
        snapshot,
        ignore=budgets.ignored_advice if budgets else (),
        ignore_paths=budgets.ignored_advice_paths if budgets else None,
    )


def _write_lists(result: AdviceResult, folder: Path) -> None:
    lists = export_lists(result.findings)
    require_harmless(folder / name for name in lists)
    for name, text in lists.items():
        write_atomically(folder / name, text.encode())
        print(f"wrote {folder / name}", file=sys.stderr)
    if not lists:
        warn("no export list was written: no library has both a user here and exports to spare")
