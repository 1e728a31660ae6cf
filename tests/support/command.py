"""Run sizeguard as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

# The host's CI system and terminal must not change what a test sees.
HOST_PREFIXES = ("GITHUB_", "GITLAB_", "CI_")
HOST_NAMES = {"CI", "COLUMNS", "FORCE_COLOR", "LINES", "NO_COLOR"}


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"exit {self.code} and no output: {self.err}"
        return json.loads(self.out)


def environment(added=None) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in HOST_NAMES and not name.startswith(HOST_PREFIXES)
    }
    return inherited | {name: str(value) for name, value in (added or {}).items()}


def after(setup: str) -> tuple[str, ...]:
    """A `program` that runs this Python code, and then the command in the same process."""
    return (sys.executable, "-c", f"{setup}\nfrom sizeguard.cli import main\nmain()")


def memory_cap(allowance: int) -> str:
    """Code that lets a fresh interpreter's address space grow by `allowance` bytes.

    numpy is loaded first and with one thread, as it reserves address space for each core.
    """
    return f"""
import os, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy
with open("/proc/self/statm") as statm:
    limit = int(statm.read().split()[0]) * resource.getpagesize() + {allowance}
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
"""


def run(*args, cwd=None, env=None, program=(sys.executable, "-m", "sizeguard")) -> Result:
    """Run the command. `env` is added to the environment. A hang fails the test."""
    done = subprocess.run(
        [*program, *map(str, args)],
        cwd=cwd,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=600,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def measure(*args, **options) -> list[dict]:
    """The artifacts of a JSON report that has to succeed."""
    result = run("report", *args, "--format", "json", **options)
    assert result.code == 0, result.err
    return result.json["artifacts"]


def measure_binary(*args, **options) -> dict:
    """The only binary of the only artifact."""
    (artifact,) = measure(*args, **options)
    (binary,) = artifact["binaries"]
    return binary
