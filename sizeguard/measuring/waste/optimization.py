"""Tell code that was compiled without optimization, from how its functions begin.

This misses -Og, and code in which most functions take no arguments.

Such a function stores its arguments on the stack before it does anything else. An optimized one
keeps them in registers, with or without a frame pointer, unless it needs an argument's address or
runs out of registers. So one function proves nothing, and a run of neighbours is judged together.
"""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column
from sizeguard.measuring.program.program import Program
from sizeguard.snapshot.model import ByteClass, UnoptimizedCode
from sizeguard.system.arrays import distinct

_SMALLEST = 16  # below this lie thunks, which look the same at every level
_RUN, _FEWEST, _MOST_RUNS = 16, 8, 32  # functions sampled in a run, and in a binary
_HEAD = 64  # bytes
_OVERHEAD = (ByteClass.UNWIND, ByteClass.RELOCATIONS, ByteClass.DYNAMIC_SYMBOLS)

_SLOT = rb"(?:%s.|%s....|%s\x24|%s\x24.|%s\x24....)"  # [rbp + n] or [rsp + n]
_MODES = (0x45, 0x85, 0x04, 0x44, 0x84)


def _slot(*registers: int) -> bytes:
    """The operand bytes of an instruction between one of these registers and the stack."""
    return _SLOT % tuple(
        b"[%s]" % re.escape(bytes(mode | register << 3 for register in registers))
        for mode in _MODES
    )


_STORE = (
    rb"(?:\x66?[\x40\x48]?[\x88\x89]%s" % _slot(0, 1, 2, 6, 7)  # rax, rcx, rdx, rsi or rdi
    + rb"|\x66?[\x44\x4c][\x88\x89]%s" % _slot(0, 1)  # r8 or r9
    + rb"|[\xf2\xf3]\x0f\x11%s)" % _slot(0, 1, 2, 3)  # a float
)
_RESERVE = rb"(?:\x48\x83\xec.|\x48\x81\xec....|\x48\x83\xc4\x80|\x50)"  # sub rsp, or push rax
_X86_64 = re.compile(
    rb"(?:\xf3\x0f\x1e\xfa)?"  # endbr64
    rb"(?:\x55(?:\x48\x89\xe5)?(?:\x53|\x41\x54){0,2})?"  # a frame, and the few that GCC saves
    + _RESERVE
    + rb"?(?:\x48\x8d(?:\x6c\x24.|\xac\x24....))?"  # lea rbp, on Windows
    rb"(?:\x64\x48\x8b\x04\x25\x28\0\0\0\x48\x89\x45\xf8)?"  # the stack protector's canary
    rb"(?:\x66?[\x40\x44\x48\x4c]?[\x88\x89][\xc0\xc8\xd0\xf0\xf8])?"  # an argument to rax
     + _STORE,
    re.DOTALL,
)
# Windows gives each function a home for its arguments. Optimized code uses it too, and then goes on
# to save registers; unoptimized code loads from it again.
_HOMED = re.compile(_STORE + rb"{1,4}" + _RESERVE + rb"?\x48?\x8b" + _slot(0, 1, 2), re.DOTALL)
_FUNCLET = b"\x48\x89\x54\x24\x10"  # how an exception handler begins on Windows, at every level

# Masks and values.
_AARCH64_SETUP = (
    (0xFFFFF01F, 0xD503201F),  # a hint: bti, paciasp
    (0xFF8003FF, 0xD10003FF),  # sub sp, sp
    (0xFF8003FF, 0x910003FD),  # add x29, sp
    (0xFE407FFF, 0xA8007BFD),  # stp x29, x30
    (0xFE407FFF, 0xA8006FFC),  # stp x28, x27, which clang saves in a large frame
    (0xFEC003FF, 0xF80003FE),  # str x30
    (0xFEC003FF, 0xF80003FD),  # str x29
    (0xFEC003FF, 0xF80003F3),  # str x19
    (0x7FF8FFFF, 0x2A0003E8),  # mov x8, an argument
    (0x9F00001F, 0x90000008),  # adrp x8
)
_AARCH64_LOADS = ((0xFFC003FF, 0xF9400108), (0xFF00001F, 0x58000008))  # ldr x8, by x8 or by pc


