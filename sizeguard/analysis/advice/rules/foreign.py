"""The rule on code that no Python which installs the wheel can load."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.advice.rules.shipping import file_claims, leaving_out
from sizeguard.analysis.pairing.names import platform_of
from sizeguard.snapshot.model import Artifact, Binary, ByteClass, Member
from sizeguard.system.globs import Matcher
from sizeguard.system.grouping import grouped
from sizeguard.toolchains.back_ends import back_end_of

# The implementation, its version, and "t" if it is free-threaded.
_EXTENSION = re.compile(r"\.(cpython-|cp|pypy)(\d+)(t?)[\w-]{0,80}\.(?:so|pyd)$")
_TAG = re.compile(r"(cp|pp)(\d+)-(?:cp\d+(t?)|pypy|none)")
_APPLE_NAMES = {"macos-aarch64": "arm64", "macos-x86_64": "x86_64"}


def foreign_binary(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    slices = grouped(artifact.binaries, lambda binary: binary.path)
    members = [m for m in artifact.members if m.path in slices and not is_silenced(m.path)]
    pythons = pythons_of(artifact)
    others = {m.path: [m] for m in members if is_for_another(m.path, pythons)}
    yield from leaving_out(
        artifact,
        others,
        "extension modules for other Pythons than its tag names",
        "They are usually left from an earlier build in the same tree, but a debugger may load "
        "them into another interpreter.",
    )
    platform = platform_of(artifact)
    if artifact.wheel and platform in _APPLE_NAMES:
        for member in members:
            if member.path not in others:
                yield from _foreign_slices(artifact, member, slices[member.path], platform)


def pythons_of(artifact: Artifact) -> set[tuple[str, ...]]:
    """Empty if the wheel installs on any number of them, as one for `abi3` or `py3` does."""
    matches = [_TAG.match(tag) for tag in (artifact.wheel.tags if artifact.wheel else ())]
    return {match.groups("") for match in matches if match} if all(matches) else set()


def is_for_another(path: str, pythons: set[tuple[str, ...]]) -> bool:
    if not pythons or not (match := _EXTENSION.search(path)):
        return False
    return ("pp" if match[1] == "pypy" else "cp", match[2], match[3]) not in pythons


def _foreign_slices(
    artifact: Artifact, member: Member, slices: list[Binary], platform: str
) -> Iterator[Suggestion]:
    arch, apple_name = platform.removeprefix("macos-"), _APPLE_NAMES[platform]
    own = [binary for binary in slices if binary.arch == arch]
    foreign = [binary.arch for binary in slices if binary.arch != arch]
    if not own or not foreign:
        return
    build = back_end_of(artifact).one_architecture.format(apple=apple_name, arch=arch)
    share = 1 - _content_size(own[0]) / max(sum(map(_content_size, slices)), 1)
    yield Suggestion(
        subject=member.path,
        claims=file_claims({member.path: member.size - own[0].metrics.file_size}),
        removed_slices=[(member.path, name) for name in foreign],
        download_saving=round(share * member.compressed_size) if member.compressed_size else None,
        download_basis="ratio",
        evidence=f"The wheel is for {apple_name}, but this file has slices for other machines:",
        names=[member.path, *foreign],
        fix=f"Build with `{build}`, or run `lipo FILE -thin {apple_name} -output FILE` before "
        "packing.",
        caveat="Keep them if the file is loaded into other processes than Python's.",
    )


def _content_size(binary: Binary) -> int:
    """Padding takes next to nothing once compressed."""
    return binary.metrics.file_size - binary.classes[ByteClass.PADDING]
