"""Choose among a project's published wheels, by their names."""

import re
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.tags import Tag, parse_tag, platform_tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from sizeguard.analysis.identity import platform_in, platform_of, spelled_once, version_of
from sizeguard.snapshot.model import Artifact
from sizeguard.snapshot.published import PublishedFile
from sizeguard.system.grouping import grouped

_PURE = "any"
_UNIVERSAL = "macos-universal2"
_INTERPRETER = re.compile(r"([a-z]+)(\d)(\d*)")


class Python(NamedTuple):
    implementation: str  # as in a wheel's tag: "cp", "pp", or "py" for any
    major: int
    minor: int
    free_threaded: bool = False
    and_later: bool = False

    def __str__(self) -> str:
        return f"{self.implementation}{self.major}{self.minor}" + "t" * self.free_threaded


class Wanted(NamedTuple):
    """One wheel to find."""

    platforms: Sequence[str]  # as `platform_of` names them, the best first
    tags: Sequence[str]  # exact platform tags, the best first
    python: Python
    insists_on_python: bool  # an older release is better than another Python
    before: Version | None = None


def for_platform(platform: str, python: Python | None) -> Wanted:
    """For a platform's tag or name, or for this machine if that is empty."""
    tags = [spelled_once(tag) for tag in ([_as_tag(platform)] if platform else platform_tags())]
    # Every Linux takes "linux_x86_64", which must not put glibc's wheels before musl's.
    tags.sort(key=lambda tag: tag.startswith("linux_"))
    names = list(dict.fromkeys(map(platform_in, tags)))
    names += [_UNIVERSAL] * names[0].startswith("macos-") + [_PURE]
    return Wanted(names, tags, python or _this_python(), insists_on_python=bool(python))


def _as_tag(platform: str) -> str:
    """Reports call "win_amd64" "windows-x86_64"."""
    tag = re.sub(r"[-.]", "_", platform.lower())
    return re.sub(r"^macos_", "macosx_", re.sub(r"^windows_", "win_", tag))


def like(artifact: Artifact, project: str, python: Python | None) -> Wanted:
    """For an earlier release of what the artifact is, or is a part of."""
    tags = (
        [tag for text in artifact.wheel.tags for tag in parse_tag(text)] if artifact.wheel else []
    )
    own = min(filter(None, map(_python_in, tags)), default=None)
    return Wanted(
        platforms=platform_of(artifact).split("+"),
        tags=sorted({spelled_once(tag.platform) for tag in tags}),
        python=python or own or _this_python(),
        insists_on_python=bool(python or own),
        before=version_of(artifact) if is_wheel_of(artifact, project) else None,
    )


def is_wheel_of(artifact: Artifact, project: str) -> bool:
    return bool(artifact.wheel and artifact.wheel.distribution == project)


def releases(files: Iterable[PublishedFile], before: Version | None = None) -> list[PublishedFile]:
    """Without yanked files and pre-releases."""
    versions = ((file, Version(file.version)) for file in files if not file.yanked)
    return [f for f, v in versions if not v.is_prerelease and (before is None or v < before)]


def best_of_each(files: Iterable[PublishedFile], wanted: Wanted) -> list[PublishedFile]:
    """The best wheel of each release that has one, the newest first."""
    by_version = grouped((f for f in files if f.is_wheel), lambda file: Version(file.version))
    best = (_best(by_version[version], wanted) for version in sorted(by_version, reverse=True))
    return [wheel for wheel in best if wheel]


def newest(files: Iterable[PublishedFile], wanted: Wanted) -> PublishedFile | None:
    options = best_of_each(files, wanted)
    if options and wanted.insists_on_python and not runs_on(options[0], wanted.python):
        # A project's first release is often a pure placeholder, which runs on every Python.
        native = (wheel for wheel in options if platforms_of([wheel]) != [_PURE])
        return next((wheel for wheel in native if runs_on(wheel, wanted.python)), options[0])
    return options[0] if options else None


def runs_on(wheel: PublishedFile, python: Python) -> bool:
    return not _python_distance(wheel, python)[0]


def platforms_of(files: Iterable[PublishedFile]) -> list[str]:
    return sorted({platform_in(t.platform) for f in files if f.is_wheel for t in _tags(f)})


def _best(wheels: Sequence[PublishedFile], wanted: Wanted) -> PublishedFile | None:
    def rank(wheel: PublishedFile) -> tuple[object, ...]:
        tags = {spelled_once(tag.platform) for tag in _tags(wheel)}
        places = [place for place, tag in enumerate(wanted.tags) if tag in tags]
        python = _python_distance(wheel, wanted.python)
        return python, tags != set(wanted.tags), min(places, default=len(wanted.tags)), wheel.name

    # Of two builds with the same tags, pip takes the later.
    by_build = sorted(wheels, key=lambda wheel: parse_wheel_filename(wheel.name)[2])
    wheels = list({_tags(wheel): wheel for wheel in by_build}.values())
    # A pure wheel beside native ones is a fallback, and says nothing of the missing platform.
    hides_pure = wanted.platforms[0] != _PURE and platforms_of(wheels) != [_PURE]
    for platform in wanted.platforms:
        found = [wheel for wheel in wheels if platform in platforms_of([wheel])]
        if found and not (platform == _PURE and hides_pure):
            return min(found, key=rank)
    return None


def _python_distance(wheel: PublishedFile, wanted: Python) -> tuple[int, ...]:
    """The first part is 0 if the wheel runs there."""
    pythons = filter(None, map(_python_in, _tags(wheel)))
    return min((_distance(python, wanted) for python in pythons), default=(2,))


def _distance(have: Python, wanted: Python) -> tuple[int, ...]:
    any_python = "py" in (have.implementation, wanted.implementation)
    other_kind = not any_python and have.implementation != wanted.implementation
    other_threads = not any_python and have.free_threaded != wanted.free_threaded
    gap = (have.major - wanted.major) * 100 + have.minor - wanted.minor
    covers = gap == 0 or (have.and_later if gap < 0 else wanted.and_later and have.and_later)
    runs = have.major == wanted.major and covers and not (other_kind or other_threads)
    return not runs, other_kind, other_threads, have.and_later != wanted.and_later, abs(gap), gap


def _python_in(tag: Tag) -> Python | None:
    if not (found := _INTERPRETER.fullmatch(tag.interpreter)):
        return None
    and_later = tag.abi.startswith("abi3") or found[1] == "py"
    return Python(found[1], int(found[2]), int(found[3] or 0), tag.abi.endswith("t"), and_later)


def _this_python() -> Python:
    """CPython even under another interpreter, as nothing is run and most wheels are for it."""
    free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    return Python("cp", sys.version_info.major, sys.version_info.minor, free_threaded)


def _tags(wheel: PublishedFile) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]
