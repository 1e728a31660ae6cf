"""`python -m fuzzing`, with tests/ on the path. Exit status 1 means that it found a fault."""

import argparse
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from fuzzing.cases import FAMILIES, make_case
from fuzzing.runner import Outcome, run_cases

_COLUMNS = ("accepted", "refused", "fault", "in full", "repeated")


def main() -> int:
    parser = argparse.ArgumentParser(prog="fuzzing", description="Fuzz sizeguard's readers.")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--every", type=int, default=25, help="one in this many goes all the way")
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), help="for faulty inputs")
    options = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    numbers, seen = range(options.first, options.first + options.count), set()
    with suppress(KeyboardInterrupt):
        for outcome in run_cases(options.seed, numbers, every=options.every):
            columns = [outcome.verdict] + ["in full"] * (outcome.number % options.every == 0)
            if outcome.verdict == "fault":
                _keep(outcome, options.seed, options.keep)
            elif outcome.digest in seen:
                columns = ["repeated"]
            seen.add(outcome.digest)
            counts.update((row, column) for row in (outcome.family, "all") for column in columns)
    print(" " * 24 + "".join(f"{column:>10}" for column in _COLUMNS))
    for family in (*FAMILIES, "all"):
        print(f"{family:24}" + "".join(f"{counts[family, column]:10,}" for column in _COLUMNS))
    seconds = sum(os.times()[:4])
    print(f"{len(seen):,} different inputs from seed {options.seed} in {seconds:.0f} s of CPU time")
    return 1 if counts["all", "fault"] else 0


def _keep(outcome: Outcome, seed: int, folder: Path) -> None:
    _, case = make_case(seed, outcome.number)
    kept = folder / f"{seed}-{outcome.number}" / case.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_bytes(case.content)
    print(f"{kept}: {outcome.detail}", flush=True)


sys.exit(main())
