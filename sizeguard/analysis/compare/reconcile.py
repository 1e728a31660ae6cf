"""The breakdowns of two builds, labelled together so that their difference is true.

Subtracting two inferred totals lies, since labels shift between builds. So matched functions get
one label, and what is left counts for a row only if it stands clear of the noise.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain
from operator import gt

import numpy as np
from msgspec.structs import replace

from sizeguard.analysis.breakdown.details import details_of
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.gpu import with_kernel_counts
from sizeguard.analysis.breakdown.items import Column, Mask
from sizeguard.analysis.breakdown.labels import linked_from
from sizeguard.analysis.breakdown.rows import Breakdown, coded, sums_by
from sizeguard.analysis.compare.builds import common_ground
from sizeguard.analysis.compare.functions import UNMATCHED, match
from sizeguard.analysis.compare.large_data import set_large_data_apart
from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, Cause, largest_change_first
from sizeguard.snapshot.evidence import SYMBOL
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric
from sizeguard.snapshot.model import Basis, Binary, ByteClass, Group
from sizeguard.symbols.names import names_of
from sizeguard.symbols.scopes import scope_path

_ABSENT = Group("", 0, False, 0, 0, 0)
# A row's change is not attributable if wrong or missing labels could explain it. The allowance is
# a share of its unmatched bytes, plus its part of what the other build has unmatched under no label
# or a doubtful one. If the larger side has symbols and both have the row, it is all that the other
# has unmatched elsewhere, since names and evidence can disagree on a whole family.
# The shares of bytes that may have a wrong label: by evidence of their own, and by that of others.
_WRONG_SHARE, _WRONG_SHARE_IF_LENT = 0.15, 0.5
_LEAST_INFERRED = 128  # bytes; less can be alignment
_LEAST_TELLING = 64  # a smaller function can match by chance
_CLEAR_MAJORITY = 0.8
_TRACE = 0.1  # of a change: a row that had less was as good as absent
# numpy takes microseconds to compare a number with a member of an enum.
_EXACT, _EVIDENCE, _NEIGHBOURS = map(int, (Basis.EXACT, Basis.EVIDENCE, Basis.NEIGHBOURS))
_NO_BASIS = len(Basis)
_DATA = (ByteClass.RODATA, ByteClass.DATA, ByteClass.RELOCATIONS)


class Comparison:
    """Either build may be absent.

    With `libraries`, a static library that both builds can tell takes the place of its namespaces.
    """

    def __init__(
        self,
        old: Binary | None,
        new: Binary | None,
        grouping: Grouping,
        metric: Metric = FILE_SIZE,
        libraries: bool = True,
    ) -> None:
        if old and new:
            old, new = common_ground(old, new)
        self.has_symbols = all(binary.symbols for binary in (old, new) if binary)
        if not self.has_symbols:
            grouping = Grouping(grouping.by if grouping.dimension.divide else "class")
        self.grouping, self.dimension = grouping, grouping.dimension
        self.old, self.new = (Breakdown(b, grouping, metric) if b else None for b in (old, new))
        self.sides = [side for side in (self.old, self.new) if side]
        self.path_of = cache(scope_path)
        self.large_data: list[Cause] = []
        self.unchanged = [np.zeros(side.items.count, bool) for side in self.sides]
        follows_bytes = not metric.is_count and metric.family is not Family.BUCKET
        self._fix_rows(libraries)
        if follows_bytes and self.dimension.label:
            self._reconcile()
        for side in self.sides:
            for item, key in side.fixed.items():
                side.keys[item], side.inferred[item] = key, False

    def _fix_rows(self, libraries: bool) -> None:
        """Note the rows that follow from an address, if both builds have them."""
        binaries, is_exact = [side.binary for side in self.sides], self.dimension.is_exact
        has_archives = libraries and all(binary.has_exact_libraries for binary in binaries)
        for side in self.sides:
            if is_exact and all(map(is_exact, binaries)):
                side.fixed = {n: side.keys[n] for n, u in enumerate(side.items.units) if u >= 0}
            elif has_archives and self.dimension.is_outer_scope:
                side.fixed = {n: name for n, name in enumerate(linked_from(side.items)) if name}

    def _reconcile(self) -> None:
        sides = self.sides
        if not knows(*(side.binary for side in sides)).references:
            return
        is_complete = [side.binary.has_all_names for side in sides]
        if len(sides) < 2 or all(is_complete):
            self.large_data = set_large_data_apart(self.old, self.new)
            return
        partners = match(sides[0].items, sides[1].items)
        _part_strangers(sides[0], sides[1], *partners)
        for side, other, found in zip(sides, sides[::-1], partners, strict=True):
            _label_runs(side, found == UNMATCHED)
            if any(is_complete):
                _forget_data(side, other, found == UNMATCHED)
        one_sided = _only_in(*sides) | _only_in(*sides[::-1])
        mostly_new = set(chain(*map(_mostly_unmatched, sides, partners)))
        _label_pairs(sides[0], sides[1], partners[0], one_sided, mostly_new)
        self.large_data = set_large_data_apart(*sides)
        weights = [side.sizes() for side in sides]
        self.unchanged = [np.append(weights[1 - n], -1)[partners[n]] == weights[n] for n in (0, 1)]
        # A named function could be one of the other build's nameless ones, unless it has none.
        doubtful = [
            (partners[n] == UNMATCHED)
            & (sides[n].items.own > 0)
            & ~sides[n].mask_of(sides[n].fixed)
            & (~sides[n].items.is_symbol | (not is_complete[1 - n]))
            for n in (0, 1)
        ]
        changed = [doubtful[n] | (sides[n].inferred & ~self.unchanged[n]) for n in (0, 1)]
        # A function leaves its row together with its partner, or the row would show it as gone.
        changed = [changed[n] | np.append(changed[1 - n], False)[partners[n]] for n in (0, 1)]
        noisy = set(_noisy_rows(sides, weights, doubtful, changed)) - one_sided
        for side, mask in zip(sides, changed, strict=True):
            for item in np.flatnonzero(mask).tolist():
                if side.keys[item] in noisy:
                    side.keys[item], side.inferred[item] = NOT_ATTRIBUTABLE, False

    @cached_property
    def lone_names(self) -> dict[str, str]:
        """By key: a prefix that only one symbol has, in both builds, gives way to its name."""
        names: dict[str, set[str | None]] = defaultdict(set)
        for side in self.sides:
            archives = set(side.fixed.values())
            for key, name in side.lone_names().items():
                names[key].add(None if key in archives else name)
        lone = {key: found.pop() for key, found in names.items() if len(found) == 1}
        return {key: name for key, name in lone.items() if name and name not in names}

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {name: key for key, name in self.lone_names.items()}

    def key_of(self, row: Cause) -> str:
        """What the items of this row have in `keys`."""
        return self._keys.get(row.name, row.name)

    def rows(self) -> list[Cause]:
        """All that changed, the largest change first."""
        before, after = ({r.name: r for r in s.rows()} if s else {} for s in (self.old, self.new))
        rows = {
            name: _change(
                self.lone_names.get(name, name), before.get(name, _ABSENT), after.get(name, _ABSENT)
            )
            for name in before | after
        }
        slight = [
            row
            for row in rows.values()
            if row.inferred and 0 < abs(row.delta) < _LEAST_INFERRED and row.old and row.new
        ]
        if slight:
            rest = rows.get(NOT_ATTRIBUTABLE) or _change(NOT_ATTRIBUTABLE, _ABSENT, _ABSENT)
            old = rest.old - sum(min(row.delta, 0) for row in slight)
            new = rest.new + sum(max(row.delta, 0) for row in slight)
            own = sum(row.own_delta or 0 for row in (rest, *slight))
            rows = {name: row for name, row in rows.items() if row not in slight}
            rows[NOT_ATTRIBUTABLE] = replace(rest, old=old, new=new, delta=new - old, own_delta=own)
        changed = (
            row for row in (*self._described(rows), *self.large_data) if row.delta or row.own_delta
        )
        return sorted(changed, key=largest_change_first)

    def _described(self, rows: dict[str, Cause]) -> Iterator[Cause]:
        """Say what the counts are of. A row without counts is never called new or gone."""
        sides = self.sides
        with_symbols = {key for side in sides for key in side.keys[: side.items.first_piece]}
        before, after = (
            {name for e in (side.binary.evidence if side else ()) for name in (e.owner, e.scope)}
            for side in (self.old, self.new)
        )
        gpu = {row.name for side in sides for row in side.gpu_rows}
        archives = {key for s in sides if s.dimension.is_outer_scope for key in s.fixed.values()}
        for key, row in rows.items():
            if key in gpu:
                row = with_kernel_counts(row, (side.binary for side in sides if side.gpu_rows))
            has_only_evidence = key not in with_symbols and (key in before or key in after)
            if row.named and (row.inferred or has_only_evidence):
                row = replace(row, counts="function")
            # A build that has the evidence has the code too, under another label or none.
            if row.inferred and ((not row.old and key in before) or (not row.new and key in after)):
                row = replace(row, old_count=0, new_count=0)
            yield replace(row, library=True) if row.name in archives else row

    def details(self, row: Cause, most: int) -> list[Cause]:
        if row in self.large_data or not row.named or not self.dimension.opens_into_scopes:
            return []
        key = self.key_of(row)
        names = [
            side.names_in(
                side.in_row(key) & ~(unchanged & side.inferred & ~side.mask_of(side.lent))
            )
            for side, unchanged in zip(self.sides, self.unchanged, strict=True)
        ]
        parts = details_of(
            names[0] if self.old else [], names[-1] if self.new else [], most + 1, self.path_of
        )
        # What is known only by its owner repeats the row's name, and explains nothing.
        return [part for part in parts if not (part.inferred and part.name == key)][:most]


def _part_strangers(old: Breakdown, new: Breakdown, forward: Column, backward: Column) -> None:
    """Functions of different libraries only look alike."""
    for before, after in enumerate(forward.tolist()) if old.fixed or new.fixed else ():
        if after != UNMATCHED and old.fixed.get(before) != new.fixed.get(after):
            forward[before] = backward[after] = UNMATCHED


def _only_in(side: Breakdown, other: Breakdown) -> set[str]:
    """The owners that the other build would show too, if it had them."""
    with_symbols = other.binary.has_all_names or not side.binary.has_all_names
    return _owners(side.binary, with_symbols) - _owners(other.binary, True)


def _owners(binary: Binary, with_symbols: bool) -> set[str]:
    namespaces = names_of(binary.symbols).namespaces if binary.symbols and with_symbols else ()
    kept = (found for found in binary.evidence if with_symbols or found.traits is not SYMBOL)
    return {*namespaces, *(found.owner for found in kept)}


def _mostly_unmatched(side: Breakdown, partners: Column) -> Iterator[str]:
    """The rows of which the other build lacks most of the code."""
    code = side.items.own * side.items.of_class(ByteClass.CODE)
    balances = sums_by(side.keys, np.where(partners == UNMATCHED, code, -code))
    return (key for key, balance in balances.items() if balance > 0)


def _label_runs(side: Breakdown, unmatched: Mask) -> None:
    """Functions that came or went side by side belong to whoever has the evidence among them."""
    if not side.dimension.shows_inferred:
        return
    items = side.items
    rows = np.flatnonzero(~items.is_symbol & items.of_class(ByteClass.CODE))
    runs = np.cumsum(~unmatched[rows] & (items.own[rows] >= _LEAST_TELLING))[unmatched[rows]]
    rows = rows[unmatched[rows]]
    for run in np.split(rows, np.flatnonzero(np.diff(runs)) + 1):
        direct = [n for n in run.tolist() if items.bases[n] == _EVIDENCE]
        owners = [found.owner if (found := side.evidence[n]) else "" for n in direct]
        for owner, count in Counter(owners).most_common(1):
            lenders = np.array([n for n, name in zip(direct, owners, strict=True) if name == owner])
            guessed = run[~np.isin(items.bases[run], (_EXACT, _EVIDENCE))]
            if count >= max(2, _CLEAR_MAJORITY * len(direct)):
                _lend(side, lenders[np.searchsorted(lenders[:-1], guessed)], side, guessed)


def _forget_data(side: Breakdown, other: Breakdown, unmatched: Mask) -> None:
    """With names, a table is its own row; without, it is its user's. Neither counts then."""
    items, theirs = side.items, set(other.items.symbols.name)
    # An export that both have is unmatched if stripping took its size, as in Mach-O and PE.
    is_shared = np.array([name in theirs for name in items.names], bool)
    is_own_export = (items.column("exported") > 0) & ~is_shared
    is_fixed = side.mask_of(side.fixed)  # a library has its table either way
    items.own[unmatched & ~items.of_class(ByteClass.CODE) & ~is_own_export & ~is_fixed] = 0
    for kind in items.overheads.keys() & set(_DATA):
        items.overheads[kind] *= is_fixed


