"""Measure as the user's options say."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from sizeguard.cli.output import progress_bar, warn
from sizeguard.snapshot.model import Measurement, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules

if TYPE_CHECKING:
    from sizeguard.budgets import BudgetFile


class Reading(NamedTuple):
    """The user's --label, --measurements, --jobs, --debug-file and --no-infer."""

    labels: dict[str, str]
    measurements: tuple[Path, ...]
    jobs: int
    debug_files: tuple[Path, ...]
    no_infer: bool = False

    def measure(self, paths: Sequence[Path], **how: Any) -> Snapshot:
        """Inputs that cannot be measured are listed in the snapshot's `errors`."""
        return measure_builds([(self, paths)], **how)[0]

    def measure_pair(self, old: Path, new: Sequence[Path], **how: Any) -> list[Snapshot]:
        """Labels, measurements and `graph` are only for the new build."""
        return measure_builds(
            [(self._replace(labels={}, measurements=()), [old]), (self, new)], **how
        )

    def figures(self) -> dict[str, Measurement]:
        if not self.measurements:
            return {}
        from sizeguard.snapshot.measurements import merge_measurements

        return merge_measurements(self.measurements)


def measure_builds(builds: Sequence[tuple[Reading, Sequence[Path]]], **how: Any) -> list[Snapshot]:
    """The builds share their debug files, each of which has to match only one of them.

    `how` holds fields of `Options`.
    """
    from sizeguard.measuring.debug_files import DebugFiles
    from sizeguard.measuring.images import Options
    from sizeguard.measuring.pipeline import described, run_stages

    debug_files = DebugFiles(builds[-1][0].debug_files, builds[-1][0].jobs)
    options = Options(debug_images=debug_files.images, infer=not builds[-1][0].no_infer, **how)
    snapshots = []
    for number, (reading, paths) in enumerate(builds, 1):
        figures = reading.figures()
        asked = replace(options, graph=options.graph and number == len(builds))
        with progress_bar("Measuring") as progress:
            snapshot = run_stages(list(paths), asked, reading.jobs, progress, keep_going=True)
        snapshots.append(described(snapshot, reading.labels, figures))
    for binary in (b for s in snapshots for artifact in s.artifacts for b in artifact.binaries):
        for note in filter(None, (binary.gpu_fault, *binary.notes)):
            warn(f"in {binary.path}, {note}")
    if not any(snapshot.errors for snapshot in snapshots):
        debug_files.require_matches(a for snapshot in snapshots for a in snapshot.artifacts)
    return snapshots


def locations_of(snapshot: Snapshot, paths: Sequence[Path]) -> dict[str, str]:
    """Each artifact's whole path. Its name lacks the folders that the user typed."""
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
    locations = {}
    for name in (artifact.name for artifact in snapshot.artifacts):
        found = [folder / name for folder in folders if os.path.isfile(folder / name)]
        if len(found) == 1:
            locations[name] = Path(os.path.abspath(found[0])).as_posix()
    return locations


def budgets_if_any(path: Path | None) -> "BudgetFile | None":
    """For commands that take only settings from the budget file, and work without one."""
    from sizeguard.budgets import find_budgets, load_budgets

    path = path or find_budgets()
    return load_budgets(path) if path else None


def buckets_of(budgets: "BudgetFile | None") -> BucketRules:
    return budgets.buckets if budgets else DEFAULT_BUCKETS
