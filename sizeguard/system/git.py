"""Run git without prompts, and keep credentials out of what it says."""

import os
import re
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from sizeguard.errors import SizeguardError

# Leave FETCH_HEAD, tags, submodules and remote-tracking branches as they are.
FETCH = (
    *("fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-prune"),
    *("--no-recurse-submodules", "--no-auto-gc", "--refmap="),
)
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "LC_ALL": "C"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class GitError(SizeguardError):
    """A git command failed."""


class Git(NamedTuple):
    """The repository of the working directory, unless `env` names another."""

    env: Mapping[str, str] = {}

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                input=stdin,
                capture_output=True,
                env={**os.environ, **_UNATTENDED, **self.env},
                start_new_session=True,  # without a terminal, ssh cannot ask either
            )
        except OSError as error:
            raise GitError(f"git cannot be run: {error.strerror}", "install git") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            said = " ".join(line.strip() for line in lines if line and not line.startswith("hint:"))
            raise GitError(f"git {arguments[0]} failed: {_CREDENTIALS.sub('', said)}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.run(*arguments, stdin=stdin).decode(errors="replace").strip()

    def ask(self, *arguments: str) -> str | None:
        """For questions to which failure is an answer."""
        try:
            return self.text(*arguments) or None
        except GitError:
            return None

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
