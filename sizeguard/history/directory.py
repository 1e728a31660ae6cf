"""A store's files in a directory."""

import gzip
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sizeguard.errors import ContentError, InputError
from sizeguard.history.chunks import CHUNKS
from sizeguard.history.record import DETAILS
from sizeguard.snapshot.documents import read_unpacked
from sizeguard.system.files import shown, unreadable, write_atomically


class Directory:
    """`Branch` has the same methods. Paths are relative to the root, with forward slashes."""

    is_partial = False  # whether reading a file may mean fetching it

    def __init__(self, root: Path) -> None:
        if os.path.exists(root) and not os.path.isdir(root):
            raise InputError(
                f"{shown(root)} is not a directory", "a store is a directory or git:BRANCH"
            )
        self._root = root

    def name(self, path: str) -> str:
        return shown(self._file(path))

    def under(self, folders: Sequence[str]) -> list[str]:
        """The files in these folders, at any depth."""

        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise unreadable(Path(error.filename), error)

        return sorted(
            Path(parent, name).relative_to(self._root).as_posix()
            for folder in folders
            for parent, _, names in os.walk(self._root / folder, onerror=refuse)
            for name in names
        )

    def prefetch(self, paths: Sequence[str]) -> None:
        """The files are here already."""

    def read(self, paths: Sequence[str]) -> Iterator[bytes | ContentError | None]:
        """The content of each path; None if there is no such file."""
        for path in paths:
            try:
                yield bytes(read_unpacked(self._file(path)))
            except FileNotFoundError:
                yield None
            except OSError as error:
                yield ContentError(f"cannot be read: {error.strerror or error}")
            except ContentError as error:
                yield error

    def write(self, files: Mapping[str, bytes], message: str) -> bool:
        """No file appears in part, or before those that precede it. False if all were there."""
        kept = zip(files, self.read(list(files)), strict=True)
        changed = [path for path, content in kept if content != files[path]]
        for path in changed:
            content = files[path]
            packed = gzip.compress(content, 6, mtime=0) if _is_packed(path) else content
            write_atomically(self._file(path), packed)
        return bool(changed)

    def _file(self, path: str) -> Path:
        return self._root / (f"{path}.gz" if _is_packed(path) else path)


def _is_packed(path: str) -> bool:
    return path.startswith((f"{DETAILS}/", f"{CHUNKS}/"))
