"""Get at bytes: mapped files, compressed streams, and archive members, in bounded memory."""

import mmap
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from sizeguard.errors import INTERRUPTED, ContentError, InputError, damaged
from sizeguard.formats.records import text
from sizeguard.formats.sniff import HEAD_SIZE

CHUNK = 1 << 20
_LARGEST_IN_MEMORY = 128 << 20


def shown(path: str | os.PathLike[str]) -> str:
    """A file name as valid text, whatever its bytes."""
    return text(os.fsencode(path))


def unreadable(path: Path, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{shown(path)} does not exist", "check that the build wrote it there")
    return InputError(f"{shown(path)} cannot be read: {error.strerror or error}")


def mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        return _map(file)


def gather(head: bytes, stream: IO[bytes]) -> memoryview:
    """Read a member to its end. A large one goes to a nameless file, never left behind."""
    content = bytearray(head)
    while chunk := stream.read(CHUNK):
        content += chunk
        if len(content) > _LARGEST_IN_MEMORY:
            import shutil
            import tempfile

            with tempfile.TemporaryFile() as file:
                file.write(content)
                content.clear()
                shutil.copyfileobj(stream, file, CHUNK)
                file.flush()
                return _map(file)
    return memoryview(content)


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


def decompressed_head(path: Path) -> bytes:
    with decompressing(path) as stream:
        return stream.read(HEAD_SIZE)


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


def _map(file: IO[bytes]) -> memoryview:
    if not os.fstat(file.fileno()).st_size:
        return memoryview(b"")
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
