"""What changed, from the top down: one sentence, the files, then the binaries."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.compare.binaries import Depth, changed_in_order
from sizeguard.analysis.compare.result import (
    ArtifactDiff,
    BinaryDiff,
    Change,
    ContentChange,
    Diff,
    MemberChange,
    Sizes,
    change,
)
from sizeguard.output.document import (
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Row,
    Sheet,
    Span,
    Table,
    Toned,
    Words,
    listed,
    message,
)
from sizeguard.output.views.common import shares
from sizeguard.output.views.common.changes import (
    cause_spans,
    chain_spans,
    component_lists,
    delta,
    relative,
    size_delta,
    toned_delta,
)
from sizeguard.output.views.common.marks import with_legend
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.sentence import moved, untold, why
from sizeguard.output.views.diff.binary import (
    binary_changes,
    binary_title,
    export_lists,
    export_summary,
    figure_line,
    renamed,
)
from sizeguard.snapshot.model import NOT_PACKED
from sizeguard.system.wording import counted, readable

# What becomes of further binaries and the lists of exports.
Detail = Literal["left out", "folded", "shown"]
_BINARIES_FILTERED = 3
_EXPORTS_FOLDED = 100


def diff_view(result: Diff, top: int, detail: Detail = "left out") -> list[Block]:
    changed = [artifact for artifact in result.artifacts if artifact.status != "unchanged"]
    news = untold(result.warnings, (artifact.summary for artifact in changed))
    warnings = [Line((Toned("Warning: ", "warn"), message(text))) for text in news]
    blocks: list[Block] = [Heading(opening(result), 1), *warnings]
    if not changed:
        return blocks
    if len(result.artifacts) == 1 and changed[0].status == "changed":
        return with_legend([*blocks, *_artifact(changed[0], result, top, detail)])
    blocks.append(_overview(changed))
    paired = [artifact for artifact in changed if artifact.status == "changed"]
    for artifact in paired[: None if detail == "shown" else top]:
        blocks += [Heading(_sentence(artifact), 1), *_artifact(artifact, result, top, detail)]
    return with_legend(blocks)


def opening(result: Diff) -> Words:
    """The first sentence, in the terminal and on the page."""
    changed = [artifact for artifact in result.artifacts if artifact.status != "unchanged"]
    if not changed:
        return ("No change in size, exports or dependencies.",)
    if len(result.artifacts) == 1 and changed[0].status == "changed":
        return _sentence(changed[0])
    return _overall_sentence(result.artifacts, changed)


def view_depth(top: int, detail: Detail, filtered: bool) -> Depth:
    """All that `diff_view` reads. With a filter, the order of binaries follows from their rows."""
    binaries = None if filtered or detail == "shown" else 1 + top * (detail == "folded")
    opened = partial(shares.rows_shown, top=top)
    return Depth(
        max(top, shares.USUAL_TOP), opened, binaries, bucket_totals=False, counted=top // 2
    )


def diff_sheet(result: Diff) -> Sheet:
    rows: list[Sequence[str | float | None]] = []
    for artifact in result.artifacts:
        whole = (artifact.name, "", "")
        rows += [(*whole, *row) for row in _metric_rows(artifact.metrics)]
        if cause := artifact.compression:
            rows.append((*whole, "compression", cause.name, cause.old, cause.new, cause.delta))
        rows += [(*whole, "member", m.path, m.old, m.new, m.delta) for m in artifact.members]
        for place in artifact.contents:
            for kind, sizes in (("download", place.download), ("installed", place.installed)):
                if sizes and sizes.delta:
                    rows.append((*whole, kind, place.name, sizes.old, sizes.new, sizes.delta))
        for binary in artifact.binaries:
            where = (artifact.name, binary.path, binary.arch)
            rows += [(*where, *row) for row in _metric_rows(binary.metrics)]
            rows += [
                (*where, result.by, g.name, g.old, g.new, g.delta, g.inferred)
                for g in binary.groups
            ]
            zeroed = [row for cause in binary.zero_filled for row in (cause, *cause.details)]
            for kind, causes in (("zero_filled", zeroed), ("gpu_kernel", binary.gpu_kernels)):
                rows += [(*where, kind, c.name, c.old, c.new, c.delta) for c in causes]
            for kind, names in (("export", binary.exports), ("dependency", binary.dependencies)):
                rows += [(*where, kind, name, 0, 1, 1) for name in names.added]
                rows += [(*where, kind, name, 1, 0, -1) for name in names.removed]
            for item in binary.components:
                kind = item.kind.replace(" ", "_").lower()
                for version, figures in ((item.new, (0, 1, 1)), (item.old, (1, 0, -1))):
                    if version is not None:
                        name = f"{item.name} {version}".strip()
                        rows.append((*where, kind, name, *figures, *[1] * item.inferred))
    headers = ("artifact", "binary", "arch", "kind", "name", "old", "new", "delta", "inferred")
    return Sheet(headers, rows)


def _metric_rows(metrics: dict[str, Change]) -> list[Sequence[str | float | None]]:
    return [("metric", name, c.old, c.new, c.delta) for name, c in metrics.items() if c.delta]


def _largest_change(artifact: ArtifactDiff) -> Words:
    """Of several artifacts, the first of a diff."""
    size = artifact.metrics["file_size"].delta
    if not size:
        return ()
    is_paired = artifact.status == "changed"
    said = why(artifact.summary) if is_paired else (f", which was {artifact.status}",)
    return "; the largest change is ", Name(artifact.name), f" ({size_delta(size)})", *said


def _overall_sentence(artifacts: Sequence[ArtifactDiff], changed: Sequence[ArtifactDiff]) -> Words:
    sizes = [artifact.metrics["file_size"] for artifact in artifacts]
    first = changed[0]
    if len(artifacts) == 1:
        return Name(first.name), f" was {first.status} ({size_delta(sizes[0].delta or 0)})."
    total = change(sum(size.old or 0 for size in sizes), sum(size.new or 0 for size in sizes))
    subject = "download" if all(map(_is_package, artifacts)) else "size"
    count = f"{len(changed):,} of {counted(len(artifacts), 'artifact')}"
    return f"{count} changed, and the total {subject} {moved(total)}", *_largest_change(first), "."


def _sentence(artifact: ArtifactDiff) -> Words:
    who = "The download" if _is_package(artifact) else Name(artifact.name)
    return who, f" {moved(artifact.metrics['file_size'])}", *why(artifact.summary), "."


def _is_package(artifact: ArtifactDiff) -> bool:
    return artifact.kind not in NOT_PACKED


def _is_lone(artifact: ArtifactDiff) -> bool:
    """Whether it is nothing but one binary."""
    sizes = [binary.metrics["file_size"] for binary in artifact.binaries]
    return sizes == [artifact.metrics["file_size"]]


def _overview(artifacts: Sequence[ArtifactDiff]) -> Table:
    rows: list[Row] = []
    for artifact in artifacts:
        size = artifact.metrics["file_size"]
        said = relative(size).strip(" ()") if artifact.status == "changed" else artifact.status
        sizes = readable(size.old, "bytes"), readable(size.new, "bytes")
        rows.append((Name(artifact.name), *sizes, toned_delta(size.delta), said))
    noun = "download" if all(map(_is_package, artifacts)) else "size"
    return Table(("Artifact", f"Old {noun}", f"New {noun}", "Delta", ""), "lrrrl", rows)


def _artifact(artifact: ArtifactDiff, result: Diff, top: int, detail: Detail) -> Iterator[Block]:
    binaries = _changed_binaries(artifact, bool(result.filter))
    if artifact.old_name or _is_package(artifact):
        yield Line(renamed(artifact.old_name, artifact.name))
    if not (_is_lone(artifact) and binaries):
        label = "Download " * _is_package(artifact)
        yield figure_line(
            label, artifact.metrics, ("installed_size", "file_count") if label else ()
        )
    if artifact.compression:
        yield Line(("Of the download: ", *cause_spans(artifact.compression)))
    yield from _moves(artifact.members)
    for heading, names in component_lists(artifact.components).items():
        yield Line((Toned(f"{heading} in its SBOM: ", "dim"), *listed(names, top)))
    if artifact.contents and artifact.kind != "binary":
        yield _contents(artifact.contents, top)
    if result.filter and not binaries:
        yield Line(("No changed symbol in ", Name(artifact.name), " matches ", Name(result.filter)))
    yield from _binaries(artifact, binaries, result, top, detail)
    yield from _measurements(artifact)


def _moves(members: Sequence[MemberChange]) -> Iterator[Line]:
    moves = sorted((member for member in members if member.is_moved), key=lambda m: -m.new)
    for first in moves[:1]:
        others = f" and {counted(len(moves) - 1, 'other file')}" * bool(moves[1:])
        yield Line((Toned("Moved: ", "dim"), *renamed(first.old_path, first.path), others))


def _changed_binaries(artifact: ArtifactDiff, filtered: bool) -> list[BinaryDiff]:
    """The sentence's one, then as in the table of contents. With a filter, by what matches."""
    if filtered:
        matching = (binary for binary in artifact.binaries if binary.groups)
        return sorted(matching, key=lambda binary: -abs(binary.groups[0].delta))
    told = [
        part.name for part in (artifact.summary.details if artifact.summary else ()) if part.details
    ]
    ranked = changed_in_order(artifact.binaries, artifact.contents)
    return sorted(ranked, key=lambda binary: binary.path not in told)


