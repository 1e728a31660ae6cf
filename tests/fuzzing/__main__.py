"""`python -m fuzzing`, with tests/ on the path. Exit status 1 means that it found a fault."""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from fuzzing.cases import FAMILIES, make_case
from fuzzing.runner import run_cases

_VERDICTS = ("accepted", "refused", "fault")


def main() -> int:
    parser = argparse.ArgumentParser(prog="fuzzing", description="Fuzz sizeguard's readers.")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), help="for faulty inputs")
    options = parser.parse_args()
    started = time.monotonic()
    counts: Counter[tuple[str, str]] = Counter()
    for outcome in run_cases(options.seed, range(options.first, options.first + options.count)):
        counts.update([(outcome.family, outcome.verdict), ("all", outcome.verdict)])
        if outcome.verdict == "fault":
            _, case = make_case(options.seed, outcome.number)
            kept = options.keep / f"{options.seed}-{outcome.number}" / case.name
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(case.content)
            print(f"{kept}: {outcome.detail}", flush=True)
    print(" " * 24 + "".join(f"{verdict:>10}" for verdict in _VERDICTS))
    for family in (*FAMILIES, "all"):
        print(f"{family:24}" + "".join(f"{counts[family, verdict]:10,}" for verdict in _VERDICTS))
    print(
        f"{options.count:,} inputs from seed {options.seed} in {time.monotonic() - started:.0f} s"
    )
    return 1 if counts["all", "fault"] else 0


sys.exit(main())
