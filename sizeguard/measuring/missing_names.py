"""Tell whether names are lost: all the local ones, as after `strip -x`, or only some."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Column, as_column, lost
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.machine_code import CALL, OPERAND
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap
from sizeguard.measuring.program.references import scanned_targets
from sizeguard.measuring.program.table import Reason
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import among
from sizeguard.system.patterns import lazy_pattern

# Zeros, traps and the bytes of the no-op instructions of x86, Arm, RISC-V, PowerPC and s390x.
# Every function has some other byte, if only in its return.
_FILLER = bytes.fromhex("00cc 90662e0f1f404480848d747626b4b6 2003d5d4 1301 60 07")
# The start files and the linker give these no size, and they do not name what follows them.
_MARK = lazy_pattern(
    r"frame_dummy|call_gmon_start|call_weak_fn|_*(dso_handle|data_start|bss_start|edata|end|TMC_\w+)_*"
)
# ELF sections in which compilers give everything a name. Constants may have none.
_VARIABLES = lazy_pattern(r"\.[lst]?(data|bss)(?!\.rel\.ro|.*\.\.?L)(\..*)?")
_OWN_CONSTANT = lazy_pattern(
    r"\.(?:rodata|data\.rel\.ro(?:\.local)?+)\.(?!.*(?:\.L|str\d|cst\d))(\w.*)"
)
_MOST_ALIGNMENT = 1 << 16
_ENOUGH_CODE = 64  # bytes, to tell a function from padding
_TEXT = lazy_pattern(rb"[\t\n\r\x1b\x20-\x7e]++\0")
_LONGEST_LITERALS = 8
_CUT = (
    "its map ends before a variable at {:#x}, so it may be cut short; pass the whole map, "
    "link with -dead_strip or /MAPINFO:EXPORTS, which end it with a list, or pass a dSYM or PDB"
)


def lacks_local_names(program: Program) -> bool:
    """A program may have no local symbol to begin with, so some code must also lack a name."""
    table, sizes, named = program.table, program.sizes, program.is_symbol
    has_locals = program.image.tables.static.has_locals
    if sizes[np.isin(table.reasons, (Reason.BOUNDARY, Reason.GO_TABLE))].any():
        return not (has_locals and sizes[named & ~table.exported].any())
    by_symbols = RangeMap(*(column[named[program.owned.owners]] for column in program.owned))
    return not has_locals and _has_unnamed_code(program.image, by_symbols, program.offsets[named])


def _has_unnamed_code(image: Image, owned: RangeMap, starts: Column) -> bool:
    """For a file without unwind records. `starts` are the file offsets of its symbols."""
    starts = np.sort(starts)
    for span in image.spans_of(ByteClass.CODE):
        end = span.offset + span.end - span.start
        first, last = np.searchsorted(owned.ends, (span.offset, end), "right")
        gaps = np.append(span.offset, owned.ends[first:last])
        gaps = gaps[owned.free_bytes_at(gaps) > 0]
        # A symbol without a size still names what follows it.
        following = np.searchsorted(starts, gaps)
        for start, index in zip(gaps.tolist(), following.tolist(), strict=True):
            stop = min(end, int(starts[index])) if index < len(starts) else end
            if bytes(image.data[start:stop]).strip(_FILLER):
                return True
    return False


def lost_names(program: Program) -> str | None:
    """The first sign of a function or variable that no symbol names, with the way out."""
    image, static = program.image, program.image.tables.static
    if static.loss:
        return static.loss
    for place, loss in static.loss_unless_literals.items():
        if _is_table(bytes(image.rest(place.start)[: len(place)])):
            return loss
    if static.open_end and (address := _unlisted_variable(program, *static.open_end)):
        return _CUT.format(address)
    if static.is_partial is not None:  # which its reader told from each object file's share
        return None
    named = _named_ranges(program)
    if (address := _nameless_function(program, named)) is not None:
        return lost(f"the function at {address:#x}")
    # Go's linker leaves out the names of the compiler's own variables.
    if image.binary.format != "elf" or (image.binary.toolchain.compiler or "").startswith("Go"):
        return None
    if image.binary.kind == "object" and static.has_locals:  # so it was not stripped
        return None
    section = next(_sections_with_nameless_data(program, named), None)
    return section and lost(f"data in {section}")


def _named_ranges(program: Program) -> RangeMap:
    """By address. A symbol without a size runs to the next, as in assembly."""
    table = program.table
    rows = np.flatnonzero(program.is_symbol & (table.addresses != NO_ADDRESS))
    starts, sizes = table.addresses[rows], table.sizes[rows]
    edges, unsized = np.sort(starts), np.flatnonzero(sizes == 0)
    following = np.append(edges, edges[-1:] + _MOST_ALIGNMENT)
    sizes[unsized] = following[np.searchsorted(edges, starts[unsized], "right")] - starts[unsized]
    for index in unsized.tolist():
        if _MARK.fullmatch(name := table.names[rows[index]]):
            sizes[index] = program.image.word_size * ("handle" in name or "data_start" in name)
    return RangeMap().claim(starts, starts + sizes, rows)


def _nameless_function(program: Program, named: RangeMap) -> int | None:
    """One that has an unwind record or is called. Other code may be a table, in assembly."""
    image, table = program.image, program.table
    rows = np.flatnonzero(program.is_nameless)
    rows = rows[~among(table.addresses[rows], table.addresses[program.is_symbol])]
    rows = rows[named.owners_at(table.addresses[rows]) == NOWHERE]
    is_marked = table.reasons[rows] == Reason.BOUNDARY
    starts = table.addresses[rows[is_marked]]
    has_few_records = 2 * len(image.tables.functions.addresses) < program.is_function.sum()
    if image.tables.read_pointers and (has_few_records or not is_marked.all()):
        targets, kinds = scanned_targets(image, program.owned)
        called = targets[kinds == CALL]
        # The scan also takes other bytes for calls, so it counts alone only for want of records.
        called = called if has_few_records else called[among(called, table.addresses[rows])]
        starts = np.append(starts, called[image.is_code(image.space.locate(called).parts)])
    for place in image.tables.static.runtime if len(starts) else ():
        starts = starts[(starts < place.start) | (starts >= place.stop)]
    places = image.space.locate(starts).offsets
    rooms = np.minimum(named.free_bytes_at(starts), _ENOUGH_CODE)
    for start, place, room in zip(starts.tolist(), places.tolist(), rooms.tolist(), strict=True):
        if bytes(image.data[place : place + room]).strip(_FILLER):
            return int(start)
    return None


def _sections_with_nameless_data(program: Program, named: RangeMap) -> Iterator[str]:
    """ELF gives each variable's size, so what lies between them must be alignment or a literal."""
    image = program.image
    is_object = image.binary.kind == "object"
    parts = image.binary.parts
    stored = [(parts[s.part].section, s.start, s.end, image.data[s.offset :]) for s in image.spans]
    empty = [(s.section, s.address, s.address + s.size, b"") for s in image.tables.zero_filled]
    functions = set(compress(program.table.names, image.is_code(program.parts) & is_object))
    for section, start, end, data in (*stored, *empty):
        own = _OWN_CONSTANT.fullmatch(section) if is_object else None
        # A function's jump table is in a section that is named for the function.
        is_own = own and functions.isdisjoint((own[1], own[1].partition(".")[2]))
        is_shared = is_object and section == ".rodata"
        if not (is_own or is_shared or _VARIABLES.fullmatch(section)):
            continue
        inside = named.within(start, end)
        gaps = zip([start, *inside.ends.tolist()], [*inside.starts.tolist(), end], strict=True)
        for first, last in ((first, last) for first, last in gaps if first < last):
            content = bytes(data[first - start :][: last - first])
            if is_shared:
                is_lost = _is_table(content)
            elif is_object:
                is_lost = first == start or not _is_padding(content, first - start, last - start)
            else:  # GCC keeps a local array's first value among the variables, if it has pointers
                places = np.append(image.pointers.places, image.pointers.import_places)
                is_lost = not (
                    _is_padding(content, first, last) or ((places >= first) & (places < last)).any()
                )
            if is_lost:
                yield section


def _is_padding(content: bytes, start: int, end: int) -> bool:
    return end - start < min(end & -end, _MOST_ALIGNMENT) and not content.strip(b"\0")


def _is_table(content: bytes) -> bool:
    """Literals are text or short, and an object's jump tables are still zeros."""
    return len(_TEXT.sub(b"", content).strip(b"\0")) > _LONGEST_LITERALS


def _unlisted_variable(program: Program, listed: Column, end: int) -> int | None:
    """An address of writable data from `end` on, which the program uses and the map lacks."""
    image = program.image
    targets, kinds = scanned_targets(image, program.owned)
    used = np.append(targets[kinds == OPERAND], image.pointers.targets)
    used = used[(used >= end) & ~np.isin(used, listed)]
    places = [
        (s.start, s.end)
        for s in image.spans_of(ByteClass.DATA)
        if image.binary.parts[s.part].section in (".data", "__DATA,__data")
    ]
    places += [(s.address, s.address + s.size) for s in image.tables.zero_filled]
    found = (used[(used >= start) & (used < stop)] for start, stop in places)
    return min(np.concatenate([as_column(), *found]).tolist(), default=None)
