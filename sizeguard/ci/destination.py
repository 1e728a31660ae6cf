"""Where a comment goes: the options, completed from the CI system's environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from sizeguard.errors import SizeguardError
from sizeguard.history.provenance import event_field

Host = Literal["github", "gitlab"]

TOKEN_VARIABLES: dict[Host, tuple[str, ...]] = {
    "github": ("SIZEGUARD_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"),
    "gitlab": ("SIZEGUARD_TOKEN", "GITLAB_TOKEN"),
}
TOKEN_HINTS: dict[Host, str] = {
    "github": "set GITHUB_TOKEN to a token with the permission `pull-requests: write`",
    "gitlab": "set GITLAB_TOKEN to a token with the `api` scope; CI_JOB_TOKEN cannot write notes",
}
_PATH_PART = r"(?!\.+(?:/|$))[A-Za-z0-9_.-]+"
_REPOSITORY: dict[Host, str] = {
    "github": f"{_PATH_PART}/{_PATH_PART}",
    "gitlab": f"[0-9]+|{_PATH_PART}(/{_PATH_PART})+",
}


@dataclass(frozen=True, slots=True)
class Destination:
    host: Host
    api_url: str
    repository: str
    number: int | None  # None: the open pull request whose head is `head_sha`
    head_sha: str | None
    from_fork: bool
    token: str | None = field(repr=False)


class _Job(NamedTuple):
    """What the CI system says about the running job."""

    api_url: str
    repository: str | None
    number: int | None
    head_sha: str | None  # can find a pull request
    from_fork: bool
    built_sha: str | None = None  # the author's commit, on a pull request or a topic branch


def detect_host(environment: Mapping[str, str]) -> Host:
    return "gitlab" if environment.get("GITLAB_CI") else "github"


def find_destination(
    environment: Mapping[str, str],
    host: Host,
    *,
    api_url: str | None = None,
    repository: str | None = None,
    number: int | None = None,
    head_sha: str | None = None,
) -> Destination:
    job = _github_job(environment) if host == "github" else _gitlab_job(environment)
    if repository and job.repository and repository.lower() != job.repository.lower():
        # The job's number would name an unrelated pull request in another repository.
        job = _Job(job.api_url, None, None, None, False)
    # Runs finish in any order, so only that of the head may post. A job that names another pull
    # request than its own did not build that one.
    is_own = job.number in (None, number or job.number)
    number, head_sha = number or job.number, head_sha or job.head_sha
    if number and is_own:
        head_sha = head_sha or job.built_sha
    if number is None and head_sha is None:
        raise SizeguardError(
            "there is nothing to comment on: this is not a pull request or merge request job",
            "pass --pr N or --head-sha SHA, or print the comment with --dry-run",
        )
    repository = repository or job.repository
    if not repository:
        raise SizeguardError("the repository is not known", "pass --repo OWNER/NAME")
    if not re.fullmatch(_REPOSITORY[host], repository):
        raise SizeguardError(f"{repository!r} is not a repository", "write it as OWNER/NAME")
    token = _token(environment, host)
    return Destination(
        host, api_url or job.api_url, repository, number, head_sha, job.from_fork, token
    )


def _token(environment: Mapping[str, str], host: Host) -> str | None:
    for name in TOKEN_VARIABLES[host]:
        if token := environment.get(name, "").strip():
            # The HTTP library would quote a bad header value in its error.
            if not re.fullmatch(r"[!-~]+", token):
                raise SizeguardError(
                    f"{name} holds characters that no token has", "set it to the token alone"
                )
            return token
    return None


def _github_job(environment: Mapping[str, str]) -> _Job:
    event = partial(event_field, environment=environment)
    # Without a readable event, GITHUB_REF or --pr can still name the pull request.
    ref = re.fullmatch(r"refs/pull/(\d+)/(merge|head)", environment.get("GITHUB_REF", ""))
    number = _number(event("pull_request.number")) or _number(ref[1] if ref else None)
    if event("issue.pull_request"):
        number = _number(event("issue.number"))
    head, base = (event(f"pull_request.{side}.repo.full_name") for side in ("head", "base"))
    # On a pull request, GITHUB_SHA is the test merge and not the head.
    built_sha = event("pull_request.head.sha")
    if environment.get("GITHUB_EVENT_NAME") == "push":
        pushed = environment.get("GITHUB_REF", "")
        default = f"refs/heads/{event('repository.default_branch')}"
        if pushed.startswith("refs/heads/") and pushed != default:
            built_sha = environment.get("GITHUB_SHA", "")
    return _Job(
        environment.get("GITHUB_API_URL") or "https://api.github.com",
        environment.get("GITHUB_REPOSITORY"),
        number,
        event("workflow_run.head_sha") or None,
        # Dependabot's pull requests get no secrets either.
        head != base or environment.get("GITHUB_ACTOR") == "dependabot[bot]",
        built_sha or None,
    )


def _gitlab_job(environment: Mapping[str, str]) -> _Job:
    project = environment.get("CI_MERGE_REQUEST_PROJECT_ID") or environment.get("CI_PROJECT_ID")
    source = environment.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID")
    number = _number(environment.get("CI_MERGE_REQUEST_IID"))
    # Set only where CI_COMMIT_SHA is a merge that GitLab made.
    built_sha = environment.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
    branch = environment.get("CI_COMMIT_BRANCH")
    if number or (branch and branch != environment.get("CI_DEFAULT_BRANCH")):
        built_sha = built_sha or environment.get("CI_COMMIT_SHA")
    return _Job(
        environment.get("CI_API_V4_URL") or "https://gitlab.com/api/v4",
        project,
        number,
        None,
        bool(source) and source != project,
        built_sha or None,
    )


def _number(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"[1-9][0-9]{0,17}", str(value)) else None
