"""CRC-32, from ISA-L where that has a wheel: it is several times quicker than zlib."""

try:
    from isal.isal_zlib import crc32
except ImportError:
    from zlib import crc32

__all__ = ["crc32"]
