"""The steps that `tune` tried, with size beside speed, and how to get the result."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from sizeguard.output.document import (
    Block,
    Heading,
    Inline,
    Line,
    Name,
    Row,
    Sheet,
    Table,
    Tone,
    Toned,
    message,
    names_apart,
    plain_text,
    spans,
)
from sizeguard.output.pages.shell import page
from sizeguard.output.views.steps import FIGURES, gain_of, measurement_table
from sizeguard.system.wording import counted, exact, percent, readable, short_size
from sizeguard.tuning.result import Outcome, Speed, Trial, TuneResult
from sizeguard.tuning.timing import PEAK_MEMORY

_OUTCOMES: dict[Outcome, tuple[str, Tone]] = {
    "start": ("", "dim"),
    "kept": ("kept", "good"),
    "final": ("a fresh copy, patched", "good"),
    "not_tried": ("not tried", "dim"),
    "build_failed": ("does not build", "bad"),
    "no_effect": ("no effect", "dim"),
    "no_gain": ("no gain", "dim"),
    "changes_wheel": ("changes the wheel", "warn"),
    "test_failed": ("fails", "bad"),
    "too_slow": ("too slow", "warn"),
    "not_timed": ("not kept", "warn"),
}
_HEADERS = ("Step", "Bytes", "Gain", "In total", "Text", "Exports", "Time", "Memory", "Result")


def tune_view(result: TuneResult, folder: str) -> list[Block]:
    """`folder` is the output folder as the user typed it."""
    built = [trial for trial in result.trials if trial.log]
    has_speed = any(trial.speed for trial in built)
    wanted = [n for n, name in enumerate(_HEADERS) if has_speed or name not in ("Time", "Memory")]
    rows = [[row[n] for n in wanted] for row in (_row(trial, built[0]) for trial in built)]
    table = Table([_HEADERS[n] for n in wanted], "l" + "r" * (len(wanted) - 2) + "l", rows)
    figures = [
        replace(step, measurements={n: m for n, m in step.measurements.items() if n != PEAK_MEMORY})
        for trial in built
        if (step := trial.figures) and step.measurements and trial.outcome != "final"
    ]
    is_own = any(step.measurements.keys() - {"time"} for step in figures)
    return [
        Heading(_sentence(result), 1),
        Line(_toolchain(result)),
        table,
        *(measurement_table(figures, with_total=False) if is_own else ()),
        *map(Line, _reasons(result, folder)),
        *_next_steps(result, folder),
    ]


def tune_sheet(result: TuneResult) -> Sheet:
    speed = ("slowdown", "noise", "peak_memory")
    rows = [
        (
            *(trial.name, trial.outcome, trial.reason, " ".join(trial.settings)),
            *(getattr(trial.figures, name, None) for name in FIGURES),
            *(getattr(trial.speed, name, None) for name in speed),
        )
        for trial in result.trials
    ]
    return Sheet(("name", "outcome", "reason", "settings", *FIGURES, *speed), rows)


def tune_page(result: TuneResult, folder: str) -> str:
    built = [trial for trial in result.trials if trial.log]
    lines = (block for block in _next_steps(result, folder) if isinstance(block, Line))
    data = {
        "title": plain_text(_sentence(result)),
        "toolchain": plain_text(_toolchain(result)),
        "limit": result.max_slowdown,
        "headers": _HEADERS,
        "trials": [
            {
                "name": trial.name,
                "cells": list(map(plain_text, _row(trial, built[0]))),
                "tone": _OUTCOMES[trial.outcome][1],
                "isKept": trial.outcome in ("start", "kept"),
                "isFinal": trial.outcome == "final",
                "settings": " ".join(trial.settings),
                "size": trial.figures and trial.figures.file_size,
                "speed": trial.speed,
            }
            for trial in built
        ],
        "lines": [
            names_apart(spans(words))
            for words in (*_reasons(result, folder), *(line.content for line in lines))
        ],
    }
    return page(f"{result.project}: size against time", "tune", data, charts=False)


def _sentence(result: TuneResult) -> Inline:
    best, builds = result.best, counted(sum(bool(t.log) for t in result.trials), "build")
    lead = f"In {builds}, " if result.is_complete else f"Stopped after {builds}: "
    size, gain = (best.figures.file_size, best.figures.total_gain) if best.figures else (0, 0)
    if not result.patch:
        return lead, Name(result.project), f" stayed at {short_size(size)}: no step was kept."
    old = size + gain
    went = f" went from {short_size(old)} to {short_size(size)} ({percent(-gain, old)})"
    speed = f", with a change in time of {_time(best.speed)}" if best.speed else ""
    return lead, Name(result.project), f"{went}{speed}."


def _toolchain(result: TuneResult) -> Inline:
    tools = result.toolchain
    compilers = ", ".join(tools[key] for key in ("compiler", "linker") if key in tools)
    return (
        *("Built by ", Name(tools["back_end"]), " with ", Name(compilers)),
        *(", for ", Name(tools["platform"]), " and Python ", Name(tools["python"]), "."),
    )


def _row(trial: Trial, start: Trial) -> Row:
    figures, speed = trial.figures, trial.speed
    sizes: tuple[str, ...] = ("",) * 5
    if figures and start.figures:
        gain = figures.gain
        sizes = (
            exact(figures.file_size),
            ""
            if gain is None or trial.outcome == "final"
            else gain_of(gain, figures.file_size + gain),
            "" if gain is None else gain_of(figures.total_gain, start.figures.file_size),
            readable(figures.text_size, "bytes"),
            exact(figures.exports),
        )
    memory = readable(speed.peak_memory, "bytes") if speed else ""
    time = f"±{speed.noise:.1%}" if speed and trial is start else _time(speed) if speed else ""
    return Name(trial.name), *sizes, time, memory, Toned(*_OUTCOMES[trial.outcome])


def _time(speed: Speed) -> str:
    return f"{speed.slowdown:+.1%} ±{speed.noise:.1%}"


def _reasons(result: TuneResult, folder: str) -> Iterator[Inline]:
    for trial in result.trials:
        words, figures = _OUTCOMES[trial.outcome][0], trial.figures
        if trial.outcome == "not_timed" and figures and figures.gain:
            gain = percent(figures.gain, figures.file_size + figures.gain)
            yield Name(trial.name), f" would gain {gain} more, but {trial.reason}."
        elif trial.outcome in ("build_failed", "test_failed"):
            yield (
                Name(trial.name),
                ": ",
                message(trial.reason),
                "; see ",
                Name(f"{folder}/{trial.log}"),
            )
        elif trial.outcome == "not_tried":
            yield Name(trial.name), f" was {words}: {trial.reason}."
        elif trial.outcome == "no_effect":
            yield Name(trial.name), f" had {words}: {trial.reason}."
        elif trial.reason and trial.outcome != "no_gain":
            yield Name(trial.name), ": ", message(trial.reason), "."
    if any(trial.speed for trial in result.trials):
        yield "Time is the best of runs in turns with the starting build, ± the noise."
    speed, limit = result.best.speed, result.max_slowdown
    if result.patch and speed and limit is not None and speed.slowdown + speed.noise > limit:
        yield Toned("The limit lies within the noise: time it again on a quieter machine.", "warn")


def _next_steps(result: TuneResult, folder: str) -> Iterator[Block]:
    yield Heading("The result", 2)
    yield Line(("The wheel is ", message(f"{folder}/{result.wheel}")))
    if result.patch:
        yield Line(
            ("To build it so: ", message(f"git apply {shlex.quote(f'{folder}/{result.patch}')}"))
        )
    if result.environment:
        yield Line("The patch sets cibuildwheel's environment. For any other build, first run:")
        for name, flags in result.environment.items():
            is_windows = result.toolchain["platform"].startswith("win")
            line = f"set {name}={flags}" if is_windows else f'export {name}="${name} {flags}"'
            yield Line(message(line), 1)
    yield from (Line(message(note)) for note in result.notes)
