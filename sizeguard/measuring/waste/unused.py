"""Find the libraries and development files of a wheel that nothing in it uses.

`shrink --drop` deletes what this finds, so every doubt counts as a use.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from sizeguard.inputs.zips import zip_streams
from sizeguard.measuring.waste.words import PYTHON, Wanted, chunks_of, search, stem_of
from sizeguard.snapshot.model import Artifact, Binary, Unused

_EXTENSION = re.compile(r"(?i)(\.pyd|\.(abi3|cpython-|pypy)[^/]*\.so|(^|/)(?!lib)[^/]*\.so)$")
_LIBRARY = re.compile(r"(?i)(^|/)(lib[^/]*\.so[\d.]*|[^/]*\.(dylib|dll))$")
# Plug-ins have folders of their own, which their host lists.
_LIBRARY_FOLDER = re.compile(r"(?i)^[^/]*$|(^|/)(lib(64|s)?|bin|[^/]*\.(dy)?libs)$")
# What lands outside the package, or changes search paths, is there for other packages.
_FOR_OTHERS = re.compile(r"^[^/]+\.data/(?!platlib/|purelib/)")
# Those deeper in a package may be data, as the headers of shaders are.
_HEADER = re.compile(r"^([^/]+/){0,3}include/.*\.(h|hh|hpp|hxx|cuh|inl|ipp|tcc)$")
_BUILD_FILE = re.compile(r"(?i)(^|/)(cmake/.*\.cmake|pkgconfig/[^/]*\.pc)$")
_PROSE = re.compile(
    r"(?i)\.(md|rst|pyi|html)$|(^|/)(licen[cs]e|notice|copying|readme)[^/.]*(\.txt)?$"
    r"|\.dist-info/(?!entry_points)"
)
_UNSEARCHED_CODE = (".jar", ".pyz", ".egg")

_BUILDS, _COMPOSES, _GLOBS = "a path for a compiler", "a part of a library's name", "a pattern"
_IN_PYTHON = {
    _BUILDS: re.compile(rb"""["'/\\]includes?["'/\\]|["'*}]\.(h|hpp|cuh|a|lib)["']"""),
    _COMPOSES: re.compile(rb"""(["'}]|%s)\.?(so|dll|dylib)\b|["'/]lib["'{%]"""),
    _GLOBS: re.compile(rb"\*\.?(so|dll|dylib)\b|\.(so|dll|dylib)\.?\*"),
}
_MESSAGE = re.compile(rb"[ -~]{32,}")
_FEWEST_MESSAGES, _MOST_MESSAGES, _SAME_CODE = 20, 10_000, 0.8
_GENERATES, _ENTRY_POINT = "source code", "an extension's entry point"
_ANYWHERE = {
    _GENERATES: re.compile(rb"#include(?! <pybind11/)"),  # which is in one of its messages
    _ENTRY_POINT: re.compile(rb"py(initu?|modexportu?)_"),
}

_LOADS = {
    *("dlopen", "dlmopen", "loadlibrary", "loadlibrarya", "loadlibraryw", "loadlibraryexa"),
    *("loadlibraryexw", "cdll", "pydll", "windll", "oledll", "load_library", "find_library"),
    *("load_op_library", "load_extension", "addreference", "g_module_open", "lt_dlopen"),
}
_SUFFIXES = {".so", ".dll", ".dylib"}
_LISTS = {"glob", "iglob", "rglob", "listdir", "iterdir", "scandir", "walk"}
_OFFERS = {
    *("get_include", "get_includes", "get_include_dir", "get_include_dirs", "get_include_path"),
    *("get_lib", "get_lib_dir", "get_libraries", "get_library_dir", "get_library_dirs"),
    *("get_cmake_dir", "cmake_dir", "cmake_prefix_path", "pkg_config", "pkg_config_path"),
}
_COMPILES = {
    *("nvrtccompileprogram", "hiprtccompileprogram", "clbuildprogram", "libcling"),
    *("include_dirs", "library_dirs"),
}
_SIGNS = {"cmake"} | _LOADS | _SUFFIXES | _LISTS | _OFFERS | _COMPILES


def unused_in(artifact: Artifact, path: Path) -> Unused:
    binaries = [binary for binary in artifact.binaries if binary.kind != "object"]
    paths = [member.path for member in artifact.members]
    # A wheel without an extension module is there to provide its files.
    if not any(_EXTENSION.search(b.path) for b in binaries) or any(
        name.endswith(".pth") for name in paths
    ):
        return Unused()
    libraries = _not_linked(binaries)
    if any(name.endswith(_UNSEARCHED_CODE) for name in paths):
        libraries = set()
    development = {
        member.path
        for member in artifact.members
        if member.kind == "static_library"
        or _HEADER.search(member.path)
        or _BUILD_FILE.search(member.path)
    }
    if not (libraries or development):
        return Unused()

    stems = {name: _stems(name) for name in libraries}
    packages = {name.partition("/")[0].lower() for name in paths if "/" in name}
    namesakes = {name for name in libraries if stem_of(name).removeprefix("lib") in packages}
    dlls = (f"{stem_of(name)}.dll" for name in namesakes)
    parts = _ANYWHERE | {dll: re.compile(re.escape(dll.encode())) for dll in dlls}
    wanted = Wanted(_SIGNS.union(*stems.values()), parts, _IN_PYTHON)
    data = {m.path for m in artifact.members if m.kind == "data" and not _PROSE.search(m.path)}
    texts = search(path, data - development, wanted, is_text=True)
    if any(words & _OFFERS or _is_cmake_entry(name, words) for name, words in texts.items()):
        return Unused()
    # The package's name is everywhere. It is no sign of loading if a module has the code itself.
    if not any(_COMPOSES in words for words in texts.values()):
        modules = {binary.path for binary in binaries if _EXTENSION.search(binary.path)}
        for name in namesakes:
            if _is_linked_in(path, name, modules):
                stems[name] = {f"{stem_of(name)}.dll"}
    stems = _not_named(stems, texts)
    development = _not_built_against(development, texts)
    if not (stems or development):
        return Unused()

    words = search(path, {binary.path for binary in binaries}, wanted, is_text=False)
    if any(found & _OFFERS for found in words.values()):  # Cython compiles Python code too
        return Unused()
    if any(found & {_GENERATES, *_COMPILES} for found in words.values()):
        development = set()
    return Unused(_not_reached(stems, binaries, words), sorted(development))


