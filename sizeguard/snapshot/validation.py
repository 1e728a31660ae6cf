"""Open saved snapshots, and refuse any whose figures do not add up."""

from collections import Counter
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from sizeguard.errors import damaged
from sizeguard.snapshot.documents import is_in_range, read_document
from sizeguard.snapshot.model import (
    NO_UNIT,
    Binary,
    ByteClass,
    Part,
    Snapshot,
    Symbols,
    class_sizes,
)
from sizeguard.system.files import shown

_LARGEST_COUNT = 2**96  # above any sum of 64-bit sizes, and still fit for a float
_LARGEST_FILE = 2**53  # up to here, sums of floats are exact


def read_snapshot(path: Path) -> Snapshot:
    snapshot = read_document(path, Snapshot, "snapshot")
    for artifact in snapshot.artifacts:
        # The symbols are many, and `inconsistency` holds their figures to the file's size.
        binaries = artifact.all_binaries
        nested = artifact.nested and replace(artifact.nested, binaries=[])
        bare = [replace(binary, symbols=None) for binary in binaries]
        figures = replace(artifact, binaries=bare, nested=nested)
        if not is_in_range(to_builtins(replace(figures, measurements={})), _LARGEST_COUNT):
            raise damaged("a figure is out of range").about(shown(path))
        for binary in binaries:
            if fault := inconsistency(binary):
                raise damaged(f"in {binary.path}, {fault}").about(shown(path))
    if not is_in_range([file.size for file in snapshot.passed_over], _LARGEST_COUNT):
        raise damaged("a figure is out of range").about(shown(path))
    return snapshot


def inconsistency(binary: Binary) -> str | None:
    if +Counter(binary.classes) != +Counter(class_sizes(binary.parts)):
        return "the parts do not add up to the classes"
    if sum(binary.classes.values()) != binary.metrics.file_size:
        return "the classes do not add up to the file size"
    if binary.metrics.file_size > _LARGEST_FILE:
        return "a figure is out of range"
    symbols = binary.symbols
    if max(binary.identical_code.rows, default=-1) >= (len(symbols.name) if symbols else 0):
        return "the identical functions include a symbol that does not exist"
    if symbols is None:
        return None
    lengths = dict.fromkeys(symbols.__struct_fields__, len(symbols.name))
    if not binary.units:
        lengths["unit"] = 0
    if any(len(getattr(symbols, name)) != length for name, length in lengths.items()):
        return "the columns of the symbols differ in length"
    if not all(NO_UNIT <= unit < len(binary.units) for unit in symbols.unit):
        return "a symbol lies in a compile unit that does not exist"
    places = zip(symbols.part, symbols.size, strict=True)
    if not all((0 if size else -1) <= part < len(binary.parts) for part, size in places):
        return "a symbol lies in a part that does not exist"
    if min(unowned_bytes(binary).values()) < 0:
        return "the symbols own more bytes than there are"
    return None


def owned_places(binary: Binary, symbols: Symbols) -> list[Part]:
    """Where the symbols' bytes lie, overhead included."""
    sizes = [0] * (len(binary.parts) + 1)  # the last one takes part -1
    for index, size in zip(symbols.part, symbols.size, strict=True):
        sizes[index] += size
    own = [replace(part, size=size) for part, size in zip(binary.parts, sizes, strict=False)]
    return own + [Part(f"[{kind}]", kind, sum(n)) for kind, n in symbols.overheads().items()]


def unowned_bytes(binary: Binary) -> dict[ByteClass, int]:
    """What is left of each class after the symbols and the unnamed functions."""
    left = Counter(binary.classes)
    for part in owned_places(binary, binary.symbols) if binary.symbols else ():
        left[part.kind] -= part.size
    left[ByteClass.CODE] -= binary.unnamed_functions.size
    left[ByteClass.UNWIND] -= binary.unnamed_functions.unwind
    return left
