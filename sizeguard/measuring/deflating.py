"""What each class of a binary, and each GPU architecture, takes once it is deflated.

Deflate looks back only 32 KiB. So a block that is compressed after the bytes before it costs what
it does in the whole file, and what would remain of a file is the sum of the blocks that stay.
"""

import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

from sizeguard.formats.layout import Layout
from sizeguard.measuring.gpu import find_gpu_code
from sizeguard.measuring.parts import Span, class_ranges
from sizeguard.snapshot.model import Binary, ByteClass, Deflated

_WINDOW = 32 << 10
_MOST_BLOCKS = 128  # of one class or architecture; of more, an even sample is compressed
_Range = tuple[int, int]


def deflated(binary: Binary, layout: Layout, data: memoryview, spans: Sequence[Span]) -> Deflated:
    classes: dict[ByteClass, list[_Range]] = defaultdict(list)
    for start, end, kind in class_ranges(layout, data):
        ranges = classes[kind]
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))
    archs: dict[str, list[_Range]] = defaultdict(list)
    for entry in find_gpu_code(binary, data, spans).entries if binary.gpu else ():
        archs[entry.arch].append((entry.start, entry.end))
    return Deflated(
        {kind: _deflated_size(data, ranges) for kind, ranges in classes.items()},
        {arch: _deflated_size(data, ranges) for arch, ranges in archs.items()},
    )


def _deflated_size(data: memoryview, ranges: Sequence[_Range]) -> int:
    blocks = [
        (at, min(at + _WINDOW, end)) for start, end in ranges for at in range(start, end, _WINDOW)
    ]
    if len(blocks) <= _MOST_BLOCKS:
        return sum(_block_size(data, *block) for block in blocks)
    ends = list(accumulate(end - start for start, end in blocks))
    step = ends[-1] / _MOST_BLOCKS
    sample = Counter(blocks[bisect_right(ends, (n + 0.5) * step)] for n in range(_MOST_BLOCKS))
    ratios = (
        n * _block_size(data, start, end) / (end - start) for (start, end), n in sample.items()
    )
    return round(step * sum(ratios))


def _block_size(data: memoryview, start: int, end: int) -> int:
    before = bytes(data[max(0, start - _WINDOW) : start])
    stream = zlib.compressobj(wbits=-zlib.MAX_WBITS, zdict=before)
    return min(end - start, len(stream.compress(data[start:end])) + len(stream.flush()))
