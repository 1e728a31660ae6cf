"""The stored owners of a series' builds as lines over time, within a bounded size."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, groupby
from typing import NamedTuple, TypeVar

from msgspec import Struct

from sizeguard.history.owners import DEEPEST, Owner, Owners
from sizeguard.output.document import plain_text
from sizeguard.output.views.common.row_names import row_name

_STANDING_STILL = 0.01  # what an owner's size counts for, beside how much it moved
_COST_OF_A_NAME = 10  # in runs

Value = TypeVar("Value")
Runs = list[Value | int]  # a value and how many points in a row have it, in turns
Subject = tuple[str, str]  # a track and a metric


def runs(values: Iterable[Value]) -> Runs[Value]:
    found: Runs[Value] = []
    for value, same in groupby(values):
        found += (value, len(list(same)))
    return found


class OwnerLine(Struct, omit_defaults=True):
    """A value is null for a build without stored owners. If it is negative, the owner was too
    small to be stored: it had at most so many bytes, and perhaps none.
    """

    name: str
    values: Runs[int | None]
    plain: bool = False
    inferred: bool = False
    parts: "list[OwnerLine]" = []


class _Seen:
    """An owner in all builds that list it."""

    def __init__(self) -> None:
        self.builds: dict[int, Owner] = {}

    def parts(self) -> dict[str, "_Seen"]:
        found: dict[str, _Seen] = defaultdict(_Seen)
        for point, owner in self.builds.items():
            for part in owner.parts:
                found[part.name].builds[point] = part
        return found

    def weight(self, known: int) -> float:
        sizes = [owner.size for owner in self.builds.values()]
        return max(sizes) * (1 + _STANDING_STILL) - min(sizes) * (len(sizes) == known)

    def line(self, name: str, unlisted: Sequence[int | None]) -> OwnerLine:
        names = {owner.shown_as for owner in self.builds.values()}
        words = row_name(names.pop() or name if len(names) == 1 else name)
        values = (
            o.size if (o := self.builds.get(n)) else other for n, other in enumerate(unlisted)
        )
        return OwnerLine(
            plain_text(words),
            runs(values),
            plain=isinstance(words, str),
            inferred=any(owner.inferred for owner in self.builds.values()),
        )

    def unlisted(self, outer: Sequence[int | None]) -> list[int | None]:
        """What is known of a part in each build that does not list it."""
        # Rounded up, or it would be another value in every build.
        bounds = {n: o.left_out and -(1 << o.left_out.bit_length()) for n, o in self.builds.items()}
        return [bounds.get(point, other) for point, other in enumerate(outer)]


class _Candidate(NamedTuple):
    name: str
    seen: _Seen
    outer: OwnerLine
    unlisted: Sequence[int | None]
    scale: float  # the weight of all rows of its figure
    depth: int


def owner_lines(
    builds: Sequence[Owners | None], subjects: Iterable[Subject], budget: int
) -> dict[Subject, OwnerLine]:
    """The owners that moved most for their figure come first, until they have `budget` runs."""
    roots, order, nothing = {}, count(), [None] * len(builds)
    waiting: list[tuple[float, int, _Candidate]] = []

    def offer_parts(
        seen: _Seen, line: OwnerLine, outer: Sequence[int | None], scale: float, depth: int
    ) -> None:
        unlisted, parts = seen.unlisted(outer), seen.parts()
        known = len(unlisted) - unlisted.count(None)
        weights = {name: part.weight(known) for name, part in parts.items()}
        scale = scale or sum(weights.values()) or 1
        for name, part in parts.items():
            candidate = _Candidate(name, part, line, unlisted, scale, depth)
            heapq.heappush(waiting, (-weights[name] / scale, next(order), candidate))

    for track, metric in subjects:
        whole = _Seen()
        for point, owners in enumerate(builds):
            if root := owners and owners.tracks.get(track, {}).get(metric):
                whole.builds[point] = root
        if whole.builds:
            roots[track, metric] = line = whole.line("", nothing)
            line.inferred |= len({root.name for root in whole.builds.values() if root.size}) > 1
            offer_parts(whole, line, nothing, 0, 1)
    while waiting and budget > 0:
        name, seen, outer, unlisted, scale, depth = heapq.heappop(waiting)[2]
        outer.parts.append(line := seen.line(name, unlisted))
        budget -= len(line.values) // 2 + _COST_OF_A_NAME
        if depth < DEEPEST:
            offer_parts(seen, line, unlisted, scale, depth + 1)
    return roots
