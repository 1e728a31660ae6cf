"""A map's object files as compile units, under names that are the same in every build."""

import re
from bisect import bisect_right
from collections import defaultdict

from msgspec.structs import replace

from sizeguard.formats.tables import CompileUnits
from sizeguard.measuring.debug.maps.placed import Placed

OPTIMIZED_TOGETHER = "(link-time optimized code)"
_TEMPORARY = "(temporary object files)"
_LTO = re.compile(r"\.ltrans\d*\.|(^|\.)lto\.(\w+\.)?(o|obj|tmp)$|^lto-llvm-|\.thinlto\.o$")
_TEMPORARY_NAME = re.compile(r"cc\w{6}\.o")
_RUST_OBJECT = re.compile(r"(\w+)[-.].*\.rcgu\.o")
_CMAKE_FOLDER = re.compile(r"CMakeFiles/[^/]+\.dir/")


def read_units(placed: Placed) -> CompileUnits:
    units = {file: _unit(file) for file in {item.file for item in placed.inputs}}
    libraries = dict(sorted(units.values()))
    indexes = {name: index for index, name in enumerate(libraries)}
    ranges = [(at, at + size, indexes[units[file][0]]) for at, size, _, file in placed.inputs]
    return CompileUnits(list(libraries), ranges, list(libraries.values()))


def _unit(file: str) -> tuple[str, str]:
    """Return the unit's name and its library's."""
    file = file.replace("\\", "/")
    archive, bracket, member = file.rpartition("(")
    if not (bracket and member.endswith(")")):
        return _object_name(file), ""
    library, member = archive.rpartition("/")[2], member[:-1].rpartition("/")[2]
    if crate := _RUST_OBJECT.fullmatch(member):
        return crate[1], library
    return f"{library}({member})", library


def _object_name(path: str) -> str:
    name = path.rpartition("/")[2]
    if _LTO.search(name):
        return OPTIMIZED_TOGETHER
    if _TEMPORARY_NAME.fullmatch(name):
        return _TEMPORARY
    if crate := _RUST_OBJECT.fullmatch(name):
        return crate[1]
    path = _CMAKE_FOLDER.split(path)[-1]
    return name if path.startswith("/") or path[1:2] == ":" else path


def with_map(sources: CompileUnits, objects: CompileUnits) -> CompileUnits:
    """Keep the source files of DWARF or a PDB, and take the libraries and the rest from a map."""
    placed = sorted(objects.ranges)
    starts = [start for start, _, _ in placed]
    libraries = dict.fromkeys(sources.names, "")
    held = defaultdict(set)  # the source files in each object file
    covered = set()
    for start, _, source in sorted(sources.ranges, reverse=True):
        index = bisect_right(starts, start) - 1
        if index >= 0 and start < placed[index][1]:
            covered.add(index)
            held[unit := placed[index][2]].add(sources.names[source])
            libraries[sources.names[source]] = objects.libraries[unit]
    ranges = [(start, end, sources.names[source]) for start, end, source in sources.ranges]
    for index, (start, end, unit) in enumerate(placed):
        is_one_source = len(held[unit]) == 1
        if is_one_source or index not in covered:
            name = min(held[unit]) if is_one_source else objects.names[unit]
            libraries.setdefault(name, objects.libraries[unit])
            ranges.append((start, end, name))
    indexes = {name: index for index, name in enumerate(sorted(libraries))}
    return replace(
        objects,
        names=list(indexes),
        ranges=[(start, end, indexes[name]) for start, end, name in ranges],
        libraries=[libraries[name] for name in indexes],
    )
