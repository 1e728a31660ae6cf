"""Pull-request comments on GitHub and GitHub Enterprise."""

from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec import Struct

from sizeguard.ci.forge import Comment
from sizeguard.system.http import Api, ForbiddenError

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class _User(Struct):
    id: int
    type: str = "User"


class _Comment(Struct):
    id: int
    body: str | None = None
    user: _User | None = None  # None for a deleted account


class _Head(Struct):
    sha: str


class _Pull(Struct):
    number: int
    head: _Head


class GitHub:
    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._root = f"/repos/{repository}"

    def head_of(self, number: int) -> str:
        return self._api.get(f"{self._root}/pulls/{number}", _Pull).head.sha

    def open_heads(self) -> Iterator[tuple[int, str]]:
        # Not /commits/SHA/pulls, which finds nothing for a commit that lives in a fork.
        for pull in self._api.pages(f"{self._root}/pulls?state=open", list[_Pull]):
            yield pull.number, pull.head.sha

    def own_comments(self, number: int) -> Iterator[Comment]:
        for comment in self._api.pages(f"{self._root}/issues/{number}/comments", list[_Comment]):
            if comment.user and self._is_us(comment.user):
                yield Comment(comment.id, comment.body or "")

    def create(self, number: int, body: str, took_effect: Callable[[], bool]) -> None:
        self._api.write("POST", f"{self._root}/issues/{number}/comments", body, took_effect)

    def update(self, number: int, comment_id: int, body: str) -> None:
        self._api.write("PATCH", f"{self._root}/issues/comments/{comment_id}", body)

    def _is_us(self, author: _User) -> bool:
        return author.type == "Bot" if self._account is None else author.id == self._account

    @cached_property
    def _account(self) -> int | None:
        """None for an app's token, such as GITHUB_TOKEN, which may not ask who it is."""
        try:
            return self._api.get("/user", _User).id
        except ForbiddenError:
            return None
