"""`shrink`: take the inputs through the workers, in rounds that bound the scratch space."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from sizeguard.errors import SizeguardError
from sizeguard.inputs.folders import listing
from sizeguard.inputs.zips import kept_open
from sizeguard.shrinking.archive import Archive
from sizeguard.shrinking.choosing import Choices
from sizeguard.shrinking.folder import Folder, drafting
from sizeguard.shrinking.members import with_room
from sizeguard.shrinking.result import Gains, LeftAlone, ShrinkResult, Shrunk, Stripped
from sizeguard.shrinking.stripping import NOT_STRIPPED, strip
from sizeguard.shrinking.stripping.rewriting import UnsafeError
from sizeguard.shrinking.targets import Job, plan
from sizeguard.snapshot.documents import with_portable_messages
from sizeguard.snapshot.model import Problem
from sizeguard.system.files import PathLike, as_paths, mapped, replacing, scratch_folder, shown
from sizeguard.system.limits import is_taken_for_a_bomb
from sizeguard.system.workers import Task, Workers, attempt

Result = TypeVar("Result")
_ROUND_BYTES = 1 << 30  # unpacked; a larger wheel has a round to itself
_UNPACKING, _SURVEYING = 0.1, 0.3  # their shares of the time


def shrink(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    whole: bool = False,
    ignore_paths: Mapping[str, Collection[str]] | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> ShrinkResult:
    """Write smaller wheels, zips, binaries and installed folders of the same names into `output`.

    `drop` holds globs and rule ids of files to leave out, and `keep` globs of files that are
    neither stripped nor dropped. `ignore_paths` is as for `advise`. `whole`, `jobs`, `keep_going`
    and `progress` are as for `measure`. Each copy is written whole or not at all.
    """
    given = as_paths(paths)
    patterns = ([texts] if isinstance(texts, str) else list(texts) for texts in (drop, keep))
    choices = Choices(next(patterns), next(patterns), ignore_paths or {})
    planned = plan(given, Path(output), whole)
    with scratch_folder() as scratch, Workers(jobs or 0) as workers:
        run = _Run(workers, choices, Path(scratch), keep_going, progress)
        for error in planned.errors:
            run.fail(error)
        done = run.all(planned.jobs)
    warnings = planned.warnings + [
        f"PyPI refuses {item.name}, which unpacks to over 50 times its size"
        for item in done
        if item.name.endswith(".whl")
        and is_taken_for_a_bomb(item.new_size, item.new_installed_size)
    ]
    unused = (item for item in choices.drop if item not in choices.used and not run.errors)
    warnings += [f"--drop {shown(item)} matches no file that may go" for item in unused]
    unused = (item for item in choices.unmatched_keep if not run.errors)
    warnings += [f"--keep {shown(item)} matches no file" for item in unused]
    result = ShrinkResult(artifacts=done, warnings=warnings, errors=run.errors)
    return with_portable_messages(result, [*given, Path(output)])


class _Run:
    def __init__(
        self,
        workers: Workers,
        choices: Choices,
        scratch: Path,
        keep_going: bool,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self._workers, self._choices, self._scratch = workers, choices, scratch
        self._keep_going, self._progress = keep_going, progress
        self._weights: dict[Job, int] = {}
        self._done = 0.0
        self.errors: list[Problem] = []

    def fail(self, error: SizeguardError) -> None:
        if not self._keep_going:
            raise error
        self.errors.append(Problem(error.message, error.hint))

    def all(self, jobs: list[Job]) -> list[Shrunk]:
        self._weights = self._each(jobs, _unpacked_size)
        zips = [job for job in self._weights if job.source.kind == "zip"]
        folders = [job for job in self._weights if job.source.kind == "directory"]
        binaries = (job for job in self._weights if job.source.kind not in ("zip", "directory"))
        done = self._each(binaries, self._binary) | self._each(folders, self._folder)
        for some in self._rounds(zips):
            done |= self._archives(some)
        return [done[job] for job in jobs if job in done]

    def _each(self, jobs: Iterable[Job], step: Callable[[Job], Result]) -> dict[Job, Result]:
        """Those for which the step fails are left out."""
        results = {}
        for job in jobs:
            outcome = attempt(shown(job.source.path), partial(step, job))
            if isinstance(outcome, SizeguardError):
                self.fail(outcome)
            else:
                results[job] = outcome
        return results

    def _rounds(self, jobs: list[Job]) -> Iterator[list[Job]]:
        some: list[Job] = []
        for job in jobs:
            if some and sum(self._weights[item] for item in (*some, job)) > _ROUND_BYTES:
                yield some
                some = []
            some.append(job)
        yield some

    def _archives(self, jobs: list[Job]) -> dict[Job, Shrunk]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        archives = self._each(jobs, partial(self._opened, folder))
        tasks = {job: list(archive.unpacking()) for job, archive in archives.items()}
        unpacked = self._outcomes(tasks, _UNPACKING)
        tasks = self._each(unpacked, lambda job: list(archives[job].deflating(unpacked[job])))
        deflated = self._outcomes(tasks, 1 - _UNPACKING)

        def write(job: Job) -> Shrunk:
            with replacing(job.target) as file:
                return archives[job].write(deflated[job], file, job.name)

        written = self._each(deflated, write)
        shutil.rmtree(folder, ignore_errors=True)
        return written

    def _opened(self, folder: Path, job: Job) -> Archive:
        return Archive(job.source.path, self._choices, Path(tempfile.mkdtemp(dir=folder)))

    def _outcomes(
        self, tasks: Mapping[Job, Sequence[Task[Result]]], share: float
    ) -> dict[Job, list[Result]]:
        ended = self._ended(tasks, share)
        return self._each(ended, lambda job: _results(ended[job]))

    def _ended(
        self, tasks: Mapping[Job, Sequence[Task[Result]]], share: float
    ) -> dict[Job, list[Result | SizeguardError]]:
        """`share` is the part of each job's work that these tasks are."""
        flat = [(job, task) for job, some in tasks.items() for task in some]
        totals = {job: sum(task.weight for task in some) for job, some in tasks.items()}
        outcomes = {}
        for index, outcomes[index] in self._workers.run([task for _, task in flat]):
            job, task = flat[index]
            self._advance(share * self._weights[job] * task.weight / totals[job])
        in_order = (outcomes[index] for index in range(len(flat)))
        return {job: [next(in_order) for _ in some] for job, some in tasks.items()}

    def _advance(self, work: float) -> None:
        self._done += work
        if self._progress:
            self._progress(round(self._done), sum(self._weights.values()))

    def _folder(self, job: Job) -> Shrunk:
        folder = Folder(job.source.path, self._choices)
        ((found,),) = self._all_of(job, [folder.surveying()], _SURVEYING)
        with drafting(job.target) as draft:
            copies = self._all_of(job, list(folder.copying(found, draft)), 1 - _SURVEYING)
            return folder.finish(copies, draft, job.name)

    def _all_of(self, job: Job, tasks: Sequence[Task[Result]], share: float) -> list[Result]:
        """It raises only when every task has ended, so that none writes to a draft that is gone."""
        return _results(self._ended({job: tasks}, share)[job])

    def _binary(self, job: Job) -> Shrunk:
        source, kind, copy = job.source.path, job.source.kind, self._scratch / "binary"
        reason, is_stripped = NOT_STRIPPED.get(kind, ""), False
        try:
            with with_room(self._scratch):
                is_stripped = not reason and strip(kind, mapped(source), copy)
        except UnsafeError as error:
            reason = str(error)
        self._choices.see([job.name])
        if is_stripped:
            reason = self._choices.reason_to_leave(job.name, _OnDisk(job))
        chosen, old = copy if is_stripped and not reason else source, source.stat()
        mode = old.st_mode & 0o777  # no setuid bit, as the copy can have another owner
        with chosen.open("rb") as content, replacing(job.target, mode) as file:
            shutil.copyfileobj(content, file)
            size = file.tell()
        self._advance(self._weights[job])
        return Shrunk(
            name=job.name,
            old_size=old.st_size,
            new_size=size,
            old_installed_size=old.st_size,
            new_installed_size=size,
            gains=Gains(stripping=old.st_size - size),
            stripped=[Stripped(job.name, old.st_size, size)] if chosen is copy else [],
            left_alone=[LeftAlone(job.name, reason)] if reason else [],
        )


def _results(outcomes: Iterable[Result | SizeguardError]) -> list[Result]:
    """Raises the first error among them."""
    results = []
    for outcome in outcomes:
        if isinstance(outcome, SizeguardError):
            raise outcome
        results.append(outcome)
    return results


class _OnDisk:
    """The files around a lone binary, by paths like its own name."""

    def __init__(self, job: Job) -> None:
        self._root = job.source.path.parents[job.name.count("/")]

    def __contains__(self, path: object) -> bool:
        return os.path.lexists(self._root / str(path))


def _unpacked_size(job: Job) -> int:
    if job.source.kind == "directory":
        return sum(size or 0 for _, size in listing(job.source.path))
    if job.source.kind != "zip":
        return job.source.path.stat().st_size
    return sum(entry.file_size for entry in kept_open(job.source.path).infolist())
