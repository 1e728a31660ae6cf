"""The rows of bytes that have no owner: their names, and the sections that they open into."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, UNKNOWN_LIBRARY
from sizeguard.snapshot.model import ByteClass

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.items import Items

UNNAMED_FUNCTIONS = "[unnamed functions]"
NO_COMPILE_UNIT = "[no compile unit]"
NO_SYMBOL = "[no symbol]"
_UNOWNED = {kind: f"[unnamed {kind}]" for kind in ("code", "rodata", "data")}


def remainder_name(kind: ByteClass) -> str:
    """The row of the bytes in this class that belong to no item."""
    return _UNOWNED.get(kind, f"[{kind}]")


OWNERLESS = {UNNAMED_FUNCTIONS, NO_COMPILE_UNIT, UNKNOWN_LIBRARY, NOT_ATTRIBUTABLE, NO_SYMBOL}
OWNERLESS.update(map(remainder_name, ByteClass))


def piece_row(kind: ByteClass) -> str:
    """The row of a piece in this class that has no owner."""
    return UNNAMED_FUNCTIONS if kind == ByteClass.CODE else _UNOWNED.get(kind, NO_SYMBOL)


def sections_of(items: "Items", labels: Sequence[str], row: str, size: int) -> Counter[str]:
    """Empty for a row with an owner, or if it is not known where the overhead of symbols lies."""
    binary, sizes = items.binary, Counter[str]()
    if row == UNNAMED_FUNCTIONS:
        inside = [label == row for label in labels]
        for part, own in zip(binary.parts, items.own_by_part(inside), strict=True):
            sizes[part.section] += own
        return sizes
    overheads = binary.part_overheads or [0] * len(binary.parts)
    for part, own, overhead in zip(binary.parts, items.own_by_part(), overheads, strict=False):
        if row == remainder_name(part.kind):
            sizes[part.section] += part.size - own - overhead
    is_filler = row == remainder_name(ByteClass.PADDING)
    return sizes if sizes.total() == size and not is_filler else Counter()
