"""Walk the instructions of each function, for what it refers to and for its fingerprint."""

import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from sizeguard.formats.pointers import Target
from sizeguard.formats.records import uleb128
from sizeguard.formats.wasm.image import Image
from sizeguard.formats.wasm.targets import Targets

_NUMBER = rb"[\x80-\xff]{0,9}+[\x00-\x7f]"
# The instructions whose bytes are the same wherever the linker puts things. One that is unknown
# counts as a single byte: the walk soon falls into step again, and no size depends on it.
_STABLE = (
    rb"[\x0c\x0d\x20-\x22]N",  # branches and locals
    rb"[\x00\x01\x05\x0b\x0f\x1a\x1b\x45-\xc4]",  # no operand
    rb"[\x28-\x3e]N[\x00-\x7f]",  # a load or store with an offset too small to be an address
    rb"[\x02-\x04\x06-\x09\x18\x25\x26\x3f\x40\xd0]N",
    rb"\x43.{4}|\x44.{8}",
    rb"\xfc(?:[\x08\x0a\x0c\x0e]NN|[\x09\x0b\x0d\x0f-\x11]N|N)",
    rb"\xfd(?:[\x0c\x0d].{16}|[\x00-\x0b\x5c\x5d]NN|[\x54-\x5b]NN.|[\x15-\x22].|N)",
    rb"\xfe(?:\x03.|NNN)",
    rb"[^\x0e\x10-\x13\x23\x24\x28-\x3e\x41\x42\xd2]",
)
_NEXT_OPERAND = re.compile(
    (rb"(?s)(?:%b)*+([\x28-\x3e]N|.)(N)" % b"|".join(_STABLE)).replace(b"N", b"(?:%b)" % _NUMBER)
).match
_BR_TABLE, _GLOBAL_GET, _LOCAL_GET, _LOCAL_SET, _LOCAL_TEE = 0x0E, 0x23, 0x20, 0x21, 0x22
_NAMES_FUNCTION = (0x10, 0x12, 0xD2)  # call, return_call and ref.func
_CONSTANTS, _ADDITIONS = (0x41, 0x42), (b"\x6a", b"\x7c")
_LOWEST_ADDRESS = 1024  # linkers leave the memory below unused


class Code(NamedTuple):
    fingerprints: "array[int]"  # of each body
    places: "array[int]"  # the addresses of the instructions that refer to something
    targets: list[Target]


def may_have_variables(image: Image) -> bool:
    """Zero-filled ones have no segment, and show only as numbers that could be their addresses."""
    if image.segments or image.memory_size is not None:
        return bool(image.segments or image.memory_size)
    return any(
        (opcode in _CONSTANTS or 0x28 <= opcode <= 0x3E) and value >= _LOWEST_ADDRESS
        for body in image.bodies
        for opcode, _, value, _ in _operands(bytes(image.data[body.start : body.end]), bytearray())
    )


def read_code(image: Image, targets: Targets) -> Code:
    found = Code(array("q"), array("q"), [])
    functions, got = targets.functions, targets.got
    is_placed = targets.bases.memory < 0
    ends = [segment.address + segment.size for segment in image.segments]
    lowest = max(_LOWEST_ADDRESS, min((s.address for s in image.segments), default=0))
    highest = max((end for end in ends if end <= 1 << 32), default=0)
    for body in image.bodies:
        code, stable = bytes(image.data[body.start : body.end]), bytearray()
        shift, sums = body.address + body.start - body.offset, _BaseSums(code, targets)
        for opcode, start, value, end in _operands(code, stable):
            target: Target | None = None
            if opcode in _NAMES_FUNCTION:
                target = functions[value] if value < len(functions) else None
            elif is_placed:
                is_number = opcode in _CONSTANTS or 0x28 <= opcode <= 0x3E
                target = value if is_number and lowest <= value < highest else None
            elif opcode == _GLOBAL_GET:
                target = got[value] if value in got else sums.after_global(start, value, end)
            elif opcode in _CONSTANTS:
                target = sums.after_constant(start, value, end)
            if target is not None:
                found.places.append(shift + start)
                found.targets.append(target)
        found.fingerprints.append(crc32(stable))
    return found


def first_instruction(code: bytes) -> int:
    """After the declarations of the locals."""
    count, position = uleb128(code, 0)
    for _ in range(count):
        position = uleb128(code, position)[1] + 1
        if code[position - 1] in (0x63, 0x64):  # a reference, followed by what it refers to
            position = uleb128(code, position)[1]
    return position


def _operands(code: bytes, stable: bytearray) -> Iterator[tuple[int, int, int, int]]:
    """Yield opcode, start, operand and end where the operand may change from link to link.

    All other bytes are added to `stable`.
    """
    position = first_instruction(code)
    while match := _NEXT_OPERAND(code, position):
        start, (operand, end) = match.start(1), match.span(2)
        stable += code[position:operand]
        value = code[operand] if end - operand == 1 else uleb128(code, operand)[0]
        if code[start] == _BR_TABLE:
            for _ in range(value + 1):
                end = uleb128(code, end)[1]
        else:
            yield code[start], start, value, end
        position = end
    stable += code[position:]


class _BaseSums:
    """In a side module an address is a constant added to a base, which may be kept in a local."""

    def __init__(self, code: bytes, targets: Targets) -> None:
        self._code, self._targets = code, targets
        # For each local, the base in it, and up to where that is sure.
        self._locals: dict[int, tuple[int, int]] = {}
        self._global, self._constant = (-1, -1), (-1, -1)  # the last of each, and where it ends

    def after_global(self, start: int, index: int, end: int) -> Target | None:
        if index not in self._targets.bases:
            return None
        self._global, following = (index, end), self._code[end : end + 2]
        if len(following) == 2 and following[0] in (_LOCAL_SET, _LOCAL_TEE):
            self._locals[following[1]] = index, end + 2
        value, constant_end = self._constant
        return self._sum(index, value, end) if constant_end == start else None

    def after_constant(self, start: int, value: int, end: int) -> Target | None:
        code, self._constant = self._code, (value, end)
        if self._global[1] == start:
            return self._sum(self._global[0], value, end)
        if not self._locals:
            return None
        if code[start - 2] in (_LOCAL_GET, _LOCAL_TEE) and code[end : end + 1] in _ADDITIONS:
            return self._sum(self._base_in(code[start - 1], start), value, end)
        if end + 2 < len(code) and code[end] == _LOCAL_GET:
            return self._sum(self._base_in(code[end + 1], start), value, end + 2)
        return None

    def _base_in(self, local: int, position: int) -> int | None:
        if local not in self._locals:
            return None
        base, since = self._locals.pop(local)
        writes = (bytes((opcode, local)) for opcode in (_LOCAL_SET, _LOCAL_TEE))
        if any(self._code.find(write, since, position) >= 0 for write in writes):
            return None
        self._locals[local] = base, position
        return base

    def _sum(self, base: int | None, value: int, end: int) -> Target | None:
        if base is None or self._code[end : end + 1] not in _ADDITIONS or value >> 32:
            return None
        return value if base == self._targets.bases.memory else self._targets.slots.get(value)
