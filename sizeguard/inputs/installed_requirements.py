"""Work out which installed distribution brought which along.

A folder records neither the extras that were asked for nor the machine that it is for. Both are
told from what is installed, and never from the machine that measures it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.snapshot.model import Distribution
from sizeguard.system.grouping import grouped
from sizeguard.system.markers import IMPLEMENTATIONS, SYSTEMS

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# By the word in a platform tag, with the usual machines.
_SYSTEMS = {
    "linux": (SYSTEMS["linux"], ("x86_64", "aarch64", "i686", "ppc64le", "s390x")),
    "macosx": (SYSTEMS["macos"], ("x86_64", "arm64")),
    "win": (SYSTEMS["windows"], ("AMD64", "ARM64", "x86")),
}
_MINORS = range(8, 17)
_EXTRA = re.compile(r"""extra == "([^"]+)\"""")


class Declared(NamedTuple):
    """What the metadata of one distribution says."""

    name: str
    version: str
    lines: Sequence[str]  # Requires-Dist
    tags: Sequence[str]
    site: str
    is_requested: bool


def with_requirements(
    declared: Sequence[Declared], files: Mapping[str, list[int]]
) -> list[Distribution]:
    """One for each name. Installing over a folder can leave the metadata of two versions."""
    by_name = grouped(declared, lambda item: item.name)
    graph = _Graph(by_name, list(_machines(declared)))
    for name in by_name:
        graph.add(name, "")
    requested = {item.name for item in declared if item.is_requested}
    # What nobody asked for may be there for an extra, if all of that extra is there.
    for name in sorted(requested):
        for extra in graph.extras(name):
            needed = graph.needs(name, extra).keys()
            if needed <= by_name.keys() and needed - requested - graph.required():
                graph.add(name, extra)
    requested = requested or by_name.keys() - graph.required()
    return [
        Distribution(
            name=name,
            version=", ".join(dict.fromkeys(item.version for item in alike)),
            files=files.get(name, []),
            requires=sorted(graph.edges[name]),
            is_requested=name in requested,
        )
        for name, alike in sorted(by_name.items())
    ]


class _Graph:
    def __init__(
        self, declared: Mapping[str, Sequence[Declared]], machines: Sequence[dict[str, str]]
    ) -> None:
        self._machines = machines
        self._requirements = {name: list(_parsed(alike)) for name, alike in declared.items()}
        self._added: set[tuple[str, str]] = set()
        self.edges: dict[str, set[str]] = {name: set() for name in declared}

    def add(self, name: str, extra: str) -> None:
        waiting = {(name, extra)}
        while waiting := waiting - self._added:
            self._added.add(asked := waiting.pop())
            for other, extras in self.needs(*asked).items():
                if other in self.edges:
                    self.edges[asked[0]] |= {other} - {asked[0]}
                    waiting |= {(other, extra) for extra in extras}

    def required(self) -> set[str]:
        return set().union(*self.edges.values())

    def extras(self, name: str) -> list[str]:
        markers = (str(requirement.marker) for requirement in self._requirements[name])
        return sorted({extra for marker in markers for extra in _EXTRA.findall(marker)})

    def needs(self, name: str, extra: str) -> dict[str, set[str]]:
        """The names, each with its extras."""
        from packaging.utils import canonicalize_name

        needed: dict[str, set[str]] = {}
        for requirement in self._requirements[name]:
            if self._may_apply(requirement, extra):
                extras = needed.setdefault(canonicalize_name(requirement.name), set())
                extras.update(map(canonicalize_name, requirement.extras))
        return needed

    def _may_apply(self, requirement: "Requirement", extra: str) -> bool:
        """A line of an extra counts only for that extra, and any other only without one."""
        marker = requirement.marker
        if extra not in (_EXTRA.findall(str(marker)) or [""]):
            return False
        try:
            return not marker or any(marker.evaluate(m | {"extra": extra}) for m in self._machines)
        except (ValueError, KeyError):  # it compares what cannot be compared
            return True


def _parsed(declared: Sequence[Declared]) -> Iterator["Requirement"]:
    from packaging.requirements import Requirement

    for line in (line for item in declared for line in item.lines):
        with suppress(ValueError, RecursionError):
            yield Requirement(line)


def _machines(declared: Sequence[Declared]) -> Iterator[dict[str, str]]:
    """The marker values of each machine that the wheels' tags and the folder's layout allow."""
    tags = " ".join(tag for item in declared for tag in item.tags).lower()
    sites = " ".join({item.site for item in declared})
    minors = {*re.findall(r"-cp3(\d\d?)", tags), *re.findall(r"python3\.(\d\d?)", sites)}
    systems = [system for word, system in _SYSTEMS.items() if word in tags] or _SYSTEMS.values()
    implementation = IMPLEMENTATIONS["pp" if "pypy" in tags + sites else "cp"]
    for (system, machines), minor in product(systems, minors or _MINORS):
        for machine in [m for m in machines if m.lower() in tags] or machines[:2]:
            yield {
                **system._asdict(),
                **implementation._asdict(),
                "platform_machine": machine,
                "platform_release": "0",
                "platform_version": "0",
                "python_version": f"3.{minor}",
                "python_full_version": f"3.{minor}.0",
                "implementation_version": f"3.{minor}.0",
            }
