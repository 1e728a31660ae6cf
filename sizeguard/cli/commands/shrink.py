"""`sizeguard shrink`"""

from pathlib import Path

import click

from sizeguard.cli import options
from sizeguard.cli.output import Output, progress_bar, show_problems, warn
from sizeguard.cli.overwriting import require_harmless
from sizeguard.cli.reading import Reading, budgets_if_any
from sizeguard.output.views.shrinking import shrink_sheet, shrink_view
from sizeguard.shrinking import shrinking


@click.command()
@options.paths_argument
@options.folder_option("The folder that gets the smaller files, under the same names.")
@click.option(
    "--drop",
    multiple=True,
    metavar="RULE|GLOB",
    help="Leave out these files, or those of a rule such as test-files. May be repeated.",
)
@click.option(
    "--keep", multiple=True, metavar="GLOB", help="Never strip or drop these. May be repeated."
)
@options.whole_option
@options.budgets_option
@options.fetching_options
@options.format_option()
@options.summary_option
def shrink(
    paths: tuple[Path, ...],
    folder: Path,
    drop: tuple[str, ...],
    keep: tuple[str, ...],
    budgets_path: Path | None,
    reading: Reading,
    format: str,
    summary: Path | None,
) -> int:
    """Write smaller wheels, with no rebuild.

    It strips their binaries and compresses them better. Nothing that is loaded changes, and no
    file is left out unless --drop names it. Installed folders, zips and binaries work too.

    \b
    Examples:
      sizeguard shrink build/ -o dist/
      sizeguard shrink build/ -o dist/ --drop test-files --drop '*.pyx'
    """
    budgets, inputs = budgets_if_any(budgets_path), reading.on_disk(paths)
    with progress_bar("Shrinking") as progress:
        result = shrinking.shrink(
            inputs,
            folder,
            drop=drop,
            keep=keep,
            whole=reading.whole,
            ignore_paths=budgets.ignored_advice_paths if budgets else None,
            jobs=reading.jobs,
            keep_going=True,
            progress=progress,
        )
    require_harmless()  # the summary could have the name of a file that is there only now
    if result.artifacts or format == "json":
        output = Output(format, None, summary)
        output.write(result, lambda: shrink_view(result), lambda: shrink_sheet(result))
    for warning in result.warnings:
        warn(warning)
    show_problems(result.errors)
    return 2 if result.errors else 0
