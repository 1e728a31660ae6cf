"""A distribution's RECORD, which lists each of its files with a hash."""

import base64
import csv
import hashlib
import io
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sizeguard.errors import ContentError

RECORD = re.compile(r"([^/]+\.dist-info)/RECORD")
ANY_RECORD = re.compile(r"((?:[^/]+/)*)([^/]+\.dist-info/RECORD)")  # after its site's folder
_ALGORITHMS = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}
_REPACK = (
    "if it was changed on purpose, write RECORD again: `python -m zipfile -e WHEEL DIR`, and then "
    "`wheel pack DIR`"
)


class Hashed(NamedTuple):
    sha256: bytes
    size: int


class Record:
    """`path` is its own, in the zip or folder."""

    def __init__(self, path: str, content: bytes) -> None:
        self.content = content
        self._site, self.path = ANY_RECORD.split(path)[1:3]
        try:
            rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
        except (UnicodeError, csv.Error) as error:
            raise _wrong(f"{path} cannot be read ({error})") from error
        # Some tools list folders too, and some write Windows's separator.
        self._rows = {_slashed(row[0]): [*row, "", ""][1:3] for row in rows if row}

    def algorithm(self, path: str) -> str:
        name = self._rows.get(path, [""])[0].partition("=")[0]
        return name if name in _ALGORITHMS else "sha256"

    def require_listed(self, files: Collection[str]) -> None:
        if unlisted := set(files) - self._rows.keys() - {self.path}:
            raise _wrong(f"its RECORD does not list {min(unlisted)}")
        if missing := {path for path in self._rows if not path.endswith("/")} - set(files):
            raise _wrong(f"it lacks {min(missing)}, which its RECORD lists")

    def require_hash(self, path: str, digest: bytes) -> None:
        stated = self._rows[path][0].partition("=")[2].rstrip("=") if path != self.path else ""
        if stated not in ("", _encoded(digest), digest.hex()):
            raise _wrong(f"{path} does not have the hash that its RECORD states")

    def rewritten(self, files: Mapping[str, Hashed], dropped: Collection[str]) -> bytes:
        """With the rows of these files made right, in their old order."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\r\n" if b"\r\n" in self.content else "\n")
        for path, row in (self._rows | {self.path: ["", ""]}).items():
            if path in files and path != self.path:
                row = [f"sha256={_encoded(files[path].sha256)}", str(files[path].size)]
            if path not in dropped:
                writer.writerow([path, *row])
        return text.getvalue().encode()

    def updated(self, files: Mapping[str, Hashed], dropped: Collection[str]) -> bytes:
        """For an installed one, by paths from the top. It stays as it is if it lists none."""
        places = [(row, self._place(row)) for row in self._rows]
        changed = {row: files[place] for row, place in places if place in files}
        gone = {row for row, place in places if place in dropped}
        return self.rewritten(changed, gone) if changed or gone else self.content

    def _place(self, row: str) -> str:
        """`pip install --target` records a script as ../../bin/x, and then moves it to bin/x."""
        place = posixpath.normpath(self._site + row)
        return self._site + re.sub(r"^(\.\./)+", "", row) if place.startswith("../") else place


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _encoded(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


def _wrong(cause: str) -> ContentError:
    return ContentError(f"is damaged: {cause}", _REPACK)
