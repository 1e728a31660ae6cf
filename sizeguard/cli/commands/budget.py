"""`sizeguard budget`"""

import datetime
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import click
from msgspec.structs import replace

from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.findings import Checker, Judged
from sizeguard.budgets.checking.result import Finding, Reason, RuleKind, reason_of
from sizeguard.budgets.discovery import find_budgets, locate_budgets
from sizeguard.budgets.editing import adjusting, starting
from sizeguard.budgets.editing.document import BudgetText
from sizeguard.budgets.editing.proposal import UPLOAD_LIMIT, too_large_to_upload
from sizeguard.budgets.quantities import parse_percent
from sizeguard.ci.workflow_step import workflow_step
from sizeguard.cli import options
from sizeguard.cli.baselines import Baselines, baseline_options
from sizeguard.cli.output import show_problems, to_stdout, warn
from sizeguard.cli.overwriting import Written
from sizeguard.cli.published import is_published
from sizeguard.cli.reading import Reading
from sizeguard.errors import BudgetError, ContentError, InputError
from sizeguard.inputs.extras import split_extras
from sizeguard.measuring.binary import Options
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
      sizeguard budget accept dist/ --base pypi:mypackage --reason "DLPack support"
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
    artifacts = _complete(reading.measure(paths, Options(symbols=False))).artifacts
    new = starting.start(old, artifacts, margin)
    for wheel in too_large_to_upload(artifacts):
        warn(
            f"{wheel.name} gets no upload limit: its {exact(wheel.metrics.file_size)} bytes are "
            f"over PyPI's default of {exact(UPLOAD_LIMIT)}; if your project has a higher limit, "
            "add a budget for it with keep = true"
        )
    local = [split_extras(item)[0] for item in paths if not is_published(item)]
    step = workflow_step(local, path, artifacts)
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
    old, judged = _checked(budgets_path, paths, only, reading, Baselines())
    new, changes = adjusting.tighten(old, judged, margin)
    _conclude(old, new, [*map(_limit_line, changes), _tally(changes, "lowered", old)], dry_run)
    if any(item.finding.status == "fail" for item in judged):
        warn("this build breaks a rule that was there already; see sizeguard check")
    return 0


@budget.command()
@options.paths_argument
@click.option(
    "--reason", required=True, callback=_reason, help="Why the growth is right; kept in the file."
)
@options.budgets_option
@_only_option
@baseline_options
@_margin_option
@_dry_run_option
@options.reading_options
def accept(
    paths: tuple[Path, ...],
    reason: str,
    budgets_path: Path | None,
    only: tuple[str, ...],
    baselines: Baselines,
    margin: Fraction,
    dry_run: bool,
    reading: Reading,
) -> int:
    """Raise the broken limits, allow for this growth, and record when and why.

    Give the baseline that `check` is given. Accepted growth lapses once the baseline has it.

    \b
    Examples:
      sizeguard budget accept dist/ --base pypi:mypackage --reason "DLPack support"
      sizeguard budget accept dist/ --reason "New opset" --margin 0% --dry-run

    Exit status: 0 no failure is left, 1 some cannot be accepted, 2 could not measure.
    """
    old, judged = _checked(budgets_path, paths, only, reading, baselines)
    new, raised, grown = adjusting.accept(old, judged, margin, reason, datetime.date.today())
    lines = [*map(_limit_line, raised), *map(_growth_line, grown), _tally(raised, "raised", old)]
    if grown:
        lines[-1] += f", and growth accepted for {counted(len(grown), 'target')}"
    _conclude(old, new, lines, dry_run)
    settled = {(item.budget.name, item.rule.key) for item in raised}
    settled |= {(item.budget.name, item.rule.key) for item in grown}
    kept = {item.name for item in old.budgets.budgets if item.keep}
    findings = [item.finding for item in judged]
    left = {(f.budget, f.rule): f for f in findings if f.status == "fail"}
    left = {key: finding for key, finding in left.items() if key not in settled}
    for (name, rule), finding in left.items():
        _say(f"Cannot accept {name}  {rule}: {_obstacle(finding, name in kept)}")
    skipped = {(f.budget, f.rule) for f in findings if f.status == "skipped" and f.target}
    if skipped and not baselines.are_given:
        warn(f"{counted(len(skipped), 'growth limit')} not checked: pass --base or --store")
    return 1 if left else 0


def _obstacle(finding: Finding, kept: bool) -> str:
    kind = finding.kind
    if kind is RuleKind.STRIPPED:
        return "strip the binary, or remove the rule"
    if kind in (RuleKind.ALLOW, RuleKind.DENY):
        return "a list has no limit to raise; see sizeguard check for the names, and edit it"
    if kept:
        return "the budget says keep = true"
    if (reason := reason_of(finding)) is Reason.EXPORTS_ONLY:
        return f"{reason.note}; {reason.hint}"
    return "one of its targets lacks the figure"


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
    baselines: Baselines,
) -> tuple[BudgetText, list[Judged]]:
    path = locate_budgets(path)
    file = BudgetText(path, read_bytes(path))
    budgets = file.budgets.select(only)
    depth = Options(symbols=baselines.are_given or budgets.needs_symbols)
    snapshot, base = baselines.compare(reading, paths, depth)
    for text in base.warnings:
        warn(text)
    snapshot = _complete(replace(snapshot, errors=[*base.errors, *snapshot.errors]))
    checker = Checker(snapshot, base, budgets.buckets, baselines.pair_with)
    judged = [item for budget in budgets.budgets for item in checker.judged(budget)]
    findings = [item.finding for item in judged]
    if not any(finding.target for finding in findings):
        show_problems(check(snapshot, budgets).errors)
        raise BudgetError(f"nothing was written, as no budget of {path} matches the input")
    if unmatched := [f.budget for f in findings if f.kind is RuleKind.MATCH]:
        _say(f"Left alone, as nothing here matches: {', '.join(unmatched)}")
    unmeasured = [
        f
        for f in findings
        if f.status == "error" and f.kind is not RuleKind.MATCH and not f.candidates
    ]
    for text in dict.fromkeys(f"{f.budget}  {f.rule} not checked: {f.note}" for f in unmeasured):
        warn(text)
    return file, judged


def _limit_line(new: adjusting.NewLimit) -> str:
    move = f"{exact(new.rule.limit)} -> {exact(new.limit, new.unit)}"
    return f"{new.budget.name}  {new.rule.key}  {move}  (now {exact(new.largest, new.unit)})"


def _growth_line(new: adjusting.NewGrowth) -> str:
    record = new.record
    move = f"{exact(record.old)} -> {exact(record.new, new.unit)}"
    what = counted(len(record.names), "new name") if record.names else move
    return f"{new.budget.name}  {new.rule.key}  {what}  ({record.target})"


def _tally(changes: Sequence[adjusting.NewLimit], verb: str, file: BudgetText) -> str:
    return f"{counted(len(changes), 'limit') if changes else 'No limit'} {verb} in {file.path}"


def _conclude(old: BudgetText, new: BudgetText, lines: Iterable[str], dry_run: bool) -> None:
    if new.data != old.data and dry_run:
        _show_text(new.diff_from(old))
        return
    if new.data != old.data:
        _write(old, new)
    for line in lines:
        _say(line)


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
