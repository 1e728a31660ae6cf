"""A comment's body: a hidden first line with its key, then as much markdown as the host takes."""

import re
from collections.abc import Sequence

from sizeguard.budgets.checking.result import CheckResult
from sizeguard.ci.destination import Host
from sizeguard.errors import SizeguardError
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.check.comment import Room, comment_view

# In UTF-8 bytes, because neither service says how it counts characters.
BODY_LIMITS: dict[Host, int] = {"github": 65_535, "gitlab": 999_999}
# Details are left out first, then artifacts, and failures last.
_ROOMS = (
    *(Room(100, 50, details) for details in (200, 100, 40, 10, 0)),
    *(Room(100, artifacts, 0) for artifacts in (20, 5)),
    *(Room(failures, 5, 0) for failures in (70, 50, 30, 20, 10, 3, 1)),
    Room(0, 0, 0),
)


def marker_for(key: str) -> str:
    # "--" may end an HTML comment.
    if not re.fullmatch(r"[A-Za-z0-9_.:/+-]{1,100}", key) or "--" in key:
        raise SizeguardError(
            f"{key!r} cannot be a key",
            "use 1 to 100 letters, digits and _ . : / + -, without two hyphens in a row",
        )
    return f"<!-- sizeguard:{key} -->"


def comment_markdown(results: Sequence[CheckResult], limit: int) -> str:
    """At most `limit` UTF-8 bytes. Only whole rows go, and the text says how many."""
    for room in _ROOMS:
        blocks = comment_view(results, room)
        if len((text := render_markdown(blocks)).encode()) <= limit:
            return text
    return render_markdown(blocks[:1])
