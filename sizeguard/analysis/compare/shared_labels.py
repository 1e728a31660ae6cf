"""Let the evidence of each build label the functions of both."""

from collections import Counter
from collections.abc import Iterator
from operator import gt

import numpy as np

from sizeguard.analysis.breakdown.items import Column, Mask
from sizeguard.analysis.breakdown.rows import Breakdown, coded
from sizeguard.analysis.compare.functions import UNMATCHED
from sizeguard.snapshot.model import Basis, ByteClass
from sizeguard.symbols.libraries import PYTHON_ENTRY
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.arrays import among
from sizeguard.system.grouping import grouped

_LEAST_TELLING = 64  # bytes; a smaller function can match by chance
_CLEAR_MAJORITY = 0.8
# numpy takes microseconds to compare a number with a member of an enum.
_NONE, _EXACT, _EVIDENCE, _NEIGHBOURS = map(int, list(Basis)[:4])


def share_labels(old: Breakdown, new: Breakdown, forward: Column, backward: Column) -> None:
    """`forward` and `backward` are each side's partners. Those end with the same label."""
    if old.dimension.shows_inferred:
        _follow_renaming(old, new)
        lent = _by_texts(old, new, forward == UNMATCHED), _by_texts(new, old, backward == UNMATCHED)
        _lend(new, lent[0][0], old, lent[0][1])
        _lend(old, lent[1][0], new, lent[1][1])
        _label_runs(old, forward == UNMATCHED)
        _label_runs(new, backward == UNMATCHED)
    _label_pairs(old, new, forward, backward)
    if old.dimension.shows_inferred and old.binary.inference:
        for side, partners in ((old, forward), (new, backward)):
            _label_between(side, partners == UNMATCHED)


def _follow_renaming(old: Breakdown, new: Breakdown) -> None:
    """A module's own code goes by its name, and is the same code under another."""
    before, after = (
        [n.removeprefix(PYTHON_ENTRY) for n in names if n.startswith(PYTHON_ENTRY)]
        for names in (filter(None, side.items.names) for side in (old, new))
    )
    if len(before) == len(after) == 1 and before[0] not in new.keys and after[0] not in old.keys:
        old.keys = [after[0] if key == before[0] else key for key in old.keys]


def _by_texts(side: Breakdown, other: Breakdown, unmatched: Mask) -> tuple[Column, Column]:
    """Functions that use the same texts have the same owner, whatever became of their code.

    Return those of the other build that have evidence, and those of this one that lack it.
    """
    theirs, ours = other.items.column("literals"), side.items.column("literals")
    # Most functions use no text.
    shared = np.flatnonzero(among(theirs, ours[unmatched]) & (theirs != 0))
    users = grouped(shared.tolist(), theirs.item)
    lenders = {
        literals: item
        for literals, alike in users.items()
        if len({other.keys[item] for item in alike}) == 1
        for item in alike
        if other.items.bases[item] == _EVIDENCE
    }
    is_weak = ~np.isin(side.items.bases, (_EXACT, _EVIDENCE))
    items = np.flatnonzero(unmatched & is_weak & among(ours, np.array(list(lenders), np.int64)))
    return np.array([lenders[key] for key in ours[items].tolist()], np.int64), items


def _label_runs(side: Breakdown, unmatched: Mask) -> None:
    """Functions that came or went side by side belong to whoever has the evidence among them."""
    items = side.items
    rows = np.flatnonzero(~items.is_symbol & items.of_class(ByteClass.CODE))
    runs = np.cumsum(~unmatched[rows] & (items.own[rows] >= _LEAST_TELLING))[unmatched[rows]]
    rows = rows[unmatched[rows]]
    is_guessed = ~np.isin(items.bases[rows], (_EXACT, _EVIDENCE))
    is_direct = items.bases[rows] == _EVIDENCE
    for number in np.flatnonzero(np.bincount(runs[is_direct]) >= 2).tolist():
        run = slice(*np.searchsorted(runs, [number, number + 1]))
        direct, guessed = rows[run][is_direct[run]].tolist(), rows[run][is_guessed[run]]
        owners = [found.owner if (found := side.evidence[n]) else "" for n in direct]
        owner, count = Counter(owners).most_common(1)[0]
        if count >= max(2, _CLEAR_MAJORITY * len(direct)):
            lenders = np.array([n for n, name in zip(direct, owners, strict=True) if name == owner])
            _lend(side, lenders[np.searchsorted(lenders[:-1], guessed)], side, guessed)


