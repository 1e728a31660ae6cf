"""Find functions whose bytes are the same as an earlier one's."""

from collections import Counter
from collections.abc import Sequence

from sizeguard.attribute.parts import Span
from sizeguard.model import IdenticalCode

_SMALLEST = 8  # below this, alignment takes back what folding saves
UNNAMED = -1


def identical_code(
    data: memoryview, code: Sequence[Span], functions: Sequence[tuple[int, int, int]]
) -> IdenticalCode:
    """`functions` holds start, size and symbol row or UNNAMED, in address order."""
    shared_sizes = {
        size for size, count in Counter(size for _, size, _ in functions).items() if count > 1
    }
    seen: set[bytes] = set()
    rows, unnamed = [], []
    spans = iter(code)
    span_start = span_end = shift = 0
    for start, size, row in functions:
        if size < _SMALLEST or size not in shared_sizes:
            continue
        while start >= span_end and (span := next(spans, None)):
            span_start, span_end, shift = span.start, span.end, span.offset - span.start
        if span_start <= start < span_end:
            body = data[start + shift : start + shift + size].tobytes()
            if body not in seen:
                seen.add(body)
            elif row == UNNAMED:
                unnamed.append(size)
            else:
                rows.append(row)
    return IdenticalCode(rows, len(unnamed), sum(unnamed))
