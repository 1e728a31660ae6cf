"""One binary in detail: its sizes, who owns its bytes, and what built it."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.analysis.breakdown.dimensions import BY_BUCKET, BY_LIBRARY, Dimension, Grouping
from sizeguard.analysis.breakdown.gpu import archs_of, largest_kernels
from sizeguard.analysis.breakdown.summary import is_most_of, user_of
from sizeguard.analysis.compare.components import versions_of
from sizeguard.analysis.compare.result import UNKNOWN_LIBRARY
from sizeguard.formats import traits_of
from sizeguard.output.document import (
    Block,
    Details,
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
from sizeguard.output.views.common.marks import MARK, mark
from sizeguard.output.views.common.row_names import row_name
from sizeguard.output.views.report.anatomy import anatomy
from sizeguard.output.views.report.buckets import bucket_blocks, bucket_line, buckets_worth_showing
from sizeguard.output.views.report.limits import limit_table
from sizeguard.output.views.report.source_files import largest_source_file, source_file_table
from sizeguard.snapshot.model import Artifact, Binary, Blob, Group
from sizeguard.system.wording import exact, percent, readable, short_size
from sizeguard.toolchains import map_hint

if TYPE_CHECKING:
    from sizeguard.budgets.checking.result import Finding

_NOTICEABLE = 0.002  # of the file
_MUCH = 0.1
_LARGE_DATA = 0.05  # of the file; less is left for the details


class Page(NamedTuple):
    """What every part of one report shares."""

    top: int
    grouping: Grouping = Grouping()
    in_full: bool = False
    findings: "Sequence[Finding]" = ()  # of the budget file, if there is one
    named_buckets: Collection[str] = ()  # those that it defines or limits


def binary_blocks(binary: Binary, artifact: Artifact, page: Page, level: int) -> Iterator[Block]:
    dimension, pattern, top = page.grouping.dimension, page.grouping.filter, page.top
    yield Heading(binary_sentence(binary, artifact, page.grouping, level), level)
    yield Line(_figures(binary))
    if binary.gpu_fault:
        yield Line((Toned("Not measured: ", "bad"), Name(binary.gpu_fault)))
    if archs := archs_of(binary):
        yield Line((Toned("GPU architectures: ", "dim"), *listed(archs, max(top, 30))))
    limits = findings_on(binary, artifact, page.findings)
    if page.in_full:
        yield from limit_table(limits, top)
    if binary.groups and dimension.needs_lines:
        yield source_file_table(binary, page.grouping, top)
    elif binary.groups:
        yield _group_table(binary, dimension, top, _parts_of_first(binary, page.grouping))
    if pattern:
        return
    yield from _library_coverage(binary, artifact) if dimension is BY_LIBRARY else _coverage(binary)
    buckets = buckets_worth_showing(binary, page.named_buckets)
    if not page.in_full and dimension is not BY_BUCKET:
        yield from bucket_line(binary, buckets)
    yield from _kernels(binary, top)
    yield from _large_data(binary, top, page.in_full)
    if page.in_full:
        yield from bucket_blocks(binary, buckets, page.grouping, limits, max(top // 2, 1))
        title = "Sections, dynamic symbols, largest symbols and build"
        yield Details(title, list(anatomy(binary, dimension, top)))


def findings_on(
    binary: Binary, artifact: Artifact, findings: "Sequence[Finding]"
) -> "list[Finding]":
    place = artifact.name, binary.path, binary.arch
    return [f for f in findings if (f.artifact, f.binary, f.arch) == place]


def binary_sentence(binary: Binary, artifact: Artifact, grouping: Grouping, level: int) -> Words:
    return Name(artifact.name if level == 1 else binary.path), *_sentence(binary, grouping, level)


def _sentence(binary: Binary, grouping: Grouping, level: int) -> Words:
    total = binary.metrics.file_size
    size = f" is {short_size(total)}" + " installed" * (level > 1)
    if grouping.filter:
        matched = sum(group.size for group in binary.groups)
        share = f"{short_size(matched)}, {percent(matched, total)} of the file"
        return f"{size}; symbols that match ", Name(grouping.filter), f" take {share}."
    if not binary.groups:
        return (f"{size}.",)
    if grouping.dimension.needs_lines:
        return size, *largest_source_file(binary)
    first = binary.groups[0]
    share = mark(first) + percent(first.size, total)
    if is_most_of(first, binary):
        return f"{size}, and {share} of that is ", row_name(first.name), "."
    return f"{size}; its largest part is ", row_name(first.name), f", with {share}."


def _figures(binary: Binary) -> Inline:
    metrics = binary.metrics
    state = "stripped" if binary.stripped else "not stripped"
    facts = [f"{traits_of(binary.format).title} {binary.arch} {binary.kind}, {state}"]
    facts += [f"{exact(metrics.file_size)} bytes"]
    facts += [
        f"{label} {readable(value, unit)}"
        for label, value, unit in (
            ("download", metrics.compressed_size, "bytes"),
            ("if stripped", None if binary.stripped else metrics.stripped_size, "bytes"),
            ("allocated", metrics.allocated_size, "bytes"),
            ("text", metrics.text_size, "bytes"),
            ("GPU", metrics.gpu_size or None, "bytes"),
            ("exports", metrics.exports, "count"),
        )
        if value is not None
    ]
    return Toned(" · ".join(facts), "dim")


def _parts_of_first(binary: Binary, grouping: Grouping) -> list[Group]:
    """What the largest row opens into, if it dominates the table."""
    total = sum(group.size for group in binary.groups)
    if not binary.groups or not shares.dominates(binary.groups[0].size, total):
        return []
    from sizeguard.analysis.breakdown.parts_of_row import opened  # which imports numpy

    first = binary.groups[0]
    parts = opened(binary, first, grouping)[: shares.PARTS_SHOWN]
    return [p for p in parts if shares.is_noticeable(p.size, total) and p.name != first.name]


def _library_coverage(binary: Binary, artifact: Artifact) -> Iterator[Line]:
    unknown = sum(group.size for group in binary.groups if group.name == UNKNOWN_LIBRARY)
    is_rough = binary.libraries_inferred or unknown >= _MUCH * binary.metrics.file_size
    if is_rough and (hint := map_hint(binary, artifact)):
        yield Line((Toned("For exact libraries, ", "dim"), Name(hint)))


def _coverage(binary: Binary) -> Iterator[Line]:
    if binary.named_size is None:
        return
    total = binary.metrics.file_size
    note = f"{percent(binary.named_size, total)} of the bytes have a named owner"
    if binary.inferred_size:
        note += f", and {percent(binary.inferred_size, total)} an inferred one"
    note += "."
    if binary.names == "exports" and (traits := traits_of(binary.format)).takes_debug_file:
        note += f" For more names, pass {traits.usual_debug_file} as --debug-file"
        note += "; a linker map works too" * bool(map_hint(binary)) + "."
    if binary.names == "partial_map":
        note += " The map lacks some local names"
        note += "; -ffunction-sections -fdata-sections adds them" * (binary.format == "elf") + "."
    if binary.names == "partial_debug_file":
        note += " The PDB lacks the local names of objects that were compiled without /Zi or /Z7."
    yield Line(Toned(note, "dim"))
    if binary.references == "relocations":
        note = "Only relocations were followed: references in this machine's code are not read."
        yield Line(Toned(note, "dim"))


def _kernels(binary: Binary, top: int) -> Iterator[Table]:
    """Compressed bytes cannot be divided among kernels, so these are no part of any row."""
    rows: list[Row] = [
        (short_size(row.new), Name(row.name), exact(row.new_count))
        for row in largest_kernels(binary)[: top if top > shares.USUAL_TOP else max(top // 2, 1)]
    ]
    if rows:
        yield Table(("Unpacked", "Largest GPU kernels", "Instances"), "rlr", rows)


def _large_data(binary: Binary, top: int, in_full: bool) -> Iterator[Table]:
    """Their bytes are in their users' rows already."""
    blobs = sorted(
        (blob for blob in binary.blobs if not blob.is_in_code), key=lambda blob: -blob.size
    )
    if top <= shares.USUAL_TOP:
        least = (_NOTICEABLE if in_full else _LARGE_DATA) * binary.metrics.file_size
        blobs = [blob for blob in blobs[: max(top // 2, 1)] if blob.size >= least]
    rows: list[Row] = [
        (
            short_size(blob.size),
            (Name(blob.title), Toned(f" {blob.count:,} strings" * (blob.kind == "strings"), "dim")),
            _user(binary, blob),
        )
        for blob in blobs[:top]
    ]
    if rows:
        yield Table(("Size", "Large strings and data", "Used by"), "rll", rows)


def _user(binary: Binary, blob: Blob) -> Inline:
    name, is_inferred = user_of(binary, blob)
    return (MARK * is_inferred, Name(name)) if name else Toned("unknown", "dim")


def _group_table(binary: Binary, dimension: Dimension, top: int, parts: Sequence[Group]) -> Table:
    groups, total = binary.groups, binary.metrics.file_size
    versions = versions_of(binary) if dimension.has_owners else {}

    def named(group: Group) -> Inline:
        version = versions.get(group.name)
        return (Name(group.name), " ", Name(version, 40)) if version else Name(group.name)

    count = shares.rows_shown([group.size for group in groups], top)
    rows = [(named(group), group) for group in groups[:count]]
    rows[1:1] = [((shares.PART, Name(part.name, 80)), part) for part in parts]
    if rest := groups[count:]:
        others = Group(
            name="",
            size=sum(g.size for g in rest),
            named=False,
            own=sum(g.own for g in rest if g.count),
            overhead=sum(g.overhead for g in rest),
            count=sum(g.count for g in rest),
            inferred=sum(g.inferred for g in rest),
        )
        rows.append((shares.more(len(rest)), others))
    counts = dimension.counts or ("Symbols" if binary.has_all_names else "Count")
    extra = ("Own", "Overhead", counts) if dimension.label else ()
    cells: list[Row] = []
    for label, group in rows:
        own, number = (short_size(group.own), exact(group.count)) if group.count else ("", "")
        split = (own, short_size(group.overhead) if group.overhead else "", number) if extra else ()
        cells.append((label, *shares.cells(group.size, total, mark(group)), *split))
    return Table((dimension.title, "Size", "Share", "", *extra), "lrrl" + "r" * len(extra), cells)
