"""What a binary's classes, GPU architectures and copies take once it is deflated.

Deflate looks back only 32 KiB. So a block that is compressed after the bytes before it costs what
it does in the whole file, and what would remain of a file is the sum of the blocks that stay.
"""

import zlib
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain
from math import fsum

from msgspec.structs import replace

from sizeguard.formats.layout import Layout
from sizeguard.measuring.parts import Span, ranges_of
from sizeguard.measuring.passes.gpu import find_gpu_code
from sizeguard.snapshot.model import Binary, ByteClass, Deflated

_WINDOW = 32 << 10
_MOST_BLOCKS = 128  # of one class or architecture; of more, an even sample is compressed
_FEWEST_COPIES = 0.002  # of the stripped file; fewer make no finding, and are not worth the time
_Range = tuple[int, int]


def deflated(binary: Binary, layout: Layout, data: memoryview, spans: Sequence[Span]) -> Deflated:
    classes: dict[ByteClass, list[_Range]] = defaultdict(list)
    for start, end, region in ranges_of(layout, data):
        ranges = classes[region.kind]
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))
    archs: dict[str, list[_Range]] = defaultdict(list)
    for entry in find_gpu_code(binary, data, spans).entries if binary.gpu else ():
        archs[entry.arch].append((entry.start, entry.end))
    return Deflated(
        {kind: _deflated_size(data, ranges) for kind, ranges in classes.items()},
        {arch: _deflated_size(data, ranges) for arch, ranges in archs.items()},
    )


def with_deflated_copies(
    binary: Binary, data: memoryview, code: Sequence[_Range], tables: Sequence[_Range]
) -> Binary:
    """A copy near its original takes next to nothing, so its class's average would not do."""
    if not binary.deflated:
        return binary
    least = _FEWEST_COPIES * (binary.metrics.stripped_size or len(data))
    identical, repeated = (
        _gain_without(data, ranges) if sum(end - start for start, end in ranges) > least else None
        for ranges in (code, tables)
    )
    sizes = replace(binary.deflated, identical_code=identical, repeated_data=repeated)
    return replace(binary, deflated=sizes)


def _deflated_size(data: memoryview, ranges: Sequence[_Range]) -> int:
    blocks = [
        (at, min(at + _WINDOW, end)) for start, end in ranges for at in range(start, end, _WINDOW)
    ]
    sizes = {(start, end): end - start for start, end in blocks}
    return _sampled_sum(sizes, lambda start, end: _block_size(data, start, end))


def _gain_without(data: memoryview, ranges: Sequence[_Range]) -> int:
    """Deflate each block that holds a part of the ranges, with and without that part."""
    removed: Counter[_Range] = Counter()
    for start, end in ranges:
        for at in range(start - start % _WINDOW, end, _WINDOW):
            removed[at, min(at + _WINDOW, len(data))] += min(end, at + _WINDOW) - max(start, at)
    edges = [0, *chain.from_iterable(sorted(ranges)), len(data)]
    starts, ends = edges[::2], edges[1::2]  # of what stays

    def staying_before(end: int, size: int) -> bytes:
        chunks = []
        for index in reversed(range(bisect_left(starts, end))):
            stop = min(ends[index], end)
            chunks.append(data[max(starts[index], stop - size) : stop])
            if (size := size - len(chunks[-1])) <= 0:
                break
        return b"".join(reversed(chunks))

    def gain(start: int, end: int) -> int:
        rest = staying_before(end, end - start - removed[start, end])
        return _block_size(data, start, end) - _size_after(staying_before(start, _WINDOW), rest)

    return max(0, _sampled_sum(dict(sorted(removed.items())), gain))


def _sampled_sum(weights: Mapping[_Range, int], size_of: Callable[[int, int], int]) -> int:
    """The sum over all blocks; of many, it is estimated from a sample that is even by weight."""
    blocks = list(weights)
    if len(blocks) <= _MOST_BLOCKS:
        return sum(size_of(*block) for block in blocks)
    ends = list(accumulate(weights.values()))
    step = ends[-1] / _MOST_BLOCKS
    sample = Counter(blocks[bisect_right(ends, (n + 0.5) * step)] for n in range(_MOST_BLOCKS))
    return round(step * fsum(n * size_of(*block) / weights[block] for block, n in sample.items()))


def _block_size(data: memoryview, start: int, end: int) -> int:
    return _size_after(bytes(data[max(0, start - _WINDOW) : start]), data[start:end])


def _size_after(before: bytes, block: bytes | memoryview) -> int:
    stream = zlib.compressobj(wbits=-zlib.MAX_WBITS, zdict=before)
    return min(len(block), len(stream.compress(block)) + len(stream.flush()))
