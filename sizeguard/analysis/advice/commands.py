"""The `sizeguard shrink` command, as a fix prints it."""

import shlex
from collections.abc import Collection, Mapping

from sizeguard.snapshot.model import Artifact

Locations = Mapping[str, str | tuple[str, ...]]  # by name: a path, alone or with its options
_SHRINKABLE = ("wheel", "zip", "binary", "directory")


def shrink_command(artifact: Artifact, drop: str = "") -> str:
    """In backticks. Empty for a kind of artifact that it does not rewrite."""
    if artifact.kind not in _SHRINKABLE:
        return ""
    return f"{_start(artifact.name)}{f' --drop {drop}' if drop else ''}`"


def located(fix: str, artifact: Artifact, locations: Locations) -> str:
    """The fix, with the artifact's path in place of its name in the command."""
    place = locations.get(artifact.name, artifact.name)
    return fix.replace(_start(artifact.name), _start(*[place] if isinstance(place, str) else place))


def results_folder(paths: Collection[str]) -> str:
    """`shrink` does not write over what it reads, nor into a folder that it copies."""
    name = "smaller" if any(f"{path}/".startswith("shrunk/") for path in paths) else "shrunk"
    return "../" * ("." in paths) + name


def _start(path: str, *options: str) -> str:
    folder = results_folder([path])
    path = "./" * path.startswith("-") + path
    # Quoting holds in a shell, but would not keep such a name inside its code span.
    word = shlex.quote(path) if path.isprintable() and "`" not in path else "FILE"
    return f"`sizeguard shrink {word} {shlex.join([*options, '-o', folder])}"
