"""One binary in detail: its sizes, who owns its bytes, and what built it."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.changes import UNKNOWN_LIBRARY
from sizeguard.analysis.components import versions_of
from sizeguard.analysis.gpu import archs_of, largest_kernels
from sizeguard.analysis.naming_hints import map_hint
from sizeguard.analysis.summary import largest_symbols
from sizeguard.formats import traits_of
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
from sizeguard.output.views.marks import MARK, mark
from sizeguard.snapshot.model import Artifact, Basis, Binary, Group, Snapshot
from sizeguard.symbols.demangle import demangle
from sizeguard.system.wording import exact, percent, readable, short_size

ROW_TITLES: dict[str, str] = {
    "namespace": "Namespace",
    "template": "Template",
    "symbol": "Symbol",
    "bucket": "Bucket",
    "class": "Class",
    "section": "Section",
    "compileunit": "Compile unit",
    "library": "Library",
}
_USUAL_TOP = 10  # a user who asks for more rows also gets the small ones
_NOTICEABLE = 0.002  # of the file
_MUCH = 0.1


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
                    ("GPU", metrics.gpu_size or None, "bytes"),
                    ("exports", metrics.exports, "count"),
                )
                if value is not None
            ),
        )
    )
    if binary.gpu_fault:
        yield Line((Toned("Not measured: ", "bad"), Name(binary.gpu_fault)))
    if archs := archs_of(binary):
        yield Line((Toned("GPU architectures: ", "dim"), *listed(archs, max(top, 30))))
    if binary.groups:
        yield _group_table(binary, snapshot.by, top)
    if snapshot.filter:
        matched = sum(group.size for group in binary.groups)
        share = f"{short_size(matched)}, {percent(matched, metrics.file_size)} of the file"
        yield Line(("Symbols that match ", Name(snapshot.filter), f" take {share}."))
        return
    yield from _library_coverage(binary) if snapshot.by == "library" else _coverage(binary)
    yield from _kernels(binary, top)
    yield from _large_data(binary, top)
    yield Details(
        "Classes, buckets, largest symbols and build", list(_details(binary, snapshot.by, top))
    )


def _library_coverage(binary: Binary) -> Iterator[Line]:
    unknown = sum(group.size for group in binary.groups if group.name == UNKNOWN_LIBRARY)
    is_rough = binary.libraries_inferred or unknown >= _MUCH * binary.metrics.file_size
    if is_rough and (hint := map_hint(binary)):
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
        note += f" For more names, pass {traits.usual_debug_file} as --debug-file."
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
    rows: list[Sequence[Inline]] = [
        (short_size(row.new), Name(row.name), exact(row.new_count))
        for row in largest_kernels(binary)[: top if top > _USUAL_TOP else max(top // 2, 1)]
    ]
    if rows:
        yield Table(("Unpacked", "Largest GPU kernels", "Instances"), "rlr", rows)


def _large_data(binary: Binary, top: int) -> Iterator[Table]:
    """Their bytes are in their users' rows already."""
    blobs = sorted(binary.blobs, key=lambda blob: -blob.size)
    if top <= _USUAL_TOP:
        least = _NOTICEABLE * binary.metrics.file_size
        blobs = [blob for blob in blobs[: max(top // 2, 1)] if blob.size >= least]
    rows: list[Sequence[Inline]] = [
        (
            short_size(blob.size),
            (Name(blob.title), Toned(f" {blob.count:,} strings" * (blob.kind == "strings"), "dim")),
            _user(binary, blob.user),
        )
        for blob in blobs[:top]
    ]
    if rows:
        yield Table(("Size", "Large strings and data", "Used by"), "rll", rows)


def _user(binary: Binary, item: int) -> Inline:
    """`item` counts the symbols and then the pieces."""
    names, pieces = binary.symbols.name if binary.symbols else [], binary.pieces
    if 0 <= item < len(names):
        return Name(demangle(names[item]))
    piece = item - len(names)
    if item >= 0 and pieces and pieces.name[piece]:
        return Name(demangle(pieces.name[piece]))
    if item < 0 or not pieces or pieces.evidence[piece] < 0:
        return Toned("unknown", "dim")
    found, basis = binary.evidence[pieces.evidence[piece]], pieces.basis[piece]
    # A neighbour tells the owner fairly well, but hardly the class or the file.
    name = found.owner if basis > Basis.EVIDENCE else found.scope or found.owner
    return MARK * (basis != Basis.EXACT), Name(name)


def _group_table(binary: Binary, by: str, top: int) -> Table:
    groups, total = binary.groups, binary.metrics.file_size
    versions = versions_of(binary) if by in ("namespace", "library") else {}

    def named(group: Group) -> Inline:
        version = versions.get(group.name)
        return (Name(group.name), " ", Name(version, 40)) if version else Name(group.name)

    rows = [(named(group), group) for group in groups]
    if len(rows) > top + 1:
        rest = groups[top:]
        others = Group(
            name="",
            size=sum(g.size for g in rest),
            named=False,
            own=sum(g.own for g in rest if g.count),
            overhead=sum(g.overhead for g in rest),
            count=sum(g.count for g in rest),
            inferred=sum(g.inferred for g in rest),
        )
        rows[top:] = [(Toned(f"{len(rest):,} more", "dim"), others)]
    counts = "Instances" if by == "template" else "Symbols" if binary.has_all_names else "Count"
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
