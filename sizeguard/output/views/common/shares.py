"""Which rows of a table of sizes are shown, folded or opened."""

from collections.abc import Sequence

from sizeguard.output.document import Bar, Toned
from sizeguard.system.wording import percent, short_size

USUAL_TOP = 10  # a user who asks for more rows also gets the small ones
PARTS_SHOWN = 4  # of an opened row
PART = Toned("  ↳ ", "dim")
_NOTICEABLE = 0.01
_DOMINANT = 0.4
_FEWEST = 3


def rows_shown(sizes: Sequence[int], top: int) -> int:
    """How many of these, the largest first, get a row. One row is never folded into "1 more"."""
    floor = _NOTICEABLE * sum(map(abs, sizes)) if top <= USUAL_TOP else 0
    count = min(top, max(_FEWEST, sum(abs(size) >= floor for size in sizes)))
    return len(sizes) if len(sizes) <= count + 1 else count


def dominates(size: int, total: int) -> bool:
    return abs(size) >= _DOMINANT * total > 0


def is_noticeable(size: int, total: int) -> bool:
    return abs(size) >= _NOTICEABLE * total


def cells(size: int, total: int, mark: str = "") -> tuple[str, str, Bar]:
    """The size, its share, and a bar of that."""
    return mark + short_size(size), percent(size, total), Bar(size / max(total, 1))


def more(count: int) -> Toned:
    return Toned(f"{count:,} more", "dim")
