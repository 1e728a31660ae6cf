"""Text files as editors and shells save them."""

import codecs
import os
import re
from collections.abc import Mapping
from pathlib import Path

from sizeguard.errors import InputError

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Where the zero bytes fall when a file without a mark starts with a Latin character.
_ZERO_PATTERNS = (
    ((False, True, True, True), "utf-32-le"),
    ((True, True, True, False), "utf-32-be"),
    ((False, True), "utf-16-le"),
    ((True, False), "utf-16-be"),
)
_DOS_END_OF_FILE = "\x1a"
_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")


def read_text(path: str | os.PathLike[str]) -> str:
    """Return the text with `\\n` line ends and no byte-order mark, or raise `InputError`."""
    return decode_text(read_bytes(path), path)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist", "check the path") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def decode_text(data: bytes, path: str | os.PathLike[str]) -> str:
    encoding = detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not text: byte {error.start:,} is not valid {encoding}", "save it as UTF-8"
        ) from None
    if "\0" in text:
        raise InputError(f"{path} is not text: it holds zero bytes", "save it as UTF-8")
    text = text.lstrip("\ufeff").rstrip(_DOS_END_OF_FILE)
    # "\r\r\n" is what a second conversion to Windows line ends leaves.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def with_lines(data: bytes, lines: Mapping[int, str | None]) -> bytes:
    """Replace lines, counted from 0, or delete them with None. Every other byte stays.

    Added lines end as most do. Raises `UnicodeEncodeError` if the encoding lacks a character.
    """
    encoding = detect_encoding(data)
    raw = data.decode(encoding)
    start, end = len(raw) - len(raw.lstrip("\ufeff")), len(raw.rstrip(_DOS_END_OF_FILE))
    old, ends = _LINE_END.split(raw[start:end]), _LINE_END.findall(raw)
    newline = max(dict.fromkeys(ends), key=ends.count, default="\n")
    body = "".join(
        text.replace("\n", newline) + line_end
        for number, line_end in enumerate([*ends, ""])
        if (text := lines.get(number, old[number])) is not None
    )
    return (raw[:start] + body + raw[end:]).encode(encoding)


def detect_encoding(data: bytes) -> str:
    """Name a codec that decodes a byte-order mark as U+FEFF, so that a rewrite can keep it."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    zeros = tuple(byte == 0 for byte in data[:4])
    for pattern, encoding in _ZERO_PATTERNS:
        if zeros[: len(pattern)] == pattern:
            return encoding
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
