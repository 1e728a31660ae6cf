"""The references of a module: those in its instructions, and the pointers in its data."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from sizeguard.formats.pointers import joined_pointers, pointers_to
from sizeguard.formats.tables import Pointers, read_column
from sizeguard.formats.wasm.code import Code
from sizeguard.formats.wasm.image import CODE_BASE, Image
from sizeguard.formats.wasm.relocators import find_relocator, stored_pointers
from sizeguard.formats.wasm.targets import Targets


def read_pointers(image: Image, targets: Targets, code: Code) -> Pointers:
    if targets.bases.memory < 0:
        return joined_pointers([pointers_to(code.places, code.targets), *_likely_pointers(image)])
    if (body := find_relocator(image, targets)) is None:
        return pointers_to(code.places, code.targets)
    stored = stored_pointers(image, body, targets)
    # It mentions every pointer, and uses none.
    before = slice(bisect_left(code.places, body.address))
    after = slice(bisect_left(code.places, body.address + body.end - body.offset), None)
    others = [pointers_to(code.places[part], code.targets[part]) for part in (before, after)]
    return joined_pointers([*others, pointers_to(list(stored), list(stored.values()))])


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
