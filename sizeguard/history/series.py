"""Follow each artifact and its binaries through history, across versions and repair hashes."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from msgspec import Struct

from sizeguard.analysis.causes.overview import title_of
from sizeguard.analysis.compare.result import change
from sizeguard.analysis.pairing.names import (
    folder_of,
    platform_of,
    platform_tags,
    project_of,
    python_of,
    without_release,
    without_version,
)
from sizeguard.analysis.pairing.nearness import SLICES, UNIVERSAL
from sizeguard.budgets.model import Raise
from sizeguard.history.record import Record
from sizeguard.snapshot.metrics import Figure, Metric, artifact_figures, own_figures, parse_metric
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.grouping import grouped

_FOLLOWED = ("file_size", "installed_size", "text_size", "exports", "gpu_size")
_WORTH_PAIRING = 50  # of the largest steps
_SOON, _ALIKE = 20, 0.1  # builds later, and share of a step: what counts as taking it back


class Point(NamedTuple):
    record: Record
    artifact: Artifact

    @property
    def place(self) -> tuple[Record, int]:
        """As a store asks for it."""
        places = (n for n, item in enumerate(self.record.artifacts) if item is self.artifact)
        return self.record, next(places)


class Step(NamedTuple):
    """A change from one point to the next that has the figure."""

    start: int
    end: int
    delta: float


class Series(NamedTuple):
    name: str
    points: list[Point]  # oldest first, one for each commit

    @property
    def title(self) -> str:
        """For reading. Exports keep the whole name, by which other tools know the series."""
        return self.name.replace("+".join(sorted((*SLICES, UNIVERSAL))), UNIVERSAL)


def series_of(records: Iterable[Record]) -> list[Series]:
    """`records` are oldest first.

    A series is one project on one platform. Tags, labels and folders split it only if one commit
    has builds that differ in them, so that a move to a newer Python or compiler continues the line.
    """
    built = (Point(record, artifact) for record in records for artifact in record.artifacts)
    families = grouped(built, lambda p: (project_of(p.artifact), platform_of(p.artifact)))
    return sorted(
        (series for points in families.values() for series in _split(points)),
        key=lambda series: series.name,
    )


def _split(points: list[Point]) -> list[Series]:
    labels = sorted({key for point in points for key in point.artifact.labels})
    python = _differs(points, python_of)
    shown = [partial(_label, key) for key in labels if _differs(points, partial(_label, key))]
    named = grouped(points, lambda p: (_title(p.artifact, python), *(f(p.artifact) for f in shown)))
    # Tags and folders split only a line that would otherwise have two points for one commit.
    for trait in (_tag, _folder):
        named = {
            (*name, value): part
            for name, line in named.items()
            for value, part in _parts(line, trait).items()
        }
    return [
        Series(" ".join(filter(None, name)), list({p.record.commit: p for p in line}.values()))
        for name, line in named.items()
    ]


def _parts(points: list[Point], trait: Callable[[Artifact], str]) -> dict[str, list[Point]]:
    return grouped(points, lambda p: trait(p.artifact)) if _differs(points, trait) else {"": points}


def _differs(points: list[Point], trait: Callable[[Artifact], str]) -> bool:
    """Whether one commit has builds with different values. To lack a label is no value."""
    values = {(p.record.commit, value) for p in points if (value := trait(p.artifact))}
    return len(values) > len({commit for commit, _ in values})


def _title(artifact: Artifact, with_python: bool) -> str:
    short = f"{project_of(artifact)} {platform_of(artifact)}".strip()
    return title_of(artifact) if with_python else short


def _label(key: str, artifact: Artifact) -> str:
    return f"{key}={artifact.labels[key]}" if key in artifact.labels else ""


def _tag(artifact: Artifact) -> str:
    return min(platform_tags(artifact), default="")


def _folder(artifact: Artifact) -> str:
    return f"{folder_of(artifact.name) or '.'}/"


def absence(series: Series, records: Sequence[Record]) -> str:
    """Says so if later builds lack the series, and is empty otherwise."""
    last, artifact = series.points[-1]
    project = project_of(artifact)
    later = [
        record
        for record in takewhile(lambda record: record is not last, reversed(records))
        if record.commit != last.commit
        # Another project has releases of its own.
        and (
            not (record.backfilled or last.backfilled)
            or project in map(project_of, record.artifacts)
        )
    ]
    if not later:
        return ""
    # The jobs of the latest commit may still be running.
    is_pending = len({record.commit for record in later}) == 1 and not later[0].backfilled
    state = "not in the latest build" if is_pending else "no longer built"
    return f"{state}, last in {last.label}"


class Track(Struct):
    """Each list has one value for each point of the series; null where there was none."""

    name: str  # of the binary; empty for the artifact itself
    figures: dict[str, list[Figure]] = {}
    limits: dict[str, list[Figure]] = {}  # the tightest in force
    units: dict[str, str] = {}
    # By metric: the raises of all its limits, each with the first point that recorded it.
    raises: dict[str, dict[Raise, int]] = {}
    toolchains: dict[int, str] = {}  # by point

    def known(self, metric: str) -> dict[int, float]:
        """By point. An absent binary counts as 0."""
        columns = enumerate(zip(self.figures["file_size"], self.figures[metric], strict=True))
        return {n: value or 0 for n, (size, value) in columns if size is None or value is not None}

    def steps(self, metric: str) -> list[Step]:
        """The largest first, and the latest of equal ones."""
        pairs = pairwise(self.known(metric).items())
        steps = (
            Step(a, b, change(old, new).delta or 0) for (a, old), (b, new) in pairs if old != new
        )
        return sorted(steps, key=lambda step: (-abs(step.delta), -step.end))


def undone(steps: Sequence[Step]) -> dict[int, int]:
    """The ends of large steps, each with the end of one that soon took it back."""
    pairs: dict[int, int] = {}
    waiting: list[Step] = []
    for later in sorted(steps[:_WORTH_PAIRING]):
        for step in reversed(waiting):
            is_back = abs(step.delta + later.delta) <= _ALIKE * abs(step.delta)
            if is_back and later.end - step.end <= _SOON:
                pairs[step.end] = later.end
                waiting.remove(step)
                break
        else:
            waiting.append(later)
    return pairs


def lasting(steps: Sequence[Step]) -> list[Step]:
    passing = {end for pair in undone(steps).items() for end in pair}
    return [step for step in steps if step.end not in passing]


def is_followed(metric: Metric) -> bool:
    """Whether a figure is worth a chart even without a limit."""
    is_bucket = metric.counts_all_names and metric.subject != "other"
    return is_bucket or metric.is_measurement or metric.name in _FOLLOWED


def tracks_of(series: Series) -> list[Track]:
    """The artifact's own track comes first, then those of the latest, largest binaries."""
    tracks: dict[str, Track] = {"": Track("")}
    length = len(series.points)
    for index, (record, artifact) in enumerate(series.points):
        named = binaries_by_name(artifact)
        for name, binary in {"": None, **named}.items():
            track = tracks.setdefault(name, Track(name))
            figures = own_figures(binary) if binary else artifact_figures(artifact)
            for metric, value in figures.items():
                unit = parse_metric(metric).unit(artifact)
                if track.units.get(metric, unit) != unit:  # a new unit starts the line again
                    del track.figures[metric]
                track.units[metric] = unit
                _column(track.figures, metric, length)[index] = value
            if binary:
                tools = (binary.toolchain.compiler, binary.toolchain.linker)
                track.toolchains[index] = "; ".join(filter(None, tools))
        owners = {(binary.path, binary.arch): name for name, binary in named.items()}
        for limit in record.limits:
            if limit.artifact == artifact.name:
                shared = limit.metric.startswith("measurements.")
                track = tracks[
                    "" if shared else owners.get((limit.binary or "", limit.arch or ""), "")
                ]
                column = _column(track.limits, limit.metric, length)
                if (tightest := column[index]) is None or limit.limit < tightest:
                    column[index] = limit.limit
                for raised in limit.raises:
                    track.raises.setdefault(limit.metric, {}).setdefault(raised, index)
    whole, *binaries = tracks.values()
    return [whole, *sorted(binaries, key=lambda t: (-(t.figures["file_size"][-1] or 0), t.name))]


def _column(columns: dict[str, list[Figure]], metric: str, length: int) -> list[Figure]:
    if metric not in columns:
        columns[metric] = [None] * length
    return columns[metric]


def binaries_by_name(artifact: Artifact) -> dict[str, Binary]:
    """Names lose their versions and hashes, unless only those tell two files apart."""
    binaries = artifact.binaries
    several = len({binary.arch for binary in binaries}) > 1
    alike = grouped(binaries, lambda binary: (without_version(binary.path), binary.arch))
    named = {}
    for (path, arch), found in alike.items():
        for binary in found:
            name = path if len(found) == 1 else without_release(binary.path)
            name += f" ({arch})" * several
            named[f"{binary.path} ({arch})" if name in named else name] = binary
    return named
