"""Of the runs that record one commit, the latest counts."""

from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from sizeguard.analysis.pairing.names import folder_of, major_version_only, platform_of, project_of
from sizeguard.history.record import Record
from sizeguard.snapshot.model import Artifact


def run_time(record: Record) -> datetime:
    return record.recorded_at or record.date


def is_repeat(record: Record, earlier: Sequence[Record]) -> bool:
    """Whether the last run that built any of its artifacts recorded the same.

    `earlier` are the records of its commit. Other jobs of a matrix build other artifacts.
    """
    built = set(map(_role, record.artifacts))
    rivals = [other for other in earlier if built & set(map(_role, other.artifacts))]
    last = max(rivals, key=run_time, default=None)
    return last is not None and (last.details, last.limits) == (record.details, record.limits)


def as_latest(record: Record, earlier: Sequence[Record]) -> Record:
    """A runner whose clock is behind must not lose to the run before it."""
    times = [run_time(other) + timedelta(microseconds=1) for other in earlier]
    return replace(record, recorded_at=max([run_time(record), *times]))


def latest_places(records: Sequence[Record]) -> list[tuple[Record, list[int]]]:
    """The records of one commit, each with the places of the artifacts not built again later."""
    found = []
    later: set[Hashable] = set()
    for record in sorted(records, key=run_time, reverse=True):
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
