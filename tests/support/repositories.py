"""Local git repositories, on a machine that has no git identity."""

import os
import subprocess
from pathlib import Path

NO_IDENTITY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "user.useConfigOnly",
    "GIT_CONFIG_VALUE_0": "true",
}


def git(folder: Path, *args) -> str:
    identity = ("-c", "user.name=sizeguard", "-c", "user.email=sizeguard@invalid")
    done = subprocess.run(
        ["git", *identity, *map(str, args)],
        cwd=folder,
        env=os.environ | NO_IDENTITY,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder: Path, title: str) -> str:
    git(folder, "commit", "--allow-empty", "-m", title)
    return git(folder, "rev-parse", "HEAD")


def project(folder: Path) -> Path:
    """A repository with one commit on main, pushed to `remote.git` beside it."""
    folder.mkdir(exist_ok=True)
    git(folder.parent, "init", "--bare", "-b", "main", "remote.git")
    git(folder, "init", "-b", "main")
    git(folder, "remote", "add", "origin", (folder.parent / "remote.git").as_uri())
    commit(folder, "Start")
    git(folder, "push", "origin", "main")
    return folder


def shallow_clone(source: Path, name: str, ref: str = "main") -> Path:
    """One commit and a detached HEAD, as CI checks out."""
    folder = source.parent / name
    git(source.parent, "init", name)
    git(folder, "remote", "add", "origin", (source.parent / "remote.git").as_uri())
    git(folder, "fetch", "--depth=1", "origin", ref)
    git(folder, "checkout", "--detach", "FETCH_HEAD")
    return folder
