"""Use spare cores while numpy works, which lets go of the interpreter for large arrays."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from sizeguard.system.memory import share_one_heap

Item = TypeVar("Item")
Result = TypeVar("Result")
_FEWEST_ITEMS = 8


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], count: int) -> list[Result]:
    """As `map`. With a count of 1, in this thread."""
    if count < 2 or len(items := list(items)) < _FEWEST_ITEMS:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    share_one_heap()
    with ThreadPoolExecutor(count) as pool:
        try:
            results = pool.map(work, items)
        except RuntimeError:  # the system refuses a thread
            pool.shutdown(cancel_futures=True)
            results = map(work, items)
        return list(results)
