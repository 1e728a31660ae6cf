"""The patterns that keep given files out of a wheel, and the fix that sets them."""

import re
from collections import Counter
from collections.abc import Collection

from sizeguard.snapshot.model import Artifact
from sizeguard.system.portable_paths import without_install_prefix
from sizeguard.toolchains.back_ends import ANYWHERE, back_end_of

_MOST_PATTERNS = 40
_DEEPEST_SPELLED_OUT = 3


def exclusion_fix(artifact: Artifact, places: Collection[str], files: Collection[str]) -> str:
    """`places` are files, and folders with a final slash. `files` is all that they hold."""
    if not (exclude := back_end_of(artifact).exclude):
        return "Exclude them in the tool that builds the package."
    patterns = _patterns(artifact, places, set(files))
    rest = " Add the remaining ones likewise." if patterns[_MOST_PATTERNS:] else ""
    return f"In pyproject.toml, add {exclude(patterns[:_MOST_PATTERNS])}{rest}"


def _patterns(artifact: Artifact, places: Collection[str], files: set[str]) -> list[str]:
    """A wildcard stands for several places or a deep one, unless it takes a file that stays."""
    staying = (member.path for member in artifact.members if member.path not in files)
    too_wide = {wildcard for path in staying for wildcard in _wildcards_over(path)}
    uses = Counter(wildcard for place in places for wildcard in _wildcards_for(place))
    patterns = []
    for place in places:
        fewest = 1 if place.count("/") > _DEEPEST_SPELLED_OUT else 2
        usable = (w for w in _wildcards_for(place) if uses[w] >= fewest and w not in too_wide)
        pattern = next(usable, without_install_prefix(place))
        # Whatever else a name holds could end the string or the code span that it is printed in.
        patterns.append(re.sub(r"[^\w./+*-]", "?", pattern, flags=re.ASCII))
    return list(dict.fromkeys(patterns))


def _wildcards_for(place: str) -> list[str]:
    """The widest first."""
    parent, _, name = place.removesuffix("/").rpartition("/")
    if place.endswith("/"):
        # A name such as `data` would also take folders that are added later.
        return [f"{ANYWHERE}{name}/"] if parent and "test" in name else []
    suffixes = [] if name[-1:].isdigit() else name.split(".")[1:]
    by_suffix = [f"*.{'.'.join(suffixes[-count:])}" for count in (1, 2) if count <= len(suffixes)]
    return [*by_suffix, ANYWHERE + name]


def _wildcards_over(path: str) -> list[str]:
    return [f"{ANYWHERE}{name}/" for name in path.split("/")[:-1]] + _wildcards_for(path)
