"""A sequence of builds as a table of sizes and one of measurements."""

from collections.abc import Sequence
from itertools import pairwise

from sizeguard.analysis.compare.result import Sizes
from sizeguard.analysis.steps import Step, Steps
from sizeguard.output.document import Block, Heading, Inline, Line, Name, Row, Sheet, Table, listed
from sizeguard.output.views.common.sentence import moved
from sizeguard.snapshot.model import Measurement
from sizeguard.system.wording import counted, exact, percent, readable, short_size, signed

FIGURES = ("file_size", "gain", "total_gain", "text_size", "symbol_tables", "unwind", "exports")


def steps_view(result: Steps) -> list[Block]:
    first = result.steps[0]
    rows: list[Row] = [
        (
            Name(step.name),
            exact(step.file_size),
            "" if step.gain is None else gain_of(step.gain, step.file_size + step.gain),
            "" if step.gain is None else gain_of(step.total_gain, first.file_size),
            readable(step.text_size, "bytes"),
            short_size(step.symbol_tables),
            short_size(step.unwind),
            exact(step.exports),
            exact(len(step.dependencies)),
        )
        for step in result.steps
    ]
    headers = ("Step", "Bytes", "Gain", "In total", "Text", "Symbols", "Unwind", "Exports", "Deps")
    blocks: list[Block] = [Heading(_sentence(result.steps), 1), Table(headers, "l" + "r" * 8, rows)]
    for before, after in pairwise(result.steps):
        for verb, more, fewer in ((" adds ", after, before), (" drops ", before, after)):
            if names := sorted(set(more.dependencies) - set(fewer.dependencies)):
                blocks.append(Line((Name(after.name), verb, *listed(names, 5))))
    return blocks + measurement_table(result.steps)


def steps_sheet(result: Steps) -> Sheet:
    names = _measurement_names(result.steps)
    return Sheet(
        ("name", *FIGURES, "dependencies", *(f"measurements.{name}" for name in names)),
        [
            (
                step.name,
                *(getattr(step, figure) for figure in FIGURES),
                len(step.dependencies),
                *(step.measurements[n].value if n in step.measurements else None for n in names),
            )
            for step in result.steps
        ],
    )


def _sentence(steps: Sequence[Step]) -> Inline:
    """The change over all steps, and the step that did most for it."""
    first, last = steps[0], steps[-1]
    gain, count = last.total_gain, counted(len(steps) - 1, "step")
    if not gain:
        return f"After {count} the size is the same: {exact(first.file_size)} bytes."
    sizes = f"from {short_size(first.file_size)} to {short_size(last.file_size)}"
    said = f"In {count} the size {moved(Sizes.of(first.file_size, last.file_size))}, {sizes}"
    if len(steps) == 2:
        return f"{said}."
    best = max(steps[1:], key=lambda step: (step.gain or 0) / gain)
    did = f" {'saved' if gain > 0 else 'added'} the most, {short_size(abs(best.gain or 0))}."
    return f"{said}; ", Name(best.name), did


def gain_of(gain: int, before: int) -> str:
    return f"{exact(gain)} ({percent(gain, before)})"


def _measurement_names(steps: Sequence[Step]) -> list[str]:
    return list(dict.fromkeys(name for step in steps for name in step.measurements))


def measurement_table(steps: Sequence[Step], *, with_total: bool = True) -> list[Block]:
    """Steps run across here: a benchmark suite has more figures than a screen has columns."""
    rows: list[Row] = []
    for name in _measurement_names(steps):
        found = [step.measurements.get(name) for step in steps]
        unit = next(item.unit for item in found if item)
        cells = [_measured(item, unit) for item in found]
        first, last = found[0], found[-1]
        change = ""
        if first and last and first.unit == last.unit:
            delta = last.value - first.value
            change = signed(delta, percent(delta, abs(first.value)))
        rows.append((Name(name), Name(unit) if unit else "", *cells, *[change] * with_total))
    headers: list[str | Name] = ["Measurement", "Unit", *(Name(step.name) for step in steps)]
    headers += ["In total"] * with_total
    return [Table(headers, "ll".ljust(len(headers), "r"), rows)] if rows else []


def _measured(item: Measurement | None, unit: str) -> Inline:
    """A figure shows its unit only if that is not the row's."""
    if item is None:
        return "n/a"
    return readable(item.value, "") if item.unit == unit else Name(readable(item.value, item.unit))
