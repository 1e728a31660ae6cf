"""Pass owners on to functions with no evidence of their own: from neighbours, then callers."""

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.inference.clues import (
    LAMBDA,
    PYTHON_API,
    Labels,
    Mask,
    importers,
    module_name,
)
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, sums_by
from sizeguard.snapshot.evidence import LIBRARY, SYMBOL
from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.libraries import PYTHON_ENTRY, Owners, known_libraries
from sizeguard.symbols.names import RUNTIMES, feature_of, namespaces_of
from sizeguard.system.arrays import among, distinct
from sizeguard.toolchains.languages import BINDING_CRATES

_LEAST_RELIABLE, _FEWEST_TRIALS = 0.8, 30
_SHORTEST_C_RUN = 16 << 10
_MANY_EXPORTS = 16
_LINKERS_OWN = ("_init", "_fini", "_end", "_edata", "__bss_start")
_MANGLED = ("_Z", "?", "_R", "__cxa_", "__gxx_", "_Cxx", "__Cxx")


def spread(program: Program, labels: Labels, libraries: Owners) -> None:
    """Fill in `chosen` and `bases`. A symbol that lends its owner is added to `evidence`."""
    evidence, chosen, bases, *_ = labels
    functions = np.flatnonzero(program.is_function)
    functions = functions[np.argsort(program.offsets[functions])]
    is_c = _lend_symbols(program, evidence, chosen, libraries)
    in_c_run = _c_runs(program, functions, (chosen != NOWHERE) & ~is_c[chosen])
    numbers: dict[str, int] = {}
    is_everywhere = list(map(_lies_among_users, evidence))
    codes = as_column([numbers.setdefault(e.owner, len(numbers)) for e in evidence])
    codes = np.append(np.where(is_everywhere, NOWHERE, codes), NOWHERE)
    # A library's run is complete already. It would also make any rule look reliable.
    is_settled = np.array([*(found.traits is LIBRARY for found in evidence), False])
    tried = np.where(is_settled[chosen], NOWHERE, codes[chosen])
    rules = [
        (basis, rule)
        for basis, rule in ((Basis.NEIGHBOURS, _from_neighbours), (Basis.CALLERS, _from_callers))
        if _is_reliable(rule(program, functions, codes[chosen]), tried)
    ]
    for basis, rule in rules:
        lenders = rule(program, functions, codes[chosen])
        rows = np.flatnonzero(program.is_nameless & (chosen == NOWHERE) & (lenders != NOWHERE))
        rows = rows[~is_settled[chosen[lenders[rows]]]]
        rows = rows[is_c[chosen[lenders[rows]]] | ~in_c_run[rows]]
        chosen[rows], bases[rows] = chosen[lenders[rows]], basis
    _label_module(program, labels, functions, codes[chosen] != NOWHERE)


def _label_module(program: Program, labels: Labels, functions: Column, has_owner: Mask) -> None:
    """What is left of the users of Python's API is the module's own, as is all between them."""
    if not any(name.startswith(PYTHON_ENTRY) for name in program.image.tables.exports.names):
        return
    if any(found.traits.language == "rust" for found in labels.evidence):  # there it is PyO3's
        return
    free, module = program.is_nameless & (labels.chosen == NOWHERE), module_name(program)
    is_own = free & importers(program, PYTHON_API) | labels.where(lambda e: e.owner == module)
    owners = np.where(is_own, 0, np.where(has_owner, 1, NOWHERE))
    lenders = _from_neighbours(program, functions, owners)
    rows = np.flatnonzero(free & (is_own | program.has(is_own, lenders)))
    if len(rows):
        labels.chosen[rows], labels.bases[rows] = len(labels.evidence), Basis.NEIGHBOURS
        labels.evidence.append(Evidence(SYMBOL.name, module))


def _lies_among_users(found: Evidence) -> bool:
    """The standard library, bindings and wrappers of lambdas do. They are no one's neighbours."""
    if found.traits is LIBRARY:
        return known_libraries()[found.owner].is_binding
    if found.owner in RUNTIMES:
        return not feature_of(found.scope)
    if found.owner in BINDING_CRATES:
        return True
    return bool(LAMBDA.search(found.text)) and found.text.count(found.owner) == 1


