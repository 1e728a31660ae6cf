"""Which source file, and which static library, each range of the image came from."""

import re
from collections import Counter
from itertools import accumulate

import numpy as np

from sizeguard.formats.pdb.modules import Link, Module
from sizeguard.formats.pdb.streams import Streams, stream_bytes
from sizeguard.formats.records import column, table_names
from sizeguard.formats.tables import CompileUnits, as_column, read_column
from sizeguard.system.arrays import distinct

_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|c\+\+|cu|ixx|cppm|asm|s|f|f90)$", re.IGNORECASE)


def read_compile_units(streams: Streams) -> CompileUnits:
    """Raise ContentError for bad bytes."""
    link = Link(streams)
    starts, ends, modules, *_ = link.contributions
    sources = _source_files(link)
    units = {n: _unit(link.modules[n], sources.get(n)) for n in distinct(modules).tolist()}
    # A unit has one library, so a source file that was built into two is two units.
    uses = Counter(name for name, _ in set(units.values()))
    units = {
        n: (f"{library}({name})" if library and uses[name] > 1 else name, library)
        for n, (name, library) in units.items()
    }
    libraries = dict(sorted(units.values()))
    rows = {name: row for row, name in enumerate(libraries)}
    indexes = as_column([rows[units[n][0]] if n in units else 0 for n in range(len(link.modules))])
    # A module's sections mostly follow each other, and are then one range.
    owners = indexes[modules]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    merged = starts[firsts], np.maximum.reduceat(ends, firsts), owners[firsts]
    ranges = list(zip(*(values.tolist() for values in merged), strict=True))
    return CompileUnits(list(libraries), ranges, list(libraries.values()))


def _unit(module: Module, source: str | None) -> tuple[str, str]:
    """Return its name and its library."""
    library = "" if module.container == module.name else _file_name(module.container)
    if source:
        return source, library
    return f"{library}({_file_name(module.name)})" if library else module.name, library


def _source_files(link: Link) -> dict[int, str]:
    """A module lists its headers too. Its source is the file that the object is named after."""
    table, what = link.source_files, "its list of source files"
    if not table:
        return {}
    count = int.from_bytes(stream_bytes(table, 0, 2, what), "little")
    counts = column(stream_bytes(table, 4 + 2 * count, 2 * count, what), 2, 0, "H", "little")
    listed = stream_bytes(table, 4 + 4 * count, 4 * sum(counts), what)
    offsets, files = np.unique(read_column(listed, 4, 0, "I", "little"), return_inverse=True)
    paths, _ = table_names(table[4 + 4 * count + len(listed) :], offsets.tolist())
    spellings = [_stems(path) if _SOURCE.search(path) else () for path in paths]
    is_source = np.array(list(map(bool, spellings)), bool)
    found = {}
    lists = zip(link.modules, accumulate(counts, initial=0), counts, strict=False)
    for index, (module, first, length) in enumerate(lists):
        own, stem = files[first : first + length], _stems(module.name)[1]
        named = (paths[n] for n in own[is_source[own]].tolist() if stem in spellings[n])
        if source := next(named, None):
            found[index] = source
    return found


def _stems(path: str) -> tuple[str, ...]:
    """With and without the suffix: `a.cpp` is compiled to `a.cpp.obj` or to `a.obj`."""
    name = _file_name(path).lower()
    return name, name.rpartition(".")[0]


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
