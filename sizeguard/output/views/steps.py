"""A sequence of builds as a table of sizes and one of measurements."""

from collections.abc import Sequence
from itertools import pairwise

from sizeguard.analysis.steps import Step, Steps
from sizeguard.output.views.document import Block, Heading, Inline, Line, Name, Sheet, Table, listed
from sizeguard.system.wording import exact, percent, readable, signed

_FIGURES = ("file_size", "gain", "total_gain", "text_size", "symbol_tables", "unwind", "exports")


def steps_view(result: Steps) -> list[Block]:
    first, last = result.steps[0], result.steps[-1]
    direction = "smaller" if last.total_gain >= 0 else "larger"
    title = (
        f"{exact(first.file_size)} → {exact(last.file_size)} bytes: "
        f"{percent(abs(last.total_gain), first.file_size)} {direction}"
    )
    rows: list[Sequence[Inline]] = [
        (
            Name(step.name),
            exact(step.file_size),
            "" if step.gain is None else _gain(step.gain, step.file_size + step.gain),
            "" if step.gain is None else _gain(step.total_gain, first.file_size),
            *(
                readable(size, "bytes")
                for size in (step.text_size, step.symbol_tables, step.unwind)
            ),
            exact(step.exports),
            exact(len(step.dependencies)),
        )
        for step in result.steps
    ]
    headers = ("Step", "Bytes", "Gain", "In total", "Text", "Symbols", "Unwind", "Exports", "Deps")
    blocks: list[Block] = [Heading(title, 1), Table(headers, "l" + "r" * 8, rows)]
    for before, after in pairwise(result.steps):
        for verb, more, fewer in ((" adds ", after, before), (" drops ", before, after)):
            if names := sorted(set(more.dependencies) - set(fewer.dependencies)):
                blocks.append(Line((Name(after.name), verb, *listed(names, 5))))
    return blocks + _measurements(result.steps)


def steps_sheet(result: Steps) -> Sheet:
    names = _measurement_names(result.steps)
    return Sheet(
        ("name", *_FIGURES, "dependencies", *(f"measurements.{name}" for name in names)),
        [
            (
                step.name,
                *(getattr(step, figure) for figure in _FIGURES),
                len(step.dependencies),
                *(step.measurements[n].value if n in step.measurements else None for n in names),
            )
            for step in result.steps
        ],
    )


def _gain(gain: int, before: int) -> str:
    return f"{exact(gain)} ({percent(gain, before)})"


def _measurement_names(steps: Sequence[Step]) -> list[str]:
    return list(dict.fromkeys(name for step in steps for name in step.measurements))


def _measurements(steps: Sequence[Step]) -> list[Block]:
    """Steps run across here: a benchmark suite has more figures than a screen has columns."""
    rows: list[Sequence[Inline]] = []
    for name in _measurement_names(steps):
        found = [step.measurements.get(name) for step in steps]
        unit = next(item.unit for item in found if item)
        cells: list[Inline] = [
            "n/a"
            if item is None
            else readable(item.value, "")
            if item.unit == unit
            else Name(readable(item.value, item.unit))
            for item in found
        ]
        first, last = found[0], found[-1]
        change = ""
        if first and last and first.unit == last.unit:
            delta = last.value - first.value
            change = signed(delta, percent(delta, abs(first.value)))
        rows.append((Name(name), Name(unit) if unit else "", *cells, change))
    headers: list[str | Name] = ["Measurement", "Unit", *(Name(s.name) for s in steps), "In total"]
    return [Table(headers, "ll" + "r" * (len(steps) + 1), rows)] if rows else []
