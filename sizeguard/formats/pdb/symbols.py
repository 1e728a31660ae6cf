"""Functions and variables. Public symbols have the mangled names, and other records the sizes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pdb.codeview import PROCEDURES, Records, read_records
from sizeguard.formats.pdb.modules import Link, Mask, Module, Sections
from sizeguard.formats.pdb.streams import Streams, stream_bytes
from sizeguard.formats.pdb.types import Types
from sizeguard.formats.tables import Column, SymbolEntries, as_column
from sizeguard.system.arrays import among, count_up_to
from sizeguard.system.limits import Limit

_S_PUB32, _S_THUNK32, _S_LABEL32, _S_SEPCODE = 0x110E, 0x1102, 0x1105, 0x1132
_VARIABLES = (0x110C, 0x110D, 0x1112, 0x1113)  # S_LDATA32, S_GDATA32 and their THREAD forms
_SIGNATURE_SIZE = 4  # before a module's records
_EMPTY_RECORD = b"\2\0\0\0"
_BATCH_SIZE = 4 << 20
# Literals count for the code that uses them, and import and unwind tables have their own classes.
_NOT_AN_OWNER = re.compile(
    r"$|[$\x7f]|\?\?_C@|__(?:real|[xyz]mm|mask)@|__imp_|__(?:NULL_)?(?:DELAY_)?IMPORT_DESCRIPTOR"
)
_NO_OBJECT = re.compile(r"(?i)\* |Import:|.*\.(dll|exe|pyd)$")
_NO_RECORDS = "its PDB lacks the static variables of some objects; compile all with /Zi or /Z7"
_X86_HANDLER = re.compile(r"__(?:ehhandler|unwindfunclet)\$_?(.+?)(?:\$\d+)?$")


class _Rows(NamedTuple):
    names: list[str]
    addresses: Column
    values: Column  # sizes; of variables at first the types

    def where(self, kept: Mask) -> "_Rows":
        names = list(compress(self.names, kept.tolist()))
        return _Rows(names, self.addresses[kept], self.values[kept])


def read_symbols(streams: Streams) -> SymbolEntries:
    """Folded functions are a row each, with one address. Raise ContentError for bad bytes."""
    link = Link(streams)
    shared = read_records(streams.read(link.globals_stream))
    publics = _owners([_rows(shared.of_kind([_S_PUB32]), link.sections, 0, 4, 10)])
    if link.is_x86:
        publics = publics._replace(names=[name.removeprefix("_") for name in publics.names])
    functions, variables, cold_parts, has_records = _private_symbols(streams, link)
    variables = _owners([variables, _rows(shared.of_kind(_VARIABLES), link.sections, 0, 4, 10)])
    if variables.names:
        variables = variables._replace(values=Types(streams).sizes(variables.values))
    variables = _one_for_each_address(variables)
    recorded = _joined([_owners([functions]), variables])

    named = _joined([publics, _without_public_names(recorded, publics)])
    named = named._replace(values=_sizes(named.addresses, recorded, link, has_records))
    named = _joined([named, _owners([_named_after_parents(cold_parts, named)])])
    costs = np.zeros(len(named.names), np.int64)
    is_partial = _may_lack_functions(named, link, has_records)
    loss = _NO_RECORDS if _may_lack_variables(named, link, has_records) else None
    return SymbolEntries(*named, costs, is_partial=is_partial, loss=loss)


def _rows(
    records: Records, sections: Sections, value_at: int, place_at: int, name_at: int
) -> _Rows:
    Limit.SYMBOLS.enforce(len(records.kinds))
    addresses = sections.locate(records.numbers(place_at + 4, 2), records.numbers(place_at, 4))
    return _Rows(records.names(name_at), addresses, records.numbers(value_at, 4))


def _joined(parts: Sequence[_Rows]) -> _Rows:
    names, addresses, values = zip(_Rows([], as_column(), as_column()), *parts, strict=True)
    flat = [name for listed in names for name in listed]
    Limit.SYMBOLS.enforce(len(flat))
    return _Rows(flat, np.concatenate(addresses), np.concatenate(values))


def _owners(parts: Sequence[_Rows]) -> _Rows:
    rows = _joined(parts)
    unwanted = np.fromiter(map(bool, map(_NOT_AN_OWNER.match, rows.names)), bool, len(rows.names))
    return rows.where(~unwanted & (rows.addresses != NO_ADDRESS))


class _Private(NamedTuple):
    """What the modules' own streams hold."""

    functions: _Rows
    variables: _Rows
    cold_parts: list[tuple[int, int, int]]  # address, size, and the function it was moved out of
    has_records: Mask  # for each module: it was compiled with debug information


