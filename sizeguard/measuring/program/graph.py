"""The references as a stored graph: which item keeps which in the binary, and at what cost."""

import re

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column, Handlers, as_column
from sizeguard.measuring.program.exception_tables import caught_types
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.machine_code import BRANCH, OPERAND
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap, sums_by
from sizeguard.measuring.program.references import code_candidates, stub_slots
from sizeguard.snapshot.model import ByteClass, Graph
from sizeguard.system.arrays import among, distinct

_Pairs = tuple[Column, Column]  # rows, of which the first keeps the second
# Numbers can look like text. A slash ends it, since the start of a path tells nothing.
_READABLE = re.compile(r"(?=.{0,8}[A-Za-z]{3})(?:(?![/\\])[ -~]){6,60}")
_LONGEST_BARE_FUNCLET = 24  # bytes
# The loader or the runtime uses these sections with no reference from code.
_START_UP_SECTIONS = (
    *(".init", ".fini", ".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors", ".CRT"),
    *("__mod_init_func", "__mod_term_func", "__init_offsets"),
)


def reference_graph(program: Program, items: Column, users: Column, relocations: Column) -> Graph:
    """The columns give each row's item, the row that is charged for it, and its relocations."""
    image = program.image
    handlers = image.tables.read_handlers()
    pairs = [*_direct_and_caught(program, handlers), _to_zero_filled(program)]
    pairs.append((program.rows_at(handlers.functions), program.rows_at(handlers.used)))
    pairs.append(_bare_funclets(program, handlers.functions, handlers.used))
    sources, targets = _joined(pairs)
    is_unused = ~among(np.arange(program.count), targets)
    pairs += [_into_cold_parts(program, is_unused), _to_table_heads(program, is_unused)]
    sources, targets = _joined([*pairs, *_aliases(program)])

    data = np.flatnonzero((items == NOWHERE) & (program.sizes > 0))
    item_count = int(np.count_nonzero(items != NOWHERE))
    nodes = np.append(items, NOWHERE)
    nodes[data] = item_count + np.arange(len(data))
    import_numbers, import_sizes = _import_costs(program)
    first_import = item_count + len(data)
    count = first_import + len(import_sizes)
    callers, _, _, imported = program.edges
    callers, imported = callers[imported != NOWHERE], imported[imported != NOWHERE]
    to_imports = nodes[callers], first_import + import_numbers[imported]
    sources, targets = _joined([(nodes[sources], nodes[targets]), to_imports])
    sources, targets = np.divmod(distinct(sources * count + targets), count or 1)
    listed = image.attempt("its function table", image.tables.read_function_table, as_column())
    table = distinct(nodes[program.rows_at(listed)])
    roots, pointers = distinct(nodes[_roots(program)], table), image.pointers
    pieces = np.flatnonzero((items != NOWHERE) & ~program.is_symbol)
    pieces = pieces[np.argsort(items[pieces])]
    addresses = program.offsets if image.binary.format == "wasm" else program.table.addresses
    texts = _telling_texts(program)
    pointed = nodes[program.rows_at(pointers.targets)]
    link_sizes = sums_by(pointed, _stub_costs(image, pointers.places), first_import)
    return Graph(
        degrees=np.bincount(sources, minlength=count).tolist(),
        targets=targets.tolist(),
        roots=roots[roots != NOWHERE].tolist(),
        data_sizes=(program.sizes + relocations)[data].tolist() + [0] * len(import_sizes),
        data_users=np.append(items, NOWHERE)[users[data]].tolist() + [NOWHERE] * len(import_sizes),
        slot_sizes=sums_by(pointed, _slot_costs(image, pointers.places), count).tolist(),
        link_sizes=np.append(link_sizes, import_sizes).tolist(),
        addresses=addresses[pieces].clip(0).tolist(),
        texts=[texts.get(row, "") for row in pieces.tolist()],
        table=table[table != NOWHERE].tolist(),
    )


def _telling_texts(program: Program) -> dict[int, str]:
    """For each function without a name, the start of the string that the fewest others use."""
    found: dict[int, str] = {}
    for text, rows in sorted(program.texts, key=lambda entry: len(entry[1])):
        if match := _READABLE.match(text):
            for row in rows:
                found.setdefault(row, match[0])
    return found


def _joined(pairs: list[_Pairs]) -> _Pairs:
    sources, targets = map(np.concatenate, zip(*pairs, strict=True))
    kept = (sources != NOWHERE) & (targets != NOWHERE) & (sources != targets)
    return sources[kept], targets[kept]


def _direct_and_caught(program: Program, handlers: Handlers) -> list[_Pairs]:
    """An exception table names a type through a pointer. Without a symbol, that pointer lies in
    the cut of whatever comes before it, so it is taken out of that cut's references."""
    image, (places, addresses, _) = program.image, program.references
    functions, types = caught_types(image, handlers)
    is_bare = program.has(program.is_cut, program.rows_at(types)) & image.has_pointer(types)
    direct = [program.edges[:2], program.to_code]
    if is_bare.any():
        kept = ~among(places, image.space.locate(types[is_bare]).offsets)
        direct = [(program.owned.owners_at(places[kept]), program.rows_at(addresses[kept]))]
    types = np.where(is_bare, image.pointers_at(types), types)
    return [*direct, (program.rows_at(functions), program.rows_at(types))]


