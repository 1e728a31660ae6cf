"""Measure the images that one file holds: itself, or its slices."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.errors import ContentError, SizeguardError, damaged
from sizeguard.formats import IMAGE_KINDS, read_image
from sizeguard.formats.dwarf import has_dwarf, line_table_cost, read_compile_units, read_line_table
from sizeguard.formats.layout import Layout
from sizeguard.inputs.members import slices_of
from sizeguard.measuring.build_signs import audited_crates, recorded_flags
from sizeguard.measuring.debug.checksum import loaded_checksum
from sizeguard.measuring.parts import OWNABLE, divide
from sizeguard.measuring.passes.gpu import with_gpu_sizes
from sizeguard.measuring.unknowns import with_unknowns
from sizeguard.measuring.waste.deflating import deflated
from sizeguard.snapshot.model import GPU_FILE, Binary, BinaryMetrics, Part, class_sizes

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, LineTable, SymbolEntries
    from sizeguard.measuring.debug.maps import LinkerMap
    from sizeguard.measuring.debug.sources import DebugSource
    from sizeguard.measuring.program.image import Image

# Is given an image's declared names and the long work on it, which it carries out.
Attributing = Callable[[list[str], Callable[[], Binary]], Binary]
_SLIM_MARK = re.compile(rb"__gnu_lto_slim\0")


class Need(Enum):
    NONE = auto()
    IF_SMALL = auto()  # and readable
    IF_READABLE = auto()
    FOR_LIBRARIES = auto()  # DWARF may be absent, but not damaged
    REQUIRED = auto()


class Options(Struct, frozen=True, kw_only=True):
    """What to read."""

    whole: bool = False  # any folder is one artifact, as an installed one is
    opens: bool = True  # else such a folder is only listed, and seems to hold nothing but data
    symbols: bool = True
    # Among an artifact's members, only these need symbols. Each has the figures to be explained.
    symbols_of: Mapping[str, set[str]] | None = None
    infer: bool = True
    graph: bool = False  # keep the references, which only `why`, causes and advice use
    compares: bool = True  # make the checksums that only a comparison of builds needs
    audits: bool = True  # look for copies and lost names, which only advice and rules on names use
    parses_names: bool = False  # as the causes of a figure or a change will need
    deflate: bool = False  # compress what a zip holds, to predict download savings
    compile_units: Need = Need.NONE
    source_lines: Need = Need.NONE
    small_lines: float = 0  # the bytes of line table that are small, for each byte of an image
    mentions: bool = False  # search the other files of a zip for the names of exports and files
    debug_images: "tuple[DebugSource, ...]" = ()
    checksums: bool = False  # some debug file has no build id, and pairs by its code and data


def measure_images(
    data: memoryview,
    path: str,
    compressed_size: int | None,
    options: Options,
    attributing: Attributing = lambda _names, work: work(),
) -> list[Binary]:
    """Return one binary for each slice, and none for a debug-only file."""
    binaries = []
    for kind, image in slices_of(data):
        if kind not in IMAGE_KINDS:
            raise ContentError("is damaged: one of its slices is not a Mach-O image")
        # Damaged tables are an error also in a binary that has nothing to explain.
        layout = read_image(kind, image, tables=options.symbols or options.symbols_of is not None)
        layout = layout if options.symbols else replace(layout, tables=None)
        if _awaits_compiling(layout, image):
            layout = replace(layout, text_size=None, allocated_size=None)
        if not layout.debug_only:
            binaries.append(_measured(layout, image, path, compressed_size, options, attributing))
    return _with_unserved_slices_noted(binaries, options.debug_images)


def _with_unserved_slices_noted(
    slices: list[Binary], sources: "Sequence[DebugSource]"
) -> list[Binary]:
    """Each architecture is linked apart, so a map or a thin debug file serves only one."""
    served = [[source for source in sources if source.belongs_to(b)] for b in slices]
    if all(served) or not any(served):
        return slices
    binary, (source, *_) = next(pair for pair in zip(slices, served, strict=True) if pair[1])
    way_out = source.slices_hint([b.arch for b in slices])

    def noted(other: Binary) -> Binary:
        note = (
            f"--debug-file serves the {binary.arch} slice but not the {other.arch} one; {way_out}"
        )
        return replace(other, notes=[*other.notes, note])

    return [b if found else noted(b) for b, found in zip(slices, served, strict=True)]


def _awaits_compiling(layout: Layout, image: memoryview) -> bool:
    """GCC marks an LTO object that has no machine code beside its own form of the program."""
    is_lto = any(section.name.startswith(".gnu.lto_") for section in layout.sections)
    return is_lto and layout.kind == "object" and _SLIM_MARK.search(image) is not None


def _has_names(layout: Layout) -> bool:
    """A stripped object keeps its symbols, unless it has nothing to name."""
    if layout.arch == GPU_FILE:
        return True
    if layout.kind != "object":
        return not layout.stripped
    is_empty = not any(s.vm_size for s in layout.sections if s.kind in OWNABLE)
    return is_empty or layout.has_symbol_table


def _measured(
    layout: Layout,
    image: memoryview,
    path: str,
    compressed_size: int | None,
    options: Options,
    attributing: Attributing,
) -> Binary:
    """Debug files make up for what the image lacks: a symbol table, DWARF, or both."""
    parts, spans = divide(layout, image)
    binary = with_gpu_sizes(sizes_only(layout, parts, path, compressed_size), image, spans)
    if options.deflate and compressed_size is not None:
        binary = replace(binary, deflated=deflated(binary, layout, image, spans))
    if options.checksums:
        binary = replace(binary, loaded_checksum=loaded_checksum(layout, image))
    twins = [twin for twin in options.debug_images if twin.belongs_to(binary)]
    if maps := _maps_among(twins):
        binary = replace(binary, linker_maps=(objections := _objections(maps, layout, image)))
        fitting = [link_map for link_map in maps if not objections[link_map.fingerprint]]
        twins = [twin for twin in twins if twin not in maps] + [*fitting[:1]]
    has_own = layout.has_symbol_table
    names = "debug_file" if not has_own and any(t.has_symbols for t in twins) else None
    if tables := layout.tables:
        from sizeguard.measuring.program.image import Image  # which imports numpy

        # A map adds nothing to a whole symbol table.
        is_whole = has_own and tables.static.has_locals
        useful = [t for t in twins if t.has_symbols and not (is_whole and t in maps)]
        if useful:
            source, static = _fullest(useful, layout)
            if len(static.names) > len(tables.static.names):
                free = replace(static, costs=static.costs * 0)  # that table is not shipped
                tables, names = replace(tables, static=free), "debug_file"
            elif names:  # the exports were all that it could name, but it tells what is missing
                keys = ("is_partial", "loss", "loss_unless_literals", "open_end")
                signs = {key: getattr(static, key) for key in keys}
                tables = replace(tables, static=replace(tables.static, **signs))
            if names and static.is_partial:
                names = "partial_map" if source in maps else "partial_debug_file"
        units = _compile_units(layout, image, twins, options.compile_units)
        lines = _line_table(layout, image, twins, options)
        binary = replace(binary, names=names or binary.names)  # which decides what is inferred
        flags = recorded_flags(layout, image, searches_dwarf=options.compares)
        binary = replace(binary, toolchain=replace(binary.toolchain, flags=flags))
        binary = replace(binary, crates=audited_crates(layout, image))
        binary = _attributed(
            Image(binary, image, tables, spans), units, lines, options, attributing
        )
    return with_unknowns(replace(binary, names=names) if names else binary, layout)


def _attributed(
    image: "Image",
    units: "CompileUnits | None",
    lines: "LineTable | None",
    options: Options,
    attributing: Attributing,
) -> Binary:
    from sizeguard.measuring.attribution import attribute
    from sizeguard.measuring.program.table import declared_symbols

    image.keeps_graph, image.compares = options.graph, options.compares
    image.audits = options.audits
    image.release_pages()
    work = partial(attribute, image, units, options.infer, lines)
    return attributing(declared_symbols(image).names, work)


def _maps_among(twins: "Sequence[DebugSource]") -> "list[LinkerMap]":
    if not twins:
        return []
    from sizeguard.measuring.debug.maps import LinkerMap

    return [twin for twin in twins if isinstance(twin, LinkerMap)]


def _objections(
    maps: "Sequence[LinkerMap]", layout: Layout, image: memoryview
) -> dict[str, str | None]:
    """Why each is not this image's. It takes the tables to tell, even for sizes."""
    layout = layout if layout.tables else read_image(layout.format, image, tables=True)
    objections = {}
    for link_map in maps:
        with link_map.location.reading():
            objections[link_map.fingerprint] = link_map.objection(layout, image)
    return objections


