"""Turn `pypi:NAME` and `pypi:NAME==VERSION` into wheels on disk, and say which were taken."""

import re
from collections.abc import Iterator, Sequence
from functools import cache as once
from itertools import islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sizeguard.analysis.pairing import releases
from sizeguard.analysis.pairing.names import platform_of
from sizeguard.analysis.pairing.nearness import Python
from sizeguard.analysis.pairing.releases import Wanted
from sizeguard.errors import InputError
from sizeguard.inputs.index import cache, pip
from sizeguard.inputs.index.listing import CONFIGURED, list_files
from sizeguard.snapshot.model import Artifact, PublishedFile
from sizeguard.system.files import shown

_SPELLING = re.compile(r"pypi:([a-z0-9](?:[\w.-]*[a-z0-9])?)(?:==(.+))?", re.ASCII | re.IGNORECASE)
_VERSIONS_SHOWN = 5
_listing = once(list_files)


class Release(NamedTuple):
    """One wheel that was taken."""

    path: Path
    previous: str  # the version that was released before it, if that is known


class Taken(NamedTuple):
    wheels: list[list[Release]]  # for each artifact that they were asked for
    name: str  # with the versions that were taken
    notes: list[str]  # which wheels, and why

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(wheel.path for group in self.wheels for wheel in group))


