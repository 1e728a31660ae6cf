"""The passes that find functions which have no symbol."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Addressing, Column
from sizeguard.measuring.passes.golang import go_program
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.machine_code import CALL, SCANNERS
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap
from sizeguard.measuring.program.references import code_scan
from sizeguard.measuring.program.table import Reason, SymbolTable, new_rows
from sizeguard.system.arrays import count_up_to, distinct

_TRAP, _NO_OP, _RETURN, _PUSH_FRAME, _ALIGNMENT = 0xCC, 0x90, 0xC3, 0x55, 16  # of x86
_JUMP_THROUGH_SLOT = 0x25FF  # an import's thunk, which is not aligned


def go_functions(image: Image, owned: RangeMap) -> SymbolTable:
    go = go_program(image)
    starts, parts, room = image.space.locate(go.addresses)
    free = image.is_code(parts) & (owned.owners_at(starts) == NOWHERE)
    sizes = _without_traps(image, starts[free], np.minimum(go.sizes, room)[free])
    return new_rows(Reason.GO_TABLE, go.addresses[free], sizes, list(compress(go.names, free)))


def unnamed_functions(image: Image, owned: RangeMap) -> SymbolTable:
    """A function that no symbol covers ends where the next symbol starts, at the latest."""
    functions = image.tables.functions
    places = image.space.locate(functions.addresses)
    sizes = np.minimum(functions.sizes, owned.free_bytes_at(places.offsets))
    free = image.is_code(places.parts) & (sizes > 0)
    return new_rows(Reason.BOUNDARY, functions.addresses[free], sizes[free])


def called_functions(image: Image, owned: RangeMap) -> SymbolTable:
    """Functions with no unwind record, such as leaves on Windows, start where they are entered."""
    if not image.tables.read_pointers:
        return new_rows(Reason.ENTRY, owned.starts[:0], owned.starts[:0])
    places, aims, targets, kinds = code_scan(image, owned)
    offsets, parts, _ = image.space.locate(targets)
    is_free = image.is_code(parts) & (owned.owners_at(offsets) == NOWHERE)
    free = np.flatnonzero(is_free[aims])
    places, aims = places[free], aims[free]
    targets, offsets = targets[aims], offsets[aims]
    entered = (kinds[aims] == CALL) | (owned.owners_at(places) != NOWHERE)
    for _ in range(2):  # a jump past the start of another function is a tail call
        addresses, starts, sizes = _entries(image, owned, targets, entered)
        edges = np.sort(np.append(starts, owned.starts))
        entered |= count_up_to(edges, places) != count_up_to(edges, offsets)
    return new_rows(Reason.ENTRY, addresses, _without_traps(image, starts, sizes))


def _entries(
    image: Image, owned: RangeMap, targets: Column, entered: NDArray[np.bool_]
) -> tuple[Column, Column, Column]:
    """Address, offset and size. `entered` marks the targets that another function refers to."""
    groups = [image.tables.exports.addresses, image.pointers.targets]
    groups = list(map(distinct, [*groups, targets[entered], targets[~entered]]))
    addresses = np.concatenate(groups)
    starts, parts, room = image.space.locate(addresses)
    sizes = np.minimum(room, owned.free_bytes_at(starts))
    free = np.flatnonzero(image.is_code(parts) & (sizes > 0))
    group = np.searchsorted(np.cumsum([len(members) for members in groups]), free, "right")
    is_export, is_pointed, likely = (group == n for n in range(3))
    sure = is_export | (owned.owners_at(starts[free] - 1) != NOWHERE)
    sure |= image.space.locate(addresses[free] - 1).parts != parts[free]  # a section's first
    if _is_x86(image):  # where a pattern can be a false one, and a target a label of a switch
        before, first = (image.gathered(image.bytes, starts[free] - n) for n in (1, 0))
        switches_point = image.word_size == 4 or image.tables.addressing is Addressing.FIXED
        is_pointed &= (before == _NO_OP) | (first == _PUSH_FRAME) | (not switches_point)
        sure |= likely & (image.numbers_at(addresses[free], 2) == _JUMP_THROUGH_SLOT)
        likely |= is_pointed | (before == _RETURN)
        sure |= (before == _TRAP) | (likely & (addresses[free] % _ALIGNMENT == 0))
        free = free[sure & (first != _TRAP)]
    elif image.binary.arch in SCANNERS:
        free = free[sure | likely | is_pointed]
    free = free[np.unique(starts[free], return_index=True)[1]]
    sizes = np.minimum(sizes[free], np.diff(starts[free], append=len(image.data)))
    return addresses[free], starts[free], sizes


def _is_x86(image: Image) -> bool:
    return image.binary.arch.startswith("x86")


def _without_traps(image: Image, starts: Column, sizes: Column) -> Column:
    """Leave off the bytes that align the next function."""
    sizes, rows = sizes.copy(), np.flatnonzero(sizes > 1)
    for _ in range(4 * _ALIGNMENT * _is_x86(image)):
        last = image.gathered(image.bytes, starts[rows] + sizes[rows] - 1)
        if not len(rows := rows[(last == _TRAP) & (sizes[rows] > 1)]):
            break
        sizes[rows] -= 1
    return sizes
