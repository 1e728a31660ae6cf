"""Open saved snapshots, and refuse any whose figures do not add up."""

from collections import Counter
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from sizeguard.analysis.groups import unowned_bytes
from sizeguard.errors import damaged
from sizeguard.snapshot.documents import is_in_range, read_document
from sizeguard.snapshot.model import NO_UNIT, Binary, ByteClass, Snapshot
from sizeguard.system.files import shown

_LARGEST_COUNT = 2**96  # above any sum of 64-bit sizes, and still fit for a float


def read_snapshot(path: Path) -> Snapshot:
    snapshot = read_document(path, Snapshot, "snapshot")
    for artifact in snapshot.artifacts:
        # The symbols are many, and `inconsistency` holds their figures to the file's size.
        figures = replace(artifact, binaries=[replace(b, symbols=None) for b in artifact.binaries])
        if not is_in_range(to_builtins(replace(figures, measurements={})), _LARGEST_COUNT):
            raise damaged("a figure is out of range").about(shown(path))
        for binary in artifact.binaries:
            if fault := inconsistency(binary):
                raise damaged(f"in {binary.path}, {fault}").about(shown(path))
    return snapshot


def inconsistency(binary: Binary) -> str | None:
    by_class: Counter[ByteClass] = Counter()
    for part in binary.parts:
        by_class[part.kind] += part.size
    if binary.classes != {kind: by_class[kind] for kind in ByteClass}:
        return "the parts do not add up to the classes"
    if by_class.total() != binary.metrics.file_size:
        return "the classes do not add up to the file size"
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
    if min(unowned_bytes(binary, symbols).values()) < 0:
        return "the symbols own more bytes than there are"
    return None
