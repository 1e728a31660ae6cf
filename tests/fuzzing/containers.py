"""Pack archives with the same bytes every time, and find the headers in them."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Mapping

from sizeguard.system.compression import zstd

COMPRESSORS: tuple[Callable[[bytes], bytes], ...] = (
    lambda data: gzip.compress(data, 1, mtime=0),
    lambda data: bz2.compress(data, 1),
    lambda data: lzma.compress(data, preset=0),
    lambda data: zstd().compress(data, 1),
)
_CHECKSUM = slice(148, 156)


def zipped(members: Mapping[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression, 1)
    return buffer.getvalue()


def tarred(members: Mapping[str, bytes], dialect: int = tarfile.PAX_FORMAT) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=dialect) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def archived(members: Mapping[str, bytes]) -> bytes:
    """In the format of `ar`, without an index."""
    entries = (
        b"%-48s%-10d`\n" % (name.encode(), len(data)) + data + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )
    return b"!<arch>\n" + b"".join(entries)


def conda(tar: bytes) -> bytes:
    info = zstd().compress(tarred({"info/index.json": b"{}"}))
    members = {"pkg-p-1-0.tar.zst": zstd().compress(tar), "info-p-1-0.tar.zst": info}
    return zipped({"metadata.json": b"{}", **members}, zipfile.ZIP_STORED)


def deb(tar: bytes) -> bytes:
    control = gzip.compress(tarred({"./control": b"Package: p\n"}), mtime=0)
    payload = lzma.compress(tar, preset=0)
    return archived({"debian-binary": b"2.0\n", "control.tar.gz": control, "data.tar.xz": payload})


def zip_headers(data: bytes) -> list[range]:
    starts = (match.start() for match in re.finditer(rb"PK(\x01\x02|\x03\x04|\x05\x06)", data))
    return [range(start, min(start + 64, len(data))) for start in starts]


def tar_headers(data: bytes) -> list[int]:
    return [at for at in range(0, len(data), 512) if data[at + 257 : at + 262] == b"ustar"]


def with_tar_checksums(data: bytes | bytearray, headers: list[int]) -> bytes:
    """Mend the checksums, without which no reader would act on a changed header."""
    mended = bytearray(data)
    for at in headers:
        if len(header := mended[at : at + 512]) == 512:
            header[_CHECKSUM] = b" " * 8
            header[_CHECKSUM] = b"%06o\0 " % sum(header)
            mended[at : at + 512] = header
    return bytes(mended)
