"""Every figure of an artifact or binary under its dotted name, as budgets and diffs spell it."""

from msgspec.structs import asdict

from sizeguard.model import Artifact, Binary

Figure = int | float | None


def artifact_figures(artifact: Artifact) -> dict[str, Figure]:
    return asdict(artifact.metrics) | _measurements(artifact)


def binary_figures(binary: Binary, artifact: Artifact) -> dict[str, Figure]:
    """A binary shares the measurements of the artifact that holds it."""
    return own_figures(binary) | _measurements(artifact)


def own_figures(binary: Binary) -> dict[str, Figure]:
    figures: dict[str, Figure] = asdict(binary.metrics)
    figures |= {f"classes.{kind}": size for kind, size in binary.classes.items()}
    for name, totals in binary.buckets.items():
        figures[f"buckets.{name}.exports"] = totals.exports
        figures[f"buckets.{name}.bytes"] = totals.bytes
    return figures


def unit_of(metric: str, artifact: Artifact) -> str:
    """Return "bytes", "count", or a measurement's own unit."""
    if metric.startswith("measurements."):
        measurement = artifact.measurements.get(metric.removeprefix("measurements."))
        return measurement.unit if measurement else ""
    counted = metric.rpartition(".")[2] in {"exports", "dependencies", "file_count"}
    return "count" if counted else "bytes"


def _measurements(artifact: Artifact) -> dict[str, Figure]:
    return {f"measurements.{name}": item.value for name, item in artifact.measurements.items()}
