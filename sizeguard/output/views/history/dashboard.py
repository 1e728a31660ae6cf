"""What the dashboard shows: each series with its figures, their causes and the raised limits."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.diff import warnings_about
from sizeguard.errors import InputError
from sizeguard.history.causes import JUMPS, Range, compared_cause, worth_comparing
from sizeguard.history.main_line import MainLine
from sizeguard.history.owners import Owners, owners_of
from sizeguard.history.record import Record
from sizeguard.history.series import (
    Series,
    Track,
    absence,
    is_followed,
    series_of,
    tracks_of,
    undone,
)
from sizeguard.history.store import Store
from sizeguard.output.document import plain_text
from sizeguard.output.views.common.marks import LEGEND
from sizeguard.output.views.history.listing import metric_words, other_lines
from sizeguard.output.views.history.owner_lines import OwnerLine, Runs, owner_lines, runs
from sizeguard.output.views.history.reasons import SHOWN, Explanation, explanation
from sizeguard.snapshot.metrics import Family, Figure, parse_metric
from sizeguard.snapshot.model import Artifact, Problem
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

_LARGEST, _MOVED, _FEWEST = 12, 4, 3  # binaries of an artifact
# The changes of value that a page holds for the figures of binaries, and again for owners.
_RUNS = 300_000
_SAMPLES = 12  # builds whose owners are worked out here, if an earlier release recorded them


class Build(Struct, frozen=True, omit_defaults=True):
    id: str  # in a link
    label: str
    date: str
    estimated: bool = False
    tag: str | None = None
    title: str | None = None
    url: str | None = None


class Raised(Struct, frozen=True):
    point: int | None  # the first that recorded it; null if it came before them all
    date: str
    old: float
    new: float
    reason: str | None  # null if the limit went up without a record of it


class Line(Struct, omit_defaults=True):
    """One metric of a track."""

    words: str
    unit: str
    values: Runs[Figure]
    offered: bool = False  # else it is only drawn
    undone: dict[int, int] = {}
    limits: Runs[Figure] | None = None
    raises: list[Raised] = []
    owners: OwnerLine | None = None
    compared: dict[str, Explanation] = {}  # by range of points, as "0-5"


class TrackPage(Struct, frozen=True):
    name: str  # of the binary; empty for the artifact itself
    lines: dict[str, Line]
    toolchains: dict[int, str]  # by the point at which it is new


class SeriesPage(Struct, frozen=True):
    name: str
    lone: bool  # the artifact is its only binary
    absence: str
    builds: list[int]  # for each point, its place among those of the dashboard
    tracks: list[TrackPage]
    warnings: dict[str, list[str]] = {}  # has each range that was compared in full


class Dashboard(Struct, frozen=True):
    builds: list[Build]
    series: list[SeriesPage]
    problems: list[str]
    other_lines: str
    jumps: int = JUMPS
    shown: int = SHOWN
    legend: str = LEGEND


class _Plan(NamedTuple):
    series: Series
    page: SeriesPage
    tracks: list[Track]
    ranges: list[Range]


def dashboard_view(line: MainLine, store: Store, problems: Sequence[Problem]) -> Dashboard:
    """Details are read only for the ends of the ranges that are compared in full."""
    places: dict[Build, int] = {}
    found = series_of(line.records)
    budget = _RUNS // len(found)
    plans = [_plan(series, line.records, places, budget) for series in found]
    store.prefetch_owners(point.place for series in found for point in series.points)
    store.prefetch(plan.series.points[n].place for plan in plans for n in _opened(plan))
    messages = [problem.message for problem in problems]
    messages += [error.message for plan in plans for error in _explain(plan, store, budget)]
    return Dashboard(
        builds=list(places),
        series=[plan.page for plan in plans],
        problems=list(dict.fromkeys(messages)),
        other_lines=plain_text(other_lines(line)),
    )


def _plan(
    series: Series, records: Sequence[Record], places: dict[Build, int], budget: int
) -> _Plan:
    builds, latest = [_build(record) for record, _ in series.points], series.points[-1].artifact
    tracks: list[Track] = []
    pages = []
    for track in _worth_offering(tracks_of(series)):
        if budget > 0 or len(tracks) <= _FEWEST or track.limits:
            tracks.append(track)
            pages.append(_track(track, latest, builds))
            budget -= sum(len(line.values) // 2 for line in pages[-1].lines.values())
    numbers = [places.setdefault(build, len(places)) for build in builds]
    lone = latest.kind == "binary" and len(tracks) == 2
    page = SeriesPage(series.title, lone, absence(series, records), numbers, pages)
    followed = [(track, _offered(shown)) for track, shown in zip(tracks, pages, strict=True)]
    return _Plan(series, page, tracks, worth_comparing(series, followed))


def _worth_offering(tracks: Sequence[Track]) -> list[Track]:
    """The artifact, its largest binaries, those that moved most, and any with a limit."""

    def moved(track: Track) -> float:
        sizes = track.known("file_size").values()
        return max(sizes) - min(sizes)

    smaller = tracks[_LARGEST + 1 :]
    moving = {track.name for track in sorted(smaller, key=moved)[-_MOVED:] if moved(track)}
    return [*tracks[: _LARGEST + 1], *(t for t in smaller if t.limits or t.name in moving)]


def _build(record: Record) -> Build:
    # A record may be anybody's, and another scheme could run a script.
    url = record.url if (record.url or "").startswith("https://") else None
    whole = record.commit if record.backfilled else record.commit[:12]
    date = record.date.date().isoformat()
    return Build(whole, record.label, date, record.date_estimated, record.tag, record.title, url)


def _track(track: Track, latest: Artifact, builds: Sequence[Build]) -> TrackPage:
    lines = {}
    for name, values in track.figures.items():
        metric, limits = parse_metric(name), track.limits.get(name)
        is_always = name == "file_size" or metric.is_measurement or limits is not None
        is_offered = is_always or (is_followed(metric) and any(values))
        if is_offered or (metric.family is Family.CLASS and any(values)):
            lines[name] = Line(
                words=metric_words(name, latest, track),
                unit=track.units[name],
                values=runs(values),
                offered=is_offered,
                undone=undone(track.steps(name)) if is_offered else {},
                limits=limits and runs(limits),
                raises=list(_raises(track, name, builds)),
            )
    changes = pairwise(track.toolchains.items())
    toolchains = {point: new or "not recorded" for (_, old), (point, new) in changes if old != new}
    return TrackPage(track.name, lines, toolchains)


def _offered(track: TrackPage) -> list[str]:
    return [metric for metric, line in track.lines.items() if line.offered]


def _raises(track: Track, metric: str, builds: Sequence[Build]) -> Iterator[Raised]:
    recorded = track.raises.get(metric, {})
    for item, point in recorded.items():
        date = item.date.isoformat()
        is_earlier = not point and date < builds[0].date
        yield Raised(None if is_earlier else point, date, item.old, item.new, item.reason)
    for point, (old, new) in enumerate(pairwise(track.limits.get(metric, ())), 1):
        if old is None or new is None or new <= old:
            continue
        if not any(item.new == new or first == point for item, first in recorded.items()):
            yield Raised(point, builds[point].date, old, new, None)


def _opened(plan: _Plan) -> list[int]:
    """The points whose details may be read."""
    count = len(plan.series.points)
    samples = range(0, count, -(-count // _SAMPLES))
    return sorted({*samples, *(point for pair in plan.ranges for point in pair)})


def _explain(plan: _Plan, store: Store, budget: int) -> Iterator[InputError]:
    """Give the lines their causes and owners. Yield what could not be read."""
    points = plan.series.points
    stored = list(store.owners([point.place for point in points]))
    yield from (found for found in stored if isinstance(found, InputError))
    owners = [found if isinstance(found, Owners) else None for found in stored]
    limited = {metric for track in plan.tracks for metric in track.limits}

    @lru_cache(4)
    def in_full(point: int) -> Artifact:
        record, place = points[point].place
        (artifact,) = store.details(record, [place]).artifacts
        owners[point] = owners[point] or owners_of(artifact, DEFAULT_BUCKETS, limited)
        return artifact

    for start, end in plan.ranges:
        try:
            _compare(plan, start, end, CauseTree(in_full(start), in_full(end), details=SHOWN))
        except InputError as error:
            yield error
    for point in (point for point in _opened(plan) if not owners[point]):
        try:
            in_full(point)
        except InputError as error:
            yield error
    lines = {(t.name, m): t.lines[m] for t in plan.page.tracks for m in _offered(t)}
    for subject, root in owner_lines(owners, lines, budget).items():
        lines[subject].owners = root


def _compare(plan: _Plan, start: int, end: int, tree: CauseTree) -> None:
    key, compression = f"{start}-{end}", tree.compression.note if tree.compression else None
    plan.page.warnings[key] = [*warnings_about([tree]), *filter(None, [compression])]
    for track, page in zip(plan.tracks, plan.page.tracks, strict=True):
        for metric in _offered(page):
            old, new = (track.figures[metric][point] or 0 for point in (start, end))
            # Padding can take up a change of the file's size, which then still has causes.
            if old == new and (metric != "file_size" or not old):
                continue
            if cause := compared_cause(tree, track.name, parse_metric(metric)):
                page.lines[metric].compared[key] = explanation(cause, tree)
