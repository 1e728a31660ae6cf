"""Merge-request notes on GitLab, hosted or self-managed."""

from collections.abc import Callable, Iterator
from functools import cached_property
from urllib.parse import quote

from msgspec import Struct

from sizeguard.ci.forge import Comment
from sizeguard.system.http import Api

HEADERS = {"Accept": "application/json"}


class _User(Struct):
    id: int


class _Note(Struct):
    id: int
    body: str | None = None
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
                yield Comment(note.id, note.body or "")

    def create(self, number: int, body: str, took_effect: Callable[[], bool]) -> None:
        self._api.write("POST", f"{self._root}/{number}/notes", body, took_effect)

    def update(self, number: int, comment_id: int, body: str) -> None:
        self._api.write("PUT", f"{self._root}/{number}/notes/{comment_id}", body)

    @cached_property
    def _account(self) -> int:
        return self._api.get("/user", _User).id
