"""`sizeguard steps`"""

from collections.abc import Sequence
from pathlib import Path

import click

import sizeguard
from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems
from sizeguard.cli.reading import Reading
from sizeguard.measuring.binary import Options
from sizeguard.output.views.steps import steps_sheet, steps_view
from sizeguard.snapshot.model import Snapshot
from sizeguard.system.files import shown
from sizeguard.system.portable_paths import distinct_names


@click.command()
@options.paths_argument
@click.option("--binary", metavar="GLOB", help="Count only these binaries.")
@options.reading_options
@options.output_options()
def steps(paths: tuple[Path, ...], binary: str | None, reading: Reading, output: Output) -> int:
    """Show a sequence of builds: the gain of each step, and in total.

    Each PATH is one step, named by its `stage` label, its wheel's version or its path. Give
    --measurements once for each step, in the same order.

    \b
    Examples:
      sizeguard steps plain/libproto.so hidden/libproto.so lto/libproto.so
      sizeguard steps v1.whl v2.whl --measurements v1.json --measurements v2.json
    """
    if len(paths) < 2:
        raise click.UsageError("give at least two builds")
    files = reading.measurements
    if files and len(files) != len(paths):
        raise click.UsageError(f"give --measurements once for each of the {len(paths)} builds")
    each = [reading._replace(measurements=files[n : n + 1]) for n in range(len(paths))]
    sizes = Options(symbols=False)
    with reading.session() as session:
        snapshots = session.measure(
            *(r.build([p], sizes) for r, p in zip(each, paths, strict=True))
        )
    if reading.with_deps:
        dependencies = reading.dependencies()
        last = dependencies.added_to(snapshots[-1], paths[-1:])
        earlier = zip(snapshots[:-1], paths, strict=False)
        snapshots = [*(dependencies.added_to(s, [p], last.artifacts) for s, p in earlier), last]
    result = sizeguard.steps(
        dict(zip(_names(paths, snapshots), snapshots, strict=True)), binary=binary
    )
    if len(result.steps) > 1:
        output.write(result, lambda: steps_view(result), lambda: steps_sheet(result))
    show_problems(result.errors)
    return 2 if result.errors else 0


def _names(paths: Sequence[Path], snapshots: Sequence[Snapshot]) -> list[str]:
    """The first kind of name that tells all the builds apart."""
    firsts = [snapshot.artifacts[0] if snapshot.artifacts else None for snapshot in snapshots]
    for names in (
        [artifact.labels.get("stage", "") if artifact else "" for artifact in firsts],
        [artifact.wheel.version if artifact and artifact.wheel else "" for artifact in firsts],
        [shown(path.name) for path in paths],
        [shown(path.parent.name) for path in paths],
        distinct_names(paths),
    ):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"{number}: {shown(path.name)}" for number, path in enumerate(paths, 1)]
