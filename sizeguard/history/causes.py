"""Which builds of a series are compared in full, and why a figure changed between two of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, combinations, pairwise, zip_longest

from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.history.owners import has_rules
from sizeguard.history.series import Series, Track, binaries_by_name, lasting
from sizeguard.snapshot.metrics import Metric, parse_metric
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

JUMPS = 5  # so many of a figure are listed
_RECENT = 5
# Each comparison takes as long as a diff, so small binaries get more of them.
_FEWEST, _MOST, _BYTES = 20, 66, 100 << 20

Range = tuple[int, int]  # points of a series


def worth_comparing(
    series: Series, followed: Sequence[tuple[Track, Collection[str]]]
) -> list[Range]:
    """The whole history and the largest jumps of these metrics, then what else is often asked."""
    count, last = len(series.points), len(series.points) - 1
    own = [(t, [m for m in names if not parse_metric(m).is_measurement]) for t, names in followed]
    whole, *binaries = (_largest_jumps(*item) for item in own)
    steps = list(pairwise(range(count)))[::-1]
    lives = (_life(track, metric) for track, metrics in own for metric in metrics)
    needed = [(0, last), *whole, *lives, *steps[:_RECENT], *_in_turns(binaries)]
    size = sum(track.figures["file_size"][-1] or 0 for track, _ in followed[1:])
    most = max(_FEWEST, min(_MOST, int(_BYTES // max(size, 1))))
    if count <= _FEWEST + 1:
        most, needed = max(most, count), [(0, last), *steps, *needed]
        marks = list(range(count))
    else:
        marks = [n for n, (r, _) in enumerate(series.points) if r.tag or r.backfilled][-_FEWEST:]
    asked = chain(((n, last) for n in marks), pairwise(marks), combinations(marks, 2))
    ranges = (pair for pair in dict.fromkeys([*needed, *asked]) if pair[0] < pair[1])
    return sorted(list(ranges)[:most])


def _life(track: Track, metric: str) -> Range:
    points = [n for n, value in enumerate(track.figures[metric]) if value is not None] or [0]
    return points[0], points[-1]


def _largest_jumps(track: Track, metrics: Sequence[str]) -> Iterator[Range]:
    ranked = (lasting(track.steps(metric))[:JUMPS] for metric in metrics)
    return _in_turns([step[:2] for step in steps] for steps in ranked)


def _in_turns(ranked: Iterable[Iterable[Range]]) -> Iterator[Range]:
    """The first of each, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*ranked)))


def compared_cause(tree: CauseTree, track: str, metric: Metric) -> Cause | None:
    """`track` names a binary, and is empty for the artifact itself."""
    if metric.is_measurement:
        return None
    if not track:
        return tree.of_artifact(metric)
    old, new = (
        binaries_by_name(wheel_alone(side)).get(track) if side else None
        for side in (tree.old, tree.new)
    )
    found = [binary for binary in (old, new) if binary]
    if not found or not all(has_rules(metric, binary, DEFAULT_BUCKETS) for binary in found):
        return None
    return tree.of_binary((old, new), metric)
