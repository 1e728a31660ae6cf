"""The dominator tree, by Lengauer and Tarjan's simple method: O(edges log nodes), no recursion."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

_Neighbours = Callable[[int], Iterable[int]]


class Dominators(NamedTuple):
    """A node dominates another if every way from the roots to that one leads through it."""

    order: list[int]  # the reached nodes, each after its dominator
    parents: list[int]  # for each node, its nearest dominator; -1 if it has none

    def totals(self, weights: Sequence[int]) -> list[int]:
        """For each node, its weight and that of all it dominates."""
        totals = [*weights, 0]  # the last one takes parent -1
        for node in reversed(self.order):
            totals[self.parents[node]] += totals[node]
        return totals[:-1]


def dominators(
    count: int, roots: Sequence[int], used_by: _Neighbours, users_of: _Neighbours
) -> Dominators:
    nodes, numbers, tree = _depth_first(count, roots, used_by)
    # From here on a node is its number in that search, and 0 is a root above the roots.
    semi, best = list(range(len(nodes))), list(range(len(nodes)))
    ancestors, nearest = [-1] * len(nodes), [0] * len(nodes)
    waiting: dict[int, list[int]] = {}
    for root in roots:
        semi[numbers[root]] = 0

    def least_on_path(node: int) -> int:
        path, top = [], node
        while ancestors[top] >= 0 and ancestors[ancestors[top]] >= 0:
            path.append(top)
            top = ancestors[top]
        for step in reversed(path):
            above = ancestors[step]
            if semi[best[above]] < semi[best[step]]:
                best[step] = best[above]
            ancestors[step] = ancestors[above]
        return best[node]

    for node in range(len(nodes) - 1, 0, -1):
        for found in users_of(nodes[node]):
            if user := numbers[found]:  # else it is not reached
                candidate = user if user <= node else semi[least_on_path(user)]
                if candidate < semi[node]:
                    semi[node] = candidate
        waiting.setdefault(semi[node], []).append(node)
        parent = ancestors[node] = tree[node]
        for other in waiting.pop(parent, ()):
            least = least_on_path(other)
            nearest[other] = least if semi[least] < semi[other] else parent
    parents = [-1] * count
    for node in range(1, len(nodes)):
        if nearest[node] != semi[node]:
            nearest[node] = nearest[nearest[node]]
        parents[nodes[node]] = nodes[nearest[node]]
    return Dominators(nodes[1:], parents)


def _depth_first(
    count: int, roots: Iterable[int], used_by: _Neighbours
) -> tuple[list[int], list[int], list[int]]:
    """The nodes in the order of the search, their numbers in it, and by number the finder's."""
    numbers, nodes, tree = [0] * count, [-1], [0]
    stack = [(0, iter(roots))]
    while stack:
        number, targets = stack[-1]
        for target in targets:
            if not numbers[target]:
                numbers[target] = len(nodes)
                stack.append((len(nodes), iter(used_by(target))))
                nodes.append(target)
                tree.append(number)
                break
        else:
            stack.pop()
    return nodes, numbers, tree
