"""The extras that follow a wheel's name, as in `x.whl[gpu,plots]` or `pypi:x[gpu]==1.0`."""

import os
import re
from pathlib import Path

_SPELLING = re.compile(r"(.+)\[([\w., -]*)\](==[^/\\]+|)", re.ASCII | re.DOTALL)


def split_extras(path: Path) -> tuple[Path, list[str] | None]:
    """None if it names none, not even `[]`. A file with such a name stays a file."""
    found = _SPELLING.fullmatch(str(path))
    if not found or os.path.lexists(path):
        return path, None
    plain = Path(found[1] + found[3])
    if not (found[1].startswith("pypi:") or os.path.lexists(plain)):
        return path, None
    from packaging.utils import canonicalize_name

    return plain, sorted({canonicalize_name(name) for name in re.findall(r"[^, ]+", found[2])})
