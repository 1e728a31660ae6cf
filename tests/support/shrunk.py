"""Wheels with a true RECORD, and checks of a shrunk one that share no code with sizeguard."""

import base64
import csv
import hashlib
import io
import struct
import zipfile
from pathlib import Path

INFO = "p-1.dist-info"
NAME = "p-1-py3-none-any.whl"


def row(name, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f'"{name}",sha256={digest},{len(content)}\n'


def recorded(members):
    """With the metadata of a wheel."""
    members = {
        **members,
        f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: p\nVersion: 1\n",
        f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = "".join(row(*member) for member in members.items() if not member[0].endswith("/"))
    return members | {f"{INFO}/RECORD": f"{rows}{INFO}/RECORD,,\n".encode()}


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {entry.filename: archive.read(entry) for entry in archive.infolist()}


def assert_valid_wheel(path):
    """RECORD is exact, and a reader that streams the zip sees what its directory says."""
    files = {name: content for name, content in contents(path).items() if name[-1] != "/"}
    (record,) = (name for name in files if name.endswith(".dist-info/RECORD"))
    expected = [row(name, files[name]) for name in files if name != record] + [f"{record},,"]
    rows = [
        cells for cells in csv.reader(io.StringIO(files[record].decode())) if cells[0][-1] != "/"
    ]
    assert sorted(rows) == sorted(csv.reader(expected))
    data, place = Path(path).read_bytes(), 0
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            magic, flags, *stated, name, extra = struct.unpack_from("<4s2xHH4x3I2H", data, place)
            assert (magic, flags & ~0x800, entry.comment) == (b"PK\3\4", 0, b"")
            assert stated == [entry.compress_type, entry.CRC, entry.compress_size, entry.file_size]
            assert entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            assert data[place + 30 :][:name].decode() == entry.orig_filename
            place += 30 + name + extra + entry.compress_size
    assert (data[place : place + 4], data[-22:-18]) == (b"PK\1\2", b"PK\5\6")
