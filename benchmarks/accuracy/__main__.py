"""`make accuracy` prints the tables of docs/stripped.md. `TABLES="2 4"` prints only those."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.accuracy import samples, windows_builds
from benchmarks.accuracy.judging import judge, measured, owned_share
from benchmarks.accuracy.pairs import PAIRS, first_screen
from benchmarks.accuracy.samples import Sample
from benchmarks.markdown import head, result, row

LEAST_LABELLED, LEAST_RIGHT, LEAST_RIGHT_WITH_LTO, LEAST_OWNED = 0.75, 0.9, 0.8, 0.65
_OWNED_WITH_BLOATY = {samples.ONNX: 0.956, samples.ARROW: 0.979}


def owned(folder: Path, targets: dict[Sample, float]) -> None:
    head("Binary", "Has an owner")
    for sample, least in targets.items():
        share = owned_share(measured(sample.extracted(folder)))
        row(sample.title, f"{share:.1%}", f"{least:.1%}", result(share >= least))


def judged(title: str, path: Path, labelled: float, right: float) -> None:
    score = judge(path)
    figures = (score.coverage, score.judged / score.lost, score.precision)
    target = f"{labelled:.0%} labelled, " * bool(labelled) + f"{right:.0%} right"
    is_met = score.coverage >= labelled and score.precision >= right
    row(title, f"{score.lost:,}", *(f"{n:.1%}" for n in figures), target, result(is_met))


def stripped_by_us(folder: Path, chosen: Iterable[Sample]) -> None:
    head("Binary", "Bytes that lost their name", "Labelled", "Judged", "Right")
    for sample in chosen:
        targets = (
            (0, LEAST_RIGHT_WITH_LTO) if sample == samples.RUFF else (LEAST_LABELLED, LEAST_RIGHT)
        )
        judged(sample.title, sample.extracted(folder), *targets)


def first_set(folder: Path) -> None:
    stripped_by_us(folder, samples.FIRST_SET)
    for abi, build in (("MinGW", windows_builds.mingw), ("MSVC ABI", windows_builds.msvc)):
        judged(f"wireproto, Windows, {abi}", build(folder / abi), LEAST_LABELLED, LEAST_RIGHT)


def causes(folder: Path) -> None:
    head("Pair", "First row")
    for pair in PAIRS:
        screen = first_screen(pair, folder)
        title = f"{pair.old.title.partition(',')[0]} to {pair.new.requirement.partition('==')[2]}"
        row(title, f"`{screen.leader}`", pair.cause, result(pair.is_shown(screen)))


TABLES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "1": ("With symbols", lambda folder: owned(folder, _OWNED_WITH_BLOATY)),
    "2": ("Stripped by us", first_set),
    "3": (
        "Shipped stripped",
        lambda folder: owned(folder, dict.fromkeys(samples.SHIPPED_STRIPPED, LEAST_OWNED)),
    ),
    "4": ("Releases with a known cause", causes),
    "5": ("Used to find faults", lambda folder: stripped_by_us(folder, samples.SECOND_SET)),
    "6": ("Held out", lambda folder: stripped_by_us(folder, samples.HELD_OUT)),
}

if __name__ == "__main__":
    for number in sys.argv[1:] or TABLES:
        heading, table = TABLES[number]
        print(f"\n### {number}. {heading}\n")
        with tempfile.TemporaryDirectory() as scratch:
            table(Path(scratch))
