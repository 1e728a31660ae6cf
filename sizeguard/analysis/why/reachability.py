"""What stays in a binary for the sake of what: walks over its stored graph of references."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from sizeguard.analysis.breakdown.items import Column, Items, Mask
from sizeguard.snapshot.model import Binary, Graph


class Edges:
    """The neighbours of each node. Plain arrays stay in the cache longer than lists of numbers."""

    def __init__(self, degrees: Column, neighbours: Column) -> None:
        self._starts = array("q", np.append(0, degrees).cumsum(dtype=np.int64).tobytes())
        self._neighbours = array("i", neighbours.astype(np.intc).tobytes())

    def of(self, node: int) -> Sequence[int]:
        return self._neighbours[self._starts[node] : self._starts[node + 1]]

    def reversed(self) -> "Edges":
        """Each node's neighbours are then in ascending order."""
        degrees, targets = np.diff(self._starts), np.asarray(self._neighbours)
        sources = np.repeat(np.arange(len(degrees)), degrees)
        pairs = np.sort(targets.astype(np.int64) << 32 | sources)
        return Edges(np.bincount(targets, minlength=len(degrees)), pairs & 0xFFFFFFFF)


class Network:
    """A node below `items.count` is that item. The others are nameless data, and imports."""

    def __init__(self, binary: Binary, graph: Graph) -> None:
        self.graph, self.items, self.count = graph, Items(binary), len(graph.degrees)
        self.edges = Edges(
            *(np.fromiter(c, np.int64, len(c)) for c in (graph.degrees, graph.targets))
        )
        self.used_by = self.edges.of
        exported = self.items.symbols.exported
        self.exports = list(compress(range(len(exported)), exported))

    @cached_property
    def sizes(self) -> Column:
        """The file bytes of each node, overhead included. No byte is counted twice."""
        items, data = self.items, np.array(self.graph.data_sizes, np.int64)
        totals = np.append(items.sizes(), 0)
        np.subtract.at(totals, np.array(self.graph.data_users, np.int64), data)
        return np.append(totals[:-1].clip(0), data) + np.array(self.graph.slot_sizes, np.int64)

    def mark(self, roots: Iterable[int], marked: bytearray) -> None:
        """Mark the roots and all that they reach. The walk stops at what is marked already."""
        used_by, queue = self.used_by, [roots]
        while queue:
            for node in queue.pop():
                if not marked[node]:
                    marked[node] = True
                    queue.append(used_by(node))

    def reached_from(self, roots: Iterable[int]) -> Mask:
        """For each node."""
        self.mark(roots, reached := bytearray(self.count))
        return np.frombuffer(reached, bool)

    @cached_property
    def unexplained(self) -> list[int]:
        """The nodes that no export or root is seen to reach: dead, or used in an unseen way.

        Adding them to the roots keeps a prediction from counting what they use as gone.
        """
        reached = self.reached_from(self.exports + self.graph.roots)
        nodes: list[int] = np.flatnonzero(~reached).tolist()
        return nodes


def network_of(binary: Binary) -> Network | None:
    """None if it was measured without `graph`, or is not linked."""
    return Network(binary, binary.graph) if binary.graph else None
