"""Members of a zip that are stored as they are, and what a change to or from that costs."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.pairing.members import Pair
from sizeguard.snapshot.model import Member
from sizeguard.system.wording import counted

COMPRESSION = "[compression]"
_COMPRESSIBLE = 0.9  # packers store what shrinks less, so such a file can go either way


def compression_deltas(pairs: Sequence[Pair[Member]]) -> dict[str, int]:
    """By new path: the download bytes that are due to a file being stored on only one side."""
    return dict(_deltas(pairs))


def _deltas(pairs: Sequence[Pair[Member]]) -> Iterator[tuple[str, int]]:
    for old, new in pairs:
        if not (old and new and old.size and old.compressed_size and new.compressed_size):
            continue
        deflated = min(old, new, key=lambda m: (m.compressed_size or 0) / max(m.size, 1))
        shrinks = (deflated.compressed_size or 0) < _COMPRESSIBLE * deflated.size
        if old.is_stored != new.is_stored and shrinks:
            yield new.path, new.compressed_size - new.size * old.compressed_size // old.size


def compression_cause(pairs: Sequence[Pair[Member]]) -> Cause | None:
    deltas = compression_deltas(pairs)
    if not (delta := sum(deltas.values())):
        return None
    size = sum(new.compressed_size or 0 for _, new in pairs if new and new.path in deltas)
    files = counted(sum(n * delta > 0 for n in deltas.values()), "file is", "files are")
    change = "stored instead of deflated" if delta > 0 else "deflated instead of stored"
    return Cause(
        name=COMPRESSION,
        old=size - delta,
        new=size,
        delta=delta,
        counts="file",
        note=f"{files} now {change}",
    )
