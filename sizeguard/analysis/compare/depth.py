"""How much of a diff will be shown, so that the rest need not be worked out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Depth(NamedTuple):
    details: int  # so many of a binary's largest changes each get so many details
    # From the deltas of a binary's groups: how many of the first have their details shown.
    opened: Callable[[Sequence[int]], int] = len
    # How many changed binaries of each artifact are shown, or None for all. The others may have
    # only their figures and their status.
    binaries: int | None = None
    bucket_totals: bool = True
