"""The tiles of a treemap, down to symbols. Every parent is exactly the sum of its children."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import attrgetter, or_
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.compare.row_parts import BOTH, Part, RowParts
from sizeguard.symbols.demangle import demangle, is_rust
from sizeguard.symbols.qualified import ANONYMOUS, leading_identifiers, owner_of
from sizeguard.symbols.versions import without_versions

Kind = Literal[
    "all",
    "artifact",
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
]
_Path = tuple[str, ...]
_LONGEST_NAME = 2000
DEEPEST = 12  # scopes or directories


class Tile(Struct, frozen=True, array_like=True, gc=False):
    """Growth and shrinkage are kept apart so that they cannot cancel. A report has only growth."""

    name: str
    kind: Kind
    grown: int
    shrunk: int
    children: list["Tile"]  # by name, which compresses best
    inferred: int  # the part of its area whose owner is inferred
    builds: int  # those that have it

    @property
    def area(self) -> int:
        return self.grown + self.shrunk


def leaf(name: str, kind: Kind, part: Part) -> Tile:
    delta, builds, inferred = part
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 1] + "…"
    return Tile(name, kind, max(delta, 0), max(-delta, 0), [], abs(delta) * inferred, builds)


def parent(name: str, kind: Kind, children: Iterable[Tile], builds: int = 0) -> Tile:
    """An unchanged child is left out, but still tells which builds have the parent."""
    tiles = sorted(children, key=attrgetter("name"))
    builds = builds or reduce(or_, (tile.builds for tile in tiles), 0)
    tiles = [tile for tile in tiles if tile.grown or tile.shrunk]
    grown, shrunk = sum(tile.grown for tile in tiles), sum(tile.shrunk for tile in tiles)
    return Tile(name, kind, grown, shrunk, tiles, sum(tile.inferred for tile in tiles), builds)


def with_data(row: Tile, data: Mapping[str, Part]) -> Tile:
    """The row with its large data inside it."""
    kind: Kind = "unnamed" if row.kind == "unnamed" else "scope"
    rest = row.children or [replace(row, name=f"[rest of {row.name.strip('[]')}]", kind=kind)]
    blobs = (leaf(title, "data", part) for title, part in data.items())
    return parent(row.name, row.kind, [*rest, *blobs])


class _Scope:
    def __init__(self) -> None:
        self.inner: dict[str, _Scope] = defaultdict(_Scope)
        self.symbols: dict[str, Part] = {}  # by mangled name
        self.functions: dict[str, Part] = {}
        self.rest: Part | None = None

    def at(self, path: _Path) -> "_Scope":
        scope = self
        for name in path[:DEEPEST]:
            scope = scope.inner[name]
        return scope

    def tile(self, name: str) -> Tile:
        """A scope with one thing in it gives way to that."""
        if self.rest and not (self.inner or self.symbols or self.functions):
            return leaf(name, "scope", self.rest)
        tiles = self.contents(name)
        if len(tiles) == 1:
            return tiles[0]
        is_function = not (self.inner or self.functions or self.rest or _has_type(self.symbols))
        kind: Kind = "template" if name.endswith("<>") else "overloads" if is_function else "scope"
        return parent(name, kind, tiles)

    def contents(self, name: str) -> list[Tile]:
        prefix = f"{name}::" if name else ""
        tiles = [scope.tile(prefix + inner) for inner, scope in self.inner.items()]
        tiles += _symbol_tiles(self.symbols)
        tiles += [leaf(key or name, "symbol", part) for key, part in self.functions.items()]
        return [*tiles, leaf(f"[rest of {name}]", "scope", self.rest)] if self.rest else tiles


def row_tile(row: RowParts, kind: Kind) -> Tile:
    """A namespace, crate, module or library, down to its symbols."""
    top = _Scope()
    for (name, part), path in zip(row.symbols.items(), _paths(row.symbols), strict=True):
        top.at(path).symbols[name] = part
    for path, functions in row.functions.items():
        top.at(("::".join(path),)).functions = functions
    for path, part in row.scopes.items():
        # Joining what is too deep keeps two scopes from ending in one place.
        deep = ("::".join(path[DEEPEST - 1 :]),) if len(path) >= DEEPEST else ()
        top.at(path[: DEEPEST - 1] + deep).rest = part
    own = top.inner.pop(row.name, _Scope())
    tiles = [tile for tile in (*own.contents(row.name), *top.contents("")) if tile.area]
    if not tiles:
        return leaf(row.name, kind, row.whole)
    if not row.rest and [tile.name for tile in tiles] == [row.name]:  # a row of one C symbol
        return tiles[0]
    rest = leaf(f"[rest of {row.name}]", "scope", Part(row.rest, BOTH, row.whole.inferred))
    return parent(row.name, kind, [*tiles, rest], row.whole.builds)


def _has_type(symbols: Iterable[str]) -> bool:
    return any(name.startswith(("_ZTV", "_ZTI", "_ZTS", "??_7", "??_R")) for name in symbols)


def _symbol_tiles(symbols: Mapping[str, Part]) -> list[Tile]:
    """Clones of a function, and its names under two Rust hashes, are one symbol."""
    if symbols and not any(part.delta for part in symbols.values()):
        return [leaf("", "symbol", Part(0))]  # not worth demangling
    merged: dict[str, Part] = {}
    for mangled, part in symbols.items():
        name = demangle(mangled)
        if same := merged.get(name):
            inferred = same.inferred or part.inferred
            part = Part(same.delta + part.delta, same.builds | part.builds, inferred)
        merged[name] = part
    return [leaf(name, "symbol", part) for name, part in merged.items()]


def _paths(names: Iterable[str]) -> Iterator[_Path]:
    """Each name's scopes, up to its first template. Names that start alike are parsed once."""
    known: dict[_Path, _Path] = {}
    for name in names:
        spelled, following = leading_identifiers(name)
        if following == "E" and len(spelled) > 1 and not is_rust(name):
            yield _nesting(spelled)
            continue
        start = (*spelled, following)
        path = known.get(start) or _nesting(owner_of(name).path)
        # A template, constructor or destructor. An operator takes more letters to tell.
        ending = {"I": "{}<>", "C": "{}", "D": "~{}"}.get(following)
        if ending and len(spelled) > 1 and path[-1:] == (ending.format(spelled[-1]),):
            known[start] = path
        yield path


def _nesting(names: Iterable[str]) -> _Path:
    path = []
    for name in names:
        if name and name != ANONYMOUS and not name.startswith("_GLOBAL__N"):
            path.append(name)
        if name.endswith("<>"):
            break
    return without_versions(tuple(path))
