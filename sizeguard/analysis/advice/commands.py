"""The `sizeguard shrink` command, as a fix prints it."""

import shlex

from sizeguard.snapshot.model import Artifact

_SHRINKABLE = ("wheel", "zip", "binary")


def shrink_command(artifact: Artifact, drop: str = "") -> str:
    """In backticks. Empty for a kind of artifact that it does not rewrite."""
    if artifact.kind not in _SHRINKABLE:
        return ""
    name = "./" * artifact.name.startswith("-") + artifact.name
    # Quoting holds in a shell, but would not keep such a name inside its code span.
    path = shlex.quote(name) if name.isprintable() and "`" not in name else "FILE"
    return f"`sizeguard shrink {path} -o shrunk{f' --drop {drop}' if drop else ''}`"
