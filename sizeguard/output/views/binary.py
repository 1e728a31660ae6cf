"""One binary in detail: its sizes, who owns its bytes, and what built it."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.summary import largest_symbols
from sizeguard.formats import traits_of
from sizeguard.output.views.changes import mark
from sizeguard.output.views.document import (
    Bar,
    Block,
    Details,
    Heading,
    Inline,
    Line,
    Name,
    Span,
    Table,
    Toned,
    listed,
)
from sizeguard.snapshot.model import Artifact, Binary, Group, Snapshot
from sizeguard.system.wording import exact, percent, readable, short_size

ROW_TITLES: dict[str, str] = {
    "namespace": "Namespace",
    "template": "Template",
    "symbol": "Symbol",
    "bucket": "Bucket",
    "class": "Class",
    "section": "Section",
    "compileunit": "Compile unit",
}


def binary_name(slices: Sequence[Binary]) -> tuple[Span, ...]:
    """The path of a file, and its architectures if it is fat."""
    if len(slices) == 1:
        return (Name(slices[0].path),)
    return (Name(slices[0].path), Toned(" " + "+".join(binary.arch for binary in slices), "dim"))


def binary_blocks(
    binary: Binary, artifact: Artifact, snapshot: Snapshot, top: int
) -> Iterator[Block]:
    metrics, traits = binary.metrics, traits_of(binary.format)
    alone = artifact.kind == "binary" and len(artifact.binaries) == 1
    state = "stripped" if binary.stripped else "not stripped"
    about = f"  {traits.title} {binary.arch} {binary.kind}, {state}"
    yield Heading(
        (Name(artifact.name if alone else binary.path), Toned(about, "dim")), 1 if alone else 2
    )
    yield Line(
        (
            Toned(short_size(metrics.file_size), "strong"),
            f" ({exact(metrics.file_size)} bytes)",
            *(
                f" · {label} {readable(value, unit)}"
                for label, value, unit in (
                    ("compressed", metrics.compressed_size, "bytes"),
                    ("if stripped", None if binary.stripped else metrics.stripped_size, "bytes"),
                    ("allocated", metrics.allocated_size, "bytes"),
                    ("text", metrics.text_size, "bytes"),
                    ("exports", metrics.exports, "count"),
                )
                if value is not None
            ),
        )
    )
    if binary.groups:
        yield _group_table(binary.groups, snapshot.by, top, metrics.file_size)
    if snapshot.filter:
        matched = sum(group.size for group in binary.groups)
        share = f"{short_size(matched)}, {percent(matched, metrics.file_size)} of the file"
        yield Line(("Symbols that match ", Name(snapshot.filter), f" take {share}."))
        return
    if binary.named_size is not None:
        share = percent(binary.named_size, metrics.file_size)
        note = f"{share} of the bytes belong to a named symbol."
        if binary.names == "exports" and traits.takes_debug_file:
            note += " For more names, pass the unstripped build as --debug-file."
        yield Line(Toned(note, "dim"))
    yield Details(
        "Classes, buckets, largest symbols and build", list(_details(binary, snapshot.by, top))
    )


def _group_table(groups: Sequence[Group], by: str, top: int, total: int) -> Table:
    rows: list[tuple[Inline, Group]] = [(Name(group.name), group) for group in groups]
    if len(rows) > top + 1:
        rest = groups[top:]
        own, overhead = sum(g.own for g in rest if g.count), sum(g.overhead for g in rest)
        others = Group(
            "", sum(g.size for g in rest), False, own, overhead, sum(g.count for g in rest)
        )
        rows[top:] = [(Toned(f"{len(rest):,} more", "dim"), others)]
    counts = "Instances" if by == "template" else "Symbols"
    extra = () if by in ("class", "section") else ("Own", "Overhead", counts)
    return Table(
        (ROW_TITLES[by], "Size", "Share", "", *extra),
        "lrrl" + "r" * len(extra),
        [
            (
                label,
                mark(group) + short_size(group.size),
                percent(group.size, total),
                Bar(group.size / total),
                *(
                    short_size(group.own) if group.count else "",
                    short_size(group.overhead) if group.overhead else "",
                    exact(group.count) if group.count else "",
                )[: len(extra)],
            )
            for label, group in rows
        ],
    )


def _details(binary: Binary, by: str, top: int) -> Iterator[Block]:
    total = binary.metrics.file_size
    if by != "class":
        classes = sorted(binary.classes.items(), key=lambda item: -item[1])
        yield Table(
            ("Class", "Size", "Share", ""),
            "lrrl",
            [(k.value, short_size(n), percent(n, total), Bar(n / total)) for k, n in classes if n],
        )
    if binary.buckets:
        yield Table(
            ("Bucket (they may overlap)", "Exports", "Bytes"),
            "lrr",
            [
                (Name(name), exact(b.exports), short_size(b.bytes))
                for name, b in binary.buckets.items()
            ],
        )
    symbols = binary.largest_symbols
    symbols = symbols[:top] if top <= len(symbols) else largest_symbols(binary, top)
    if symbols and by != "symbol":
        rows: list[Sequence[Inline]] = [(short_size(s.size), Name(s.name)) for s in symbols]
        yield Table(("Size", "Largest symbols"), "rl", rows)
    if large := [s for s in (binary.zero_filled or ())[:top] if s.size * 100 >= total]:
        rows = [(short_size(symbol.size), Name(symbol.name)) for symbol in large]
        yield Table(("Size", "Zero-filled symbols, in memory only"), "rl", rows)
    toolchain = binary.toolchain
    if binary.dependencies:
        yield Line((Toned("Dependencies: ", "dim"), *listed(binary.dependencies, max(top, 30))))
    for label, value in (
        ("Compiler", toolchain.compiler),
        ("Linker", toolchain.linker),
        ("Build id", toolchain.build_id),
    ):
        if value:
            yield Line((Toned(f"{label}: ", "dim"), Name(value)))
