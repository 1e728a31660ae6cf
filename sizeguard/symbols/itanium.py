"""Read the identifiers at the start of an Itanium name, without demangling the rest."""

import re
from collections.abc import Callable
from functools import cache

_START = re.compile(r"_Z(?:T[VISTHW]|G[VR]|Th\d*n?\d+_)?Z*(N[rVKRO]*)?(St)?")
_LENGTH = re.compile(r"L?(\d{1,4})").match


def leading_identifiers(mangled: str) -> tuple[list[str], str]:
    """Return them and the letter that follows: "E" ends the name, "I" opens template arguments."""
    start = _START.match(mangled)
    if not start:
        return [], ""
    path, position = ["std"] if start[2] else [], start.end()
    while length := _LENGTH(mangled, position):
        position = length.end() + int(length[1])
        path.append(mangled[length.end() : position])
        if not start[1]:  # not nested: parameters come next
            break
    return path, mangled[position : position + 1]


@cache
def head_matcher() -> Callable[[str], re.Match[str] | None]:
    """Match a function's scope, its last identifier, and the "E" or "I" that follows.

    An identifier is a length and that many characters. Spelling out each length lets one regular
    expression do this for a whole symbol table, ten times quicker than a loop.
    """
    lengths = (
        f"{tens}(?:\\D.{{{tens - 1}}}|" + "|".join(f"{n}.{{{tens}{n}}}" for n in range(10)) + ")"
        for tens in range(1, 10)
    )
    identifier = f"L?(?:{'|'.join(lengths)})"
    return re.compile(f"_Z(?:N[rVKRO]*)?(({identifier})++)(?:B5cxx11)?([EI])").match
