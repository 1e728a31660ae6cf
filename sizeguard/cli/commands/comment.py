"""`sizeguard comment`"""

import os
import re
from pathlib import Path
from typing import get_args

import click

from sizeguard.budgets.checking.saved import read_results
from sizeguard.ci.actions import append_step_summary, is_step_summary
from sizeguard.ci.comment import BODY_LIMITS, comment_markdown, marker_for
from sizeguard.ci.destination import TOKEN_HINTS, Host, detect_host, find_destination
from sizeguard.cli import options
from sizeguard.cli.output import to_stdout, warn
from sizeguard.errors import SizeguardError
from sizeguard.output.views.check.comment import has_news
from sizeguard.system.files import append


def _commit(_context: click.Context, _option: click.Parameter, sha: str | None) -> str | None:
    # An empty value, from an unset variable, must not switch the check off.
    if sha is not None and not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", sha):
        raise click.BadParameter(f"{sha!r} is not a full commit id")
    return sha and sha.lower()


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.ANY_PATH, metavar="RESULT...")
@click.option(
    "--pr",
    "number",
    type=click.IntRange(1),
    metavar="N",
    help="The pull or merge request.  [default: the CI job's]",
)
@click.option(
    "--key", default="default", show_default=True, metavar="KEY", help="One comment for each key."
)
@click.option("--dry-run", is_flag=True, help="Print the comment. Needs no token or network.")
@click.option(
    "--only-if-changed",
    is_flag=True,
    help="Create no comment when nothing changed. One that exists is still updated.",
)
@click.option(
    "--head-sha",
    metavar="SHA",
    callback=_commit,
    help="Post only if this is the pull request's head. Without --pr, find it by this commit."
    "  [default: the CI job's]",
)
@options.summary_option
@click.option(
    "--host",
    type=click.Choice(get_args(Host)),
    help="The service.  [default: gitlab in GitLab CI, else github]",
)
@click.option(
    "--repo",
    "repository",
    metavar="OWNER/NAME",
    help="The repository, or a GitLab project's path or id.  [default: the CI job's]",
)
@click.option(
    "--api-url",
    metavar="URL",
    help="The API's base URL.  [default: the CI job's, else the public service]",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long the server may stay silent.",
)
@click.option(
    "--max-wait",
    type=click.IntRange(0, 86_400),
    default=180,
    show_default=True,
    metavar="SECONDS",
    help="The most to wait between tries, in total.",
)
def comment(
    paths: tuple[Path, ...],
    number: int | None,
    key: str,
    dry_run: bool,
    only_if_changed: bool,
    head_sha: str | None,
    summary: Path | None,
    host: Host | None,
    repository: str | None,
    api_url: str | None,
    timeout: int,
    max_wait: int,
) -> int:
    """Post saved checks as one comment.

    Merges results of `check --format json` into one comment on a pull request. A RESULT is
    a file, or a folder of them.

    \b
    Examples:
      sizeguard comment results/
      sizeguard comment results/ --dry-run
      sizeguard comment results/ --key wheels --only-if-changed
      sizeguard comment result.json --host gitlab --repo group/project --pr 12

    The token comes from SIZEGUARD_TOKEN, else from GITHUB_TOKEN or GH_TOKEN for GitHub and
    GITLAB_TOKEN for GitLab.

    Exit status: 0 whatever the verdict, also with a read-only token; 2 could not post.
    """
    host = host or detect_host(os.environ)
    marker = marker_for(key)
    results = read_results(paths)
    heading = f"{marker}\n\n"
    markdown = comment_markdown(results, BODY_LIMITS[host] - len(heading.encode()))
    body = heading + markdown
    if summary:
        append(summary, markdown.encode() + b"\n")
    if dry_run:
        to_stdout(body.encode())
        return 0

    destination = find_destination(
        os.environ, host, api_url=api_url, repository=repository, number=number, head_sha=head_sha
    )
    if not destination.token:
        if not destination.from_fork:
            raise SizeguardError("there is no token to post with", TOKEN_HINTS[host])
        _fall_back("a fork's job has no token", markdown, summary)
        return 0

    # Imported late so that --dry-run and --help do not load httpx.
    from sizeguard.ci.posting import OutdatedError, post
    from sizeguard.system.http import ForbiddenError, Patience

    create = not only_if_changed or has_news(results)
    patience = Patience(timeout, max_wait, warn)
    try:
        done = post(destination, marker, body, create=create, patience=patience)
    except ForbiddenError as error:
        remedy = "this is usual for a fork" if destination.from_fork else TOKEN_HINTS[host]
        _fall_back(f"the token is read-only; {remedy}. {error}", markdown, summary)
    except OutdatedError as error:
        warn(f"no comment was posted: {error}")
    else:
        to_stdout(f"{done}\n".encode())
    return 0


def _fall_back(reason: str, markdown: str, summary: Path | None) -> None:
    warn(f"no comment was posted: {reason}")
    if not is_step_summary(summary):
        append_step_summary(markdown)