def _private_symbols(streams: Streams, link: Link) -> _Private:
    functions, variables, sections, name_bytes = [], [], link.sections, 0
    cold_parts: list[tuple[int, int, int]] = []
    has_records = np.zeros(len(link.modules), bool)
    for first, bases, records in _batches(streams, link.modules):
        if link.is_x86:
            functions.append(_x86_handlers(records.of_kind([_S_LABEL32]), sections))
        records = records.of_kind((*PROCEDURES, *_VARIABLES, _S_THUNK32, _S_SEPCODE))
        has_records[first + np.searchsorted(bases, records.starts, "right") - 1] = True
        procedures, thunks = records.of_kind(PROCEDURES), records.of_kind([_S_THUNK32])
        functions.append(own := _rows(procedures, sections, 12, 28, 35))
        functions.append(_rows(thunks, sections, 12, 12, 21)._replace(values=thunks.numbers(18, 2)))
        statics = records.of_kind(_VARIABLES)
        variables.append(rows := _rows(statics, sections, 0, 4, 10))
        for row, parent in _enclosing(statics, procedures, bases):
            Limit.NAME_BYTES.enforce(name_bytes := name_bytes + len(own.names[parent]))
            rows.names[row] = _local_name(own.names[parent], rows.names[row])
        cold = records.of_kind([_S_SEPCODE])
        cold_parts += zip(
            sections.locate(cold.numbers(24, 2), cold.numbers(16, 4)).tolist(),
            cold.numbers(8, 4).tolist(),
            sections.locate(cold.numbers(26, 2), cold.numbers(20, 4)).tolist(),
            strict=True,
        )
    return _Private(_joined(functions), _joined(variables), cold_parts, has_records)


def _x86_handlers(labels: Records, sections: Sections) -> _Rows:
    """On x86 the code that unwinds a function lies apart from it, and has only a label."""
    rows = _rows(labels, sections, 0, 0, 7)
    found = map(_X86_HANDLER.match, rows.names)
    names = [f"{match[1]}.cold" if match else "" for match in found]
    return _Rows(names, rows.addresses, np.zeros_like(rows.values))


def _batches(streams: Streams, modules: list[Module]) -> Iterator[tuple[int, Column, Records]]:
    """Yield the first module's index, each module's offset, and the records of them all.

    Most modules are too small to be worth a round of array operations.
    """
    joined, bases = bytearray(), []
    for count, module in enumerate(modules, 1):
        bases.append(len(joined))
        if stream := streams.read(module.stream, module.symbols_size):
            size = module.symbols_size - _SIGNATURE_SIZE
            joined += _EMPTY_RECORD  # in place of the signature, so that offsets stay valid
            joined += stream_bytes(stream, _SIGNATURE_SIZE, size, "a module's table of symbols")
        if len(joined) >= _BATCH_SIZE or count == len(modules):
            yield count - len(bases), as_column(bases), read_records(memoryview(joined))
            joined, bases = bytearray(), []


def _enclosing(variables: Records, procedures: Records, bases: Column) -> list[tuple[int, int]]:
    """Pair each static local variable with its function, whose record tells where it ends."""
    ends = procedures.numbers(4, 4) + bases[np.searchsorted(bases, procedures.starts, "right") - 1]
    parents = np.searchsorted(procedures.starts, variables.starts) - 1
    rows = np.flatnonzero(variables.starts <= np.append(ends, 0)[parents])
    return list(zip(rows.tolist(), parents[rows].tolist(), strict=True))


def _local_name(function: str, variable: str) -> str:
    """As Microsoft's tools spell it. Labels, and names that have a scope, stay as they are."""
    is_bare = variable and "::" not in variable and not _NOT_AN_OWNER.match(variable)
    return f"`{function}'::{variable}" if is_bare else variable


def _one_for_each_address(variables: _Rows) -> _Rows:
    """A variable can have a record in several modules, and another among the global ones."""
    kept = np.zeros(len(variables.names), bool)
    order = np.argsort(-variables.values, kind="stable")
    kept[order[np.unique(variables.addresses[order], return_index=True)[1]]] = True
    return variables.where(kept)


