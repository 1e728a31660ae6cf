"""What the dashboard shows: an overview, and each series with its tracks and largest jumps."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from sizeguard.analysis.changes import Cause
from sizeguard.analysis.overview import overview
from sizeguard.analysis.summary import Grouping
from sizeguard.errors import SizeguardError
from sizeguard.history.record import Record
from sizeguard.history.series import Point, Series, Track, label_of, series_of, tracks_of
from sizeguard.history.store import Store
from sizeguard.output.views.changes import remark
from sizeguard.output.views.marks import LEGEND, mark
from sizeguard.snapshot.model import Artifact, Problem

_BINARIES, _JUMPS, _OVERVIEW_ROWS, _RECENT = 12, 5, 5, 10


class Commit(Struct, frozen=True):
    label: str
    date: str
    title: str | None
    url: str | None


class Reason(Struct, frozen=True):
    name: str
    delta: int
    remark: str = ""
    parts: "list[Reason]" = []
    mark: str = ""


class Jump(Struct, frozen=True):
    point: int
    delta: int  # of the installed size
    reasons: list[Reason]


class OverviewRow(Struct, frozen=True):
    """A row of the overview: a value against its limit, or against what it recently was."""

    series: int
    track: int
    metric: str
    value: float
    against: float
    since: str = ""


class SeriesPage(Struct, frozen=True):
    name: str
    lone: bool  # the artifact is its only binary
    commits: list[Commit]
    tracks: list[Track]
    jumps: list[Jump]


class Dashboard(Struct, frozen=True):
    commit_count: int
    nearest: list[OverviewRow]
    fastest: list[OverviewRow]
    series: list[SeriesPage]
    problems: list[str]
    legend: str = LEGEND


def dashboard_view(
    records: Sequence[Record], store: Store, problems: Sequence[Problem]
) -> Dashboard:
    """Details are read only for the records on either side of a large jump."""
    messages = [problem.message for problem in problems]
    lines = series_of(records)
    sides = [line.points[n] for line in lines for at in _jumps(line) for n in (at - 1, at)]
    store.prefetch((point.record, _place(point)) for point in sides)
    pages = [_page(series, store, messages) for series in lines]
    nearest = sorted(_against_limits(pages), key=lambda row: -row.value / row.against)
    fastest = sorted(_growing(pages), key=lambda row: -row.value / row.against)
    return Dashboard(
        commit_count=len({record.commit for record in records}),
        nearest=nearest[:_OVERVIEW_ROWS],
        fastest=fastest[:_OVERVIEW_ROWS],
        series=pages,
        problems=list(dict.fromkeys(messages)),
    )


def _page(series: Series, store: Store, problems: list[str]) -> SeriesPage:
    tracks = [
        track for rank, track in enumerate(tracks_of(series)) if rank <= _BINARIES or track.limits
    ]
    for track in tracks:
        steps = pairwise(track.toolchains.items())
        track.toolchains = {
            index: new or "not recorded" for (_, old), (index, new) in steps if old != new
        }
    jumps = []
    for index, delta in _jumps(series).items():
        try:
            reasons = _reasons(*(_in_full(series.points[n], store) for n in (index - 1, index)))
        except SizeguardError as error:
            reasons = []
            problems.append(error.message)
        jumps.append(Jump(index, delta, reasons))
    commits = [
        Commit(label_of(record), record.date.date().isoformat(), record.title, _link(record))
        for record, _ in series.points
    ]
    lone = series.points[-1].artifact.kind == "binary" and len(tracks) == 2
    return SeriesPage(series.name, lone, commits, tracks, jumps)


def _jumps(series: Series) -> dict[int, int]:
    """The largest changes of the installed size, by point."""
    sizes = [point.artifact.metrics.installed_size for point in series.points]
    deltas = {index: new - old for index, (old, new) in enumerate(pairwise(sizes), 1) if old != new}
    return dict(sorted(deltas.items(), key=lambda item: -abs(item[1]))[:_JUMPS])


def _link(record: Record) -> str | None:
    """A record may be anybody's, and another scheme could run a script."""
    return record.url if (record.url or "").startswith("https://") else None


def _place(point: Point) -> int:
    return point.record.artifacts.index(point.artifact)


def _in_full(point: Point, store: Store) -> Artifact:
    return store.details(point.record, [_place(point)]).artifacts[0]


def _reasons(old: Artifact, new: Artifact) -> list[Reason]:
    def of(cause: Cause) -> Reason:
        said = ", ".join(filter(None, (remark(cause, cause.counts), cause.note)))
        return Reason(cause.name, cause.delta, said, mark=mark(cause))

    story = overview(old, new, Grouping().buckets)
    reasons = [of(cause) for cause in story.files]
    reasons += [
        Reason(b.path, b.delta, "", [of(cause) for cause in b.causes]) for b in story.binaries
    ]
    reasons.sort(key=lambda reason: -abs(reason.delta))
    return [reason for reason in reasons[:3] if abs(reason.delta) * 20 >= abs(reasons[0].delta)]


def _against_limits(pages: Sequence[SeriesPage]) -> Iterator[OverviewRow]:
    for number, page in enumerate(pages):
        for rank, track in enumerate(page.tracks):
            for metric, limits in track.limits.items():
                value = track.figures.get(metric, [None])[-1]
                if limits[-1] and value is not None:
                    yield OverviewRow(number, rank, metric, value, limits[-1])


def _growing(pages: Sequence[SeriesPage]) -> Iterator[OverviewRow]:
    for number, page in enumerate(pages):
        for rank, track in list(enumerate(page.tracks))[page.lone :]:
            sizes = track.figures["file_size"]
            recent = [index for index in range(len(sizes))[-_RECENT - 1 :] if sizes[index]]
            old, new = sizes[recent[0]] if recent else None, sizes[-1]
            if old and new and new > old:
                yield OverviewRow(
                    number, rank, "file_size", new, old, page.commits[recent[0]].label
                )
