"""Time builds in turns, so that a slow spell of the machine does not fall on one of them."""

import time
from collections.abc import Callable, Hashable, Mapping
from statistics import median
from typing import Generic, TypeVar

from sizeguard.budgets.quantities import converted
from sizeguard.snapshot.model import Measurement
from sizeguard.tuning.result import Speed
from sizeguard.tuning.running import StepError

Build = TypeVar("Build", bound=Hashable)
Figures = dict[str, Measurement]
PEAK_MEMORY = "peak_memory"
_USUAL_ROUNDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 5, 3, 15
_PATIENCE = 120  # seconds, after which the fewest rounds have to do


class Turns(Generic[Build]):
    """A busy machine never speeds a run up, so each figure is the best of its runs."""

    def __init__(self, runners: Mapping[Build, Callable[[], Figures]]) -> None:
        self._runners = runners
        self._runs: dict[Build, list[Figures]] = {build: [] for build in runners}
        self.rounds = 0

    def take(self, rounds: int) -> None:
        for _ in range(rounds):
            self.rounds += 1
            # Whoever goes first finds the caches colder.
            for build in list(self._runners)[:: 1 if self.rounds % 2 else -1]:
                self._runs[build].append(self._runners[build]())

    def best(self, build: Build) -> Figures:
        return {
            name: Measurement(
                (max if is_rate(first.unit) else min)(self._values(build, name)), first.unit
            )
            for name, first in self._runs[build][0].items()
        }

    def noise(self, build: Build, name: str) -> float:
        """How far the usual run is from the best one, as a share."""
        best = self.best(build)[name].value
        return abs(median(self._values(build, name)) / best - 1) if best else 0

    def _values(self, build: Build, name: str) -> list[float]:
        unit = self._runs[build][0][name].unit
        found = (run[name] for run in self._runs[build] if name in run)
        values = (converted(item.value, item.unit, unit) for item in found)
        return [float(value) for value in values if value is not None]


def is_rate(unit: str) -> bool:
    """As in `MB/s` or `ops`, where more is better."""
    return unit.lower().endswith(("/s", "/sec", "/second", "per second", "ops", "hz", "fps"))


def compared(
    start: Callable[[], Figures],
    step: Callable[[], Figures],
    limit: float | None,
    first: Figures | None = None,
) -> tuple[Speed, Figures]:
    """More rounds are taken while the limit lies within the noise. Raises StepError.

    The machine's speed drifts, so the step's times are scaled to the start's `first` figures.
    """
    turns, began = Turns({"start": start, "step": step}), time.monotonic()
    turns.take(_FEWEST_ROUNDS - 1)
    while True:
        turns.take(1)
        old, new = turns.best("start"), turns.best("step")
        slowdowns = {name: _slowdown(name, old[name], new.get(name)) for name in _timed(old)}
        worst = max(slowdowns, key=slowdowns.__getitem__)
        noise = max(turns.noise(build, worst) for build in ("start", "step"))
        is_clear = limit is None or abs(slowdowns[worst] - limit) > noise
        rounds = _USUAL_ROUNDS if is_clear else _MOST_ROUNDS
        if turns.rounds >= rounds or time.monotonic() - began > _PATIENCE:
            break
    for name, figure in (first or {}).items():
        if name in slowdowns and slowdowns[name] > -1:
            factor = (1 + slowdowns[name]) ** (-1 if is_rate(figure.unit) else 1)
            new[name] = Measurement(figure.value * factor, figure.unit)
    return Speed(slowdowns[worst], noise, worst, turns.rounds, peak_memory(new)), new


def peak_memory(figures: Figures) -> int | None:
    found = figures.get(PEAK_MEMORY)
    size = converted(found.value, found.unit, "bytes") if found else None
    return None if size is None else int(size)


def _timed(figures: Figures) -> list[str]:
    """Times and rates. Without any, all that is not a size is taken for a time."""
    timed = [n for n, m in figures.items() if is_rate(m.unit) or converted(1, m.unit, "s")]
    others = [n for n, m in figures.items() if not converted(1, m.unit, "bytes")]
    return timed or others


def _slowdown(name: str, old: Measurement, new: Measurement | None) -> float:
    value = converted(new.value, new.unit, old.unit) if new else None
    if value is None:
        raise StepError(f"the benchmark no longer gives {name} in {old.unit or 'the same unit'}")
    before, after = (float(value), old.value) if is_rate(old.unit) else (old.value, float(value))
    if before <= 0 < after:
        raise StepError(f"the benchmark gives {name} as 0 for only one of the builds")
    return after / before - 1 if before > 0 else 0
