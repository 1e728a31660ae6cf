"""`sizeguard history list` and `sizeguard history export`"""

import json
from pathlib import Path

import click

from sizeguard.budgets.entry import nearest
from sizeguard.cli import options
from sizeguard.cli.output import Output, warn
from sizeguard.errors import SizeguardError
from sizeguard.history import exports
from sizeguard.history.record import Record
from sizeguard.history.store import Store, open_store
from sizeguard.output.views.history import history_sheet, history_view
from sizeguard.snapshot.documents import escape_log_commands

store_option = click.option(
    "--store", "spec", required=True, metavar="STORE", help="A directory, or git:BRANCH."
)
branch_option = click.option(
    "--branch", metavar="NAME", help="Leave out what was recorded on other branches."
)
_FOR_OTHER_TOOLS = {
    "github-action-benchmark": exports.for_github_action_benchmark,
    "bencher": exports.for_bencher,
}


def read_history(store: Store, branch: str | None) -> exports.History:
    """A record that does not open is named on stderr, and the rest are used."""
    records, problems = store.records()
    for problem in problems:
        warn(problem.message)
    kept = [record for record in records if not branch or record.branch in (branch, None)]
    if records and not kept:
        others = ", ".join(sorted({record.branch or "" for record in records}))
        raise SizeguardError(f"nothing was recorded on {branch}", f"the branches are {others}")
    return exports.History(records=kept, errors=problems)


@click.command("list")
@store_option
@branch_option
@click.option("--metric", default="file_size", show_default=True, help="Any metric of a budget.")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    metavar="N",
    help="Binaries shown for each artifact.",
)
@options.output_options()
def list_command(spec: str, branch: str | None, metric: str, top: int, output: Output) -> None:
    """Show how each artifact has changed, with sparklines.

    \b
    Examples:
      sizeguard history list --store git:size-history
      sizeguard history list --store sizes/ --metric text_size
    """
    with open_store(spec) as opened:
        history = read_history(opened, branch)
    records = history.records
    known = {value.metric for value in exports.values_of(records[-20:])}
    if known and metric not in known:
        raise SizeguardError(f"no recent record has {metric}", f"try {nearest(metric, known)}")
    output.write(
        history, lambda: history_view(records, metric, top), lambda: history_sheet(records)
    )


@click.command("export")
@store_option
@branch_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", *_FOR_OTHER_TOOLS]),
    default="json",
    show_default=True,
)
@click.option("--commit", metavar="SHA", help="Only this commit.  [for other tools: the latest]")
@click.option("-o", "--output", "file", type=options.FILE, help="Write here.")
def export_command(
    spec: str, branch: str | None, form: str, commit: str | None, file: Path | None
) -> None:
    """Write the history as JSON or CSV, or one commit for another tool.

    \b
    Examples:
      sizeguard history export --store sizes/ --format csv -o sizes.csv
      sizeguard history export --store git:size-history --format bencher
    """
    with open_store(spec) as opened:
        history = read_history(opened, branch)
    output, records = Output(form, file, None), history.records
    if form in _FOR_OTHER_TOOLS:
        document = _FOR_OTHER_TOOLS[form](records, _chosen(records, commit, spec))
        output.emit(escape_log_commands(json.dumps(document, indent=1).encode()) + b"\n")
        return
    if commit:
        whole_id = _chosen(records, commit, spec)
        records = [record for record in records if record.commit == whole_id]
    output.write(
        exports.History(records=records, errors=history.errors),
        list,
        lambda: history_sheet(records),
    )


def _chosen(records: list[Record], start: str | None, spec: str) -> str:
    found = [record.commit for record in records if record.commit.startswith(start or "")]
    if not found:
        raise SizeguardError(f"{spec} has no record" + (f" of {start}" if start else ""))
    return start if start and start in found else found[-1]
