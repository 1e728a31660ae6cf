"""Share the batches of several builds among the workers, and say how each is to be read."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.errors import SizeguardError
from sizeguard.formats import FORMATS
from sizeguard.inputs.discovery import Source
from sizeguard.measuring.binary import Options
from sizeguard.measuring.run.artifacts import Batch, Manner
from sizeguard.measuring.run.nested_files import Found
from sizeguard.measuring.run.reuse import MOST_IN_MEMORY
from sizeguard.system.files import shown
from sizeguard.system.workers import Task, Workers

_MOST_THREADS = 4  # more would only wait for the interpreter
Progress = Callable[[int, int], None]


class Build(NamedTuple):
    """What becomes one snapshot. Without a grouping in `options`, that holds only facts."""

    paths: list[Path]
    options: Options
    keep: bool = False  # what is unpacked, as the same workers may be asked to measure it again


def run_batches(
    work: list[tuple[Build, Source, Batch]], workers: Workers, progress: Progress | None
) -> list[Found | SizeguardError]:
    tasks = _tasks(work, workers.count or 1)
    if any(build.options.symbols for build, _, _ in work):
        import sizeguard.measuring.attribution  # noqa: F401  # once, and not in every worker
    # Workers run tasks side by side, and turn a crash in a native parser into an error.
    traits = FORMATS.get(work[0][1].kind) if len(work) == 1 else None
    if traits and not traits.native_parser and not work[0][0].options.debug_images:
        workers = Workers(0)
    results = {}
    done, total = 0, sum(task.weight for task in tasks)
    for index, result in workers.run(tasks):
        results[index] = result
        done += tasks[index].weight
        if progress:
            progress(done, total)
    return [results[index] for index in range(len(tasks))]


def _tasks(work: list[tuple[Build, Source, Batch]], jobs: int) -> list[Task[Found]]:
    total = sum(batch.weight for _, _, batch in work) or 1
    likenesses = Counter(batch.likeness for _, _, batch in work if batch.likeness)
    with_graph = {batch.likeness for build, _, batch in work if build.options.graph}
    tasks, started = [], set[Source]()
    for build, source, batch in work:
        # Threads help only the task that is still running when the other workers have finished.
        threads = min(ceil(jobs * batch.weight / total), _MOST_THREADS)
        options = replace(build.options, threads=max(threads, 1))
        if is_twin := likenesses[batch.likeness] > 1:
            options = replace(options, graph=batch.likeness in with_graph)
        elif not options.groups_all and source in started:  # its heaviest batch comes first
            options = replace(options, grouping=None)
        started.add(source)
        room = MOST_IN_MEMORY // jobs if build.keep else 0
        read = partial(batch.read, Manner(options, room, is_twin and options.symbols))
        family = batch.likeness if is_twin else batch.key
        tasks.append(Task(shown(source.path), batch.weight, read, family))
    return tasks
