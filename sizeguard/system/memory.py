"""Keep glibc from holding on to freed memory. Elsewhere these do nothing."""

import sys

_M_ARENA_MAX = -8
_WORTH_RETURNING = 16 << 20  # taking pages back from the system is slow


def share_one_heap() -> None:
    """Else each thread gets a heap whose freed memory no other can use."""
    _call("mallopt", _M_ARENA_MAX, 1)


def return_freed_memory(working_bytes: int) -> None:
    """Freed batches stay in the heap, where a large array is never put."""
    if working_bytes > _WORTH_RETURNING:
        _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    import ctypes

    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
