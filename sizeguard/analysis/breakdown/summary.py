"""The fields of a binary that follow from its symbols: groups, buckets and largest symbols."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.snapshot.model import (
    NO_SYMBOLS,
    Basis,
    Binary,
    BucketTotals,
    LargeSymbol,
    Pieces,
    stand_ins,
)
from sizeguard.symbols.buckets import OTHER, BucketRules
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import Names, names_of

_LARGEST_SYMBOLS = 20


class BucketMembers(NamedTuple):
    """Sizes and mangled names, the largest first."""

    exports: list[tuple[int, str]]
    others: list[tuple[int, str]]


def summarize(binary: Binary, grouping: Grouping) -> Binary:
    """Fill them in, or work them out again for other rules."""
    symbols = binary.symbols
    if symbols is None:
        return binary
    from sizeguard.analysis.breakdown.rows import groups_of  # which imports numpy

    by_basis = {basis: size for basis, size in _sizes_by_basis(binary.pieces).items() if basis}
    return replace(
        with_buckets(binary, grouping.buckets),
        groups=groups_of(binary, grouping),
        named_size=sum(symbols.size)
        + sum(map(sum, symbols.overheads().values()))
        + sum(share.size for share in binary.gpu_shares if share.symbol < 0)
        + by_basis.pop(Basis.EXACT, 0),
        inferred_size=sum(by_basis.values()),
        largest_symbols=largest_symbols(binary, _LARGEST_SYMBOLS),
    )


def parse_for(names: Names, grouping: Grouping) -> object:
    """Do now the work on names that `summarize` will ask for."""
    by_namespace = grouping.dimension.is_outer_scope and grouping.filter is None
    return names.buckets(grouping.buckets), names.namespaces if by_namespace else None


def piece_sizes(pieces: Pieces) -> list[int]:
    """With their overhead."""
    return list(map(sum, zip(pieces.size, *pieces.overheads().values(), strict=True)))


def _sizes_by_basis(pieces: Pieces | None) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for basis, size in zip(pieces.basis, piece_sizes(pieces), strict=True) if pieces else ():
        sizes[basis] += size
    return sizes


def without_inference(binary: Binary) -> Binary:
    """As if it had been measured with `--no-infer`, but for the derived fields."""
    pieces, binary = binary.pieces, replace(binary, unoptimized=None)
    if binary.libraries_inferred:
        binary = without_libraries(binary)
    if not pieces or not binary.inference:
        return binary
    exact = [basis == Basis.EXACT for basis in pieces.basis]
    used = set(compress(pieces.evidence, exact))
    kept = [n for n, found in enumerate(binary.evidence) if n in used or found.traits.is_package]
    renumbered = {old: new for new, old in enumerate(kept)}
    pieces = replace(
        pieces,
        evidence=[
            renumbered.get(n, -1) if is_exact else -1
            for n, is_exact in zip(pieces.evidence, exact, strict=True)
        ],
        basis=[Basis.EXACT.value * is_exact for is_exact in exact],
    )
    evidence = [binary.evidence[n] for n in kept] + stand_ins(binary.evidence)
    return replace(binary, pieces=pieces, evidence=evidence, inference=False)


def without_libraries(binary: Binary) -> Binary:
    return replace(binary, libraries=[], libraries_inferred=False)


def with_buckets(binary: Binary, rules: BucketRules) -> Binary:
    """Work its bucket totals out by these rules. Without symbols there are none."""
    symbols = binary.symbols
    if symbols is None:
        return replace(binary, buckets={})

    def totals_of(exported: Sequence[bool], sizes: Sequence[int]) -> BucketTotals:
        return BucketTotals(sum(exported), sum(sizes), sum(compress(sizes, exported)))

    totals = {}
    unmatched = [True] * len(symbols.name)
    for name, rows in names_of(symbols).buckets(rules).items():
        totals[name] = totals_of(
            [symbols.exported[n] for n in rows], [symbols.size[n] for n in rows]
        )
        for row in rows:
            unmatched[row] = False
    totals[OTHER] = totals_of(
        list(compress(symbols.exported, unmatched)), list(compress(symbols.size, unmatched))
    )
    return replace(binary, buckets=totals)


def bucket_members(binary: Binary, rules: BucketRules, bucket: str) -> BucketMembers:
    symbols = binary.symbols or NO_SYMBOLS
    found = names_of(symbols).buckets(rules) if rules else {}
    rows: Iterable[int] = found.get(bucket, ())
    if bucket == OTHER:
        rows = set(range(len(symbols.name))).difference(*found.values())
    members = BucketMembers([], [])
    for row in sorted(rows, key=lambda row: (-symbols.size[row], symbols.name[row])):
        if symbols.exported[row] or symbols.size[row]:
            side = members.exports if symbols.exported[row] else members.others
            side.append((symbols.size[row], symbols.name[row]))
    return members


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
