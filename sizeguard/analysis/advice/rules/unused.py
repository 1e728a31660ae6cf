"""Rules about compiled files and headers that nothing in a wheel uses."""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.advice.rules.shipping import leaving_out
from sizeguard.snapshot.model import Artifact, Member
from sizeguard.system.globs import Matcher
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import folders_of

_WORTH_A_LOOK = 0.1  # of the installed size
_DEBUG_RUNTIME = re.compile(
    r"(ucrtbased|(vcruntime|msvc[pr]|vcomp|concrt)\d+(_\d)?d(_\w+)?|python\d+t?_d)\.dll"
)
_DEBUG_MARK = re.compile(r"[_-]?(?:debug|d)(?=(?:-[\da-f]+)?\.[^/]*$)")


def development_files(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    if artifact.unused:
        yield from leaving_out(
            artifact,
            _places(artifact, [p for p in artifact.unused.development_files if not is_silenced(p)]),
            "static libraries, headers or build files that none of its code names",
            "Shipping them is right if other projects compile against this wheel.",
        )
    elif artifact.kind == "wheel" and any(
        b.path.endswith((".so", ".pyd")) for b in artifact.binaries
    ):
        yield from _unsearched(artifact, is_silenced)


def _unsearched(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    static = [m for m in artifact.members if m.kind == "static_library" and not is_silenced(m.path)]
    if sum(member.size for member in static) >= _WORTH_A_LOOK * artifact.metrics.installed_size:
        for found in leaving_out(
            artifact,
            {member.path: [member] for member in static},
            "static libraries, which only a linker reads",
            "Shipping them is right if other projects link against this wheel.",
        ):
            fix = "`sizeguard advise` on the wheel tells whether its code uses them."
            yield replace(found, certainty="upper_bound", fix=fix)


def unloaded_libraries(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    uses = artifact.unused.libraries if artifact.unused else {}
    left, staying = set(uses), set(filter(is_silenced, uses))
    while staying:
        left -= staying
        staying = left.intersection(used for path in staying for used in uses[path])
    yield from leaving_out(
        artifact,
        _places(artifact, left),
        "libraries that nothing in it links to or names",
        "They have to stay if another package loads them, or if their names come from outside.",
    )


def debug_builds(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    """Only Visual Studio and a debug Python install these runtimes, so users cannot load them."""
    needs = {
        binary.path: {name.lower() for name in binary.dependencies}
        for binary in artifact.binaries
        if binary.format == "pe"
    }
    shipped = set(map(_name, needs))
    debug = {p for p, names in needs.items() if any(map(_DEBUG_RUNTIME.fullmatch, names - shipped))}
    released = {path.lower() for path in needs.keys() - debug}
    twins = {path for path in debug if _release_paths(path) & released and not is_silenced(path)}
    # A twin that has the name of its release build is not what a dependency on that name means.
    own_names = {twin for twin in twins if _name(twin) not in set(map(_name, released))}
    while staying := {
        twin
        for twin in twins & own_names
        if any(_name(twin) in needs[p] for p in needs.keys() - twins)
    }:
        twins -= staying
    yield from leaving_out(
        artifact,
        _places(artifact, twins if artifact.kind == "wheel" else ()),
        "debug builds that need a debug runtime, beside their release builds",
        "They have to stay if developers link their own debug builds against this wheel.",
    )


def _release_paths(path: str) -> set[str]:
    moved = path.lower().replace("debug/", "release/")
    return {moved, _DEBUG_MARK.sub("", moved, count=1), _DEBUG_MARK.sub("", path.lower(), count=1)}


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


def _places(artifact: Artifact, paths: Collection[str]) -> dict[str, list[Member]]:
    """A folder that holds nothing else stands for its files."""
    if not (going := set(paths)):
        return {}
    staying = {f for m in artifact.members if m.path not in going for f in folders_of(m.path)}
    return grouped(
        (member for member in artifact.members if member.path in going),
        lambda m: next((folder for folder in folders_of(m.path) if folder not in staying), m.path),
    )
