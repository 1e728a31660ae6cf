"""The figures of a binary that follow from its symbols."""

from collections.abc import Sequence
from heapq import nlargest
from itertools import compress

from msgspec.structs import replace

from sizeguard.analysis.groups import Grouping, group, overhead_columns
from sizeguard.snapshot.model import Binary, BucketTotals, LargeSymbol, Symbols
from sizeguard.symbols.buckets import OTHER, BucketRules, bucket_rows
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.namespaces import namespaces_of

# The rows in each bucket, and each row's namespace if the groups will need that.
SortedNames = tuple[dict[str, list[int]], list[str] | None]
_LARGEST_SYMBOLS = 20


def sort_names(names: Sequence[str], grouping: Grouping) -> SortedNames:
    """The half of a summary that needs only the names, and so can start early."""
    plain = grouping.by == "namespace" and grouping.filter is None
    return bucket_rows(names, grouping.buckets), namespaces_of(names) if plain else None


def summarize(binary: Binary, grouping: Grouping, names: SortedNames | None = None) -> Binary:
    """Fill in, or work out again for other rules, all that is derived from the symbols."""
    symbols = binary.symbols
    if symbols is None:
        return binary
    buckets, namespaces = names or sort_names(symbols.name, grouping)
    return replace(
        binary,
        buckets=_bucket_totals(symbols, buckets),
        groups=group(binary, grouping, namespaces),
        named_size=sum(symbols.size) + sum(map(sum, overhead_columns(symbols).values())),
        largest_symbols=largest_symbols(binary, _LARGEST_SYMBOLS),
    )


def with_buckets(binary: Binary, rules: BucketRules) -> Binary:
    """Work its bucket totals out by these rules. Without symbols there are none."""
    symbols = binary.symbols
    totals = _bucket_totals(symbols, bucket_rows(symbols.name, rules)) if symbols else {}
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


def _bucket_totals(symbols: Symbols, buckets: dict[str, list[int]]) -> dict[str, BucketTotals]:
    totals = {}
    unmatched = [True] * len(symbols.name)
    for name, rows in buckets.items():
        exports = sum(symbols.exported[row] for row in rows)
        totals[name] = BucketTotals(exports, sum(symbols.size[row] for row in rows))
        for row in rows:
            unmatched[row] = False
    totals[OTHER] = BucketTotals(
        sum(compress(symbols.exported, unmatched)), sum(compress(symbols.size, unmatched))
    )
    return totals
