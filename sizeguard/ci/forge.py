"""What posting needs from a service. `github` and `gitlab` each provide it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol


class Comment(NamedTuple):
    id: int
    body: str


class Forge(Protocol):
    def head_of(self, number: int) -> str | None: ...

    def open_heads(self) -> Iterator[tuple[int, str | None]]:
        """The number and head commit of every open pull request."""

    def own_comments(self, number: int) -> Iterator[Comment]:
        """The comments that this token's account wrote, oldest first."""

    def create(self, number: int, body: str, took_effect: Callable[[], bool]) -> None: ...

    def update(self, number: int, comment_id: int, body: str) -> None: ...