def _spills_x86_64(heads: NDArray[np.uint8]) -> NDArray[np.bool_]:
    code = heads.tobytes()

    def spills(at: int) -> bool:
        if code[at] in (0x55, 0x50, 0xF3) or code[at + 1] in (0x81, 0x83):
            return bool(_X86_64.match(code, at, at + _HEAD))
        # With no frame, a store below the stack pointer is a leaf's; one above it is to the home.
        is_leaf = code.find(b"\x24", at + 2, at + 5) > 0 and code[code.find(b"\x24", at) + 1] > 0x7F
        return bool((_X86_64 if is_leaf else _HOMED).match(code, at, at + _HEAD))

    return np.fromiter(map(spills, range(0, len(code), _HEAD)), bool)


def _spills_aarch64(heads: NDArray[np.uint8]) -> NDArray[np.bool_]:
    words = heads.view("<u4")
    is_setup, is_load = (
        np.logical_or.reduce([words & mask == value for mask, value in patterns])
        for patterns in (_AARCH64_SETUP, _AARCH64_LOADS)
    )
    # The stack protector loads its canary into x8, and stores that at every level.
    is_setup |= is_load | (np.logical_or.accumulate(is_load, axis=1) & (words & 31 == 8))
    first = words[np.arange(len(words)), is_setup.argmin(axis=1)]
    is_store = (first & 0x3BC00000 == 0x39000000) | (first & 0x3BE00C00 == 0x38000000)  # str, stur
    to_stack = (first >> 5 & 31) | 2 == 31  # sp or x29
    return np.asarray(is_store & to_stack & (first & 31 <= 8))


_READERS: dict[str, Callable[[NDArray[np.uint8]], NDArray[np.bool_]]] = {
    "x86_64": _spills_x86_64,
    "x86_64h": _spills_x86_64,
    "aarch64": _spills_aarch64,
    "arm64e": _spills_aarch64,
}


def unoptimized_code(program: Program, costs: dict[ByteClass, Column]) -> UnoptimizedCode | None:
    """None for another machine, or too few functions. `costs` has each row's overhead."""
    image, owned = program.image, program.owned
    read = _READERS.get(image.binary.arch)
    sizes = owned.ends - owned.starts
    ranges = np.flatnonzero(program.is_function[owned.owners] & (sizes >= _SMALLEST))
    if read is None or len(ranges) < _FEWEST:
        return None
    count = min(len(ranges), _RUN * _MOST_RUNS)
    sampled = np.arange(count) * len(ranges) // count
    places = owned.starts[ranges[sampled], None] + np.arange(_HEAD)
    heads = image.gathered(image.bytes, places.clip(0, len(image.data) - 1)).astype(np.uint8)
    image.release_pages()
    spills = read(heads)
    telling = spills | (heads[:, : len(_FUNCLET)] != np.frombuffer(_FUNCLET, np.uint8)).any(axis=1)
    run_count = max(count // _RUN, 1)
    firsts = np.arange(run_count) * count // run_count
    votes, voters = (np.add.reduceat(mask.astype(int), firsts) for mask in (spills, telling))
    is_unoptimized = (votes * 2 >= voters) & (votes * 2 >= _FEWEST)
    ranges = ranges[np.repeat(is_unoptimized, np.diff(sampled[firsts], append=len(ranges)))]
    rows = distinct(owned.owners[ranges])
    return UnoptimizedCode(
        count=len(ranges),
        size=int(sizes[ranges].sum()),
        overhead=sum(int(costs[kind][rows].sum()) for kind in _OVERHEAD),
    )
