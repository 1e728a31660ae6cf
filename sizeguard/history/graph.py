"""Ancestry, also beyond the end of a shallow clone."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sizeguard.system.git import FETCH, Git, GitError

DEPTH = 200
_HOW_TO_CONNECT = r"^(https?|credential|url|protocol|ssh)\.|^core\.(sshcommand|askpass|gitproxy)$"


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
