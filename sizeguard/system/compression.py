"""Read compressed files, and turn the decompressors' errors into ours."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from sizeguard.errors import INTERRUPTED, ContentError, damaged


@contextmanager
def decompressing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, through gzip, bzip2 or xz if it starts that way."""
    import bz2
    import gzip
    import lzma

    with path.open("rb") as raw, decompression_errors():
        opener = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}.get(
            raw.read(3)
        )
        raw.seek(0)
        yield cast(IO[bytes], opener(raw)) if opener else raw  # type: ignore[operator]


@contextmanager
def decompression_errors() -> Iterator[None]:
    import lzma

    try:
        yield
    except EOFError as error:
        raise ContentError(
            "is cut short: its compressed data has no end",
            INTERRUPTED,
        ) from error
    except (zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):  # from the disk, not from a decompressor
            raise
        raise damaged(f"it cannot be decompressed ({error})") from error
