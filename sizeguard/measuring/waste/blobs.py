"""Large strings and tables: how big each is with all that it points at, and how it begins."""

from collections import Counter

import numpy as np

from sizeguard.formats.pointers import unaligned
from sizeguard.formats.records import text
from sizeguard.formats.tables import Column
from sizeguard.measuring.passes.data import Users
from sizeguard.measuring.passes.golang import go_program
from sizeguard.measuring.program.program import Program, starts_with_text
from sizeguard.measuring.program.ranges import NOWHERE, sums_by
from sizeguard.measuring.program.table import Reason
from sizeguard.snapshot.model import Blob, ByteClass
from sizeguard.system.arrays import among, distinct

_SMALLEST, _MOST = 4096, 200
_MOST_READ = 1 << 20  # of one, to tell its kind
_MOST_MARKED = 4 << 20
_BYTES_PER_MARK, _STRINGS_PER_MARK = 512, 16
_SCRAMBLER = 0x5851F42D4C957F2D  # any large odd number would do
_BEGINNING, _FEWEST_STRINGS = 48, 8
_SMALLEST_IN_CODE = 16 << 10
_SAMPLE = 1 << 16  # bytes, to tell what they hold
_MAGICS = {
    b"\x89PNG": "PNG image",
    b"\xff\xd8\xff": "JPEG image",
    b"\x1f\x8b\x08": "gzip data",
    b"\x28\xb5\x2f\xfd": "Zstandard data",
    b"\xfd7zXZ": "xz data",
    b"PK\3\4": "zip archive",
    b"\x7fELF": "ELF file",
    b"asm\1": "WebAssembly module",
}


def large_data(program: Program, used: Users, relocations: Column, items: Column) -> list[Blob]:
    """`items` has each row's place among the stored symbols and pieces."""
    rows, image = np.arange(program.count), program.image
    is_variable = program.is_symbol & ~program.is_function
    heads = np.where(program.has(is_variable, used.users), used.users, used.heads)
    heads = np.where(heads == NOWHERE, rows, heads)
    heads[~(program.is_cut | is_variable)] = NOWHERE
    # Go's records of a function are no data of the program's.
    is_go_record = among(program.table.addresses, go_program(image).records)
    has_go_user = program.has(program.table.reasons == Reason.GO_TABLE, used.users)
    heads[has_go_user & program.has(is_go_record, heads)] = NOWHERE
    shares = {
        kind: sums_by(heads, program.sizes * image.is_of(program.parts, kind), program.count)
        for kind in (ByteClass.RODATA, ByteClass.DATA)
    }
    shares[ByteClass.RELOCATIONS] = sums_by(
        heads, relocations * (used.users != NOWHERE), program.count
    )
    totals = sum(shares.values(), start=rows * 0)
    large = np.flatnonzero(totals >= _SMALLEST)
    largest = large[np.argsort(-totals[large], kind="stable")[:_MOST]]
    is_largest = np.zeros(program.count, bool)
    is_largest[largest] = True
    sources, targets, addresses, _ = program.edges
    inside = np.flatnonzero(program.has(is_largest, heads).take(sources))
    inside = inside[program.has(program.is_cut, targets[inside])]
    inside = inside[starts_with_text(image.numbers_at(addresses[inside], 4))]
    holders, strings = heads[sources[inside]], addresses[inside]
    tables = holders.tolist()
    counts, firsts = Counter(tables), dict(zip(tables[::-1], range(len(tables))[::-1], strict=True))
    blobs = []
    for row in largest.tolist():
        whole = image.data[program.offsets[row] :][: program.sizes[row]]
        content = whole[:_MOST_READ].tobytes()
        kind, begins, count = "bytes", _in_hex(content), 1
        if counts[row] >= _FEWEST_STRINGS:
            first = strings[firsts[row] :][:1]
            length = np.minimum(program.sizes[program.rows_at(first)], _BEGINNING)
            kind, begins, count = "strings", image.strings_at(first, length)[0], counts[row]
        elif _is_text(content[:_SMALLEST].rstrip(b"\0")):
            kind, begins = "text", text(content[:_BEGINNING].partition(b"\0")[0])
        elif image.has_pointer(program.table.addresses[row] + _first_words(content)).any():
            kind, begins = "pointers", ""  # whose bytes change with every link
        classes = {kind: int(column[row]) for kind, column in shares.items() if column[row]}
        user = int(items[used.users[row]]) if used.users[row] != NOWHERE else NOWHERE
        marks: list[int] = []
        if program.is_cut[row] and image.compares and kind == "strings":
            marks = _marks(image.numbers_at(strings[holders == row], 8), _STRINGS_PER_MARK)
        elif program.is_cut[row] and image.compares and kind != "pointers":
            marks = _marks(unaligned(whole[:_MOST_MARKED], "i8"), _BYTES_PER_MARK)
        holds = _what_it_holds(content[:_SAMPLE]) if kind == "bytes" else ""
        blobs.append(Blob(kind, begins, count, classes, user, marks, holds))
        image.release_pages()
    return blobs + (_in_code(program, items) if image.compares else [])


