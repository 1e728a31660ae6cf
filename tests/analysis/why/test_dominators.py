import random

import numpy as np

from sizeguard.analysis.why.dominators import dominators
from sizeguard.analysis.why.reachability import Edges


def tree_of(edges, roots):
    targets = np.array([target for found in edges for target in found], np.int64)
    forward = Edges(np.array([len(found) for found in edges]), targets)
    return dominators(len(edges), roots, forward.of, forward.reversed().of)


def reached(edges, roots, removed=None):
    found = [root for root in set(roots) if root != removed]
    for node in found:
        found += set(edges[node]) - {removed, *found}
    return set(found)


def test_a_node_dominates_what_removing_it_cuts_off():
    chance = random.Random(1)
    for _ in range(400):
        count = chance.randint(1, 25)
        edges = [chance.choices(range(count), k=chance.randint(0, 3)) for _ in range(count)]
        roots = chance.choices(range(count), k=chance.randint(1, 2))
        totals = tree_of(edges, roots).totals([1 << n for n in range(count)])
        for node in (whole := reached(edges, roots)):
            assert totals[node] == sum(1 << n for n in whole - reached(edges, roots, node))


def test_a_long_chain_with_ways_back_needs_no_recursion():
    count = 50_000
    tree = tree_of([[(node + 1) % count, node // 2] for node in range(count)], [0])
    assert tree.totals([1] * count) == list(range(count, 0, -1))