def _fullest(
    sources: "Sequence[DebugSource]", layout: Layout
) -> "tuple[DebugSource, SymbolEntries]":
    """The first that lacks no names, or else the one that has the most."""
    partial_tables = []
    for source in sources:
        with source.location.reading():
            if (static := source.symbols(layout)).is_dropped:
                raise damaged("its names cannot be read")
        if not static.is_partial:
            return source, static
        partial_tables.append((source, static))
    return max(partial_tables, key=lambda pair: len(pair[1].names))


def sizes_only(layout: Layout, parts: list[Part], path: str, compressed: int | None) -> Binary:
    return Binary(
        path=path,
        format=layout.format,
        arch=layout.arch,
        kind=layout.kind,
        stripped=layout.stripped,
        names="symbols" if _has_names(layout) else "exports",
        metrics=BinaryMetrics(
            file_size=layout.file_size,
            compressed_size=compressed,
            stripped_size=layout.stripped_size,
            allocated_size=layout.allocated_size,
            text_size=layout.text_size,
            exports=layout.export_count,
            dependencies=None if layout.dependencies is None else len(layout.dependencies),
        ),
        dependencies=sorted(layout.dependencies or ()),
        classes=class_sizes(parts),
        sections=layout.sections,
        parts=parts,
        toolchain=layout.toolchain,
        soname=layout.soname,
        page_size=layout.page_size,
    )


