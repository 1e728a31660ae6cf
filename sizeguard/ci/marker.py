"""The hidden first line that tells one key's comment from all others, and the room it leaves."""

import re

from sizeguard.ci.destination import Host
from sizeguard.errors import SizeguardError

# In UTF-8 bytes, because neither service says how it counts characters.
BODY_LIMITS: dict[Host, int] = {"github": 65_535, "gitlab": 999_999}


def marker_for(key: str) -> str:
    # "--" may end an HTML comment.
    if not re.fullmatch(r"[A-Za-z0-9_.:/+-]{1,100}", key) or "--" in key:
        raise SizeguardError(
            f"{key!r} cannot be a key",
            "use 1 to 100 letters, digits and _ . : / + -, without two hyphens in a row",
        )
    return f"<!-- sizeguard:{key} -->"


def room_after(marker: str, host: Host) -> int:
    return BODY_LIMITS[host] - len(marked(marker, "").encode())


def marked(marker: str, markdown: str) -> str:
    return f"{marker}\n\n{markdown}"
