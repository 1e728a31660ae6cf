"""Shell-style patterns that match the same way on every host."""

import fnmatch
import re
from collections.abc import Callable, Iterable

Matcher = Callable[[str], bool]


def text_matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Matcher:
    """Match a whole text against any pattern. With no patterns, nothing matches."""
    # Brackets are tried as plain text too: names hold them, as in `operator[]` and `[abi:cxx11]`.
    readings = {form for pattern in patterns for form in (pattern, pattern.replace("[", "[[]"))}
    if not readings:
        return lambda text: False
    source = "|".join(fnmatch.translate(reading) for reading in sorted(readings))
    match = re.compile(source, re.IGNORECASE if ignore_case else 0).match
    return lambda text: match(text) is not None


def path_matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Matcher:
    """Match a whole path or its file name. `*` crosses directories, and `**/` may be none."""
    portable = [pattern.replace("\\", "/").removeprefix("./") for pattern in patterns]
    matches = text_matcher(
        (pattern.replace("**/", stand_in) for pattern in portable for stand_in in ("*/", "")),
        ignore_case=ignore_case,
    )
    return lambda path: matches(path) or matches(path.rpartition("/")[2])
