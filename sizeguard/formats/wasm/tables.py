"""The exports, names and functions of a module."""

from functools import cache

import numpy as np

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Column, Functions, SymbolEntries, Tables, as_column, as_sizes
from sizeguard.formats.wasm.code import Code, may_have_variables, read_code
from sizeguard.formats.wasm.image import BY_NAME, FUNCTION, TAG, Image
from sizeguard.formats.wasm.pointers import read_pointers
from sizeguard.formats.wasm.relocators import own_got
from sizeguard.formats.wasm.symbols import read_symbols
from sizeguard.formats.wasm.targets import Targets

_MINIFIED_MODULE = "a"
_NO_DATA_NAMES = (
    "a linked module names its functions but not its variables; "
    "link with -Wl,--emit-relocs, which keeps their names, or use an 'exports' list"
)


def read_tables(image: Image) -> Tables:
    targets, is_object = Targets(image), image.is_object
    sizes = {body.address: body.end - body.offset for body in image.bodies}
    starts = as_column(list(sizes))
    functions = Functions(starts, as_column(list(sizes.values())), np.zeros_like(starts))
    exports = SymbolEntries([]) if is_object else _exports(image, targets)
    static = _static(image, targets, sizes, exports)
    lengths = as_column([*(body.start - body.offset for body in image.bodies), 0])

    @cache
    def code() -> Code:
        targets.got.update(own_got(image, targets))
        return read_code(image, targets)

    def past_length(addresses: Column) -> Column:
        rows = np.searchsorted(starts, addresses)
        is_function = np.append(starts, NO_ADDRESS)[rows] == addresses
        return addresses + np.where(is_function, lengths[rows], 0)

    def function_table() -> Column:
        """Only in a side module can a pointer to a function be told from any other number."""
        slots = targets.slots.values() if targets.bases.memory < 0 else ()
        return as_column([target for target in slots if isinstance(target, int)])

    return Tables(
        exports=exports,
        static=static,
        functions=functions,
        imports=_imports(image),
        read_pointers=None if is_object else lambda: read_pointers(image, targets, code()),
        read_fingerprints=lambda: as_column(code().fingerprints),
        read_function_table=function_table,
        in_dwarf=past_length,
    )


def _exports(image: Image, targets: Targets) -> SymbolEntries:
    """Emscripten may rename them `a`, `b` and so on, anew in each build. Those name nothing."""
    is_minified = {item.module for item in image.imports} == {_MINIFIED_MODULE}
    return SymbolEntries.unsized(
        [item.name for item in image.exports],
        [NO_ADDRESS if is_minified else targets.export_address(item) for item in image.exports],
        [item.cost for item in image.exports],
    )


def _static(
    image: Image, targets: Targets, sizes: dict[int, int], exports: SymbolEntries
) -> SymbolEntries:
    """The linker demangles the name section but not the exports, whose spelling is kept."""
    if (symbols := read_symbols(image)) is None:
        return SymbolEntries(is_dropped=True)
    exported = sorted(zip(exports.names, exports.addresses.tolist(), strict=True), reverse=True)
    mangled = {address: name for name, address in exported if name.startswith(("_Z", "_R"))}
    rows = []
    for name, number, cost, extent in symbols:
        if extent is None and (address := targets.function_address(number)) != NO_ADDRESS:
            is_demangled = "(" in name or "::" in name
            name = mangled.get(address, name) if is_demangled else name
            rows.append((name, address, sizes[address], cost))
        elif extent and number < len(image.segments):
            rows.append((name, image.segments[number].address + extent[0], extent[1], cost))
        elif extent:  # the linker writes no segment for zeros
            rows.append((name, NO_ADDRESS, 0, cost))
    names, addresses, lengths, costs = zip(*rows, strict=True) if rows else ((), (), (), ())
    lacks_data = (
        bool(rows) and not image.cursor("linking", custom=True) and may_have_variables(image)
    )
    columns = as_column(addresses), as_sizes(lengths), as_column(costs)
    return SymbolEntries(list(names), *columns, loss=_NO_DATA_NAMES if lacks_data else None)


def _imports(image: Image) -> dict[str, list[str]]:
    """The memory, the table and the bases that every side module imports are no symbols."""
    found: dict[str, set[str]] = {}
    for module, name, kind, _ in image.imports:
        if module != "env" or kind in (FUNCTION, TAG):
            found.setdefault("" if module in BY_NAME else module, set()).add(name)
    return {module: sorted(names) for module, names in found.items()}
