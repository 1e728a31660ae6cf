"""What a library loses when exports are hidden: their table entries, and all that only they use."""

from collections.abc import Collection
from typing import NamedTuple

from sizeguard.analysis.advice.result import Claims, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.toolchains.linkers import Linker

_STUB_SECTIONS, _STUB_SIZE = (".plt", ".plt.sec"), 16
_VERSION_ENTRY_SIZE = 2


class Hiding(NamedTuple):
    claims: Claims
    dropped: int | None  # the bytes of code and data among them; None if those could not be counted


def table_entries(subject: Subject, rows: Collection[int]) -> Claims:
    claims = {"export": {row: subject.symbols.dynamic_symbols[row] for row in rows}}
    if any(section.name == ".gnu.version" for section in subject.binary.sections):
        claims["version"] = dict.fromkeys(rows, _VERSION_ENTRY_SIZE)
    return claims


def hide(subject: Subject, linker: Linker, rows: Collection[int]) -> Hiding:
    """Static symbols are left to the `unstripped` rule."""
    binary, tables = subject.binary, table_entries(subject, rows)
    # Where code is not decoded, a function that is only called would look unused.
    if not rows or not binary.graph or binary.references != "code":
        return Hiding(tables, None)
    from sizeguard.analysis.why.reachability import Network  # which imports numpy

    network = Network(binary, binary.graph)
    symbols, slots = subject.symbols, binary.graph.slot_sizes
    # The library reaches its own exports through slots and stubs, and hidden symbols directly.
    linkage = {row: slots[row] for row in rows if slots[row]}
    stubs = sum(part.size for part in binary.parts if part.section in _STUB_SECTIONS) // _STUB_SIZE
    for row in [row for row in linkage if symbols.part[row] in subject.code_parts][:stubs]:
        linkage[row] += _STUB_SIZE
    tables = {**tables, "plt": linkage}
    if subject.tools.language.is_one_object:
        return Hiding(tables, 0 if linker.list_flag else None)
    if not linker.drops_hidden_code:
        return Hiding(tables, 0)

    roots = [*set(network.exports).difference(rows), *binary.graph.roots, *network.unexplained]
    gone = (~network.reached_from(roots)).nonzero()[0].tolist()
    sizes, named = network.sizes.tolist(), len(symbols.name)
    functions: dict[int, int] = {}
    others: dict[int, int] = {}
    for node in gone:
        size, is_function = sizes[node], False
        if node < named:
            size -= slots[node] * (node in linkage)
            size -= symbols.dynamic_symbols[node] + symbols.static_symbols[node]
            is_function = symbols.part[node] in subject.code_parts
        (functions if is_function else others)[node] = max(0, size)
    dropped = {"body": functions, "node": others}
    return Hiding({**tables, **dropped}, total(dropped))
