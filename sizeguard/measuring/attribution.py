"""Charge each owner its bytes and the overhead that it causes, and store the result."""

from functools import partial
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from sizeguard.formats.library_paths import stored_libraries, stored_names
from sizeguard.formats.tables import Column, CompileUnits, LineTable, ZeroFilled, as_column
from sizeguard.measuring.build_signs import aligned_percent, build_signs
from sizeguard.measuring.inference import label
from sizeguard.measuring.missing_names import lacks_local_names, lost_names
from sizeguard.measuring.parts import Span
from sizeguard.measuring.passes.claims import claim_all, claim_rows
from sizeguard.measuring.passes.data import users_of
from sizeguard.measuring.passes.gpu_owners import with_gpu_details
from sizeguard.measuring.program.fingerprints import fingerprints, literal_sums
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.machine_code import SCANNERS
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, AddressSpace, RangeMap, sums_by
from sizeguard.measuring.program.references import scanned_targets
from sizeguard.measuring.program.table import Reason, SymbolTable
from sizeguard.measuring.source_lines import source_lines
from sizeguard.measuring.waste.blobs import large_data
from sizeguard.measuring.waste.deflating import with_deflated_copies
from sizeguard.measuring.waste.identical import identical_code
from sizeguard.measuring.waste.optimization import unoptimized_code
from sizeguard.measuring.waste.repeated_data import repeated_data
from sizeguard.snapshot.model import (
    Binary,
    BuildSigns,
    ByteClass,
    LargeSymbol,
    Pieces,
    Symbols,
    UnnamedFunctions,
)
from sizeguard.symbols.demangle import demangle
from sizeguard.system.arrays import return_freed_memory

REFERENCES = "the graph of its references"
_SMALLEST_ZERO_FILLED = 256  # most are flags and guards, of which there are thousands
_LARGEST_SECTION = 1 << 44
# Symbols that a compiler makes up for constants and exception tables.
_LABELS = ("anon.", "l_anon.", "l_.str", ".L", "CSWTCH.", "GCC_except_table")


def attribute(
    image: Image, units: CompileUnits | None, infer: bool, lines: LineTable | None = None
) -> Binary:
    """Add the symbols and pieces to a binary that has only its sizes.

    If damage stops the references from being followed, the symbols still own their bytes.
    """
    if image.tables.read_pointers:
        follow = partial(_attributed, image, units, infer, lines)
        if binary := image.attempt(REFERENCES, follow, None):
            return binary
        tables = replace(image.tables, read_pointers=None)
        image = Image(image.binary, image.data, tables, image.spans, image.notes[-1:])
    return _attributed(image, units, infer, lines)


def _attributed(
    image: Image, units: CompileUnits | None, infer: bool, lines: LineTable | None
) -> Binary:
    program = Program(image, *claim_all(image))
    binary, table, sizes = image.binary, program.table, program.sizes
    named, linked = program.is_symbol, image.tables.read_pointers is not None
    unnamed = (table.reasons == Reason.BOUNDARY) & (sizes > 0)
    costs = _overheads(program)
    if binary.has_all_names and not binary.is_gpu_file:
        names = "exports" if lacks_local_names(program) else binary.names
        lost = lost_names(program) if image.audits else None
        binary = replace(binary, names=names, lost_names=lost)
    image.forget(scanned_targets)
    # Until they are linked, calls to different functions look alike.
    if binary.kind != "object" and not binary.is_gpu_file:
        if image.audits:
            copies, code_ranges = identical_code(program)
            tables, data_ranges = repeated_data(program)
            binary = replace(binary, identical_code=copies, repeated_data=tables)
            binary = with_deflated_copies(binary, image.data, code_ranges, data_ranges)
        if infer:
            binary = replace(binary, unoptimized=unoptimized_code(program, costs))
    columns = {"part": program.parts, "size": sizes} | {kind.value: n for kind, n in costs.items()}
    if units and units.names:
        columns["unit"] = _units_at(image.tables.in_dwarf(table.addresses), units)
        binary = replace(binary, units=stored_names(units.names))
        if infer or not units.libraries_inferred:
            libraries = stored_libraries(units, binary.path, table.names, columns["unit"])
            binary = replace(
                binary, libraries=libraries, libraries_inferred=units.libraries_inferred
            )
    if lines:
        binary = replace(binary, source_lines=source_lines(program, lines))
    if linked:
        binary = _with_pieces(binary, program, columns, infer)
        del program.edges  # to make room for the lists below
    count = int(named.sum())  # the symbols come first
    columns = {key: column[:count] for key, column in columns.items()}
    symbols = Symbols(
        name=table.names[:count],
        exported=table.exported[:count].tolist(),
        **{key: column.tolist() for key, column in columns.items()},
    )
    symbols.arrays.update(columns)
    totals = (unnamed, sizes[unnamed], costs[ByteClass.UNWIND][unnamed])
    return replace(
        with_gpu_details(binary, program),
        symbols=symbols,
        unnamed_functions=UnnamedFunctions(*(int(column.sum()) for column in totals)),
        imports=image.tables.imports,
        forwards=image.tables.forwards,
        zero_filled=_zero_filled(image.tables.zero_filled, table),
        notes=image.notes,
    )


