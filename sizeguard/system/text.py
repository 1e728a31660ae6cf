"""Text files as editors and shells save them."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from sizeguard.errors import InputError

# What a byte that is not valid in the file's encoding becomes. It is written back as it was.
STRAY = re.compile("[\ud800-\udfff]")
NOT_UNICODE = "is not UTF-8 or UTF-16"
SAVE_AS_UTF8 = "save the file with the encoding UTF-8"
_DOS_END_OF_FILE = "\x1a"
_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")


def read_text(path: str | os.PathLike[str]) -> str:
    """Return the text with `\\n` line ends and no byte-order mark, or raise `InputError`.

    The caller refuses a `STRAY` where it matters.
    """
    return decode_text(read_bytes(path), path)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist", "check the path") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def decode_text(data: bytes, path: str | os.PathLike[str]) -> str:
    encoding, errors = _codec(data)
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not text: byte {error.start:,} is not valid {encoding}", "save it as UTF-8"
        ) from None
    if "\0" in text:
        raise InputError(f"{path} is not text: it holds zero bytes", "save it as UTF-8")
    text = text.lstrip("\ufeff").rstrip(_DOS_END_OF_FILE)
    # "\r\r\n" is what a second conversion to Windows line ends leaves.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def is_text(start: bytes) -> bool:
    return "\0" not in start.decode(json.detect_encoding(start), "replace")


def with_lines(data: bytes, lines: Mapping[int, str | None]) -> bytes:
    """Replace lines, counted from 0, or delete them with None. Every other byte stays.

    Added lines end as most do.
    """
    codec = _codec(data)
    raw = data.decode(*codec)
    start, end = len(raw) - len(raw.lstrip("\ufeff")), len(raw.rstrip(_DOS_END_OF_FILE))
    old, ends = _LINE_END.split(raw[start:end]), _LINE_END.findall(raw)
    newline = max(dict.fromkeys(ends), key=ends.count, default="\n")
    body = "".join(
        text.replace("\n", newline) + line_end
        for number, line_end in enumerate([*ends, ""])
        if (text := lines.get(number, old[number])) is not None
    )
    return (raw[:start] + body + raw[end:]).encode(*codec)


def _codec(data: bytes) -> tuple[str, str]:
    """An encoding and an error handler that give the same bytes back, with any mark."""
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # which would be written in this machine's byte order
        encoding += "-le" if data[0] == 0xFF else "-be"
    return encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"


def without_strays(text: str) -> str:
    return STRAY.sub("\ufffd", text)
