"""The passes that find functions which have no symbol."""

from itertools import compress

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.golang import go_program
from sizeguard.measuring.image import Image
from sizeguard.measuring.machine_code import CALL, SCANNERS
from sizeguard.measuring.ranges import NOWHERE, RangeMap
from sizeguard.measuring.references import code_candidates
from sizeguard.measuring.table import Reason, SymbolTable, new_rows

_TRAP, _RETURN, _ALIGNMENT = 0xCC, 0xC3, 16  # of x86


def go_functions(image: Image, owned: RangeMap) -> SymbolTable:
    go = image.once(go_program)
    free = owned.owners_at(starts := image.space.locate(go.addresses).offsets) == NOWHERE
    free &= image.is_code(image.space.locate(go.addresses).parts)
    sizes = _without_traps(
        image, starts[free], np.minimum(go.sizes, image.space.locate(go.addresses).room)[free]
    )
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
    _, targets, kinds = code_candidates(image, owned)
    known = np.concatenate([image.tables.exports.addresses, image.pointers.targets])
    called = np.unique(targets[kinds == CALL])
    addresses = np.concatenate([known, called, np.unique(targets[kinds != CALL])])
    is_call = np.repeat(
        [False, True, False], [len(known), len(called), len(addresses) - len(known) - len(called)]
    )
    starts, parts, room = image.space.locate(addresses)
    sizes = np.minimum(room, owned.free_bytes_at(starts))
    free = np.flatnonzero(image.is_code(parts) & (sizes > 0))
    after_owned = owned.owners_at(starts[free] - 1) != NOWHERE
    if _is_x86(image):  # where a pattern can be a false one, and a target a label of a switch
        before, first = image.bytes[starts[free] - 1], image.bytes[starts[free]]
        aligned = addresses[free] % _ALIGNMENT == 0
        likely = (before == _TRAP) | (aligned & (is_call[free] | (before == _RETURN)))
        free = free[
            (first != _TRAP) & (likely | after_owned | (free < len(image.tables.exports.names)))
        ]
    elif image.binary.arch in SCANNERS:
        free = free[is_call[free] | after_owned | (free < len(known))]
    free = free[np.unique(starts[free], return_index=True)[1]]
    sizes = np.minimum(sizes[free], np.diff(starts[free], append=len(image.data)))
    return new_rows(Reason.ENTRY, addresses[free], _without_traps(image, starts[free], sizes))


def _is_x86(image: Image) -> bool:
    return image.binary.arch.startswith("x86")


def _without_traps(image: Image, starts: Column, sizes: Column) -> Column:
    """Leave off the bytes that align the next function."""
    sizes, rows = sizes.copy(), np.flatnonzero(sizes > 1)
    for _ in range(4 * _ALIGNMENT * _is_x86(image)):
        rows = rows[(image.bytes[starts[rows] + sizes[rows] - 1] == _TRAP) & (sizes[rows] > 1)]
        sizes[rows] -= 1
    return sizes
