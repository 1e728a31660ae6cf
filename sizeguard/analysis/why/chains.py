"""The shortest ways from a binary's roots to the matches, grouped by the names of their steps."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby

from sizeguard.analysis.why.result import Chain
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.system.grouping import grouped

_UNREACHED, _ROOT = -2, -1
# The number of the route before its last step, and that step's name. A route that has no step yet
# is _ROOT and the kind of its start.
_Route = tuple[int, str]


def shortest_chains(tracer: Tracer, matches: set[int], top: int) -> tuple[list[Chain], int]:
    """The ways to each match that is the first on some shortest way; and how many differ."""
    network = tracer.network
    starts = dict.fromkeys(network.graph.roots, "start-up")
    starts |= dict.fromkeys(network.graph.table, "table") | dict.fromkeys(network.exports, "export")
    before, sizes = _search(tracer, matches, starts)
    routes = _routes(tracer, before, starts, sizes)
    alike = grouped((end for end, _ in sizes.most_common()), routes.__getitem__)
    totals = Counter({route: sum(sizes[end] for end in ends) for route, ends in alike.items()})
    chains = []
    for route, size in totals.most_common(top):
        way = _way_to(alike[route][0], before, (_ROOT,))
        links = [tracer.link(*step) for step in _steps(tracer, way)]
        start = starts.get(way[0], "unknown")
        chains.append(Chain(start=start, links=links, size=size, count=len(alike[route])))
    return chains, len(totals)


def _search(
    tracer: Tracer, matches: set[int], starts: dict[int, str]
) -> tuple[list[int], Counter[int]]:
    """The node before each one, and for each first match the bytes of the matches behind it."""
    before = [_UNREACHED] * tracer.network.count
    firsts: dict[int, int] = {}
    sizes = Counter[int]()
    # A way from an export or entry point is preferred to a shorter one from anywhere else.
    for kinds in (("export", "start-up"), ("table",), (None,)):
        roots = (root for root in tracer.roots if starts.get(root) in kinds)
        queue = [root for root in dict.fromkeys(roots) if before[root] == _UNREACHED]
        for root in queue:
            before[root] = _ROOT
        for node in queue:
            first = firsts.get(before[node], node if node in matches else _ROOT)
            if first != _ROOT:
                firsts[node] = first
                sizes[first] += tracer.sizes[node] * (node in matches)
            for target in tracer.used_by(node):
                if before[target] == _UNREACHED:
                    before[target] = node
                    queue.append(target)
    return before, sizes


def _routes(
    tracer: Tracer, before: list[int], starts: dict[int, str], ends: Iterable[int]
) -> dict[int, _Route]:
    """Two ends have the same route if `_steps` gives their ways the same names.

    Ways share their beginnings, so each node is visited once, however many ends lie behind it.
    """
    numbers: dict[_Route, int] = {}
    # For each node passed: the route so far, and the last item on the way.
    passed: dict[int, tuple[_Route, int]] = {_ROOT: ((_ROOT, ""), _ROOT)}

    def extended(route: _Route, node: int) -> _Route:
        name = tracer.name_of(node)
        is_same_step = route[0] != _ROOT and route[1] == name
        return route if is_same_step else (numbers.setdefault(route, len(numbers)), name)

    routes = {}
    for end in ends:
        way = _way_to(end, before, passed)
        route, previous = passed[before[way[0]]]
        if before[way[0]] == _ROOT:
            route = (_ROOT, starts.get(way[0], "unknown"))
        for node in way[:-1]:
            if node < tracer.items.count:
                route = route if tracer.aliases.get(previous) == node else extended(route, node)
                previous = node
            passed[node] = route, previous
        routes[end] = extended(route, end)
    return routes


def _way_to(end: int, before: list[int], known: Collection[int]) -> list[int]:
    """From just after the nearest known node."""
    way = [end]
    while before[way[-1]] not in known:
        way.append(before[way[-1]])
    return way[::-1]


def _steps(tracer: Tracer, way: list[int]) -> list[list[int]]:
    """A run of nodes that go by one name is one step, with the nearest to the match first."""
    shown = [node for node in way[:-1] if node < tracer.items.count] + way[-1:]
    kept = [
        node
        for node, previous in zip(shown, [_ROOT, *shown], strict=False)
        if tracer.aliases.get(previous) != node or node == way[-1]
    ]
    return [list(run)[::-1] for _, run in groupby(kept, tracer.name_of)]
