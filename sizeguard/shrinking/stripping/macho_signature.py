"""An ad hoc code signature: hashes of the file's pages, with no certificate behind them.

It is a list of blobs by slot. Each code directory among them has a header, an identifier, hashes
of the other blobs (the special slots), and last the hashes of the pages. Only those last change.
"""

import hashlib
import struct
from collections.abc import Iterator

from sizeguard.shrinking.stripping.rewriting import Pieces, require
from sizeguard.system.files import windows

_EMBEDDED_SIGNATURE, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_DIRECTORY_SLOTS, _CMS_SLOT, _RESOURCES_SLOT = {0, *range(0x1000, 0x1005)}, 0x10000, 3
_SPECIAL_SLOTS = range(1, 12)
_BLOB_HEADER_SIZE = 8
_CS_ADHOC = 2
_HASHES = {(1, 20): "sha1", (2, 32): "sha256", (3, 20): "sha256", (4, 48): "sha384"}  # type, size
_PAGE_SHIFTS = range(12, 17)
_LENGTH_AT, _CODE_SLOTS_AT = 4, 28
_HEADER = struct.Struct(">9I2BxB4x")
# Fields that must be zero, by the version that brought them: scattered pages, a limit past 4 GiB,
# hashes from before encryption, and linkage.
_UNSUPPORTED = {0x20100: (44, 48), 0x20300: (56, 64), 0x20500: (92, 96), 0x20600: (96, 108)}
_DEVELOPER = "it is signed by a developer, and only they can sign it again"
_INVALID = "its code signature is not valid"
_UNKNOWN = "its code signature is of an unknown kind"


class _Directory:
    def __init__(self, blob: memoryview) -> None:
        require(len(blob) >= _HEADER.size, _INVALID)
        fields = _HEADER.unpack_from(blob)
        magic, _, version, flags, hashes_at, name_at, specials, pages, self.limit = fields[:9]
        hash_size, hash_type, page_shift = fields[9:]
        require(magic == _CODE_DIRECTORY, _INVALID)
        require(flags & _CS_ADHOC, _DEVELOPER)
        require((hash_type, hash_size) in _HASHES and page_shift in _PAGE_SHIFTS, _UNKNOWN)
        unsupported = (blob[a:b] for since, (a, b) in _UNSUPPORTED.items() if version >= since)
        require(version <= max(_UNSUPPORTED) and not any(map(any, unsupported)), _UNKNOWN)
        require(_HEADER.size <= name_at < hashes_at - specials * hash_size, _INVALID)
        require(hashes_at + pages * hash_size == len(blob), _INVALID)
        self._algorithm, self._specials = _HASHES[hash_type, hash_size], specials
        self._hash_size: int = hash_size
        self._page: int = 1 << page_shift
        self._head, self.hashes = blob[:hashes_at], blob[hashes_at:]

    def digest(self, content: bytes | memoryview) -> bytes:
        hashed = hashlib.new(self._algorithm, content, usedforsecurity=False)
        return hashed.digest()[: self._hash_size]

    def special(self, slot: int) -> bytes:
        if slot > self._specials:
            return b""
        return bytes(self._head[-slot * self._hash_size :][: self._hash_size])

    def hashes_of(self, pieces: Pieces) -> bytes:
        return b"".join(map(self.digest, _pages(pieces, self._page)))

    def size_for(self, limit: int) -> int:
        return len(self._head) + -(-limit // self._page) * self._hash_size

    def head_for(self, limit: int) -> bytes:
        head = bytearray(self._head)
        struct.pack_into(">I", head, _LENGTH_AT, self.size_for(limit))
        struct.pack_into(">II", head, _CODE_SLOTS_AT, -(-limit // self._page), limit)
        return bytes(head)


class Signature:
    """Raises UnsafeError unless it is ad hoc, and right for the bytes before it."""

    def __init__(self, data: memoryview, place: range) -> None:
        self._blobs = _blobs(data[place.start : place.stop])
        require(len(self._blobs.get(_CMS_SLOT, b"")) <= _BLOB_HEADER_SIZE, _DEVELOPER)
        require(self._blobs.keys() <= {*_DIRECTORY_SLOTS, *_SPECIAL_SLOTS, _CMS_SLOT}, _UNKNOWN)
        require(0 in self._blobs, _INVALID)
        self._directories = {
            slot: _Directory(blob) for slot, blob in self._blobs.items() if slot in _DIRECTORY_SLOTS
        }
        for directory in self._directories.values():
            # The bundle around this one may hold the hash of the code directory.
            require(not any(directory.special(_RESOURCES_SLOT)), "it is part of a signed bundle")
            for slot in self._blobs.keys() & _SPECIAL_SLOTS:
                require(directory.special(slot) == directory.digest(self._blobs[slot]), _INVALID)
            require(directory.limit == place.start, _INVALID)
            require(directory.hashes == directory.hashes_of([data[: place.start]]), _INVALID)

    @property
    def identity(self) -> dict[int, bytes]:
        """All that does not depend on the file's bytes."""
        return {
            slot: self._directories[slot].head_for(0) if slot in self._directories else bytes(blob)
            for slot, blob in self._blobs.items()
        }

    def size_for(self, limit: int) -> int:
        """Known ahead, since the load commands state it and are themselves hashed."""
        return 12 + sum(
            8 + (self._directories[slot].size_for(limit) if slot in self._directories else len(b))
            for slot, b in self._blobs.items()
        )

    def made_for(self, pieces: Pieces) -> bytes:
        limit = sum(map(len, pieces))
        index = struct.pack(">3I", _EMBEDDED_SIGNATURE, self.size_for(limit), len(self._blobs))
        body = b""
        for slot, blob in self._blobs.items():
            index += struct.pack(">II", slot, 12 + 8 * len(self._blobs) + len(body))
            if directory := self._directories.get(slot):
                body += directory.head_for(limit) + directory.hashes_of(pieces)
            else:
                body += blob
        return index + body


def _blobs(signature: memoryview) -> dict[int, memoryview]:
    require(len(signature) >= 12, _INVALID)
    magic, length, count = struct.unpack_from(">3I", signature)
    require(magic == _EMBEDDED_SIGNATURE and 12 + 8 * count <= length <= len(signature), _INVALID)
    blobs = {}
    for slot, offset in struct.iter_unpack(">II", signature[12 : 12 + 8 * count]):
        size = int.from_bytes(signature[offset + 4 : offset + 8])
        require(slot not in blobs and _BLOB_HEADER_SIZE <= size <= length - offset, _INVALID)
        blobs[slot] = signature[offset : offset + size]
    return blobs


def _pages(pieces: Pieces, size: int) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        for window in windows(memoryview(piece)):
            rest += window
            whole = len(rest) - len(rest) % size
            yield from (rest[start : start + size] for start in range(0, whole, size))
            rest = rest[whole:]
    if rest:
        yield rest