class Published:
    """One such argument, with the user's --platform and --python-version."""

    def __init__(
        self,
        argument: Path,
        platforms: Sequence[str],
        python: str | None,
        downloading: cache.Downloading,
    ) -> None:
        self.text, self.platforms = shown(argument), platforms
        self._downloading = downloading
        self.python = python_named(python) if python else None
        found = _SPELLING.fullmatch(self.text)
        try:
            if not found:
                raise InvalidVersion
            self.pin = Version(found[2]) if found[2] else None
        except InvalidVersion:
            hint = "write pypi:NAME or pypi:NAME==VERSION"
            raise InputError(f"{self.text} names no published release", hint) from None
        self.project = canonicalize_name(found[1])

    def alone(self) -> Taken:
        return self._take([self._asked()])

    def beside(self, artifacts: Sequence[Artifact], built_here: bool = True) -> Taken:
        """The release that each artifact's users have. A published one gets the release before it.

        A project that is not published yet has none, if the artifacts show that its name is right.
        """
        is_own = any(releases.is_wheel_of(item, self.project) for item in artifacts)
        if is_own and not self.pin and _listing(self.project) == ([], []):
            return Taken([[] for _ in artifacts], "", [f"no baseline: {self.text} has no release"])
        wanted = [self._wanted_for(item, artifacts) for item in artifacts]
        return self._take(wanted, earlier_only=not built_here)

    def _wanted_for(self, artifact: Artifact, others: Sequence[Artifact]) -> list[Wanted]:
        like = releases.like(artifact, self.project, self.python)
        # An sdist beside the wheels needs no baseline.
        if platform_of(artifact) and not self.platforms:
            return [like]
        if self.platforms or not any(map(platform_of, others)):
            return [like._replace(platforms=w.platforms, tags=w.tags) for w in self._asked()]
        return []

    def latest(self, count: int) -> Iterator[Path | InputError]:
        """The wheels of that many releases, up to a pinned one. An error stands in for each that
        could not be downloaded."""
        if count == 1:
            yield from self.alone().paths
            return
        files = releases.releases(self._files(), self.pin) + (self._pinned() if self.pin else [])
        wheels = []
        for wanted in self._asked():
            wheels += releases.best_of_each(files, wanted) or self._refuse(wanted)
        oldest = sorted({Version(wheel.version) for wheel in wheels})[-count:][0]
        for wheel in dict.fromkeys(w for w in wheels if Version(w.version) >= oldest):
            try:
                yield self._fetch(wheel)
            except pip.PipError as error:
                yield error

    def _fetch(self, wheel: PublishedFile) -> Path:
        path = cache.fetch(self.project, wheel, self._downloading)
        cache.remember(self.project, wheel.version, _listing(self.project).files)
        return path

    def _asked(self) -> list[Wanted]:
        return [releases.for_platform(name, self.python) for name in self.platforms or [""]]

    def _take(self, groups: Sequence[Sequence[Wanted]], earlier_only: bool = False) -> Taken:
        wanted = [item for group in groups for item in group]
        cached = self._from_cache(wanted)
        chosen = cached or [
            releases.nearest(self._candidates(item, earlier_only), item) for item in wanted
        ]
        pairs = list(zip(wanted, chosen, strict=True))
        for item, wheel in pairs:
            # A platform that is new has no baseline, but a pin that has no wheel is a mistake.
            if not wheel and (not item.is_baseline or (not cached and self._pins_only_source())):
                self._refuse(item)
        taken = {
            wheel: Release(
                cache.path_of(self.project, wheel) if cached else self._fetch(wheel),
                "" if self.pin else self._version_before(wheel),
            )
            for wheel in dict.fromkeys(filter(None, chosen))
        }
        versions = sorted({wheel.version for wheel in taken}, key=Version)
        left = iter(chosen)
        return Taken(
            [[taken[w] for w in islice(left, len(group)) if w] for group in groups],
            ", ".join(f"pypi:{self.project}=={version}" for version in versions),
            list(dict.fromkeys(self._explained(*pair) for pair in pairs)),
        )

    def _from_cache(self, wanted: Sequence[Wanted]) -> list[PublishedFile | None]:
        """What a pin gave before, if all of that is still here. Else empty."""
        files = cache.remembered(self.project, str(self.pin)) if self.pin else []
        chosen = [releases.nearest(files, item) for item in wanted]
        # A missing one may have been uploaded since.
        if any(not (wheel or item.is_baseline) for item, wheel in zip(wanted, chosen, strict=True)):
            return []
        found = [wheel for wheel in chosen if wheel]
        return chosen if found and all(cache.holds(self.project, w) for w in found) else []

    def _candidates(self, wanted: Wanted, earlier_only: bool = False) -> list[PublishedFile]:
        if self.pin:
            return self._pinned()
        if wanted.is_baseline and not earlier_only:
            return self._files()
        return releases.releases(self._files(), wanted.version)

    def _version_before(self, wheel: PublishedFile) -> str:
        earlier = releases.releases(self._files(), Version(wheel.version))
        return max((file.version for file in earlier), key=Version, default="")

    def _files(self) -> list[PublishedFile]:
        """An index that failed may hold the newest release, so the others do not stand in."""
        files, failures = _listing(self.project)
        if failures:
            raise InputError(f"{self.text}: the index {failures[0]}", CONFIGURED)
        if not files:
            hint = f"check the name; {CONFIGURED}"
            raise InputError(f"{self.text}: no index has a project named {self.project}", hint)
        return files

    def _versions(self) -> list[str]:
        return sorted({file.version for file in self._files()}, key=Version)

    def _pinned(self) -> list[PublishedFile]:
        own = [file for file in _listing(self.project).files if Version(file.version) == self.pin]
        if not own:
            hint = f"the newest are {', '.join(self._versions()[-_VERSIONS_SHOWN:])}"
            raise InputError(f"{self.text}: {self.project} has no release {self.pin}", hint)
        return own

    def _pins_only_source(self) -> bool:
        return bool(self.pin) and not releases.platforms_of(self._pinned())

    def _refuse(self, wanted: Wanted) -> NoReturn:
        files = self._candidates(wanted)
        if not files:
            hint = f"name one, as in pypi:{self.project}=={self._versions()[-1]}"
            raise InputError(f"{self.text}: every release is yanked", hint)
        if offered := releases.platforms_of(files):
            hint = f"there are wheels for {', '.join(offered)}; choose with --platform"
            raise InputError(f"{self.text} has no wheel for {wanted.platforms[0]}", hint)
        hint = "sizeguard builds nothing that it fetches; build the wheel and pass its path"
        raise InputError(f"{self.text} is published as source only", hint)

    def _explained(self, wanted: Wanted, wheel: PublishedFile | None) -> str:
        if not wheel:
            return f"no baseline: {self.text} has no earlier wheel for {wanted.platforms[0]}"
        text = f"{self.text} is {wheel.name}" + ", which is yanked" * wheel.yanked
        version = Version(wheel.version)
        if not self.pin:
            later = {Version(f.version) for f in releases.releases(self._files())} - {version}
            if version == wanted.version:
                text += ", the release with this build's version"
            elif all(other < version for other in later):
                text += ", the newest release"
            elif wanted.version and version < wanted.version <= min(
                v for v in later if v > version
            ):
                text += f", the newest release before {wanted.version}"
            else:
                text += ", the nearest release with such a wheel"
        if not releases.runs_on(wheel, wanted.python):
            text += f"; it has the nearest Python to {wanted.python}"
        return text


def python_named(text: str) -> Python:
    if not (found := re.fullmatch(r"(cp|pp|)([23])\.?(\d\d?)(?:\.\d+)?(t?)", text)):
        raise InputError(f"--python-version {text} is no Python version", "write 3.12 or 3.13t")
    return Python(found[1] or "cp", int(found[2]), int(found[3]), bool(found[4]))
