"""Find the commit to count growth from, also beyond a shallow clone's end, and its stored build."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from sizeguard.analysis.identity import platform_of
from sizeguard.analysis.pairing import pair_artifacts
from sizeguard.errors import InputError
from sizeguard.history.provenance import first_variable
from sizeguard.history.record import Record, is_commit
from sizeguard.history.store import Store
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.system.git import FETCH, Git, GitError
from sizeguard.system.grouping import grouped

DEPTH = 200
_HOW_TO_CONNECT = r"^(https?|credential|url|protocol|ssh)\.|^core\.(sshcommand|askpass|gitproxy)$"


_SHORT = 10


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


def ancestors(git: Git, commit: str) -> list[str]:
    """The commit and those before it, nearest first, as far as this repository knows them."""
    found = (git.ask("rev-list", f"--max-count={DEPTH}", commit, "--") or commit).split()
    # Where a shallow clone ends, the last commit still names its parents.
    return list(dict.fromkeys(found + git.parents(found[-1])))


@contextmanager
def remote_graph(git: Git, wanted: Sequence[str]) -> Iterator[Git]:
    """A scratch repository with the remote's commits behind each of `wanted`, without their files.

    They are at refs/wanted/0 and so on. Deepening the user's clone would change what their own
    later steps see, such as `git describe`.
    """
    remote = git.remote()
    if not remote:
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


class Lookup(NamedTuple):
    """`note` says which build was chosen, or why there is none."""

    note: str
    warnings: list[str]
    snapshot: Snapshot | None = None
    name: str = ""


def find_baseline(store: Store, build: Snapshot) -> Lookup:
    if store.is_new:
        return Lookup(f"no baseline yet: nothing is recorded in {store.name}", [])
    git = Git()
    base = base_commit(git)
    if base is None:
        return Lookup("no baseline: there is no earlier commit here to compare with", [])
    warnings = [base.doubt] if base.doubt else []
    wanted = f"{base.commit[:_SHORT]}, {base.role}"
    for commit, records in _recorded(store, git, base.commit, warnings):
        try:
            artifacts = _counterparts(store, records, build.artifacts)
        except InputError as error:
            warnings.append(error.message)
            continue
        if not artifacts:
            continue  # only other jobs of the matrix recorded this commit
        name, note = commit[:_SHORT], wanted
        if commit != base.commit:
            note = f"{name}, the nearest recorded ancestor of {wanted}"
            name += f" (nearest recorded ancestor of {base.commit[:_SHORT]})"
        snapshot = Snapshot(artifacts=artifacts)
        return Lookup(f"the baseline is {note}", warnings, snapshot, name)
    note = f"no baseline yet: {store.name} has no such build of {wanted}, or of a recent ancestor"
    return Lookup(note, warnings)


def _recorded(
    store: Store, git: Git, start: str, warnings: list[str]
) -> Iterator[tuple[str, list[Record]]]:
    seen: set[str] = set()
    for found in _commits_nearest_first(git, start, warnings):
        commits = [commit for commit in found if commit not in seen]
        seen.update(commits)
        records, problems = store.records_of(commits)
        warnings += [problem.message for problem in problems]
        by_commit = grouped(records, lambda record: record.commit)
        yield from ((commit, by_commit[commit]) for commit in commits if commit in by_commit)


def _commits_nearest_first(git: Git, start: str, warnings: list[str]) -> Iterator[list[str]]:
    """Each step costs more than the last, and is taken only if that found nothing."""
    yield [start]
    if not git.is_shallow() and git.resolve(start):
        yield ancestors(git, start)
        return
    try:
        with remote_graph(git, [start]) as graph:
            found = ancestors(graph, start)
    except GitError as error:
        warnings.append(
            f"the ancestors of {start[:_SHORT]} are known only as far as the clone has them "
            f"({error}); a deeper checkout may find a baseline"
        )
        found = ancestors(git, start)
    yield found


def _counterparts(
    store: Store, records: Sequence[Record], built: Sequence[Artifact]
) -> list[Artifact]:
    """For each built artifact, the recorded one with the most labels in common, in full."""
    latest = {
        (artifact.name, platform_of(artifact), *sorted(artifact.labels.items())): (record, place)
        for record in sorted(records, key=lambda record: record.recorded_at or record.date)
        for place, artifact in enumerate(record.artifacts)
    }
    origins = {id(record.artifacts[place]): (record, place) for record, place in latest.values()}
    recorded = [record.artifacts[place] for record, place in reversed(latest.values())]
    chosen: dict[int, tuple[Record, int]] = {}
    for labels in {frozenset(artifact.labels.items()) for artifact in built}:
        likeliest = sorted(recorded, key=lambda old: _distance(labels, old))
        alike = [artifact for artifact in built if frozenset(artifact.labels.items()) == labels]
        for old, new in pair_artifacts(likeliest, alike):
            if old and new:
                chosen[id(new)] = origins[id(old)]
    needed = {record.details: record for record, _ in chosen.values()}
    details = {digest: store.details(record).artifacts for digest, record in needed.items()}
    for digest, record in needed.items():
        if [a.name for a in details[digest]] != [a.name for a in record.artifacts]:
            raise InputError(f"a record of {record.commit} names another build's details")
    in_order = (chosen[id(new)] for new in built if id(new) in chosen)
    return [details[record.details][place] for record, place in in_order]


def _distance(labels: frozenset[tuple[str, str]], artifact: Artifact) -> tuple[int, int]:
    return -len(labels & artifact.labels.items()), len(artifact.labels)
