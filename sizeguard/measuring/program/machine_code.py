"""Find the instructions that hold an address, by their bit patterns and with no disassembler.

On x86 a pattern can also turn up inside another instruction. The caller keeps only the candidates
whose targets make sense, which leaves very few of those.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pointers import unaligned
from sizeguard.formats.tables import Addressing, Column
from sizeguard.system.arrays import among

Bytes = NDArray[np.uint8]
BRANCH, CALL, OPERAND = range(3)
_FARTHEST_USE = 1024  # instructions from an `adrp` to one that uses its page
_IN_CACHE = 1 << 16  # bytes; several passes over so few take a third of the time
_LARGEST_FIELD = 15  # offsets up to this are so common in structures that they repeat by chance


class Candidates(NamedTuple):
    places: Column  # of the four bytes that hold the address, from the start of the code
    targets: Column  # NO_ADDRESS where a closer look found no such instruction
    kinds: NDArray[np.int8]


class Scanner(NamedTuple):
    scan: Callable[[Bytes, int, Addressing], Candidates]  # the code, its address
    mask: Callable[[Bytes, Column], None]  # blanks what the linker wrote at these places


def _immediates(by_size: dict[int, str]) -> NDArray[np.int8]:
    """For each opcode, the bytes that follow its address; -1 if it takes no memory operand."""
    table = np.full(256, -1, np.int8)
    for size, opcodes in by_size.items():
        table[list(bytes.fromhex(opcodes))] = size
    return table


_ONE_BYTE = _immediates(
    {
        0: "01 02 03 08 09 0a 0b 11 13 19 1b 20 21 22 23 29 2a 2b 31 32 33 38 39 3a 3b 63 84 85 86"
        " 87 88 89 8a 8b 8d d1 d3 d8 d9 db dc dd df f6 f7 fe ff",
        1: "6b 80 83 c0 c1 c6",
        4: "69 81 c7",
    }
)
_AFTER_0F = _immediates({1: "70 ba c2 c4 c5 c6"}).clip(0)
_ABSOLUTE = _immediates({0: "03 0b 23 2b 33 38 39 3a 3b 63 88 89 8a 8b 8d ff b6 b7 be bf 10 6f"})
# By the byte before a relative address.
_KINDS = np.where(np.arange(256) & 0xC7 == 5, OPERAND, BRANCH).astype(np.int8)
_KINDS[0xE8] = CALL


def _joined(found: list[tuple[Column, Column, NDArray[np.int8] | int]]) -> Candidates:
    places = np.concatenate([places for places, _, _ in found])
    order = np.argsort(places, kind="stable")
    kinds = np.concatenate([np.full(len(places), kind, np.int8) for places, _, kind in found])
    return Candidates(places[order], np.concatenate([t for _, t, _ in found])[order], kinds[order])


def _scan_x86(code: Bytes, address: int, addressing: Addressing, *, wide: bool) -> Candidates:
    fields = unaligned(code.data, "i4")
    before = code[: max(len(code) - 4, 0)]  # the byte before each possible field
    places = np.flatnonzero(_leads(before, wide))
    kinds = _KINDS.take(code.take(places))
    operands = np.flatnonzero(kinds == OPERAND)
    after = _bytes_after(code, places.take(operands))
    places += 1
    targets = places + (address + 4)
    targets += fields[places]
    targets[operands.compress(after > 0)] += after.compress(after > 0)
    targets[operands.compress(after < 0)] = NO_ADDRESS
    if not wide or addressing is Addressing.RELATIVE:
        return Candidates(places, targets, kinds)
    # An indexed table: `[base + index*scale + address]`, where the base may be left out.
    modrm = np.flatnonzero(before[:-1] & 0x47 == 4)
    indexed = (code[modrm] >= 0x80) | (code[modrm + 1] & 7 == 5)
    absolute = modrm[indexed & (_ABSOLUTE[code[modrm - 1]] == 0)] + 2
    if addressing is Addressing.FIXED:  # `mov register, address`
        absolute = np.append(absolute, np.flatnonzero(before & 0xF8 == 0xB8) + 1)
    return _joined(
        [(places, targets, kinds), (absolute, fields[absolute].astype(np.int64), OPERAND)]
    )


def _leads(code: Bytes, wide: bool) -> NDArray[np.bool_]:
    """Whether each byte can stand before a relative address."""
    leads = np.zeros(len(code), bool)
    for start in range(0, len(code), _IN_CACHE):
        # With the first byte of the next block, which may end a conditional jump.
        block, found = code[start : start + _IN_CACHE + 1], leads[start : start + _IN_CACHE + 1]
        found |= block | 1 == 0xE9  # call and jmp
        found[1:] |= (block[:-1] == 0x0F) & (block[1:] & 0xF0 == 0x80)  # conditional jumps
        if wide:
            found |= block & 0xC7 == 5
    return leads


def _bytes_after(code: Bytes, modrm: Column) -> NDArray[np.int8]:
    """The length of what follows a RIP-relative address, or -1 if this is no such operand."""
    opcode, second, third, fourth, fifth = (code.take(modrm - n, mode="clip") for n in range(1, 6))
    after = _ONE_BYTE.take(opcode)
    tests = np.flatnonzero(opcode | 1 == 0xF7)
    tests = tests[code[modrm[tests]] == 5]
    after[tests] = np.where(opcode[tests] == 0xF6, 1, 4)
    after[(after == 4) & (second == 0x66)] = 2
    # The opcode map: 1 after 0F, 2 after 0F 38, 3 after 0F 3A, or as a VEX or EVEX prefix says.
    maps = (fourth & 3) * ((fifth == 0x62) & (fourth & 0x0C == 0))
    np.copyto(maps, third & 3, where=(fourth == 0xC4) & (third & 0x1C == 0))
    np.copyto(maps, second >> 1 & 1 | 2, where=(third == 0x0F) & (second | 2 == 0x3A))
    maps[(second == 0x0F) | (third == 0xC5)] = 1
    rows = np.flatnonzero(maps > 0)
    after[rows] = np.where(maps[rows] == 1, _AFTER_0F[opcode[rows]], maps[rows] == 3)
    return after


def _scan_aarch64(code: Bytes, address: int, _addressing: Addressing) -> Candidates:
    words = code[: len(code) & ~3].view("<u4")

    def signed(rows: Column, low: int, bits: int) -> Column:
        return words[rows].astype(np.int64) << 64 - low - bits >> 64 - bits

    def relative(
        mask: int, value: int, low: int, bits: int, kind: int
    ) -> tuple[Column, Column, int]:
        rows = np.flatnonzero(words & mask == value)
        return 4 * rows, 4 * (rows + signed(rows, low, bits)) + address, kind

    def split_offset(rows: Column) -> Column:
        offsets: Column = signed(rows, 5, 19) << 2 | words[rows] >> 29 & 3
        return offsets

    adr = np.flatnonzero(words & 0x9F000000 == 0x10000000)
    pages, users = _page_users(words)
    used = words[users].astype(np.int64)
    scale = np.where(used & 0x04800000 == 0x04800000, 4, used >> 30) * (used >> 27 & 1)
    targets = (4 * pages + address & ~0xFFF) + (split_offset(pages) << 12)
    targets += (used >> 10 & 0xFFF) << scale
    return _joined(
        [
            relative(0xFC000000, 0x94000000, 0, 26, CALL),
            relative(0xFC000000, 0x14000000, 0, 26, BRANCH),
            relative(0x3B000000, 0x18000000, 5, 19, OPERAND),  # ldr of a literal
            (4 * adr, 4 * adr + split_offset(adr) + address, OPERAND),
            (4 * pages, targets, OPERAND),
            (4 * users, targets, OPERAND),
        ]
    )


def _page_users(words: NDArray[np.uint32]) -> tuple[Column, Column]:
    """Pair each `add`, load or store with the `adrp` that last wrote its base register."""
    is_memory = words & 0x0A000000 == 0x08000000
    # An epilogue reloads registers from the stack, but the code after it still has the old values.
    loads = (
        is_memory & (words & 0x00C00000 != 0) & (words & 0x04000000 == 0) & (words >> 5 & 31 != 31)
    )
    computes = (words & 0x1C000000 == 0x10000000) | (words & 0x0E000000 == 0x0A000000)
    writes = np.flatnonzero(loads | computes)
    writes = writes[np.argsort((words[writes] & 31).astype(np.uint8), kind="stable")]
    keys = (words[writes] & 31).astype(np.int64) << 32 | writes
    users = np.flatnonzero((words & 0xFFC00000 == 0x91000000) | (words & 0x3B000000 == 0x39000000))
    if not len(keys):
        return users[:0], users[:0]
    bases = (words[users] >> 5 & 31).astype(np.int64)
    pages = writes[np.searchsorted(keys, bases << 32 | users) - 1]
    paired = (words[pages] & 0x9F00001F == 0x90000000 | bases) & (pages < users)
    paired &= users - pages < _FARTHEST_USE
    # Another path may have overwritten the register. A use that repeats one of the last page that
    # was loaded into it, at the same offset, is taken to be of that page too.
    is_page = words[writes] & 0x9F000000 == 0x90000000
    if is_page.any():
        latest = writes[is_page][np.searchsorted(keys[is_page], bases << 32 | users) - 1]
        uses = latest << 27 | words[users] >> 5
        repeats = among(uses, uses[paired]) & (words[users] >> 10 & 0xFFF > _LARGEST_FIELD)
        repeats &= ~paired & (latest < users) & (users - latest < _FARTHEST_USE)
        pages, paired = np.where(repeats, latest, pages), paired | repeats
    return pages[paired], users[paired]


def blank_fields(code: Bytes, places: Column) -> None:
    unaligned(code.data, "u4")[places] = 0


def _mask_x86(code: Bytes, places: Column) -> None:
    """The linker turns a load of a hidden symbol's address (8B) into its computation (8D)."""
    blank_fields(code, places)
    opcodes = places[places >= 2] - 2
    code[opcodes[code[opcodes] == 0x8B]] = 0x8D


def _mask_aarch64(code: Bytes, places: Column) -> None:
    """The linker may also turn a load into an addition, so only the registers of those stay."""
    words = unaligned(code.data, "u4")
    found = words[places]
    kinds = [
        found & 0x7C000000 == 0x14000000,
        found & 0x1F000000 == 0x10000000,
        found & 0x3B000000 == 0x18000000,
    ]
    words[places] = found & np.select(kinds, [0xFC000000, 0x1F00001F, 0xFF00001F], 0x3FF)


_AARCH64 = Scanner(_scan_aarch64, _mask_aarch64)
_X86_64 = Scanner(partial(_scan_x86, wide=True), _mask_x86)
SCANNERS = {
    "x86_64": _X86_64,
    "x86_64h": _X86_64,
    "x86": Scanner(partial(_scan_x86, wide=False), _mask_x86),  # calls only
    "aarch64": _AARCH64,
    "arm64e": _AARCH64,
}
