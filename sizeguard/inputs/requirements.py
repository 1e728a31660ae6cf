"""The requirements in a distribution's METADATA."""

import re
from typing import IO

_LONGEST_HEADER = 4 << 20  # some projects put whole licences there
_FIELD = re.compile(r"(?im)^(name|requires-dist):(.*(?:\n[ \t].*)*)")


def requirements_in(metadata: IO[bytes]) -> list[str] | None:
    """Its Requires-Dist lines, or None if it is no METADATA. The description is not read."""
    header = b""
    while b"\n\n" not in header and b"\n\r\n" not in header and (chunk := metadata.read(1 << 16)):
        header += chunk
        if len(header) > _LONGEST_HEADER:
            return None
    text = header.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    fields = [(key.lower(), value) for key, value in _FIELD.findall(text.partition("\n\n")[0])]
    if "name" not in dict(fields):
        return None
    return [value.replace("\n", "").strip() for key, value in fields if key == "requires-dist"]
