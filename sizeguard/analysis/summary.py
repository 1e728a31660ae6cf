"""The fields of a binary that follow from its symbols: groups, buckets and largest symbols."""

from heapq import nlargest
from itertools import compress

from msgspec import Struct, field
from msgspec.structs import replace

from sizeguard.snapshot.model import Binary, BucketTotals, By, LargeSymbol
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, OTHER, BucketRules
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import names_of

_LARGEST_SYMBOLS = 20


class Grouping(Struct, frozen=True):
    by: By = "namespace"
    filter: str | None = None  # a regular expression, searched for in demangled names
    buckets: BucketRules = field(default_factory=lambda: DEFAULT_BUCKETS)


def summarize(binary: Binary, grouping: Grouping) -> Binary:
    """Fill them in, or work them out again for other rules."""
    symbols = binary.symbols
    if symbols is None:
        return binary
    from sizeguard.analysis.breakdown import Breakdown  # which imports numpy

    return replace(
        with_buckets(binary, grouping.buckets),
        groups=Breakdown(binary, grouping).rows(),
        named_size=sum(symbols.size) + sum(map(sum, symbols.overheads().values())),
        largest_symbols=largest_symbols(binary, _LARGEST_SYMBOLS),
    )


def with_buckets(binary: Binary, rules: BucketRules) -> Binary:
    """Work its bucket totals out by these rules. Without symbols there are none."""
    symbols = binary.symbols
    if symbols is None:
        return replace(binary, buckets={})
    totals = {}
    unmatched = [True] * len(symbols.name)
    for name, rows in names_of(symbols).buckets(rules).items():
        exports = sum(symbols.exported[row] for row in rows)
        totals[name] = BucketTotals(exports, sum(symbols.size[row] for row in rows))
        for row in rows:
            unmatched[row] = False
    totals[OTHER] = BucketTotals(
        sum(compress(symbols.exported, unmatched)), sum(compress(symbols.size, unmatched))
    )
    return replace(binary, buckets=totals)


def largest_symbols(binary: Binary, count: int) -> list[LargeSymbol]:
    symbols = binary.symbols
    if symbols is None:
        return []
    rows = nlargest(count, range(len(symbols.size)), key=symbols.size.__getitem__)
    return [
        LargeSymbol(demangle(symbols.name[row]), size, binary.parts[symbols.part[row]].section)
        for row in rows
        if (size := symbols.size[row])
    ]
