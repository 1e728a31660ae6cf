"""`make accuracy` prints the figures of docs/stripped.md. `TABLES="2 4"` prints only those."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks import libraries
from benchmarks.accuracy import samples, windows_builds
from benchmarks.accuracy.judging import judge, measured, owned_share
from benchmarks.accuracy.pairs import SET_ASIDE, TUNED_ON, Pair
from benchmarks.accuracy.samples import Sample
from benchmarks.accuracy.statements import score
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


def labels(folder: Path) -> None:
    stripped_by_us(folder, samples.WITH_SYMBOLS)
    for abi, build in (("MinGW", windows_builds.mingw), ("MSVC ABI", windows_builds.msvc)):
        judged(f"wireproto, Windows, {abi}", build(folder / abi), LEAST_LABELLED, LEAST_RIGHT)


def causes(folder: Path, pairs: Sequence[Pair], with_new_names: bool = False) -> None:
    headers = (
        "Pair",
        "True leaders, in KiB",
        "The sentence names first",
        "True",
        "False statements",
    )
    row(*headers)
    row(*["---"] * len(headers))
    true = false = 0
    for pair in pairs:
        found = score(pair, folder, with_new_names)
        leaders = ", ".join(f"{name} {n / 1024:+,.0f}" for name, n in found.leaders.items())
        verdict = "yes" if found.is_true else "**no**"
        row(pair.title, leaders, found.named, verdict, "; ".join(found.false_statements))
        true, false = true + found.is_true, false + len(found.false_statements)
    row("All", "", "", f"{true} of {len(pairs)}", str(false))


TABLES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "1": ("Release pairs that were set aside", lambda folder: causes(folder, SET_ASIDE)),
    "2": ("Release pairs that were tuned on", lambda folder: causes(folder, TUNED_ON)),
    "3": ("With symbols", lambda folder: owned(folder, _OWNED_WITH_BLOATY)),
    "4": ("Stripped by us", labels),
    "5": (
        "Shipped stripped",
        lambda folder: owned(folder, dict.fromkeys(samples.SHIPPED_STRIPPED, LEAST_OWNED)),
    ),
    "6": ("Well-known libraries", libraries.table),
    "7": ("Names for the new build only", lambda folder: causes(folder, SET_ASIDE, True)),
}

if __name__ == "__main__":
    for number in sys.argv[1:] or TABLES:
        heading, table = TABLES[number]
        print(f"\n### {number}. {heading}\n")
        with tempfile.TemporaryDirectory() as scratch:
            table(Path(scratch))
