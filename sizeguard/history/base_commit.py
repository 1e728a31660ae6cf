"""Which commit a build should be compared with, so that it answers only for its own growth."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from sizeguard.history.graph import remote_graph
from sizeguard.history.layout import is_commit
from sizeguard.history.provenance import first_variable
from sizeguard.system.git import Git, GitError


class BaseCommit(NamedTuple):
    commit: str
    role: str  # as "the pull request's base"
    doubt: str | None = None


class _Side(msgspec.Struct):
    sha: str = ""
    ref: str = ""


class _PullRequest(msgspec.Struct):
    head: _Side = msgspec.field(default_factory=_Side)
    base: _Side = msgspec.field(default_factory=_Side)


class _Event(msgspec.Struct):
    pull_request: _PullRequest


def base_commit(git: Git) -> BaseCommit | None:
    for name in ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"):
        if commit := _valid(os.environ.get(name)):
            return BaseCommit(commit, "the merge request's base")
    head = git.resolve("HEAD")
    if os.environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request"):
        return _of_pull_request(git, head, _pull_request())
    if head is None:
        return None
    if first_variable("GITHUB_EVENT_NAME", "GITLAB_CI"):
        parents = git.parents(head)
        return BaseCommit(parents[0], "the parent commit") if parents else None
    return _of_local_work(git, head)


def _of_pull_request(git: Git, head: str | None, pull: _PullRequest) -> BaseCommit | None:
    role, stated = "the pull request's base", _valid(pull.base.sha)
    doubt = "there is no git checkout"
    if head:
        parents = git.parents(head)
        if len(parents) == 2 and _is_test_merge(head, parents, pull):
            return BaseCommit(parents[0], role)
        branch = os.environ.get("GITHUB_BASE_REF") or pull.base.ref
        if branch and not git.ask("check-ref-format", "--normalize", f"refs/heads/{branch}"):
            branch = ""
        try:
            if commit := _merge_base(git, head, branch, stated):
                return BaseCommit(commit, "the pull request's merge base")
            doubt = "the clone does not reach the merge base"
        except GitError as error:
            doubt = f"the clone does not reach the merge base, and {error}"
    doubt += "; the base that the event names may differ by other people's changes"
    return BaseCommit(stated, role, doubt) if stated else None


def _is_test_merge(head: str, parents: list[str], pull: _PullRequest) -> bool:
    """The author's own commit can be a merge too, of the target branch into theirs."""
    if parents[1] == pull.head.sha:
        return True
    on_merge_ref = os.environ.get("GITHUB_REF", "").endswith("/merge")
    return on_merge_ref and head != pull.head.sha and head == os.environ.get("GITHUB_SHA")


def _merge_base(git: Git, head: str, branch: str, stated: str | None) -> str | None:
    tracking = f"refs/remotes/{git.remote()}/{branch}" if branch else None
    for target in filter(None, (tracking, stated)):
        if commit := git.ask("merge-base", head, target):
            return commit
    wanted = f"refs/heads/{branch}" if branch else stated
    if not wanted:
        return None
    with remote_graph(git, [head, wanted]) as graph:
        return graph.ask("merge-base", "refs/wanted/0", "refs/wanted/1")


def _of_local_work(git: Git, head: str) -> BaseCommit:
    remote = git.remote()
    defaults = [f"refs/remotes/{remote}/{name}" for name in ("HEAD", "main", "master") if remote]
    for default in [*defaults, "refs/heads/main", "refs/heads/master"]:
        if commit := git.ask("merge-base", head, default):
            return BaseCommit(commit, "the merge base with the default branch")
    return BaseCommit(head, "the checked-out commit")


def _pull_request() -> _PullRequest:
    try:
        content = Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()
        return msgspec.json.decode(content, type=_Event).pull_request
    except (KeyError, OSError, msgspec.DecodeError):
        return _PullRequest()


def _valid(commit: str | None) -> str | None:
    return commit if commit and is_commit(commit) and commit.strip("0") else None
