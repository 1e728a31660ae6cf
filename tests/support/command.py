"""Run sizeguard as a user does."""

import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from support.fork_server import ForkServer

# As the command does. Beside numpy's threads, workers cannot be forked, and start more slowly.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

FRESH = (sys.executable, "-m", "sizeguard")
TIMEOUT = 600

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


_server = ForkServer(environment())


def _text(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogateescape").read()


def run(*args, cwd=None, env=None, program=None) -> Result:
    """Run the command. `env` is added to the environment. A hang fails the test.

    Its process is forked from one that has done the imports. It is a new Python if `program` is
    given, such as `FRESH`, or if `env` changes how Python starts.
    """
    args, env = list(map(str, args)), environment(env)
    if program or not (ended := _server.run(args, cwd, env, TIMEOUT)):
        done = subprocess.run(
            [*(program or FRESH), *args],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT,
        )
        ended = done.returncode, done.stdout, done.stderr
    code, out, err = ended
    return Result(code, _text(out), _text(err))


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
