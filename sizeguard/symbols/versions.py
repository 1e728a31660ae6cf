"""Namespaces that spell a version, so that a library's next release joins the same rows."""

import re

# A number of five digits is a date or a packed version. A shorter one is usually part of the name,
# as in `sha_256` or `utf_16`, unless a `v` or a second number marks it, or the library is ICU.
_VERSION = re.compile(
    r"(?<=[A-Za-z])_(?:v?\d{5,}|v\d+_\d+|\d{1,2}_\d{1,2}(?=_|$))(?:_\w*)?$|(?<=^icu)_\d\d$"
)


def namespace_name(name: str) -> str:
    """Without a version, so that `icu_66` and `icu_73` are one row."""
    return _VERSION.sub("", name) if "_" in name else name


def without_versions(path: tuple[str, ...]) -> tuple[str, ...]:
    """Inner namespaces such as `lts_20240116` are inline, and their users never write them."""
    if len(path) < 2:
        return path
    inner = (name for name in path[1:-1] if namespace_name(name) == name)
    return (namespace_name(path[0]), *inner, path[-1])