def _with_pieces(
    binary: Binary, program: Program, columns: dict[str, Column], infer: bool
) -> Binary:
    """Follow the references, and charge each row for its data in `columns`."""
    image, prints, is_cut = program.image, fingerprints(program), program.is_cut
    return_freed_memory(len(image.data))
    sources, targets, _, _ = program.edges
    labels = label(program, infer, binary.has_all_names)
    image.release_pages()
    if not image.keeps_graph:
        program.forget_references()
    to_cut = program.has(is_cut, targets)
    used = users_of(sources[to_cut], targets[to_cut], is_cut, prints)
    own_relocations = columns["relocations"]
    for kind in (ByteClass.RODATA, ByteClass.DATA):
        cut_sizes = program.sizes * (is_cut & image.is_of(program.parts, kind))
        columns[kind.value] = sums_by(used.users, cut_sizes, program.count)
    columns["relocations"] = sums_by(used.users, own_relocations, program.count)
    literals, texts = literal_sums(program, prints)
    columns |= {"fingerprint": prints, "literals": literals}
    if image.compares:
        is_rust = any(found.traits.language == "rust" for found in labels.evidence)
        binary = replace(binary, build_signs=build_signs(program, texts, is_rust))
    else:  # a report's advice needs only this
        binary = replace(binary, build_signs=BuildSigns(aligned_percent=aligned_percent(program)))

    is_gpu = program.table.reasons == Reason.GPU
    rows = np.flatnonzero(~program.is_symbol & ~is_cut & ~is_gpu & (program.sizes > 0))
    rows = rows[np.argsort(program.offsets[rows])]
    image.release_pages()
    return_freed_memory(sources.nbytes)
    stored = columns.keys() & Pieces.__struct_fields__
    pieces = Pieces(
        name=[labels.names.get(row, "") for row in rows.tolist()],
        evidence=labels.chosen[rows].tolist(),
        basis=labels.bases[rows].tolist(),
        **{key: columns[key][rows].tolist() for key in stored},
    )
    items = np.where(program.is_symbol, np.arange(program.count), NOWHERE)
    items[rows] = program.is_symbol.sum() + np.arange(len(rows))
    is_data = is_cut & image.is_data(program.parts)
    charged = program.sizes * (is_data & program.has(items != NOWHERE, used.users))
    reads_code = binary.arch in SCANNERS or image.tables.read_fingerprints
    binary = replace(
        binary,
        pieces=pieces,
        label_users=_label_users(program, prints),
        part_overheads=sums_by(program.parts, charged, len(binary.parts)).tolist(),
        evidence=labels.evidence,
        export_crates=labels.export_crates,
        blobs=large_data(program, used, own_relocations, items),
        inference=infer,
        references="code" if reads_code else "relocations",
    )
    if image.keeps_graph:
        from sizeguard.measuring.program.graph import reference_graph

        binary = replace(binary, graph=reference_graph(program, items, used.users, own_relocations))
    return binary


