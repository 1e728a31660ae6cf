"""A side module has no relocation table. The linker writes functions that store each pointer."""

from collections.abc import Iterator

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pointers import Target
from sizeguard.formats.records import sleb128, uleb128
from sizeguard.formats.wasm.code import first_instruction
from sizeguard.formats.wasm.image import FUNCTION, Body, Image
from sizeguard.formats.wasm.targets import Targets

_CALL = 0x10
_LOCAL_GET, _LOCAL_SET, _LOCAL_TEE, _GLOBAL_GET, _GLOBAL_SET = range(0x20, 0x25)
_CONSTANTS, _STORES = (0x41, 0x42), (0x36, 0x37)
_SIGNS = {0x6A: 1, 0x7C: 1, 0x6B: -1, 0x7D: -1}  # wasm-opt writes `+ 64` as `- -64`
_NO_GLOBAL = -2
_Sum = tuple[int, int]  # a global's index, and a number added to it


def find_relocator(image: Image, targets: Targets) -> Body | None:
    """An older linker does not export it, and calls it before the constructors."""
    bodies = {body.address: body for body in image.bodies}
    exported = {item.name: bodies.get(targets.export_address(item)) for item in image.exports}
    found, caller = exported.get("__wasm_apply_data_relocs"), exported.get("__wasm_call_ctors")
    if found or not caller:
        return found
    code = bytes(image.data[caller.start : caller.end])
    if code[start := first_instruction(code)] != _CALL:
        return None
    return bodies.get(targets.function_address(uleb128(code, start + 1)[0]))


def stored_pointers(image: Image, relocator: Body, targets: Targets) -> dict[int, Target]:
    """By their place in memory."""
    return {
        place: _target(value, targets)
        for (base, place), value in _assignments(image, relocator)
        if base == targets.bases.memory
    }


def own_got(image: Image, targets: Targets) -> dict[int, Target]:
    """The globals that the start function sets to addresses in the module itself."""
    cursor = image.cursor("start")
    number = cursor.number() - len(image.imported(FUNCTION)) if cursor else -1
    if targets.bases.memory < 0 or not 0 <= number < len(image.bodies):
        return {}
    return {
        index: _target(value, targets)
        for (base, index), value in _assignments(image, image.bodies[number])
        if base == _NO_GLOBAL
    }


def _assignments(image: Image, body: Body) -> Iterator[tuple[_Sum, _Sum]]:
    """Run a function while it only does sums and stores, and yield each place and value.

    The place of a global is its index, added to no global.
    """
    code = bytes(image.data[body.start : body.end])
    stack: list[_Sum] = []
    variables: dict[int, _Sum] = {}
    position = first_instruction(code)
    while True:
        opcode, start = code[position], position + 1
        if opcode in _SIGNS:
            (second, b), (first, a) = stack.pop(), stack.pop()
            if abs(total := a + _SIGNS[opcode] * b) >> 64:  # no address, and it could keep doubling
                return
            stack.append((max(first, second), total))
            position = start
            continue
        if opcode not in _CONSTANTS + _STORES and not _LOCAL_GET <= opcode <= _GLOBAL_SET:
            return
        operand, position = uleb128(code, start)
        if opcode in _CONSTANTS:
            stack.append((_NO_GLOBAL, sleb128(code, start)[0]))
        elif opcode == _GLOBAL_GET:
            stack.append((operand, 0))
        elif opcode == _GLOBAL_SET:
            yield (_NO_GLOBAL, operand), stack.pop()
        elif opcode == _LOCAL_GET:
            stack.append(variables.get(operand, (_NO_GLOBAL, 0)))
        elif opcode in _STORES:
            offset, position = uleb128(code, position)
            value, (base, place) = stack.pop(), stack.pop()
            if base != _NO_GLOBAL:
                yield (base, place + offset), value
        else:
            variables[operand] = stack.pop() if opcode == _LOCAL_SET else stack[-1]


def _target(value: _Sum, targets: Targets) -> Target:
    base, addend = value
    if base == targets.bases.memory:
        return addend
    if base == targets.bases.table:
        return targets.slots.get(addend, NO_ADDRESS)
    found = targets.got.get(base, NO_ADDRESS)
    return found + addend if isinstance(found, int) and found != NO_ADDRESS else found
