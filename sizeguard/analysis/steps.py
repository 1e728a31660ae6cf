"""A sequence of builds: the gain of each step, and in total."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from sizeguard.errors import InputError
from sizeguard.snapshot.model import Binary, ByteClass, Measurement, Problem, Snapshot
from sizeguard.system.globs import path_matcher


class Step(Struct, frozen=True, kw_only=True):
    """One build. Its figures are sums over its artifacts or binaries."""

    name: str
    file_size: int
    gain: int | None  # bytes less than the step before; null for the first
    total_gain: int  # bytes less than the first step
    text_size: int | None
    symbol_tables: int  # static and dynamic
    unwind: int
    exports: int | None
    dependencies: list[str]
    labels: dict[str, str]
    measurements: dict[str, Measurement]


class Steps(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    steps: list[Step]
    errors: list[Problem] = []


def steps(builds: Mapping[str, Snapshot], *, binary: str | None = None) -> Steps:
    """Compare named builds in order. With a `binary` glob, only those binaries count."""
    is_chosen = path_matcher([binary or "*"])
    rows: list[Step] = []
    errors: list[Problem] = []
    for name, snapshot in builds.items():
        errors += snapshot.errors
        if snapshot.errors:
            continue  # a part of a build would look like a gain
        artifacts = snapshot.artifacts
        binaries = [b for artifact in artifacts for b in artifact.binaries if is_chosen(b.path)]
        if binary and not binaries:
            raise InputError(f"{name} holds no binary that matches {binary}")
        size = sum(item.metrics.file_size for item in (binaries if binary else artifacts))
        rows.append(
            Step(
                name=name,
                file_size=size,
                gain=rows[-1].file_size - size if rows else None,
                total_gain=rows[0].file_size - size if rows else 0,
                text_size=_total(item.metrics.text_size for item in binaries),
                symbol_tables=_of(binaries, ByteClass.STATIC_SYMBOLS, ByteClass.DYNAMIC_SYMBOLS),
                unwind=_of(binaries, ByteClass.UNWIND),
                exports=_total(item.metrics.exports for item in binaries),
                dependencies=sorted({needed for item in binaries for needed in item.dependencies}),
                labels={k: v for artifact in artifacts for k, v in artifact.labels.items()},
                measurements={k: v for item in artifacts for k, v in item.measurements.items()},
            )
        )
    return Steps(steps=rows, errors=errors)


def _total(figures: Iterable[int | None]) -> int | None:
    listed = list(figures)
    return None if None in listed else sum(figure or 0 for figure in listed)


def _of(binaries: list[Binary], *kinds: ByteClass) -> int:
    return sum(binary.classes[kind] for binary in binaries for kind in kinds)
