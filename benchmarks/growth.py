"""How time and memory grow with the input: at most as n log n."""

from math import log
from pathlib import Path

from benchmarks import generated
from benchmarks.markdown import head, result, row
from benchmarks.timing import SIZEGUARD, Command, take_turns

CACHE = Path(__file__).resolve().parents[1] / ".cache" / "generated"
# In functions. The first is so small that it costs only the start-up.
TINY, SMALL, LARGE = 80, 18_000, 180_000
_BINARIES = 1, 100, 1000
_ROUNDS = 2


def commands(functions: int, cache: Path = CACHE) -> dict[str, Command]:
    linux, edited = (generated.linux(cache, functions, is_edited) for is_edited in (False, True))
    stripped, dll = linux / "stripped.so", generated.windows(cache, functions) / "library.dll"
    return {
        "References": ["report", linux / "named.so", "--no-infer"],
        "Inference": ["report", stripped],
        "Matching": ["diff", stripped, edited / "stripped.so"],
        "`why`": ["why", "payload", linux / "named.so"],
        "`why`, stripped": ["why", "payload", stripped],
        "A map of lld": ["report", stripped, "--debug-file", linux / "library.map"],
        "A map of lld-link": ["report", dll, "--debug-file", dll.with_suffix(".map")],
        "A PDB": ["report", dll, "--debug-file", dll.with_suffix(".pdb")],
    }


def table(folder: Path, rounds: int | None) -> None:
    print("The least processor time and peak memory, less those for a tiny input.\n")
    columns = "Growth in time", "In memory"
    head("Work", f"{SMALL:,} functions", f"{LARGE:,} functions", *columns)
    by_size = {size: commands(size) for size in (TINY, SMALL, LARGE)}
    for work in by_size[TINY]:
        _growth(work, {size: found[work] for size, found in by_size.items()}, folder, rounds)
    print()
    head("Work", *(f"{count:,} binaries" for count in _BINARIES[1:]), *columns)
    diffs: dict[int, Command] = {
        count: ["diff", *generated.renamed(CACHE, folder, count)] for count in _BINARIES
    }
    _growth("`diff` of renamed binaries", diffs, folder, rounds)


def _growth(work: str, by_size: dict[int, Command], folder: Path, rounds: int | None) -> None:
    runs = {str(size): [*SIZEGUARD, *command, "--jobs", "1"] for size, command in by_size.items()}
    tiny, *costs = take_turns(runs, rounds or _ROUNDS, folder, typical=min).values()
    small, large = [
        (cost.cpu_seconds - tiny.cpu_seconds, cost.mebibytes - tiny.mebibytes) for cost in costs
    ]
    cells = [f"{seconds:.2f} s, {mebibytes:.0f} MiB" for seconds, mebibytes in (small, large)]
    _, few, many = by_size
    most = many * log(many) / (few * log(few))
    target = f"{most:.1f} times"
    if min(*small, *large) <= 0:
        row(work, *cells, "", "", target, "**not measured**: the start-up hides it")
        return
    factors = [after / before for before, after in zip(small, large, strict=True)]
    cells += [f"{factor:.1f} times" for factor in factors]
    row(work, *cells, target, result(max(factors) <= most))
