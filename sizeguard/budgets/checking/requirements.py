"""The distributions that installing an artifact can bring, wherever it runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sizeguard.analysis.pairing.names import platform_in
from sizeguard.snapshot.model import Artifact, WheelInfo
from sizeguard.system.markers import IMPLEMENTATIONS, SYSTEMS

_Values = Mapping[str, tuple[str, ...]]  # that a marker's variable can have; any, if it is left out
# A 32-bit Python, and any on Windows, may report the machine below it and not its own.
_MACHINES = {
    **{f"linux-{arch}": (arch,) for arch in ("x86_64", "aarch64", "ppc64le", "s390x")},
    **{f"musllinux-{arch}": (arch,) for arch in ("x86_64", "aarch64")},
    "macos-x86_64": ("x86_64",),
    "macos-aarch64": ("arm64",),
    "macos-universal2": ("x86_64", "arm64"),
    "windows-x86_64": ("AMD64", "ARM64"),
    "windows-aarch64": ("ARM64",),
}
_MINORS, _PATCHES = 40, 30
_OPERAND = r"""("[^"]*"|'[^']*'|\w+)"""
_COMPARISON = re.compile(rf"{_OPERAND} (?:[<>=!~]+|in|not in) {_OPERAND}")


class Brought(NamedTuple):
    names: set[str]  # canonical
    is_whole: bool  # else there may be more


def brought_by(artifact: Artifact, tags: Sequence[str], *, only_own: bool = False) -> Brought:
    """A wheel's own requirements on the platforms of `tags`, and all measured distributions."""
    wheel = artifact.wheel
    own = _own(wheel, tags) if wheel else None
    names = set(own or ())
    if artifact.distributions is not None and not only_own:
        names |= {item.name for item in artifact.distributions}
        if not wheel:
            return Brought(names, True)
    return Brought(names - {wheel.distribution} if wheel else names, own is not None)


def _own(wheel: WheelInfo, tags: Sequence[str]) -> set[str] | None:
    """Extras count only if the wheel asks for them itself. None if a line cannot be read."""
    if wheel.requires is None:
        return None
    places, extras = [_values_under(tag) for tag in tags] or [{}], {""}
    try:
        lines = [(canonicalize_name(r.name), r) for r in map(Requirement, wheel.requires)]
        while True:
            found = [
                (name, line)
                for name, line in lines
                if not line.marker or any(_can_hold(line.marker, p, extras) for p in places)
            ]
            asked = {e for name, line in found if name == wheel.distribution for e in line.extras}
            if asked <= extras:
                return {name for name, _ in found}
            extras |= asked
    except (ValueError, KeyError, RecursionError):
        return None


def _can_hold(marker: Marker, place: _Values, extras: Collection[str]) -> bool:
    """Markers have no `not`, so taking each comparison at its most generous misses nothing."""
    values = {**place, "extra": tuple(extras)}

    def settled(comparison: re.Match[str]) -> str:
        variables = [word for word in comparison.groups() if word[0] not in "\"'"]
        is_known = len(variables) == 1 and variables[0] in values
        holds = not is_known or _holds_for_any(comparison[0], variables[0], values[variables[0]])
        return 'os_name == "yes"' if holds else 'os_name == "no"'

    return Marker(_COMPARISON.sub(settled, str(marker))).evaluate({"os_name": "yes"})


@cache
def _holds_for_any(comparison: str, variable: str, values: tuple[str, ...]) -> bool:
    marker = Marker(comparison)
    return any(marker.evaluate({variable: value}) for value in values)


@cache
def _values_under(tag: str) -> _Values:
    python, _, rest = tag.partition("-")
    abi, _, platform = rest.partition("-")
    platform, values = platform_in(platform), {}
    system = SYSTEMS.get(platform.partition("-")[0])
    known = system._asdict() if system else {}
    if platform in _MACHINES:
        values["platform_machine"] = _MACHINES[platform]
    if not (version := re.fullmatch(r"([a-z]+)3(\d{0,2})", python)):
        return {} if python.startswith(("py2", "cp2", "pp2")) else values | _single(known)
    if implementation := IMPLEMENTATIONS.get(version[1]):
        known |= implementation._asdict()
    first = int(version[2] or 0)
    is_open = abi == "none" or abi.startswith("abi3")
    minors = [f"3.{n}" for n in range(first, first + (_MINORS if is_open else 1))]
    values["python_version"] = tuple(minors)
    values["python_full_version"] = tuple(f"{m}.{n}" for m in minors for n in range(_PATCHES))
    return values | _single(known)


def _single(known: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    return {variable: (value,) for variable, value in known.items()}
