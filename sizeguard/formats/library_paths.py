"""The paths that a build leaves: the library that each stands for, and how a unit's is stored."""

import posixpath
from typing import TYPE_CHECKING

from sizeguard.system.patterns import lazy_pattern
from sizeguard.system.portable_paths import shortest_ends

if TYPE_CHECKING:
    from sizeguard.formats.tables import Column, CompileUnits

VENDOR_FOLDER = lazy_pattern(
    r"(?i)third[-_]?party|3rdparty|vendor(ed)?|extern(al)?|_?deps|subprojects|buildtrees"
)
_RELEASE = lazy_pattern(r"([A-Za-z][\w+-]*?)[-_]v?\d+\.\d.*")
# Folders with a version that hold a build or an interpreter, as `temp.linux-x86_64-3.9` does.
_NO_RELEASE = lazy_pattern(r"(?i)c?python|pypy|(many|musl)?linux|macosx|cmake|cuda|conda")
_PLAIN_FOLDER = lazy_pattern(r"src|sources?|libs?|include|build")
_CHECKOUT_SUFFIX = lazy_pattern(r"[-_](?:src|source|build|main|master|prefix|v?\d+\.\d.*)$")
_RLIB = lazy_pattern(r"lib(\w+?)(?:-[0-9a-f]{16})?\.rlib")
_ENTRY = lazy_pattern(r"main$|PyInit_")
# A path from the root, also as `archive(path)`. CMake names the object of a source outside the
# project by that source's whole path, less the first slash.
_ROOTED = lazy_pattern(
    r"([^/\\(]+\()?((?:[A-Za-z]:)?[/\\].+"
    r"|(?:home|Users|root|tmp|private|var|opt|usr|mnt|builds|__w|[A-Za-z]_)/.+\.o(?:bj)?)(?(1)\))"
)


def library_of_source(path: str) -> str:
    """The innermost folder that is vendored or named like a release; "" if there is none."""
    folders = posixpath.normpath(path.replace("\\", "/")).split("/")[:-1]
    for above, folder in reversed(list(zip(["", *folders], folders, strict=False))):
        if VENDOR_FOLDER.fullmatch(above) and not _PLAIN_FOLDER.fullmatch(folder):
            return _CHECKOUT_SUFFIX.sub("", folder)
        if (release := _RELEASE.fullmatch(folder)) and not _NO_RELEASE.fullmatch(release[1]):
            return release[1]
    return ""


def library_of_archive(file_name: str) -> str:
    """A Rust archive is its crate. The hash in its name changes with every option."""
    return crate[1] if (crate := _RLIB.fullmatch(file_name)) else file_name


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
