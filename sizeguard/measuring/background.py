"""Work out one value on a spare core while this process does something else."""

import marshal
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def in_background(compute: Callable[[], Value], wanted: bool) -> Iterator[Callable[[], Value]]:
    """Yield a function that returns `compute()`, which must be made of built-in types.

    A fork shares this process's memory, so large inputs cost nothing to hand over. If there is
    none, or it fails, the value is computed here, where any error is then raised.
    """
    if not wanted or sys.platform != "linux":
        yield compute
        return
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        try:
            child = os.fork()
        except OSError:
            child = None
        if child == 0:
            try:
                source.close()
                sink.write(marshal.dumps(compute()))  # type: ignore[arg-type]
                sink.close()
            finally:
                os._exit(0)
        sink.close()

        def result() -> Value:
            try:
                return marshal.loads(source.read())  # type: ignore[no-any-return]
            except EOFError:
                return compute()

        try:
            yield result
        finally:
            if child:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
