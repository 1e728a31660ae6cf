"""The tiles of a treemap, down to symbols. Every parent is exactly the sum of its children."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespaces_of
from sizeguard.symbols.qualified import family_of, leading_identifiers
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
Deltas = dict[str, int]  # by mangled name
_LONGEST_NAME = 600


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


def namespace_tiles(deltas: Deltas, floor: int) -> Iterator[Tile]:
    for namespace, members in _split(deltas, namespaces_of(deltas)).items():
        yield _unopened(namespace, "namespace", members, floor) or parent(
            namespace, "namespace", _family_tiles(members, floor), floor
        )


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
