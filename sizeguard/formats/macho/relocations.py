"""The places that rebase opcodes and an object file's relocations patch."""

from collections import defaultdict

from sizeguard.errors import damaged
from sizeguard.formats.layout import Relocations
from sizeguard.formats.macho.bounds import RELOCATION_SIZE, Blob, Bounds
from sizeguard.formats.macho.image import Image
from sizeguard.formats.records import column, uleb128
from sizeguard.snapshot.model import ByteClass

(
    _DONE,
    _SET_TYPE_IMM,
    _SET_SEGMENT_AND_OFFSET_ULEB,
    _ADD_ADDR_ULEB,
    _ADD_ADDR_IMM_SCALED,
    _DO_REBASE_IMM_TIMES,
    _DO_REBASE_ULEB_TIMES,
    _DO_REBASE_ADD_ADDR_ULEB,
    _DO_REBASE_ULEB_TIMES_SKIPPING_ULEB,
) = range(9)
_R_SCATTERED = 0x80000000


def read_relocations(bounds: Bounds, image: Image) -> list[Relocations]:
    """Chained fixups are left out: they live in the pointers themselves and cost nothing more."""
    return _rebases(bounds, image) + _section_relocations(bounds, image)


def _rebases(bounds: Bounds, image: Image) -> list[Relocations]:
    """One opcode rebases a run of pointers, so its bytes are charged to the first of them."""
    opcodes = bytes(bounds.blob(Blob.REBASE))
    pointer = bounds.pointer_size
    address_mask = (1 << 8 * pointer) - 1  # a step backwards is written as one that wraps round
    by_cost: defaultdict[int, list[int]] = defaultdict(list)
    address = position = charged = 0
    while position < len(opcodes):
        opcode, immediate = divmod(opcodes[position], 16)
        position += 1
        count = skip = 0
        if opcode == _DO_REBASE_IMM_TIMES:
            count = immediate
        elif opcode == _ADD_ADDR_IMM_SCALED:
            address += immediate * pointer
        elif opcode == _DO_REBASE_ADD_ADDR_ULEB:
            count = 1
            skip, position = uleb128(opcodes, position)
        elif opcode == _DO_REBASE_ULEB_TIMES:
            count, position = uleb128(opcodes, position)
        elif opcode == _DO_REBASE_ULEB_TIMES_SKIPPING_ULEB:
            count, position = uleb128(opcodes, position)
            skip, position = uleb128(opcodes, position)
        elif opcode == _ADD_ADDR_ULEB:
            step, position = uleb128(opcodes, position)
            address += step
        elif opcode == _SET_SEGMENT_AND_OFFSET_ULEB:
            offset, position = uleb128(opcodes, position)
            address = image.segment_addresses[immediate] + offset
        elif opcode == _DONE:
            break
        elif opcode != _SET_TYPE_IMM:
            raise damaged("its rebase table has an unknown opcode")
        if count:
            by_cost[position - charged].append(address & address_mask)
            charged = position
            address += count * (pointer + skip)
    return [Relocations(addresses, cost) for cost, addresses in sorted(by_cost.items())]


def _section_relocations(bounds: Bounds, image: Image) -> list[Relocations]:
    addresses = []
    for section in image.sections:
        if section.kind is not ByteClass.DEBUG:
            table = bounds.data[section.relocations.start : section.relocations.stop]
            addresses += [
                section.address + (word & 0xFFFFFF if word & _R_SCATTERED else word)
                for word in column(table, RELOCATION_SIZE, 0, "I", bounds.order)
            ]
    return [Relocations(addresses, RELOCATION_SIZE)] if addresses else []
