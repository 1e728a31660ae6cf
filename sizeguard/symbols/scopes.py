"""The path of scopes that a name lies in. Reports, diffs, treemaps and `why` all use this one.

A path ends at its first template. Anonymous, inline and versioned inner namespaces are left out,
since moving code there changes nothing.
"""

import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.demangle import demangle, is_rust, rust_hash
from sizeguard.symbols.names import RUNTIMES, Names, feature_of
from sizeguard.symbols.qualified import (
    ANONYMOUS,
    IDENTIFIER,
    leading_identifiers,
    owner_of,
    without_versions,
)

ScopePath = tuple[str, ...]  # ("std", "vector<>")
_INLINE = re.compile(r"__\d+")  # the namespace of libc++
_STRUCTOR = re.compile(r"[0-2]E")  # what ends the name of a constructor or destructor


class Scope(NamedTuple):
    path: ScopePath
    instance: str = ""  # tells apart what shares the path: overloads, or a template's instances
    inferred: bool = False


ItemName = str | Scope  # a mangled name, or what is known of an item that has none


def scope_of(name: ItemName) -> Scope:
    """This demangles the name. `scope_path` is much quicker, where the path is enough."""
    if isinstance(name, Scope):
        return name
    path, instance = _parsed(name)
    return Scope(path, (rust_hash(name) or demangle(name)) if instance is None else instance)


def scope_path(name: ItemName) -> ScopePath:
    """C names and most Itanium names spell it out, and need no parsing."""
    if isinstance(name, Scope):
        return name.path
    if name[:1] != "_" and name.isidentifier():
        return (demangle(name),)
    if name.isascii() and "$" not in name and "17h" not in name and (head := _head().match(name)):
        path = _spelled_path(head[0]) or _spelled_path(name)
        if path and not (path[0] in RUNTIMES and feature_of(name)):
            return path
    return _parsed(name)[0]


class KnownPaths(dict[ItemName, ScopePath]):
    """Each is worked out when it is first looked up."""

    def __missing__(self, name: ItemName) -> ScopePath:
        path = self[name] = scope_path(name)
        return path


def early_paths(_names: Names) -> dict[ItemName, ScopePath]:
    """With `Names.once`, the place for the paths that a worker has worked out ahead."""
    return {}


def paths_in(names: Names, namespace: str) -> list[ScopePath | None]:
    """For each symbol, if it is in there. With `Names.once`, another process can work them out."""
    listed = zip(names.mangled, names.heads, names.namespaces, strict=True)
    of_head = cache(_path_of_head)
    return [
        (head is not name and of_head(head)) or scope_path(name) if owner == namespace else None
        for name, head, owner in listed
    ]


def _path_of_head(head: str) -> ScopePath | None:
    """None if the rest of a name counts too."""
    path = _spelled_path(head)
    return path if path and path[0] not in RUNTIMES else None


def evidence_scope(found: Evidence, basis: int) -> str:
    """The innermost scope that an item with this evidence is known to lie in."""
    if basis <= Basis.EVIDENCE:
        return found.scope or found.owner
    # A neighbour tells the owner fairly well, but hardly the class or the file.
    return (found.owner in RUNTIMES and feature_of(found.scope)) or found.owner


def split_scope(scope: str) -> ScopePath:
    """The path of a scope that evidence names."""
    return _plain(tuple(scope.split("::")))


def is_generic(instances: Collection[str]) -> bool:
    """Legacy Rust names hold no arguments, so only several hashes show a generic function."""
    return len(instances) > 1 and all(instance.startswith("17h") for instance in instances)


def _parsed(name: str) -> tuple[ScopePath, str | None]:
    """The path, and the instance if it lies in a template or a feature."""
    owner = owner_of(name)
    path = _plain(owner.path)
    # Only C++ has `std::regex`. Rust's standard library can hold a type of the crate `regex`.
    if path[0] in RUNTIMES and not is_rust(name) and (feature := feature_of(name)):
        return tuple(feature.split("::")), name
    for length, component in enumerate(path, 1):
        if "<>" in component:
            return path[:length], owner.arguments
    return path, None


@cache
def _head() -> re.Pattern[str]:
    """Match the identifiers that start a name and the code after them, which many names share."""
    return re.compile(rf"_Z\D*+(?:{IDENTIFIER})*+(?:[CD]..|.)")


@lru_cache(1 << 15)
def _spelled_path(mangled: str) -> ScopePath | None:
    names, following = leading_identifiers(mangled)
    if len(names) < 2:
        return None
    if following in ("C", "D") and _STRUCTOR.match(mangled.partition(names[-1] + following)[2]):
        names.append("~" * (following == "D") + names[-1])
    elif following not in ("E", "I"):
        return None
    path = [ANONYMOUS if name.startswith("_GLOBAL__N") else name for name in names]
    return _plain((*path[:-1], path[-1] + "<>" * (following == "I")))


@lru_cache(4096)
def _plain(path: ScopePath) -> ScopePath:
    inner = [name for name in path[1:-1] if name != ANONYMOUS and not _INLINE.fullmatch(name)]
    last = [name for name in path[1:][-1:] if name != ANONYMOUS]
    return without_versions((path[0], *inner, *last))
