import random
import zlib

import pytest
from support.paths import FIXTURE_BIN

from sizeguard.shrinking.deflating import deflated

CODE = (FIXTURE_BIN / "sample-mingw.dll").read_bytes()


def piece(rng):
    """Between them, these make stored, fixed and dynamic blocks, which end at any bit."""
    start = rng.randrange(len(CODE))
    noise = rng.randbytes(rng.randrange(1, rng.choice([9, 300, 9000])))
    return rng.choice(
        [noise, bytes(rng.randrange(1, 999)), CODE[start : start + rng.randrange(1, 4000)]]
    )


@pytest.mark.parametrize("seed", range(3))
def test_parts_join_into_one_stream(seed):
    rng = random.Random(seed)
    parts = [b"".join(piece(rng) for _ in range(rng.randrange(1, 7))) for _ in range(60)]
    parts.insert(30, rng.randbytes(70_000) + CODE * 3)  # several blocks
    streams = [deflated(part, is_last=False) for part in parts] + [deflated(b"end")]
    assert zlib.decompress(b"".join(streams), -15) == b"".join(parts) + b"end"
    # An empty stored block takes five bytes at most.
    assert all(len(s) <= len(deflated(p)) + 5 for s, p in zip(streams, parts, strict=False))
