"""`python -m fuzzing.guided PARSER`: fuzz one parser with atheris, guided by its coverage.

A run goes on from the inputs that the last one kept. Exit status 1 means that it found a fault.
"""

import argparse
import gc
import os
import re
import resource
import signal
import sys
import time
import traceback
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from types import FunctionType

import atheris

from fuzzing.mutations import mutate_bytes
from fuzzing.parsers import PARSERS, Parser
from fuzzing.runner import BLOCKED_SECONDS, CPU_SECONDS_PER_CASE, MEMORY_CAP
from sizeguard import SizeguardError
from sizeguard.formats import read_image
from sizeguard.inputs.sniff import sniff
from sizeguard.system.grouping import grouped

_LONGEST_LEG = 120  # seconds; under atheris, memory grows with each input until it meets the cap
_CONTENT = re.compile(rb"(?s)[^\0\xff](?:\0{0,32}[^\0]){0,63}\0{0,16}")


class Run:
    def __init__(self, parser: Parser, folder: Path, seconds: float) -> None:
        self._parser, self._folder, self._seconds = parser, folder, seconds
        self._seeds = grouped(parser.seeds(), len)  # by size, which few changes alter
        self._started, self._counts, self._faults = time.process_time(), Counter(), set()
        self._places = cache(self._places_in_seed)

    def test(self, data: bytes) -> None:
        """Go on after a fault, and keep the first input for each line that fails."""
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
        try:
            self._parser.parse(data)
            self._counts["accepted"] += 1
        except SizeguardError:
            self._counts["refused"] += 1
        except Exception as error:
            self._counts["fault"] += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (where := f"{place.filename}:{place.lineno}: {error!r:.30}") not in self._faults:
                self._faults.add(where)
                (kept := self._folder / f"fault-{zlib.crc32(data):08x}").write_bytes(data)
                print(f"{kept}: {place.filename}:{place.lineno}: {error!r:.200}", flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if (spent := time.process_time() - self._started) > min(self._seconds, _LONGEST_LEG):
            counts = ", ".join(f"{n:,} {verdict}" for verdict, n in sorted(self._counts.items()))
            print(f"{self._folder.name}: {counts} in {spent:.0f} s of CPU time", flush=True)
            if spent < self._seconds and not self._faults:
                left = ("--seconds", str(self._seconds - spent))
                os.execv(sys.executable, [*sys.orig_argv, *left])
            os._exit(bool(self._faults))  # libFuzzer counts only wall time, and never returns

    def mutate(self, data: bytes, most: int, seed: int) -> bytes:
        """Mostly change a few bytes where they lie, so that offsets and lengths stay right."""
        random = Random(seed)
        if self._parser.spoil and len(data) > 1 and random.random() < 0.7:
            # Kept inputs are mostly refused ones, which another change seldom mends.
            start = data if random.random() < 0.3 else random.choice(self._parser.seeds())
            return self._parser.spoil(random, start)[:most]
        if not data or not self._parser.has_offsets or random.random() < 0.05:
            return atheris.Mutate(data, most)
        alike = self._seeds.get(len(data))
        places = self._places(random.choice(alike)) if alike else [range(len(data))]
        if random.random() < 0.4:
            return mutate_bytes(random, data, places, changes=1)
        start = random.choice(random.choice(places))
        window = data[start : start + random.choice((4, 8, 16, 64))]
        changed = atheris.Mutate(window, len(window))
        return data[:start] + changed + data[start + len(changed) :]

    def _places_in_seed(self, seed: bytes) -> list[range]:
        extents = [(0, len(seed))]
        if self._parser.aim:
            regions = read_image(sniff(seed), memoryview(seed), tables=False).regions
            extents = [(r.offset, r.offset + r.size) for r in regions if r.kind in self._parser.aim]
        return [range(*m.span()) for extent in extents for m in _CONTENT.finditer(seed, *extent)]


def _too_slow(*_: object) -> None:
    raise RuntimeError(f"it took over {CPU_SECONDS_PER_CASE} s of CPU time")


def main() -> None:
    arguments = argparse.ArgumentParser(prog="fuzzing.guided")
    arguments.add_argument("parser", choices=PARSERS)
    arguments.add_argument("--seconds", type=float, default=600, help="of CPU time")
    arguments.add_argument("--keep", type=Path, default=Path("build/guided"), help="for inputs")
    options = arguments.parse_args()
    parser, folder = PARSERS[options.parser], options.keep / options.parser
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in parser.seeds():
        (corpus / f"seed-{zlib.crc32(seed):08x}").write_bytes(seed)
        with suppress(SizeguardError):
            parser.parse(seed)  # which imports the modules that it needs
    files = parser.files
    for item in gc.get_objects():
        if isinstance(item, FunctionType) and item.__code__.co_filename in files:
            atheris.instrument_func(item)
    gc.freeze()
    warnings.simplefilter("error", RuntimeWarning)  # as numpy's on an overflow
    signal.signal(signal.SIGPROF, _too_slow)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    run = Run(parser, folder, options.seconds)
    flags = [f"-timeout={BLOCKED_SECONDS}", f"-artifact_prefix={folder}/", "-reload=0"]
    flags += ["-max_len=30000", "-len_control=0"] * bool(parser.spoil)  # room for long tokens
    flags.append(f"-cross_over={not parser.has_offsets:d}")
    atheris.Setup([sys.argv[0], *flags, str(corpus)], run.test, custom_mutator=run.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
