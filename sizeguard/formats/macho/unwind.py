"""Function boundaries from LC_FUNCTION_STARTS, and what each function's unwind records cost."""

import struct
from bisect import bisect_left
from collections import Counter
from functools import partial
from itertools import pairwise

from sizeguard.errors import damaged
from sizeguard.formats.eh_frame import read_eh_frame
from sizeguard.formats.layout import UNWIND_TABLE, Loss
from sizeguard.formats.macho.commands import Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.records import column, uleb128
from sizeguard.formats.tables import Functions, as_column, as_sizes
from sizeguard.snapshot.model import ByteClass

_REGULAR_PAGE = 2
_INDEX_ENTRY_SIZE, _LSDA_ENTRY_SIZE = 12, 8


def read_functions(image: Image) -> tuple[Functions, dict[int, int]]:
    """Return the functions, and the function that each exception table belongs to, by address."""
    if image.kind == "object" or image.debug_only:
        return Functions(), {}  # their records lack addresses, and symbols give every boundary
    table = image.section("__TEXT,__gcc_except_tab")
    except_table = range(table.address, table.address + table.file_size) if table else range(0)
    attempt = image.dropped.attempt
    compact = attempt("its compact unwind table", partial(_compact_unwind, image), None)
    costs, lsdas = compact or (Counter[int](), {})
    places = sorted(place for place in lsdas if place in except_table)
    for start, end in pairwise([*places, except_table.stop]):
        costs[lsdas[start]] += end - start

    read_starts = partial(_function_starts, image)
    starts = attempt("its table of function starts", read_starts, None, Loss.BOUNDARIES)
    # Both kinds of record can point at one exception table, which must be charged only once.
    read_frames = partial(_frames, image, range(0) if places else except_table)
    frames = attempt(UNWIND_TABLE, read_frames, Functions(), *[] if starts else [Loss.BOUNDARIES])
    if not starts:
        # Compact records merge neighbours that unwind alike, so they give no boundaries.
        return frames, lsdas
    for address, cost in zip(frames.addresses.tolist(), frames.costs.tolist(), strict=True):
        costs[address] += cost

    ordered = list(starts)
    addresses: list[int] = []
    sizes: list[int] = []
    for section in image.sections:
        if section.kind is ByteClass.CODE:
            end = section.address + section.size
            inside = ordered[bisect_left(ordered, section.address) : bisect_left(ordered, end)]
            addresses += inside
            sizes += [after - start for start, after in pairwise([*inside, end])]
    if len(set(addresses)) < len(addresses):
        raise damaged("its code sections overlap")
    totals = [starts[at] + costs.get(at, 0) for at in addresses]
    tables = frames.exception_tables | lsdas
    return Functions(as_column(addresses), as_sizes(sizes), as_column(totals), tables), lsdas


def _function_starts(image: Image) -> dict[int, int]:
    """Return each start, in rising order, with the bytes that encode it."""
    deltas = bytes(image.blob(Blob.FUNCTION_STARTS))
    mask = ~1 if image.has_thumb else ~0
    starts = {}
    address, position = image.base, 0
    while position < len(deltas) and deltas[position]:
        delta, after = uleb128(deltas, position)
        address += delta
        starts[address & mask] = after - position
        position = after
    return starts


def _frames(image: Image, except_table: range) -> Functions:
    section = image.section("__TEXT,__eh_frame")
    if section is None:
        return Functions()
    content = section.content(image.data)
    return read_eh_frame(content, section.address, image.order, image.pointer_size, except_table)


def _compact_unwind(image: Image) -> tuple[Counter[int], dict[int, int]]:
    """Return the bytes of __unwind_info by function, and the function of each exception table."""
    costs: Counter[int] = Counter()
    section = image.section("__TEXT,__unwind_info")
    if section is None or not section.file_size:
        return costs, {}
    info, base = section.content(image.data), image.base
    unread = len(info)

    def words(offset: int, count: int, size: int, field: int = 0) -> list[int]:
        if offset + count * size > len(info) or count < 0:
            raise damaged("a table of __unwind_info lies outside it")
        return column(info[offset : offset + count * size], size, field, "I", image.order)

    index_at, index_count = words(20, 2, 4)
    firsts, pages, lsda_lists = (
        words(index_at, index_count, _INDEX_ENTRY_SIZE, field) for field in (0, 4, 8)
    )
    for first, page in zip(firsts, pages, strict=True):
        if page == 0:  # the last entry only marks the end
            continue
        kind, entries_at, count = struct.unpack_from(image.prefix + "IHH", info, page)
        size = 8 if kind == _REGULAR_PAGE else 4
        unread -= count * size
        if unread < 0:
            raise damaged("the pages of __unwind_info overlap")
        for word in words(page + entries_at, count, size):
            costs[base + (word if kind == _REGULAR_PAGE else first + (word & 0xFFFFFF))] += size

    lsdas = {}
    if lsda_lists:
        count = (lsda_lists[-1] - lsda_lists[0]) // _LSDA_ENTRY_SIZE
        functions, tables = (words(lsda_lists[0], count, _LSDA_ENTRY_SIZE, at) for at in (0, 4))
        for function, table in zip(functions, tables, strict=True):
            costs[base + function] += _LSDA_ENTRY_SIZE
            lsdas[base + table] = base + function
    return costs, lsdas
