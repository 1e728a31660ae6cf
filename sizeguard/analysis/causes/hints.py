"""The one linker flag that would name what a build leaves unnamed."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, UNKNOWN_LIBRARY, Cause
from sizeguard.snapshot.model import Binary
from sizeguard.toolchains import tools_of

_AnyCause = TypeVar("_AnyCause", bound=Cause)
UNNAMED = ("[unnamed ", NOT_ATTRIBUTABLE, UNKNOWN_LIBRARY)
_WORTH_NAMING = 0.25  # of all that changed


def map_hint(binary: Binary) -> str | None:
    """None if a map or PDB was given, or would not help."""
    flag = tools_of(binary).map_flag
    if not flag or binary.has_exact_libraries or binary.kind == "object":
        return None
    return f"pass --debug-file the map from linking with {flag}"


def with_hint(causes: Sequence[_AnyCause], binary: Binary) -> list[_AnyCause]:
    """Give the hint to the first unnamed cause, if those are a good part of the change."""
    unnamed = [cause for cause in causes if _lacks_names(cause, binary)]
    share, total = (sum(abs(cause.delta) for cause in rows) for rows in (unnamed, causes))
    if share <= _WORTH_NAMING * total:
        return list(causes)
    return [replace(c, hint=map_hint(binary)) if c is unnamed[0] else c for c in causes]


def _lacks_names(cause: Cause, binary: Binary) -> bool:
    if binary.has_all_names:
        return cause.name == UNKNOWN_LIBRARY
    return cause.name.startswith(UNNAMED) or 2 * cause.inferred > max(cause.old, cause.new)
