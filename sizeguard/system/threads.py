"""Use spare cores while numpy works, which lets go of the interpreter for large arrays."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import TypeVar

from sizeguard.system.memory import share_one_heap

Item = TypeVar("Item")
Result = TypeVar("Result")
_FEWEST_ITEMS = 4
# numpy waits this long for its turn after each call, and makes thousands. The default is 5 ms.
_SWITCH_SECONDS = 2e-4


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], count: int) -> list[Result]:
    """As `map`. With a count of 1, in this thread."""
    if count < 2 or len(items := list(items)) < _FEWEST_ITEMS:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    share_one_heap()
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, items))


@contextmanager
def meanwhile(prepare: Callable[[], object]) -> Iterator[None]:
    """Run `prepare`, which only fills caches, beside the block. It has ended when the block has."""

    def quietly() -> None:
        with suppress(Exception):  # which is raised again when the result is asked for
            prepare()

    share_one_heap()
    before, thread = sys.getswitchinterval(), Thread(target=quietly, daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        thread.start()
        yield
        thread.join()
    finally:
        sys.setswitchinterval(before)
