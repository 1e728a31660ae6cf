"""Run cases in a fresh interpreter, and carry on in another when a case crashes or hangs it."""

import faulthandler
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from support import command

from fuzzing.cases import make_case
from fuzzing.pipeline import is_accepted

MEMORY_CAP = 1 << 30
CPU_SECONDS_PER_CASE = 10  # not wall time, which depends on what else the machine is doing
BLOCKED_SECONDS = 600  # ends a case that waits without using the CPU


class Outcome(NamedTuple):
    number: int
    family: str
    verdict: str  # "accepted", "refused" or "fault"
    detail: str = ""
    digest: int = 0  # of the input, to count the different ones


def run_cases(seed: int, numbers: range, setup: str = "", every: int = 1) -> Iterator[Outcome]:
    """One case in `every` goes through all the commands, and the others through their reader.

    `setup` is code to run first in each interpreter, where this module is `runner`.
    """
    env = command.environment({"PYTHONPATH": os.pathsep.join(sys.path)})
    prelude = f"{command.memory_cap(MEMORY_CAP)}\nfrom fuzzing import runner\n{setup}"
    with tempfile.TemporaryDirectory() as folder:
        while numbers:
            code = f"{prelude}\nrunner.serve({seed}, {numbers!r}, {folder!r}, {every})"
            with subprocess.Popen(
                [sys.executable, "-c", code], env=env, stdout=subprocess.PIPE
            ) as child:
                try:
                    if not child.stdout.readline():
                        raise RuntimeError("the interpreter that runs the cases did not start")
                    for line in child.stdout:
                        yield Outcome(*json.loads(line))
                        numbers = numbers[1:]
                    status = child.wait()
                finally:
                    child.kill()
            if numbers:
                death = f"the process died with status {status}"
                yield Outcome(numbers[0], make_case(seed, numbers[0])[0], "fault", death)
                numbers = numbers[1:]


def serve(seed: int, numbers: range, folder: str, every: int) -> None:
    """Print a line when ready, and then each case's outcome as a line of JSON."""
    gc.set_threshold(50_000)
    warnings.simplefilter("error", RuntimeWarning)  # as numpy's on an overflow
    faulthandler.enable()
    for timeout in (signal.SIGPROF, signal.SIGALRM):
        # The default action ends the process even inside native code; the handler says where.
        signal.signal(timeout, signal.SIG_DFL)
        faulthandler.register(timeout, chain=True)
    print("ready", flush=True)
    for number in numbers:
        family, case = make_case(seed, number)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
        signal.alarm(BLOCKED_SECONDS)
        try:
            accepted = is_accepted(family, case, Path(folder, case.name), number % every == 0)
            outcome = Outcome(number, family, "accepted" if accepted else "refused")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{place.filename}:{place.lineno}"
            outcome = Outcome(number, family, "fault", f"{where}: {error!r:.200}")
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        print(json.dumps(outcome._replace(digest=zlib.crc32(case.content))), flush=True)
