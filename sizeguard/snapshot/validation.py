"""Open saved snapshots, and refuse any whose figures do not add up."""

from collections import Counter
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import astuple, replace

from sizeguard.errors import damaged
from sizeguard.snapshot.documents import is_in_range, read_document
from sizeguard.snapshot.model import (
    NO_UNIT,
    Artifact,
    Binary,
    ByteClass,
    Graph,
    Pieces,
    Snapshot,
    SourceLines,
    class_sizes,
)
from sizeguard.system.files import shown

LARGEST_COUNT = 2**96  # above any sum of 64-bit sizes, and still fit for a float
_WITH_PIECES = ("rodata", "data", "fingerprint", "literals")
_LARGEST_FILE = 2**53  # up to here, sums of floats are exact


def read_snapshot(path: Path) -> Snapshot:
    snapshot = read_document(path, Snapshot, "snapshot")
    for fault in filter(None, map(fault_of_artifact, snapshot.artifacts)):
        raise damaged(fault).about(shown(path))
    if not is_in_range([file.size for file in snapshot.passed_over], LARGEST_COUNT):
        raise damaged("a figure is out of range").about(shown(path))
    return snapshot


def fault_of_artifact(artifact: Artifact) -> str | None:
    # The symbols are many, and `inconsistency` holds their figures to the file's size.
    binaries = artifact.all_binaries
    nested = artifact.nested and replace(artifact.nested, binaries=[])
    bare = [
        replace(binary, symbols=None, pieces=None, graph=None, source_lines=None)
        for binary in binaries
    ]
    figures = replace(artifact, binaries=bare, nested=nested, measurements={})
    if not is_in_range(to_builtins(figures), LARGEST_COUNT):
        return "a figure is out of range"
    owned = (place for item in artifact.distributions or () for place in item.files)
    if max(owned, default=-1) >= len(artifact.members):
        return "a distribution has a file that does not exist"
    faults = (f"in {b.path}, {fault}" for b in binaries if (fault := inconsistency(b)))
    return next(faults, None)


def inconsistency(binary: Binary) -> str | None:
    if +Counter(binary.classes) != +Counter(class_sizes(binary.parts)):
        return "the parts do not add up to the classes"
    if sum(binary.classes.values()) != binary.metrics.file_size:
        return "the classes do not add up to the file size"
    if binary.metrics.file_size > _LARGEST_FILE:
        return "a figure is out of range"
    if gpu_fault := _fault_of_gpu_code(binary):
        return gpu_fault
    if graph_fault := binary.graph and _fault_of_graph(binary, binary.graph):
        return graph_fault
    if lines_fault := binary.source_lines and _fault_of_lines(binary, binary.source_lines):
        return lines_fault
    if sum(t.size * t.copies for t in binary.repeated_data) > binary.classes[ByteClass.RODATA]:
        return "the repeated data has more bytes than there are"
    if (found := binary.unoptimized) and (
        found.size > binary.classes[ByteClass.CODE]
        or found.size + found.overhead > binary.metrics.file_size
    ):
        return "the unoptimized code has more bytes than there are"
    symbols = binary.symbols
    if max(binary.identical_code.rows, default=-1) >= (len(symbols.name) if symbols else 0):
        return "the identical functions include a symbol that does not exist"
    labelled = (*binary.label_users, *binary.label_users.values())
    if max(labelled, default=-1) >= (len(symbols.name) if symbols else 0):
        return "a label or its user is a symbol that does not exist"
    if symbols is None:
        return "there are pieces but no symbols" if binary.pieces else None
    lengths = {name: len(getattr(symbols, name)) for name in symbols.__struct_fields__}
    optional = ("unit",) * (not binary.units) + _WITH_PIECES * (not binary.pieces)
    if any(n != len(symbols.name) * (name not in optional) for name, n in lengths.items()):
        return "the columns of the symbols differ in length"
    if not all(NO_UNIT <= unit < len(binary.units) for unit in symbols.unit):
        return "a symbol lies in a compile unit that does not exist"
    if len(binary.libraries) not in (0, len(binary.units)):
        return "the libraries and the compile units differ in number"
    places = zip(symbols.part, symbols.size, strict=True)
    if not all((0 if size else -1) <= part < len(binary.parts) for part, size in places):
        return "a symbol lies in a part that does not exist"
    if fault := binary.pieces and _fault_of_pieces(binary, binary.pieces, len(symbols.name)):
        return fault
    if _owns_too_much(binary):
        return "the symbols own more bytes than there are"
    return None


