"""Find functions whose bytes are the same as an earlier one's."""

import mmap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from sizeguard.measuring.owners import Ownership
from sizeguard.measuring.parts import Span
from sizeguard.snapshot.model import IdenticalCode

_SMALLEST = 8  # below this, alignment takes back what folding saves
_SAMPLE, _BATCH = 32, 10_000


def identical_code(data: memoryview, code: Sequence[Span], ownership: Ownership) -> IdenticalCode:
    named = _repeats(data, code, ownership.edges[::2], ownership.edges[1::2])
    starts, ends = ownership.unnamed[::2], ownership.unnamed[1::2]
    unnamed = _repeats(data, code, starts, ends)
    return IdenticalCode(
        [ownership.owners[index] for index in named],
        len(unnamed),
        sum(ends[index] - starts[index] for index in unnamed),
    )


def _repeats(
    data: memoryview, code: Sequence[Span], starts: list[int], ends: list[int]
) -> list[int]:
    """Return indexes into the ranges, which are in address order."""
    seen: set[tuple[int, int]] = set()
    repeats = []
    for span in code:
        indexes = range(bisect_left(starts, span.start), bisect_left(starts, span.end))
        shift = span.offset - span.start
        # Most functions differ in their last bytes, which spares reading the rest.
        tails = [
            hash(data[max(starts[n], ends[n] - _SAMPLE) + shift : ends[n] + shift].tobytes())
            for batch in _batches(indexes, data)
            for n in batch
        ]
        counts = Counter(tails)
        alike = [n for n, tail in zip(indexes, tails, strict=True) if counts[tail] > 1]
        for batch in _batches(alike, data):
            for n in batch:
                body = data[starts[n] + shift : ends[n] + shift].tobytes()
                key = (len(body), hash(body))  # 64 bits, so that no body need be kept
                if key in seen and len(body) >= _SMALLEST:
                    repeats.append(n)
                seen.add(key)
    return repeats


def _batches(indexes: Sequence[int], data: memoryview) -> Iterator[Sequence[int]]:
    """Between batches a mapped file's pages go back, or all its code would count as our memory."""
    for start in range(0, len(indexes), _BATCH):
        if isinstance(data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            data.obj.madvise(mmap.MADV_DONTNEED)
        yield indexes[start : start + _BATCH]