def _compile_units(
    layout: Layout, image: memoryview, twins: "Sequence[DebugSource]", need: Need
) -> "CompileUnits | None":
    link_map = next((twin for twin in _maps_among(twins) if twin.has_units), None)
    if link_map is None:
        return _source_files(layout, image, twins, need)
    from sizeguard.measuring.debug.maps.units import with_map

    objects = _units(link_map, layout)
    others = [twin for twin in twins if twin is not link_map]
    need = Need.IF_READABLE if need is Need.FOR_LIBRARIES else need
    sources = _source_files(layout, image, others, need)
    return with_map(sources, objects) if sources else objects


def _source_files(
    layout: Layout, image: memoryview, twins: "Sequence[DebugSource]", need: Need
) -> "CompileUnits | None":
    """Those that tell the libraries are always read, since causes name them."""
    for twin in twins:
        if twin.has_units and twin.has_libraries:
            return _units(twin, layout)
    if need is Need.NONE:
        return None
    readers = [partial(_units, twin, layout) for twin in twins if twin.has_units]
    if has_dwarf(layout):
        readers.insert(0, partial(read_compile_units, layout, image))
    failures = []
    for read in readers:
        try:
            return read()
        except SizeguardError as error:
            failures.append(error)
    if need is not Need.IF_READABLE and failures:
        raise failures[0]
    return None


def _line_table(
    layout: Layout, image: memoryview, twins: "Sequence[DebugSource]", options: Options
) -> "LineTable | None":
    """The image's own, or else that of the first debug file whose table can be read."""
    if (need := options.source_lines) is Need.NONE:
        return None
    readers: list[tuple[int, Callable[[], LineTable | None]]] = [
        (line_table_cost(layout), partial(read_line_table, layout, image)),
        *((twin.line_table_cost, partial(_lines, twin, layout)) for twin in twins),
    ]
    failures = []
    for cost, read in readers:
        if cost and (need is not Need.IF_SMALL or cost <= options.small_lines * len(image)):
            try:
                return read()
            except SizeguardError as error:
                failures.append(error)
    if need is Need.REQUIRED and failures:
        raise failures[0]
    return None


def _lines(source: "DebugSource", layout: Layout) -> "LineTable | None":
    with source.location.reading():
        return source.line_table(layout)


def _units(source: "DebugSource", layout: Layout) -> "CompileUnits":
    with source.location.reading():
        return source.compile_units(layout)
