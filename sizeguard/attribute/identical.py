"""Find functions whose bytes are the same as an earlier one's."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from sizeguard.attribute.owners import Ownership
from sizeguard.attribute.parts import Span
from sizeguard.model import IdenticalCode

_SMALLEST = 8  # below this, alignment takes back what folding saves
_SAMPLE = 32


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
    seen: set[bytes] = set()
    repeats = []
    for span in code:
        first, last = bisect_left(starts, span.start), bisect_left(starts, span.end)
        text, base = data[span.offset : span.offset + span.end - span.start], span.start
        # Most functions differ in their last bytes, which spares reading the rest.
        tails = [
            text[(start if end - start < _SAMPLE else end - _SAMPLE) - base : end - base].tobytes()
            for start, end in zip(starts[first:last], ends[first:last], strict=True)
        ]
        counts = Counter(tails)
        for index, tail in enumerate(tails, first):
            if counts[tail] > 1 and len(tail) >= _SMALLEST:
                body = text[starts[index] - base : ends[index] - base].tobytes()
                if body in seen:
                    repeats.append(index)
                seen.add(body)
    return repeats
