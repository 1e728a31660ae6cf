"""What one call keeps between its tasks. No other call sees it, in this thread or another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=_Closable)
_current: ContextVar[dict[object, Any]] = ContextVar("call_cache")


@contextmanager
def call_cache() -> Iterator[None]:
    """What is `cached` within the block is closed at its end. A forked process has a copy."""
    held: dict[object, Any] = {}
    token = _current.set(held)
    try:
        yield
    finally:
        _current.reset(token)
        for item in held.values():
            item.close()


def cached(kind: Callable[[], Kept]) -> Kept:
    """This call's only instance of `kind`. Raises LookupError outside `call_cache`."""
    held = _current.get()
    if kind not in held:
        held[kind] = kind()
    item: Kept = held[kind]
    return item
