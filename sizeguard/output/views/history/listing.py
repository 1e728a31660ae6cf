"""History in the terminal: one row for each artifact and its largest binaries."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.compare.result import change
from sizeguard.history.export import values_of
from sizeguard.history.main_line import MainLine
from sizeguard.history.record import Record
from sizeguard.history.series import Series, Track, absence, lasting, series_of, tracks_of
from sizeguard.output.document import (
    Block,
    Heading,
    Line,
    Name,
    Row,
    Sheet,
    Span,
    Table,
    Toned,
    Words,
)
from sizeguard.output.views.common.changes import relative
from sizeguard.output.views.common.shares import PART
from sizeguard.snapshot.metrics import Family, parse_metric
from sizeguard.snapshot.model import NOT_PACKED, Artifact
from sizeguard.system.wording import counted, percent, readable, signed

_LEVELS = "▁▂▃▄▅▆▇█"
_SPARKLINE_LENGTH = 30
_METRIC_WORDS = {
    "file_size": "installed size",
    "compressed_size": "download size",
    "exports": "export count",
    "dependencies": "dependency count",
    "gpu_size": "GPU code size",
}


def history_view(line: MainLine, metric: str, top: int) -> list[Block]:
    records = line.records
    if not records:
        return [Heading("No history yet.", 1), Line("Start it with: sizeguard history record")]
    commits = list({record.commit: record for record in records}.values())
    rows: list[Row] = []
    leaders: list[tuple[Series, Track]] = []
    absent: list[Block] = []
    for series in series_of(records):
        tracks = _tracks_with(metric, series)
        rows += _rows(series, tracks[: top + 1], metric)
        if said := absence(series, records):
            absent.append(Line((Name(series.title), Toned(f": {said}", "dim"))))
        elif tracks:
            leaders.append((series, tracks[0]))
    latest = [
        (
            Name(f"{record.label} {record.tag}" if record.tag else record.label),
            record.date.date().isoformat() + " (estimated)" * record.date_estimated,
            Name(record.title) if record.title else "",
        )
        for record in commits[-5:][::-1]
    ]
    headers: list[str | Name] = ["Series", "Trend", Name(metric), ""]
    headers += ["Last change", "Since the first", "Of limit"]
    return [
        Heading((*_opening(leaders, metric, len(commits)), "."), 1),
        Table(headers, "llrlrrr", rows) if rows else Line("No record has this metric."),
        *absent,
        Table(("Latest", "Date", ""), "lll", latest),
        *([Line(other_lines(line))] if line.left_out else []),
    ]


def other_lines(line: MainLine) -> Words:
    """Says which builds are left out, if any are."""
    if not line.left_out:
        return ()
    (name, _), *others = line.left_out.most_common()
    more = f" and {counted(len(others), 'other')}" if others else ""
    builds = counted(line.left_out.total(), "build")
    return (
        f"Left out: {builds} of ",
        Name(name),
        f"{more}, off the main line. --branch follows another.",
    )


def metric_words(metric: str, artifact: Artifact, track: Track) -> str:
    """`file_size` is download bytes for a wheel, and installed bytes for a binary in it."""
    parsed = parse_metric(metric)
    if parsed.is_measurement:
        return parsed.subject
    if parsed.family is Family.CLASS:
        return f"size of class {parsed.subject}"
    if parsed.family is Family.BUCKET:
        size = "size" if parsed.counts_all_names else "size of the exports"
        return f"{'export count' if parsed.is_count else size} of the {parsed.subject} bucket"
    if metric == "file_size" and artifact.kind in NOT_PACKED:
        return "file size"
    if metric == "file_size" and not track.name:
        return "download size"
    return _METRIC_WORDS.get(metric, metric.replace("_", " "))


def _tracks_with(metric: str, series: Series) -> list[Track]:
    tracks = [track for track in tracks_of(series) if _values(track, metric)]
    if series.points[-1].artifact.kind == "binary" and len(tracks) == 2:
        del tracks[0]  # the same file twice
    return tracks


def _values(track: Track, metric: str) -> list[float]:
    return [value for value in track.figures.get(metric, ()) if value is not None]


def _rows(series: Series, tracks: Sequence[Track], metric: str) -> Iterator[Row]:
    artifact = series.points[-1].artifact
    for rank, track in enumerate(tracks):
        name = (PART, Name(track.name)) if rank else (_name(series, track),)
        gone = [Toned(" (gone)", "dim")] * (track.figures["file_size"][-1] is None)
        values, unit, limits = _values(track, metric), track.units[metric], track.limits.get(metric)
        size = _amount(values[-1], unit)
        kind = metric_words(metric, artifact, track).split()[0] if metric == "file_size" else ""
        changes = (_change(old, values[-1], unit) for old in (values[-2:][0], values[0]))
        used = percent(values[-1], limits[-1]) if limits and limits[-1] else ""
        yield (*name, *gone), sparkline(values), size, Toned(kind, "dim"), *changes, used


def _name(series: Series, track: Track) -> Name:
    is_whole = not track.name or series.points[-1].artifact.kind == "binary"
    return Name(series.title if is_whole else f"{series.title} {track.name}")


def _opening(leaders: Sequence[tuple[Series, Track]], metric: str, commits: int) -> Words:
    """Of the series that moved most, in proportion to its size."""

    def moved(leader: tuple[Series, Track]) -> float:
        values = _values(leader[1], metric)
        return abs(values[-1] - values[0]) / (abs(values[0]) or 1)

    if not leaders:
        return Name(metric), f" over {counted(commits, 'build')}"
    series, track = max(leaders, key=moved)
    values = _values(track, metric)
    net = change(values[0], values[-1])
    words = metric_words(metric, series.points[-1].artifact, track)
    what = Name(words) if "." in metric else words
    said: list[Span] = ["The ", what, " of ", _name(series, track)]
    if not net.delta:
        same = ", the same as at first" * (len(values) > 1)
        return (*said, " is ", _amount(values[-1], track.units[metric]), same)
    said += [" grew by " if net.delta > 0 else " shrank by "]
    said += [_amount(abs(net.delta), track.units[metric])]
    said += [f" ({percent(abs(net.delta), abs(net.old))})" if net.old else ""]
    said += [f" over {counted(len(values), 'build')}"]
    steps = [step for step in lasting(track.steps(metric)) if step.delta * net.delta > 0]
    if steps and len(values) > 2:
        said += [", with the largest step in ", Name(series.points[steps[0].end].record.label)]
    return tuple(said)


def _amount(value: float, unit: str) -> Span:
    text = readable(value, unit)
    return text if unit in ("bytes", "count") else Name(text)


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


def _change(old: float, new: float, unit: str) -> Span:
    step = change(old, new)
    if not step.delta:
        return ""
    text = signed(step.delta, readable(step.delta, unit)) + relative(step)
    return text if unit in ("bytes", "count") else Name(text)
