"""Give each symbol the compile unit in which it starts."""

from bisect import bisect_right
from collections.abc import Iterable

from sizeguard.formats.tables import CompileUnits
from sizeguard.snapshot.model import NO_UNIT


def units_at(addresses: Iterable[int], units: CompileUnits) -> list[int]:
    """Units that share an inline function all list it. The first by name gets it."""
    edges: list[int] = []
    owners = [NO_UNIT]  # of the addresses before each edge, and after the last
    owned_up_to = 0
    for start, end, unit in sorted(units.ranges):
        if end > owned_up_to:
            edges += (max(start, owned_up_to), end)
            owners += (unit, NO_UNIT)
            owned_up_to = end
    return [owners[bisect_right(edges, address)] for address in addresses]
