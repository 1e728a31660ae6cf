"""Measure as the user's options say."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sizeguard.cli.output import note, progress_bar, warn
from sizeguard.cli.published import downloading, is_published, nothing_before
from sizeguard.inputs.extras import split_extras
from sizeguard.snapshot.model import Measurement, Snapshot
from sizeguard.system.files import shown

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.dimensions import Grouping
    from sizeguard.budgets.model import BudgetFile
    from sizeguard.measuring.binary import Options
    from sizeguard.pipeline.dependencies import Dependencies
    from sizeguard.pipeline.published import Published, Release
    from sizeguard.pipeline.scheduling import Build
    from sizeguard.pipeline.session import Session
    from sizeguard.symbols.buckets import BucketRules


class Pair(NamedTuple):
    old: Snapshot | None  # None if the project has no earlier release
    new: Snapshot
    old_name: str
    releases: "list[list[Release]] | None" = None  # for each new artifact, if `old` is published


class Reading(NamedTuple):
    """The options that say what to read and how."""

    jobs: int
    labels: Mapping[str, str] = {}
    measurements: tuple[Path, ...] = ()
    debug_files: tuple[Path, ...] = ()
    no_infer: bool = False
    whole: bool = False
    platforms: tuple[str, ...] = ()
    python_version: str | None = None
    with_deps: bool = False

    @contextmanager
    def session(self) -> Iterator["Session"]:
        """Inputs that cannot be measured are listed in each snapshot's `errors`."""
        from sizeguard.pipeline.session import Session

        watching = partial(progress_bar, "Measuring")
        with Session(self.jobs, self.debug_files, keep_going=True, watching=watching) as session:
            yield session
            binaries = [binary for artifact in session.artifacts for binary in artifact.binaries]
            faults = [(b.path, text) for b in binaries for text in (b.gpu_fault, *b.notes) if text]
            for path, text in dict.fromkeys(faults):
                warn(f"in {path}, {text}")

    def build(self, paths: Sequence[Path], options: "Options") -> "Build":
        from sizeguard.pipeline.scheduling import Build

        options = replace(options, infer=not self.no_infer, whole=self.whole)
        return Build(self.on_disk(paths), options, labels=self.labels, measurements=self._figures())

    def measure(
        self,
        paths: Sequence[Path],
        options: "Options",
        grouping: "Grouping | None" = None,
        is_brief: bool = False,
        explains_deps: bool = True,
    ) -> Snapshot:
        """Unless it `explains_deps`, only the sizes of a wheel's dependencies are read."""
        with self.session() as session:
            build = self.build(paths, options)._replace(grouping=grouping, is_brief=is_brief)
            (snapshot,) = session.measure(build)
        if not self.with_deps:
            return snapshot
        return self.dependencies(build if explains_deps else None).added_to(snapshot, paths)

    def dependencies(self, like: "Build | None" = None) -> "Dependencies":
        """They are read `like` that build, or else only for their sizes."""
        from sizeguard.measuring.binary import Options
        from sizeguard.pipeline.dependencies import Dependencies
        from sizeguard.pipeline.scheduling import Build
        from sizeguard.pipeline.session import measure_dependencies

        watching = partial(progress_bar, "Measuring dependencies")
        build = like or Build((), Options(symbols=False))
        measure = partial(measure_dependencies, build, self.jobs, watching)
        return Dependencies(measure, self.platforms, self.python_version, downloading, cache(note))

    def measure_pair(self, old: Path, new: Sequence[Path], options: "Options") -> Pair:
        """Labels, measurements and the graph are only for the new build.

        A published side is chosen to suit the other, so that one is measured first. Wheels come
        without their dependencies.
        """
        plain, bare = self._replace(labels={}, measurements=()), replace(options, graph=False)
        with self.session() as session:
            if not any(map(is_published, (old, *new))):
                before, after = session.measure(plain.build([old], bare), self.build(new, options))
                return Pair(before, after, shown(old.as_posix()))
            if not is_published(old):
                (before,) = session.measure(plain.build([old], bare))
                (after,) = session.measure(self.build(self.on_disk(new, beside=before), options))
                return Pair(before, after, shown(old.as_posix()))
            project = self.published(old)  # a misspelt one is refused before any long work
            of_new: list[str] = []
            (after,) = session.measure(self.build(self.on_disk(new, say=of_new.append), options))
            if not after.artifacts:
                return Pair(None, after, "")
            taken = project.beside(after.artifacts, built_here=not of_new)
            for line in (*taken.notes, *of_new):
                note(line)
            earlier = session.measure(plain.build(taken.paths, bare))[0] if taken.paths else None
            return Pair(earlier, after, taken.name, taken.wheels)

    def on_disk(
        self,
        paths: Sequence[Path],
        beside: Snapshot | None = None,
        say: Callable[[str], None] = note,
    ) -> list[Path]:
        """With the wheels that each `pypi:` argument stands for in its place."""
        found = []
        for path, _ in map(split_extras, paths):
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
        from sizeguard.pipeline.published import Published

        return Published(split_extras(path)[0], self.platforms, self.python_version, downloading)

    def _figures(self) -> dict[str, Measurement]:
        if not self.measurements:
            return {}
        from sizeguard.snapshot.measurements import merge_measurements

        return merge_measurements(self.measurements)


def locations_of(snapshot: Snapshot, paths: Sequence[Path]) -> dict[str, str]:
    """Each artifact's whole path. Its name lacks the folders that the user typed."""
    paths = [split_extras(path)[0] for path in paths]
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
    locations = {}
    for name in (artifact.name for artifact in snapshot.artifacts):
        found = [folder / name for folder in folders if os.path.isfile(folder / name)]
        found += [p for p in paths if p.is_dir() and os.path.basename(os.path.abspath(p)) == name]
        if len(found) == 1:
            locations[name] = Path(os.path.abspath(found[0])).as_posix()
    return locations


def budgets_if_any(path: Path | None) -> "BudgetFile | None":
    """For commands that take only settings from the budget file, and work without one."""
    from sizeguard.budgets.discovery import find_budgets, load_budgets

    path = path or find_budgets()
    return load_budgets(path) if path else None


def buckets_of(budgets: "BudgetFile | None") -> "BucketRules":
    from sizeguard.symbols.buckets import DEFAULT_BUCKETS

    return budgets.buckets if budgets else DEFAULT_BUCKETS
