"""The symbol table that a map stands for."""

import re
from bisect import bisect_right

from sizeguard.formats.tables import SymbolEntries, as_column, as_sizes
from sizeguard.measuring.maps.placed import Placed, prefer_mangled

# The C runtime's start files hold a few local names in every program.
_START_FILE = re.compile(r"(?:.*[/\\])?(?:[Sr]?crt|dllcrt|clang_rt\.crt)[\w.-]*\.o")
_SHARED_DATA = re.compile(r"\.(bss|data(\.rel(\.ro)?(\.local)?)?)")


def read_symbols(placed: Placed) -> SymbolEntries:
    assert placed.layout.tables is not None
    exports = placed.layout.tables.exports
    export_sizes = dict(zip(exports.addresses.tolist(), exports.sizes.tolist(), strict=True))
    edges = sorted({*placed.starts, *placed.names, *placed.functions, *placed.exports})
    names, addresses, sizes = [], [], []
    for address, listed in sorted(placed.names.items()):
        if mangled := [name for name in placed.exports.get(address, ()) if name.startswith("_Z")]:
            listed = prefer_mangled(listed, mangled)
        size = export_sizes.get(address) or _size(placed, address, edges)
        for name in dict.fromkeys(listed):
            names.append(name)
            addresses.append(address)
            sizes.append(size)
    costs = as_column([0] * len(names))
    return SymbolEntries(
        names, as_column(addresses), as_sizes(sizes), costs, is_partial=not _has_locals(placed)
    )


def _size(placed: Placed, address: int, edges: list[int]) -> int:
    """Use the map's figure, else the unwind record's, else the room up to whatever is next."""
    stated = placed.sizes.get(address)
    function = placed.functions.get(address)
    if stated is not None and (placed.layout.format == "elf" or (stated and not function)):
        return stated
    home = placed.input_at(address)
    assert home is not None
    if placed.layout.format == "elf" and not function and _START_FILE.fullmatch(home.file):
        return 0  # as in their own symbol tables
    room = home.address + home.size - address
    if (following := bisect_right(edges, address)) < len(edges):
        room = min(room, edges[following] - address)
    is_alone = address in placed.section_names and not placed.is_shared(address)
    if placed.layout.format == "elf" and is_alone:
        return room
    return min(function or room, room)


def _has_locals(placed: Placed) -> bool:
    """False if an object file shows signs of a function or variable that the map does not name."""
    if placed.link.lists_locals:  # link.exe has those only of objects that kept them
        return not (placed.link.numbers_sections and placed.unnamed_functions)
    unnamed = _unnamed_homes(placed) | {
        item.file
        for item in placed.inputs
        if item.address not in placed.names
        and (item.section == ".text" or _SHARED_DATA.fullmatch(item.section))
    }
    return all(map(_START_FILE.fullmatch, unnamed))


def _unnamed_homes(placed: Placed) -> set[str]:
    homes = map(placed.input_at, placed.unnamed_functions)
    return {home.file for home in homes if home and not _START_FILE.fullmatch(home.file)}
