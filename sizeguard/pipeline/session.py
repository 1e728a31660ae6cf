"""`measure`, and the session through which both it and the commands measure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping, dimension_of
from sizeguard.errors import InputError
from sizeguard.inputs.extras import split_extras
from sizeguard.measuring.binary import Need, Options
from sizeguard.pipeline.scheduling import Build, Progress
from sizeguard.pipeline.snapshots import snapshots_of
from sizeguard.snapshot.documents import with_portable_messages
from sizeguard.snapshot.model import Artifact, By, Measurement, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.system.files import PathLike, as_paths
from sizeguard.system.workers import Workers

if TYPE_CHECKING:
    from sizeguard.measuring.debug.files import DebugFiles


def measure(
    paths: PathLike | Iterable[PathLike],
    *,
    by: By = "namespace",
    filter: str | None = None,
    whole: bool = False,
    symbols: bool = True,
    compile_units: bool = False,
    infer: bool = True,
    graph: bool = False,
    deflate: bool = False,
    debug_files: "PathLike | Iterable[PathLike] | DebugFiles" = (),
    mentions: bool = False,
    with_deps: bool = False,
    buckets: BucketRules | None = None,
    labels: Mapping[str, str] | None = None,
    measurements: Mapping[str, Measurement] | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    progress: Progress | None = None,
) -> Snapshot:
    """Measure binaries, archives, directories and saved snapshots.

    A folder of installed packages is one artifact, and with `whole` so is any other.

    `by` and `filter` shape each binary's `groups`. `symbols=False` reads only sizes, classes and
    dependencies, which is much quicker. With `jobs`, that many worker processes do the reading;
    without, this one does. `progress` is called with the work done and the work in all.

    With `infer=False`, code that has no name gets no inferred owner. `graph` keeps the references
    between symbols, which `why` and the advice on exports follow.
    `deflate` compresses what a zip holds, so that `advise` predicts download savings closely.

    `compile_units` reads them even when `by` does not need them, so that the snapshot can be
    grouped that way later. `debug_files`, such as the wheels before `shrink`, lend their names to
    the binaries of the same build; one that matches none raises InputError. To share them between
    calls, pass one `DebugFiles`, and call its `require_matches` on all the artifacts.

    `mentions` searches a wheel for the names of its exports and files, which advice then keeps.

    `with_deps` joins each wheel with all that installing it brings, from pip's indexes.

    Raises InputError for the first input that cannot be measured, unless `keep_going` is set,
    which lists them all in the snapshot's `errors`.
    """
    options = Options(
        whole=whole,
        symbols=symbols,
        infer=infer,
        graph=graph,
        deflate=deflate,
        compile_units=units_needed(by, compile_units),
        source_lines=lines_needed(by),
        mentions=mentions,
    )
    grouping = Grouping(by, filter, DEFAULT_BUCKETS if buckets is None else buckets)
    given = as_paths(paths)
    files = [split_extras(path)[0] for path in given] if with_deps else given
    build = Build(files, options, grouping, labels or {}, measurements or {})
    from sizeguard.measuring.debug.files import DebugFiles

    debug = debug_files if isinstance(debug_files, DebugFiles) else as_paths(debug_files)
    with Session(jobs, debug, keep_going, lambda: nullcontext(progress)) as session:
        (snapshot,) = session.measure(build)
    if with_deps:
        from sizeguard.pipeline.dependencies import Dependencies

        measuring = partial(measure_dependencies, build, jobs, lambda: nullcontext(progress))
        snapshot = Dependencies(measuring).added_to(snapshot, given)
        for problem in () if keep_going else snapshot.errors:
            raise InputError(problem.message, problem.hint)
    return with_portable_messages(snapshot, build.paths)


def measure_dependencies(
    like: Build,
    jobs: int | None,
    watching: Callable[[], AbstractContextManager[Progress | None]],
    wheels: Sequence[Path],
) -> Snapshot:
    """Other people's wheels need not have DWARF, and the user's debug files are not for them."""
    options = replace(like.options, compile_units=Need.NONE, source_lines=Need.NONE)
    with Session(jobs, (), True, watching) as session:
        return session.measure(Build(wheels, options, like.grouping, is_brief=like.is_brief))[0]


def units_needed(by: By, for_later: bool) -> Need:
    otherwise = Need.IF_READABLE if for_later else Need.NONE
    needs = {"required": Need.REQUIRED, "if present": Need.FOR_LIBRARIES, "none": otherwise}
    return needs[dimension_of(by).compile_units]


def lines_needed(by: By, otherwise: Need = Need.NONE) -> Need:
    return Need.REQUIRED if dimension_of(by).needs_lines else otherwise


class Session:
    """Measures builds, at once or in turns, with the same workers and debug files.

    A debug file has to match a binary of only one of them, and is refused at the end of the block
    if it matched none. `watching` gives the `progress` of each turn.
    """

    def __init__(
        self,
        jobs: int | None,
        debug_files: "Sequence[Path] | DebugFiles",
        keep_going: bool,
        watching: Callable[[], AbstractContextManager[Progress | None]],
    ) -> None:
        self._debug = _opened(debug_files, jobs) if debug_files else None
        self._needs_matches = self._debug is not debug_files  # shared ones are left to the caller
        self._workers, self._keep_going, self._watching = Workers(jobs or 0), keep_going, watching
        self.artifacts: list[Artifact] = []  # of all turns

    def __enter__(self) -> Self:
        self._workers.__enter__()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._workers.__exit__()
        if self._debug and self._needs_matches and not error:
            self._debug.require_matches(self.artifacts)

    def measure(self, *builds: Build) -> list[Snapshot]:
        debug = self._debug
        pairing = (
            {"debug_images": debug.images, "checksums": debug.needs_checksums} if debug else {}
        )
        named = [b._replace(options=replace(b.options, **pairing)) for b in builds]
        with self._watching() as progress:
            snapshots = snapshots_of(named, self._workers, progress, self._keep_going)
        for snapshot in snapshots:
            self.artifacts += snapshot.artifacts
            if snapshot.errors:  # a debug file's binary may be the one that was not read
                self._needs_matches = False
        return snapshots


def _opened(given: "Sequence[Path] | DebugFiles", jobs: int | None) -> "DebugFiles":
    from sizeguard.measuring.debug.files import DebugFiles  # with the readers of maps and PDBs

    return given if isinstance(given, DebugFiles) else DebugFiles(given, jobs)
