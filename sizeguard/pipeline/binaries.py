"""Measure one file's binaries and group their bytes, in the process that has read the file."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import parse_for, summarize
from sizeguard.measuring.binary import Options, measure_images
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Binary
from sizeguard.symbols.names import Names, names_of
from sizeguard.symbols.scopes import early_paths, paths_in, scope_path
from sizeguard.system.forks import meanwhile
from sizeguard.system.workers import cached

_MANY_NAMES = 10_000
_Copies = dict[Hashable, tuple[Options, Grouping | None, list[Binary]]]


class Manner(Struct, frozen=True, kw_only=True):
    """How one task reads its part of an artifact."""

    options: Options
    grouping: Grouping | None  # without one, the binaries hold only facts
    has_spare_core: bool
    has_copy: bool  # another task seems to have the same binary
    room: int  # the bytes of memory in which its process may keep what it unpacks


def binaries_in(
    data: memoryview, path: str, compressed: int | None, manner: Manner
) -> list[Binary]:
    """One for each slice, and none for a debug-only file. Equal files are measured once."""
    if not manner.has_copy:
        return _measured(data, path, compressed, manner)
    from hashlib import sha256

    # Of the path, only the name up to its first dot can decide an owner.
    key = sha256(data).digest(), path.rpartition("/")[2].partition(".")[0]
    copies, asked = cached(_Copies), (manner.options, manner.grouping)
    if key not in copies or copies[key][:2] != asked:
        copies[key] = *asked, _measured(data, path, compressed, manner)
    return [
        replace(b, path=path, metrics=replace(b.metrics, compressed_size=compressed))
        for b in copies[key][2]
    ]


def _measured(data: memoryview, path: str, compressed: int | None, manner: Manner) -> list[Binary]:
    attributing = partial(_with_names_parsed, manner)
    binaries = measure_images(data, path, compressed, manner.options, attributing)
    for binary in binaries if manner.options.parses_names else ():
        _parse_for_causes(binary, (manner.options.symbols_of or {}).get(path, ()))
    return [summarize(b, manner.grouping) for b in binaries] if manner.grouping else binaries


def _parse_for_causes(binary: Binary, metrics: Iterable[str]) -> None:
    """The owners, and the scopes inside the largest of each figure.

    The main process would do this for one binary after another, while the workers idle.
    """
    if binary.symbols is None:
        return
    from sizeguard.analysis.breakdown.rows import Breakdown  # which imports numpy
    from sizeguard.analysis.causes.choosing import MOST

    names = names_of(binary.symbols)
    _ = names.namespaces
    for metric in metrics:
        breakdown = Breakdown(binary, Grouping(), parse_metric(metric))
        for row, _size in Counter(breakdown.by_row(breakdown.sizes())).most_common(MOST):
            inside = (name for name, _size in breakdown.names_in(breakdown.in_row(row)))
            names.once(early_paths).update({name: scope_path(name) for name in inside})


def _with_names_parsed(manner: Manner, mangled: list[str], work: Callable[[], Binary]) -> Binary:
    """Parsing the names takes as long as following the references, and needs none of those."""
    if not (manner.has_spare_core and manner.grouping) or len(mangled) < _MANY_NAMES:
        return work()
    names = Names(mangled)
    with meanwhile(partial(_parsed, names, manner.grouping)) as result:
        binary = work()
        names.learn(result() or {})
    assert binary.symbols is not None
    names_of(binary.symbols, names)
    return binary


def _parsed(names: Names, grouping: Grouping) -> dict[str, object]:
    """What the rows need, and what a report without a filter asks for afterwards."""
    from sizeguard.analysis.advice.similar_functions import similarity_of  # which imports numpy

    parse_for(names, grouping)
    if grouping.filter is None:
        similarity_of(names)
        if grouping.dimension.is_outer_scope:  # the row that a report will most likely open
            names.once(paths_in, Counter(names.namespaces).most_common(1)[0][0])
    return names.known()
