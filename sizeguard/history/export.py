"""History in the forms that other tools read."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from sizeguard.history.record import Record
from sizeguard.history.series import series_of, tracks_of
from sizeguard.snapshot.model import Problem

_HEADLINE_METRICS = ("file_size", "installed_size", "text_size", "exports", "measurements.")


class History(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    records: list[Record]  # oldest first
    errors: list[Problem] = []


class Value(NamedTuple):
    record: Record
    series: str
    binary: str
    metric: str
    value: float
    unit: str
    limit: float | None


def values_of(records: Sequence[Record]) -> Iterator[Value]:
    for series in series_of(records):
        for track in tracks_of(series):
            for metric, column in track.figures.items():
                limits = track.limits.get(metric) or [None] * len(column)
                for point, value, limit in zip(series.points, column, limits, strict=True):
                    if value is not None:
                        unit = track.units[metric]
                        yield Value(
                            point.record, series.name, track.name, metric, value, unit, limit
                        )


def for_github_action_benchmark(records: Sequence[Record], commit: str) -> list[dict[str, object]]:
    """For its `customSmallerIsBetter` tool, which takes one commit's results at a time."""
    return [
        {"name": f"{name} {item.metric}", "unit": item.unit, "value": item.value}
        for name, item in _headlines(records, commit)
    ]


def for_bencher(records: Sequence[Record], commit: str) -> dict[str, dict[str, object]]:
    """Bencher Metric Format. `file_size` becomes its built-in measure `file-size`."""
    benchmarks: dict[str, dict[str, object]] = {}
    for name, item in _headlines(records, commit):
        measure = item.metric.removeprefix("measurements.").replace("_", "-")
        benchmarks.setdefault(name, {})[measure] = {"value": item.value}
    return benchmarks


def _headlines(records: Sequence[Record], commit: str) -> Iterator[tuple[str, Value]]:
    for item in values_of(records):
        wanted = item.metric.startswith(_HEADLINE_METRICS) or item.limit is not None
        wanted |= item.metric == "gpu_size" and bool(item.value)
        if wanted and item.record.commit == commit:
            yield " ".join(filter(None, (item.series, item.binary))), item
