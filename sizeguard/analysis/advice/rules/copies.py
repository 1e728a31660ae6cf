"""The rule on libraries that an artifact holds more than once, and why it does."""

import re
from collections.abc import Hashable, Iterator

from sizeguard.analysis.advice.exclusion import exclusion_fix
from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.advice.rules.foreign import is_for_another, pythons_of
from sizeguard.analysis.advice.rules.shipping import file_claims, is_in_test_folder
from sizeguard.analysis.pairing.names import without_version
from sizeguard.snapshot.model import Artifact, Member
from sizeguard.system.globs import Matcher
from sizeguard.system.grouping import grouped
from sizeguard.toolchains.back_ends import back_end_of

_BUNDLED = re.compile(r"\.(dy)?libs/")


def duplicate_files(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    needed = {_name(name) for binary in artifact.binaries for name in binary.dependencies}
    sonames = {_name(binary.soname) for binary in artifact.binaries if binary.soname}
    pythons = pythons_of(artifact)

    def first_to_keep(member: Member) -> tuple[bool, ...]:
        path, name = member.path, _name(member.path)
        is_bundled = bool(_BUNDLED.search(path))
        is_unwanted = is_in_test_folder(path) or is_for_another(path, pythons)
        return (
            not is_silenced(path),
            is_unwanted,
            is_bundled,
            name not in needed,
            name not in sonames,
        )

    for group in _alike(artifact):
        kept, *others = sorted(group, key=lambda member: (first_to_keep(member), member.size))
        if not (copies := [member for member in others if not is_silenced(member.path)]):
            continue
        is_same = len({(member.size, member.crc32) for member in (kept, *copies)}) == 1
        alike = "size and checksum" if is_same else "build id, so come from one link"
        sizes = {copy.path: copy.size for copy in copies}
        yield Suggestion(
            subject=kept.path,
            claims=file_claims(sizes),
            removed_files=list(sizes),
            certainty="exact" if is_same else "estimate",
            evidence=f"{len(copies) + 1} files have the same {alike}:",
            names=[kept.path, *sizes],
            fix=_fix(artifact, kept, copies, needed),
        )


def _alike(artifact: Artifact) -> Iterator[list[Member]]:
    """A repair tool patches names into each copy, which changes its size but not its build id."""
    slices = grouped(artifact.binaries, lambda binary: binary.path)

    def identity(member: Member) -> Hashable:
        binaries = slices.get(member.path, [])
        if binaries and all(binary.toolchain.build_id for binary in binaries):
            # A build id can be set by hand, so the code has to agree too.
            return tuple((b.arch, b.toolchain.build_id, b.metrics.text_size) for b in binaries)
        return member.path if member.crc32 is None else (member.size, member.crc32)

    compiled = (m for m in artifact.members if m.kind in ("binary", "static_library"))
    return (group for group in grouped(compiled, identity).values() if len(group) > 1)


def _fix(artifact: Artifact, kept: Member, copies: list[Member], needed: set[str]) -> str:
    paths = [member.path for member in (kept, *copies)]
    bundled = sum(bool(_BUNDLED.search(path)) for path in paths)
    if bundled == len(paths):
        return (
            "The repair tool found this library in several places, and bundled each. Link "
            "everything against one of them before the repair."
        )
    if bundled:
        return (
            "The repair tool bundled a library that the wheel already holds. Point its users at "
            "that one with a relative run path (`$ORIGIN`, `@loader_path`), or stop installing it."
        )
    if len({path.rpartition("/")[0] for path in paths}) > 1:
        return (
            "It is installed into several folders. Install it once, and point its users there with "
            "a relative run path (`$ORIGIN`, `@loader_path`) or `os.add_dll_directory`."
        )
    if len(set(map(without_version, paths))) > 1:
        return "It is installed under several names. Install it once, and use that name everywhere."
    if artifact.kind != "wheel":
        return "Its version links were packed as copies. Keep them as links, as `cp -a` and tar do."
    cause = "A wheel cannot hold links, so each version link became a copy."
    back_end = back_end_of(artifact)
    is_needed = any(_name(copy.path) in needed for copy in copies)
    if is_needed or back_end.uses_cmake or not back_end.exclude:
        return f"{cause} Build it without a version: in CMake, drop `VERSION` and `SOVERSION`."
    return f"{cause} {exclusion_fix(artifact, paths[1:], paths[1:])}"


def _name(path: str) -> str:
    return path.rpartition("/")[2]
