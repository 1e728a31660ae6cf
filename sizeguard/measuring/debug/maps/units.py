"""A map's object files as compile units, under names that are the same in every build."""

import re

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
