"""The annotations of an inline site: a small program that gives its code and that code's lines."""

from collections.abc import Iterator
from typing import NamedTuple

_CODE_OFFSET, _CHANGE_CODE_OFFSET_BASE, _CHANGE_CODE_OFFSET, _CHANGE_CODE_LENGTH = 1, 2, 3, 4
_CHANGE_FILE, _CHANGE_LINE_OFFSET = 5, 6
_CHANGE_CODE_OFFSET_AND_LINE_OFFSET, _CHANGE_CODE_LENGTH_AND_CODE_OFFSET = 11, 12


class Place(NamedTuple):
    file: int  # the offset of its entry among the module's checksums
    line: int


def inlined_ranges(annotations: bytes, start: Place) -> Iterator[tuple[int, int, Place]]:
    """Offsets count from the start of the function that holds the site."""
    numbers, (file, line), offset = _numbers(annotations), start, 0
    unfinished: tuple[int, Place] | None = None  # it lasts until the next, unless it gets a length
    while opcode := next(numbers, 0):
        operand, length, step = next(numbers, 0), None, None
        if opcode == _CODE_OFFSET:
            offset = operand
        elif opcode == _CHANGE_CODE_OFFSET_BASE and operand:
            return  # the rest lies in a cold part, which keeps the line of the call
        elif opcode == _CHANGE_FILE:
            file = operand
        elif opcode == _CHANGE_LINE_OFFSET:
            line += _signed(operand)
        elif opcode == _CHANGE_CODE_LENGTH:
            offset += operand
            if unfinished:
                yield unfinished[0], offset, unfinished[1]
            unfinished = None
        elif opcode == _CHANGE_CODE_OFFSET:
            step = operand
        elif opcode == _CHANGE_CODE_OFFSET_AND_LINE_OFFSET:
            step, line = operand & 0xF, line + _signed(operand >> 4)
        elif opcode == _CHANGE_CODE_LENGTH_AND_CODE_OFFSET:
            length, step = operand, next(numbers, 0)
        if step is not None:
            offset += step
            if unfinished:
                yield unfinished[0], offset, unfinished[1]
            unfinished = (offset, Place(file, line)) if length is None else None
            if length:
                yield offset, offset + length, Place(file, line)


def _numbers(data: bytes) -> Iterator[int]:
    """The high bits of a number's first byte say whether it has one, two or four."""
    at = 0
    while at < len(data):
        size, mask = (1, 0x7F) if data[at] < 0x80 else (2, 0x3FFF)
        if data[at] >= 0xC0:
            size, mask = 4, 0x1FFFFFFF
        yield int.from_bytes(data[at : at + size], "big") & mask
        at += size


def _signed(number: int) -> int:
    return -(number >> 1) if number & 1 else number >> 1
