"""Run the programs of .debug_line, in numpy: a loop over their opcodes is several times slower.

Programs with the same encoding are joined. Each register is then a running sum of the steps since
the opcode that last set it.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from sizeguard.errors import damaged
from sizeguard.formats.dwarf.fields import Sections
from sizeguard.formats.dwarf.line_headers import Encoding, LineUnit, line_units
from sizeguard.formats.records import ByteOrder
from sizeguard.formats.tables import Column, LineRanges, LineTable, as_column
from sizeguard.system.arrays import numbered

Bytes = NDArray[np.uint8]
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2  # extended opcodes
_RESET = bytes([_EXTENDED, 1, _END_SEQUENCE])
_LONGEST_NUMBER = 10
_PADDING = bytes(2 * _LONGEST_NUMBER + 4)  # so that any operand can be read
_BATCH = 1 << 16  # bytes; the columns of so few stay in the cache
_DOUBLINGS = 4
# What linkers give the code that they dropped, beside the two highest addresses.
_TOMBSTONES = (0, 1)


def decode(sections: Sections, base: int, order: ByteOrder) -> LineTable:
    """Addresses are counted from `base`."""
    paths: dict[str, int] = {}
    batches = []
    for units in _batches(line_units(sections, order)):
        ranges, owners = _run(units, order)
        # Each unit has its own numbers for its files.
        used, inverse = numbered(owners << 32 | ranges.files)
        found = (units[key >> 32].path_of(key & 0xFFFFFFFF) for key in used.tolist())
        numbers = as_column([paths.setdefault(path, len(paths)) for path in found])
        starts, ends = ranges.starts - as_column([base]), ranges.ends - as_column([base])
        batches.append(ranges._replace(starts=starts, ends=ends, files=numbers[inverse]))
    return LineTable.joined(list(paths), batches)


def _batches(units: Iterable[LineUnit]) -> Iterator[list[LineUnit]]:
    batch: list[LineUnit] = []
    size = 0
    for unit in units:
        if batch and (size >= _BATCH or unit.encoding != batch[0].encoding):
            yield batch
            batch, size = [], 0
        batch.append(unit)
        size += len(unit.program)
    if batch:
        yield batch


def _run(units: list[LineUnit], order: ByteOrder) -> tuple[LineRanges, Column]:
    """The ranges of the code that the linker kept, and the unit of each."""
    joined = _RESET.join([b"", *(unit.program for unit in units), _PADDING])
    data = np.frombuffer(joined, np.uint8)
    resets = as_column([*accumulate((len(u.program) + len(_RESET) for u in units), initial=0)])
    places = _opcode_places(data, len(data) - len(_PADDING), units[0].encoding)
    if (places[np.searchsorted(places[:-1], resets)] != resets).any():
        raise damaged("an instruction of its line table runs past the end of its unit")
    program = _Program(data, places, units[0].encoding, order)
    addresses, is_dropped = program.addresses()
    # A row lasts until the next, unless it ends its sequence.
    is_last = program.is_end[program.rows]
    firsts = np.append(0, np.flatnonzero(is_last[:-1]) + 1)
    first = np.repeat(firsts, np.diff(firsts, append=len(is_last)))
    is_dropped |= is_dropped[first]
    is_kept = ~(is_last | is_dropped)[:-1] & ~is_dropped[1:] & (addresses[1:] > addresses[:-1])
    kept = np.flatnonzero(is_kept)
    rows = program.rows[kept]
    ranges = LineRanges(
        starts=addresses[kept],
        ends=addresses[kept + 1],
        files=program.files(rows).clip(0, 0xFFFFFFFF),
        lines=program.lines(rows) & 0xFFFFFFFF,
        sequences=addresses[first[kept]],
    )
    return ranges, np.searchsorted(resets, places[rows]) - 1


class _Program:
    """Its columns have one entry for each opcode. The first ends a sequence."""

    def __init__(self, data: Bytes, places: Column, encoding: Encoding, order: ByteOrder) -> None:
        self._data, self._places, self._encoding, self._order = data, places, encoding, order
        self._opcodes = data[places]
        self._opcode_base = len(encoding.standard_opcode_lengths) + 1
        extended = self._with(_EXTENDED)
        lengths, after = _numbers(data, places[extended] + 1)
        kinds = np.where(lengths > 0, data[after], 0)
        self._ends, sets = extended[kinds == _END_SEQUENCE], kinds == _SET_ADDRESS
        self._address_operands = extended[sets], after[sets] + 1, lengths[sets] - 1
        self.is_end = np.zeros(len(places), bool)
        self.is_end[self._ends] = True
        is_row = (self._opcodes >= self._opcode_base) | (self._opcodes == _COPY) | self.is_end
        self.rows = np.flatnonzero(is_row)  # the opcodes that add a row to the table

    def addresses(self) -> tuple[Column, NDArray[np.bool_]]:
        """Of each row, and whether it is counted from where the linker put dropped code."""
        scale = self._encoding.minimum_instruction_length
        by_opcode = self._special() // self._encoding.line_range * scale
        if self._opcode_base > _CONST_ADD_PC:
            by_opcode[_CONST_ADD_PC] = by_opcode[-1]
        steps = by_opcode.take(self._opcodes)
        varying, fixed = self._with(_ADVANCE_PC), self._with(_FIXED_ADVANCE_PC)
        steps[varying] = self._operands(varying) * scale
        steps[fixed] = self._fixed(self._places[fixed] + 1, np.full(len(fixed), 2))
        sets, places, sizes = self._address_operands
        if ((sizes < 1) | (sizes > 8)).any():
            raise damaged("its line table has an address of an impossible size")
        values = self._fixed(places, sizes)
        is_highest = values | 1 == np.where(sizes < 8, (1 << 8 * sizes % 64) - 1, -1)
        values[is_highest | np.isin(values, _TOMBSTONES)] = 0
        setters, bases = self._last_set(self.rows, sets, values, initial=0)
        totals = steps.cumsum()
        return bases + totals[self.rows] - totals[setters], bases == 0

    def lines(self, rows: Column) -> Column:
        by_opcode = self._special() % self._encoding.line_range
        by_opcode[self._opcode_base :] += self._encoding.line_base
        steps, varying = by_opcode.take(self._opcodes), self._with(_ADVANCE_LINE)
        steps[varying] = self._operands(varying, signed=True)
        totals, ends = steps.cumsum(), self._ends
        lines: Column = 1 + totals[rows] - totals[ends[np.searchsorted(ends, rows) - 1]]
        return lines

    def files(self, rows: Column) -> Column:
        sets = self._with(_SET_FILE)
        return self._last_set(rows, sets, self._operands(sets), initial=1)[1]

    def _last_set(
        self, rows: Column, sets: Column, values: Column, initial: int
    ) -> tuple[Column, Column]:
        """For each row, the opcode before it that last set a register, and to what."""
        sets = np.append(sets, self._ends)
        values, order = np.append(values, np.full(len(self._ends), initial)), np.argsort(sets)
        last = order[np.searchsorted(sets[order], rows) - 1]
        return sets[last], values[last]

    def _special(self) -> Column:
        """For each value of a byte, its number among the special opcodes; else 0."""
        return (np.arange(256) - self._opcode_base).clip(0)

    def _with(self, opcode: int) -> Column:
        is_standard = opcode < self._opcode_base
        return np.flatnonzero(self._opcodes == opcode) if is_standard else as_column()

    def _operands(self, opcodes: Column, signed: bool = False) -> Column:
        return _numbers(self._data, self._places[opcodes] + 1, signed)[0]

    def _fixed(self, places: Column, sizes: Column) -> Column:
        values = np.zeros(len(places), np.int64)
        for index in range(sizes.max(initial=0)):
            shifts = index if self._order == "little" else (sizes - 1 - index).clip(0)
            values |= (self._data[places + index] * (index < sizes)).astype(np.int64) << 8 * shifts
        return values


def _opcode_places(data: Bytes, size: int, encoding: Encoding) -> Column:
    """Find the next opcode for every byte, as if it were one, and follow that from the first."""
    following = _following(data, size, encoding)
    far = following
    for _ in range(_DOUBLINGS):
        far = far.take(far)
    marks, leap, place = [], far.data, 0
    while place < size:
        marks.append(place)
        place = leap[place]
    strides = [as_column(marks)]
    while len(strides) < 1 << _DOUBLINGS:
        strides.append(following.take(strides[-1]))
    places = np.stack(strides, axis=1).ravel()
    return places[: np.searchsorted(places, size)]


def _following(data: Bytes, size: int, encoding: Encoding) -> Column:
    """Each is further on than its byte. The last entry stands for the end, and leads to itself."""
    opcodes, following = data[:size], np.arange(1, size + 2)
    operand_counts = np.zeros(256, np.uint8)
    operand_counts[1:][: len(encoding.standard_opcode_lengths)] = [
        *encoding.standard_opcode_lengths
    ]
    counts = operand_counts.take(opcodes)
    places = np.flatnonzero(counts != 0)
    for done in range(1, max(encoding.standard_opcode_lengths, default=0) + 1):
        following[places] = _after_numbers(data, following[places]).clip(max=size)
        places = places[counts[places] > done]
    if len(encoding.standard_opcode_lengths) >= _FIXED_ADVANCE_PC:
        places = np.flatnonzero(opcodes == _FIXED_ADVANCE_PC)
        following[places] = places + 3
    places = np.flatnonzero(opcodes == _EXTENDED)
    lengths, after = _numbers(data, places + 1)
    following[places] = after + np.where(lengths < 0, size, lengths.clip(max=size))
    return following.clip(max=size, out=following)


def _after_numbers(data: Bytes, places: Column) -> Column:
    after = places + 1
    unfinished = np.flatnonzero(data.take(places) >= 0x80)
    for _ in range(1, _LONGEST_NUMBER):
        after[unfinished] += 1
        unfinished = unfinished[data[after[unfinished] - 1] >= 0x80]
    return after


def _numbers(data: Bytes, places: Column, signed: bool = False) -> tuple[Column, Column]:
    """The LEB128 number at each place, and the place after it."""
    after = _after_numbers(data, places)
    values, sizes = (data.take(places) & 0x7F).astype(np.int64), after - places
    longer = np.flatnonzero(sizes > 1)
    for index in range(1, sizes.max(initial=0)):
        values[longer] |= (data[places[longer] + index] & 0x7F).astype(np.int64) << 7 * index
        longer = longer[sizes[longer] > index + 1]
    if signed:
        unused = (64 - 7 * sizes).clip(0)
        values = values << unused >> unused
    return values, after
