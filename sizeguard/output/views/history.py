"""History in the terminal: one row for each artifact and its largest binaries."""

from collections.abc import Sequence

from sizeguard.analysis.changes import change
from sizeguard.history.export import values_of
from sizeguard.history.record import Record
from sizeguard.history.series import label_of, series_of, tracks_of
from sizeguard.output.views.changes import relative
from sizeguard.output.views.document import Block, Heading, Inline, Line, Name, Sheet, Table, Toned
from sizeguard.snapshot.metrics import Figure
from sizeguard.system.wording import counted, percent, readable, signed

_LEVELS = "▁▂▃▄▅▆▇█"
_SPARKLINE_LENGTH = 30


def history_view(records: Sequence[Record], metric: str, top: int) -> list[Block]:
    if not records:
        return [Heading("No history yet.", 1), Line("Start it with: sizeguard history record")]
    commits = list({record.commit: record for record in records}.values())
    rows: list[Sequence[Inline]] = []
    for series in series_of(records):
        tracks = [track for track in tracks_of(series) if metric in track.figures]
        if series.points[-1].artifact.kind == "binary" and len(tracks) == 2:
            del tracks[0]  # the same file twice
        for rank, track in enumerate(tracks[: top + 1]):
            values = [value for value in track.figures[metric] if value is not None]
            name: Inline = (Toned("  ↳ ", "dim"), Name(track.name))
            if not rank:
                name = Name(
                    series.name
                    if len(tracks) == 1 or not track.name
                    else f"{series.name} {track.name}"
                )
            if values:
                rows.append(
                    (name, *_figures(values, track.units[metric], track.limits.get(metric)))
                )
    latest = [
        (
            Name(label_of(record)),
            record.date.date().isoformat(),
            Name(record.title) if record.title else "",
        )
        for record in commits[-5:][::-1]
    ]
    headers = ("Series", "Trend", "Latest", "Last change", "Since the first", "Of limit")
    return [
        Heading((Name(metric), f" over {counted(len(commits), 'commit')}"), 1),
        Table(headers, "llrrrr", rows) if rows else Line("No record has this metric."),
        Table(("Latest", "Date", ""), "lll", latest),
    ]


def history_sheet(records: Sequence[Record]) -> Sheet:
    order = {record.commit: index for index, record in enumerate(records)}
    values = sorted(values_of(records), key=lambda value: order[value.record.commit])
    return Sheet(
        ("commit", "date", "branch", "series", "binary", "metric", "value", "unit", "limit"),
        [(v.record.commit, v.record.date.isoformat(), v.record.branch, *v[1:]) for v in values],
    )


def sparkline(values: Sequence[float]) -> str:
    """A long history is sampled evenly, from its first value to its last."""
    count = min(len(values), _SPARKLINE_LENGTH)
    samples = [values[n * (len(values) - 1) // max(count - 1, 1)] for n in range(count)]
    low, span = min(samples), max(samples) - min(samples)
    return "".join(_LEVELS[round((value - low) / span * 7) if span else 0] for value in samples)


def _figures(values: list[float], unit: str, limits: list[Figure] | None) -> list[Inline]:
    def shown(text: str) -> Inline:
        return text if unit in ("bytes", "count") else Name(text)

    def moved(old: float) -> Inline:
        step = change(old, values[-1])
        return (
            shown(signed(step.delta, readable(step.delta, unit)) + relative(step))
            if step.delta
            else ""
        )

    used = percent(values[-1], limits[-1]) if limits and limits[-1] else ""
    return [
        sparkline(values),
        shown(readable(values[-1], unit)),
        moved(values[-2:][0]),
        moved(values[0]),
        used,
    ]
