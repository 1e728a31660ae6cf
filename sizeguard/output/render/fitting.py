"""The comment as markdown, within a host's length limit."""

from collections.abc import Sequence

from sizeguard.budgets.checking.result import CheckResult
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.comment import Room, comment_view

# Details give way first, then artifacts, and failures last.
_ROOMS = (
    *(Room(100, 50, details) for details in (200, 100, 40, 10, 0)),
    *(Room(100, artifacts, 0) for artifacts in (20, 5)),
    *(Room(failures, 5, 0) for failures in (70, 50, 30, 20, 10, 3, 1)),
    Room(0, 0, 0),
)


def comment_markdown(results: Sequence[CheckResult], limit: int) -> str:
    """At most `limit` UTF-8 bytes. Only whole rows go, and the text says how many."""
    for room in _ROOMS:
        blocks = comment_view(results, room)
        if len((text := render_markdown(blocks)).encode()) <= limit:
            return text
    return render_markdown(blocks[:1])
