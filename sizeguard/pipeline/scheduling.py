"""Share the batches of several builds among the workers, and say how each is to be read."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.errors import SizeguardError
from sizeguard.formats import FORMATS
from sizeguard.inputs.discovery import Source
from sizeguard.inputs.members import Batch
from sizeguard.measuring.binary import Need, Options
from sizeguard.pipeline.artifacts import read_batch
from sizeguard.pipeline.binaries import Manner
from sizeguard.pipeline.nested_files import Found
from sizeguard.pipeline.reuse import MOST_IN_MEMORY
from sizeguard.snapshot.model import Measurement
from sizeguard.system.files import shown
from sizeguard.system.workers import Task, Workers

Progress = Callable[[int, int], None]
# The bytes of line tables that are read unasked, for each build. So many add under a tenth to the
# quickest diff. Each binary has the part of this that it is of the input.
SMALL_LINE_TABLES = 256 << 10


class Build(NamedTuple):
    """What becomes one snapshot."""

    paths: Sequence[Path]
    options: Options
    grouping: Grouping | None = None  # without one, the snapshot holds only facts
    labels: Mapping[str, str] = {}
    measurements: Mapping[str, Measurement] = {}
    is_brief: bool = False  # only the binaries that a brief report shows need their rows
    keep: bool = False  # what is unpacked, as the same workers may be asked to measure it again


def run_batches(
    work: list[tuple[Build, Source, Batch]], workers: Workers, progress: Progress | None
) -> list[Found | SizeguardError]:
    tasks = _tasks(work, workers.count or 1)
    if any(build.options.symbols for build, _, _ in work) and not workers.have_started:
        import sizeguard.measuring.attribution  # noqa: F401  # once, and not in every worker
    # One binary gains nothing from a worker, and nor does the listing of a folder.
    if len(work) == 1 and work[0][1].kind in (*FORMATS, "directory"):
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
    total = sum(batch.weight for _, _, batch in work)
    likenesses: Counter[object] = Counter(batch.likeness for _, _, batch in work if batch.likeness)
    with_graph = {batch.likeness for build, _, batch in work if build.options.graph}
    heaviest = {id(b): batch.weight for b, _, batch in sorted(work, key=lambda w: w[2].weight)}
    small_lines = SMALL_LINE_TABLES * len(heaviest) / max(total, 1)
    tasks, started = [], set[Source]()
    for build, source, batch in work:
        options, grouping = build.options, build.grouping
        if options.source_lines is Need.IF_SMALL:
            options = replace(options, small_lines=small_lines)
        if has_copy := likenesses[batch.likeness] > 1:
            options = replace(options, graph=batch.likeness in with_graph)
        elif build.is_brief and source in started:  # its heaviest batch comes first
            grouping = None
        # The heaviest binary is the one that is most likely to be explained.
        if has_copy or (options.symbols_of is None and batch.weight < heaviest[id(build)]):
            options = replace(options, parses_names=False)
        started.add(source)
        manner = Manner(
            options=options,
            grouping=grouping,
            has_spare_core=jobs * batch.weight > total,  # it runs on when the others have finished
            has_copy=has_copy and options.symbols,
            room=MOST_IN_MEMORY // jobs if build.keep else 0,
        )
        family = batch.likeness if has_copy else batch.key
        read = partial(read_batch, source, batch, manner)
        tasks.append(Task(shown(source.path), batch.weight, read, family))
    return tasks
