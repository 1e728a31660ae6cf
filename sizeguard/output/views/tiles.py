"""The tiles of a treemap, down to symbols. Every parent is exactly the sum of its children."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.row_parts import RowParts
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.qualified import family_of, leading_identifiers
from sizeguard.system.wording import counted

Kind = Literal[
    "all",
    "artifact",
    "binary",
    "namespace",
    "scope",
    "template",
    "overloads",
    "symbol",
    "data",
    "unnamed",
    "directory",
    "file",
    "folded",
]
Deltas = dict[str, int]  # by mangled name
_LONGEST_NAME = 600


class Tile(Struct, frozen=True, array_like=True):
    """Growth and shrinkage are kept apart so that they cannot cancel. A report has only growth."""

    name: str
    kind: Kind
    grown: int
    shrunk: int
    children: list["Tile"] = []
    inferred: int = 0  # the part of its area whose owner is inferred

    @property
    def area(self) -> int:
        return self.grown + self.shrunk


def leaf(name: str, kind: Kind, delta: int, inferred: bool = False) -> Tile:
    return Tile(name, kind, max(delta, 0), max(-delta, 0), [], abs(delta) * inferred)


def parent(name: str, kind: Kind, children: Iterable[Tile], floor: int = 0) -> Tile:
    """Children with less area than `floor` fold into one tile that grew and one that shrank."""
    tiles = sorted((tile for tile in children if tile.area), key=lambda t: (-t.area, t.name))
    small = [tile for tile in tiles if tile.area < floor]
    if len(small) > 1:
        tiles[-len(small) :] = _folded(small)
    grown, shrunk = sum(tile.grown for tile in tiles), sum(tile.shrunk for tile in tiles)
    return Tile(name, kind, grown, shrunk, tiles, sum(tile.inferred for tile in tiles))


def _folded(tiles: list[Tile]) -> Iterator[Tile]:
    # A tile that went both ways has its inferred bytes counted with its growth first.
    grown = [(t.grown, min(t.inferred, t.grown)) for t in tiles if t.grown]
    shrunk = [(-t.shrunk, max(t.inferred - t.grown, 0)) for t in tiles if t.shrunk]
    for side in filter(None, (grown, shrunk)):
        delta, inferred = map(sum, zip(*side, strict=True))
        yield replace(leaf(counted(len(side), "small item"), "folded", delta), inferred=inferred)


def row_tile(row: RowParts, floor: int) -> Tile:
    """A namespace, crate or module, down to its symbols and scopes."""
    if not (row.lent or row.functions or row.scopes or row.rest):
        if tile := _unopened(row.name, "namespace", row.symbols, floor):
            return tile
    elif not (row.symbols or row.lent or row.functions or row.scopes):
        return leaf(row.name, "namespace", row.rest, row.inferred)
    tiles = [
        *_family_tiles(row.symbols, floor),
        *map(_all_inferred, _family_tiles(row.lent, floor)),
        *(_scope_tile(scope, functions, floor) for scope, functions in row.functions.items()),
        *(leaf(_shortened(scope), "scope", delta, True) for scope, delta in row.scopes.items()),
    ]
    # The rest is never folded in with what has a name.
    named = parent(row.name, "namespace", tiles, floor).children
    rest = leaf(f"[rest of {row.name}]", "scope", row.rest, row.inferred)
    return parent(row.name, "namespace", [*named, rest])


def _scope_tile(scope: str, functions: Mapping[str, int], floor: int) -> Tile:
    tiles = [leaf(_shortened(name), "symbol", delta) for name, delta in functions.items()]
    return tiles[0] if list(functions) == [scope] else parent(scope, "scope", tiles, floor)


def _all_inferred(tile: Tile) -> Tile:
    return replace(tile, inferred=tile.area, children=list(map(_all_inferred, tile.children)))


def _family_tiles(deltas: Deltas, floor: int) -> Iterator[Tile]:
    for family, members in _split(deltas, _families(deltas)).items():
        kind: Kind = "template" if family.endswith("<>") else "overloads"
        tile = _unopened(family, kind, members, floor)
        if tile is None:
            symbols = _symbol_tiles(members)
            alone = kind == "overloads" and len(symbols) == 1
            tile = symbols[0] if alone else parent(family, kind, symbols, floor)
        yield tile


def _symbol_tiles(deltas: Deltas) -> list[Tile]:
    """Clones of a function, and its names under two Rust hashes, are one symbol."""
    return [
        leaf(_shortened(name), "symbol", sum(pieces.values()))
        for name, pieces in _split(deltas, map(demangle, deltas)).items()
    ]


def _unopened(name: str, kind: Kind, deltas: Deltas, floor: int) -> Tile | None:
    """A group too small to open is not demangled, unless two of its names may cancel."""
    total = sum(deltas.values())
    if len(deltas) > 1 and sum(map(abs, deltas.values())) == abs(total) < floor:
        return leaf(name, kind, total)
    return None


def _families(names: Iterable[str]) -> Iterator[str]:
    """Instances of a template start alike, so only the first of them is demangled."""
    templates: dict[tuple[str, ...], str] = {}
    for name in names:
        path, following = leading_identifiers(name)
        start = tuple(path) if following == "I" else ()
        family = templates.get(start) or family_of(name)[0]
        # A name that the demangler rejects must not lend its spelling to the others.
        if start and family.endswith(f"{start[-1]}<>") and "_GLOBAL__N" not in family:
            templates[start] = family
        yield family


def _split(deltas: Deltas, keys: Iterable[str]) -> dict[str, Deltas]:
    groups: dict[str, Deltas] = defaultdict(dict)
    for key, (name, delta) in zip(keys, deltas.items(), strict=True):
        groups[key][name] = delta
    return groups


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
