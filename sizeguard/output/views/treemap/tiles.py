"""The tiles of a treemap, down to symbols. Every parent is exactly the sum of its children."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import attrgetter, or_
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.compare.row_parts import OpenedRow, ScopeTree, SizeChange
from sizeguard.symbols.scopes import ScopePath

Kind = Literal[
    "all",
    "artifact",
    "distribution",
    "binary",
    "namespace",
    "library",
    "scope",
    "template",
    "overloads",
    "symbol",
    "data",
    "unnamed",
    "directory",
    "file",
    "division",
    "download",
    "row",
]


class Tile(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Growth and shrinkage are kept apart so that they cannot cancel. A report has only growth."""

    name: str
    kind: Kind
    grown: int
    shrunk: int
    children: list["Tile"]  # by name, which compresses best
    inferred: int  # the part of its area whose owner is inferred
    builds: int  # those that have it
    divisions: list["Tile"] = []  # the same thing, divided in the terminal's other ways

    @property
    def area(self) -> int:
        return self.grown + self.shrunk


def leaf(name: str, kind: Kind, change: SizeChange) -> Tile:
    delta, builds, inferred = change
    return Tile(name, kind, max(delta, 0), max(-delta, 0), [], abs(delta) * inferred, builds)


def parent(name: str, kind: Kind, children: Iterable[Tile], builds: int = 0) -> Tile:
    """An unchanged child is left out, but still tells which builds have the parent."""
    tiles = sorted(children, key=attrgetter("name"))
    builds = builds or reduce(or_, (tile.builds for tile in tiles), 0)
    tiles = [tile for tile in tiles if tile.grown or tile.shrunk]
    grown, shrunk = sum(tile.grown for tile in tiles), sum(tile.shrunk for tile in tiles)
    return Tile(name, kind, grown, shrunk, tiles, sum(tile.inferred for tile in tiles), builds)


def with_data(row: Tile, data: Mapping[str, SizeChange]) -> Tile:
    """The row with its large data inside it."""
    kind: Kind = "unnamed" if row.kind == "unnamed" else "scope"
    rest = row.children or [replace(row, name=f"[rest of {row.name.strip('[]')}]", kind=kind)]
    blobs = (leaf(title, "data", change) for title, change in data.items())
    return parent(row.name, row.kind, [*rest, *blobs])


def row_tile(row: OpenedRow, kind: Kind) -> Tile:
    """A namespace, crate, module or library, down to its symbols."""
    tiles = []
    for name, scope in row.scopes.inner.items():
        tiles += _contents((name,), scope) if name == row.name else [_scope_tile((name,), scope)]
    if not (tiles := [tile for tile in tiles if tile.area]):
        return leaf(row.name, kind, row.whole)
    rest = _rest(row.name, row.scopes)
    if not any(tile.area for tile in rest) and [tile.name for tile in tiles] == [row.name]:
        return tiles[0]  # a row of one C symbol
    return parent(row.name, kind, tiles + rest, row.whole.builds)


def _scope_tile(path: ScopePath, scope: ScopeTree) -> Tile:
    """A scope gives way to its only content, if a search for the scope then still finds it."""
    name, tiles = "::".join(path), _contents(path, scope)
    if scope.rest and len(tiles) == 1:
        return leaf(name, "scope", scope.rest)
    if not name.endswith("<>") and scope.is_generic():
        name += "<>"
    if len(tiles) == 1 and name in tiles[0].name:
        return tiles[0]
    if name.endswith("<>"):
        return parent(name, "template", tiles)
    return parent(name, "overloads" if len(tiles) > 1 and scope.is_function() else "scope", tiles)


def _contents(path: ScopePath, scope: ScopeTree) -> list[Tile]:
    name = "::".join(path)
    tiles = [_scope_tile((*path, step), inner) for step, inner in scope.inner.items()]
    tiles += [leaf(key or name, "symbol", change) for key, change in scope.leaves().items()]
    return tiles + _rest(name, scope)


def _rest(name: str, scope: ScopeTree) -> list[Tile]:
    return [leaf(f"[rest of {name}]", "scope", scope.rest)] if scope.rest else []
