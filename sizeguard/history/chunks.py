"""Cut JSON into files of bounded size that are named by their content, and join it again."""

import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from sizeguard.system.limits import Limit

CHUNKS = "pieces"  # the stored names call a chunk a piece
CHUNK_BYTES = 8 << 20  # no file is larger; GitHub warns at 50 MiB and refuses over 100
# A larger field gets its own chunks, which builds share when only other fields differ.
_LARGE_FIELD = 64 << 10
_KEY = r"[a-z][a-z0-9_]{0,39}"

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
FieldPath = Annotated[str, Meta(pattern=rf"^{_KEY}(\.{_KEY}){{0,15}}\Z")]
# The chunks of an object ("binary"), and then of each field taken out ("binary.symbols.name").
Fields = Annotated[dict[FieldPath, list[Digest]], Meta(min_length=1)]


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def chunk_paths(field: str, digests: list[str]) -> list[str]:
    # Git looks for deltas among files whose last 16 characters are alike, so the digest is first.
    label = field.rpartition(".")[2]
    return [
        f"{CHUNKS}/{digest[:2]}/{digest[2:]}.sizeguard-piece.{label}.{number}"
        for number, digest in enumerate(digests)
    ]


def digest_in(path: str) -> str:
    return "".join(path.split("/")[1:]).partition(".")[0]


def cut(content: bytes, field: str, files: dict[str, bytes]) -> list[str]:
    """Add the chunks of `content` to `files`, and return their digests."""
    chunks = [content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES)]
    digests = [digest_of(chunk) for chunk in chunks]
    files.update(zip(chunk_paths(field, digests), chunks, strict=True))
    return digests


def cut_fields(value: msgspec.Struct, name: str, files: dict[str, bytes]) -> Fields:
    """Like `cut`, with each large field apart. It goes by size, and knows no field by name."""
    large: Fields = {}
    rest = _without_large(Raw(msgspec.json.encode(value)), name, large, files)
    return {name: cut(bytes(rest), name, files), **large}


def _without_large(value: Raw, field: str, large: Fields, files: dict[str, bytes]) -> Raw:
    if len(value) <= _LARGE_FIELD:
        return value
    inner = _fields_of(value) if memoryview(value)[0] == ord("{") else {}
    if not inner or not all(re.fullmatch(_KEY, key) for key in inner):
        large[field] = cut(bytes(value), field, files)
        return Raw(b"null")
    rest = {
        key: _without_large(item, f"{field}.{key}", large, files) for key, item in inner.items()
    }
    return Raw(msgspec.json.encode(rest))


def paths_of(fields: Fields) -> Iterator[str]:
    for field, digests in fields.items():
        yield from chunk_paths(field, digests)


def join(paths: list[str], files: Mapping[str, bytes]) -> bytes:
    Limit.SNAPSHOT_BYTES.enforce(sum(len(files[path]) for path in paths))
    return b"".join(files[path] for path in paths)


def join_fields(fields: Fields, files: Mapping[str, bytes], added: Mapping[str, object]) -> object:
    """The object, ready to be encoded. `added` sets further fields, as "metrics.file_size".

    Raises msgspec.DecodeError if the chunks are not what `fields` says.
    """
    (_, whole), *large = (
        (field.partition(".")[2], Raw(join(chunk_paths(field, digests), files)))
        for field, digests in fields.items()
    )
    joined: object = whole
    for field, value in (*large, *added.items()):
        joined = _with(joined, field.split("."), value)
    return joined


def _with(target: object, keys: list[str], value: object) -> object:
    if not keys:
        return value
    inner = target if isinstance(target, dict) else _fields_of(Raw(msgspec.json.encode(target)))
    return {**inner, keys[0]: _with(inner.get(keys[0]), keys[1:], value)}


def _fields_of(value: Raw) -> dict[str, Raw]:
    return msgspec.json.decode(value, type=dict[str, Raw])