def _label_between(side: Breakdown, unmatched: Mask) -> None:
    """With the labels of both builds, more functions lie between two of one owner."""
    items = side.items
    rows = np.flatnonzero(~items.is_symbol & items.of_class(ByteClass.CODE))
    found = [side.evidence[row] for row in rows.tolist()]
    owners, index = coded([e.owner if e and e.owner not in RUNTIMES else "" for e in found])
    anchors = np.flatnonzero(owners != index[""])
    free = np.flatnonzero((items.bases[rows] == _NONE) & unmatched[rows] & ~side.inferred[rows])
    places = np.searchsorted(anchors, free)
    is_inside = (places > 0) & (places < len(anchors))
    free, before, after = (
        free[is_inside],
        anchors[places[is_inside] - 1],
        anchors[places[is_inside]],
    )
    agree = owners[before] == owners[after]
    _lend(side, rows[before[agree]], side, rows[free[agree]])


def _label_pairs(old: Breakdown, new: Breakdown, partners: Column, backward: Column) -> None:
    """Both take the better label."""
    before = np.flatnonzero(partners != UNMATCHED)
    before = before[
        (old.items.bases[before] != _EXACT) | (new.items.bases[partners[before]] != _EXACT)
    ]
    after = partners[before]
    from_new = np.fromiter(map(gt, _ranks(old, before), _ranks(new, after)), bool, len(before))
    known = (
        {*new.keys, *_mostly_matched(old, partners)},
        {*old.keys, *_mostly_matched(new, backward)},
    )
    for lender, sources, side, items, rows in (
        (old, before[~from_new], new, after[~from_new], known[0]),
        (new, after[from_new], old, before[from_new], known[1]),
    ):
        # A small function that matches by chance must not bring a new row into the other build.
        is_known = np.array([lender.keys[n] in rows for n in sources.tolist()], bool)
        kept = is_known | (lender.items.own[sources] >= _LEAST_TELLING)
        _lend(lender, sources[kept], side, items[kept])


def _mostly_matched(side: Breakdown, partners: Column) -> Iterator[str]:
    """The rows of which the other build has most of the code."""
    code = side.items.own * side.items.of_class(ByteClass.CODE)
    balances = side.by_row(np.where(partners == UNMATCHED, code, -code))
    return (key for key, balance in balances.items() if balance <= 0)


def _ranks(side: Breakdown, items: Column) -> Iterator[tuple[int, str, str]]:
    """The better a label, the lower."""
    for item, basis in zip(items.tolist(), side.items.bases[items].tolist(), strict=True):
        found = side.evidence[item]
        yield basis or len(Basis), side.keys[item], found.scope if found else ""


def _lend(lender: Breakdown, sources: Column, side: Breakdown, items: Column) -> None:
    bases = lender.items.bases[sources]
    kept = np.where(bases == _EXACT, side.items.bases[items], bases)
    side.items.bases[items] = _NEIGHBOURS if lender is side else kept
    side.chosen[items], side.inferred[items] = lender.chosen[sources], lender.inferred[sources]
    for source, item in zip(sources.tolist(), items.tolist(), strict=True):
        side.keys[item], side.evidence[item] = lender.keys[source], lender.evidence[source]
        if name := lender.items.names[source]:
            side.lent[item], side.inferred[item] = name, True
