"""Run tasks in worker processes, and know which file a worker was reading if it dies.

The standard pools cannot say that: one dead worker fails every pending task alike.
"""

import io
import os
import pickle
import signal
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from sizeguard.errors import ContentError, InputError, SizeguardError, cannot_start
from sizeguard.system.forks import may_fork, signals_held

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Result = TypeVar("Result")
_cache: ContextVar[dict[object, Any]] = ContextVar("cache")
_MEMBER, _OUTCOME = b"m", b"o"  # the first byte of a worker's message
_SPAWNED = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__name__} import serve_spawned
serve_spawned(int(sys.argv[1]))
"""


@dataclass(frozen=True)
class Task(Generic[Result]):
    name: str  # of the file that it reads
    weight: int
    run: Callable[[Callable[[str], None]], Result]  # calls back with each member before parsing it
    family: Hashable = None  # tasks of one family use what the earlier ones left in their process


class _Spawned:
    """A fresh interpreter. Those of multiprocessing would run the caller's script again."""

    def __init__(self, pipe: "Connection") -> None:
        import subprocess

        handle = pipe.fileno()
        # Out of the reach of Ctrl-C, since the parent stops its workers.
        options: dict[str, Any] = {"pass_fds": [handle], "start_new_session": True}
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
            options = {
                "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
                "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
            }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SPAWNED, str(handle), *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            **options,
        )

    @property
    def exitcode(self) -> int | None:
        return self._process.returncode

    def kill(self) -> None:
        self._process.kill()

    def join(self, timeout: float | None = None) -> None:
        from subprocess import TimeoutExpired

        with suppress(TimeoutExpired):
            self._process.wait(timeout)


@dataclass
class _Worker:
    process: "BaseProcess | _Spawned"
    task: int | None = None
    member: str = ""


def attempt(name: str, work: Callable[[], Result]) -> Result | SizeguardError:
    try:
        return work()
    except ContentError as error:
        return error.about(name)
    except SizeguardError as error:
        return error
    except OSError as error:
        return InputError(f"{name} cannot be read: {error.strerror or error}")
    except MemoryError:
        return InputError(f"{name} needs more memory than there is", "try --jobs 1")


def cached(kind: Callable[[], Result]) -> Result:
    """The one `kind` that a process keeps between tasks. No other `Workers` block sees it."""
    held = _cache.get()
    if kind not in held:
        held[kind] = kind()
    item: Result = held[kind]
    return item


