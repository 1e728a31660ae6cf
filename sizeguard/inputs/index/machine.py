"""The system and Python that wheels are installed for: its tags, and its answers to markers."""

import re
from collections.abc import Iterator
from functools import cached_property

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from sizeguard.snapshot.model import InstallTarget
from sizeguard.system.markers import IMPLEMENTATIONS, SYSTEMS, System

LATEST = 99  # stands for the last part of a version that is up to date
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_VERSION = re.compile(r"[a-z]+_(\d+)_(\d+)_")
_ARCHITECTURES = {
    "linux": {"x86": "i686", "arm": "armv7l"},
    "musllinux": {"x86": "i686", "arm": "armv7l"},
    "macos": {"aarch64": "arm64"},
    "windows": {"x86_64": "AMD64", "aarch64": "ARM64"},
}


class Machine(InstallTarget, frozen=True, dict=True):
    def __str__(self) -> str:
        python = "{}.{}".format(*self.python) + "t" * self.free_threaded
        name = "PyPy" if self.implementation == "pp" else "Python"
        return f"{name} {python} on {self.tag or self.platform}"

    @cached_property
    def markers(self) -> dict[str, str]:
        system = self.platform.partition("-")[0]
        version = "{}.{}.{}".format(*self.python)
        return {
            **SYSTEMS.get(system, System(system, system.capitalize()))._asdict(),
            **IMPLEMENTATIONS.get(self.implementation, IMPLEMENTATIONS["cp"])._asdict(),
            "implementation_version": version,
            "platform_machine": self._arch,
            "platform_release": f"{LATEST}.0",
            "platform_version": "",
            "python_full_version": version,
            "python_version": "{}.{}".format(*self.python),
        }

    def has_python(self, requires_python: str) -> bool:
        try:
            return self.markers["python_full_version"] in SpecifierSet(requires_python)
        except ValueError:  # which pip passes over too
            return True

    def rank(self, wheel: str) -> int | None:
        """pip takes the lowest. None if the wheel of that name cannot be installed."""
        ranks = (self._ranks.get(tag) for tag in parse_wheel_filename(wheel)[3])
        return min((rank for rank in ranks if rank is not None), default=None)

    @cached_property
    def _ranks(self) -> dict[tags.Tag, int]:
        python, platforms = self.python[:2], list(self._platform_tags())
        name = "{}{}{}".format(self.implementation, *python)
        if self.implementation == "pp":
            native = tags.generic_tags(name, ["pypy{}{}_pp73".format(*python)], platforms)
        else:
            abi = name + ("t" if self.free_threaded else "m" * (python < (3, 8)))
            native = tags.cpython_tags(python, [abi], platforms)
        ordered = dict.fromkeys([*native, *tags.compatible_tags(python, name, platforms)])
        return {tag: rank for rank, tag in enumerate(ordered)}

    @property
    def _arch(self) -> str:
        system, _, arch = self.platform.partition("-")
        return _ARCHITECTURES.get(system, {}).get(arch, arch)

    def _platform_tags(self) -> Iterator[str]:
        system, arch = self.platform.partition("-")[0], self._arch
        found = _VERSION.match(self.tag)
        major, minor = (int(found[1]), int(found[2])) if found else (LATEST, LATEST)
        if system == "windows":
            yield "win32" if arch == "x86" else f"win_{arch.lower()}"
        elif system == "macos":
            yield from tags.mac_platforms((min(major, LATEST), minor), arch)
        elif system in ("linux", "musllinux"):
            for older in range(min(minor, LATEST), -1, -1):
                yield (
                    f"manylinux_2_{older}_{arch}"
                    if system == "linux"
                    else f"{system}_1_{older}_{arch}"
                )
                if system == "linux" and older in _OLD_NAMES:
                    yield f"{_OLD_NAMES[older]}_{arch}"
            yield f"linux_{arch}"
        else:
            yield self.tag
