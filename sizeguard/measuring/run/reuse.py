"""What a call keeps from one task for a later one: unpacked members, and measured twins."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import IO

from msgspec.structs import replace

from sizeguard.inputs.members import Content
from sizeguard.measuring.binary import Options, measure_images
from sizeguard.snapshot.model import Binary
from sizeguard.system.files import is_mapped_file, mapped_file
from sizeguard.system.workers import cached

MOST_IN_MEMORY = 256 << 20  # for all workers together
_TIMES_MORE_ON_DISK = 16


class _Kept:
    def __init__(self) -> None:
        self.shelf: _Shelf | None = None
        self.measured: dict[Hashable, tuple[Options, list[Binary]]] = {}

    def close(self) -> None:
        if self.shelf:
            self.shelf.close()


def unpacked_once(
    key: Hashable, unpack: Callable[[], Iterable[Content]], room: int
) -> Iterable[Content]:
    """What `unpack` gives. With `room`, it is kept for the next call with this key."""
    kept = cached(_Kept)
    if room:
        kept.shelf = kept.shelf or _Shelf(room)
        return kept.shelf.keep(key, unpack())
    return kept.shelf.take(key, unpack) if kept.shelf else unpack()


def measured_or_reused(
    data: memoryview, path: str, compressed_size: int | None, options: Options
) -> list[Binary]:
    """As `measure_images`. Of the path, only the name up to its first dot can decide an owner."""
    from hashlib import sha256

    key = sha256(data).digest(), path.rpartition("/")[2].partition(".")[0]
    measured = cached(_Kept).measured
    if key not in measured or measured[key][0] != options:
        measured[key] = options, measure_images(data, path, compressed_size, options)
    return [
        replace(b, path=path, metrics=replace(b.metrics, compressed_size=compressed_size))
        for b in measured[key][1]
    ]


class _Shelf:
    """The members that each task unpacked: in memory, and beyond `room` in a nameless file."""

    def __init__(self, room: int) -> None:
        self._memory, self._disk = room, room * _TIMES_MORE_ON_DISK
        self._file: IO[bytes] | None = None
        self._kept: dict[Hashable, list[tuple[Content, slice | None]]] = {}

    def keep(self, key: Hashable, contents: Iterable[Content]) -> Iterator[Content]:
        """Pass them on. Unless there is room for all, none is kept."""
        kept: list[tuple[Content, slice | None]] | None = []
        for content in contents:
            if kept is not None:
                try:
                    kept.append(self._stored(content))
                except OSError:
                    kept, self._disk = None, 0
            yield content
        if kept is not None:
            self._kept[key] = kept

    def take(self, key: Hashable, unpack: Callable[[], Iterable[Content]]) -> Iterator[Content]:
        """What was kept, and else what `unpack` gives."""
        if (kept := self._kept.pop(key, None)) is None:
            yield from unpack()
            return
        file = mapped_file(self._file) if self._file else memoryview(b"")
        kept.reverse()
        while kept:  # each is freed once it has been measured
            content, place = kept.pop()
            yield content._replace(data=file[place]) if place else content

    def _stored(self, content: Content) -> tuple[Content, slice | None]:
        if (data := content.data) is None:
            return content, None
        if len(data) <= self._memory and not is_mapped_file(data):
            self._memory -= len(data)
            return content, None
        if len(data) > self._disk:
            raise OSError("there is no room left")
        self._disk -= len(data)
        if is_mapped_file(data):
            return content, None
        import tempfile

        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        start = self._file.tell()
        if self._file.write(data) != len(data):
            raise OSError("the disk is full")
        return content._replace(data=None), slice(start, start + len(data))

    def close(self) -> None:
        if self._file:
            self._file.close()
