"""Run git without prompts, and keep credentials out of what it says."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from sizeguard.errors import SizeguardError
from sizeguard.system.processes import running

# Leave FETCH_HEAD, tags, submodules and remote-tracking branches as they are.
FETCH = (
    *("fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-prune"),
    *("--no-recurse-submodules", "--no-auto-gc", "--refmap="),
)
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "LC_ALL": "C"}
# Git's words for a repository of another user, since 2.37.1 and before it.
_OTHER_OWNER = re.compile(r"(?:dubious ownership in repository at |unsafe repository \()'(.*)'")
# From git, an HTTP proxy, GitHub, GitLab and Bitbucket.
_TOO_LARGE = re.compile(
    r"HTTP 413|error: 413|GH001|size limit|(?:allowed|maximum(?: file)?) size|too (?:large|big)"
    r"|exceed.*(?:quota|storage|[KMG]i?B limit)",
    re.IGNORECASE,
)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class GitError(SizeguardError):
    """A git command failed."""


class OwnershipError(GitError):
    """Git does not trust the repository, as it belongs to another user."""


class TooLargeError(GitError):
    """The remote refused a push for its size."""


class Git(NamedTuple):
    """The repository of the working directory, unless `env` or `folder` names another."""

    env: Mapping[str, str] = {}
    folder: Path | None = None

    def run(self, *arguments: str, stdin: bytes = b"", settings: Sequence[str] = ()) -> bytes:
        options = [word for setting in settings for word in ("-c", setting)]
        options += ["-C", str(self.folder)] if self.folder else []
        command, env = ["git", *options, *arguments], {**os.environ, **_UNATTENDED, **self.env}
        try:
            with running("git", command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env) as git:
                stdout, stderr = git.communicate(stdin)
        except OSError as error:
            raise GitError(f"git cannot be run: {error.strerror}", "install git") from error
        if git.returncode:
            raise _failure(arguments[0], stderr.decode(errors="replace"))
        return stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.run(*arguments, stdin=stdin).decode(errors="replace").strip()

    def ask(self, *arguments: str) -> str | None:
        """For questions to which failure is an answer."""
        try:
            return self.text(*arguments) or None
        except GitError:
            return None

    def require_trust(self) -> None:
        """Raise OwnershipError if that is why questions go unanswered."""
        try:
            self.run("rev-parse", "--git-dir")
        except OwnershipError:
            raise
        except GitError:
            pass

    def resolve(self, revision: str) -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def parents(self, commit: str) -> list[str]:
        """From the commit object, which lists them even where a shallow clone ends."""
        header = (self.ask("cat-file", "commit", commit) or "").partition("\n\n")[0]
        return re.findall(r"(?m)^parent ([0-9a-f]+)$", header)

    def remote(self) -> str | None:
        """`origin`, or else the first remote."""
        remotes = (self.ask("remote") or "").split()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"


def _failure(command: str, stderr: str) -> GitError:
    if found := _OTHER_OWNER.search(stderr):
        return OwnershipError(
            f"git refuses {found[1]}, which belongs to another user (dubious ownership)",
            f"if you trust it: git config --global --add safe.directory {shlex.quote(found[1])}",
        )
    lines = (line.strip() for line in stderr.splitlines() if line and not line.startswith("hint:"))
    kind = TooLargeError if command == "push" and _TOO_LARGE.search(stderr) else GitError
    return kind(f"git {command} failed: {_CREDENTIALS.sub('', ' '.join(lines))}")