def _is_linked_in(path: Path, library: str, modules: set[str]) -> bool:
    """Whether the modules hold nearly all of the library's messages."""

    def messages(members: set[str]) -> Iterator[bytes]:
        for _, stream in zip_streams(path, members):
            for chunk in chunks_of(stream):
                yield from (text for text in _MESSAGE.findall(chunk) if text.count(b" ") > 2)

    own = set(islice(messages({library}), _MOST_MESSAGES))
    shared = own.intersection(messages(modules)) if len(own) >= _FEWEST_MESSAGES else ()
    return len(shared) > _SAME_CODE * len(own)


def _is_cmake_entry(name: str, words: set[str]) -> bool:
    return name.endswith(".dist-info/entry_points.txt") and "cmake" in words


def _stems(path: str) -> set[str]:
    """All that a program could put its name together from."""
    name = stem_of(path).removeprefix("lib")
    ends = [edge.start() for edge in re.finditer(r"(?<=_)|(?=_)|(?<=\D)(?=\d)|$", name)]
    return {prefix + name[:end] for end in ends if end for prefix in ("", "lib")} | {stem_of(path)}


def _needs(binaries: Iterable[Binary], libraries: Collection[str]) -> set[str]:
    """Whatever their versions, since the loader goes by links and sonames too."""
    needed = {stem_of(name) for binary in binaries for name in binary.dependencies}
    return {path for path in libraries if stem_of(path) in needed}


def _not_linked(binaries: list[Binary]) -> set[str]:
    """The libraries in usual places that no other kind of binary needs, at any remove."""
    beside_modules = {b.path.rpartition("/")[0] for b in binaries if _EXTENSION.search(b.path)}
    left = {
        binary.path
        for binary in binaries
        if binary.kind == "library" and binary.format != "wasm"
        if _LIBRARY.search(binary.path) and not _EXTENSION.search(binary.path)
        if not _FOR_OTHERS.match(binary.path) and "plugin" not in binary.path.lower()
        if (folder := binary.path.rpartition("/")[0]) in beside_modules
        or _LIBRARY_FOLDER.search(folder)
    }
    while needed := _needs((binary for binary in binaries if binary.path not in left), left):
        left -= needed
    return left


def _not_named(stems: dict[str, set[str]], texts: dict[str, set[str]]) -> dict[str, set[str]]:
    python = (words for name, words in texts.items() if name.endswith(PYTHON))
    loaders = [words for words in python if words & {_COMPOSES, *_LOADS, *_SUFFIXES}]
    if any(words & _LISTS and words & {_COMPOSES, _GLOBS, *_LOADS} for words in loaders):
        return {}  # it may load whatever it finds
    named = set[str]().union(*(w for w in texts.values() if loaders or w & _SUFFIXES))
    anywhere = set[str]().union(*texts.values())
    return {p: own for p, own in stems.items() if not (own & named or _is_named(p, anywhere))}


def _is_named(path: str, words: set[str]) -> bool:
    """Without `lib`, its name is as likely that of the package."""
    return stem_of(path).startswith("lib") and stem_of(path) in words


def _not_built_against(development: set[str], texts: dict[str, set[str]]) -> set[str]:
    """Headers include each other, and libraries go with them: one use keeps them all."""
    headers = {stem_of(path) for path in development if _HEADER.search(path)}
    archives = {stem_of(p) for p in development if not (_HEADER.search(p) or _BUILD_FILE.search(p))}
    for name, words in texts.items():
        if (
            words & {f"{stem}.h" for stem in headers}
            or words & {f"{stem}.a" for stem in archives}
            or (name.endswith(PYTHON) and words & {_BUILDS, *_COMPILES})
        ):
            return set()
    return set() if any(map(_FOR_OTHERS.match, development)) else development


def _not_reached(
    libraries: dict[str, set[str]], binaries: list[Binary], words: dict[str, set[str]]
) -> dict[str, list[str]]:
    """`libraries` has the words that stand for each."""
    can_load = any(words[b.path] & _LOADS for b in binaries if b.path not in libraries)

    def used_by(path: str) -> set[str]:
        found = words[path]
        used = _needs((binary for binary in binaries if binary.path == path), libraries)
        used |= {other for other in libraries if _is_named(other, found)}
        if not _EXTENSION.search(path):  # a DLL forwards to another by its bare name
            used |= {other for other in libraries if stem_of(other) in found & libraries[other]}
        if can_load or found & _LOADS:
            used |= {other for other in libraries if libraries[other] & found}
            # A plug-in links to its host.
            used |= {b.path for b in binaries if b.path in libraries and _needs([b], [path])}
        return used - {path}

    uses = {path: used_by(path) for path in words}
    left = {path for path in libraries if _ENTRY_POINT not in words[path]}
    while reached := left.intersection(set[str]().union(*(uses[p] for p in uses.keys() - left))):
        left -= reached
    return {path: sorted(uses[path] & left) for path in sorted(left)}
