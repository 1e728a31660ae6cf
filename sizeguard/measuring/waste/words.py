"""Search the members of a zip for words, which are in lower case and keep a leading full stop."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from string import ascii_letters, digits
from typing import IO, NamedTuple

from sizeguard.inputs.zips import zip_streams
from sizeguard.system.files import CHUNK

PYTHON = (".py", ".pyc")
_IN_WORDS = (ascii_letters + digits + "_.").encode()
_SPACED = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256)).lower()
_OVERLAP = 512
_UTF16 = (b"\xff\xfe", b"\xfe\xff")
_FILE_NAME = re.compile(rb"\.(?:(h|hh|hpp|hxx|cuh|inl)|a|lib)\b")
_BEFORE_NAME = re.compile(r"""[\s"'<>/\\=(,]""")


class Wanted(NamedTuple):
    words: Collection[str]
    # A match counts as the word that is its key.
    anywhere: dict[str, re.Pattern[bytes]]
    in_python: dict[str, re.Pattern[bytes]]


def stem_of(path: str) -> str:
    """`libz` for `lib/libz-1a2b.so.1`."""
    return re.split(r"[^a-z0-9_]", path.rpartition("/")[2].lower().lstrip("."))[0]


def search(path: Path, members: set[str], wanted: Wanted, *, is_text: bool) -> dict[str, set[str]]:
    """Of a text, also `x.h` for each header that it names, and `x.a` for each static library."""
    spellings = {(lead + word).encode(): word for word in wanted.words for lead in ("", ".", "_")}
    found: dict[str, set[str]] = {}
    for name, stream in zip_streams(path, members):
        words = found[name] = set()
        for chunk in chunks_of(stream, only_text=is_text and not name.endswith(PYTHON)):
            spaced = chunk.translate(_SPACED)
            split = spaced.replace(b".", b" .").split()
            words.update(map(spellings.__getitem__, spellings.keys() & split))
            for match in _FILE_NAME.finditer(spaced) if is_text else ():
                before = chunk[max(0, match.start() - _OVERLAP) : match.start()]
                file = _BEFORE_NAME.split(before.decode(errors="replace"))[-1]
                words.add(f"{stem_of(file)}.{'h' if match[1] else 'a'}")
            lower = chunk.lower()
            patterns = wanted.anywhere | (wanted.in_python if name.endswith(PYTHON) else {})
            words.update(key for key, pattern in patterns.items() if pattern.search(lower))
    return found


def chunks_of(stream: IO[bytes], only_text: bool = False) -> Iterator[bytes]:
    """They overlap, so that no word is lost between two."""
    chunk = stream.read(CHUNK)
    if only_text and b"\0" in chunk[:1024] and not chunk.startswith(_UTF16):
        return
    is_wide = chunk.startswith((b"MZ", *_UTF16))  # Windows takes the names of DLLs in UTF-16 too
    while True:
        yield from (chunk, chunk[::2], chunk[1::2]) if is_wide else (chunk,)
        if not (more := stream.read(CHUNK)):
            return
        chunk = chunk[-_OVERLAP:] + more