def _binaries(
    artifact: ArtifactDiff, binaries: Sequence[BinaryDiff], result: Diff, top: int, detail: Detail
) -> Iterator[Block]:
    def blocks(binary: BinaryDiff) -> Iterator[Block]:
        if not _is_lone(artifact):
            is_slice = sum(other.path == binary.path for other in artifact.binaries) > 1
            yield binary_title(binary, is_slice)
        yield from binary_changes(binary, result, top, "Installed " * _is_package(artifact))
        if result.filter or not binary.exports.names:
            return
        yield from export_lists(binary, None) if detail == "shown" else export_summary(binary)

    most = len(binaries) if detail == "shown" else _BINARIES_FILTERED if result.filter else 1
    shown, rest = binaries[:most], binaries[most:]
    for binary in shown:
        yield from blocks(binary)
    exporting = [binary for binary in shown if binary.exports.names and not result.filter]
    more = counted(len(rest), "more changed binary", "more changed binaries")
    if detail == "folded":
        for binary in exporting:
            yield Details("Changed exports", list(export_lists(binary, _EXPORTS_FOLDED)))
        if rest:
            beyond = [Line(Toned(f"--all adds the other {len(rest[top:]):,}.", "dim"))]
            folded = [block for binary in rest[:top] for block in blocks(binary)]
            yield Details(more, [*folded, *beyond * bool(rest[top:])])
    elif detail == "left out" and (rest or exporting):
        adds = [more] * bool(rest) + ["every changed export"] * bool(exporting)
        yield Line(Toned(f"--all adds {' and '.join(adds)}.", "dim"))


