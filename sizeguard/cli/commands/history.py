"""`sizeguard history` and `sizeguard dashboard`"""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click
from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.budgets.entry import nearest
from sizeguard.cli import options
from sizeguard.cli.output import Output, shareable, show_problems, to_stdout, warn
from sizeguard.cli.published import is_published
from sizeguard.cli.reading import Reading, buckets_of, budgets_if_any
from sizeguard.errors import InputError, SizeguardError
from sizeguard.history import export
from sizeguard.history.main_line import MainLine, main_line, with_tags
from sizeguard.history.provenance import default_branch, provenance_of, tags_by_commit
from sizeguard.history.record import Record
from sizeguard.history.recording import as_releases, record_build, wheels_in
from sizeguard.history.store import Store, open_store
from sizeguard.measuring.binary import Need, Options
from sizeguard.output.pages.shell import packed, page, require_charts
from sizeguard.output.render.inert import printable
from sizeguard.output.views.history.dashboard import dashboard_view
from sizeguard.output.views.history.listing import history_sheet, history_view
from sizeguard.snapshot.documents import escape_log_commands, to_json
from sizeguard.snapshot.model import Problem
from sizeguard.system.git import Git
from sizeguard.system.wording import counted

_PUBLISHED = 10  # releases; each is a download
_AS_FOR_A_DIFF = Options(graph=True, source_lines=Need.IF_SMALL)

store_option = click.option(
    "--store",
    "spec",
    type=options.STORE,
    required=True,
    metavar="STORE",
    help="A directory, or git:BRANCH.",
)
branch_option = click.option(
    "--branch", metavar="NAME", help="Only this branch.  [trends: the default branch]"
)
_FOR_OTHER_TOOLS = {
    "github-action-benchmark": export.for_github_action_benchmark,
    "bencher": export.for_bencher,
}


def _date(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a date such as 2025-03-01 or 2025-03-01T12:00:00Z"
        ) from None


def _print_line(line: str) -> None:
    to_stdout(f"{printable(line)}\n".encode())


@click.group()
def history() -> None:
    """Keep sizes over time, in a directory or a git branch.

    \b
    Examples:
      sizeguard history record dist/ --store git:size-history
      sizeguard history backfill pypi:mypackage --last 12 --store git:size-history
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

    Recording the same build again changes nothing, unless it is on a new branch or has a new tag.
    """
    provenance = provenance_of(commit, date, branch)
    budgets = budgets_if_any(budgets_path)
    grouping = Grouping(buckets=buckets_of(budgets))
    snapshot = reading.measure(paths, _AS_FOR_A_DIFF, grouping, explains_deps=False)
    show_problems(snapshot.errors)
    added = record_build(open_store(spec), snapshot, provenance, budgets)
    what = f"{counted(len(snapshot.artifacts), 'artifact')} of {provenance.commit[:12]}"
    _print_line(f"{'Recorded' if added else 'Already recorded'}: {what} in {spec}")
    return 0


@history.command()
@click.argument("source", type=options.ANY_PATH, metavar="FOLDER|pypi:NAME")
@store_option
@click.option(
    "--last",
    type=click.IntRange(1),
    metavar="N",
    help=f"Only the newest releases.  [default: all of a folder, {_PUBLISHED} of pypi:NAME]",
)
@options.budgets_option
@options.reading_options
def backfill(
    source: Path, spec: str, last: int | None, budgets_path: Path | None, reading: Reading
) -> int:
    """Add published releases, or a folder of old wheels, in version order.

    \b
    Examples:
      sizeguard history backfill pypi:mypackage --last 12 --store git:size-history
      sizeguard history backfill old-wheels/ --store git:size-history

    Only the buckets of the budget file are used: its limits were not in force then.
    """
    budgets = budgets_if_any(budgets_path)
    only_buckets = budgets and replace(budgets, budgets=())
    store = open_store(spec)
    found = _wheels_of(source, last, reading)
    releases, problems = as_releases((item for item in found if isinstance(item, Path)), last)
    problems += [Problem(item.message, item.hint) for item in found if isinstance(item, InputError)]
    for wheel, provenance in releases:
        grouping = Grouping(buckets=buckets_of(budgets))
        snapshot = reading.measure([wheel], _AS_FOR_A_DIFF, grouping, explains_deps=False)
        problems += snapshot.errors
        if not snapshot.errors:
            added = record_build(store, snapshot, provenance, only_buckets)
            _print_line(f"{'Recorded' if added else 'Already recorded'}: {wheel.name}")
    show_problems(problems)
    return 2 if problems else 0


