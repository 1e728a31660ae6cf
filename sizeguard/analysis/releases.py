"""The files of one release, which together count against the project's quota."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sizeguard.analysis.pairing.names import distribution_key
from sizeguard.snapshot.model import Artifact
from sizeguard.system.grouping import grouped

PYPI_PROJECT_LIMIT = 10 << 30
_SDIST = re.compile(r"(.+)-([^-]+)\.(?:tar\.gz|zip)")


class Release(NamedTuple):
    project: str
    version: str
    wheels: list[Artifact]
    sdists: list[Artifact]

    @property
    def size(self) -> int:
        return sum(file.metrics.file_size for file in (*self.wheels, *self.sdists))


def releases_in(artifacts: Sequence[Artifact]) -> list[Release]:
    """An index takes a name only once, so of namesakes in several folders the first counts."""
    files = {item.name.rpartition("/")[2]: item for item in reversed(artifacts)}
    own = {name: item for name, item in sorted(files.items()) if item.distributions is None}
    sdists = grouped(
        (name for name, item in own.items() if not item.wheel and _SDIST.fullmatch(name)),
        lambda name: distribution_key(_SDIST.sub(r"\1-\2", name)),
    )
    wheels = grouped(
        ((item.wheel, item) for item in own.values() if item.wheel),
        lambda pair: (pair[0].distribution, pair[0].version),
    )
    return [
        Release(
            project,
            version,
            [item for _, item in pairs],
            [own[name] for name in sdists.get(distribution_key(f"{project}-{version}"), ())],
        )
        for (project, version), pairs in wheels.items()
    ]
