"""`sizeguard check`"""

from pathlib import Path

import click

from sizeguard import gate
from sizeguard.budgets import load_budgets
from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems, warn
from sizeguard.views.check import DEFAULT_TOP, check_sheet, check_view

_EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2}


@click.command()
@options.paths_argument
@options.budgets_option
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    help="Check only the budgets with this name. May be repeated.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=DEFAULT_TOP,
    show_default=True,
    metavar="N",
    help="Targets and names shown for each rule. JSON and CSV always have every target.",
)
@options.reading_options
@options.output_options()
def check(
    paths: tuple[Path, ...],
    budgets_path: Path | None,
    only: tuple[str, ...],
    top: int,
    reading: options.Reading,
    output: Output,
) -> int:
    """Hold binaries, wheels, archives or directories against their budgets.

    \b
    Examples:
      sizeguard check dist/
      sizeguard check dist/ --only 'linux-*' --summary "$GITHUB_STEP_SUMMARY"
      sizeguard check libproto.so --budgets ci/budgets.toml --format json -o result.json

    \b
    A budgets.toml to start from:
      [[budget]]
      name = "wheels"
      artifact = "*.whl"
      max.file_size = "20 MiB"

    Exit status: 0 within budget, 1 a budget is broken, 2 could not check.
    """
    budgets = load_budgets(budgets_path)
    needs_symbols = budgets.select(only).needs_symbols
    snapshot = reading.measure(paths, symbols=needs_symbols, buckets=budgets.buckets)
    result = gate.check(snapshot, budgets, only=only)
    # On the screen, stderr tells what went wrong. Whatever is saved has to tell it itself.
    saved = output.format != "terminal" or bool(output.file or output.summary)
    if snapshot.artifacts or saved:
        output.write(
            result, lambda: check_view(result, top, problems=saved), lambda: check_sheet(result)
        )
    for warning in result.warnings:
        warn(warning)
    show_problems(result.errors)
    return _EXIT_STATUS[result.status]
