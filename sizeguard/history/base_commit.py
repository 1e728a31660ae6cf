"""Choose the commit to count growth from and list its ancestors, also in a shallow clone."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sizeguard.errors import SizeguardError
from sizeguard.history.provenance import event_field, first_variable
from sizeguard.history.record import is_commit
from sizeguard.system.git import FETCH, Git, GitError

DEPTH = 200
USUAL_DEFAULTS = ("main", "master", "trunk")
_HOW_TO_CONNECT = r"^(https?|credential|url|protocol|ssh)\.|^core\.(sshcommand|askpass|gitproxy)$"


class NoMergeBaseError(SizeguardError):
    """The commit is on some branch, and where that left the default branch is not known."""


class BaseCommit(NamedTuple):
    commit: str
    role: str  # as "the pull request's base"
    doubt: str | None = None


def base_commit(git: Git) -> BaseCommit | None:
    """None if there is no earlier commit. Raises NoMergeBaseError if it cannot be found."""
    for name in ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"):
        if commit := _valid(os.environ.get(name)):
            return BaseCommit(commit, "the merge request's base")
    head = git.resolve("HEAD")
    if os.environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request"):
        return _of_pull_request(git, head)
    if head is None:
        git.require_trust()
        return None
    if first_variable("GITHUB_EVENT_NAME", "GITLAB_CI"):
        parents = git.parents(head)
        return BaseCommit(parents[0], "the parent commit") if parents else None
    return _of_local_work(git, head)


def _of_pull_request(git: Git, head: str | None) -> BaseCommit | None:
    role, stated = "the pull request's base", _valid(event_field("pull_request.base.sha"))
    doubt = "there is no git checkout"
    if head:
        parents = git.parents(head)
        if len(parents) == 2 and _is_test_merge(head, parents):
            return BaseCommit(parents[0], role)
        branch = os.environ.get("GITHUB_BASE_REF") or event_field("pull_request.base.ref")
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


def _is_test_merge(head: str, parents: list[str]) -> bool:
    """The author's own commit can be a merge too, of the target branch into theirs."""
    authors = event_field("pull_request.head.sha")
    if parents[1] == authors:
        return True
    on_merge_ref = os.environ.get("GITHUB_REF", "").endswith("/merge")
    return on_merge_ref and head != authors and head == os.environ.get("GITHUB_SHA")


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
    role, remote, shallow = "the merge base with the default branch", git.remote(), git.is_shallow()
    defaults = [f"refs/remotes/{remote}/{name}" for name in ("HEAD", *USUAL_DEFAULTS) if remote]
    # A CI checkout may give its one local branch any name.
    defaults += [f"refs/heads/{name}" for name in USUAL_DEFAULTS if not (shallow and remote)]
    for default in defaults:
        if commit := git.ask("merge-base", head, default):
            return BaseCommit(commit, role)
    why = "the clone does not reach the merge base with the default branch"
    try:
        if remote and (branch := _default_of(git, remote)):
            # Commits that were never pushed cannot be asked for.
            pushed = git.ask("merge-base", head, "@{upstream}") or head
            with remote_graph(git, [pushed, branch]) as graph:
                if commit := graph.ask("merge-base", "refs/wanted/0", "refs/wanted/1"):
                    return BaseCommit(commit, role)
            raise NoMergeBaseError(f"{why}, nor do the remote's {DEPTH} latest commits")
    except GitError as error:
        raise NoMergeBaseError(f"{why}, and {error}") from error
    if shallow:
        raise NoMergeBaseError(why)
    if len((git.ask("for-each-ref", "--format=%(refname)", "refs/heads") or "").split()) > 1:
        raise NoMergeBaseError(f"no branch is the default, or named {' or '.join(USUAL_DEFAULTS)}")
    return BaseCommit(head, "the checked-out commit")  # the only line of work that there is


def _default_of(git: Git, remote: str) -> str | None:
    names = ["HEAD", *(f"refs/heads/{name}" for name in USUAL_DEFAULTS)]
    listed = git.text("ls-remote", "--", remote, *names).split()
    return next((name for name in names if name in listed), None)


def _valid(commit: str | None) -> str | None:
    return commit if commit and is_commit(commit) and commit.strip("0") else None


def ancestors(git: Git, commit: str) -> list[str]:
    """The commits before this one, nearest first, as far as this repository knows them."""
    found = (git.ask("rev-list", f"--max-count={DEPTH}", commit, "--") or commit).split()
    # Where a shallow clone ends, the last commit still names its parents.
    return list(dict.fromkeys(found + git.parents(found[-1])))[1:]


@contextmanager
def remote_graph(git: Git, wanted: Sequence[str]) -> Iterator[Git]:
    """A scratch repository with the remote's commits behind each of `wanted`, without their files.

    They are at refs/wanted/0 and so on. Deepening the user's clone would change what their own
    later steps see, such as `git describe`.
    """
    remote = git.remote()
    if not remote:
        git.require_trust()
        raise GitError("the clone has no remote")
    url = git.text("ls-remote", "--get-url", "--", remote)
    if ":" not in url:
        url = os.path.join(git.ask("rev-parse", "--show-toplevel") or "", url)
    # The checkout's credentials are in its own configuration. They reach no file or argument.
    local = git.ask("config", "--local", "--includes", "-z", "--get-regexp", _HOW_TO_CONNECT) or ""
    settings = [row.partition("\n")[::2] for row in local.split("\0") if row]
    settings.append(("remote.graph.url", url))
    env: dict[str, str] = {}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    env["GIT_CONFIG_COUNT"] = str(first + len(settings))
    object_format = git.text("rev-parse", "--show-object-format")
    with tempfile.TemporaryDirectory(prefix="sizeguard-", ignore_cleanup_errors=True) as folder:
        scratch = Git(env | {"GIT_DIR": folder})
        scratch.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        refspecs = [f"{name}:refs/wanted/{number}" for number, name in enumerate(wanted)]
        scratch.run(*FETCH, f"--depth={DEPTH}", "--filter=tree:0", "graph", *refspecs)
        yield scratch
