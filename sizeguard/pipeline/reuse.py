"""Keep what a task unpacked for a later one, so that a failing check unpacks nothing twice."""

from collections.abc import Hashable, Iterator
from typing import IO

from sizeguard.inputs.members import Content
from sizeguard.system.files import is_mapped_file, mapped_file
from sizeguard.system.workers import cached

MOST_IN_MEMORY = 256 << 20  # for all workers together
_TIMES_MORE_ON_DISK = 16


def unpacked_once(key: Hashable, contents: Iterator[Content], room: int) -> Iterator[Content]:
    """With `room`, `contents` are kept, and the next call with this key leaves its own packed."""
    shelf = cached(_Shelf)
    return shelf.keep(key, contents, room) if room else shelf.take(key, contents)


class _Shelf:
    """The members that each task unpacked: in memory, and beyond `room` in a nameless file."""

    def __init__(self) -> None:
        self._in_memory = self._on_disk = 0
        self._file: IO[bytes] | None = None
        self._kept: dict[Hashable, list[tuple[Content, slice | None]]] = {}

    def keep(self, key: Hashable, contents: Iterator[Content], room: int) -> Iterator[Content]:
        """Pass them on. Unless there is room for all, none is kept."""
        kept: list[tuple[Content, slice | None]] | None = []
        for content in contents:
            if kept is not None:
                try:
                    kept.append(self._stored(content, room))
                except OSError:
                    kept, self._on_disk = None, room * _TIMES_MORE_ON_DISK
            yield content
        if kept is not None:
            self._kept[key] = kept

    def take(self, key: Hashable, contents: Iterator[Content]) -> Iterator[Content]:
        """What was kept, and else `contents`."""
        if (kept := self._kept.pop(key, None)) is None:
            yield from contents
            return
        file = mapped_file(self._file) if self._file else memoryview(b"")
        kept.reverse()
        while kept:  # each is freed once it has been measured
            content, place = kept.pop()
            yield content._replace(data=file[place]) if place else content

    def _stored(self, content: Content, room: int) -> tuple[Content, slice | None]:
        if (data := content.data) is None:
            return content, None
        if self._in_memory + len(data) <= room and not is_mapped_file(data):
            self._in_memory += len(data)
            return content, None
        if self._on_disk + len(data) > room * _TIMES_MORE_ON_DISK:
            raise OSError("there is no room left")
        self._on_disk += len(data)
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