def _lend_symbols(
    program: Program, evidence: list[Evidence], chosen: Column, libraries: Owners
) -> NDArray[np.bool_]:
    """Return whether each piece of evidence is of C, with a last entry for NOWHERE."""
    named = np.flatnonzero(program.is_function & program.is_symbol)
    # Only the neighbours and callers of a nameless function can lend it anything.
    callers, callees = program.calls
    order = np.argsort(program.offsets[named])
    places = np.searchsorted(program.offsets[named[order]], program.offsets[program.is_nameless])
    around = (places[:, None] + np.arange(-8, 8)).clip(0, len(named) - 1)
    near = order[distinct(around)] if len(named) else order
    named = distinct(named[near], named[among(named, callers[program.is_nameless[callees]])])
    names = [program.table.names[row] for row in named.tolist()]
    # A Rust module's plain exports are its own crate's.
    is_module = any(found.traits.language == "rust" for found in evidence) and any(
        name.startswith(PYTHON_ENTRY) for name in program.image.tables.exports.names
    )
    owners = [
        module_name(program)
        if name.startswith(PYTHON_ENTRY) or (is_module and name == owner)
        else owner
        for name, owner in zip(names, namespaces_of(names, libraries), strict=True)
    ]
    if prefix := _only_prefix(program, libraries):
        named = named[np.array([owner != prefix for owner in owners], bool)]
        names = [program.table.names[row] for row in named.tolist()]
        owners = [owner for owner in owners if owner != prefix]
    keys = list(zip(owners, (not n.startswith(_MANGLED) for n in names), strict=True))
    index = {key: len(evidence) + n for n, key in enumerate(dict.fromkeys(keys))}
    is_c = [
        e.text.endswith(".c") or e.traits.language == "c" or e.traits is LIBRARY for e in evidence
    ]
    is_c += [c for _, c in index]
    evidence += [Evidence(SYMBOL.name, owner) for owner, _ in index]
    chosen[named] = [index[key] for key in keys]
    return np.array([*is_c, False])


def _only_prefix(program: Program, libraries: Owners) -> str:
    """A C prefix that all of many exports have stands for the file, not for an owner in it."""
    exports = program.image.tables.exports.names
    if len(exports) < _MANY_EXPORTS or any(name.startswith(_MANGLED) for name in exports):
        return ""
    names = [name for name in exports if name not in _LINKERS_OWN]
    prefix, *others = set(namespaces_of(names, libraries)) or {""}
    return "" if others or prefix in known_libraries() else prefix


def _c_runs(program: Program, functions: Column, has_clue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Long runs with no trace of C++ or Rust. A C library must not take its neighbour's name."""
    sources, targets, _, _ = program.edges
    marked = has_clue | importers(program, _MANGLED)
    callers, callees = program.to_code
    marked[np.append(sources[program.has(marked, targets)], callers[marked[callees]])] = True
    runs = np.cumsum(marked[functions], dtype=np.int64)
    lengths = sums_by(runs, program.sizes[functions] * ~marked[functions], len(functions) + 1)
    in_run = np.zeros(program.count, bool)
    in_run[functions] = ~marked[functions] & (lengths[runs] >= _SHORTEST_C_RUN)
    return in_run


def _is_reliable(lenders: Column, owners: Column) -> bool:
    """Try a rule on the functions whose owner is known. Link-time optimisation defeats some."""
    tried = np.flatnonzero((lenders != NOWHERE) & (owners != NOWHERE))
    right = tried[owners[lenders[tried]] == owners[tried]]
    return len(tried) < _FEWEST_TRIALS or len(right) >= _LEAST_RELIABLE * len(tried)


def _anchors_around(functions: Column, owners: Column) -> tuple[Column, Column]:
    """For each function, the places of the nearest others that have an owner; else its own."""
    anchors, places = np.flatnonzero(owners[functions] != NOWHERE), np.arange(len(functions))
    padded = np.append(anchors, NOWHERE)
    before = padded[np.searchsorted(anchors, places) - 1]
    after = padded[np.searchsorted(anchors, places, "right")]
    return np.where(before < 0, places, before), np.where(after < 0, places, after)


def _from_neighbours(program: Program, functions: Column, owners: Column) -> Column:
    """The linker keeps an object's functions together. Return who lends each row its owner."""
    places, (before, after) = np.arange(len(functions)), _anchors_around(functions, owners)
    is_between = (before < places) & (places < after)
    agree = is_between & (owners[functions[before]] == owners[functions[after]])
    nearer = np.where(places - before <= after - places, before, after)
    lenders = np.full(program.count, NOWHERE)
    lenders[functions[agree]] = functions[nearer[agree]]
    return lenders


def _from_callers(program: Program, functions: Column, owners: Column) -> Column:
    """A function's only caller tells which of its two neighbours it goes with."""
    callers, callees = program.calls
    only = np.bincount(callees, minlength=program.count)[callees] == 1
    only &= owners[callers] != NOWHERE
    lenders = np.full(program.count, NOWHERE)
    lenders[callees[only]] = callers[only]
    places, offered = np.arange(len(functions)), owners[lenders[functions]]
    is_near = [
        (owners[functions[n]] == offered) & (n != places)
        for n in _anchors_around(functions, owners)
    ]
    lenders[functions[~(is_near[0] | is_near[1])]] = NOWHERE
    return lenders
