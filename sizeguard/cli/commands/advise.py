"""`sizeguard advise`"""

import os
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sizeguard.analysis.advice import advising
from sizeguard.analysis.advice.result import AdviceResult
from sizeguard.analysis.advice.rules.exports import export_lists
from sizeguard.ci.actions import in_actions
from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems, warn
from sizeguard.cli.overwriting import Written, require_harmless
from sizeguard.cli.published import is_published
from sizeguard.cli.reading import Reading, budgets_if_any
from sizeguard.measuring.binary import Options
from sizeguard.output.views.advice import advice_sheet, advice_view
from sizeguard.snapshot.model import Snapshot
from sizeguard.system.files import shown, write_atomically
from sizeguard.system.portable_paths import is_portable, portable

if TYPE_CHECKING:
    from sizeguard.budgets.model import BudgetFile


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
    result = advice_on(snapshot, budgets, paths, reading, output)
    if snapshot.artifacts:
        output.write(result, lambda: advice_view(result, top), lambda: advice_sheet(result))
    show_problems(result.errors)
    if result.errors:
        return 2  # and no lists: what a missing user imports would be left out of them
    if write_exports:
        _write_lists(result, write_exports)
    return 0


def advice_on(
    snapshot: Snapshot,
    budgets: "BudgetFile | None",
    paths: Sequence[Path],
    reading: Reading,
    output: Output,
) -> AdviceResult:
    on_disk = _locations(snapshot, paths, output.is_saved or in_actions())
    return advising.advise(
        snapshot,
        ignore=budgets.ignored_advice if budgets else (),
        ignore_paths=budgets.ignored_advice_paths if budgets else None,
        locations={**_releases(snapshot, paths, reading), **on_disk},
    )


def _releases(
    snapshot: Snapshot, paths: Sequence[Path], reading: Reading
) -> dict[str, tuple[str, ...]]:
    """A downloaded wheel is no file here, so these are the arguments that bring it again."""
    projects = [reading.published(path).project for path in paths if is_published(path)]
    choice = [word for platform in reading.platforms for word in ("--platform", platform)]
    choice += ["--python-version", reading.python_version] if reading.python_version else []
    return {
        artifact.name: (f"pypi:{project}=={artifact.wheel.version}", *choice)
        for project in projects
        for artifact in snapshot.artifacts
        if artifact.wheel and artifact.wheel.distribution == project
    }


def _locations(snapshot: Snapshot, paths: Sequence[Path], is_shared: bool) -> dict[str, str]:
    """The way to each artifact from here. What may be posted holds no path of this machine."""
    locations = {}
    # A name has only as many folders as tell it from the others.
    folders = dict.fromkeys(folder for path in paths for folder in (path, *path.parents))
    given = set(paths)
    for name in (artifact.name for artifact in snapshot.artifacts):
        files = (folder / name for folder in folders)
        ours = (file for file in files if not given.isdisjoint((file, *file.parents)))
        whole = (path for path in paths if os.path.basename(os.path.abspath(path)) == name)
        if file := next(chain(filter(os.path.isfile, ours), filter(os.path.isdir, whole)), None):
            if is_portable(file):
                locations[name] = portable(file)
            elif not is_shared:
                locations[name] = shown(file.as_posix())
    return locations


def _write_lists(result: AdviceResult, folder: Path) -> None:
    lists = export_lists(result.findings)
    require_harmless(folder / name for name in lists)
    for name, text in lists.items():
        write_atomically(folder / name, text.encode())
        print(f"wrote {folder / name}", file=sys.stderr)
    if not lists:
        warn("no export list was written: no library has both a user here and exports to spare")
