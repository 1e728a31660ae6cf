"""What changed, from the top down: artifact, member, class, cause, symbol."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

from sizeguard.analysis.causes import member_rows
from sizeguard.analysis.changes import (
    NOT_ATTRIBUTABLE,
    ArtifactDiff,
    BinaryDiff,
    Cause,
    Change,
    Component,
    Diff,
    Row,
    largest_change_first,
)
from sizeguard.output.views.binary import ROW_TITLES
from sizeguard.output.views.changes import (
    cause_spans,
    delta,
    detail_name,
    detail_remark,
    origin_spans,
    relative,
    remark,
    toned_delta,
)
from sizeguard.output.views.document import (
    Block,
    Heading,
    Inline,
    Line,
    Name,
    Sheet,
    Span,
    Table,
    Toned,
    listed,
    message,
    padded,
)
from sizeguard.output.views.marks import mark, with_legend
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, readable, short_size, signed

AnyRow = TypeVar("AnyRow", bound=Row)
_BINARIES_SHOWN, _CAUSES_OPENED = 3, 3
_VERBS = ("New", "Gone", "Other versions of")
_NOT_ATTRIBUTABLE_MEANS = (
    f"{NOT_ATTRIBUTABLE} is the sum of changes too small to tell from a wrongly inferred owner."
)
_NOTICEABLE = 0.01  # of all that changed in a table


def diff_view(result: Diff, top: int) -> list[Block]:
    changed = [artifact for artifact in result.artifacts if artifact.status != "unchanged"]
    blocks: list[Block] = [Line((Toned("Warning: ", "warn"), message(w))) for w in result.warnings]
    if not changed:
        return [*blocks, Heading("No change in size, exports or dependencies.", 1)]
    several = len(result.artifacts) > 1
    if several:
        total = sum(artifact.metrics["file_size"].delta or 0 for artifact in changed)
        title = f"{len(changed):,} of {counted(len(result.artifacts), 'artifact')} changed: "
        rows: list[Sequence[Inline]] = [
            (
                Name(a.name),
                *_sizes(a.metrics["file_size"]),
                "" if a.status == "changed" else a.status,
            )
            for a in changed
        ]
        blocks += [
            Heading((title, toned_delta(total), " bytes"), 1),
            Table(("Artifact", "Old", "New", "Delta", ""), "lrrrl", rows),
        ]
    for artifact in [item for item in changed if item.status == "changed"][:top]:
        blocks += _artifact(artifact, result, top, 1 if several else max(_BINARIES_SHOWN, top // 3))
    return with_legend(blocks)


def diff_sheet(result: Diff) -> Sheet:
    rows: list[Sequence[str | float | None]] = []
    for artifact in result.artifacts:
        whole = (artifact.name, "", "")
        rows += [(*whole, *row) for row in _metric_rows(artifact.metrics)]
        if cause := artifact.compression:
            rows.append((*whole, "compression", cause.name, cause.old, cause.new, cause.delta))
        rows += [(*whole, "member", m.path, m.old, m.new, m.delta) for m in artifact.members]
        for binary in artifact.binaries:
            where = (artifact.name, binary.path, binary.arch)
            rows += [(*where, *row) for row in _metric_rows(binary.metrics)]
            rows += [
                (*where, result.by, g.name, g.old, g.new, g.delta, g.inferred)
                for g in binary.groups
            ]
            zeroed = [row for cause in binary.zero_filled for row in (cause, *cause.details)]
            rows += [(*where, "zero_filled", r.name, r.old, r.new, r.delta) for r in zeroed]
            rows += [
                (*where, "gpu_kernel", r.name, r.old, r.new, r.delta) for r in binary.gpu_kernels
            ]
            for kind, names in (("export", binary.exports), ("dependency", binary.dependencies)):
                rows += [(*where, kind, name, 0, 1, 1) for name in names.added]
                rows += [(*where, kind, name, 1, 0, -1) for name in names.removed]
            for item in binary.components:
                for version, figures in ((item.new, (0, 1, 1)), (item.old, (1, 0, -1))):
                    if version is not None:
                        kind, name = (
                            item.kind.replace(" ", "_").lower(),
                            f"{item.name} {version}".strip(),
                        )
                        rows.append((*where, kind, name, *figures))
    headers = ("artifact", "binary", "arch", "kind", "name", "old", "new", "delta", "inferred")
    return padded(headers, rows)


def _metric_rows(metrics: dict[str, Change]) -> list[Sequence[str | float | None]]:
    return [("metric", name, c.old, c.new, c.delta) for name, c in metrics.items() if c.delta]


def _artifact(artifact: ArtifactDiff, result: Diff, top: int, most: int) -> Iterator[Block]:
    metrics = artifact.metrics
    binaries = [binary for binary in artifact.binaries if binary.status != "unchanged"]
    lone = (
        len(artifact.binaries) == 1
        and metrics["file_size"] == artifact.binaries[0].metrics["file_size"]
    )
    if not (lone and binaries):
        yield Heading(_renamed(artifact.old_name, artifact.name), 1)
        yield Line(
            (*_headline(metrics["file_size"]), *_deltas(metrics, ("installed_size", "file_count")))
        )
        if artifact.compression:
            yield Line(("Download: ", *cause_spans(artifact.compression, compared=True)))
        rows = sorted(member_rows(artifact.members), key=largest_change_first)
        if rows := [row for row in rows if row.delta]:
            shown, rest = _cut(rows, top)
            cells = [(Name(row.name), *_sizes(row), _file_remark(row)) for row in shown]
            yield Table(
                ("Changed files", "Old", "New", "Delta", ""), "lrrrl", [*cells, *_rest(rest, 1)]
            )
    if result.filter:
        binaries = sorted((b for b in binaries if b.groups), key=lambda b: -abs(b.groups[0].delta))
        if not binaries:
            yield Line(
                ("No changed symbol in ", Name(artifact.name), " matches ", Name(result.filter))
            )
    for binary in binaries[:most]:
        slices = sum(other.path == binary.path for other in artifact.binaries)
        yield from _binary(binary, result, top, slices > 1)
    if binaries[most:]:
        note = counted(len(binaries) - most, "more binary", "more binaries")
        yield Line(Toned(f"{note} changed: raise --top, or use --format json.", "dim"))
    measured: list[Sequence[Inline]] = [
        (
            Name(name),
            *(readable(v, "") for v in (c.old, c.new)),
            relative(c).strip(" ()"),
            Name(unit),
        )
        for name, unit in artifact.units.items()
        if (c := metrics.get(f"measurements.{name}")) and c.delta
    ]
    if measured:
        yield Table(("Measurement", "Old", "New", "Change", "Unit"), "lrrrl", measured)


def _binary(binary: BinaryDiff, result: Diff, top: int, is_slice: bool) -> Iterator[Block]:
    about = f" {binary.arch}" * is_slice + (
        "" if binary.status == "changed" else f" {binary.status}"
    )
    yield Heading((*_renamed(binary.old_path, binary.path), Toned(about, "dim")))
    metrics = binary.metrics
    yield Line(
        (
            *_headline(metrics["file_size"]),
            *_deltas(metrics, ("text_size", "allocated_size", "gpu_size", "exports")),
        )
    )
    yield from _components(binary.components if not result.filter else [], top)
    classes = [name for name, item in metrics.items() if name.startswith("classes.") and item.delta]
    if classes and result.by != "class":
        classes.sort(key=lambda name: -abs(metrics[name].delta or 0))
        yield Line((Toned("By class: ", "dim"), *_deltas(metrics, classes)[1:]))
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
        if abs(cause.delta) >= _NOTICEABLE * (metrics["allocated_size"].new or 0):
            yield Line((Toned("Zero-filled, in memory only: ", "dim"), *cause_spans(cause, True)))
    for noun, names in (("Dependencies", binary.dependencies), ("Exports", binary.exports)):
        for verb, found in (("added", names.added), ("removed", names.removed)):
            if found and noun == "Dependencies":
                yield Line((Toned(f"{noun} {verb}: ", "dim"), *listed(found, top)))
            elif found:
                yield Line(Toned(f"{noun} {verb}: {len(found):,}", "dim"))
                yield from (Line(Name(name), 1) for name in found[: max(top // 3, 1)])


def _components(components: Sequence[Component], top: int) -> Iterator[Line]:
    """What is certain comes before the bytes, which may be inferred."""

    def verb(item: Component) -> str:
        return "New" if item.old is None else "Gone" if item.new is None else "Other versions of"

    def spelled(item: Component) -> str:
        return f"{item.name} {' → '.join(filter(None, (item.old, item.new)))}".strip()

    groups = grouped(components, lambda item: (verb(item), item.kind))
    for (said, kind), items in sorted(groups.items(), key=lambda group: _VERBS.index(group[0][0])):
        names = list(map(spelled, items))
        fitting = sum(end <= 12 * top for end in accumulate(len(name) + 2 for name in names))
        yield Line((Toned(f"{said} {kind}s: ", "dim"), *listed(names, max(fitting, 1))))


def _causes(binary: BinaryDiff, result: Diff, top: int) -> Iterator[Block]:
    split = result.by not in ("class", "section")
    shown, rest = _cut(binary.groups, top)
    versions = {c.name: f"{c.old} → {c.new}" for c in binary.components if c.old and c.new}
    rows: list[Sequence[Inline]] = []
    for index, group in enumerate(shown):
        own = mark(group) + delta(group.own_delta) if group.named else ""
        said: Inline = remark(group, group.counts if group.named else "function")
        if group.name in versions:
            said = Name(versions[group.name], 40)
        cells = (*_sizes(group), *[own] * split, said)
        if group.name == NOT_ATTRIBUTABLE:  # only its difference means something
            cells = ("", "", cells[2], *[""] * split, "")
        rows.append((Name(group.name), *cells))
        most = top // 2 if index == 0 else top // 3 if index < _CAUSES_OPENED else 0
        rows += [
            (
                (Toned("  ↳ ", "dim"), detail_name(row, group)),
                *_sizes(row, dim=True),
                *[""] * split,
                detail_remark(row, group),
            )
            for row in group.details[:most]
            if row.name != group.name
        ]
    title = "Library or namespace" if any(g.library for g in shown) else ROW_TITLES[result.by]
    headers = (title, "Old", "New", "Delta", *["Own bytes"] * split, "")
    yield Table(headers, "lrrr" + "r" * split + "l", [*rows, *_rest(rest, 1 + split)])
    for row in (row for group in shown for row in (group, *group.details) if row.pulled_in_by):
        size = signed(row.delta, short_size(row.delta))
        yield Line((Name(row.name), f" {mark(row)}{size}", *origin_spans(row)))
    if any(group.name == NOT_ATTRIBUTABLE for group in shown):
        yield Line(Toned(_NOT_ATTRIBUTABLE_MEANS, "dim"))
    yield from (Line((Toned("For names, ", "dim"), Name(g.hint))) for g in shown if g.hint)


def _cut(rows: Sequence[AnyRow], top: int) -> tuple[Sequence[AnyRow], Sequence[AnyRow]]:
    """Small rows are folded even within `top`, unless the user asked for many."""
    floor = _NOTICEABLE * sum(abs(row.delta) for row in rows) if top <= 10 else 0
    count = min(top, max(3, sum(abs(row.delta) >= floor for row in rows)))
    return (rows, []) if len(rows) <= count + 1 else (rows[:count], rows[count:])


def _rest(rows: Sequence[Row], blanks: int) -> list[Sequence[Inline]]:
    if not rows:
        return []
    old, new = sum(row.old for row in rows), sum(row.new for row in rows)
    inferred = sum(row.inferred for row in rows)
    sizes = _sizes(Row(name="", old=old, new=new, delta=new - old, inferred=inferred), dim=True)
    return [(Toned(f"{len(rows):,} more", "dim"), *sizes, *[""] * blanks)]


def _sizes(row: Row | Change, dim: bool = False) -> tuple[Span, ...]:
    text = (mark(row) if isinstance(row, Row) else "") + delta(row.delta)
    amount = (
        Toned(text, "dim" if dim else "warn" if (row.delta or 0) > 0 else "good")
        if row.delta
        else text
    )
    return readable(row.old, "bytes"), readable(row.new, "bytes"), amount


def _headline(size: Change) -> tuple[Span, ...]:
    before, after = short_size(size.old or 0), short_size(size.new or 0)
    return toned_delta(size.delta), f" bytes{relative(size)}: {before} → {after}"


def _deltas(metrics: dict[str, Change], names: Sequence[str]) -> tuple[Span, ...]:
    labels = {name: name.removeprefix("classes.").removesuffix("_size") for name in names}
    labels |= {"file_count": "files", "gpu_size": "GPU"}
    return tuple(
        span
        for name in names
        if metrics[name].delta
        for span in (" · ", f"{labels[name]} {delta(metrics[name].delta)}")
    )


def _file_remark(row: Cause) -> Span:
    said = remark(row, "file")
    return Name(", ".join(filter(None, (said, row.note)))) if row.note else said


def _renamed(old: str | None, new: str) -> tuple[Span, ...]:
    return (Name(old), " → ", Name(new)) if old else (Name(new),)