def _without_public_names(recorded: _Rows, publics: _Rows) -> _Rows:
    """A record at a public symbol's address is that symbol, unless a local one was folded there."""
    # Only where there are more records than public symbols can one be left over.
    own, public = np.sort(recorded.addresses), np.sort(publics.addresses)
    records, symbols = (count_up_to(at, own) - count_up_to(at, own - 1) for at in (own, public))
    crowded = own[records > symbols]
    recorded, publics = (rows.where(among(rows.addresses, crowded)) for rows in (recorded, publics))
    addresses = recorded.addresses.tolist()
    rows = {key: row for row, key in enumerate(zip(addresses, recorded.names, strict=True))}
    spare = Counter(address for address, _ in rows)
    spare.subtract(publics.addresses.tolist())
    mangled: dict[int, list[str]] = {}
    for address, name in zip(publics.addresses.tolist(), publics.names, strict=True):
        if spare[address] > 0:
            mangled.setdefault(address, []).append(name)
    words = {at: set(re.findall(r"\w+", " ".join(names))) for at, names in mangled.items()}
    kept = np.zeros(len(addresses), bool)
    for (address, name), row in rows.items():
        if spare[address] > 0:
            kept[row] = address not in words or _identifier(name) not in words[address]
    return recorded.where(kept)


def _identifier(plain: str) -> str:
    """The last one before any template arguments. A mangled name spells it out too."""
    return plain.partition("<")[0].rpartition("::")[2].lstrip("~")


def _sizes(addresses: Column, recorded: _Rows, link: Link, has_records: Mask) -> Column:
    """Without a recorded size, a symbol runs to the next one in its section of its module.

    That holds only if no symbol can be missing there. The others get 0, which leaves a function
    to the image's function table.
    """
    order = np.lexsort((recorded.values, recorded.addresses))
    last = np.searchsorted(recorded.addresses[order], addresses, "right") - 1
    is_recorded = np.append(recorded.addresses[order], NO_ADDRESS)[last] == addresses
    sizes = np.where(is_recorded, np.append(recorded.values[order], 0)[last], 0)

    placed = link.contributions
    rows = placed.rows_at(addresses)
    ends = np.append(placed.ends, 0)[rows]
    starts = np.sort(np.append(addresses, placed.ends))
    following = np.append(starts, 0)[np.searchsorted(starts, addresses, "right")]
    is_complete = np.append(placed.is_comdat | has_records[placed.modules], False)
    runs = (rows >= 0) & (is_complete[rows] | is_recorded)
    return np.where(sizes > 0, sizes, np.where(runs, np.minimum(following, ends) - addresses, 0))


def _named_after_parents(cold_parts: list[tuple[int, int, int]], named: _Rows) -> _Rows:
    """With GCC's suffix for such parts, so that each counts with its function."""
    addresses, sizes, parents = as_column([n for part in cold_parts for n in part]).reshape(-1, 3).T
    found = named.where(among(named.addresses, parents))
    pairs = zip(found.addresses.tolist(), found.names, strict=True)
    by_address = {at: f"{name}.cold" for at, name in sorted(pairs, reverse=True)}
    names = [by_address.get(parent, "") for parent in parents.tolist()]
    Limit.NAME_BYTES.enforce(sum(map(len, names)))
    return _Rows(names, addresses, sizes)


def _may_lack_functions(named: _Rows, link: Link, has_records: Mask) -> bool:
    """Without debug information, a module's local functions have no name.

    It has none if each of its functions has a section of its own and a public symbol.
    """
    placed = link.contributions
    is_object = np.array([not module.name.startswith("* ") for module in link.modules], bool)
    is_named = placed.is_comdat & among(placed.starts, named.addresses)
    lacks_names = placed.is_code & (is_object & ~has_records)[placed.modules] & ~is_named
    return bool(lacks_names.any() or not (len(placed.starts) or has_records.any()))


def _may_lack_variables(named: _Rows, link: Link, has_records: Mask) -> bool:
    placed = link.contributions
    is_object = np.array([not _NO_OBJECT.match(module.name) for module in link.modules], bool)
    is_named = placed.is_comdat & among(placed.starts, named.addresses)
    return bool((placed.is_writable & (is_object & ~has_records)[placed.modules] & ~is_named).any())
