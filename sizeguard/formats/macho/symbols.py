"""The symbol table and the export trie.

The table holds exports, imports, locals and debug entries (stabs). The trie is a prefix tree of
the exports' names, with flags and an address where a name ends.
"""

from functools import cached_property

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.macho.commands import Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.records import column, name_ends, text, uleb128
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.limits import Limit

_N_STAB, _N_TYPE, _N_EXT = 0xE0, 0x0E, 0x01
_N_UNDF, _N_PBUD, _N_SECT = 0x0, 0xC, 0xE
# Apple's strip adds this stab to a file that it leaves with no local symbol.
_STRIP_MARK = b"radr://5614542"
# Labels of the assembler. They mark places within what a real symbol owns.
_LABELS = (b"ltmp", b"l_", b"l.", b"lCPI", b"lJTI", b"L", b"GCC_except_table", b"EH_Frame")


class Nlist:
    """The entries by role, as lists of row numbers, and the bytes that each one's name adds."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._table = image.blob(Blob.SYMBOLS)
        Limit.SYMBOLS.enforce(len(self._table) // image.nlist_size)
        self._strings = bytes(image.blob(Blob.STRINGS))
        self._starts = self._column(0, "I")
        self._ends = name_ends(self._strings, b"\0", self._starts)
        self._types = self._column(4, "B")

        self.exported: list[int] = []
        self._imported: list[int] = []
        self._local: list[int] = []
        self._stabs: list[int] = []
        role_of_type = [self._role(n_type) for n_type in range(256)]
        for row, n_type in enumerate(self._types):
            role_of_type[n_type].append(row)
        # Stripping keeps the local symbols that stubs and pointers refer to.
        indirect = set(column(image.blob(Blob.INDIRECT_SYMBOLS), 4, 0, "I", image.order))
        self.pinned = [row for row in self._local if row in indirect]
        if self.pinned:
            self._local = [row for row in self._local if row not in indirect]

        if image.kind == "object" or image.debug_only:
            linked = self.exported + self._imported + self.pinned
            self.rows = {ByteClass.STATIC_SYMBOLS: linked + self._local}
        else:
            self.rows = {
                ByteClass.DYNAMIC_SYMBOLS: self.exported,
                ByteClass.LINKAGE: self._imported + self.pinned,
                ByteClass.STATIC_SYMBOLS: self._local,
            }
        self.rows[ByteClass.DEBUG] = self._stabs
        self._name_costs = self._charge_names()

    @property
    def stripped(self) -> bool:
        return not self._local and all(self._raw_name(row) == _STRIP_MARK for row in self._stabs)

    def entry_bytes(self) -> dict[ByteClass, int]:
        return {kind: len(rows) * self._image.nlist_size for kind, rows in self.rows.items()}

    def name_bytes(self) -> dict[ByteClass, int]:
        cost = self._name_costs.__getitem__
        return {kind: sum(map(cost, rows)) for kind, rows in self.rows.items()}

    def imports(self) -> dict[str, list[str]]:
        libraries = self._image.libraries
        found: dict[str, list[str]] = {library: [] for library in libraries}
        by_ordinal = dict(enumerate(libraries, 1)) if self._image.two_level else {}
        descriptions = self._column(6, "H")
        for row, name in zip(self._imported, self.names(self._imported), strict=True):
            found.setdefault(by_ordinal.get(descriptions[row] >> 8, ""), []).append(name)
        return found

    def placed(self, rows: list[int]) -> tuple[list[int], list[int]]:
        """Return those that lie in a section: the real symbols, and the labels."""
        types, starts, starts_with = self._types, self._starts, self._strings.startswith
        symbols: list[int] = []
        labels: list[int] = []
        for row in rows:
            if types[row] & _N_TYPE == _N_SECT and starts[row]:
                is_label = not types[row] & _N_EXT and starts_with(_LABELS, starts[row])
                (labels if is_label else symbols).append(row)
        return symbols, labels

    def _role(self, n_type: int) -> list[int]:
        if n_type & _N_STAB:
            return self._stabs
        if not n_type & _N_EXT:
            return self._local
        return self._imported if n_type & _N_TYPE in (_N_UNDF, _N_PBUD) else self.exported

    def _charge_names(self) -> list[int]:
        """Charge a shared string to the entry that outlasts the others when it is stripped."""
        starts, ends = self._starts, self._ends
        costs = [0] * len(starts)
        charged_from: dict[int, int] = {}
        for rows in self.rows.values():
            for row in rows:
                start, end = starts[row], ends[row]
                cost = charged_from.get(end, end + 1) - start
                if cost > 0:
                    costs[row] = cost
                    charged_from[end] = start
        return costs

    @cached_property
    def _values(self) -> list[int]:
        return self._column(8, "Q" if self._image.pointer_size == 8 else "I")

    def _column(self, offset: int, code: str) -> list[int]:
        return column(self._table, self._image.nlist_size, offset, code, self._image.order)

    def _raw_name(self, row: int) -> bytes:
        return self._strings[self._starts[row] : self._ends[row]]

    def names(self, rows: list[int]) -> list[str]:
        strings, starts, ends = self._strings, self._starts, self._ends
        return [text(strings[starts[row] : ends[row]].removeprefix(b"_")) for row in rows]

    def addresses(self, rows: list[int]) -> list[int]:
        values, types = self._values, self._types
        return [values[row] if types[row] & _N_TYPE == _N_SECT else NO_ADDRESS for row in rows]

    def costs(self, rows: list[int]) -> list[int]:
        entry, name_costs = self._image.nlist_size, self._name_costs
        return [entry + name_costs[row] for row in rows]


def walk_trie(trie: bytes, *, named: bool) -> list[tuple[bytes, int, int]]:
    """Return the name, the position of the flags and the cost of each export.

    A node that several exports share is charged to the first of them.
    """
    found = []
    find = trie.index
    # A sound trie visits each byte once, so running out of bytes means a loop.
    unvisited = len(trie)
    name_bytes, most_name_bytes = 0, Limit.NAME_BYTES.ceiling
    cost = 0
    pending = [(0, b"", 0)]
    try:
        while pending:
            node, name, edge_size = pending.pop()
            terminal_size, position = trie[node], node + 1
            if terminal_size > 0x7F:
                terminal_size, position = uleb128(trie, node)
            edges = position + terminal_size + 1
            cost += edge_size + edges - node
            if terminal_size:
                found.append((name, position, cost))
                cost = 0
            position = edges
            for _ in range(trie[edges - 1]):
                label_end = find(0, position)
                child, after = uleb128(trie, label_end + 1)
                longer = name + trie[position:label_end] if named else name
                pending.append((child, longer, after - position))
                name_bytes += len(longer)
                position = after
            unvisited -= position - node
            if unvisited < 0:
                raise damaged("its export trie has a loop")
            if name_bytes > most_name_bytes:
                Limit.NAME_BYTES.enforce(name_bytes)
    except (IndexError, ValueError):
        raise damaged("its export trie points outside itself") from None
    Limit.SYMBOLS.enforce(len(found))
    return found
