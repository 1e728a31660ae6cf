"""The references of a module: those in its instructions, and the pointers in its data."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from sizeguard.formats.pointers import joined_pointers
from sizeguard.formats.tables import Pointers, as_column, read_column
from sizeguard.formats.wasm.code import Code
from sizeguard.formats.wasm.image import CODE_BASE, Image
from sizeguard.formats.wasm.relocators import find_relocator, stored_pointers
from sizeguard.formats.wasm.targets import Target, Targets


def read_pointers(image: Image, targets: Targets, code: Code) -> Pointers:
    in_code = _as_pointers(code.places, code.targets)
    if targets.bases.memory < 0:
        return joined_pointers([in_code, *_likely_pointers(image)])
    if (body := find_relocator(image, targets)) is None:
        return in_code
    stored = stored_pointers(image, body, targets)
    # It mentions every pointer, and uses none.
    own, imported = (
        (places < body.address) | (places >= body.address + body.end - body.offset)
        for places in (in_code.places, in_code.import_places)
    )
    imports = list(compress(in_code.imports, imported))
    others = Pointers(
        in_code.places[own], in_code.targets[own], in_code.import_places[imported], imports
    )
    return joined_pointers([others, _as_pointers(list(stored), list(stored.values()))])


def _as_pointers(places: Sequence[int], targets: list[Target]) -> Pointers:
    column = as_column(places)
    is_import = np.fromiter((isinstance(target, str) for target in targets), bool, len(targets))
    return Pointers(
        column[~is_import],
        as_column([target for target in targets if isinstance(target, int)]),
        column[is_import],
        [target for target in targets if isinstance(target, str)],
    )


def _likely_pointers(image: Image) -> Iterator[Pointers]:
    """Every aligned word whose value is an address in the data.

    A pointer to a function is a small index like any other number, and so is not found.
    """
    placed = [segment for segment in image.segments if segment.address < CODE_BASE]
    width, code = image.bits // 8, "Q" if image.bits == 64 else "I"
    for offset, size, address in placed:
        # wasm-opt leaves out the zeros that a segment ends with, even in the middle of a word.
        skipped = -address % width
        content = bytes(image.data[offset + skipped : offset + size]) + bytes(width - 1)
        words = read_column(memoryview(content), width, 0, code, "little")
        lowest, highest = max(placed[0].address, 1), placed[-1].address + placed[-1].size
        rows = np.flatnonzero((words >= lowest) & (words < highest))
        if len(rows):
            yield Pointers(address + skipped + rows * width, words[rows])
