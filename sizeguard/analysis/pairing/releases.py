"""Choose among a project's published wheels, by their names."""

import sys
import sysconfig
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.tags import Tag, platform_tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from sizeguard.analysis.pairing import names as naming
from sizeguard.analysis.pairing.names import platform_in, spelled_once
from sizeguard.analysis.pairing.nearness import (
    PURE,
    UNIVERSAL,
    Python,
    Rank,
    python_rank,
    pythons_in,
    stand_ins,
    tag_rank,
    version_tiers,
)
from sizeguard.snapshot.model import Artifact, PublishedFile
from sizeguard.system.grouping import grouped

_COMMONEST = "linux-x86_64"


class Wanted(NamedTuple):
    """One wheel to find."""

    platforms: Sequence[str]  # as `platform_of` names them, the best first
    tags: Sequence[str]  # exact platform tags, the best first
    python: Python
    insists_on_python: bool  # an older release is better than another Python
    version: Version | None = None  # of the build that it is for
    is_baseline: bool = False  # whatever that build's users had will do, if nothing better does


def for_platform(platform: str, python: Python | None) -> Wanted:
    """For a platform's tag or name, or for this machine if that is empty."""
    asked = [naming.as_platform_tag(platform)] if platform else platform_tags()
    tags = list(map(spelled_once, asked))
    # Every Linux takes "linux_x86_64", which must not put glibc's wheels before musl's.
    tags.sort(key=lambda tag: tag.startswith("linux_"))
    names = list(dict.fromkeys(map(platform_in, tags)))
    names += [UNIVERSAL] * names[0].startswith("macos-") + [PURE]
    return Wanted(names, tags, python or this_python(), insists_on_python=bool(python))


def like(artifact: Artifact, project: str, python: Python | None) -> Wanted:
    """For the release of what the artifact is, or is a part of, that its users have."""
    own = next(iter(pythons_in(artifact.wheel.tags if artifact.wheel else ())), None)
    platforms = naming.platform_of(artifact).split("+")
    return Wanted(
        platforms=[*platforms, *(other for name in platforms for other in stand_ins(name))],
        tags=sorted(naming.platform_tags(artifact)),
        python=python or own or this_python(),
        insists_on_python=bool(python or own),
        version=naming.version_of(artifact) if is_wheel_of(artifact, project) else None,
        is_baseline=True,
    )


def is_wheel_of(artifact: Artifact, project: str) -> bool:
    return bool(artifact.wheel and artifact.wheel.distribution == project)


def releases(files: Iterable[PublishedFile], before: Version | None = None) -> list[PublishedFile]:
    """Without yanked files, and without pre-releases unless there is nothing else."""
    offered = [f for f in files if not f.yanked and (before is None or Version(f.version) < before)]
    return [file for file in offered if not Version(file.version).is_prerelease] or offered


def best_of_each(files: Iterable[PublishedFile], wanted: Wanted) -> list[PublishedFile]:
    """The best wheel of each release that has one, the newest first."""
    by_version = grouped(files, lambda file: Version(file.version))
    found, is_superseded = [], False
    for version in sorted(by_version, reverse=True):
        wheel = _best([file for file in by_version[version] if file.is_wheel], wanted)
        # Where a later release has no wheel, pip builds its sdist, and takes no old pure wheel.
        if wheel and not (is_superseded and wanted.is_baseline and _is_pure_for(wheel, wanted)):
            found.append(wheel)
        is_superseded |= not wheel and not all(file.is_wheel for file in by_version[version])
    return found


def nearest(files: Iterable[PublishedFile], wanted: Wanted) -> PublishedFile | None:
    """Yanked files are taken only if no other will do."""
    files = list(files)
    for offered in ([file for file in files if not file.yanked], files):
        for tier in version_tiers((Version(file.version) for file in offered), wanted.version):
            if wheel := _newest([f for f in offered if Version(f.version) in tier], wanted):
                return wheel
    return None


def _newest(files: Iterable[PublishedFile], wanted: Wanted) -> PublishedFile | None:
    options = best_of_each(files, wanted)
    if options and wanted.insists_on_python and not runs_on(options[0], wanted.python):
        # A project's first release is often a pure placeholder, which runs on every Python.
        native = (wheel for wheel in options if platforms_of([wheel]) != [PURE])
        return next((wheel for wheel in native if runs_on(wheel, wanted.python)), options[0])
    return options[0] if options else None


def runs_on(wheel: PublishedFile, python: Python) -> bool:
    return not _python_rank(wheel, python)[0]


def platforms_of(files: Iterable[PublishedFile]) -> list[str]:
    return sorted({platform_in(t.platform) for f in files if f.is_wheel for t in _tags(f)})


def _is_pure_for(wheel: PublishedFile, wanted: Wanted) -> bool:
    return platforms_of([wheel]) == [PURE] != [wanted.platforms[0]]


def _best(wheels: Sequence[PublishedFile], wanted: Wanted) -> PublishedFile | None:
    def rank(wheel: PublishedFile) -> tuple[object, ...]:
        tags = {spelled_once(tag.platform) for tag in _tags(wheel)}
        places = [place for place, tag in enumerate(wanted.tags) if tag in tags]
        python, place = _python_rank(wheel, wanted.python), min(places, default=len(wanted.tags))
        if wanted.is_baseline:
            # A universal wheel may carry the tags of its slices too.
            serves_others = set(map(platform_in, tags)) != set(map(platform_in, wanted.tags))
            return python[0], serves_others, tag_rank(tags, wanted.tags), python, wheel.name
        return python, tags != set(wanted.tags), place, wheel.name

    # Of two builds with the same tags, pip takes the later.
    by_build = sorted(wheels, key=lambda wheel: parse_wheel_filename(wheel.name)[2])
    wheels = list({_tags(wheel): wheel for wheel in by_build}.values())
    platforms, offered = list(wanted.platforms), platforms_of(wheels)
    if wanted.is_baseline and platforms[0] == PURE:  # its users had one of the native wheels
        platforms += [_COMMONEST, *offered]
    elif not wanted.is_baseline and PURE not in platforms[:1] and offered != [PURE]:
        # A pure wheel beside native ones says nothing of the platform that was asked for.
        platforms = [platform for platform in platforms if platform != PURE]
    for platform in platforms:
        if found := [wheel for wheel in wheels if platform in platforms_of([wheel])]:
            return min(found, key=rank)
    return None


def _python_rank(wheel: PublishedFile, wanted: Python) -> Rank:
    return python_rank(map(str, _tags(wheel)), wanted)


def this_python() -> Python:
    """CPython even under another interpreter, as nothing is run and most wheels are for it."""
    free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    return Python("cp", sys.version_info.major, sys.version_info.minor, free_threaded)


def _tags(wheel: PublishedFile) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]
