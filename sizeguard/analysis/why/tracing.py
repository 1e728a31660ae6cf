"""One binary's graph as a person reads it: what each node is called, and whose it is."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from sizeguard.analysis.why.reachability import Network
from sizeguard.analysis.why.result import Link
from sizeguard.snapshot.model import Basis, ByteClass
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import RUNTIMES, names_of, namespace_of
from sizeguard.symbols.scopes import evidence_scope
from sizeguard.system.grouping import grouped
from sizeguard.toolchains.languages import LANGUAGES

_RUNTIMES = {*RUNTIMES, *(owner for language in LANGUAGES for owner in language.runtime_owners)}
_RUNTIME_NAME = re.compile(r"__(?!static_init|cxx_global)|_Unwind_|rust_|_Z[nd][wal]|\?\?[23]@")
_CLONE = re.compile(r"(\.(cold|part|isra|constprop)(\.\d+)?){1,32}$")
_SPLIT_OFF = re.compile(r"\.cold(\.\d+)?$")


class Tracer:
    def __init__(self, network: Network) -> None:
        self.network, self.items = network, network.items
        self.graph, self.used_by = network.graph, network.used_by
        self.sizes: list[int] = (network.sizes + np.array(self.graph.link_sizes, np.int64)).tolist()
        self.users_of = network.edges.reversed().of
        self.is_code = self.items.of_class(ByteClass.CODE) & (self.items.own > 0)

    @cached_property
    def aliases(self) -> dict[int, int]:
        """Each symbol without bytes of its own, and the node that has them."""
        items, used_by = self.items, self.used_by
        rows = np.flatnonzero(items.is_symbol & (items.own == 0) & (items.parts >= 0)).tolist()
        return {row: owner for row in rows for owner in used_by(row)[:1]}

    @cached_property
    def _names(self) -> list[str]:
        """For each node. A function written in assembly often has a symbol without a size."""
        names = self.items.names + [""] * (self.network.count - self.items.count)
        for alias, owner in self.aliases.items():
            if owner < self.items.count:
                names[owner] = names[owner] or names[alias]
        return names

    @cached_property
    def roots(self) -> list[int]:
        """The exports and entry points, and then enough else to reach every node.

        A template of the standard library is exported only because something here uses it.
        """
        network = self.network
        roots = self.own_exports(range(network.count)) + network.graph.roots
        network.mark(roots, reached := bytearray(network.count))
        rest = [node for node, found in enumerate(reached) if not found]
        is_unused = [all(self.aliases.get(user) == n for user in self.users_of(n)) for n in rest]
        for root in (*compress(rest, is_unused), *network.exports, *rest):
            if not reached[root]:
                roots.append(root)
                network.mark([root], reached)
        return roots

    def own_exports(self, nodes: Container[int]) -> list[int]:
        return [n for n in self.network.exports if n in nodes and not self._is_runtime(n)]

    def link(self, *nodes: int) -> Link:
        """For a node, or for several that go by one name, the foremost first."""
        if name := self._names[nodes[0]]:
            return Link(name=demangle(name))
        graph, first = self.graph, self.items.first_piece
        pieces = [node - first for node in nodes if first <= node < self.items.count]
        with_text = [piece for piece in pieces if graph.texts and graph.texts[piece]]
        shown = (with_text or pieces)[:1]
        return Link(
            name=self.name_of(nodes[0]),
            inferred=any(self.items.bases[first + piece] > Basis.EXACT for piece in pieces),
            count=len(nodes),
            address=graph.addresses[shown[0]] if shown and graph.addresses else None,
            text=graph.texts[with_text[0]] if with_text else "",
        )

    def name_of(self, node: int) -> str:
        """The symbol that it is or is split off from, not demangled, or else its owner."""
        if name := self._names[node]:
            return _CLONE.sub("", name)
        if node >= self.items.count:
            return "[data without a symbol]"
        if not (found := self.items.evidence[node]):
            return "[unnamed function]" if self.is_code[node] else "[unnamed data]"
        return evidence_scope(found, int(self.items.bases[node]))

    def grouped(self, nodes: Iterable[int], apart: Collection[int] = ()) -> list[list[int]]:
        """Nodes without a symbol go with those of the same name. In the order of their first."""
        groups = grouped(nodes, lambda n: n if self._names[n] or n in apart else self.name_of(n))
        return list(groups.values())

    def _owner(self, node: int) -> str | None:
        if found := self.items.evidence[node]:
            return found.owner
        if node < self.items.first_piece and self.items.names[node]:
            return names_of(self.items.symbols).namespaces[node]
        return namespace_of(self._names[node]) if self._names[node] else None

    def _is_runtime(self, node: int) -> bool:
        return self._owner(node) in _RUNTIMES

    @cached_property
    def _dependencies(self) -> set[str]:
        """Only a crate or module from elsewhere has its version in the binary."""
        return {found.owner for found in self.items.binary.evidence if found.version}

    def is_own(self, node: int) -> bool:
        """Whether it is a function with an owner, and not known to come from a library."""
        if node >= self.items.count or not self.is_code[node]:
            return False
        name, owner = self._names[node], self._owner(node)
        if owner is None or owner in _RUNTIMES or owner in self._dependencies:
            return False
        binary, unit = self.items.binary, self.items.units[node]
        if unit >= 0 and binary.has_exact_libraries and binary.libraries[unit]:
            return False
        return not _RUNTIME_NAME.match(name) and not _SPLIT_OFF.search(name)

    def pullers(self, matches: Collection[int]) -> tuple[list[int], set[int]]:
        """The nearest own functions that lead to the matches, and the nodes on the way.

        First come those that are nearest to the most bytes.
        """
        between, own, queue = set(matches), set(), list(matches)
        for node in queue:
            for user in self.users_of(node):
                if user in between or user in own:
                    continue
                if self.is_own(user):
                    own.add(user)
                else:
                    between.add(user)
                    queue.append(user)
        shares = Counter(dict.fromkeys(sorted(own), 0))
        for node, puller in self._spread(sorted(own), between).items():
            shares[puller] += self.sizes[node] * (node in matches)
        return [puller for puller, _ in shares.most_common()], between

    def kept_by_exports(self, matches: Collection[int]) -> tuple[int, int]:
        """How many of the matches are exports, and the bytes of matches that those keep."""
        exports = set(self.roots).intersection(self.network.exports, matches)
        is_kept = self.network.reached_from(exports)
        return len(exports), self.size_of(node for node in matches if is_kept[node])

    def reached_size(self, pullers: list[int], matches: Collection[int], between: set[int]) -> int:
        return self.size_of(n for n in self._spread(pullers, between) if n in matches)

    def with_their_data(self, items: set[int]) -> set[int]:
        """With the data without a symbol that only they use."""
        found, queue, first = set(items), list(items), self.items.count
        uses = Counter[int]()
        for node in queue:
            for target in self.used_by(node):
                if (
                    target >= first
                    and target not in found
                    and self.graph.data_sizes[target - first]
                ):
                    uses[target] += 1
                    if uses[target] == len(self.users_of(target)):
                        found.add(target)
                        queue.append(target)
        return found

    def size_of(self, nodes: Iterable[int]) -> int:
        return sum(self.sizes[node] for node in nodes)

    def _spread(self, starts: Sequence[int], allowed: set[int]) -> dict[int, int]:
        """Each node that they reach through allowed ones, and the nearest of them."""
        nearest, queue = dict(zip(starts, starts, strict=True)), list(starts)
        for node in queue:
            for target in self.used_by(node):
                if target in allowed and target not in nearest:
                    nearest[target] = nearest[node]
                    queue.append(target)
        return nearest
