"""Do Python's work on a spare core, in a process that has this one's memory without a copy."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NoReturn, TypeVar

Result = TypeVar("Result")
_PR_SET_PDEATHSIG = 1
_WORTH_A_FORK = 1 << 20  # in weight


def may_fork() -> bool:
    """Only on Linux, and without other threads: a lock that one holds would never be released.

    The kernel is asked, since it also knows the threads of native libraries.
    """
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


@contextmanager
def signals_held() -> Iterator[None]:
    """Around a fork, until the child is on the list of those to stop."""
    if sys.platform != "linux":  # only a forked child inherits our handlers
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Callable[[], Result | None]]:
    """Start `work`, and give a way to wait for its result. The child ends with the block.

    The result is None if the work failed or could not start. The caller then does it itself, and
    so meets any error.
    """
    if sys.platform != "linux" or not may_fork():
        yield lambda: None
        return
    parent, child = os.getpid(), 0
    reading, writing = os.pipe()

    def result() -> Result | None:
        with open(reading, "rb", closefd=False) as pipe, suppress(EOFError, pickle.PickleError):
            found: Result = pickle.load(pipe)
            return found
        return None

    try:
        with signals_held():
            with suppress(OSError):
                if not (child := os.fork()):
                    _answer(work, writing, parent)
            os.close(writing)
        yield result
    finally:
        os.close(reading)
        if child:
            with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def in_forks(works: Sequence[tuple[int, Callable[[], Result]]], jobs: int) -> list[Result]:
    """The results of works that each have a weight. This process does the heaviest itself."""
    shares: list[list[int]] = [[] for _ in range(jobs)]
    loads = [0] * jobs
    for index in sorted(range(len(works)), key=lambda index: -works[index][0]):
        lightest = loads.index(min(loads))
        shares[lightest].append(index)
        loads[lightest] += works[index][0]

    def done(indexes: list[int]) -> dict[int, Result]:
        return {index: works[index][1]() for index in indexes}

    with ExitStack() as forks:
        awaited = [
            forks.enter_context(meanwhile(partial(done, share)))
            for share, load in zip(shares[1:], loads[1:], strict=True)
            if load >= _WORTH_A_FORK
        ]
        results = done(shares[0])
        for result in awaited:
            results |= result() or {}
    return [results[n] if n in results else work() for n, (_, work) in enumerate(works)]


def _answer(work: Callable[[], object], pipe: int, parent: int) -> NoReturn:
    try:
        import ctypes

        # A parent that is killed cannot stop its child, so the kernel is asked to.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() == parent:
            message = pickle.dumps(work(), pickle.HIGHEST_PROTOCOL)
            with open(pipe, "wb") as out:
                out.write(message)
    finally:
        os._exit(0)
