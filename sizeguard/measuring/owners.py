"""Give each symbol its own bytes and the overhead that it causes."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import compress, repeat
from operator import not_

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Functions, Relocations, Tables
from sizeguard.measuring.parts import Span
from sizeguard.measuring.rows import Rows
from sizeguard.snapshot.model import ByteClass, Part, Symbols, UnnamedFunctions
from sizeguard.symbols.demangle import demangle

_NO_SPAN = Span(1 << 80, 1 << 80, -1, 0)


class Ownership:
    """Symbols by row, and the disjoint address ranges that they own."""

    def __init__(self, tables: Tables, rows: Rows, spans: list[Span]) -> None:
        self.tables = tables
        self.spans = spans
        self.names, self.addresses, self.exported = rows.names, rows.addresses, rows.exported
        self.static_costs, self.dynamic_costs = rows.static_costs, rows.dynamic_costs
        self.sizes = list(rows.sizes)
        self._size_the_unsized()
        self.part = [-1] * len(self.names)
        self.own = [0] * len(self.names)
        # Starts and ends in turn, so an address is owned if bisection puts it at an odd index.
        self.edges: list[int] = []
        self.owners: list[int] = []
        self._claim()
        self.unnamed: list[int] = []  # the same, of the functions without a name

    def costs(
        self, parts: list[Part], classes: Mapping[ByteClass, int]
    ) -> tuple[Symbols, UnnamedFunctions]:
        def fitting(costs: list[int], kind: ByteClass) -> list[int]:
            # Tables that claim more than their class holds overlap; they then get no owners.
            return costs if sum(costs) <= classes[kind] else [0] * len(costs)

        found = self.tables.functions
        functions = Functions(found.addresses, found.sizes, fitting(found.costs, ByteClass.UNWIND))
        unwind, unnamed = self._unwind(functions, parts)
        symbols = Symbols(
            name=self.names,
            part=self.part,
            size=self.own,
            exported=self.exported,
            dynamic_symbols=fitting(self.dynamic_costs, ByteClass.DYNAMIC_SYMBOLS),
            static_symbols=fitting(self.static_costs, ByteClass.STATIC_SYMBOLS),
            unwind=unwind,
            relocations=fitting(self._relocations(self.tables.relocations), ByteClass.RELOCATIONS),
        )
        return symbols, unnamed

    def _size_the_unsized(self) -> None:
        """Use the function that starts there, or the next start if no symbol is missing."""
        functions = self.tables.functions
        unsized = list(compress(range(len(self.sizes)), map(not_, self.sizes)))
        wanted = map({self.addresses[row] for row in unsized}.__contains__, functions.addresses)
        function_sizes = dict(
            compress(zip(functions.addresses, functions.sizes, strict=True), wanted)
        )
        starts = []
        if self.tables.static.contiguous:
            starts = [*sorted({*self.addresses, *functions.addresses}), _NO_SPAN.end]
        for row in unsized:
            address = self.addresses[row]
            if address != NO_ADDRESS:
                up_to_next = starts[bisect_right(starts, address)] - address if starts else 0
                size = function_sizes.get(address, 0)
                self.sizes[row] = (
                    min(size, up_to_next) if size and up_to_next else size or up_to_next
                )

    def _claim(self) -> None:
        """Sweep by address; a symbol gets the bytes of its range that nobody owns yet."""
        addresses, sizes, own = self.addresses, self.sizes, self.own
        edges, owners, part = self.edges, self.owners, self.part
        order = sorted(range(len(addresses)), key=addresses.__getitem__)
        spans = iter(self.spans)
        span_start = span_end = span_part = owned_up_to = 0
        for row in order:
            start = addresses[row]
            while start >= span_end:
                span_start, span_end, span_part, _ = next(spans, _NO_SPAN)
            if start < span_start:
                continue
            part[row] = span_part
            end = start + sizes[row]
            if end > span_end:
                end = span_end
            if start < owned_up_to:
                rival = owners[-1]
                # Of symbols that start together, the longest has all the bytes.
                if addresses[rival] == start and (
                    end > owned_up_to or (end == owned_up_to and self._precedes(row, rival))
                ):
                    own[row], own[rival], owners[-1] = end - edges[-2], 0, row
                    edges[-1] = owned_up_to = end
                    continue
                start = owned_up_to
            if end > start:
                own[row], owned_up_to = end - start, end
                edges += (start, end)
                owners.append(row)

    def _precedes(self, row: int, rival: int) -> bool:
        """Order aliases so that the same one owns their bytes in every build, stripped or not."""
        if self.exported[row] != self.exported[rival]:
            return self.exported[row]
        name, other = self.names[row], self.names[rival]
        if name.startswith("_R") and other.startswith("_R"):  # Rust's hashes come before the path
            return (demangle(name), name) < (demangle(other), other)
        return name < other

    def _unwind(
        self, functions: Functions, parts: list[Part]
    ) -> tuple[list[int], UnnamedFunctions]:
        unwind = [0] * len(self.names)
        orphans = []
        at_start = dict(zip(self.edges[::2], self.owners, strict=True)).get
        for start, size, cost in zip(
            functions.addresses, functions.sizes, functions.costs, strict=True
        ):
            if (row := at_start(start)) is not None:
                unwind[row] += cost
            elif (place := bisect_right(self.edges, start)) & 1:
                unwind[self.owners[place >> 1]] += cost
            else:
                orphans.append((start, size, cost, place))

        code = [span for span in self.spans if parts[span.part].kind is ByteClass.CODE]
        code_starts = [span.start for span in code]
        edges = [*self.edges, _NO_SPAN.end]
        total_cost = owned_up_to = 0
        for start, size, cost, place in sorted(orphans):
            span = bisect_right(code_starts, start) - 1
            end = min(start + size, edges[place], code[span].end) if span >= 0 else start
            start = max(start, owned_up_to)
            if end > start:
                self.unnamed += (start, end)
                total_cost, owned_up_to = total_cost + cost, end
        total = sum(self.unnamed[1::2]) - sum(self.unnamed[::2])
        return unwind, UnnamedFunctions(len(self.unnamed) // 2, total, total_cost)

    def _relocations(self, tables: list[Relocations]) -> list[int]:
        costs = [0] * len(self.names)
        for table in tables:
            places = sorted(table.addresses)
            if not places:
                continue
            first = bisect_right(self.edges, places[0]) // 2
            last = (bisect_right(self.edges, places[-1]) + 1) // 2
            before = list(map(bisect_left, repeat(places), self.edges[2 * first : 2 * last]))
            for row, start, end in zip(
                self.owners[first:last], before[::2], before[1::2], strict=True
            ):
                costs[row] += (end - start) * table.cost
        return costs
