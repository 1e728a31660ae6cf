"""Deflate with libdeflate, in parts that join into one stream.

libdeflate takes its whole input at once, and marks its last block as the end. Parts keep memory
bounded and the cores busy, but that mark has to come off all but the last.
"""

import zlib

from deflate import deflate_compress

from sizeguard.errors import SizeguardError
from sizeguard.system.compression import DEFLATE_LEVEL

PART_SIZE = 16 << 20  # at most; each joint costs a few kilobytes, as no match reaches across it
_USUAL_LEVEL = 6
_RAW, _WINDOW = -zlib.MAX_WBITS, bytes(1 << zlib.MAX_WBITS)
_EMPTY_STORED_BLOCK = b"\0\0\xff\xff"  # after its three bits of header
_EMPTY_LAST_BLOCK = b"\3\0"


def deflated(content: bytes, *, is_last: bool = True) -> bytearray:
    stream = deflate_compress(content, DEFLATE_LEVEL)
    if not is_last:
        _reopen(stream)
    inflater = zlib.decompressobj(_RAW)
    unpacked = inflater.decompress(stream + _EMPTY_LAST_BLOCK * (not is_last))
    if unpacked != content or not inflater.eof or inflater.unused_data:
        raise SizeguardError("libdeflate wrote a stream that does not unpack to its input")
    return stream


def usual_size(content: bytes) -> int:
    """Near that of zlib's default level, in a quarter of its time."""
    return len(deflate_compress(content, _USUAL_LEVEL))


def _reopen(stream: bytearray) -> None:
    """Clear the last block's mark, and end on a whole byte, as a flush does."""
    start = 0
    while not stream[start // 8] >> start % 8 & 1:
        start = _end_of_block(stream, start)
    end = _end_of_block(stream, start)
    stream[start // 8] &= ~(1 << start % 8)
    stream[-1] &= (2 << (end - 1) % 8) - 1
    stream += bytes(-(-(end + 3) // 8) - len(stream)) + _EMPTY_STORED_BLOCK


def _end_of_block(stream: bytearray, start: int) -> int:
    """The bit after the block that starts at this bit.

    zlib says only in which byte a stream ends. So the block is given to it as a last one, and
    then the bits of that byte are flipped in turn. The highest that matters is the block's last.
    """
    first, bit = divmod(start, 8)
    # A block of 10 bits and some 9-bit literals goes before it, to give it its place in the byte.
    literals = (bit - 2) % 8
    lead = 0b010 | ((1 << 9 * literals) - 1) << 3
    width = 10 + 9 * literals
    head = (lead | (stream[first] >> bit | 1) << width).to_bytes(width // 8 + 1, "little")
    # What it unpacks to does not matter, so any bytes serve for those that it refers back to.
    inflater = zlib.decompressobj(_RAW, zdict=_WINDOW)
    inflater.decompress(head[:-1])
    stream = stream[first:]
    stream[0], place = head[-1], 0
    for step in (4096, 64, 1):  # up to the byte in which it ends
        while True:
            ahead = inflater.copy()
            ahead.decompress(stream[place : place + step])
            if ahead.eof:
                break
            inflater, place = ahead, place + step

    def outcome(byte: int) -> tuple[bytes, bool] | None:
        trial = inflater.copy()
        try:
            return trial.decompress(bytes([byte])), trial.eof
        except zlib.error:
            return None

    byte = stream[place]
    last = next(n for n in reversed(range(8)) if outcome(byte ^ 1 << n) != outcome(byte))
    return 8 * (first + place) + last + 1