def _zero_filled(sections: list[ZeroFilled], table: SymbolTable) -> list[LargeSymbol]:
    """The symbols claim this memory as they do the file, with its sections laid end to end."""
    sizes = [min(section.size, _LARGEST_SECTION) for section in sections]
    places = enumerate(zip(sections, sizes, accumulate(sizes, initial=0), strict=False))
    space = AddressSpace([Span(s.address, s.address + size, n, at) for n, (s, size, at) in places])
    table = table.select(np.flatnonzero(space.locate(table.addresses).room))
    if table.sizes.max(initial=0) < _SMALLEST_ZERO_FILLED:
        return []
    owned = claim_rows(RangeMap(), space, table, 0).sizes(len(table.names))
    rows = np.flatnonzero(owned >= _SMALLEST_ZERO_FILLED)
    found = [
        LargeSymbol(demangle(table.names[row]), int(owned[row]), sections[section].section)
        for row, section in zip(rows, space.locate(table.addresses[rows]).parts, strict=True)
    ]
    return sorted(found, key=lambda symbol: (-symbol.size, symbol.name))


def _overheads(program: Program) -> dict[ByteClass, Column]:
    def charged(addresses: Column, costs: Column | int) -> Column:
        return sums_by(program.rows_at(addresses), costs, program.count)

    image, table = program.image, program.table
    functions, relocations = image.tables.functions, np.zeros(len(table.names), np.int64)
    for entries in image.tables.relocations:
        relocations += charged(entries.addresses, entries.cost)
    costs = {
        ByteClass.DYNAMIC_SYMBOLS: table.dynamic_costs,
        ByteClass.STATIC_SYMBOLS: table.static_costs,
        ByteClass.UNWIND: charged(functions.addresses, functions.costs),
        ByteClass.RELOCATIONS: relocations,
    }
    # Tables that charge more than their class holds overlap, so their bytes get no owners.
    for kind, column in costs.items():
        if (total := column.sum(dtype=float)) > (room := image.binary.classes[kind]):
            image.notes.append(
                f"{kind} has no owners: its entries add up to {total:,.0f} bytes, "
                f"and the file has {room:,}"
            )
            costs[kind] = column * 0
    return costs


def _units_at(addresses: Column, units: CompileUnits) -> Column:
    """Compile units that share an inline function all list it. The first by name gets it."""
    ranges = sorted(units.ranges)
    starts, ends, indexes = (as_column([item[field] for item in ranges]) for field in range(3))
    return RangeMap().claim(starts, ends, indexes).owners_at(addresses)


def _label_users(program: Program, ranks: Column) -> dict[int, int]:
    """By row: the symbol that a compiler's label serves, whose bytes it would be if stripped."""
    names = program.table.names
    data = np.flatnonzero(program.is_symbol & ~program.is_function).tolist()
    rows = as_column([row for row in data if names[row].startswith(_LABELS)])
    if not len(rows):
        return {}
    is_used = program.is_cut.copy()
    is_used[rows] = True
    sources, targets, aims, _ = program.edges
    leads_on = np.zeros(program.count, bool)
    leads_on[sources] = leads_on[rows] = True
    kept = np.flatnonzero(program.has(is_used & leads_on, targets))
    # Code that indexes another table from an offset can seem to point into a label.
    kept = kept[aims[kept] == program.table.addresses[targets[kept]]]
    users = users_of(sources[kept], targets[kept], is_used, ranks).users[rows]
    functions = program.image.tables.functions.exception_tables
    addresses = program.table.addresses[rows].tolist()
    is_table = np.array([address in functions for address in addresses], bool)
    users[is_table] = program.rows_at(
        as_column([functions[a] for a in addresses if a in functions])
    )
    is_named = program.has(program.is_symbol & ~is_used, users)
    return dict(zip(rows[is_named].tolist(), users[is_named].tolist(), strict=True))
