"""What `tune` tried, as plain data. Field names are the JSON keys."""

from typing import Literal

from msgspec import Struct

from sizeguard.analysis.steps import Step

Outcome = Literal[
    "start",
    "kept",
    "final",  # a fresh copy with the patch
    "not_tried",
    "build_failed",
    "no_effect",
    "no_gain",
    "changes_wheel",  # its tags, its files or what it needs of the system
    "test_failed",
    "too_slow",
    "not_timed",  # an optimization level, with no benchmark to justify it
]
PATCH, RESULT, PAGE = "tune.patch", "tune.json", "tune.html"  # in the output folder


class Speed(Struct, frozen=True):
    """Against the starting build, as shares: 0.05 is 5%."""

    slowdown: float  # of the figure that got worst
    noise: float
    figure: str
    rounds: int
    peak_memory: int | None  # bytes, of the benchmark's largest process


class Trial(Struct, frozen=True, kw_only=True):
    """One step, tried on top of those that were kept before it."""

    name: str
    outcome: Outcome
    reason: str = ""
    settings: list[str] = []  # the flags or keys that it adds
    figures: Step | None = None  # its `gain` counts from the last build that was kept
    speed: Speed | None = None
    log: str | None = None  # below the output folder


class TuneResult(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    project: str
    toolchain: dict[str, str]
    max_slowdown: float | None  # null if any is allowed
    trials: list[Trial]
    is_complete: bool = False
    wheel: str  # the best so far, in the output folder
    patch: str | None = None  # null if no step was kept
    environment: dict[str, str] = {}  # flags to add to these variables, outside cibuildwheel
    notes: list[str] = []

    @property
    def best(self) -> Trial:
        return [trial for trial in self.trials if trial.outcome in ("start", "kept", "final")][-1]
