"""The figures of an artifact or binary, under the dotted names that budgets and diffs use."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from msgspec.structs import asdict

from sizeguard.snapshot.model import Artifact, ArtifactMetrics, Binary, BinaryMetrics

Figure = int | float | None
_COUNTS = ("exports", "dependencies", "file_count", "distributions")
ARTIFACT_FIELDS = (*ArtifactMetrics.__struct_fields__, "distributions")


class Family(Enum):
    FIELD = auto()  # text_size
    CLASS = auto()  # classes.code
    BUCKET = auto()  # buckets.parse.exports
    MEASUREMENT = auto()  # measurements.parse_ms


class Metric(NamedTuple):
    """A dotted name, taken apart. Get one from `parse_metric`."""

    name: str
    family: Family
    subject: str  # the field, class, bucket or measurement
    is_count: bool

    @property
    def is_measurement(self) -> bool:
        return self.family is Family.MEASUREMENT

    @property
    def is_size(self) -> bool:
        return not (self.is_count or self.is_measurement)

    @property
    def counts_all_names(self) -> bool:
        """Whether it takes the names that stripping removes."""
        return self.family is Family.BUCKET and self.name.endswith(".bytes")

    @property
    def of_artifacts(self) -> bool:
        return self.is_measurement or self.name in ARTIFACT_FIELDS

    @property
    def of_binaries(self) -> bool:
        return self.family is not Family.FIELD or self.name in BinaryMetrics.__struct_fields__

    def unit(self, artifact: Artifact) -> str:
        """Return "bytes", "count", or a measurement's own unit."""
        if self.is_measurement:
            measurement = artifact.measurements.get(self.subject)
            return measurement.unit if measurement else ""
        return "count" if self.is_count else "bytes"


@cache
def parse_metric(name: str) -> Metric:
    """Any name parses. Whether a snapshot has such a figure is for the caller to find."""
    prefix, _, rest = name.partition(".")
    if prefix == "measurements":
        return Metric(name, Family.MEASUREMENT, rest, False)
    if prefix == "classes":
        return Metric(name, Family.CLASS, rest, False)
    if prefix == "buckets":
        bucket, _, total = rest.rpartition(".")
        return Metric(name, Family.BUCKET, bucket, total in _COUNTS)
    return Metric(name, Family.FIELD, name, name in _COUNTS)


FILE_SIZE = parse_metric("file_size")


def artifact_figures(artifact: Artifact) -> dict[str, Figure]:
    figures: dict[str, Figure] = asdict(artifact.metrics)
    if artifact.distributions is not None:
        figures["distributions"] = len(artifact.distributions)
    return figures | _measurements(artifact)


def binary_figures(binary: Binary, artifact: Artifact) -> dict[str, Figure]:
    """A binary shares the measurements of the artifact that holds it."""
    return own_figures(binary) | _measurements(artifact)


def own_figures(binary: Binary) -> dict[str, Figure]:
    figures: dict[str, Figure] = asdict(binary.metrics)
    figures |= {f"classes.{kind}": size for kind, size in binary.classes.items()}
    for name, totals in binary.buckets.items():
        figures[f"buckets.{name}.exports"] = totals.exports
        figures[f"buckets.{name}.bytes"] = totals.bytes
        figures[f"buckets.{name}.export_bytes"] = totals.export_bytes
    return figures


def _measurements(artifact: Artifact) -> dict[str, Figure]:
    return {f"measurements.{name}": item.value for name, item in artifact.measurements.items()}
