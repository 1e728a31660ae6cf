"""Run tasks in worker processes, and know which file a worker was reading if it dies.

The standard pools cannot say that: one dead worker fails every pending task alike.
"""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from sizeguard.errors import ContentError, InputError, SizeguardError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(Generic[Result]):
    name: str  # of the file that it reads
    weight: int
    run: Callable[[Callable[[str], None]], Result]  # calls back with each member before parsing it


@dataclass
class _Worker:
    process: "BaseProcess"
    task: int = -1
    member: str = ""


def attempt(task: Task[Result], announce: Callable[[str], None]) -> Result | SizeguardError:
    try:
        return task.run(announce)
    except ContentError as error:
        return error.about(task.name)
    except SizeguardError as error:
        return error
    except OSError as error:
        return InputError(f"{task.name} cannot be read: {error.strerror or error}")
    except MemoryError:
        return InputError(f"{task.name} needs more memory than there is", "try --jobs 1")


def run_tasks(
    tasks: Sequence[Task[Result]], workers: int
) -> Iterator[tuple[int, Result | SizeguardError]]:
    """Yield each task's index and outcome as it ends. With no workers, run them in this process."""
    if not workers:
        for index, task in enumerate(tasks):
            yield index, attempt(task, lambda _member: None)
        return
    from multiprocessing.connection import wait

    waiting = sorted(range(len(tasks)), key=lambda index: tasks[index].weight)
    pool: dict[Any, _Worker] = {}
    try:
        while waiting or pool:
            while waiting and len(pool) < workers:
                with _signals_held():  # until the worker is on the list of those to stop
                    pipe, process = _start()
                    pool[pipe] = _Worker(process, waiting.pop())
                _assign(pipe, tasks[pool[pipe].task])
            for ready in wait(list(pool)):
                yield from _hear(ready, pool, tasks, waiting)
    finally:
        for pipe in list(pool):
            _stop(pipe, pool)


def _hear(
    pipe: Any, pool: dict[Any, _Worker], tasks: Sequence[Task[Result]], waiting: list[int]
) -> Iterator[tuple[int, Result | SizeguardError]]:
    worker = pool[pipe]
    index = worker.task
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        worker.process.join(5)
        _stop(pipe, pool)
        yield index, _death(tasks[index].name, worker)
        return
    if isinstance(message, str):
        worker.member = message
        return
    if waiting:
        worker.task, worker.member = waiting.pop(), ""
        _assign(pipe, tasks[worker.task])
    else:
        _stop(pipe, pool)
    yield index, message


def _assign(pipe: Any, task: Task[Result]) -> None:
    with suppress(OSError):  # a worker that has died is noticed when its answer is due
        pipe.send(task)


@contextmanager
def _signals_held() -> Iterator[None]:
    if sys.platform != "linux":  # only a forked worker inherits our handlers
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start() -> "tuple[Connection, BaseProcess]":
    import multiprocessing

    # Forking spares each worker the imports, but is safe only on Linux.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, ours), daemon=True)
    process.start()
    theirs.close()
    return ours, process


def _serve(pipe: "Connection", parents_end: "Connection") -> None:
    parents_end.close()  # else a killed parent would leave this worker waiting for ever
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    if sys.platform == "linux":
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        while True:
            pipe.send(attempt(pipe.recv(), pipe.send))
    except (EOFError, OSError):
        return


def _stop(pipe: Any, pool: dict[Any, _Worker]) -> None:
    process = pool[pipe].process
    process.kill()
    del pool[pipe]
    process.join()
    pipe.close()


def _death(name: str, worker: _Worker) -> InputError:
    code = worker.process.exitcode or 0
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    where = f"{name} member {worker.member}" if worker.member else name
    return InputError(
        f"{where} could not be measured: the process that read it died ({how})",
        "the file is probably damaged, or memory ran out",
    )
