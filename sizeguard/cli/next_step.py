"""Add to a failed check what its next step needs: the cures, and the arguments of this run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.cures import cures_for
from sizeguard.budgets.checking.result import CheckResult, Finding, NextStep
from sizeguard.budgets.model import BudgetFile
from sizeguard.cli.baselines import Baselines
from sizeguard.cli.reading import Reading, locations_of
from sizeguard.snapshot.model import Snapshot
from sizeguard.system.files import shown
from sizeguard.system.portable_paths import is_portable, portable
from sizeguard.system.workers import Workers

_MOST_RECOMPRESSION = 0.08  # of a download


class Run(NamedTuple):
    """The arguments of a check that decide its verdict."""

    paths: Sequence[Path]
    budgets_path: Path | None
    only: Sequence[str]
    baselines: Baselines
    reading: Reading


def with_next_step(
    result: CheckResult,
    snapshot: Snapshot,
    base: Matched,
    budgets: BudgetFile,
    run: Run,
    is_shared: bool,
) -> CheckResult:
    """A result that `is_shared` may be saved or posted, and so holds no path of this machine."""
    shortened = []

    def spelled(value: Path | str) -> str:
        if isinstance(value, str):
            return shown(value)
        is_outside = not is_portable(value)
        if is_outside and is_shared:
            shortened.append(value)
        text = shown(value.as_posix()) if is_outside and not is_shared else portable(value)
        return f"./{text}" if text.startswith("-") else text

    paths = list(map(spelled, run.paths))
    options = [
        word
        for name, values in _options(run, budgets).items()
        for value in filter(None, values)
        for word in (name, spelled(value))
    ]
    options += ["--with-deps"] * run.reading.with_deps
    options += ["--whole"] * run.reading.whole
    broken = {finding.budget for finding in result.findings if finding.status == "fail"}
    snapshot = replace(snapshot, artifacts=list(map(wheel_alone, snapshot.artifacts)))
    on_disk = locations_of(snapshot, run.paths)
    cures = cures_for(result.findings, snapshot, base, budgets, on_disk)
    if not cures and (sampled := _with_recompression(snapshot, result.findings, on_disk)):
        cures = cures_for(result.findings, sampled, base, budgets, on_disk)
    step = NextStep(
        cures=cures,
        paths=paths,
        options=options,
        has_short_paths=bool(shortened),
        kept=[budget.name for budget in budgets.budgets if budget.keep and budget.name in broken],
    )
    return replace(result, next_step=step)


def _with_recompression(
    snapshot: Snapshot, findings: Sequence[Finding], on_disk: Mapping[str, str]
) -> Snapshot | None:
    """Sampling takes time, so it is done for one zip, and only if the gain could be enough."""
    overs = (
        (f.room_left, f.artifact)
        for f in findings
        if (f.rule, f.status, f.binary) == ("max.file_size", "fail", None) and f.artifact in on_disk
    )
    room, name = min(overs, default=(0, None))
    found = [a for a in snapshot.artifacts if a.name == name and a.kind in ("wheel", "zip")]
    if not found or -room > _MOST_RECOMPRESSION:
        return None
    from sizeguard.measuring.waste.recompressing import recompression_gain

    with Workers(0):  # which closes the zip
        gain = recompression_gain(Path(on_disk[found[0].name]))
    return replace(snapshot, artifacts=[replace(found[0], recompression_gain=gain)])


def _options(run: Run, budgets: BudgetFile) -> dict[str, Sequence[Path | str | None]]:
    reading, store = run.reading, run.baselines.store
    return {
        "--budgets": [run.budgets_path],
        "--only": run.only,
        "--base": [run.baselines.base],
        "--store": [Path(store) if store and not store.startswith("git:") else store],
        "--pair-with": run.baselines.pair_with,
        "--label": [f"{key}={value}" for key, value in reading.labels.items()],
        "--measurements": reading.measurements,
        "--debug-file": reading.debug_files if budgets.needs_symbols else (),
        "--platform": reading.platforms,
        "--python-version": [reading.python_version],
    }
