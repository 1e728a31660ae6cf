"""The comment APIs of GitHub and GitLab, behind one interface."""

from collections.abc import Callable, Iterator
from functools import cached_property
from urllib.parse import quote

from msgspec import Struct

from sizeguard.system.http import Api, ForbiddenError

GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
GITLAB_HEADERS = {"Accept": "application/json"}


class _User(Struct):
    id: int
    type: str = "User"  # only GitHub sends it


class Comment(Struct):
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
        """The number and head commit of every open pull request."""
        # Not /commits/SHA/pulls, which finds nothing for a commit that lives in a fork.
        for pull in self._api.pages(f"{self._root}/pulls?state=open", list[_Pull]):
            yield pull.number, pull.head.sha

    def own_comments(self, number: int) -> Iterator[Comment]:
        """The comments that this token's account wrote, oldest first."""
        for comment in self._api.pages(f"{self._root}/issues/{number}/comments", list[Comment]):
            if comment.user and self._is_us(comment.user):
                yield comment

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


class _Note(Comment):
    author: _User | None = None
    system: bool = False


class _MergeRequest(Struct):
    iid: int
    sha: str | None = None


class GitLab:
    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._root = f"/projects/{quote(project, safe='')}/merge_requests"

    def head_of(self, number: int) -> str | None:
        return self._api.get(f"{self._root}/{number}", _MergeRequest).sha

    def open_heads(self) -> Iterator[tuple[int, str | None]]:
        for request in self._api.pages(f"{self._root}?state=opened", list[_MergeRequest]):
            yield request.iid, request.sha

    def own_comments(self, number: int) -> Iterator[Comment]:
        # Oldest first, so that a note added meanwhile does not shift the pages.
        path = f"{self._root}/{number}/notes?order_by=created_at&sort=asc"
        for note in self._api.pages(path, list[_Note]):
            if not note.system and note.author and note.author.id == self._account:
                yield note

    def create(self, number: int, body: str, took_effect: Callable[[], bool]) -> None:
        self._api.write("POST", f"{self._root}/{number}/notes", body, took_effect)

    def update(self, number: int, comment_id: int, body: str) -> None:
        self._api.write("PUT", f"{self._root}/{number}/notes/{comment_id}", body)

    @cached_property
    def _account(self) -> int:
        return self._api.get("/user", _User).id


Forge = GitHub | GitLab
