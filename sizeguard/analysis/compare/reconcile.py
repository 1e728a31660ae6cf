"""The breakdowns of two builds, labelled together so that their difference is a fair estimate.

Functions that match get one label, and so cancel out. What is left goes to the owner that it is
labelled with, and bytes without a label are not attributable.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from sizeguard.analysis.breakdown.details import Part, SizedNames, largest_parts
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.gpu import with_kernel_counts
from sizeguard.analysis.breakdown.items import Column
from sizeguard.analysis.breakdown.labels import UNNAMED_FUNCTIONS, linked_from
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.breakdown.source_files import is_code
from sizeguard.analysis.compare.builds import common_ground
from sizeguard.analysis.compare.components import component_changes
from sizeguard.analysis.compare.functions import UNMATCHED, match
from sizeguard.analysis.compare.large_data import LargeData, set_large_data_apart
from sizeguard.analysis.compare.leftovers import Leftovers
from sizeguard.analysis.compare.one_sided import forget_data, lopsided_rows
from sizeguard.analysis.compare.result import (
    NOT_ATTRIBUTABLE,
    Cause,
    Component,
    largest_change_first,
)
from sizeguard.analysis.compare.shared_labels import share_labels
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric
from sizeguard.snapshot.model import Binary, Group
from sizeguard.symbols.names import names_of
from sizeguard.symbols.scopes import KnownPaths, early_paths

_ABSENT = Group("", 0, False, 0, 0, 0)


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
        paths = KnownPaths()
        for side in self.sides:
            paths.update(names_of(side.items.symbols).once(early_paths))
        self.path_of = paths.__getitem__
        self.large_data: list[LargeData] = []
        self.unchanged = [np.zeros(side.items.count, bool) for side in self.sides]
        self.unmatched = [np.zeros(side.items.count, bool) for side in self.sides]
        self._leftovers: Leftovers | None = None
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
        share_labels(sides[0], sides[1], *partners)
        lopsided = lopsided_rows(sides) if any(is_complete) else set()
        self.large_data = set_large_data_apart(self.old, self.new, lopsided)
        self.unmatched = [found == UNMATCHED for found in partners]
        self._leftovers = Leftovers(sides, self.unmatched, self.key_of)
        if any(is_complete):
            forget_data(sides, partners, lopsided)
        weights = [side.sizes() for side in sides]
        self.unchanged = [np.append(weights[1 - n], -1)[partners[n]] == weights[n] for n in (0, 1)]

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
        key = UNNAMED_FUNCTIONS if row.name == NOT_ATTRIBUTABLE else row.name
        return self._keys.get(key, key)

    def rows(self) -> list[Cause]:
        """All that changed, the largest change first."""
        before, after = ({r.name: r for r in s.rows()} if s else {} for s in (self.old, self.new))
        rows = {
            name: _change(
                self.lone_names.get(name, name), before.get(name, _ABSENT), after.get(name, _ABSENT)
            )
            for name in before | after
        }
        found = [*map(self._hedged, self._described(rows)), *(data.row for data in self.large_data)]
        leftovers = self._leftovers if self.dimension.shows_inferred else None
        if leftovers and self.grouping.filter is None and self.sides[0].binary.inference:
            found = leftovers.settled(found)
        changed = (self._annotated(row) for row in found if row.delta or row.own_delta)
        ranked = sorted(changed, key=largest_change_first)
        if self.dimension.needs_lines:  # debug information changes more than what it describes
            return sorted(ranked, key=is_code, reverse=True)
        return [*map(leftovers.with_lookalikes, ranked[:1]), *ranked[1:]] if leftovers else ranked

    def _hedged(self, row: Cause) -> Cause:
        if self._leftovers:
            return self._leftovers.hedged(row)
        return replace(row, certain=True) if row.inferred and len(self.sides) < 2 else row

    @cached_property
    def _components(self) -> dict[str, Component]:
        changes = (
            component_changes(self.old.binary, self.new.binary) if self.old and self.new else []
        )
        return {item.name: item for item in changes}

    def _annotated(self, row: Cause) -> Cause:
        """With what is known of it as a component: its versions, and that it came or went."""
        if not self.dimension.has_owners or not (item := self._components.get(row.name)):
            return row
        if item.old and item.new:
            return replace(row, note=f"{item.old} → {item.new}")
        note = f"version {version}" if (version := item.new or item.old) else None
        return replace(row, certain=bool(row.inferred) and not item.inferred, note=note)

    def _described(self, rows: dict[str, Cause]) -> Iterator[Cause]:
        """Say what the counts are of."""
        sides = self.sides
        with_symbols = set[str]().union(*(side.keys[: side.items.first_piece] for side in sides))
        shown = {name for s in sides for e in s.binary.evidence for name in (e.owner, e.scope)}
        gpu = {row.name for side in sides for row in side.gpu_rows}
        archives = {key for s in sides if s.dimension.is_outer_scope for key in s.fixed.values()}
        for key, row in rows.items():
            if key in gpu:
                row = with_kernel_counts(row, (side.binary for side in sides if side.gpu_rows))
            has_only_evidence = key in shown and key not in with_symbols
            if row.named and (row.inferred or has_only_evidence or self.dimension.needs_lines):
                row = replace(row, counts="function")
            yield replace(row, library=True) if row.name in archives else row

    def details(self, row: Cause, most: int, counted: int | None = None) -> list[Cause]:
        """Beyond the first `counted`, only a part that came or went is sure to have counts."""
        if row.kind == "data" or not row.named or not self.dimension.opens_into_scopes:
            return []
        key = self.key_of(row)
        names = [
            side.names_in(
                side.in_row(key) & ~(unchanged & side.inferred & ~side.mask_of(side.lent))
            )
            for side, unchanged in zip(self.sides, self.unchanged, strict=True)
        ]
        parts = largest_parts(
            names[0] if self.old else [], names[-1] if self.new else [], most + 1, self.path_of
        )
        # What is known only by its owner repeats the row's name, and explains nothing.
        parts = [part for part in parts if not (part.row.inferred and part.row.name == key)]
        rows = []
        for rank, part in enumerate(list(self._comparable(parts, names))[:most]):
            has_moved = self.old and self.new and not (part.row.old and part.row.new)
            is_counted = counted is None or rank < counted or has_moved
            rows.append(part.counted() if is_counted else part.row)
        return rows if row.library else list(map(self._hedged, rows))

    def _comparable(self, parts: list[Part], names: list[SizedNames]) -> Iterator[Part]:
        """A scope that one build knows only as a whole is in the other under its functions' names.

        It would seem to have come or gone.
        """
        is_named = [side.binary.has_all_names for side in self.sides]
        if len(set(is_named)) < 2:
            yield from parts
            return
        paths = {self.path_of(name) for name, _ in names[is_named.index(True)]}
        scopes = {"::".join(path[:length]) for path in paths for length in range(1, len(path))}
        for part in parts:
            row = part.row
            if (row.old, row.new)[is_named.index(True)] or row.name not in scopes:
                yield part


def _part_strangers(old: Breakdown, new: Breakdown, forward: Column, backward: Column) -> None:
    """Functions of different libraries only look alike."""
    for before, after in enumerate(forward.tolist()) if old.fixed or new.fixed else ():
        if after != UNMATCHED and old.fixed.get(before) != new.fixed.get(after):
            forward[before] = backward[after] = UNMATCHED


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
