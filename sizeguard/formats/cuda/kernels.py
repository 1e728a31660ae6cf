"""The kernels of one entry of a fat binary, with their sizes once it is unpacked."""

import re
import struct
from collections.abc import Iterator
from importlib import import_module

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.cuda.fatbin import Entry, Flag, Kind
from sizeguard.formats.records import extent, table_names, text
from sizeguard.system.compression import decompression_errors, zstd

_ELF64 = b"\x7fELF\x02\x01"
_SECTION_TABLE = struct.Struct("<40xQ12xH")  # e_shoff, e_shnum
_SECTION = struct.Struct("<4xI16xQQI20x")  # sh_type, sh_offset, sh_size, sh_link
_SYMBOL = struct.Struct("<IBBH8xQ")  # st_name, st_info, st_other, st_shndx, st_size
_SHT_SYMTAB, _STT_FUNC, _STO_CUDA_ENTRY = 2, 2, 0x10
_PTX_FUNCTION = re.compile(rb"\.(?:entry\s+([\w$]+)|func\s)")


def has_readable_kernels(entry: Entry) -> bool:
    return entry.kind in (Kind.PTX, Kind.CUBIN) and not entry.flags & Flag.SCRAMBLED


def unpacked_size(entry: Entry) -> int:
    is_packed = entry.flags & (Flag.LZ4 | Flag.ZSTD)
    return entry.unpacked_size if is_packed else len(entry.payload)


def read_kernels(content: memoryview, entry: Entry) -> Iterator[tuple[str, int]]:
    """By mangled name, from the unpacked payload. Raise ContentError for bad bytes."""
    return (_of_ptx if entry.kind == Kind.PTX else _of_cubin)(content[entry.part])


def unpacked(data: memoryview, entry: Entry) -> memoryview:
    packed = data[entry.payload.start : entry.payload.stop]
    if entry.flags & Flag.ZSTD:
        with decompression_errors():
            content = zstd().ZstdDecompressor().decompress(packed, entry.unpacked_size)
    elif entry.flags & Flag.LZ4:
        content = _from_lz4(packed, entry.unpacked_size)
    else:
        return packed
    if len(content) != entry.unpacked_size:
        raise damaged(f"it unpacks to {len(content):,} bytes, not {entry.unpacked_size:,}")
    return memoryview(content)


def _from_lz4(packed: memoryview, size: int) -> bytes:
    try:
        block = import_module("lz4.block")
    except ImportError:
        raise ContentError("is compressed with LZ4, and this Python lacks the module lz4") from None
    try:
        return bytes(block.decompress(packed, uncompressed_size=size))
    except block.LZ4BlockError as error:
        raise damaged("it cannot be decompressed with LZ4") from error


def _of_ptx(source: memoryview) -> Iterator[tuple[str, int]]:
    """A kernel's text runs to the next function."""
    name, start = None, 0
    for found in _PTX_FUNCTION.finditer(source):
        if name:
            yield text(name), found.start() - start
        name, start = found[1], found.start()
    if name:
        yield text(name), len(source) - start


def _of_cubin(cubin: memoryview) -> Iterator[tuple[str, int]]:
    """A library can hold thousands of these ELF files, so only the symbol table is decoded."""
    if cubin[: len(_ELF64)] != _ELF64:
        raise damaged("it is no 64-bit ELF file")
    offset, count = _SECTION_TABLE.unpack(extent(cubin, 0, _SECTION_TABLE.size, "its header"))
    if offset and not count:  # too many for the header, so the first section has their number
        count = _SECTION.unpack(extent(cubin, offset, _SECTION.size, "its section table"))[2]
    headers = extent(cubin, offset, count * _SECTION.size, "its section table")
    symtab = next((s for s in _SECTION.iter_unpack(headers) if s[0] == _SHT_SYMTAB), None)
    if symtab is None:
        return
    _, start, size, link = symtab
    if link >= count or size % _SYMBOL.size:
        raise damaged("its symbol table has an impossible header")
    kernels = [
        (name, length)
        for name, info, other, section, length in _SYMBOL.iter_unpack(
            extent(cubin, start, size, "its symbol table")
        )
        if info & 0xF == _STT_FUNC and other & _STO_CUDA_ENTRY and section
    ]
    if any(length > len(cubin) for _, length in kernels):
        raise damaged("a kernel is larger than its file")
    _, start, size, _ = _SECTION.unpack_from(headers, link * _SECTION.size)
    names, _ = table_names(extent(cubin, start, size, "its names"), [name for name, _ in kernels])
    yield from zip(names, (length for _, length in kernels), strict=True)
