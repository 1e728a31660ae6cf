"""Say on a binary which of its tables were dropped, and which facts are unknown without them."""

from itertools import compress

from msgspec.structs import replace

from sizeguard.formats.layout import Layout, Loss
from sizeguard.snapshot.model import Binary, ByteClass, Unknown


def with_unknowns(binary: Binary, layout: Layout) -> Binary:
    losses, unknown = layout.dropped.losses, set()
    if Loss.CLASSES in losses:
        unknown.add(Unknown.CLASSES)
        if _has_gaps_for_sizes(binary, layout):  # which now take in the table's bytes
            unknown.add(Unknown.SYMBOL_SIZES)
    if Loss.BOUNDARIES in losses and (
        _has_gaps_for_sizes(binary, layout) or _has_unsized_functions(layout)
    ):
        unknown.add(Unknown.SYMBOL_SIZES)
    if binary.names != "debug_file" and Loss.NAMES in losses:
        unknown |= {Unknown.NAMES, Unknown.SYMBOL_SIZES}
    if binary.names == "symbols" and Loss.BOUNDARIES in losses and _may_lack_locals(binary, layout):
        unknown.add(Unknown.NAMES)
    return replace(
        binary,
        names="exports" if Unknown.NAMES in unknown else binary.names,
        notes=[*layout.dropped.notes.values(), *binary.notes],
        unknown=tuple(sorted(fact.value for fact in unknown)),
    )


def _has_gaps_for_sizes(binary: Binary, layout: Layout) -> bool:
    """Tell whether a symbol may end only where the next thing starts, as in any debug file."""
    has_debug_file = binary.names not in ("symbols", "exports")
    return layout.tables is not None and (has_debug_file or layout.tables.static.contiguous)


def _has_unsized_functions(layout: Layout) -> bool:
    code = [region for region in layout.regions if region.kind is ByteClass.CODE]
    if layout.tables is None or not code:
        return False
    start, end = min(r.address for r in code), max(r.address + r.size for r in code)
    tables = (layout.tables.static, layout.tables.exports)
    unsized = (table.addresses[table.sizes == 0] for table in tables)
    return any(((addresses >= start) & (addresses < end)).any() for addresses in unsized)


def _may_lack_locals(binary: Binary, layout: Layout) -> bool:
    """A function without a name is what gives `strip -x` away, and that takes boundaries."""
    if layout.tables is None or binary.symbols is None:
        return False
    internal = compress(binary.symbols.size, (not flag for flag in binary.symbols.exported))
    return not (layout.tables.static.has_locals and any(internal))
