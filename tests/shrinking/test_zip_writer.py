"""Zip64, which no small wheel reaches."""

import struct
import zipfile

from sizeguard.shrinking.zip_writer import Extent, Header, Packed, write_zip


def member(name, packed):
    return Header(zipfile.ZipInfo(name), name.encode(), 0, b"", b"", b""), packed


def test_more_members_than_the_old_end_record_counts(tmp_path):
    with (tmp_path / "a.zip").open("wb") as file:
        write_zip(file, (member(str(n), Packed(0, 0, 0, [])) for n in range(66_000)), b"")
    assert struct.unpack("<Q", (tmp_path / "a.zip").read_bytes()[-66:-58]) == (66_000,)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert (len(archive.namelist()), archive.read("65999")) == (66_000, b"")


def test_sizes_and_offsets_beyond_four_gigabytes(tmp_path):
    (tmp_path / "text").write_bytes(b"text")
    text = [Extent(tmp_path / "text", 0, 4)]
    large, small = Packed(8, 1, 6 << 30, text), Packed(0, zipfile.crc32(b"text"), 4, text)
    with (tmp_path / "a.zip").open("w+b") as file:
        file.seek(5 << 30)  # a hole, which takes no room
        write_zip(file, [member("large", large), member("small", small)], b"note")
        file.seek((5 << 30) + 18)
        local = struct.unpack("<2I4x5x2H2Q", file.read(37))
    assert local == (0xFFFFFFFF, 0xFFFFFFFF, 1, 16, 6 << 30, 4)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        entry = archive.getinfo("large")
        assert (entry.file_size, entry.compress_size, entry.header_offset) == (6 << 30, 4, 5 << 30)
        assert (archive.read("small"), archive.comment) == (b"text", b"note")
