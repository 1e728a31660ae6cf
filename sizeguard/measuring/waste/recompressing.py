"""What a zip would lose to libdeflate's best level, which is too slow to try on all of it.

The samples lie evenly in the compressed bytes. Each is held against what the zip's own stream
spends on it, so it does not matter which compressor wrote that.
"""

import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from math import fsum
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipInfo

import deflate

from sizeguard.inputs.zips import kept_open, packed_stream
from sizeguard.system.compression import DEFLATE_LEVEL

_SAMPLES = 32  # within 0.4 points of the real gain on seven wheels that lose 3.9 to 5.6%
_PIECE, _LARGEST_WHOLE = 24 << 10, 64 << 10  # of the stream
_WINDOW = 32 << 10
_LARGEST_SAMPLE = 1 << 20  # unpacked


def recompression_gain(path: Path) -> int:
    entries = [e for e in kept_open(path).infolist() if e.compress_type == ZIP_DEFLATED]
    if not (entries := [entry for entry in entries if entry.file_size]):
        return 0
    starts = [0, *accumulate(entry.compress_size for entry in entries)]
    step = starts[-1] / _SAMPLES
    chosen: dict[int, Counter[int]] = defaultdict(Counter)
    for place in (int((n + 0.5) * step) for n in range(_SAMPLES)):
        index = bisect_right(starts, place) - 1
        chosen[index][(place - starts[index]) // _piece_size(entries[index])] += 1
    shares: list[float] = []
    for index, pieces in chosen.items():
        with packed_stream(path, entries[index]) as stream:
            shares += _gains(stream, _piece_size(entries[index]), pieces)
    return max(0, round(step * fsum(shares)))


def _piece_size(entry: ZipInfo) -> int:
    return _LARGEST_WHOLE if entry.compress_size <= _LARGEST_WHOLE else _PIECE


def _gains(stream: IO[bytes], piece_size: int, pieces: Counter[int]) -> Iterator[float]:
    """The share that each piece loses, times how often it was drawn."""
    inflater, before = zlib.decompressobj(-zlib.MAX_WBITS), b""
    for number in range(max(pieces) + 1):
        packed = stream.read(piece_size)
        content = inflater.decompress(packed)  # at most 1,032 times as long
        if number in pieces and 0 < len(content) <= _LARGEST_SAMPLE:
            size = _size(before + content) - (_size(before) if before else 0)
            yield pieces[number] * max(-1, 1 - size / len(packed))
        if inflater.eof:
            return
        before = (before + content[-_WINDOW:])[-_WINDOW:]


def _size(content: bytes) -> int:
    return len(deflate.deflate_compress(content, DEFLATE_LEVEL))
