"""Put records oldest first: commits by date, and releases by version whatever their dates.

Of the runs that record one commit, the latest counts.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from packaging.version import Version

from sizeguard.analysis.pairing.names import folder_of, major_version_only, platform_of, project_of
from sizeguard.history.record import Record
from sizeguard.snapshot.model import Artifact
from sizeguard.system.grouping import grouped

UNDATED = datetime(1980, 1, 1, tzinfo=UTC)  # what a reproducible build writes in a zip
_FIRST_BELIEVABLE = datetime(2000, 1, 2, tzinfo=UTC)
_DAY = timedelta(days=1)


def oldest_first(records: Sequence[Record]) -> list[Record]:
    """Releases are dated here, not when they are written, as they may be added in any order."""
    commits = [record for record in records if not record.backfilled]
    backfilled = (record for record in records if record.backfilled)
    projects = grouped(backfilled, lambda record: project_of(record.artifacts[0]))
    written = min((record.recorded_at for record in records if record.recorded_at), default=UNDATED)
    horizon = min((record.date for record in commits), default=written)
    releases = [record for group in projects.values() for record in _dated(group, horizon)]
    by_date = sorted(
        releases + commits, key=lambda r: (r.date, not r.backfilled, r.order, _run_time(r))
    )
    # Runs of one commit can differ in date and in the depth of their clones. The latest is last.
    runs = grouped(by_date, lambda r: (r.commit, r.backfilled and r.date))
    return [record for group in runs.values() for record in sorted(group, key=_run_time)]


def _dated(records: Sequence[Record], horizon: datetime) -> Iterator[Record]:
    by_version = grouped(records, lambda record: Version(record.commit))
    releases = [by_version[version] for version in sorted(by_version)]
    claimed = [
        min((r.date for r in release if r.date >= _FIRST_BELIEVABLE), default=None)
        for release in releases
    ]
    trusted = _longest_rise(claimed)
    for place, release in enumerate(releases):
        date = trusted.get(place) or _estimate(place, len(releases), trusted, horizon)
        for record in release:
            yield replace(record, date=date, order=place, date_estimated=place not in trusted)


def _longest_rise(dates: Sequence[datetime | None]) -> dict[int, datetime]:
    """The most dates that agree with the version order, so that one stray date moves no other."""
    runs: list[dict[int, datetime]] = []
    ends: list[datetime] = []
    for place, date in enumerate(dates):
        if date:
            length = bisect_left(ends, date)
            runs[length : length + 1] = [(runs[length - 1] if length else {}) | {place: date}]
            ends[length : length + 1] = [date]
    return runs[-1] if runs else {}


def _estimate(place: int, count: int, trusted: dict[int, datetime], horizon: datetime) -> datetime:
    """Evenly between its neighbours; at either end a day apart, and before `horizon` if it can."""
    before = max((other for other in trusted if other < place), default=None)
    after = min((other for other in trusted if other > place), default=None)
    if before is None:
        return (
            trusted[after] - _DAY * (after - place) if after else horizon - _DAY * (count - place)
        )
    start = trusted[before]
    if after:
        step = (trusted[after] - start) / (after - before)
    else:
        step = min(_DAY, (horizon - start) / (count - before)) if horizon > start else _DAY
    return (start + step * (place - before)).replace(microsecond=0)


def _run_time(record: Record) -> datetime:
    return record.recorded_at or record.date


def is_repeat(record: Record, earlier: Sequence[Record]) -> bool:
    """Whether the last run that built any of its artifacts recorded the same, and it is no news
    that the commit is on this branch or has this tag.

    `earlier` are the records of its commit. Other jobs of a matrix build other artifacts.
    """
    built = set(map(_role, record.artifacts))
    rivals = [other for other in earlier if built & set(map(_role, other.artifacts))]
    last = max(rivals, key=_run_time, default=None)
    if last is None or (last.details, last.limits) != (record.details, record.limits):
        return False
    branches, tags = {other.branch for other in earlier}, {other.tag for other in earlier}
    return record.branch in {None, *branches} and record.tag in {None, *tags}


def as_latest(record: Record, earlier: Sequence[Record]) -> Record:
    """A runner whose clock is behind must not lose to the run before it."""
    times = [_run_time(other) + timedelta(microseconds=1) for other in earlier]
    return replace(record, recorded_at=max([_run_time(record), *times]))


def latest_places(records: Sequence[Record]) -> list[tuple[Record, list[int]]]:
    """The records of one commit, each with the places of the artifacts not built again later."""
    found = []
    later: set[Hashable] = set()
    for record in sorted(records, key=_run_time, reverse=True):
        keys = [(a.name, platform_of(a), frozenset(a.labels.items())) for a in record.artifacts]
        if places := [place for place, key in enumerate(keys) if key not in later]:
            found.append((record, places))
        later.update(keys)
    return found[::-1]


def _role(artifact: Artifact) -> Hashable:
    """What stays the same when a job runs again, even if the version in the name does not."""
    target = frozenset(artifact.wheel.tags) if artifact.wheel else platform_of(artifact)
    # Libraries of two major versions are often shipped side by side.
    name = major_version_only(artifact.name) if artifact.kind == "binary" else project_of(artifact)
    return name, folder_of(artifact.name), target, frozenset(artifact.labels.items())