def _label_pairs(
    old: Breakdown, new: Breakdown, partners: Column, one_sided: set[str], mostly_new: set[str]
) -> None:
    """Both take the better label. Code in both builds has no owner that is only in one."""
    before = np.flatnonzero(partners != UNMATCHED)
    before = before[
        (old.items.bases[before] != _EXACT) | (new.items.bases[partners[before]] != _EXACT)
    ]
    after = partners[before]
    ranks = _ranks(old, before, one_sided), _ranks(new, after, one_sided)
    from_new = np.fromiter(map(gt, *ranks), bool, len(before))
    # A small function that matches by chance must not bring a new row into the other build.
    unlent = [(mostly_new & one_sided) | mostly_new.difference(side.keys) for side in (new, old)]
    for lender, sources, side, items, rows in (
        (old, before[~from_new], new, after[~from_new], unlent[0]),
        (new, after[from_new], old, before[from_new], unlent[1]),
    ):
        is_unlent = np.array([lender.keys[n] in rows for n in sources.tolist()], bool)
        kept = ~is_unlent | (lender.items.own[sources] >= _LEAST_TELLING)
        _lend(lender, sources[kept], side, items[kept])


def _ranks(side: Breakdown, items: Column, one_sided: set[str]) -> Iterator[tuple[int, str, str]]:
    """The better a label, the lower."""
    for item, basis in zip(items.tolist(), side.items.bases[items].tolist(), strict=True):
        key, found = side.keys[item], side.evidence[item]
        if basis != _EXACT and found and found.owner in one_sided:
            yield _NO_BASIS + 1, key, ""
        else:
            yield basis or _NO_BASIS, key, found.scope if found else ""


