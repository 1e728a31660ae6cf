"""`sizeguard budget`"""

import datetime
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import click

from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.result import CheckResult, RuleKind, rule_kind
from sizeguard.budgets.discovery import find_budgets, locate_budgets
from sizeguard.budgets.editing import adjusting, starting
from sizeguard.budgets.editing.document import BudgetText
from sizeguard.budgets.editing.proposal import UPLOAD_LIMIT, too_large_to_upload
from sizeguard.budgets.quantities import parse_percent
from sizeguard.ci.workflow_step import workflow_step
from sizeguard.cli import options
from sizeguard.cli.output import show_problems, to_stdout, warn
from sizeguard.cli.overwriting import Written
from sizeguard.cli.reading import Reading, is_published
from sizeguard.errors import BudgetError, ContentError, InputError
from sizeguard.output.render.inert import log_safe, printable
from sizeguard.snapshot.model import Snapshot
from sizeguard.system.files import shown, write_atomically
from sizeguard.system.text import read_bytes
from sizeguard.system.wording import counted, exact


def _margin(_context: click.Context, _option: click.Parameter, text: str) -> Fraction:
    try:
        return parse_percent(text)
    except ContentError as error:
        raise click.BadParameter(f"{text!r} {error.message}; write it as 5%") from None


def _reason(_context: click.Context, _option: click.Parameter, text: str) -> str:
    reason = " ".join(shown(text).split())
    if not any(character.isprintable() for character in reason.replace(" ", "")):
        raise click.BadParameter("it is blank; say what the extra bytes are for")
    return reason


