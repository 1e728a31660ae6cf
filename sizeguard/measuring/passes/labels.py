"""Symbols that a compiler made up for constants and exception tables, and whose they are."""

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.passes.data import users_of
from sizeguard.measuring.program.program import Program

_CONSTANTS = ("anon.", "l_anon.", "l_.str", ".L", "CSWTCH.")
_EXCEPTION_TABLE = "GCC_except_table"


def label_users(program: Program, ranks: Column) -> dict[int, int]:
    """By row: the symbol that such a label serves. Stripped, its bytes would be that symbol's."""
    names, prefixes = program.table.names, (*_CONSTANTS, _EXCEPTION_TABLE)
    data = np.flatnonzero(program.is_symbol & ~program.is_function).tolist()
    rows = as_column([row for row in data if names[row].startswith(prefixes)])
    if not len(rows):
        return {}
    is_used = program.is_cut.copy()
    is_used[rows] = True
    sources, targets, aims, _ = program.edges
    leads_on = np.zeros(program.count, bool)
    leads_on[sources] = leads_on[rows] = True
    kept = np.flatnonzero(program.has(is_used & leads_on, targets))
    # Code that indexes another table from an offset can seem to point into a label.
    kept = kept[aims[kept] == program.table.addresses[targets[kept]]]
    users = users_of(sources[kept], targets[kept], is_used, ranks).users[rows]
    functions = program.image.tables.functions.exception_tables
    addresses = program.table.addresses[rows].tolist()
    is_table = np.array([address in functions for address in addresses], bool)
    users[is_table] = program.rows_at(
        as_column([functions[a] for a in addresses if a in functions])
    )
    is_named = program.has(program.is_symbol & ~is_used, users)
    return dict(zip(rows[is_named].tolist(), users[is_named].tolist(), strict=True))
