"""Give measured wheels their dependencies, and give a baseline the same ones where it allows."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import astuple, replace
from packaging.utils import canonicalize_name

from sizeguard.analysis.pairing import names, releases
from sizeguard.analysis.pairing.nearness import (
    PURE,
    SLICES,
    UNIVERSAL,
    Python,
    python_rank,
    pythons_in,
)
from sizeguard.analysis.with_deps import joined, requested_in, wheel_alone
from sizeguard.errors import InputError, UnresolvableError
from sizeguard.inputs.extras import split_extras
from sizeguard.inputs.index.cache import Downloading
from sizeguard.inputs.index.machine import LATEST, Machine
from sizeguard.inputs.index.resolving import Index, resolve
from sizeguard.pipeline.published import python_named
from sizeguard.snapshot.model import (
    Artifact,
    Distribution,
    InstallTarget,
    Problem,
    Snapshot,
    WheelInfo,
)
from sizeguard.system.files import shown

_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']+)|["']([^"']+)["']\s*==\s*extra\b""")
_ROLLING = ("linux", "musllinux", "macos", "windows")  # whose users take newer tags than a wheel's


class Dependencies:
    """Each project is listed once, and each wheel measured once, for all the sides that need it."""

    def __init__(
        self,
        measure: Callable[[Sequence[Path]], Snapshot],
        platforms: Sequence[str] = (),
        python: str | None = None,
        downloading: Downloading = lambda _name: nullcontext(lambda _done, _all: None),
        say: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self._measure, self._say, self._index = measure, say, Index(downloading)
        self._platforms = [releases.for_platform(name, None) for name in platforms]
        self._python = python_named(python) if python else None
        micro = re.fullmatch(r"\w+\.\d+\.(\d+)t?", python or "")
        self._micro = int(micro[1]) if micro else LATEST
        self._measured: dict[str, Artifact] = {}

    def added_to(
        self, snapshot: Snapshot, arguments: Sequence[Path], like: Sequence[Artifact] = ()
    ) -> Snapshot:
        """The snapshot of these arguments. A wheel that cannot be installed becomes an error.

        It is the old side of a comparison if `like` has the new one's artifacts.
        """
        artifacts, errors = [], list(snapshot.errors)
        if not like and not errors:
            errors += _unused(snapshot.artifacts, arguments)
        for artifact in snapshot.artifacts:
            try:
                if like and artifact.wheel:
                    artifact = self.as_baseline(artifact, _most_alike(artifact, like), arguments)
                elif artifact.wheel and not requested_in(artifact):
                    extras = _extras_of(artifact, arguments) or []
                    artifact = self._installed(artifact, extras, self._machine_for(artifact), {})
                artifacts.append(artifact)
            except InputError as error:
                errors.append(Problem(error.message, error.hint))
        return replace(snapshot, artifacts=artifacts, errors=errors)

    def as_baseline(self, old: Artifact, new: Artifact, arguments: Sequence[Path] = ()) -> Artifact:
        """Resolve it today, whatever it was recorded with: for the machine, the extras and, where
        its requirements allow, the versions of the new one."""
        own = requested_in(new)
        extras = _extras_of(old, arguments)
        extras = (own.extras if own else []) if extras is None else extras
        versions = {item.name: item.version for item in new.distributions or ()}
        target = own.target if own and _runs_like(old, new) else None
        machine = Machine(*astuple(target)) if target else self._machine_for(old)
        return self._installed(wheel_alone(old), extras, machine, versions)

    def _installed(
        self, artifact: Artifact, extras: list[str], machine: Machine, versions: Mapping[str, str]
    ) -> Artifact:
        wheel = artifact.wheel
        if not wheel or wheel.requires is None:
            hint = "pass the wheel itself, which needs one .dist-info/METADATA"
            raise UnresolvableError(f"the requirements of {artifact.name} are not known", hint)
        try:
            own, *others = resolve(wheel, extras, machine, versions, self._index)
        except InputError as error:
            raise type(error)(f"{artifact.name}: {error.message}", error.hint) from error
        paths = [item.path for item in others if item.path]
        if waiting := [path for path in paths if path.name not in self._measured]:
            found = self._measure(waiting)
            for problem in found.errors:
                raise InputError(f"{artifact.name}: {problem.message}", problem.hint)
            self._measured |= {item.name: item for item in found.artifacts}
        self._say(f"{artifact.name} is installed for {machine}")
        for item in others:
            if item.passed_over:
                newer = f"{item.passed_over} has no wheel for {machine}"
                self._say(f"{item.name} {item.version} is measured, as {newer}")
        entries = [
            Distribution(name=item.name, version=item.version, files=[], requires=item.requires)
            for item in (own, *others)
        ]
        target = InstallTarget(*astuple(machine))
        entries[0] = replace(entries[0], is_requested=True, extras=extras, target=target)
        wheels = [artifact, *(self._measured[path.name] for path in paths)]
        return joined(list(zip(entries, wheels, strict=True)))

    def _machine_for(self, artifact: Artifact) -> Machine:
        """Its tags decide, and what they leave open the options, and then this machine."""
        python = self._python_for(artifact.wheel.tags if artifact.wheel else [])
        return Machine(
            *self._platform_for(artifact),
            "pp" if python.implementation == "pp" else "cp",
            (python.major, python.minor, self._micro if python == self._python else LATEST),
            python.free_threaded,
        )

    def _python_for(self, tags: Sequence[str]) -> Python:
        wanted, own = self._python or releases.this_python(), pythons_in(tags)
        if not own or not python_rank(tags, wanted)[0]:
            return wanted
        return own[-1]

    def _platform_for(self, artifact: Artifact) -> tuple[str, str]:
        own = names.platform_of(artifact).replace(UNIVERSAL, "+".join(SLICES)).split("+")
        is_pure = not set(own).isdisjoint((PURE, ""))
        asked = [item for item in self._platforms if is_pure or item.platforms[0] in own]
        if asked[1:]:
            raise InputError(f"{artifact.name} suits several --platform", "name one for each run")
        if asked and (name := asked[0].platforms[0]) not in (PURE, UNIVERSAL):
            if not names.platform_named(name):
                raise InputError(
                    f"--platform {name} is not known", "write win_amd64 or macos-arm64"
                )
            return name, asked[0].tags[0] if re.search(r"_\d+_\d+_", asked[0].tags[0]) else ""
        name = releases.for_platform("", None).platforms[0] if is_pure else min(own)
        is_rolling = name.partition("-")[0] in _ROLLING
        return name, "" if is_rolling else max(names.platform_tags(artifact), default="")


def _runs_like(old: Artifact, new: Artifact) -> bool:
    """In a diff of two platforms, each side keeps its own."""
    platforms = {names.platform_of(old), names.platform_of(new)}
    return len(platforms) == 1 or not platforms.isdisjoint((PURE, UNIVERSAL))


def _most_alike(old: Artifact, new: Sequence[Artifact]) -> Artifact:
    traits = names.project_of, names.platform_of, names.python_of
    return min(new, key=lambda item: [trait(item) != trait(old) for trait in traits])


def _extras_of(artifact: Artifact, arguments: Sequence[Path]) -> list[str] | None:
    named = [
        extras
        for path, extras in map(split_extras, arguments)
        if extras is not None and _may_be_from(artifact, path)
    ]
    return sorted({extra for extras in named for extra in extras}) if named else None


def _may_be_from(artifact: Artifact, path: Path) -> bool:
    if path.is_dir():
        return any((folder / artifact.name).exists() for folder in (path, *path.parents))
    if not path.exists():
        return names.project_of(artifact) == canonicalize_name(str(path)[5:].partition("==")[0])
    return path.suffix != ".whl" or shown(path.name) == artifact.name.rpartition("/")[2]


def _unused(artifacts: Sequence[Artifact], arguments: Sequence[Path]) -> list[Problem]:
    """A misspelt extra, or a lone library, would pass for a wheel that brings nothing."""
    if not any(item.wheel or item.distributions for item in artifacts):
        return [Problem("--with-deps needs a wheel, and none was given")]
    problems: list[Problem] = []
    for path, extras in map(split_extras, arguments):
        wheels = [item.wheel for item in artifacts if item.wheel and _may_be_from(item, path)]
        known = sorted({extra for wheel in wheels for extra in _extras_in(wheel)})
        hint = f"its extras are {', '.join(known)}" if known else "it has no extras"
        unknown = (extra for extra in extras or () if wheels and extra not in known)
        problems += (Problem(f"{shown(path)} requires nothing for [{e}]", hint) for e in unknown)
    return problems


def _extras_in(wheel: WheelInfo) -> list[str]:
    return [canonicalize_name(a or b) for a, b in _EXTRA.findall("\n".join(wheel.requires or ()))]