_margin_option = click.option(
    "--margin",
    default="5%",
    show_default=True,
    metavar="PERCENT",
    callback=_margin,
    help="Room to leave above today's figures.",
)
_only_option = click.option(
    "--only", multiple=True, metavar="GLOB", help="Only budgets with this name. May be repeated."
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change; write nothing.")


@click.group()
def budget() -> None:
    """Write a budget file, and keep its limits current.

    \b
    Examples:
      sizeguard budget init dist/
      sizeguard budget tighten dist/
      sizeguard budget accept dist/ --reason "DLPack support"
    """


@budget.command()
@options.paths_argument
@click.option(
    "--budgets",
    "budgets_path",
    type=Written("budgets"),
    help="The file to write; a pyproject.toml is added to.  [default: budgets.toml]",
)
@_margin_option
@click.option("--force", is_flag=True, help="Replace the budgets that the file has.")
@_dry_run_option
@options.reading_options
def init(
    paths: tuple[Path, ...],
    budgets_path: Path | None,
    margin: Fraction,
    force: bool,
    dry_run: bool,
    reading: Reading,
) -> int:
    """Write a short, passing budget file from today's artifacts, and print the CI step.

    \b
    Examples:
      sizeguard budget init dist/
      sizeguard budget init dist/ --margin 10% --dry-run
      sizeguard budget init dist/ --budgets pyproject.toml
    """
    # A new budgets.toml would hide the budgets of a pyproject.toml beside it.
    found = find_budgets()
    path = budgets_path or (found if found and found.parent == Path() else Path("budgets.toml"))
    old = BudgetText(path, read_bytes(path) if path.exists() else b"")
    if not force and starting.would_overwrite(old):
        raise BudgetError(
            f"{path} already {'has budgets' if path.name == 'pyproject.toml' else 'exists'}",
            "use `budget tighten` or `budget accept`, or replace its budgets with --force",
        )
    artifacts = _complete(reading.measure(paths, symbols=False)).artifacts
    new = starting.start(old, artifacts, margin)
    for wheel in too_large_to_upload(artifacts):
        warn(
            f"{wheel.name} gets no upload limit: its {exact(wheel.metrics.file_size)} bytes are "
            f"over PyPI's default of {exact(UPLOAD_LIMIT)}; if your project has a higher limit, "
            "add a budget for it with keep = true"
        )
    step = workflow_step([item for item in paths if not is_published(item)], path, artifacts)
    if dry_run:
        _show_text(new.diff_from(old) if old.data else new.text.removesuffix("\n").split("\n"))
        for line in ("", *step):
            print(log_safe(printable(line)), file=sys.stderr)
    else:
        _write(old, new)
        _say(f"Wrote {counted(len(new.budgets.budgets), 'budget')} to {path}")
        _show_text(("", *step))
    return 0


@budget.command()
@options.paths_argument
@options.budgets_option
@_only_option
@_margin_option
@_dry_run_option
@options.reading_options
def tighten(
    paths: tuple[Path, ...],
    budgets_path: Path | None,
    only: tuple[str, ...],
    margin: Fraction,
    dry_run: bool,
    reading: Reading,
) -> int:
    """Lower limits to today's sizes plus the margin. Never raises one.

    \b
    Examples:
      sizeguard budget tighten dist/
      sizeguard budget tighten dist/ --only 'linux-*' --margin 2% --dry-run
    """
    old, result = _checked(budgets_path, paths, only, reading)
    new, changes = adjusting.tighten(old, result, margin)
    _conclude(old, new, changes, "lowered", dry_run)
    if result.status != "pass" and any(item.status == "fail" for item in result.findings):
        warn("this build breaks a rule that was there already; see sizeguard check")
    return 0


@budget.command()
@options.paths_argument
@click.option(
    "--reason", required=True, callback=_reason, help="Why the growth is right; kept in the file."
)
@options.budgets_option
@_only_option
@click.option(
    "--base", type=options.ANY_PATH, metavar="OLD", help="To report broken growth limits too."
)
@_margin_option
@_dry_run_option
@options.reading_options
def accept(
    paths: tuple[Path, ...],
    reason: str,
    budgets_path: Path | None,
    only: tuple[str, ...],
    base: Path | None,
    margin: Fraction,
    dry_run: bool,
    reading: Reading,
) -> int:
    """Raise the broken limits, and record when and why.

    \b
    Examples:
      sizeguard budget accept dist/ --reason "DLPack support"
      sizeguard budget accept dist/ --reason "New opset" --margin 0% --dry-run

    Exit status: 0 no failure is left, 1 some cannot be accepted, 2 could not measure.
    """
    old, result = _checked(budgets_path, paths, only, reading, base)
    new, changes = adjusting.accept(old, result, margin, reason, datetime.date.today())
    _conclude(old, new, changes, "raised", dry_run)
    failed = dict.fromkeys((f.budget, f.rule) for f in result.findings if f.status == "fail")
    raised = {(item.budget.name, item.rule.key) for item in changes}
    kept = {item.name for item in old.budgets.budgets if item.keep}
    left = [failure for failure in failed if failure not in raised]
    for name, rule in left:
        _say(f"Cannot accept {name}  {rule}: {_obstacle(rule_kind(rule), name in kept)}")
    skipped = {(f.budget, f.rule) for f in result.findings if f.status == "skipped" and f.target}
    if skipped and not base:
        warn(f"{counted(len(skipped), 'growth limit')} not checked: pass --base")
    return 1 if left else 0


def _obstacle(kind: RuleKind | None, kept: bool) -> str:
    if kind is RuleKind.STRIPPED:
        return "strip the binary, or remove the rule"
    if kind in (RuleKind.GROWTH, RuleKind.NO_NEW):
        return "it counts from the baseline, and passes once this build is the baseline"
    if kind is not RuleKind.MAX:
        return "a list has no limit to raise; see sizeguard check for the names, and edit it"
    return "the budget says keep = true" if kept else "one of its targets lacks the figure"


def _complete(snapshot: Snapshot) -> Snapshot:
    show_problems(snapshot.errors)
    if snapshot.errors:
        raise InputError("nothing was written, as not every input could be measured")
    if not snapshot.artifacts:
        raise InputError("nothing was written, as the input holds no artifacts")
    return snapshot


def _checked(
    path: Path | None,
    paths: Sequence[Path],
    only: Sequence[str],
    reading: Reading,
    base: Path | None = None,
) -> tuple[BudgetText, CheckResult]:
    path = locate_budgets(path)
    file = BudgetText(path, read_bytes(path))
    budgets = file.budgets
    symbols = budgets.select(only).needs_symbols
    if base:
        pair = reading.measure_pair(base, paths)
        old, snapshot = pair.old and _complete(pair.old), _complete(pair.new)
    else:
        old = None
        snapshot = _complete(reading.measure(paths, symbols=symbols))
    result = check(snapshot, budgets, only=only, base=old)
    if not any(finding.target for finding in result.findings):
        show_problems(result.errors)
        raise BudgetError(f"nothing was written, as no budget of {path} matches the input")
    if unmatched := [
        item.budget for item in result.findings if rule_kind(item.rule) is RuleKind.MATCH
    ]:
        _say(f"Left alone, as nothing here matches: {', '.join(unmatched)}")
    unmeasured = [
        f
        for f in result.findings
        if f.status == "error" and rule_kind(f.rule) is not RuleKind.MATCH
    ]
    for text in dict.fromkeys(f"{f.budget}  {f.rule} not checked: {f.note}" for f in unmeasured):
        warn(text)
    return file, result


def _conclude(
    old: BudgetText,
    new: BudgetText,
    changes: Sequence[adjusting.NewLimit],
    verb: str,
    dry_run: bool,
) -> None:
    if changes and dry_run:
        _show_text(new.diff_from(old))
        return
    if changes:
        _write(old, new)
    for owner, rule, largest, unit, limit, *_ in changes:
        move = f"{exact(rule.limit)} -> {exact(limit, unit)}"
        _say(f"{owner.name}  {rule.key}  {move}  (now {exact(largest, unit)})")
    _say(f"{counted(len(changes), 'limit') if changes else 'No limit'} {verb} in {old.path}")


def _write(old: BudgetText, new: BudgetText) -> None:
    # Measuring can take long enough for someone to save the file meanwhile.
    if old.path.exists() and read_bytes(old.path) != old.data:
        raise BudgetError(f"{old.path} changed while measuring", "run the command again")
    write_atomically(new.path, new.data)


def _show_text(lines: Iterable[str]) -> None:
    for line in lines:
        _emit("\t".join(map(printable, line.split("\t"))))


def _say(line: str) -> None:
    _emit(printable(line))


def _emit(line: str) -> None:
    to_stdout(f"{log_safe(line)}\n".encode(sys.stdout.encoding, "backslashreplace"))
