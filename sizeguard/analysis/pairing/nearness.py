"""How near another build is to one of ours, in Python, platform and version.

The nearest is the one that a user of ours would have had. Every rank sorts the nearest first.
"""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.system.grouping import grouped

if TYPE_CHECKING:
    from packaging.version import Version

PURE = "any"
UNIVERSAL = "macos-universal2"
SLICES = ("macos-aarch64", "macos-x86_64")
_INTERPRETER = re.compile(r"([a-z]+)(\d)(\d*)-(\w+)-")
_OLDEST_SYSTEM = re.compile(r"[a-z]+_(\d+)_(\d+)_")

Rank = tuple[int, ...]


class Python(NamedTuple):
    implementation: str  # as in a wheel's tag: "cp", "pp", or "py" for any
    major: int
    minor: int
    free_threaded: bool = False
    and_later: bool = False

    def __str__(self) -> str:
        return f"{self.implementation}{self.major}{self.minor}" + "t" * self.free_threaded


def pythons_in(tags: Iterable[str]) -> list[Python]:
    """Of tags such as `cp312-abi3-win_amd64`, the oldest first."""
    found = (match.groups() for match in map(_INTERPRETER.match, tags) if match)
    return sorted(
        Python(kind, int(major), int(minor or 0), abi.endswith("t"), "abi3" in abi or kind == "py")
        for kind, major, minor, abi in found
    )


def python_rank(tags: Iterable[str], wanted: Python) -> Rank:
    """The first part is 0 if a wheel with these tags runs there."""
    return min((_python_rank(python, wanted) for python in pythons_in(tags)), default=(2,))


def _python_rank(have: Python, wanted: Python) -> Rank:
    any_python = "py" in (have.implementation, wanted.implementation)
    other_kind = not any_python and have.implementation != wanted.implementation
    other_threads = not any_python and have.free_threaded != wanted.free_threaded
    gap = (have.major - wanted.major) * 100 + have.minor - wanted.minor
    covers = gap == 0 or (have.and_later if gap < 0 else wanted.and_later and have.and_later)
    runs = have.major == wanted.major and covers and not (other_kind or other_threads)
    return not runs, other_kind, other_threads, have.and_later != wanted.and_later, abs(gap), gap


def stand_ins(platform: str) -> list[str]:
    """The platforms whose wheels serve the users of this one, where it has none of its own."""
    if platform == UNIVERSAL:
        return [*SLICES, PURE]
    return [UNIVERSAL] * (platform in SLICES) + [PURE] * (platform != PURE)


def tag_rank(tags: Collection[str], wanted: Collection[str]) -> Rank:
    """For two wheels of one platform. A system takes the newest tag that it is new enough for."""
    if set(tags) == set(wanted):
        return ()
    if not set(tags).isdisjoint(wanted):
        return (1,)
    have, own = _oldest_system(tags), _oldest_system(wanted)
    if not (have and own):
        return (3,)
    return (2, *(-part for part in have)) if have <= own else (4, *have)


def _oldest_system(tags: Iterable[str]) -> Rank:
    return min(((int(m[1]), int(m[2])) for m in map(_OLDEST_SYSTEM.match, tags) if m), default=())


def version_tiers(
    versions: Iterable["Version"], own: "Version | None", *, are_builds: bool = False
) -> "list[list[Version]]":
    """The versions that a build could count from, in tiers of falling merit, each newest first.

    The build's own version comes first, as a version is often raised only for a release. Then come
    the earlier ones, so that a maintenance branch keeps to its line, and then all others. As for
    pip, pre-releases are a last resort, unless they lead up to the build or `are_builds` is set.
    """
    from packaging.version import Version

    own = None if own is None or _is_made_up(own) else own

    def tier(version: "Version") -> int:
        is_passed_over = version.is_prerelease and not are_builds
        if own is None:
            return is_passed_over
        if version in (own, Version(own.public)):
            return 0
        if own.pre and version.base_version == own.base_version and version < own:
            return 1
        # A build that calls itself 2.0.dev1 when 2.0 is out has not had its version raised.
        is_later = version > (own if version.is_prerelease else max(own, Version(own.base_version)))
        return 1 + is_later + 2 * is_passed_over

    tiers = grouped(sorted(set(versions), reverse=True), tier)
    return [tiers[number] for number in sorted(tiers)]


def _is_made_up(version: "Version") -> bool:
    """As `0.1.dev1` or `0+unknown`, which build tools write when a shallow checkout has no tag."""
    start = (version.epoch, version.major, version.minor, version.micro)
    if start in ((0, 0, 0, 1), (0, 0, 1, 0)):
        return version.is_devrelease or version.local is not None
    return start == (0, 0, 0, 0)
