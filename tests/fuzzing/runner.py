"""Run cases in a child process, and carry on in a new one when a case crashes or hangs it."""

import faulthandler
import gc
import multiprocessing
import resource
import signal
import tempfile
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from fuzzing.cases import make_case
from fuzzing.pipeline import is_accepted

MEMORY_CAP = 1 << 30
SECONDS_PER_CASE = 10


class Outcome(NamedTuple):
    number: int
    family: str
    verdict: str  # "accepted", "refused" or "fault"
    detail: str = ""


def run_cases(seed: int, numbers: range) -> Iterator[Outcome]:
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        while numbers:
            ours, theirs = context.Pipe(duplex=False)
            child = context.Process(target=_serve, args=(seed, numbers, Path(folder), theirs))
            child.start()
            theirs.close()
            try:
                while numbers:
                    yield ours.recv()
                    numbers = numbers[1:]
            except EOFError:
                child.join()
                death = f"the process died with status {child.exitcode}"
                yield Outcome(numbers[0], make_case(seed, numbers[0])[0], "fault", death)
                numbers = numbers[1:]
            finally:
                child.kill()
                child.join()
                ours.close()


def _serve(seed: int, numbers: range, folder: Path, pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    gc.set_threshold(50_000)
    # The default action ends the process even inside native code; the handler says where.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.enable(2)
    faulthandler.register(signal.SIGALRM, 2, chain=True)
    for number in numbers:
        family, case = make_case(seed, number)
        path = folder / case.name
        path.write_bytes(case.content)
        signal.alarm(SECONDS_PER_CASE)
        try:
            outcome = Outcome(number, family, "accepted" if is_accepted(case, path) else "refused")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{place.filename}:{place.lineno}"
            outcome = Outcome(number, family, "fault", f"{where}: {error!r:.200}")
        signal.alarm(0)
        path.unlink()
        pipe.send(outcome)
