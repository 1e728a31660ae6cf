"""What changed in one binary: its figures, what is certain, then the rows of its bytes."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from sizeguard.analysis.breakdown.dimensions import BY_CLASS, DIMENSIONS
from sizeguard.analysis.breakdown.source_files import is_code
from sizeguard.analysis.compare.components import LISTED_CRATE
from sizeguard.analysis.compare.result import (
    NOT_ATTRIBUTABLE,
    BinaryDiff,
    Cause,
    Change,
    Diff,
    Difference,
    added_up,
    largest_change_first,
)
from sizeguard.output.document import (
    Block,
    Heading,
    Inline,
    Line,
    Name,
    Row,
    Table,
    Toned,
    Words,
    listed,
)
from sizeguard.output.views.common import shares
from sizeguard.output.views.common.changes import (
    cause_spans,
    component_lists,
    delta,
    detail_name,
    detail_remark,
    origin_spans,
    relative,
    remark,
    size_delta,
    toned_delta,
)
from sizeguard.output.views.common.marks import mark
from sizeguard.system.wording import readable, short_size

_CAUSES_OPENED = 3
_EXPORTS_NAMED = 2
_NOT_ATTRIBUTABLE_MEANS = f"{NOT_ATTRIBUTABLE} is the change of the functions that have no label."


def binary_title(binary: BinaryDiff, is_slice: bool) -> Heading:
    about = [binary.arch] * is_slice + [binary.status] * (binary.status != "changed")
    remarks = Toned("".join(f" {word}" for word in about), "dim")
    return Heading((*renamed(binary.old_path, binary.path), remarks))


def binary_changes(binary: BinaryDiff, result: Diff, top: int, label: str) -> Iterator[Block]:
    """`label` says what kind of bytes these are."""
    metrics = binary.metrics
    yield figure_line(label, metrics, ("text_size", "allocated_size", "gpu_size", "exports"))
    yield from _components(binary, top) if not result.filter else ()
    if DIMENSIONS[result.by] is not BY_CLASS:
        yield from _classes(metrics, top)
    if binary.groups:
        yield from _causes(binary, result, top)
    if result.filter:
        matched = delta(sum(group.delta for group in binary.groups))
        yield Line(("Symbols that match ", Name(result.filter), f": {matched} bytes."))
        return
    if kernels := binary.gpu_kernels[: max(top // 2, 1)]:
        rows = [(Name(row.name), *_sizes(row), remark(row, "kernel")) for row in kernels]
        yield Table(("GPU kernels, unpacked", "Old", "New", "Delta", ""), "lrrrl", rows)
    for cause in binary.zero_filled:
        if shares.is_noticeable(cause.delta, int(metrics["allocated_size"].new or 0)):
            yield Line((Toned("Zero-filled, in memory only: ", "dim"), *cause_spans(cause)))
    for verb, names in _by_verb(binary.dependencies):
        yield Line((Toned(f"Dependencies {verb}: ", "dim"), *listed(names, top)))


def export_summary(binary: BinaryDiff) -> Iterator[Line]:
    for verb, names in _by_verb(binary.exports):
        yield Line((Toned(f"Exports {verb}: ", "dim"), *listed(names, _EXPORTS_NAMED, longest=50)))


def export_lists(binary: BinaryDiff, most: int | None) -> Iterator[Line]:
    for verb, names in _by_verb(binary.exports):
        yield Line(Toned(f"Exports {verb}: {len(names):,}", "dim"))
        yield from (Line(Name(name), 1) for name in names[:most])
        if most is not None and names[most:]:
            yield Line(shares.more(len(names) - most), 1)


def figure_line(label: str, metrics: dict[str, Change], others: Sequence[str]) -> Line:
    """As `Download +1,537,816 bytes (+9.6%): 15.3 MiB → 16.8 MiB · files +937`."""
    size = metrics["file_size"]
    sizes = f" bytes{relative(size)}: {short_size(size.old or 0)} → {short_size(size.new or 0)}"
    return Line((label, toned_delta(size.delta), sizes, *_deltas(metrics, others)))


def renamed(old: str | None, new: str) -> Words:
    return (Name(old), " → ", Name(new)) if old else (Name(new),)


def _by_verb(names: Difference) -> list[tuple[str, list[str]]]:
    return [pair for pair in (("added", names.added), ("removed", names.removed)) if pair[1]]


def _classes(metrics: dict[str, Change], top: int) -> Iterator[Line]:
    deltas = {n: int(c.delta) for n, c in metrics.items() if n.startswith("classes.") and c.delta}
    names = sorted(deltas, key=lambda name: -abs(deltas[name]))
    count = shares.rows_shown([deltas[name] for name in names], max(top, shares.USUAL_TOP))
    rest = [f" · others {delta(sum(deltas[name] for name in names[count:]))}"] * bool(names[count:])
    if names:
        yield Line((Toned("By class: ", "dim"), *_deltas(metrics, names[:count])[1:], *rest))


def _components(binary: BinaryDiff, top: int) -> Iterator[Line]:
    """What is certain comes before the bytes, which may be inferred."""
    new_first = sorted(
        binary.components,
        key=lambda c: (c.kind == LISTED_CRATE, c.inferred, c.old is not None, c.new is not None),
    )
    for heading, names in component_lists(new_first).items():
        fitting = sum(end <= 12 * top for end in accumulate(len(name) + 2 for name in names))
        yield Line((Toned(f"{heading}: ", "dim"), *listed(names, max(fitting, 1))))


def _causes(binary: BinaryDiff, result: Diff, top: int) -> Iterator[Block]:
    dimension = DIMENSIONS[result.by]
    split = dimension.label is not None
    groups = [g for g in binary.groups if is_code(g) or not dimension.needs_lines]
    count = shares.rows_shown([group.delta for group in groups], top)
    shown, rest = groups[:count], groups[count:]
    total = sum(abs(group.delta) for group in groups)
    versions = {c.name: f"{c.old} → {c.new}" for c in binary.components if c.old and c.new}
    rows: list[Row] = []
    for index, group in enumerate(shown):
        own = mark(group) + delta(group.own_delta) if group.named else ""
        said: Inline = remark(group)
        if group.name in versions:
            said = Name(versions[group.name], 40)
        cells = (*_sizes(group), *[own] * split, said)
        if group.name == NOT_ATTRIBUTABLE:  # only its difference means something
            cells = ("", "", cells[2], *[""] * split, "")
        rows.append((Name(group.name), *cells))
        most = top // 2 if index == 0 else top // 4 if index < _CAUSES_OPENED else 0
        if not (group.named or shares.dominates(group.delta, total)):
            most = 0
        rows += [
            (
                (shares.PART, detail_name(row, group)),
                *_sizes(row, dim=True),
                *[""] * split,
                detail_remark(row, group),
            )
            for row in group.details[:most]
            if row.name != group.name
            and (top > shares.USUAL_TOP or shares.is_noticeable(row.delta, total))
        ]
    if rest:
        sizes = _sizes(added_up(rest, like=rest[0]), dim=True)
        rows.append((shares.more(len(rest)), *sizes, *[""] * split, ""))
    if other := binary.groups[len(groups) :]:
        rows.append((Toned("not code", "dim"), *_sizes(added_up(other, like=other[0]), True), ""))
    title = "Library or namespace" if any(g.library for g in shown) else dimension.title
    headers = (title, "Old", "New", "Delta", *["Own bytes"] * split, "")
    yield Table(headers, "lrrr" + "r" * split + "l", rows)
    traced = [row for group in shown for row in (group, *group.details) if row.pulled_in_by]
    for row in sorted(traced, key=largest_change_first)[: max(top // 3, 1)]:
        yield Line((Name(row.name), f" {mark(row)}{size_delta(row.delta)}", *origin_spans(row)))
    if any(group.name == NOT_ATTRIBUTABLE for group in shown):
        yield Line(Toned(_NOT_ATTRIBUTABLE_MEANS, "dim"))
    yield from (Line((Toned("For names, ", "dim"), Name(g.hint))) for g in shown if g.hint)


def _sizes(row: Cause, dim: bool = False) -> Words:
    text = mark(row) + delta(row.delta)
    amount = (
        Toned(text, "dim" if dim else "warn" if row.delta > 0 else "good") if row.delta else text
    )
    # An estimate of nothing would read as "it is not there".
    is_unsure = row.inferred and row.status == "changed"
    old, new = ("" if is_unsure and not n else readable(n, "bytes") for n in (row.old, row.new))
    return old, new, amount


def _deltas(metrics: dict[str, Change], names: Sequence[str]) -> Words:
    labels = {name: name.removeprefix("classes.").removesuffix("_size") for name in names}
    labels |= {"file_count": "files", "gpu_size": "GPU"}
    return tuple(
        span
        for name in names
        if metrics[name].delta
        for span in (" · ", f"{labels[name]} {delta(metrics[name].delta)}")
    )
