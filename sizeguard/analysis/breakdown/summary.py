"""What a report says of a binary: its groups, buckets, largest symbols and main owner."""

from collections.abc import Collection, Sequence
from heapq import nlargest
from itertools import compress
from operator import sub
from typing import NamedTuple

from msgspec.structs import astuple, replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.errors import InputError
from sizeguard.snapshot.model import (
    NO_SYMBOLS,
    Artifact,
    Basis,
    Binary,
    Blob,
    BucketTotals,
    Group,
    LargeSymbol,
    Snapshot,
    Symbols,
    stand_ins,
)
from sizeguard.symbols.buckets import OTHER, BucketRules
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import Names, bucket_members, names_of
from sizeguard.symbols.scopes import evidence_scope
from sizeguard.system.globs import path_matcher

_LARGEST_SYMBOLS = 20


class BucketSymbols(NamedTuple):
    """Sizes and mangled names, the largest first."""

    exports: list[tuple[int, str]]
    others: list[tuple[int, str]]


Listing = tuple[Artifact, Binary, BucketSymbols]


def chosen_binaries(snapshot: Snapshot, glob: str | None) -> list[tuple[Artifact, Binary]]:
    is_chosen = path_matcher([glob or "*"])
    found = [(a, b) for a in snapshot.artifacts for b in a.binaries if is_chosen(b.path)]
    if glob and not found:
        raise InputError(f"no binary matches {glob}", "leave --binary out to list them")
    return found


def summarize(binary: Binary, grouping: Grouping) -> Binary:
    """Fill them in, or work them out again for other rules."""
    if binary.symbols is None:
        return binary
    from sizeguard.analysis.breakdown.items import Items  # which imports numpy
    from sizeguard.analysis.breakdown.rows import groups_of

    items = Items(binary)
    sizes, gpu = items.sizes(), sum(share.size for share in binary.gpu_shares if share.symbol < 0)
    return replace(
        with_buckets(binary, grouping.buckets),
        groups=groups_of(binary, grouping),
        named_size=int(sizes[items.bases == Basis.EXACT].sum()) + gpu,
        inferred_size=int(sizes[items.bases > Basis.EXACT].sum()),
        largest_symbols=largest_symbols(binary, _LARGEST_SYMBOLS),
    )


def parse_for(names: Names, grouping: Grouping) -> object:
    """Do now the work on names that `summarize` will ask for."""
    by_namespace = grouping.dimension.is_outer_scope and grouping.filter is None
    return names.buckets(grouping.buckets), names.namespaces if by_namespace else None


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
    found = names_of(symbols).buckets(rules) if rules else {}
    totals = {name: _totals(symbols, rows) for name, rows in found.items()}
    whole = _sums(symbols.exported, symbols.size)
    matched = _totals(symbols, set[int]().union(*found.values()))
    other = BucketTotals(*map(sub, astuple(whole), astuple(matched)))
    return replace(binary, buckets=totals | {OTHER: other})


def _totals(symbols: Symbols, rows: Collection[int]) -> BucketTotals:
    return _sums([symbols.exported[n] for n in rows], [symbols.size[n] for n in rows])


def _sums(exported: list[bool], sizes: list[int]) -> BucketTotals:
    return BucketTotals(sum(exported), sum(sizes), sum(compress(sizes, exported)))


def bucket_symbols(binary: Binary, rules: BucketRules, bucket: str) -> BucketSymbols:
    symbols = binary.symbols or NO_SYMBOLS
    rows = bucket_members(symbols, rules).get(bucket, [])
    inside = BucketSymbols([], [])
    for row in sorted(rows, key=lambda row: (-symbols.size[row], symbols.name[row])):
        if symbols.exported[row] or symbols.size[row]:
            side = inside.exports if symbols.exported[row] else inside.others
            side.append((symbols.size[row], symbols.name[row]))
    return inside


def listings(
    binaries: Sequence[tuple[Artifact, Binary]], rules: BucketRules, name: str
) -> list[Listing]:
    """The symbols of one bucket, in each binary that has any."""
    if name not in (*rules, OTHER):
        hint = f"the buckets are {', '.join((*rules, OTHER))}"
        raise InputError(f"there is no bucket named {name}", hint)
    found = [(artifact, b, bucket_symbols(b, rules, name)) for artifact, b in binaries]
    return [listing for listing in found if listing[2].exports or listing[2].others]


def is_most_of(row: Group, binary: Binary) -> bool:
    return 2 * row.size > binary.metrics.file_size


def main_owner(binary: Binary, grouping: Grouping) -> Group | None:
    first = binary.groups[0] if binary.groups and not grouping.filter else None
    return first if first and first.named and is_most_of(first, binary) else None


def user_of(binary: Binary, blob: Blob) -> tuple[str, bool]:
    """The name of what uses it, or "" if that is unknown; and whether it is inferred."""
    symbols, pieces = (binary.symbols or NO_SYMBOLS).name, binary.pieces
    item = binary.label_users.get(blob.user, blob.user)
    if item < len(symbols) or not pieces:
        return demangle(symbols[item]) if 0 <= item < len(symbols) else "", False
    piece = item - len(symbols)
    if pieces.name[piece] or pieces.evidence[piece] < 0:
        return demangle(pieces.name[piece]), False
    basis = pieces.basis[piece]
    return evidence_scope(binary.evidence[pieces.evidence[piece]], basis), basis != Basis.EXACT


def largest_symbols(binary: Binary, count: int) -> list[LargeSymbol]:
    symbols = binary.symbols or NO_SYMBOLS
    rows = nlargest(count, range(len(symbols.size)), key=symbols.size.__getitem__)
    return [
        LargeSymbol(demangle(symbols.name[row]), size, binary.parts[symbols.part[row]].section)
        for row in rows
        if (size := symbols.size[row])
    ]
