"""Measure as the user's options say."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from msgspec.structs import replace

from sizeguard.cli.output import note, progress_bar, warn
from sizeguard.errors import InputError
from sizeguard.snapshot.model import Measurement, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.system.files import shown

if TYPE_CHECKING:
    from sizeguard.budgets import BudgetFile
    from sizeguard.measuring.run.published import Published, Release
    from sizeguard.system.workers import Workers


class Pair(NamedTuple):
    old: Snapshot | None  # None if the project has no earlier release
    new: Snapshot
    old_name: str
    releases: "list[list[Release]] | None" = None  # for each new artifact, if `old` is published


class Reading(NamedTuple):
    """The options that say what to read and how."""

    labels: dict[str, str]
    measurements: tuple[Path, ...]
    jobs: int
    debug_files: tuple[Path, ...]
    no_infer: bool = False
    platforms: tuple[str, ...] = ()
    python_version: str | None = None

    def measure(self, paths: Sequence[Path], **how: Any) -> Snapshot:
        """Inputs that cannot be measured are listed in the snapshot's `errors`."""
        return measure_builds([(self, paths)], **how)[0]

    @contextmanager
    def sizes_first(
        self, paths: Sequence[Path]
    ) -> Iterator[tuple[Snapshot, Callable[[], Snapshot]]]:
        """A snapshot without symbols, and a way to one with them that unpacks nothing again."""
        from sizeguard.system.workers import Workers

        side = _Side(self, self.on_disk(paths))

        def measured(symbols: bool) -> Snapshot:
            with _measuring(self, {"symbols": symbols}, workers) as measure:
                return measure(side._replace(keep=not symbols))[0]

        with Workers(self.jobs) as workers:
            yield measured(False), lambda: measured(True)

    def measure_pair(self, old: Path, new: Sequence[Path], graph: bool = False, **how: Any) -> Pair:
        """Labels, measurements and `graph` are only for the new build.

        A published side is chosen to suit the other, so that one is measured first.
        """
        plain = self._replace(labels={}, measurements=())
        with _measuring(self, how) as measure:
            if not any(map(is_published, (old, *new))):
                before, after = measure(_Side(plain, [old]), _Side(self, list(new), graph))
                return Pair(before, after, shown(old.as_posix()))
            if not is_published(old):
                (before,) = measure(_Side(plain, [old]))
                (after,) = measure(_Side(self, self.on_disk(new, beside=before), graph))
                return Pair(before, after, shown(old.as_posix()))
            project = self.published(old)  # a misspelt one is refused before any long work
            of_new: list[str] = []
            (after,) = measure(_Side(self, self.on_disk(new, say=of_new.append), graph))
            if not after.artifacts:
                return Pair(None, after, "")
            taken = project.beside(after.artifacts, built_here=not of_new)
            for line in (*taken.notes, *of_new):
                note(line)
            earlier = measure(_Side(plain, taken.paths))[0] if taken.paths else None
            return Pair(earlier, after, taken.name, taken.wheels)

    def on_disk(
        self,
        paths: Sequence[Path],
        beside: Snapshot | None = None,
        say: Callable[[str], None] = note,
    ) -> list[Path]:
        """With the wheels that each `pypi:` argument stands for in its place."""
        found = []
        for path in paths:
            if not is_published(path):
                found.append(path)
                continue
            project = self.published(path)
            others = beside.artifacts if beside else []
            taken = project.beside(others) if others else project.alone()
            for line in taken.notes:
                say(line)
            found += taken.paths or nothing_before(path)
        return found

    def published(self, path: Path) -> "Published":
        from sizeguard.measuring.run.published import Published

        return Published(path, self.platforms, self.python_version, _downloading)

    def figures(self) -> dict[str, Measurement]:
        if not self.measurements:
            return {}
        from sizeguard.snapshot.measurements import merge_measurements

        return merge_measurements(self.measurements)


class _Side(NamedTuple):
    reading: Reading
    paths: list[Path]
    graph: bool = False
    keep: bool = False


def is_published(path: Path) -> bool:
    """A file with such a name stays a file."""
    return str(path).startswith("pypi:") and not os.path.lexists(path)


def _downloading(name: str) -> AbstractContextManager[Callable[[int, int], None]]:
    if not sys.stderr.isatty():  # a log gets no bar, and would be silent meanwhile
        note(f"downloading {name}")
    return progress_bar(f"Downloading {name}")


def nothing_before(path: Path) -> NoReturn:
    hint = "name the release, as in pypi:NAME==VERSION, or another --platform"
    raise InputError(f"{shown(path)} has no earlier wheel to compare with", hint)


def measure_builds(builds: Sequence[tuple[Reading, Sequence[Path]]], **how: Any) -> list[Snapshot]:
    """`how` holds fields of `Options`."""
    graph = how.pop("graph", False)
    with _measuring(builds[-1][0], how) as measure:
        return measure(
            *(_Side(reading, reading.on_disk(paths), graph) for reading, paths in builds)
        )


@contextmanager
def _measuring(
    shared: Reading, how: dict[str, Any], lasting: "Workers | None" = None
) -> Iterator[Callable[..., list[Snapshot]]]:
    """The builds share their debug files, each of which has to match only one of them."""
    from sizeguard.measuring.binary import Options
    from sizeguard.measuring.debug.files import DebugFiles
    from sizeguard.measuring.run.pipeline import described, run_stages
    from sizeguard.measuring.run.scheduling import Build
    from sizeguard.system.workers import Workers

    debug_files = DebugFiles(shared.debug_files, shared.jobs)
    options = Options(debug_images=debug_files.images, infer=not shared.no_infer, **how)
    snapshots: list[Snapshot] = []

    def measure(*sides: _Side) -> list[Snapshot]:
        figures = [side.reading.figures() for side in sides]
        builds = [Build(s.paths, replace(options, graph=s.graph), s.keep) for s in sides]
        pool = nullcontext(lasting) if lasting else Workers(shared.jobs)
        with pool as workers, progress_bar("Measuring") as progress:
            found = run_stages(builds, workers, progress, keep_going=True)
        snapshots.extend(found)
        return list(map(described, found, (side.reading.labels for side in sides), figures))

    yield measure
    artifacts = [artifact for snapshot in snapshots for artifact in snapshot.artifacts]
    for binary in (binary for artifact in artifacts for binary in artifact.binaries):
        for text in filter(None, (binary.gpu_fault, *binary.notes)):
            warn(f"in {binary.path}, {text}")
    if not any(snapshot.errors for snapshot in snapshots):
        debug_files.require_matches(artifacts)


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
