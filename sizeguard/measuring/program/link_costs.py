"""What the linker adds to reach a symbol: slots, stubs, and the table entries of imports."""

from typing import NamedTuple

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, sums_by
from sizeguard.measuring.program.references import stub_slots
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import among


class Imports(NamedTuple):
    numbers: Column  # for each pointer to an import, which one it is
    sizes: Column  # for each import


def slot_costs(image: Image, places: Column) -> Column:
    """For each pointer, its word and relocation if it is a slot of the linker's; else 0."""
    costs = np.full(len(places), image.word_size)
    for entries in image.tables.relocations:
        costs += entries.cost * among(places, entries.addresses)
    return np.where(image.space.locate(places).parts == NOWHERE, costs, 0)


def stub_costs(image: Image, places: Column) -> Column:
    """For each pointer, an equal share of the stubs if one jumps through it; else 0."""
    slots = stub_slots(image)
    each = sum(len(code) for _, code in image.tables.stubs) // max(len(slots), 1)
    return np.where(among(places, slots), each, 0)


def import_costs(program: Program) -> Imports:
    """An estimate: the symbol tables' bytes without an owner are shared out by length of name."""
    image, table = program.image, program.table
    known: dict[str, int] = {}
    numbers = as_column([known.setdefault(name, len(known)) for name in image.pointers.imports])
    places = image.pointers.import_places
    sizes = sums_by(numbers, slot_costs(image, places) + stub_costs(image, places), len(known))
    entries = as_column([3 * image.word_size + len(name) + 1 for name in known])
    owned = {
        ByteClass.DYNAMIC_SYMBOLS: table.dynamic_costs,
        ByteClass.STATIC_SYMBOLS: table.static_costs,
    }
    for kind, costs in owned.items():
        left = max(image.binary.classes[kind] - costs.sum(dtype=float), 0)
        sizes += (entries * min(left / max(entries.sum(), 1), 1)).astype(np.int64)
    return Imports(numbers, sizes)
