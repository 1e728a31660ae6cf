"""Which commit was built, when, on which branch, and where its web page is."""

import json
import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sizeguard.errors import InputError
from sizeguard.history.record import is_commit
from sizeguard.system.git import Git

_REVISION = re.compile(r"\w[\w./~^+-]*", re.ASCII)
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([\w-]+\.[\w.-]+):(?!//)/?(.+)")


class Provenance(NamedTuple):
    commit: str
    date: datetime
    branch: str | None = None
    title: str | None = None
    url: str | None = None
    order: int = 0
    backfilled: bool = False
    tag: str | None = None


def provenance_of(
    revision: str | None = None, date: datetime | None = None, branch: str | None = None
) -> Provenance:
    """What is not given comes from the repository, else from the CI variables."""
    git = Git()
    commit = _commit(git, revision)
    facts = git.ask("log", "-1", "--no-show-signature", "--format=%ct %s", commit, "--") or ""
    seconds, _, title = facts.partition(" ")
    if date is None:
        known = seconds.isdigit()
        date = datetime.fromtimestamp(int(seconds), UTC) if known else datetime.now(UTC)
    built_tag = _built_tag()
    return Provenance(
        commit,
        date if date.tzinfo else date.replace(tzinfo=UTC),
        branch or (None if built_tag else _branch(git)),
        title or None,
        _commit_url(git, commit),
        int(git.ask("rev-list", "--count", commit, "--") or 0),
        tag=tags_by_commit(git).get(commit) or (built_tag if _is_built(commit) else None),
    )


def tags_by_commit(git: Git) -> dict[str, str]:
    """Of several tags, the highest version."""
    form = "--format=%(refname:lstrip=2) %(objectname) %(*objectname)"
    listed = git.ask("for-each-ref", "--sort=version:refname", form, "refs/tags") or ""
    return {row[-1]: row[0] for row in map(str.split, listed.splitlines())}


def default_branch(git: Git) -> str | None:
    """As CI or the clone tells it."""
    head = git.ask("symbolic-ref", "-q", "--short", f"refs/remotes/{git.remote()}/HEAD") or ""
    stated = os.environ.get("CI_DEFAULT_BRANCH") or event_field("repository.default_branch")
    return stated or head.partition("/")[2] or None


def _built_tag() -> str | None:
    """A job that a tag started has its name where others have that of the branch."""
    is_tag = os.environ.get("GITHUB_REF_TYPE") == "tag"
    return first_variable("CI_COMMIT_TAG", *["GITHUB_REF_NAME"] * is_tag)


def _is_built(commit: str) -> bool:
    return first_variable("GITHUB_SHA", "CI_COMMIT_SHA") in (None, commit)


def first_variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def event_field(path: str, environment: Mapping[str, str] = os.environ) -> str:
    """Of the event that started a GitHub job, as "pull_request.head.sha". Empty if unknown."""
    try:
        event = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
        return str(reduce(getitem, path.split("."), event) or "")
    except (KeyError, TypeError, OSError, ValueError):
        return ""


def web_address(remote: str) -> str | None:
    """The https page of a repository, without any credentials that its address has."""
    if match := _SCP_LIKE.fullmatch(remote):
        remote = f"ssh://{match[1]}/{match[2]}"
    try:
        parts = urlsplit(remote)
        port = f":{parts.port}" if parts.port and parts.scheme == "https" else ""
    except ValueError:
        return None
    path = parts.path.rstrip("/").removesuffix(".git")
    address = f"{parts.hostname}{port}{path}"
    sound = parts.hostname and path and re.fullmatch(r"[\w.:/~%+-]+", address)
    return f"https://{address}" if sound and parts.scheme in ("https", "ssh") else None


def _commit(git: Git, revision: str | None) -> str:
    hint = "pass its id as --commit SHA"
    if revision is None:
        revision = git.resolve("HEAD") or first_variable("GITHUB_SHA", "CI_COMMIT_SHA")
        if revision is None:
            git.require_trust()
            raise InputError("there is no commit here to record this build under", hint)
    commit = (_REVISION.fullmatch(revision) and git.resolve(revision)) or revision.lower()
    if not is_commit(commit):
        git.require_trust()
        raise InputError(f"{revision!r} is neither a commit id nor a revision here", hint)
    return commit


def _branch(git: Git) -> str | None:
    # CI checks out a detached HEAD, so its variables come first.
    return first_variable("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME") or git.ask(
        "symbolic-ref", "-q", "--short", "HEAD"
    )


def _commit_url(git: Git, commit: str) -> str | None:
    server, repository = map(os.environ.get, ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"))
    if server and repository:
        address = f"{server.rstrip('/')}/{repository}"
    else:
        remote = git.remote()
        address = (
            os.environ.get("CI_PROJECT_URL")
            or (remote and git.ask("config", f"remote.{remote}.url"))
            or ""
        )
    page = web_address(address)
    return page and f"{page}/commit/{commit}"
