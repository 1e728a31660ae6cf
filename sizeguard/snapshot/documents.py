"""Write and read our JSON documents. Whatever is read is validated, as it may be anybody's."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from sizeguard.errors import ContentError, InputError, NewerSchemaError
from sizeguard.system.files import CHUNK, decompressing, shown, unreadable
from sizeguard.system.limits import Limit
from sizeguard.system.portable_paths import without_machine_paths

SCHEMA = 1
Document = TypeVar("Document")
_MESSAGES = ("errors", "warnings", "message", "hint", "base", "budget_file")  # fields


class _Envelope(msgspec.Struct):
    schema: int
    split: str | None = None  # set in the files of a store that only name other files


def to_json(document: msgspec.Struct) -> bytes:
    """Return UTF-8 JSON with one field to a line, and each list of plain values on one line."""
    return escape_log_commands(_laid_out(msgspec.json.encode(document), b"\n")) + b"\n"


def with_portable_messages(document: Document, given: Sequence[Path]) -> Document:
    """For a result that may leave this machine. `given` are the paths that it was made from."""

    def portable(value: Any) -> Any:
        if isinstance(value, str):
            return without_machine_paths(value, given)
        if isinstance(value, list):
            return list(map(portable, value))
        fields = [name for name in _MESSAGES if getattr(value, name, None)]
        return (
            replace(value, **{n: portable(getattr(value, n)) for n in fields}) if fields else value
        )

    changed: Document = portable(document)
    return changed


def escape_log_commands(encoded: bytes) -> bytes:
    """Return equal JSON without `##`, which starts a command if it is printed in a CI log."""
    return encoded.replace(b"##", b"#\\u0023")


def read_unpacked(path: Path) -> bytearray:
    content = bytearray()
    with decompressing(path) as stream:
        while chunk := stream.read(CHUNK):
            content += chunk
            Limit.SNAPSHOT_BYTES.enforce(len(content))
    return content


def read_document(path: Path, kind: type[Document], what: str) -> Document:
    try:
        return from_json(read_unpacked(path), kind, what)
    except ContentError as error:
        raise error.about(shown(path)) from error
    except OSError as error:
        raise unreadable(path, error) from error
    except MemoryError:
        raise InputError(f"{shown(path)} needs more memory than there is") from None


def from_json(content: bytes | bytearray, kind: type[Document], what: str) -> Document:
    """Raise ContentError unless `content` is a `what` of a schema that this version knows."""
    try:
        # PowerShell's `>` writes UTF-16.
        if (encoding := json.detect_encoding(content)) != "utf-8":
            content = content.decode(encoding).encode()
        envelope = msgspec.json.decode(content, type=_Envelope)
        if envelope.split == "snapshot":
            raise ContentError(
                "is only the index of a build in a store",
                "`sizeguard history export --format snapshot` writes the whole snapshot",
            )
        if (schema := envelope.schema) > SCHEMA:
            raise NewerSchemaError(
                f"is from a newer sizeguard: it has schema {schema}, and this one reads {SCHEMA}",
                "upgrade sizeguard",
            )
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        raise ContentError(f"is not a sizeguard {what}: {error}") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ContentError(f"is cut short or damaged: {error}") from error


def is_in_range(value: object, bound: int) -> bool:
    """JSON puts no bound on a number, but arithmetic with floats does."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return all(is_in_range(item, bound) for item in items)
    return not isinstance(value, int | float) or abs(value) < bound


_NESTED = re.compile(rb'\[\s*[{\[]|\{"')


def _laid_out(encoded: bytes, newline: bytes) -> bytes:
    """Indent objects down to the rows of their lists: rows stay whole, for grep and for diff."""
    if len(encoded) < 100 or not _NESTED.match(encoded):
        return encoded
    inner = newline + b" "
    if encoded.startswith(b"{"):
        fields = msgspec.json.decode(encoded, type=dict[str, msgspec.Raw])
        lines = [
            msgspec.json.encode(key) + b": " + _laid_out(bytes(value), inner)
            for key, value in fields.items()
        ]
    else:
        rows = map(bytes, msgspec.json.decode(encoded, type=list[msgspec.Raw]))
        lines = [_laid_out(row, inner) if b":[" in row or b":{" in row else row for row in rows]
    return encoded[:1] + inner + (b"," + inner).join(lines) + newline + encoded[-1:]
