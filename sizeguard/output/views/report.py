"""What is in the artifacts: totals first, then the heaviest contents, then binaries in detail."""

from collections.abc import Iterator, Sequence

from sizeguard.errors import InputError
from sizeguard.output.views.binary import binary_blocks, binary_name
from sizeguard.output.views.document import (
    Bar,
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Sheet,
    Table,
    Toned,
    listed,
    padded,
)
from sizeguard.output.views.marks import with_legend
from sizeguard.snapshot.metrics import artifact_figures, binary_figures
from sizeguard.snapshot.model import Artifact, Binary, FileGroup, Snapshot, Unread
from sizeguard.system.globs import path_matcher
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, exact, percent, readable, short_size

_DETAILED = 3


def report_view(snapshot: Snapshot, top: int, binary_glob: str | None = None) -> list[Block]:
    """`top` bounds the rows of each table. `binary_glob` chooses the binaries shown in detail."""
    artifacts = sorted(snapshot.artifacts, key=lambda artifact: -artifact.metrics.file_size)
    blocks: list[Block] = []
    if snapshot.errors:
        missing = counted(len(snapshot.errors), "input")
        blocks.append(Line(Toned(f"Incomplete: {missing} could not be measured.", "bad")))
    if binary_glob and not any(_detailed(item, snapshot, binary_glob, 1) for item in artifacts):
        raise InputError(f"no binary matches {binary_glob}", "leave --binary out to list them")
    several = len(artifacts) > 1
    if several:
        blocks += _overview(artifacts)
    for artifact in artifacts[: None if binary_glob else top]:
        shown = _detailed(artifact, snapshot, binary_glob, 1 if several else _DETAILED)
        if artifact.kind != "binary" or len(artifact.binaries) > 1:
            blocks += _artifact_blocks(artifact, top, drilling=bool(snapshot.filter or binary_glob))
        for binary in shown:
            blocks += binary_blocks(binary, artifact, snapshot, top)
        blocks += _user_figures(artifact)
        if not binary_glob and (left := len(artifact.binaries) - len(shown)):
            note = f"{counted(left, 'more binary', 'more binaries')}: choose with --binary GLOB."
            blocks.append(Line(Toned(note, "dim")))
    return with_legend(blocks + _unread("Passed over", snapshot.passed_over))


def _unread(label: str, files: Sequence[Unread]) -> list[Block]:
    names = [f.path for f in sorted(files, key=lambda file: -file.size) if f.kind != "link"]
    return [Line((Toned(f"{label}: ", "dim"), *listed(names, 3)))] if names else []


def report_sheet(snapshot: Snapshot) -> Sheet:
    rows: list[Sequence[str | float | None]] = []
    for artifact in snapshot.artifacts:
        whole = (artifact.name, "", "")
        rows += [(*whole, "metric", *figure) for figure in artifact_figures(artifact).items()]
        rows += [(*whole, "directory", g.name, g.size) for g in artifact.contents.directories]
        rows += [(*whole, "file_type", g.name, g.size) for g in artifact.contents.types]
        for binary in artifact.binaries:
            where = (artifact.name, binary.path, binary.arch)
            rows += [
                (*where, "metric", *figure) for figure in binary_figures(binary, artifact).items()
            ]
            rows += [(*where, "gpu", code.arch, code.size) for code in binary.gpu or ()]
            rows += [(*where, snapshot.by, g.name, g.size, g.inferred) for g in binary.groups]
    return padded(("artifact", "binary", "arch", "kind", "name", "value", "inferred"), rows)


def _detailed(artifact: Artifact, snapshot: Snapshot, glob: str | None, most: int) -> list[Binary]:
    binaries = artifact.binaries
    if glob:
        is_chosen = path_matcher([glob])
        return [binary for binary in binaries if is_chosen(binary.path)]
    if snapshot.filter:
        binaries = sorted(binaries, key=lambda binary: -sum(group.size for group in binary.groups))
        binaries = [binary for binary in binaries if binary.groups] or binaries[:1]
    return binaries[:most]


