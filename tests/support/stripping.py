"""Strip bytes, and change Mach-O files in the ways that Apple's tools do."""

import hashlib
import struct
import tempfile
from pathlib import Path

from sizeguard.inputs.sniff import sniff
from sizeguard.shrinking.stripping import strip
from support.loaders import assert_loads_alike, command_at, load_commands


def stripped(data):
    """The stripped bytes, or None if there is nothing to remove."""
    data = bytes(data)
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "stripped")
        return target.read_bytes() if strip(sniff(data), memoryview(data), target) else None


def rightly_stripped(data):
    """As `stripped`, for a file that has to shrink, load as before, and then stay as it is."""
    new = stripped(data)
    assert len(new) < len(data)
    assert_loads_alike(bytes(data), new)
    assert stripped(new) is None
    return new


def patched(data, at, layout, *values):
    changed = bytearray(data)
    struct.pack_into(layout, changed, at, *values)
    return bytes(changed)


def with_command(data, command):
    """One more load command, in the room after the last."""
    count, size = struct.unpack_from("<II", data, 16)
    end = sum(load_commands(data)[-1][1:])
    assert not any(data[end : end + len(command)])
    data = patched(data, 16, "<II", count + 1, size + len(command))
    return data[:end] + command + data[end + len(command) :]


def with_longer_linkedit(data, extra):
    """For a 64-bit file."""
    at = data.index(b"__LINKEDIT\0") + 32
    (start,) = struct.unpack_from("<Q", data, at)
    return patched(data + extra, at + 8, "<Q", len(data) + len(extra) - start)


def codesigned(data, *, flags=2, certificates=b"", resources=b""):
    """An unsigned file, signed as by `codesign -s -`: twice, with special slots and spare room."""

    def blob(magic, content):
        return struct.pack(">II", magic, 8 + len(content)) + content

    data = with_longer_linkedit(data, bytes(-len(data) % 16))
    limit, room = len(data), 18_000
    data = with_command(data, struct.pack("<4I", 0x1D, 16, limit, room))
    data = with_longer_linkedit(data, bytes(room))[:limit]
    special = {2: blob(0xFADE0C01, bytes(4)), 5: blob(0xFADE7171, b"<plist><dict/></plist>")}
    sealed = special | ({3: resources} if resources else {})

    def directory(kind, digest):
        size, name = digest().digest_size, b"org.example.sample\0"
        slots = (
            digest(sealed[n]).digest() if n in sealed else bytes(size) for n in range(5, 0, -1)
        )
        pages = [digest(data[at : at + 4096]).digest() for at in range(0, limit, 4096)]
        fields = 0x20400, flags, 88 + len(name) + 5 * size, 88, 5, len(pages), limit, size, kind, 12
        header = struct.pack(">7I2BxB32xQ8x", *fields, 4096)
        return blob(0xFADE0C02, b"".join([header, name, *slots, *pages]))

    blobs = {0: directory(1, hashlib.sha1), **special, 0x1000: directory(2, hashlib.sha256)}
    blobs[0x10000] = blob(0xFADE0B01, certificates)
    index, body = struct.pack(">I", len(blobs)), b""
    for slot, content in blobs.items():
        index += struct.pack(">II", slot, 12 + 8 * len(blobs) + len(body))
        body += content
    return data + blob(0xFADE0CC0, index + body).ljust(room, b"\0")


def with_symbol(data, row, **fields):
    """Change a row of a 64-bit file's symbol table."""
    (table,) = struct.unpack_from("<8xI", data, command_at(data, 0x2))
    places = {"type": (4, "B"), "desc": (6, "<H"), "value": (8, "<Q")}
    for name, value in fields.items():
        data = patched(data, table + 16 * row + places[name][0], places[name][1], value)
    return data
