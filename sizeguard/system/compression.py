"""gzip, bzip2, xz and Zstandard streams, and CRC-32. Each library is imported when needed."""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import IO

from sizeguard.errors import INTERRUPTED, ContentError, damaged

DEFLATE_LEVEL = 11  # of libdeflate; 12 takes a quarter longer, and gains a hundredth of a percent
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# By module. A Zstandard stream may start with a skippable frame, as those of pzstd do.
_MAGICS = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "bz2": re.compile(rb"BZh"),
    "lzma": re.compile(rb"\xfd7zXZ\0"),
    _ZSTD: re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}
_LONGEST_MAGIC = 6
_LARGEST_WINDOW_LOG = 31 if sys.maxsize > 2**32 else 30  # as `zstd --long=31` writes


def is_compressed(head: bytes) -> bool:
    return any(magic.match(head) for magic in _MAGICS.values())


def quickest_crc32() -> Callable[..., int]:
    """ISA-L's where that has a wheel: it is several times quicker than zlib's."""
    try:
        from isal.isal_zlib import crc32
    except ImportError:
        return zlib.crc32
    return crc32


def zstd() -> ModuleType:
    try:
        return import_module(_ZSTD)
    except ImportError:
        raise ContentError(
            f"is compressed with Zstandard, and this Python lacks the module {_ZSTD}",
            "use a Python that has it",
        ) from None


@contextmanager
def decompressed(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    """Read from the start, through a decompressor if the stream starts that way."""
    raw.seek(0)
    head = raw.read(_LONGEST_MAGIC)
    raw.seek(0)
    name = next((name for name, magic in _MAGICS.items() if magic.match(head)), None)
    with decompression_errors():
        if name == _ZSTD:
            window = zstd().DecompressionParameter.window_log_max
            yield zstd().open(raw, options={window: _LARGEST_WINDOW_LOG})
        else:
            yield import_module(name).open(raw) if name else raw


@contextmanager
def decompression_errors() -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise ContentError("is cut short: its compressed data has no end", INTERRUPTED) from error
    except _library_errors() as error:
        if getattr(error, "errno", None):  # from the disk, not from a decompressor
            raise
        raise damaged(f"it cannot be decompressed ({error})") from error


def _library_errors() -> tuple[type[Exception], ...]:
    """A library that was never imported has raised nothing."""
    optional = (("lzma", "LZMAError"), (_ZSTD, "ZstdError"))
    loaded = [getattr(import_module(name), kind) for name, kind in optional if name in sys.modules]
    return (zlib.error, OSError, *loaded)