def _overview(artifacts: list[Artifact]) -> list[Block]:
    total = sum(artifact.metrics.file_size for artifact in artifacts)
    rows: list[Sequence[Inline]] = [
        (
            Name(artifact.name),
            short_size(artifact.metrics.file_size),
            short_size(artifact.metrics.installed_size),
            exact(artifact.metrics.file_count),
            exact(len(artifact.binaries)),
        )
        for artifact in artifacts
    ]
    return [
        Heading(f"{counted(len(artifacts), 'artifact')}, {short_size(total)} in all", 1),
        Table(("Artifact", "Size", "Installed", "Files", "Binaries"), "lrrrr", rows),
    ]


def _artifact_blocks(artifact: Artifact, top: int, drilling: bool) -> Iterator[Block]:
    metrics = artifact.metrics
    yield Heading(Name(artifact.name), 1)
    yield Line(
        (
            Toned(short_size(metrics.file_size), "strong"),
            f" ({exact(metrics.file_size)} bytes), ",
            f"{short_size(metrics.installed_size)} installed, ",
            f"{counted(metrics.file_count, 'file')}, ",
            counted(len(artifact.binaries), "binary", "binaries"),
        )
    )
    if artifact.wheel:
        yield Line((Toned("Tags: ", "dim"), *listed(artifact.wheel.tags, 4)))
    if drilling or not artifact.members:
        return
    yield _weights(("Contents", "Installed"), _content_rows(artifact), top, metrics.installed_size)
    if artifact.nested and artifact.nested.members:
        files = counted(len(artifact.nested.members), "file")
        binaries = counted(len(artifact.nested.binaries), "binary", "binaries")
        yield Line((Toned("Inside its archives: ", "dim"), f"{files}, {binaries}"))
    yield from _unread("Not opened", artifact.unopened)
    if artifact.contents.types:
        rows = [_group_row(group) for group in artifact.contents.types]
        tables: list[Block] = [
            _weights(("Type", "Installed"), rows, min(top, 5), metrics.installed_size)
        ]
        libraries = [m for m in artifact.members if m.kind == "static_library"]
        if libraries:
            names = [m.path for m in sorted(libraries, key=lambda member: -member.size)]
            tables.append(Line((Toned("Static libraries: ", "dim"), *listed(names, 3))))
        yield Details("Other files, by type", tables)


_Weight = tuple[Inline, int, int | None]  # a label, its size and its compressed size


def _group_row(group: FileGroup) -> _Weight:
    label = (Name(group.name), Toned(f" {counted(group.file_count, 'file')}", "dim"))
    return label, group.size, group.compressed_size


def _content_rows(artifact: Artifact) -> list[_Weight]:
    slices = grouped(artifact.binaries, lambda binary: binary.path)
    rows: list[_Weight] = [
        (binary_name(slices[member.path]), member.size, member.compressed_size)
        for member in artifact.members
        if member.path in slices
    ]
    rows += map(_group_row, artifact.contents.directories)
    return sorted(rows, key=lambda row: -row[1])


def _weights(headers: tuple[str, str], rows: Sequence[_Weight], top: int, total: int) -> Table:
    if len(rows) > top + 1:
        rest = rows[top:]
        packed = sum(row[2] or 0 for row in rest) or None
        rows = [*rows[:top], (Toned(f"{len(rest):,} more", "dim"), sum(r[1] for r in rest), packed)]
    zipped = any(packed is not None for _, _, packed in rows)
    return Table(
        (*headers, *["Compressed"] * zipped, "Share", ""),
        "lr" + "r" * zipped + "rl",
        [
            (
                label,
                short_size(size),
                *[readable(packed, "bytes")] * zipped,
                percent(size, total),
                Bar(size / max(total, 1)),
            )
            for label, size, packed in rows
        ],
    )


def _user_figures(artifact: Artifact) -> Iterator[Block]:
    if artifact.labels:
        pairs = [f"{key}={value}" for key, value in artifact.labels.items()]
        yield Line((Toned("Labels: ", "dim"), *listed(pairs, len(pairs))))
    if artifact.measurements:
        rows: list[Sequence[Inline]] = [
            (Name(name), readable(item.value, ""), Name(item.unit) if item.unit else "")
            for name, item in artifact.measurements.items()
        ]
        yield Table(("Measurement", "Value", "Unit"), "lrl", rows)
