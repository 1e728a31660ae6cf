"""Read the identifiers at the start of an Itanium name, without demangling the rest."""

import re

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
