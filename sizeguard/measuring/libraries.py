"""The library of each compile unit, as a binary stores it."""

import re

from sizeguard.formats.tables import Column, CompileUnits

_ENTRY = re.compile(r"main$|PyInit_")


def stored_libraries(units: CompileUnits, path: str, names: list[str], places: Column) -> list[str]:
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