def _contents(places: Sequence[ContentChange], top: int) -> Table:
    """The rows add up to the change in download, if the archive tells it, and in installed size."""
    total = sum(abs(place.weight.delta) for place in places)
    count = shares.rows_shown([place.weight.delta for place in places], top)
    # What the zip itself takes is never folded away, since no file accounts for it.
    shown = [*places[:count], *(place for place in places[count:] if place.name == ZIP_OVERHEAD)]
    rest = [place for place in places[count:] if place.name != ZIP_OVERHEAD]
    rows: list[Row] = []
    for place in shown:
        types = [t for t in place.types if shares.is_noticeable(t.weight.delta, total)]
        opened = shares.dominates(place.weight.delta, total) and len(types) > 1
        rows.append((Name(place.name), *_cells(place), _remarks(place, opened)))
        inside = [p for p in place.places if shares.is_noticeable(p.weight.delta, total)]
        if shares.dominates(place.weight.delta, total):
            rows += [
                ((shares.PART, Name(p.name)), *_cells(p, dim=True), _remarks(p, False))
                for p in inside[: shares.PARTS_SHOWN]
            ]
        rows += [
            ((shares.PART, Name(t.name)), *_cells(t, dim=True), _file_count(t.files))
            for t in types[: shares.PARTS_SHOWN * opened]
        ]
    columns = ("Download", "", "Installed", "") if places[0].download else ("Installed", "")
    if rest:
        sums = [sum(p.weight.delta for p in rest), sum(p.installed.delta for p in rest)]
        cells = [cell for size in sums for cell in (Toned(delta(size), "dim"), "")]
        rows.append((shares.more(len(rest)), *cells[: len(columns)], ""))
    return Table(("Change in", *columns, ""), "l" + "r" * len(columns) + "l", rows)


def _remarks(place: ContentChange, is_opened: bool) -> Inline:
    if (item := place.distribution) and item.versions:
        state = "new, " if item.old is None else "gone, " if item.new is None else ""
        nearest = chain_spans(item.required_by)[:2]
        return state, *prose(item.versions), *nearest
    said = _file_count(place.files), "" if is_opened else place.main_type()
    remarks = ", ".join(filter(None, said))
    return Name(remarks) if said[1] else remarks


def _cells(place: ContentChange, dim: bool = False) -> Iterator[Span]:
    """Each delta, and its share of all that was there."""
    for sizes in filter(None, (place.download, place.installed)):
        amount = Toned(delta(sizes.delta), "dim") if dim else toned_delta(sizes.delta)
        yield amount if sizes.old or sizes.new else ""
        yield Toned(relative(sizes).strip(" ()") * bool(sizes.new), "dim")


def _file_count(files: Sizes) -> str:
    if not files.delta:
        return ""
    if files.old and files.new:
        return ("+" if files.delta > 0 else "-") + counted(abs(files.delta), "file")
    count = abs(files.delta)
    return ("new" if files.new else "gone") + f", {counted(count, 'file')}" * (count > 1)


def _measurements(artifact: ArtifactDiff) -> Iterator[Table]:
    rows = []
    for name, unit in artifact.units.items():
        if (found := artifact.metrics.get(f"measurements.{name}")) and found.delta:
            values = readable(found.old, ""), readable(found.new, "")
            rows.append((Name(name), *values, relative(found).strip(" ()"), Name(unit)))
    if rows:
        yield Table(("Measurement", "Old", "New", "Change", "Unit"), "lrrrl", rows)