def _in_code(program: Program, items: Column) -> list[Blob]:
    """Assembly keeps tables among its code, where they look like functions that cannot unwind."""
    is_large = (program.table.reasons == Reason.ENTRY) & (program.sizes >= _SMALLEST_IN_CODE)
    blobs = []
    for row in np.flatnonzero(is_large & (items != NOWHERE))[:_MOST].tolist():
        size = int(program.sizes[row])
        content = program.image.data[program.offsets[row] :][: min(size, _MOST_MARKED)]
        marks = _marks(unaligned(content, "i8"), _BYTES_PER_MARK)
        begins = _in_hex(content[:_MOST_READ].tobytes())
        blobs.append(Blob("bytes", begins, 1, {ByteClass.CODE: size}, int(items[row]), marks))
    return blobs


def _in_hex(content: bytes) -> str:
    return content.lstrip(b"\0")[: _BEGINNING // 3].hex(" ")


def _what_it_holds(content: bytes) -> str:
    """Numbers show in the last byte of each: an exponent near that of 1, or mostly zeros."""
    for magic, name in _MAGICS.items():
        if content.lstrip(b"\0").startswith(magic):
            return name
    values = np.frombuffer(content, np.uint8)
    counts = np.bincount(values, minlength=256)
    if counts[0] >= 0.95 * len(values):
        return "table of mostly zeros"
    for width, name in ((4, "floats"), (8, "doubles")):
        last = values[width - 1 :: width] & 0x7F
        is_exponent = (last >= 0x38) & (last <= 0x4B)
        if is_exponent.sum() > max(0.75 * len(last), 0.9 * (last > 0).sum()):
            return f"table of {name}"
    return "compressed or random data" if counts.max() < len(values) / 128 else "table of integers"


def _marks(words: Column, one_in: int) -> list[int]:
    sums = (words + 1) * _SCRAMBLER  # so that zeros, which every table has, are no mark
    kept = sums[sums.view(np.uint64) < (1 << 64) // one_in]
    marks: list[int] = distinct(kept >> 24 & 0xFFFFFFFF).tolist()
    return marks


def _first_words(content: bytes) -> Column:
    """Their offsets: from the start, and from the end of any empty entries that come first."""
    zeros = (len(content) - len(content.lstrip(b"\0"))) & ~3 if any(content) else 0
    return np.add.outer([0, zeros], np.arange(0, 64, 4)).ravel()


def _is_text(content: bytes) -> bool:
    controls = len(content) - len(
        content.translate(None, bytes(range(1, 9)) + bytes(range(14, 32)))
    )
    printable = len(content.translate(None, bytes(range(9)) + bytes(range(128, 256))))
    return len(content) >= 16 and content[0] > 0 and not controls and printable * 2 > len(content)
