"""Time whole processes, taking turns so that a busy moment hits them all alike."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]
SIZEGUARD = (sys.executable, "-m", "sizeguard")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # the peak of its largest process


def take_turns(commands: Mapping[str, Command], rounds: int, cwd: Path) -> dict[str, Cost]:
    """Return medians. A first round, not counted, warms the file cache."""
    runs = [
        {name: _run(command, cwd) for name, command in commands.items()} for _ in range(rounds + 1)
    ]
    return {
        name: Cost(*(median(run[name][field] for run in runs[1:]) for field in (0, 1)))
        for name in commands
    }


def _run(command: Command, cwd: Path) -> Cost:
    # An installed package has its bytecode, and a runner's variables would change the work.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONDONT", "GITHUB_", "CI"))}
    with tempfile.NamedTemporaryFile("r") as peak:
        # Under GNU time, since a child of this process would count our memory as its own.
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *command]
        started = time.perf_counter()
        done = subprocess.run(
            timed, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr.decode()}")
        return Cost(seconds, int(peak.read()) / 1024)
