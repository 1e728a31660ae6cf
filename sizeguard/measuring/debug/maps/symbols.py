"""The symbol table that a map stands for."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.maps.model import Input
from sizeguard.formats.tables import Column, SymbolEntries, as_column, as_sizes, lost
from sizeguard.measuring.debug.maps.placed import Placed, is_name, prefer_mangled
from sizeguard.symbols.demangle import demangle, is_demangled

# The C runtime's start files hold a few local names in every program.
_START_FILE = re.compile(r"(?:.*[/\\])?(?:[Sr]?crt|dllcrt|clang_rt\.crt)[\w.-]*\.o")
# The toolchain's own libraries, which no project can compile with other flags.
_RUNTIME = re.compile(
    r"(?:.*[/\\])?lib(?:gcc(?:_eh)?|s(?:td|up)c\+\+(?:fs|_nonshared)?|c\+\+(?:abi)?|unwind|c(?:_nonshared)?"
    r"|m(?:-[\d.]+)?|(?:win)?pthread|atomic|ssp|gomp|gfortran|quadmath|clang_rt\.[\w.-]+"
    r"|mingw(?:32|ex|thrd)|moldname|msvcr[\w-]+|ucrt\w*)\.a\(.*\)"
)
_LINKER_MADE = ("linker stubs", "ertr000001.o")
_VARIABLES = re.compile(r"\.(bss|data)(?!\.rel\.ro|.*\.\.?L)(\..*)?")
_SHARED_DATA = re.compile(r"\.(t?bss|tdata|data(\.rel(\.ro)?(\.local)?)?)")


def read_symbols(placed: Placed) -> SymbolEntries:
    exports = placed.tables.exports
    export_sizes = dict(zip(exports.addresses.tolist(), exports.sizes.tolist(), strict=True))
    edges = sorted({*placed.starts, *placed.names, *placed.functions, *placed.exports})
    rows = []
    for address, listed in sorted(placed.names.items()):
        if mangled := [name for name in placed.exports.get(address, ()) if name.startswith("_Z")]:
            listed = prefer_mangled(listed, mangled)
        size = export_sizes.get(address) or _size(placed, address, edges)
        rows += [(name, address, size) for name in dict.fromkeys(listed)]
    rows += [(name, NO_ADDRESS, 0) for name in _thread_locals(placed)]
    return SymbolEntries(
        [name for name, _, _ in rows],
        as_column([address for _, address, _ in rows]),
        as_sizes([size for _, _, size in rows]),
        as_column([0] * len(rows)),
        is_partial=not _has_locals(placed),
        loss=_loss(placed, export_sizes),
        loss_unless_literals=_constants(placed, export_sizes),
        open_end=None if placed.link.has_trailer else _open_end(placed),
    )


def _thread_locals(placed: Placed) -> list[str]:
    """Each once, although a section and an export may both spell it mangled."""
    listed = sorted(filter(is_name, placed.link.thread_locals), key=is_demangled, reverse=True)
    found = {demangle(name): name for name in listed}
    exports = set(map(demangle, placed.tables.exports.names)) if found else set()
    return [name for readable, name in found.items() if readable not in exports]


def _open_end(placed: Placed) -> tuple[Column, int]:
    """The last list of a map is in address order. From link.exe it is that of static symbols."""
    starts = placed.starts
    has_statics = any(first > second for first, second in pairwise(starts))
    if not starts or (placed.link.numbers_sections and not has_statics):
        return as_column(starts), max(starts, default=0)
    return as_column(starts), starts[-1] + (placed.link.symbols[-1].size or 0)


def _size(placed: Placed, address: int, edges: list[int]) -> int:
    """Use the map's figure, else the unwind record's, else the room up to whatever is next."""
    stated = placed.sizes.get(address)
    function = placed.functions.get(address)
    if stated is not None and (placed.layout.format == "elf" or (stated and not function)):
        return stated
    home = placed.input_at(address)
    assert home is not None
    if placed.layout.format == "elf" and not function and _START_FILE.fullmatch(home.file):
        return 0  # as in their own symbol tables
    room = home.address + home.size - address
    if (following := bisect_right(edges, address)) < len(edges):
        room = min(room, edges[following] - address)
    is_alone = address in placed.section_names and not placed.is_shared(address)
    if placed.layout.format == "elf" and is_alone:
        return room
    return min(function or room, room)


def _has_locals(placed: Placed) -> bool:
    """False if an object file shows signs of a function or variable that the map does not name."""
    if placed.link.lists_locals:  # link.exe has those only of objects that kept them
        return not (placed.link.numbers_sections and placed.unnamed_functions)
    homes = [*filter(None, map(placed.input_at, placed.unnamed_functions))]
    homes += [
        item
        for item in placed.inputs
        if item.address not in placed.names
        and (item.section == ".text" or _SHARED_DATA.fullmatch(item.section))
    ]
    return all(_is_of_toolchain(item.file) for item in homes)


def _is_of_toolchain(file: str) -> bool:
    return bool(_START_FILE.fullmatch(file) or _RUNTIME.fullmatch(file) or file in _LINKER_MADE)


def _loss(placed: Placed, export_sizes: dict[int, int]) -> str | None:
    """Lesser signs than those of `_has_locals`, which only keep a list of symbols from passing."""
    if placed.link.lists_locals:
        homes = filter(None, map(placed.input_at, placed.unnamed_functions))
        files = (item.file for item in (*homes, *_without_variables(placed)))
        file = next((file for file in files if not _is_of_toolchain(file)), None)
        return file and lost(f"code or data of {_base_name(file)}")
    shared = (item for item in placed.link.inputs if _SHARED_DATA.fullmatch(item.section))
    return next(iter(_not_exported(placed, shared, export_sizes).values()), None)


def _constants(placed: Placed, export_sizes: dict[int, int]) -> dict[range, str]:
    """With the flags, only literals stay in the shared section."""
    if placed.link.lists_locals:
        return {}
    with_flags = {
        item.file
        for item in placed.inputs
        if item.section.startswith(".text") and item.address in placed.section_names
    }
    shared = (item for item in placed.link.inputs if item.section in (".rodata", ".rdata"))
    return _not_exported(placed, (i for i in shared if i.file not in with_flags), export_sizes)


def _not_exported(
    placed: Placed, inputs: Iterable[Input], export_sizes: dict[int, int]
) -> dict[range, str]:
    """Where a local symbol could lie unseen behind a global one, with the way out."""
    found = {}
    for item in (item for item in inputs if not _is_of_toolchain(item.file)):
        at = item.address - placed.layout.dwarf_base
        end = at + item.size
        while export_sizes.get(at) and at < end:
            at += export_sizes[at]
        if at < end:
            found[range(at, end)] = (
                f"its map lacks the local names in {item.section} of {_base_name(item.file)}; "
                "compile that with -ffunction-sections -fdata-sections, or link with lld"
            )
    return found


def _without_variables(placed: Placed) -> Iterator[Input]:
    """The input sections of variables that have room for one which the map does not list."""
    starts = sorted(placed.starts)
    for item in placed.inputs:
        if _VARIABLES.fullmatch(item.section):
            end = item.address + item.size
            reached = item.address
            for at in (*starts[bisect_left(starts, reached) : bisect_left(starts, end)], end):
                if at - reached >= (1 if item.address == reached or at == end else at & -at):
                    yield item
                    break
                reached = max(reached, at + (placed.sizes.get(at) or end - at))


def _base_name(file: str) -> str:
    """Without the folders of the machine that built it."""
    path, bracket, member = file.replace("\\", "/").partition("(")
    return path.rpartition("/")[2] + bracket + member.rpartition("/")[2]
