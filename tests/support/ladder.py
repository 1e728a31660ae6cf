"""The builds of wireproto, made on demand. Test workers may ask for the same one at once."""

from functools import cache
from pathlib import Path

from fixtures.wireproto.ladder import building, measuring, packing
from fixtures.wireproto.ladder.stages import CORE, SINGLE_FLAGS, STAGES

__all__ = ["SINGLE_FLAGS", "STAGES", "round_trip", "snapshot", "stage", "wheel"]


@cache
def stage(name: str) -> Path:
    """The `libwireproto.so` of a stage or a single flag. `split` has its other parts beside it."""
    return building.build(name) / CORE


@cache
def snapshot(name: str) -> Path:
    """The saved snapshot of a stage, with its labels and measurements."""
    building.build(name, "bench_measure")
    return measuring.save_snapshots([name])[0]


@cache
def wheel() -> Path:
    return packing.pack_wheel()


def round_trip(name: str, copies: dict[Path, Path]) -> None:
    """Load each model with a stage and save it as its copy. Raises `BuildError`."""
    program = building.build(name, "bench_round_trip") / "bench" / "round_trip"
    building.run(program, *(path for pair in copies.items() for path in pair))
