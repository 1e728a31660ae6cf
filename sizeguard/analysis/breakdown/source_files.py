"""Code by the source file that its line table names. Nothing here imports numpy."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sizeguard.snapshot.model import ByteClass, Group

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.items import Selection
    from sizeguard.analysis.compare.result import Cause

NO_SOURCE_LINE = "[code without a source line]"


def is_code(row: "Group | Cause") -> bool:
    return row.named or row.name == NO_SOURCE_LINE


def by_source_file(selection: "Selection") -> list[Group]:
    """A row counts the functions that have its code. What is not code goes by its class."""
    sizes = Counter[str]()
    holders = set()
    for file, _, symbol, size in _chosen_lines(selection):
        sizes[file] += size
        holders.add((file, symbol))
    counts = Counter(file for file, symbol in holders if symbol >= 0)
    rest = Counter({NO_SOURCE_LINE: -sizes.total()})
    for part in selection.chosen_parts():
        rest[NO_SOURCE_LINE if part.kind is ByteClass.CODE else f"[{part.kind}]"] += part.size
    files = [Group(file, size, True, size, 0, counts[file]) for file, size in sizes.items()]
    return files + [Group(name, size, False, size, 0, 0) for name, size in rest.items()]


def lines_of(selection: "Selection", row: str, _size: int) -> Counter[str]:
    """Line 0 stands for code that the compiler could give no single line."""
    sizes = Counter[str]()
    for file, line, _, size in _chosen_lines(selection):
        if file == row:
            sizes[f"{file}:{line}" if line else f"{file}, no line"] += size
    return sizes


def _chosen_lines(selection: "Selection") -> Iterator[tuple[str, int, int, int]]:
    """The file, line, symbol and size of what the filter leaves."""
    if not (found := selection.items.binary.source_lines):
        return iter(())
    files = map(found.files.__getitem__, found.file)
    entries = zip(files, found.line, found.symbol, found.size, strict=True)
    if not selection.is_filtered:
        return entries
    chosen = set(selection.chosen.nonzero()[0].tolist())
    return (entry for entry in entries if entry[2] in chosen)
