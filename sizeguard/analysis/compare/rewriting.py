"""What became of a binary's functions as a whole, which shows a change of its build."""

from collections import Counter
from functools import cached_property
from itertools import compress

import numpy as np

from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.analysis.compare.functions import combined
from sizeguard.snapshot.model import Binary, ByteClass
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.arrays import among

_REWRITTEN = 0.3  # of the old code, for many functions to have changed together
_FEWEST_REWRITTEN = 10  # functions
_TOGETHER = 0.75  # of the functions that changed in size, for them to have moved one way


class Rewriting:
    def __init__(self, old: Binary, new: Binary) -> None:
        self._old, self._new = Items(old), Items(new)

    @cached_property
    def _changed(self) -> Mask:
        """The old functions whose code the new build lacks."""
        old, new = self._old, self._new
        prints = np.append(old.column("fingerprint"), new.column("fingerprint"))
        before, after = np.split(combined(np.append(old.own, new.own), prints), [old.count])
        return _is_function(old) & ~among(before, after[_is_function(new)])

    def is_widespread(self, has_sign: bool) -> bool:
        """With a sign of other settings a few functions do: a runtime can be most of the code."""
        old, changed = self._old, self._changed
        sizes = old.own * _is_function(old)
        # The standard library comes compiled.
        is_own = np.array([*(found.owner not in RUNTIMES for found in old.binary.evidence), False])
        own = sizes * (is_own[old.column("evidence")] & ~old.is_symbol)
        is_much = _share(sizes, changed) >= _REWRITTEN or _share(own, changed) >= 2 * _REWRITTEN
        are_many = int(changed.sum()) >= _FEWEST_REWRITTEN
        return (is_much or are_many) if has_sign else (is_much and are_many)

    def moved_together(self) -> bool:
        sides = self._old, self._new
        by_name = self._old.binary.has_all_names == self._new.binary.has_all_names
        before, after = (_sizes_by_identity(items, by_name) for items in sides)
        pairs = [(size, after[key]) for key, size in before.items() if key in after]
        old, new = (items.binary.classes[ByteClass.CODE] for items in sides)
        same_way = sum((now - was) * (new - old) > 0 for was, now in pairs)
        if same_way < max(_FEWEST_REWRITTEN, _TOGETHER * len(pairs)):
            return False
        ratios = sorted(now / was for was, now in pairs)
        return 2 * abs(ratios[len(ratios) // 2] - 1) * old >= abs(new - old)


def _is_function(items: Items) -> Mask:
    """Symbols have no fingerprints if references were not followed."""
    is_known = ~items.is_symbol | bool(items.symbols.fingerprint)
    return np.asarray(items.of_class(ByteClass.CODE) & (items.own > 0) & is_known)


def _share(sizes: Column, among_them: Mask) -> float:
    return int(sizes[among_them].sum()) / (int(sizes.sum()) or 1)


def _sizes_by_identity(items: Items, by_name: bool) -> dict[str | int, int]:
    """A function goes by its name, or else by the checksum of the texts that it uses."""
    rows = _is_function(items)
    known = zip(compress(items.names, rows), items.column("literals")[rows].tolist(), strict=True)
    keys = [(by_name and name) or literals for name, literals in known]
    counts, sizes = Counter(keys), zip(keys, items.own[rows].tolist(), strict=True)
    return {key: size for key, size in sizes if key and counts[key] == 1}