def _fault_of_gpu_code(binary: Binary) -> str | None:
    sizes = Counter({code.arch: code.size for code in binary.gpu or ()})
    if binary.metrics.gpu_size != (None if binary.gpu is None else sizes.total()):
        return "the GPU architectures do not add up to the GPU size"
    held = Counter[int]()
    for share in binary.gpu_shares:
        sizes[share.arch] -= share.size
        held[share.symbol] += share.size
    if binary.gpu_shares and any(sizes.values()):
        return "the shares of the GPU code do not add up to its architectures"
    own, kernels = binary.symbols.size if binary.symbols else [], binary.gpu_kernels
    if not all(n == -1 or (0 <= n < len(own) and size <= own[n]) for n, size in held.items()):
        return "GPU code lies in a symbol that cannot hold it"
    if kernels and any(len(column) != len(kernels.name) for column in kernels.sizes.values()):
        return "the columns of the GPU kernels differ in length"
    return None


def _fault_of_pieces(binary: Binary, pieces: Pieces, symbol_count: int) -> str | None:
    columns = astuple(replace(pieces, unit=pieces.unit or pieces.part))  # it may lack units
    if len(set(map(len, columns))) > 1:
        return "the columns of the pieces differ in length"
    if not all(NO_UNIT <= unit < len(binary.units) for unit in pieces.unit):
        return "a piece lies in a compile unit that does not exist"
    if max(pieces.part, default=-1) >= len(binary.parts):
        return "a piece lies in a part that does not exist"
    if not all(-1 <= index < len(binary.evidence) for index in pieces.evidence):
        return "a piece has evidence that does not exist"
    if not all(-1 <= blob.user < symbol_count + len(pieces.name) for blob in binary.blobs):
        return "large data has a user that does not exist"
    if sum((Counter(blob.classes) for blob in binary.blobs), Counter()) - Counter(binary.classes):
        return "large data has more bytes than there are"
    return None


def _fault_of_graph(binary: Binary, graph: Graph) -> str | None:
    if not binary.symbols or not binary.pieces:
        return "there is a graph of references but no symbols or pieces"
    items = len(binary.symbols.name) + len(binary.pieces.name)
    nodes = items + len(graph.data_sizes)
    columns = (graph.degrees, graph.slot_sizes, graph.link_sizes)
    lengths = {*map(len, columns), items + len(graph.data_users)}
    if lengths != {nodes} or sum(graph.degrees) != len(graph.targets):
        return "the columns of the graph of references differ in length"
    if {len(graph.addresses), len(graph.texts)} - {0, len(binary.pieces.name)}:
        return "the graph of references does not describe each piece"
    if max(graph.targets + graph.roots + graph.table, default=-1) >= nodes:
        return "a reference leads to something that does not exist"
    if not all(-1 <= user < items for user in graph.data_users):
        return "data has a user that does not exist"
    # Slots are estimated from tables that may overlap, so only their range is checked.
    largest = max(graph.slot_sizes + graph.link_sizes, default=0)
    if sum(graph.data_sizes) > _LARGEST_FILE or largest * nodes > 1 << 62:
        return "the graph of references has more bytes than there are"
    return None


def _fault_of_lines(binary: Binary, lines: SourceLines) -> str | None:
    if len({len(lines.file), len(lines.line), len(lines.symbol), len(lines.size)}) > 1:
        return "the columns of the source lines differ in length"
    if max(lines.file, default=-1) >= len(lines.files):
        return "a source line lies in a file that does not exist"
    left = dict(enumerate(binary.symbols.size if binary.symbols else ()))
    left[-1] = code = binary.classes[ByteClass.CODE]
    if not left.keys() >= set(lines.symbol):
        return "a source line lies in a symbol that does not exist"
    for symbol, size in zip(lines.symbol, lines.size, strict=True):
        left[symbol] -= size
    if sum(lines.size) > code or min(left.values()) < 0:
        return "the source lines have more code than there is"
    return None


def _owns_too_much(binary: Binary) -> bool:
    left = Counter(binary.classes)
    sizes = [0] * (len(binary.parts) + 1)  # the last one takes part -1
    for table in [columns for columns in (binary.symbols, binary.pieces) if columns]:
        left.subtract({kind: sum(column) for kind, column in table.overheads().items()})
        for index, size in zip(table.part, table.size, strict=True):
            sizes[index] += size
    for part, size in zip(binary.parts, sizes, strict=False):
        left[part.kind] -= size
    for share in binary.gpu_shares:
        left[share.kind] -= share.size * (share.symbol < 0)
    if not binary.pieces:
        unnamed = binary.unnamed_functions
        left.subtract({ByteClass.CODE: unnamed.size, ByteClass.UNWIND: unnamed.unwind})
    return min(left.values()) < 0
