"""`sizeguard history`"""

from datetime import datetime
from pathlib import Path

import click

from sizeguard.cli import options
from sizeguard.cli.history_reading import export_command, list_command, store_option
from sizeguard.cli.output import show_problems, to_stdout
from sizeguard.cli.reading import Reading, budgets_if_any
from sizeguard.history.backfill import releases_in
from sizeguard.history.provenance import provenance_of
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.output.render.inert import printable
from sizeguard.system.wording import counted


def _date(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a date such as 2025-03-01 or 2025-03-01T12:00:00Z"
        ) from None


def _say(line: str) -> None:
    to_stdout(f"{printable(line)}\n".encode())


@click.group(commands={"list": list_command, "export": export_command})
def history() -> None:
    """Keep sizes over time, in a directory or a git branch.

    \b
    Examples:
      sizeguard history record dist/ --store git:size-history
      sizeguard history backfill old-wheels/ --store git:size-history
      sizeguard history list --store git:size-history
    """


@history.command()
@options.paths_argument
@store_option
@click.option("--commit", metavar="SHA", help="The commit that was built.  [default: HEAD]")
@click.option(
    "--date", metavar="ISO", callback=_date, help="UTC unless it says.  [default: the commit's]"
)
@click.option("--branch", help="The branch that was built.  [default: the current one]")
@options.budgets_option
@options.reading_options
def record(
    paths: tuple[Path, ...],
    spec: str,
    commit: str | None,
    date: datetime | None,
    branch: str | None,
    budgets_path: Path | None,
    reading: Reading,
) -> int:
    """Add a build to the history, with the limits in force.

    \b
    Examples:
      sizeguard history record dist/ --store git:size-history
      sizeguard history record dist/ --store sizes/ --commit v1.2.0 --label cc=gcc-14

    Recording the same build again changes nothing.
    """
    provenance = provenance_of(commit, date, branch)
    budgets = budgets_if_any(budgets_path)
    snapshot = reading.measure(paths, buckets=budgets.buckets if budgets else None)
    show_problems(snapshot.errors)
    with open_store(spec) as store:
        added = record_build(store, snapshot, provenance, budgets)
    what = f"{counted(len(snapshot.artifacts), 'artifact')} of {provenance.commit[:12]}"
    _say(f"{'Recorded' if added else 'Already recorded'}: {what} in {spec}")
    return 0


@history.command()
@click.argument("folder", type=options.ANY_PATH)
@store_option
@options.budgets_option
@options.reading_options
def backfill(folder: Path, spec: str, budgets_path: Path | None, reading: Reading) -> int:
    """Add a folder of old release wheels, in version order.

    \b
    Example:
      sizeguard history backfill old-wheels/ --store git:size-history

    Only the buckets of the budget file are used: its limits were not in force then.
    """
    budgets = budgets_if_any(budgets_path)
    releases, problems = releases_in(folder)
    with open_store(spec) as store:
        for wheel, provenance in releases:
            snapshot = reading.measure([wheel], buckets=budgets.buckets if budgets else None)
            problems += snapshot.errors
            if not snapshot.errors:
                added = record_build(store, snapshot, provenance)
                _say(f"{'Recorded' if added else 'Already recorded'}: {wheel.name}")
    show_problems(problems)
    return 2 if problems else 0
