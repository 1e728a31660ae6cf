"""Merge a binary's two symbol tables into one list of rows."""

from itertools import compress
from typing import NamedTuple

from sizeguard.formats.tables import Tables


class Rows(NamedTuple):
    """Columns of equal length."""

    names: list[str]
    addresses: list[int]
    sizes: list[int]
    static_costs: list[int]
    dynamic_costs: list[int]
    exported: list[bool]


def merged_rows(tables: Tables) -> Rows:
    """An export that the static table repeats is one symbol, with a cost in each table."""
    static, exports = tables.static, tables.exports
    count = len(static.names)
    rows = Rows(
        list(static.names),
        list(static.addresses),
        list(static.sizes),
        list(static.costs),
        [0] * count,
        [False] * count,
    )
    at_export = map(set(exports.addresses).__contains__, static.addresses)
    known = {
        (static.names[row], static.addresses[row]): row for row in compress(range(count), at_export)
    }
    columns = (exports.names, exports.addresses, exports.sizes, exports.costs)
    for name, address, size, cost in zip(*columns, strict=True):
        row = known.pop((name, address), None)
        if row is None:
            rows.names.append(name)
            rows.addresses.append(address)
            rows.sizes.append(size)
            rows.static_costs.append(0)
            rows.dynamic_costs.append(cost)
            rows.exported.append(True)
        else:
            rows.exported[row], rows.dynamic_costs[row] = True, cost
    return rows
