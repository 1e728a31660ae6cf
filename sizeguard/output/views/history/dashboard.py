"""What the dashboard shows: each series with its figures, their steps and the raised limits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.causes.choosing import MOST, largest, outline
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.diff import warnings_about
from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.pairing.names import without_version
from sizeguard.errors import SizeguardError
from sizeguard.history.causes import MOST_SHOWN, compared_cause, recorded_cause
from sizeguard.history.record import Record
from sizeguard.history.series import Point, Series, Track, absence, series_of, tracks_of
from sizeguard.history.store import Store
from sizeguard.output.document import names_apart
from sizeguard.output.views.common.changes import remark, row_name
from sizeguard.output.views.common.marks import LEGEND, mark
from sizeguard.output.views.common.sentence import why
from sizeguard.output.views.history.listing import metric_words
from sizeguard.snapshot.metrics import Family, Figure, parse_metric
from sizeguard.snapshot.model import Artifact, Problem

_BINARIES, _JUMPS, _RECENT = 12, 5, 5
_COMPARED = 20  # steps of one series; each takes as long as a diff
_ALWAYS_OFFERED = ("file_size", "installed_size", "text_size", "exports", "gpu_size")


class Commit(Struct, frozen=True, omit_defaults=True):
    label: str
    date: str
    estimated: bool = False
    title: str | None = None
    url: str | None = None


class Reason(Struct, frozen=True, omit_defaults=True):
    """A cause in words. The page adds a row for what a list leaves, so that it adds up."""

    name: str
    delta: int
    remark: str = ""
    mark: str = ""
    plain: bool = False  # our own words, and no name from the build
    installed: int | None = None  # set where `delta` is of download bytes and the parts are not
    parts: "list[Reason]" = []


class Step(Struct, frozen=True, omit_defaults=True):
    delta: float
    reasons: list[Reason] = []
    why: list[str] = []  # every second one is a name from the build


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
            _explain(page, point, CauseTree(old, new, details=0))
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
    return Commit(record.label, date, record.date_estimated, record.title, url)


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
    parsed, steps = parse_metric(metric), {}
    for point, delta in track.steps(metric).items():
        cause = recorded_cause(builds[point - 1], builds[point], track.name, parsed, int(delta))
        steps[point] = _step(delta, cause)
    return steps


def _step(delta: float, cause: Cause | None, tree: CauseTree | None = None) -> Step:
    if cause is None or not cause.details:
        return Step(delta)
    reasons = [_reason(part) for part in largest(cause.details, most=MOST_SHOWN)]
    if cause.divided == cause.installed:
        parts = [replace(reason, parts=[]) for reason in reasons]
        packed = "all files, as packed" if cause.kind == "artifact" else "the binary, as packed"
        reasons = [
            Reason(packed, cause.delta, plain=True, installed=cause.divided.delta, parts=parts)
        ]
    return Step(delta, reasons, names_apart(why(tree.summary(cause) if tree else outline(cause))))


def _reason(cause: Cause) -> Reason:
    words = row_name(cause.name)
    name = without_version(cause.name) if cause.kind == "binary" else cause.name
    inside = largest(cause.details, most=MOST) if cause.kind in ("binary", "files") else []
    return Reason(
        name=words if isinstance(words, str) else name,
        delta=cause.delta,
        remark=", ".join(filter(None, (remark(cause), cause.note))),
        mark=mark(cause),
        plain=isinstance(words, str) or cause.kind == "build",
        installed=cause.installed.delta if cause.installed and inside else None,
        parts=list(map(_reason, inside)),
    )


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
    ranked = []
    for metric, line in track.lines.items():
        if line.steps and not parse_metric(metric).is_measurement:
            sizes = Counter({point: abs(step.delta) for point, step in line.steps.items()})
            ranked.append([point for point, _ in sizes.most_common(_JUMPS)])
    return [point for rank in zip_longest(*ranked) for point in rank if point]


def _explain(page: SeriesPage, point: int, tree: CauseTree) -> None:
    compression = tree.compression.note if tree.compression else None
    page.warnings[point] = [*warnings_about([tree]), *filter(None, [compression])]
    for track in page.tracks:
        for metric, line in track.lines.items():
            if line.steps and point in line.steps:
                cause = compared_cause(tree, track.name, parse_metric(metric))
                line.steps[point] = _step(line.steps[point].delta, cause, tree)


def _place(point: Point) -> int:
    return point.record.artifacts.index(point.artifact)


def _in_full(point: Point, store: Store) -> Artifact:
    return store.details(point.record, [_place(point)]).artifacts[0]
