"""The tiles of a treemap. Every parent is exactly the sum of its children."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from sizeguard.system.wording import counted

Kind = Literal[
    "all",
    "artifact",
    "binary",
    "namespace",
    "template",
    "overloads",
    "symbol",
    "unnamed",
    "directory",
    "file",
    "folded",
]


class Tile(Struct, frozen=True, array_like=True):
    """Growth and shrinkage are kept apart so that they cannot cancel. A report has only growth."""

    name: str
    kind: Kind
    grown: int
    shrunk: int
    children: list["Tile"] = []

    @property
    def area(self) -> int:
        return self.grown + self.shrunk


def leaf(name: str, kind: Kind, delta: int) -> Tile:
    return Tile(name, kind, max(delta, 0), max(-delta, 0))


def parent(name: str, kind: Kind, children: Iterable[Tile], floor: int = 0) -> Tile:
    """Children with less area than `floor` fold into one tile that grew and one that shrank."""
    tiles = sorted((tile for tile in children if tile.area), key=lambda t: (-t.area, t.name))
    small = [tile for tile in tiles if tile.area < floor]
    if len(small) > 1:
        tiles[-len(small) :] = [
            leaf(counted(len(deltas), "small item"), "folded", sum(deltas))
            for deltas in (
                [tile.grown for tile in small if tile.grown],
                [-tile.shrunk for tile in small if tile.shrunk],
            )
            if deltas
        ]
    grown, shrunk = sum(tile.grown for tile in tiles), sum(tile.shrunk for tile in tiles)
    return Tile(name, kind, grown, shrunk, tiles)