def _bare_funclets(program: Program, functions: Column, handlers: Column) -> _Pairs:
    """Cleanup code that only jumps to a destructor has no unwind record, and so may be no row."""
    places, addresses, _ = program.references
    order = np.argsort(places if len(handlers) else places[:0])
    offsets, parts, _ = program.image.space.locate(handlers)
    first = np.searchsorted(places[order], offsets)
    is_near = np.append(places[order], 1 << 62)[first] - offsets < _LONGEST_BARE_FUNCLET
    kept = is_near & program.image.is_code(parts) & (program.rows_at(handlers) == NOWHERE)
    return program.rows_at(functions[kept]), program.rows_at(addresses[order[first[kept]]])


def _to_zero_filled(program: Program) -> _Pairs:
    """Such a variable has no bytes in the file, so it is found by its address."""
    image, table = program.image, program.table
    rows = np.flatnonzero(program.is_symbol & (program.parts == NOWHERE) & (table.addresses > 0))
    starts = table.addresses[rows].clip(max=1 << 61)
    variables = RangeMap().claim(starts, starts + table.sizes[rows], rows)
    lowest = starts.min(initial=1 << 61)
    places, addresses, kinds = code_candidates(image, program.owned)
    sources, targets, _ = program.references
    is_operand, is_pointer = (kinds == OPERAND) & (addresses >= lowest), targets >= lowest
    places = np.append(places[is_operand], sources[is_pointer])
    addresses = np.append(addresses[is_operand], targets[is_pointer])
    outside = image.space.locate(addresses).parts == NOWHERE
    return program.owned.owners_at(places[outside]), variables.owners_at(addresses[outside])


def _into_cold_parts(program: Program, is_unused: NDArray[np.bool_]) -> _Pairs:
    """A jump into the middle of a function may be a false one, unless nothing else leads there."""
    places, addresses, kinds = code_candidates(program.image, program.owned)
    places, targets = places[kinds == BRANCH], program.rows_at(addresses[kinds == BRANCH])
    kept = program.has(is_unused & program.is_function, targets)
    return program.owned.owners_at(places[kept]), targets[kept]


def _to_table_heads(program: Program, is_unused: NDArray[np.bool_]) -> _Pairs:
    """Code points past the first words of a vtable, which without a symbol are a cut apart."""
    image = program.image
    rows = np.flatnonzero(is_unused & program.is_cut & (program.sizes == 2 * image.word_size))
    following = program.owned.owners_at(program.offsets[rows] + program.sizes[rows])
    kept = program.has(program.is_cut, following)
    return following[kept], rows[kept]


def _aliases(program: Program) -> list[_Pairs]:
    """Two names for the same bytes stay or go together."""
    rows = np.flatnonzero(program.is_symbol & (program.sizes == 0))
    owners = program.rows_at(program.table.addresses[rows])
    return [(rows, owners), (owners, rows)]


def _roots(program: Program) -> Column:
    image = program.image
    names = (part.section.rpartition(",")[2] for part in image.binary.parts)
    starts_up = np.array([*(name in _START_UP_SECTIONS for name in names), False])
    addresses = [as_column(image.tables.entry_points)]
    for span in image.spans:
        if image.binary.parts[span.part].section.endswith(",__init_offsets"):
            places = np.arange(0, span.end - span.start - 3, 4) + as_column([span.start])
            addresses.append(image.numbers_at(places, 4) + as_column([image.tables.header_address]))
    # The unwinder finds a personality routine through a record that all its functions share.
    personalities = [
        row
        for row, name in enumerate(program.table.names)
        if name.startswith("DW.ref.") and "personality" in name
    ]
    rows = np.flatnonzero(starts_up[program.parts] & (program.sizes > 0))
    entered = program.rows_at(np.concatenate(addresses))
    return np.concatenate([rows, entered, as_column(personalities)])


def _slot_costs(image: Image, places: Column) -> Column:
    """For each pointer, its word and relocation if it is a slot of the linker's; else 0."""
    costs = np.full(len(places), image.word_size)
    for entries in image.tables.relocations:
        costs += entries.cost * among(places, entries.addresses)
    return np.where(image.space.locate(places).parts == NOWHERE, costs, 0)


def _stub_costs(image: Image, places: Column) -> Column:
    """For each pointer, an equal share of the stubs if one jumps through it; else 0."""
    slots = stub_slots(image)
    each = sum(len(code) for _, code in image.tables.stubs) // max(len(slots), 1)
    return np.where(among(places, slots), each, 0)


def _import_costs(program: Program) -> tuple[Column, Column]:
    """Return which import each pointer to one is for, and the size of each import.

    An estimate: the symbol tables' bytes without an owner are shared out by length of name.
    """
    image, table = program.image, program.table
    known: dict[str, int] = {}
    numbers = as_column([known.setdefault(name, len(known)) for name in image.pointers.imports])
    places = image.pointers.import_places
    sizes = sums_by(numbers, _slot_costs(image, places) + _stub_costs(image, places), len(known))
    entries = as_column([3 * image.word_size + len(name) + 1 for name in known])
    owned = {
        ByteClass.DYNAMIC_SYMBOLS: table.dynamic_costs,
        ByteClass.STATIC_SYMBOLS: table.static_costs,
    }
    for kind, costs in owned.items():
        left = max(image.binary.classes[kind] - costs.sum(dtype=float), 0)
        sizes += (entries * min(left / max(entries.sum(), 1), 1)).astype(np.int64)
    return numbers, sizes
