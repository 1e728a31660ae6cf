"""What the dashboard shows: each series with its figures, their steps and the raised limits."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from msgspec import Struct

from sizeguard.errors import SizeguardError
from sizeguard.history.record import Record
from sizeguard.history.series import (
    Point,
    Series,
    Track,
    absence,
    label_of,
    series_of,
    steps_of,
    tracks_of,
)
from sizeguard.history.store import Store
from sizeguard.output.views.common.marks import LEGEND
from sizeguard.output.views.history.listing import metric_words
from sizeguard.output.views.history.reasons import BuildChange, Reason, recorded_reasons
from sizeguard.snapshot.metrics import Family, Figure, parse_metric
from sizeguard.snapshot.model import Artifact, Problem, Snapshot

_BINARIES, _JUMPS, _RECENT = 12, 5, 5
_COMPARED = 20  # steps of one series; each takes as long as a diff
_ALWAYS_OFFERED = ("file_size", "installed_size", "text_size", "exports", "gpu_size")


class Commit(Struct, frozen=True, omit_defaults=True):
    label: str
    date: str
    estimated: bool = False
    title: str | None = None
    url: str | None = None


class Step(Struct, omit_defaults=True):
    delta: float
    reasons: list[Reason] = []


class Raised(Struct, frozen=True):
    point: int  # the first that recorded it
    date: str
    old: float
    new: float
    reason: str | None  # null if the limit went up without a record of it


class Line(Struct, frozen=True, omit_defaults=True):
    """One metric of a track."""

    words: str
    unit: str
    values: list[Figure]
    steps: dict[int, Step] | None = None  # by point; null for a line that is only drawn
    limits: list[Figure] | None = None
    raises: list[Raised] = []


class TrackPage(Struct, frozen=True):
    name: str  # of the binary; empty for the artifact itself
    lines: dict[str, Line]
    toolchains: dict[int, str]  # by the point at which it is new


class SeriesPage(Struct, frozen=True):
    name: str
    lone: bool  # the artifact is its only binary
    absence: str
    commits: list[Commit]
    tracks: list[TrackPage]
    warnings: dict[int, list[str]] = {}  # has each point that was compared in full


class Dashboard(Struct, frozen=True):
    commit_count: int
    series: list[SeriesPage]
    problems: list[str]
    legend: str = LEGEND


def dashboard_view(
    records: Sequence[Record], store: Store, problems: Sequence[Problem]
) -> Dashboard:
    """Details are read only for the records on either side of a large or recent step."""
    messages = [problem.message for problem in problems]
    pages = [(series, _page(series, records)) for series in series_of(records)]
    wanted = [(series, page, point) for series, page in pages for point in _worth_comparing(page)]
    sides = [series.points[n] for series, _, point in wanted for n in (point - 1, point)]
    store.prefetch((point.record, _place(point)) for point in sides)
    for series, page, point in wanted:
        try:
            old, new = (_in_full(series.points[n], store) for n in (point - 1, point))
            _explain(page, point, BuildChange(old, new))
        except SizeguardError as error:
            messages.append(error.message)
    return Dashboard(
        commit_count=len({record.commit for record in records}),
        series=[page for _, page in pages],
        problems=list(dict.fromkeys(messages)),
    )


def _page(series: Series, records: Sequence[Record]) -> SeriesPage:
    commits = [_commit(record) for record, _ in series.points]
    artifacts = [artifact for _, artifact in series.points]
    tracks = [
        _track(track, artifacts, commits)
        for rank, track in enumerate(tracks_of(series))
        if rank <= _BINARIES or track.limits
    ]
    lone = artifacts[-1].kind == "binary" and len(tracks) == 2
    return SeriesPage(series.name, lone, absence(series, records), commits, tracks)


def _commit(record: Record) -> Commit:
    # A record may be anybody's, and another scheme could run a script.
    url = record.url if (record.url or "").startswith("https://") else None
    date = record.date.date().isoformat()
    return Commit(label_of(record), date, record.date_estimated, record.title, url)


def _track(track: Track, artifacts: Sequence[Artifact], commits: Sequence[Commit]) -> TrackPage:
    lines = {}
    for metric, values in track.figures.items():
        is_offered = _is_offered(track, metric)
        if is_offered or (parse_metric(metric).family is Family.CLASS and any(values)):
            lines[metric] = Line(
                words=metric_words(metric, artifacts[-1], track),
                unit=track.units[metric],
                values=values,
                steps=_steps(track, metric, artifacts) if is_offered else None,
                limits=track.limits.get(metric),
                raises=list(_raises(track, metric, commits)),
            )
    changes = pairwise(track.toolchains.items())
    toolchains = {point: new or "not recorded" for (_, old), (point, new) in changes if old != new}
    return TrackPage(track.name, lines, toolchains)


def _is_offered(track: Track, name: str) -> bool:
    metric = parse_metric(name)
    if name == "file_size" or name in track.limits or metric.is_measurement:
        return True
    is_bucket = metric.counts_all_names and metric.subject != "other"
    return (is_bucket or name in _ALWAYS_OFFERED) and any(track.figures[name])


def _steps(track: Track, metric: str, builds: Sequence[Artifact]) -> dict[int, Step]:
    parsed = parse_metric(metric)
    return {
        point: Step(delta, recorded_reasons(builds[point - 1], builds[point], track.name, parsed))
        for point, delta in steps_of(track, metric).items()
    }


def _raises(track: Track, metric: str, commits: Sequence[Commit]) -> Iterator[Raised]:
    recorded = track.raises.get(metric, {})
    for item, point in recorded.items():
        yield Raised(point, item.date.isoformat(), item.old, item.new, item.reason)
    for point, (old, new) in enumerate(pairwise(track.limits.get(metric, ())), 1):
        if old is None or new is None or new <= old:
            continue
        if not any(item.new == new or first == point for item, first in recorded.items()):
            yield Raised(point, commits[point].date, old, new, None)


def _worth_comparing(page: SeriesPage) -> list[int]:
    """All of a short history. Of a long one, the latest steps and each figure's largest."""
    points = range(len(page.commits) - 1, 0, -1)
    if len(points) <= _COMPARED:
        return sorted(points)
    whole, *binaries = (_largest_steps(track) for track in page.tracks)
    by_rank = (point for rank in zip_longest(*binaries) for point in rank if point)
    return sorted(list(dict.fromkeys([*points[:_RECENT], *whole, *by_rank]))[:_COMPARED])


def _largest_steps(track: TrackPage) -> list[int]:
    """The largest of each figure, then the second largest, and so on."""

    def largest(steps: dict[int, Step]) -> list[int]:
        return sorted(steps, key=lambda point: -abs(steps[point].delta))[:_JUMPS]

    ranked = [
        largest(line.steps)
        for metric, line in track.lines.items()
        if line.steps and not parse_metric(metric).is_measurement
    ]
    return [point for rank in zip_longest(*ranked) for point in rank if point]


def _explain(page: SeriesPage, point: int, change: BuildChange) -> None:
    page.warnings[point] = change.warnings
    for track in page.tracks:
        for metric, line in track.lines.items():
            if line.steps and point in line.steps:
                line.steps[point].reasons = change.reasons(track.name, parse_metric(metric))


def _place(point: Point) -> int:
    return point.record.artifacts.index(point.artifact)


def _in_full(point: Point, store: Store) -> Snapshot:
    return store.details(point.record, [_place(point)])
