"""Time whole processes, taking turns so that a busy moment hits them all alike."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]
SIZEGUARD = (sys.executable, "-m", "sizeguard")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    mebibytes: float  # the peak of its largest process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def take_turns(
    commands: Mapping[str, Command],
    rounds: int,
    cwd: Path,
    *,
    failing: Collection[str] = (),
    typical: Callable[[Iterable[float]], float] = median,
) -> dict[str, Cost]:
    """The commands named in `failing` have to exit with 1, and the others with 0.

    One run of the first command, not counted, warms the file cache.
    """
    turns = [next(iter(commands)), *list(commands) * rounds]
    runs = [(name, _run(commands[name], cwd, int(name in failing))) for name in turns][1:]
    return {
        name: Cost(*map(typical, zip(*(cost for ran, cost in runs if ran == name), strict=True)))
        for name in commands
    }


def _run(command: Command, cwd: Path, status: int) -> Cost:
    # An installed package has its bytecode, and a runner's variables would change the work.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONDONT", "GITHUB_", "CI"))}
    with tempfile.NamedTemporaryFile("r") as peak:
        # Under GNU time, since a child of this process would count our memory as its own.
        timed = ["/usr/bin/time", "--quiet", "-f", "%M", "-o", peak.name, *command]
        started, used = time.perf_counter(), _cpu_seconds()
        done = subprocess.run(
            timed, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        seconds = time.perf_counter() - started
        # Python exits with 1 after a crash, too.
        if done.returncode != status or b"Traceback" in done.stderr:
            raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stderr.decode()}")
        return Cost(seconds, _cpu_seconds() - used, int(peak.read()) / 1024)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
