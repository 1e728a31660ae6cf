"""What a row of a report stands for, where its name is no symbol's or owner's."""

from collections.abc import Iterator

import numpy as np

from sizeguard.analysis.breakdown.dimensions import DIMENSIONS, Grouping
from sizeguard.analysis.breakdown.labels import remainder_name
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.components import versions_of
from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE
from sizeguard.analysis.why.result import Upkeep
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.snapshot.model import Binary, Blob, ByteClass

_MOST_CANDIDATES = 50
_REASONS = {
    ByteClass.CODE: "it lies between the functions that are known, mostly to align them",
    ByteClass.RODATA: "no function is seen to use these constants",
    ByteClass.DATA: "no function is seen to use this data",
    ByteClass.DYNAMIC_SYMBOLS: "the loader finds exports and imports by these tables",
    ByteClass.LINKAGE: "calls to other libraries go through these stubs and tables",
    ByteClass.RELOCATIONS: "the loader adjusts each stored pointer by these records",
    ByteClass.UNWIND: "exceptions and stack traces need these tables",
    ByteClass.STATIC_SYMBOLS: "the build is not stripped, and so has all its names",
    ByteClass.DEBUG: "the build has debug information, which stripping removes",
    ByteClass.RESOURCES: "the build added these resources or this signature",
    ByteClass.HEADERS: "the format needs these headers",
    ByteClass.PADDING: "the linker aligns sections and segments, and leaves these gaps",
}
_GPU = "the build asks for code for this GPU architecture"


def nodes_of_row(tracer: Tracer, row: str) -> list[int]:
    """Of the first grouping that has it. The name may be copied with its mark or its version."""
    binary, row = tracer.items.binary, row.removeprefix("~")
    row = {f"{name} {v}": name for name, v in versions_of(binary).items()}.get(row, row)
    blobs = [b for b in binary.blobs if f"{row} used by ".startswith(f"{b.title} used by ")]
    if blobs := [blob for blob in blobs if not blob.is_in_code]:
        return [node for blob in blobs for node in _nodes_of_data(tracer, blob)]
    key = "[unnamed functions]" if row == NOT_ATTRIBUTABLE else row
    for by in (by for by, dimension in DIMENSIONS.items() if dimension.label):
        if items := np.flatnonzero(Breakdown(binary, Grouping(by)).in_row(key)).tolist():
            return list(items)
    parts = [n for n, part in enumerate(binary.parts) if row in (part.section, part.kind)]
    inside: list[int] = np.flatnonzero(np.isin(tracer.items.parts, parts)).tolist()
    return inside or sorted(set(_holders_of_lines(binary, row)))


def _nodes_of_data(tracer: Tracer, blob: Blob) -> list[int]:
    """Of its user's data, the node that comes nearest to its size with all that it points at."""
    first, graph = tracer.items.count, tracer.graph
    used = [first + n for n, user in enumerate(graph.data_users) if user == blob.user]
    largest = sorted(used, key=lambda node: -tracer.sizes[node])[:_MOST_CANDIDATES]
    candidates = [*largest, *[blob.user] * (blob.user >= 0 and not tracer.is_code[blob.user])]
    sizes = {node: tracer.size_of(tracer.with_their_data({node})) for node in candidates}
    return sorted(sizes, key=lambda node: abs(sizes[node] - blob.size))[:1]


def _holders_of_lines(binary: Binary, row: str) -> Iterator[int]:
    if found := binary.source_lines:
        for file, line, symbol in zip(found.file, found.line, found.symbol, strict=True):
            if symbol >= 0 and row in (found.files[file], f"{found.files[file]}:{line}"):
                yield symbol


def upkeep_of(artifact: str, binary: Binary, row: str) -> Upkeep | None:
    """For a row whose bytes are there by the format or the build, and not for any function."""
    if binary.symbols is None:
        return None
    kinds = {part.section: part.kind for part in sorted(binary.parts, key=lambda p: p.size)}
    kinds |= {
        name: kind for kind in ByteClass for name in (kind, f"[{kind}]", remainder_name(kind))
    }
    for by in DIMENSIONS:
        breakdown = Breakdown(binary, Grouping(by))
        is_gpu = any(group.name == row for group in breakdown.gpu_rows)
        for group in (group for group in breakdown.rows() if group.name == row):
            kind = kinds.get(row, ByteClass.OTHER)
            reason = (
                _GPU if is_gpu else _REASONS.get(kind, "the format does not say what it is for")
            )
            place = {"artifact": artifact, "path": binary.path, "arch": binary.arch}
            return Upkeep(**place, size=group.size, reason=reason)
    return None
