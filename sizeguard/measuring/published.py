"""Turn `pypi:NAME` and `pypi:NAME==VERSION` into wheels on disk, and say which were taken."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache as once
from pathlib import Path
from typing import NamedTuple, NoReturn

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sizeguard.analysis import releases
from sizeguard.analysis.identity import platform_of
from sizeguard.analysis.releases import Python, Wanted
from sizeguard.errors import InputError
from sizeguard.inputs.index import cache, pip
from sizeguard.inputs.index.listing import list_files
from sizeguard.snapshot.model import Artifact
from sizeguard.snapshot.published import PublishedFile
from sizeguard.system.files import shown

_SPELLING = re.compile(r"pypi:([a-z0-9](?:[\w.-]*[a-z0-9])?)(?:==(.+))?", re.ASCII | re.IGNORECASE)
_CONFIGURED = "`pip config list` shows the indexes in use"
_VERSIONS_SHOWN = 5
_listing = once(list_files)


class Taken(NamedTuple):
    paths: list[Path]
    name: str  # with the versions that were taken
    notes: list[str]  # which wheels, and why


class Published:
    """One such argument, with the user's --platform and --python-version."""

    def __init__(
        self,
        argument: Path,
        platforms: Sequence[str],
        python: str | None,
        downloading: Callable[[str], AbstractContextManager[pip.Progress]],
    ) -> None:
        self.text, self.platforms = shown(argument), platforms
        self._downloading = downloading
        self.python = _python(python) if python else None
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
        return self._take(self._asked(), required=True)

    def beside(self, artifacts: Sequence[Artifact], built_here: bool = True) -> Taken:
        """The release before each artifact. There are no paths if none has one."""
        own = [item for item in artifacts if releases.is_wheel_of(item, self.project)]
        known = own or [item for item in artifacts if platform_of(item)]
        wanted = [releases.like(item, self.project, self.python) for item in known]
        if self.platforms or not wanted:
            model = wanted[0] if wanted else self._asked()[0]
            wanted = [model._replace(platforms=w.platforms, tags=w.tags) for w in self._asked()]
        taken = self._take(wanted, required=False)
        if built_here and not self.pin:
            same = {item.before for item in wanted if self._has_own_version(item)}
            taken.notes.extend(
                f"{version} is published too; to compare with it, write {self.text}=={version}"
                for version in sorted(filter(None, same))
            )
        return taken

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
        if not cache.holds(self.project, wheel):
            with self._downloading(wheel.name) as progress:
                cache.download(self.project, wheel, progress)
        cache.remember(self.project, wheel.version, _listing(self.project).files)
        return cache.path_of(self.project, wheel)

    def _asked(self) -> list[Wanted]:
        return [releases.for_platform(name, self.python) for name in self.platforms or [""]]

    def _take(self, wanted: Sequence[Wanted], required: bool) -> Taken:
        cached = self._from_cache(wanted, required)
        chosen = cached or [releases.newest(self._candidates(item), item) for item in wanted]
        pairs = list(zip(wanted, chosen, strict=True))
        for item, wheel in pairs:
            # A platform that is new has no baseline. A pin that serves none is a mistake.
            if not wheel and (required or self._is_mistake(item, any(chosen))):
                self._refuse(item)
        wheels = list(dict.fromkeys(filter(None, chosen)))
        paths = [cache.path_of(self.project, w) if cached else self._fetch(w) for w in wheels]
        versions = sorted({wheel.version for wheel in wheels}, key=Version)
        name = ", ".join(f"pypi:{self.project}=={version}" for version in versions)
        return Taken(paths, name, list(dict.fromkeys(self._explained(*pair) for pair in pairs)))

    def _from_cache(self, wanted: Sequence[Wanted], required: bool) -> list[PublishedFile | None]:
        """What a pin gave before, if all of that is still here. Else empty."""
        files = cache.remembered(self.project, str(self.pin)) if self.pin else []
        chosen = [releases.newest(files, item) for item in wanted]
        if required and not all(chosen):  # the missing one may have been uploaded since
            return []
        found = [wheel for wheel in chosen if wheel]
        return chosen if found and all(cache.holds(self.project, w) for w in found) else []

    def _candidates(self, wanted: Wanted) -> list[PublishedFile]:
        return self._pinned() if self.pin else releases.releases(self._files(), wanted.before)

    def _files(self) -> list[PublishedFile]:
        """An index that failed may hold the newest release, so the others do not stand in."""
        files, failures = _listing(self.project)
        if failures:
            raise InputError(f"{self.text}: the index {failures[0]}", _CONFIGURED)
        if not files:
            hint = f"check the name; {_CONFIGURED}"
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

    def _has_own_version(self, wanted: Wanted) -> bool:
        own = (file for file in self._files() if Version(file.version) == wanted.before)
        return bool(releases.newest(own, wanted))

    def _is_mistake(self, wanted: Wanted, others_found: bool) -> bool:
        if self.pin:
            return not others_found
        earlier = self._candidates(wanted)
        return bool(earlier) and not releases.platforms_of(earlier)

    def _refuse(self, wanted: Wanted) -> NoReturn:
        files = self._candidates(wanted)
        if not files:
            hint = f"name one, as in pypi:{self.project}=={self._versions()[-1]}"
            raise InputError(f"{self.text}: every release is yanked or a pre-release", hint)
        if offered := releases.platforms_of(files):
            hint = f"there are wheels for {', '.join(offered)}; choose with --platform"
            raise InputError(f"{self.text} has no wheel for {wanted.platforms[0]}", hint)
        hint = "sizeguard builds nothing that it fetches; build the wheel and pass its path"
        raise InputError(f"{self.text} is published as source only", hint)

    def _explained(self, wanted: Wanted, wheel: PublishedFile | None) -> str:
        before = f" before {wanted.before}" if wanted.before and not self.pin else ""
        if not wheel:
            return f"no baseline: {self.text} has no wheel for {wanted.platforms[0]}{before}"
        text = f"{self.text} is {wheel.name}" + ", which is yanked" * wheel.yanked
        if not self.pin:
            newest = max(Version(file.version) for file in self._candidates(wanted))
            text += f", the newest release{before}"
            text += " with such a wheel" * (newest != Version(wheel.version))
        if not releases.runs_on(wheel, wanted.python):
            text += f"; it has the nearest Python to {wanted.python}"
        return text


def _python(text: str) -> Python:
    if not (found := re.fullmatch(r"(cp|pp|)([23])\.?(\d\d?)(?:\.\d+)?(t?)", text)):
        raise InputError(f"--python-version {text} is no Python version", "write 3.12 or 3.13t")
    return Python(found[1] or "cp", int(found[2]), int(found[3]), bool(found[4]))
