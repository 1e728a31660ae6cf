"""The name and the library of each compile unit, as a binary stores them."""

import re
from typing import TYPE_CHECKING

from sizeguard.system.portable_paths import shortest_ends

if TYPE_CHECKING:
    from sizeguard.formats.tables import Column, CompileUnits

_ENTRY = re.compile(r"main$|PyInit_")
# A path from the root, also as `archive(path)`. CMake names the object of a source outside the
# project by that source's whole path, less the first slash.
_ROOTED = re.compile(
    r"([^/\\(]+\()?((?:[A-Za-z]:)?[/\\].+"
    r"|(?:home|Users|root|tmp|private|var|opt|usr|mnt|builds|__w|[A-Za-z]_)/.+\.o(?:bj)?)(?(1)\))"
)


def stored_names(units: list[str]) -> list[str]:
    """Without the build machine's folders, so that they also pair between checkouts."""
    found = [_ROOTED.fullmatch(unit) for unit in units]
    ends = shortest_ends(m[2] if m else unit for m, unit in zip(found, units, strict=True))
    return [
        (f"{m[1]}{ends[m[2]]})" if m[1] else ends[m[2]]) if m else unit
        for m, unit in zip(found, units, strict=True)
    ]


def stored_libraries(
    units: "CompileUnits", path: str, names: list[str], places: "Column"
) -> list[str]:
    """`places` has the unit of each name.

    A project's own folder can look like a library's. It has the entry point, or the file's name.
    """
    if not units.libraries_inferred:
        return units.libraries
    entries = (
        unit for name, unit in zip(names, places.tolist(), strict=True) if _ENTRY.match(name)
    )
    own = {_stem(path), *(_stem(units.libraries[unit]) for unit in entries if unit >= 0)}
    return ["" if _stem(name) in own else name for name in units.libraries]


def _stem(path: str) -> str:
    name = path.rpartition("/")[2].partition(".")[0]
    return name.lower().removeprefix("lib").replace("-", "_").strip("_")
