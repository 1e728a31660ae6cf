"""The export trie: a prefix tree of names, with flags and an address where a name ends."""

from sizeguard.errors import damaged
from sizeguard.formats.records import uleb128
from sizeguard.system.limits import Limit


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
