"""`sizeguard tune`"""

import sys
import warnings
from pathlib import Path

import click

from sizeguard.budgets.quantities import parse_percent
from sizeguard.cli import options
from sizeguard.cli.output import Output, note
from sizeguard.cli.overwriting import require_harmless
from sizeguard.errors import ContentError, SizeguardError
from sizeguard.output.views.tuning import tune_page, tune_sheet, tune_view
from sizeguard.system.files import write_atomically
from sizeguard.system.portable_paths import portable
from sizeguard.tuning import tuning
from sizeguard.tuning.result import PAGE, TuneResult


def _share(_context: click.Context, _option: click.Parameter, text: str) -> float | None:
    try:
        return None if text == "any" else float(parse_percent(text))
    except ContentError:
        raise click.BadParameter(f"{text!r} is neither a percentage, such as 5%, nor any") from None


@click.command()
@click.argument("project", default=".", type=options.ANY_PATH)
@options.folder_option("The folder that gets the best wheel, tune.patch and the logs.")
@click.option("--test", metavar="CMD", help="Has to pass with each build installed.")
@click.option("--bench", metavar="CMD", help="Is timed, or prints measurements as JSON.")
@click.option(
    "--max-slowdown",
    default="5%",
    show_default=True,
    metavar="PERCENT|any",
    callback=_share,
    help="Keep no step that makes --bench slower than this.",
)
@click.option(
    "--max-builds",
    type=click.IntRange(2),
    default=12,
    show_default=True,
    metavar="N",
    help="Leave out the steps that usually gain least, to stay within so many builds.",
)
@click.option(
    "--test-requires",
    multiple=True,
    metavar="REQUIREMENT",
    help="Install this for the two commands, in place of the project's own list. May be repeated.",
)
@click.option(
    "--no-isolation", is_flag=True, help="Use the tools beside sizeguard, and download nothing."
)
@options.format_option("html")
@options.summary_option
def tune(
    project: Path,
    folder: Path,
    test: str | None,
    bench: str | None,
    max_slowdown: float | None,
    max_builds: int,
    test_requires: tuple[str, ...],
    no_isolation: bool,
    format: str,
    summary: Path | None,
) -> None:
    """Find the build settings that make a project's wheel smaller, and write them as a patch.

    It builds copies of PROJECT, a folder or an sdist, with one more setting each time. Both
    commands run in such a copy.

    \b
    Examples:
      sizeguard tune . -o tuned/ --test "pytest -q tests" --bench "python bench.py"
      git apply tuned/tune.patch
    """
    warnings.simplefilter("ignore")  # those of the back end, which each build would repeat
    latest: list[TuneResult] = []

    def progress(result: TuneResult | None, step: str, seconds: float | None) -> None:
        latest[:] = [result] if result else []
        note(f"building {step}" + (f"; about {_duration(seconds)} left" if seconds else ""))

    def report(result: TuneResult) -> None:
        require_harmless()  # the summary could have the name of a file that is there only now
        place = folder.as_posix() if format == "terminal" else portable(folder)
        page = tune_page(result, place) if format == "html" else ""
        if page:
            write_atomically(folder / PAGE, page.encode())
            note(f"wrote {folder / PAGE}")
        # A page is of no use on a terminal.
        output = Output(
            "terminal" if format == "html" and sys.stdout.isatty() else format, None, summary
        )
        output.write(
            result,
            lambda: tune_view(result, place),
            lambda: tune_sheet(result),
            lambda: page,
        )

    try:
        result = tuning.tune(
            project,
            folder,
            test=test,
            bench=bench,
            max_slowdown=max_slowdown,
            max_builds=max_builds,
            test_requires=test_requires,
            isolated=not no_isolation,
            progress=progress,
        )
    except (KeyboardInterrupt, SystemExit, SizeguardError):
        for partial in latest:
            report(partial)
        raise
    report(result)


def _duration(seconds: float) -> str:
    return (
        f"{seconds / 60:.0f} minutes"
        if seconds >= 90
        else f"{max(5, 5 * round(seconds / 5))} seconds"
    )