def _wheels_of(source: Path, last: int | None, reading: Reading) -> Sequence[Path | InputError]:
    if not is_published(source):
        return wheels_in(source)
    project = reading.published(source)
    return list(project.latest(last or (1 if project.pin else _PUBLISHED)))


def read_history(store: Store, branch: str | None) -> export.History:
    """A record that does not open is named on stderr, and the rest are used."""
    records, problems = store.records()
    for problem in problems:
        warn(problem.message)
    kept = [record for record in records if not branch or record.branch in (branch, None)]
    if records and not kept:
        others = ", ".join(sorted({record.branch or "" for record in records}))
        raise SizeguardError(f"nothing was recorded on {branch}", f"the branches are {others}")
    return export.History(records=kept, errors=problems)


def _line_of(records: Sequence[Record], branch: str | None) -> MainLine:
    git = Git()
    return main_line(with_tags(records, tags_by_commit(git)), branch or default_branch(git))


@history.command("list")
@store_option
@branch_option
@click.option("--metric", default="file_size", show_default=True, help="Any metric of a budget.")
@options.rows_option(3, "Binaries shown for each artifact.", least=0)
@options.output_options()
def list_command(spec: str, branch: str | None, metric: str, top: int, output: Output) -> None:
    """Show how each artifact has changed, with sparklines.

    \b
    Examples:
      sizeguard history list --store git:size-history
      sizeguard history list --store sizes/ --metric text_size
    """
    stored = read_history(open_store(spec), branch)
    records = stored.records
    known = {value.metric for value in export.values_of(records[-20:])}
    if known and metric not in known:
        raise SizeguardError(f"no recent record has {metric}", f"try {nearest(metric, known)}")
    output.write(
        stored,
        lambda: history_view(_line_of(records, branch), metric, top),
        lambda: history_sheet(records),
    )


@history.command("export")
@store_option
@branch_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", "snapshot", *_FOR_OTHER_TOOLS]),
    default="json",
    show_default=True,
    help="A snapshot serves report, diff and --base. The last two are for those tools.",
)
@click.option(
    "--commit", metavar="SHA", help="Only this commit.  [snapshot, other tools: the latest]"
)
@click.option("-o", "--output", "file", type=options.OUTPUT, help="Write here.")
def export_command(
    spec: str, branch: str | None, form: str, commit: str | None, file: Path | None
) -> None:
    """Write the history as JSON or CSV, or one commit as a snapshot or for another tool.

    \b
    Examples:
      sizeguard history export --store sizes/ --format csv -o sizes.csv
      sizeguard history export --store git:size-history --format bencher
    """
    store = open_store(spec)
    stored = read_history(store, branch)
    output, records = Output(form, file, None), stored.records
    if form in _FOR_OTHER_TOOLS:
        document = _FOR_OTHER_TOOLS[form](records, _chosen(records, commit, spec))
        output.emit(escape_log_commands(json.dumps(document, indent=1).encode()) + b"\n")
        return
    if commit or form == "snapshot":
        whole_id = _chosen(records, commit, spec)
        records = [record for record in records if record.commit == whole_id]
    if form == "snapshot":
        output.emit(to_json(store.snapshot_of(records)))
    else:
        exported = export.History(records=records, errors=stored.errors)
        output.write(exported, list, lambda: history_sheet(records))


def _chosen(records: list[Record], start: str | None, spec: str) -> str:
    found = [record.commit for record in records if record.commit.startswith(start or "")]
    if not found:
        raise SizeguardError(f"{spec} has no record" + (f" of {start}" if start else ""))
    return start if start and start in found else found[-1]


@click.command()
@store_option
@branch_option
@click.option("--title", default="Size history", show_default=True, help="The page's heading.")
@click.option("-o", "--output", "file", type=options.OUTPUT, required=True, help="The HTML file.")
def dashboard(spec: str, branch: str | None, title: str, file: Path) -> None:
    """Write the trends as one HTML file that works offline.

    \b
    Example:
      sizeguard dashboard --store git:size-history -o site/index.html
    """
    require_charts()
    opened = open_store(spec)
    history = shareable(read_history(opened, branch))
    if not history.records:
        raise SizeguardError(f"{spec} has no records", "add some with `sizeguard history record`")
    view = dashboard_view(_line_of(history.records, branch), opened, history.errors)
    Output("html", file, None).emit(page(title, "dashboard", packed(view)).encode())
