"""Read files in bounded memory, compressed or not, and write them whole or not at all."""

import errno
import io
import mmap
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from sizeguard.errors import InputError, SizeguardError
from sizeguard.system.compression import decompressed

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from _typeshed import WriteableBuffer

PathLike = str | os.PathLike[str]
CHUNK = 1 << 20
_LARGEST_IN_MEMORY = 128 << 20


def shown(path: str | os.PathLike[str]) -> str:
    """A file name as valid text, whatever its bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def unreadable(path: Path, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{shown(path)} does not exist", "check that the build wrote it there")
    return InputError(f"{shown(path)} cannot be read: {error.strerror or error}")


def same_file(one: Path, other: Path) -> bool:
    """Through links of either kind, and also if neither exists yet."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return len({os.path.normcase(os.path.realpath(path)) for path in (one, other)}) == 1


def mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        return mapped_file(file)


def reader(data: memoryview) -> IO[bytes]:
    """As BytesIO, which would copy a mapped file into memory."""
    return io.BufferedReader(_View(data))


class _View(io.RawIOBase):
    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._data))[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        content = self._data[self._position : self._position + len(target)]
        target[: len(content)] = content
        self._position += len(content)
        return len(content)


def gather(head: bytes, stream: IO[bytes], size: int) -> memoryview:
    """Read a member of this size. A large one goes to a nameless file, never left behind."""
    if size > _LARGEST_IN_MEMORY:
        import shutil
        import tempfile

        with tempfile.TemporaryFile() as file:
            file.write(head)
            shutil.copyfileobj(stream, file, CHUNK)
            file.flush()
            return mapped_file(file)
    content, end = _memory(max(size, len(head))), len(head)
    content[:end] = head
    while count := cast("io.BufferedIOBase", stream).readinto(content[end : end + CHUNK]):
        end += count
    return content[:end]


def _memory(size: int) -> memoryview:
    """Page faults, one at a time, take half as long as inflating does."""
    if sys.platform != "linux" or size < CHUNK:
        return memoryview(bytearray(size))
    try:
        return memoryview(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
    except OSError as error:
        raise MemoryError from error


def is_mapped_file(data: memoryview) -> bool:
    """Its pages can be given back, and are then read again."""
    return isinstance(data.obj, mmap.mmap) and memoryview(data.obj).readonly


def windows(data: memoryview) -> Iterator[bytes]:
    """The bytes in turn. The pages of a large mapped file are given back, so few are in memory."""
    for start in range(0, len(data), CHUNK):
        yield bytes(data[start : start + CHUNK])
        if start // CHUNK % 32 == 31:
            release(data)


def release(data: memoryview) -> None:
    if is_mapped_file(data) and sys.platform != "win32":
        cast("mmap.mmap", data.obj).madvise(mmap.MADV_DONTNEED)


def mapped_file(file: IO[bytes]) -> memoryview:
    if not os.fstat(file.fileno()).st_size:
        return memoryview(b"")
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def is_stream(path: Path) -> bool:
    """A device or a pipe, or a name such as /dev/stdout, whatever the shell has put behind it."""
    return _descriptor(path) is not None or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


def _descriptor(path: Path) -> int | None:
    if sys.platform == "win32":
        return None
    if path.parent.as_posix() in ("/dev/fd", "/proc/self/fd") and path.name.isdecimal():
        return int(path.name)
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(path.as_posix())


def _opened_to_add(path: Path) -> IO[bytes]:
    """Opened anew, a redirected stdout would have a second position, and overwrite itself."""
    number = _descriptor(path)
    return path.open("ab") if number is None else open(number, "wb", closefd=False)


def write_atomically(path: Path, content: bytes) -> None:
    if is_stream(path):  # which cannot be replaced
        append(path, content)
        return
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[IO[bytes]]:
    """Replace the file in one step. It keeps any link that leads to it, and by default its mode."""
    try:
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if mode is not None or target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode if mode is None else mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SizeguardError(f"{path} cannot be written: {error.strerror or error}") from error


def scratch_folder() -> "TemporaryDirectory[str]":
    from tempfile import TemporaryDirectory

    try:
        return TemporaryDirectory(prefix="sizeguard-", ignore_cleanup_errors=True)
    except OSError as error:
        message = f"no temporary folder can be made: {error.strerror}"
        raise SizeguardError(message, "TMPDIR names another place for it") from error


def is_closed_pipe(error: OSError) -> bool:
    """Windows says EINVAL. It says that of an invalid name too, but such an error has the name."""
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def append(path: Path, content: bytes) -> None:
    try:
        with _opened_to_add(path) as file:
            file.write(content)
    except OSError as error:
        if is_closed_pipe(error) and not os.path.isfile(path):
            return  # a reader that stops early does not change the verdict
        raise SizeguardError(f"{path} cannot be written: {error.strerror}") from error


@contextmanager
def decompressing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, through a decompressor if it starts that way."""
    with path.open("rb") as raw, decompressed(raw) as stream:
        yield stream
