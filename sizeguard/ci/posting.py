"""Create a comment once, then update it in place."""

from contextlib import closing

from sizeguard.ci.destination import Destination
from sizeguard.ci.forges import GITHUB_HEADERS, GITLAB_HEADERS, Comment, Forge, GitHub, GitLab
from sizeguard.errors import SizeguardError
from sizeguard.system.http import Api, Patience, ServiceError


class OutdatedError(SizeguardError):
    """The results are for a commit that is not the head of the pull request."""


def post(
    destination: Destination, marker: str, body: str, *, create: bool, patience: Patience
) -> str:
    """Say what was done. Without `create`, only a comment that exists is written to.

    Raises ForbiddenError for a read-only token, OutdatedError, or ServiceError.
    """
    assert destination.token, "the caller decides what a missing token means"
    on_github = destination.host == "github"
    headers = GITHUB_HEADERS if on_github else GITLAB_HEADERS
    with closing(Api(destination.api_url, destination.token, headers, patience)) as api:
        forge: Forge = (GitHub if on_github else GitLab)(api, destination.repository)
        number = _pull_request(forge, destination)
        done = _write(forge, number, marker, body, create)
    return f"{destination.repository}{'#' if on_github else '!'}{number}: {done}"


def _pull_request(forge: Forge, destination: Destination) -> int:
    number, sha = destination.number, destination.head_sha
    if number is not None:
        if sha and forge.head_of(number) != sha:
            raise OutdatedError(f"{sha[:12]} is not the head of pull request {number}")
        return number
    assert sha, "a destination has a number or a commit"
    numbers = sorted({number for number, head in forge.open_heads() if head == sha})
    if not numbers:
        raise OutdatedError(f"{sha[:12]} is not the head of any open pull request")
    if len(numbers) > 1:
        raise SizeguardError(
            f"{sha[:12]} is the head of pull requests {', '.join(map(str, numbers))}",
            "choose one with --pr",
        )
    return numbers[0]


def _write(forge: Forge, number: int, marker: str, body: str, create: bool) -> str:
    def find() -> Comment | None:
        marked = (c for c in forge.own_comments(number) if c.body and c.body.startswith(marker))
        return next(marked, None)

    def took_effect() -> bool:
        found = find()
        if found and not _has_body(found, body):  # another job with this key came in between
            forge.update(number, found.id, body)
        return found is not None

    if existing := find():
        if _has_body(existing, body):
            return "the comment is up to date"
        try:
            forge.update(number, existing.id, body)
            return "updated the comment"
        except ServiceError as error:
            # Go on only if someone deleted it since it was listed.
            if error.status != 404 or find():
                raise
    if not create:
        return "nothing changed, so there is no comment"
    forge.create(number, body, took_effect)
    return "created the comment"


def _has_body(comment: Comment, body: str) -> bool:
    # A service may trim what it stores.
    return (comment.body or "").rstrip() == body.rstrip()
