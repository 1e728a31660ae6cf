"""Where the bytes of a debug file lie: in a file, or in a member of a wheel or zip."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sizeguard.errors import ContentError
from sizeguard.system.files import gather, mapped, shown, unreadable
from sizeguard.system.workers import cached


class Location(NamedTuple):
    path: Path
    member: str = ""
    place: int = 0  # of the member in the zip's directory

    @property
    def name(self) -> str:
        return self.member.rpartition("/")[2] or self.path.name

    def described(self, folder: Path | None = None) -> str:
        file = shown(self.path.relative_to(folder) if folder else self.path)
        return f"{file} member {self.member}" if self.member else file

    def content(self) -> memoryview:
        if not self.member:
            return mapped(self.path)
        from sizeguard.inputs.zips import kept_open, read_entry

        # Symbols, units and lines are asked for in turn. Only the latest member stays unpacked.
        if self not in (latest := cached(_Latest)):
            latest.clear()
            with Location(self.path).reading():
                archive = kept_open(self.path)
                entry = archive.infolist()[self.place]
                latest[self] = read_entry(archive, entry, lambda s: gather(b"", s, entry.file_size))
        return latest[self]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Add the debug file's name to what goes wrong in reading it."""
        try:
            yield
        except ContentError as error:
            raise error.about(f"debug file {self.described()}") from error
        except OSError as error:
            raise unreadable(self.path, error) from error


class _Latest(dict[Location, memoryview]):
    def close(self) -> None:
        self.clear()
