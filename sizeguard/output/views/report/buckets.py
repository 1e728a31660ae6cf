"""A binary's buckets and their demangled exports."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from sizeguard.analysis.breakdown.dimensions import BY_BUCKET, Grouping
from sizeguard.analysis.breakdown.summary import BucketSymbols, Listing, bucket_symbols
from sizeguard.output.document import Block, Heading, Line, Name, Row, Sheet, Table, Toned, Words
from sizeguard.output.views.common.shares import is_noticeable
from sizeguard.output.views.report.limits import beside
from sizeguard.snapshot.model import Binary
from sizeguard.symbols.buckets import OTHER
from sizeguard.symbols.demangle import demangle
from sizeguard.system.wording import counted, exact, short_size

if TYPE_CHECKING:
    from sizeguard.budgets.checking.result import Finding

_OWN_BYTES = (
    "A bucket counts its symbols' own bytes, as budgets do, and a symbol can be in several."
)
_AGAINST_ROWS = " The rows above add overhead, and give such a symbol a row of its own."
_EXPORTS_ONLY = " Without a debug file, only exports can be told apart."
_WHOLE = 10_000  # characters of a name


def buckets_worth_showing(binary: Binary, named: Collection[str]) -> list[str]:
    """`named` holds those that the budget file defines or limits."""
    exports = binary.metrics.exports or 0
    return [
        name
        for name, totals in binary.buckets.items()
        if name in named
        or (name != OTHER and is_noticeable(totals.bytes, binary.metrics.file_size))
        or (name != OTHER and totals.exports and is_noticeable(totals.exports, exports))
    ]


def bucket_line(binary: Binary, names: Sequence[str]) -> Iterator[Line]:
    spans = [
        span for name in names for span in (" · ", Name(name), " ", *_totals(binary, name, ()))
    ]
    if spans:
        yield Line((Toned("Buckets: ", "dim"), *spans[1:]))


def bucket_blocks(
    binary: Binary, names: Sequence[str], grouping: Grouping, limits: "Sequence[Finding]", top: int
) -> Iterator[Block]:
    """Each bucket with its largest exports. The rows of each table add up to its heading."""
    if not names:
        yield from _exports(bucket_symbols(binary, {}, OTHER), top, rest=False)
        return
    for name in dict.fromkeys([*names, OTHER]):
        yield Heading(("Bucket ", Name(name), ": ", *_totals(binary, name, limits)), 3)
        yield from _exports(bucket_symbols(binary, grouping.buckets, name), top)
    yield _how_buckets_count(binary, beside_rows=grouping.dimension is BY_BUCKET)


def _how_buckets_count(binary: Binary, beside_rows: bool = False) -> Line:
    text = _OWN_BYTES + _AGAINST_ROWS * beside_rows
    return Line(Toned(text + _EXPORTS_ONLY * (binary.names == "exports"), "dim"))


def bucket_view(found: Sequence[Listing], name: str, hidden_too: bool) -> list[Block]:
    """One bucket in full."""
    if not found:
        return [Heading(("No symbol is in the bucket ", Name(name), "."), 1)]
    several = len({id(artifact) for artifact, _, _ in found}) > 1
    blocks: list[Block] = []
    for artifact, binary, inside in found:
        where: Words = (Name(binary.path), f" ({binary.arch})")
        if several and artifact.kind != "binary":
            where += (" in ", Name(artifact.name))
        totals = _totals(binary, name, ())
        blocks.append(
            Heading(("The bucket ", Name(name), " of ", *where, " has ", *totals, "."), 1)
        )
        blocks += _exports(inside, None, rest=not hidden_too)
        if hidden_too and inside.others:
            rows = [(exact(size), Name(demangle(n), _WHOLE)) for size, n in inside.others]
            blocks.append(Table(("Bytes", "Not exported"), "rl", rows, keeps_names=True))
    return [*blocks, _how_buckets_count(found[0][1])]


def bucket_sheet(found: Sequence[Listing], name: str) -> Sheet:
    rows = [
        (artifact.name, binary.path, binary.arch, name, demangle(symbol), symbol, size, exported)
        for artifact, binary, inside in found
        for exported, symbols in ((1, inside.exports), (0, inside.others))
        for size, symbol in symbols
    ]
    return Sheet(
        ("artifact", "binary", "arch", "bucket", "name", "symbol", "size", "exported"), rows
    )


def _totals(binary: Binary, name: str, limits: "Sequence[Finding]") -> Words:
    totals = binary.buckets[name]
    return (
        counted(totals.exports, "export"),
        *beside(limits, f"buckets.{name}.exports"),
        f" and {short_size(totals.bytes)}",
        *beside(limits, f"buckets.{name}.bytes"),
    )


def _exports(inside: BucketSymbols, top: int | None, rest: bool = True) -> Iterator[Table]:
    """Without `top`, all of them, with whole names."""
    shown = inside.exports[:top]
    rows: list[Row] = [
        (exact(size), Name(demangle(name)) if top else Name(demangle(name), _WHOLE))
        for size, name in shown
    ]
    for symbols, one, many in (
        (inside.exports[len(shown) :], "more export", None),
        (inside.others, "symbol that is not exported", "symbols that are not exported"),
    ):
        if symbols and rest:
            size = sum(size for size, _ in symbols)
            rows.append((exact(size), Toned(counted(len(symbols), one, many), "dim")))
    if rows:
        title = "Largest exports" if top else "Export"
        yield Table(("Bytes", title), "rl", rows, keeps_names=not top)
