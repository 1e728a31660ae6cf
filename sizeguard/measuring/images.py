"""Measure the images that one file holds: itself, its slices, or its objects."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.groups import Grouping
from sizeguard.analysis.summary import sort_names, summarize
from sizeguard.errors import ContentError, SizeguardError
from sizeguard.formats import IMAGE_KINDS, read_image
from sizeguard.formats.dwarf import has_dwarf, read_compile_units
from sizeguard.formats.layout import Layout
from sizeguard.formats.tables import CompileUnits
from sizeguard.inputs import ar
from sizeguard.inputs.slices import slices_of
from sizeguard.inputs.sniff import HEAD_SIZE, sniff
from sizeguard.measuring.background import in_background
from sizeguard.measuring.binary import attribute
from sizeguard.measuring.debug_files import DebugImage, has_symbol_table
from sizeguard.measuring.rows import merged_rows
from sizeguard.snapshot.model import Binary, Member

Announce = Callable[[str], None]  # names the file that is about to be parsed
_MANY_SYMBOLS = 20_000


class Options(Struct, frozen=True):
    symbols: bool
    grouping: Grouping
    compile_units: bool = False
    debug_images: tuple[DebugImage, ...] = ()
    spare_core: bool = False  # no other task is running


class Found(NamedTuple):
    """What one task found in an artifact."""

    members: list[Member]
    binaries: list[Binary]


def is_static_library(data: memoryview) -> bool:
    return all(kind == "ar" for kind, _ in slices_of(data))


def measure_images(
    data: memoryview, path: str, compressed_size: int | None, options: Options
) -> list[Binary]:
    """Return one binary for each slice, and none for a debug-only file."""
    binaries = []
    for kind, image in slices_of(data):
        if kind not in IMAGE_KINDS:
            raise ContentError("is damaged: one of its slices is not a Mach-O image")
        layout = read_image(kind, image, tables=options.symbols)
        if not layout.debug_only:
            binaries.append(_measured(layout, image, path, compressed_size, options))
    return binaries


def _measured(
    layout: Layout, image: memoryview, path: str, compressed_size: int | None, options: Options
) -> Binary:
    """Debug files make up for what the image lacks: a symbol table, DWARF, or both."""
    twins = [twin for twin in options.debug_images if twin.belongs_to(layout)]
    namer = next((twin for twin in twins if twin.has_symbols), None)
    static = namer.symbols() if namer and layout.tables else None
    if static and layout.tables and len(static.names) > len(layout.tables.static.names):
        free = replace(static, costs=[0] * len(static.costs))  # that table is not shipped
        layout = replace(layout, tables=replace(layout.tables, static=free))
    elif has_symbol_table(layout):
        namer = None
    units = _compile_units(layout, image, twins, options)
    rows = merged_rows(layout.tables) if layout.tables else None
    names = rows.names if rows else []
    worth_a_core = options.spare_core and len(names) >= _MANY_SYMBOLS
    with in_background(partial(sort_names, names, options.grouping), worth_a_core) as sorted_names:
        binary = attribute(layout, image, path, compressed_size, units, rows)
        binary = summarize(binary, options.grouping, sorted_names() if rows else None)
    return replace(binary, names="debug_file") if namer else binary


def _compile_units(
    layout: Layout, image: memoryview, twins: Sequence[DebugImage], options: Options
) -> CompileUnits | None:
    """Unreadable DWARF is an error only if the rows depend on it."""
    needed = options.grouping.by == "compileunit"
    if not options.symbols or not (needed or options.compile_units):
        return None
    readers = [twin.compile_units for twin in twins if twin.has_dwarf]
    if has_dwarf(layout):
        readers.insert(0, lambda: read_compile_units(layout, image))
    failures = []
    for read in readers:
        try:
            return read()
        except SizeguardError as error:
            failures.append(error)
    if needed and failures:
        raise failures[0]
    return None


def measure_objects(data: memoryview, options: Options) -> Found:
    """Measure a static library. Members of one name are told apart as `a.o`, `a.o#2`."""
    found = Found([], [])
    for _, library in slices_of(data):
        seen: Counter[str] = Counter()
        for name, content in ar.members(library):
            seen[name] += 1
            path = name if seen[name] == 1 else f"{name}#{seen[name]}"
            binaries = []
            if sniff(bytes(content[:HEAD_SIZE])) in IMAGE_KINDS:
                try:
                    binaries = measure_images(content, path, None, options)
                except ContentError as error:
                    raise ContentError(f"member {name} {error.message}", error.hint) from error
            kind = "binary" if binaries else "data"
            found.members.append(Member(path, kind, len(content), None, None))  # type: ignore[arg-type]
            found.binaries.extend(binaries)
    return found
