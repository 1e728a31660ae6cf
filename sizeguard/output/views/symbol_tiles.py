"""The symbols of one binary as tiles: namespace, template, symbol."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sizeguard.output.views.tiles import Kind, Tile, leaf, parent
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.itanium import leading_identifiers
from sizeguard.symbols.namespaces import namespaces_of
from sizeguard.symbols.qualified import family_of

Deltas = dict[str, int]  # by mangled name
_LONGEST_NAME = 600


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
