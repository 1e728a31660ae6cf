"""From a layout to the Binary of a snapshot."""

from msgspec.structs import replace

from sizeguard.formats.layout import Layout
from sizeguard.formats.tables import CompileUnits
from sizeguard.measuring.identical import identical_code
from sizeguard.measuring.owners import Ownership
from sizeguard.measuring.parts import divide
from sizeguard.measuring.rows import Rows, merged_rows
from sizeguard.measuring.units import units_at
from sizeguard.snapshot.model import Binary, BinaryMetrics, ByteClass


def attribute(
    layout: Layout,
    data: memoryview,
    path: str,
    compressed_size: int | None,
    units: CompileUnits | None = None,
    rows: Rows | None = None,
) -> Binary:
    """`rows` are the layout's merged symbols, if the caller has them already."""
    parts, spans = divide(layout, data)
    classes = dict.fromkeys(ByteClass, 0)
    for part in parts:
        classes[part.kind] += part.size
    binary = Binary(
        path=path,
        format=layout.format,
        arch=layout.arch,
        kind=layout.kind,
        stripped=layout.stripped,
        names="exports" if layout.stripped else "symbols",
        metrics=BinaryMetrics(
            file_size=layout.file_size,
            compressed_size=compressed_size,
            stripped_size=layout.stripped_size,
            allocated_size=layout.allocated_size,
            text_size=layout.text_size,
            exports=layout.export_count,
            dependencies=None if layout.dependencies is None else len(layout.dependencies),
        ),
        dependencies=sorted(layout.dependencies or ()),
        classes=classes,
        sections=layout.sections,
        parts=parts,
        toolchain=layout.toolchain,
        soname=layout.soname,
        page_size=layout.page_size,
    )
    if layout.tables is None:
        return binary
    ownership = Ownership(layout.tables, rows or merged_rows(layout.tables), spans)
    symbols, unnamed = ownership.costs(parts, classes)
    # `strip -x` leaves a symbol table, but only the exports in it.
    if unnamed.count and not any(
        size and not is_export
        for size, is_export in zip(symbols.size, symbols.exported, strict=True)
    ):
        binary = replace(binary, names="exports")
    if units and units.names:
        symbols = replace(symbols, unit=units_at(ownership.addresses, units))
        binary = replace(binary, units=units.names)
    if layout.kind != "object":  # until they are linked, calls to different functions look alike
        code = [span for span in spans if parts[span.part].kind is ByteClass.CODE]
        binary = replace(binary, identical_code=identical_code(data, code, ownership))
    return replace(
        binary, symbols=symbols, unnamed_functions=unnamed, imports=layout.tables.imports
    )