class Workers:
    """Processes that are started as tasks need them, and end with the block at the latest.

    So does what the tasks have `cached`, in those processes or in this one.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: dict[Any, _Worker] = {}  # by pipe
        self._homes: dict[Hashable, Any] = {}  # the pipe of each family's worker
        self._stopped: list[BaseProcess | _Spawned] = []

    def __enter__(self) -> Self:
        self._token = _cache.set({})  # of which a forked worker gets a copy
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in list(self._pool):
            self._stop(pipe)
        while self._stopped:
            self._stopped.pop().join()
        held = _cache.get()
        _cache.reset(self._token)
        for item in held.values():
            if hasattr(item, "close"):
                item.close()

    @property
    def have_started(self) -> bool:
        return bool(self._pool)

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result | SizeguardError]]:
        """Yield each task's index and outcome as it ends. With no workers, this process works."""
        if not self.count:
            for index, task in enumerate(tasks):
                yield index, attempt(task.name, partial(task.run, lambda _member: None))
            return
        from multiprocessing.connection import wait

        waiting = sorted(range(len(tasks)), key=lambda index: tasks[index].weight)
        self._share_out(tasks, waiting)
        while busy := [pipe for pipe, worker in self._pool.items() if worker.task is not None]:
            for pipe in wait(busy):
                yield from self._hear(pipe, tasks, waiting)

    def _share_out(self, tasks: Sequence[Task[Result]], waiting: list[int]) -> None:
        """Give each idle worker the heaviest task that it may take, and start more for the rest."""
        for pipe in [pipe for pipe, worker in self._pool.items() if worker.task is None]:
            if (index := self._next(pipe, tasks, waiting)) is not None:
                self._assign(pipe, index, tasks[index])
        while len(self._pool) < self.count:
            if (index := self._next(None, tasks, waiting)) is None:
                return
            try:
                with signals_held():
                    pipe, process = _start(list(self._pool))
                    self._pool[pipe] = _Worker(process)
            except OSError as error:
                if not self._pool:
                    raise cannot_start("a worker process", error) from error
                self.count = len(self._pool)  # those that there are do it all
                waiting.append(index)
                return
            self._assign(pipe, index, tasks[index])

    def _next(self, pipe: Any, tasks: Sequence[Task[Result]], waiting: list[int]) -> int | None:
        for place in reversed(range(len(waiting))):
            if self._homes.get(tasks[waiting[place]].family, pipe) is pipe:
                return waiting.pop(place)
        return None

    def _assign(self, pipe: Any, index: int, task: Task[Result]) -> None:
        self._pool[pipe].task, self._pool[pipe].member = index, ""
        if task.family is not None:
            self._homes[task.family] = pipe
        with suppress(OSError):  # a worker that has died is noticed when its answer is due
            pipe.send(task)

    def _hear(
        self, pipe: Any, tasks: Sequence[Task[Result]], waiting: list[int]
    ) -> Iterator[tuple[int, Result | SizeguardError]]:
        worker = self._pool[pipe]
        index = worker.task
        assert index is not None
        try:
            message = memoryview(pipe.recv_bytes())
        except (EOFError, OSError):
            worker.process.join(5)
            self._stop(pipe)
            worker.process.join()
            self._share_out(tasks, waiting)
            yield index, _death(tasks[index].name, worker)
            return
        if message[:1] == _MEMBER:
            worker.member = pickle.loads(message[1:])
            return
        worker.task = None
        self._share_out(tasks, waiting)  # first, as a large outcome takes a while to unpickle
        yield index, pickle.loads(message[1:])

    def _stop(self, pipe: Any) -> None:
        process = self._pool[pipe].process
        process.kill()
        self._stopped.append(process)
        del self._pool[pipe]
        self._homes = {family: home for family, home in self._homes.items() if home is not pipe}
        pipe.close()


def _start(others: "list[Connection]") -> "tuple[Connection, BaseProcess | _Spawned]":
    import multiprocessing

    pipes: Any = multiprocessing.Pipe()
    ours, theirs = pipes
    with theirs:
        # Forking spares each worker the imports. A pool's worker may have no such children.
        if not may_fork() or multiprocessing.current_process().daemon:
            return ours, _Spawned(theirs)
        context: Any = multiprocessing.get_context("fork")
        process = context.Process(target=_serve, args=(theirs, [ours, *others]), daemon=True)
        process.start()
    return ours, process


def serve_spawned(handle: int) -> None:
    from multiprocessing import connection

    kind = getattr(connection, "PipeConnection", connection.Connection)  # which Windows has
    with Workers(0):
        _serve(kind(handle), [])


def _serve(pipe: "Connection", parents_ends: "list[Connection]") -> None:
    for end in parents_ends:
        end.close()  # else a killed parent would leave its workers waiting for ever
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    if sys.platform == "linux":
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
    announce = partial(_send, pipe, _MEMBER)
    with suppress(EOFError, OSError):
        while True:
            task = pipe.recv()
            _send(pipe, _OUTCOME, attempt(task.name, partial(task.run, announce)))


def _send(pipe: "Connection", kind: bytes, content: object) -> None:
    message = io.BytesIO()
    message.write(kind)
    pickle.dump(content, message, pickle.HIGHEST_PROTOCOL)
    pipe.send_bytes(message.getbuffer())


def _death(name: str, worker: _Worker) -> InputError:
    code = worker.process.exitcode or 0
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    where = f"{name} member {worker.member}" if worker.member else name
    return InputError(
        f"{where} could not be measured: the process that read it died ({how})",
        "the file is probably damaged, or memory ran out",
    )