def _lend(lender: Breakdown, sources: Column, side: Breakdown, items: Column) -> None:
    bases = lender.items.bases[sources]
    kept = np.where(bases == _EXACT, side.items.bases[items], bases)
    side.items.bases[items] = _NEIGHBOURS if lender is side else kept
    side.chosen[items], side.inferred[items] = lender.chosen[sources], lender.inferred[sources]
    for source, item in zip(sources.tolist(), items.tolist(), strict=True):
        side.keys[item], side.evidence[item] = lender.keys[source], lender.evidence[source]
        if name := lender.items.names[source]:
            side.lent[item], side.inferred[item] = name, True


def _noisy_rows(
    sides: list[Breakdown], weights: list[Column], doubtful: list[Mask], changed: list[Mask]
) -> Iterator[str]:
    """The rows that differ by no more than wrong and missing labels can explain."""
    codes, index = coded(sides[0].keys + sides[1].keys)
    totals, present, unmatched, wrong, unlabelled = [], [], [], [], []
    for n, rows in enumerate(np.split(codes, [sides[0].items.count])):
        bases, inferred = sides[n].items.bases, sides[n].inferred
        shares = np.where(bases == _EVIDENCE, _WRONG_SHARE, _WRONG_SHARE_IF_LENT) * inferred
        totals.append(np.bincount(rows, weights[n] * changed[n], len(index)))
        present.append(np.bincount(rows, weights[n], len(index)))
        free = weights[n] * doubtful[n]
        unmatched.append(np.bincount(rows, free, len(index)))
        wrong.append(np.bincount(rows, free * shares, len(index)))
        unlabelled.append(np.bincount(rows, free * (~inferred & (bases != _EXACT)), len(index)))
    for name, row in index.items():
        delta = totals[1][row] - totals[0][row]
        if delta and not unlabelled[0][row] + unlabelled[1][row]:
            more, less = (1, 0) if delta > 0 else (0, 1)
            # The row's share of what the other build has without a label, or under a wrong one.
            elsewhere = unlabelled[less].sum() + wrong[less].sum() - wrong[less][row]
            share = unmatched[more][row] / max(unmatched[more].sum(), 1)
            if sides[more].binary.has_all_names:  # no label is wrong, so this is all the margin
                share *= 2
                # Names and evidence can disagree on a whole family, such as wrappers of lambdas.
                if present[less][row] > abs(delta) * _TRACE:
                    elsewhere, share = unmatched[less].sum() - unmatched[less][row], 1
            # All of a row's bytes cannot come or go while its evidence is in both builds.
            is_shift = (
                not present[less][row] and wrong[more][row] and unmatched[less].sum() >= abs(delta)
            )
            if is_shift or abs(delta) <= elsewhere * share + wrong[0][row] + wrong[1][row]:
                yield name


def _change(name: str, old: Group, new: Group) -> Cause:
    return Cause(
        name=name,
        old=old.size,
        new=new.size,
        delta=new.size - old.size,
        old_count=old.count,
        new_count=new.count,
        inferred=max(old.inferred, new.inferred),
        named=old.named or new.named,
        own_delta=new.own - old.own,
    )
