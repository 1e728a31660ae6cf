"""Answer `why` for each binary of a snapshot."""

from collections import Counter
from heapq import nlargest

from msgspec.structs import asdict

from sizeguard.analysis.items import Items
from sizeguard.analysis.reachability import ROOT, network_of
from sizeguard.analysis.why.dominators import dominators
from sizeguard.analysis.why.matching import matching_items
from sizeguard.analysis.why.result import BinaryReasons, Chain, Match, Puller, Why
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.errors import InputError
from sizeguard.snapshot.model import Basis, Binary, Snapshot

_LEAST_CANDIDATES = 10  # pullers whose reach is worked out, since each takes a walk


def why(snapshot: Snapshot, pattern: str, *, top: int = 10) -> Why:
    """Say who pulls in the symbols that match. Each list has its `top` largest entries.

    The snapshot has to be measured with `graph=True`. Raises InputError if nothing matches, or
    only in binaries whose references are not known.
    """
    found, unknown = [], []
    binaries = [(a.name, binary) for a in snapshot.artifacts for binary in a.binaries]
    for artifact, binary in binaries:
        network = network_of(binary)
        matches = matching_items(network.items if network else Items(binary), pattern)
        if network and matches:
            found.append(_reasons(artifact, Tracer(network), matches, top))
        elif matches or binary.symbols is None:
            unknown.append(f"the references in {binary.path} are not known: {_lack(binary)}")
    if not found and not snapshot.errors:
        if unknown:
            raise InputError(unknown[0], "pass the linked library or program itself")
        raise InputError(f"no symbol or owner matches {pattern}", _hint([b for _, b in binaries]))
    found.sort(key=lambda reasons: -reasons.size)
    return Why(pattern=pattern, binaries=found, warnings=unknown, errors=snapshot.errors)


def _lack(binary: Binary) -> str:
    if binary.kind == "object":
        return "it is not linked"
    return "they could not be read" if binary.notes else "it was measured without them"


def _hint(binaries: list[Binary]) -> str:
    hint = "give a name, a scope or a glob, as 'std::regex' or '*parse*'; imports are not searched"
    is_stripped = not all(binary.has_all_names for binary in binaries)
    return hint + "; --debug-file adds the names that a stripped binary lacks" * is_stripped


def _reasons(artifact: str, tracer: Tracer, items: list[int], top: int) -> BinaryReasons:
    network, sizes, binary = tracer.network, tracer.sizes, tracer.items.binary
    owners = {tracer.aliases.get(item, item) for item in items}
    matches = _with_their_data(tracer, {*items, *owners})
    tree = dominators(network.count, tracer.roots, network.used_by)
    dominated = tree.totals(sizes)
    dominated_matches = tree.totals([size * (n in matches) for n, size in enumerate(sizes)])

    pullers, between = tracer.pullers(matches)
    candidates = sorted(pullers, key=lambda node: -dominated_matches[node])
    rows = [
        Puller(
            **asdict(tracer.link(node)),
            reached_size=tracer.reached_size(node, matches, between),
            dominated_match_size=dominated_matches[node],
            dominated_size=dominated[node],
        )
        for node in dict.fromkeys(candidates[:top] + pullers[: max(top, _LEAST_CANDIDATES)])
    ]
    chains, chain_count = _chains(tracer, matches, top)
    is_inferred = tracer.items.bases > Basis.EXACT
    inferred = {item for item in items if is_inferred[item]}
    return BinaryReasons(
        artifact=artifact,
        path=binary.path,
        arch=binary.arch,
        size=tracer.size_of(matches),
        inferred_size=tracer.size_of(_with_their_data(tracer, inferred)),
        dominated_size=sum(sizes) - _size_without(tracer, matches),
        match_count=len(owners),
        matches=[
            Match(**asdict(tracer.link(n)), size=sizes[n], dominated_size=dominated[n])
            for n in nlargest(top, sorted(owners), key=dominated.__getitem__)
        ],
        puller_count=len(pullers),
        pullers=nlargest(top, rows, key=lambda row: (row.reached_size, row.dominated_size)),
        chain_count=chain_count,
        chains=chains,
        unexplained_size=int(network.sizes[network.unexplained].sum()),
        blind_spots=_blind_spots(binary),
    )


def _with_their_data(tracer: Tracer, items: set[int]) -> set[int]:
    """With the data without a symbol that only they use."""
    found, queue, first = set(items), list(items), tracer.items.count
    uses = Counter[int]()
    for node in queue:
        for target in tracer.network.used_by(node):
            if (
                target >= first
                and target not in found
                and tracer.network.graph.data_sizes[target - first]
            ):
                uses[target] += 1
                if uses[target] == len(tracer.users[target]):
                    found.add(target)
                    queue.append(target)
    return found


def _size_without(tracer: Tracer, removed: set[int]) -> int:
    queue = [root for root in dict.fromkeys(tracer.roots) if root not in removed]
    seen = removed | set(queue)
    for node in queue:
        found = [target for target in tracer.network.used_by(node) if target not in seen]
        seen.update(found)
        queue += found
    return tracer.size_of(queue)


def _chains(tracer: Tracer, matches: set[int], top: int) -> tuple[list[Chain], int]:
    """One for each match that is the first on some shortest way; and how many there are."""
    network = tracer.network
    exports, start_up = set(network.exports), set(network.graph.roots)
    before: dict[int, int] = {}
    firsts: dict[int, int] = {}
    sizes = Counter[int]()
    is_known = (exports | start_up).__contains__
    # A way from an export or entry point is preferred to a shorter one from an unexplained node.
    for roots in (filter(is_known, tracer.roots), tracer.roots):
        queue = [root for root in dict.fromkeys(roots) if root not in before]
        before |= dict.fromkeys(queue, ROOT)
        for node in queue:
            first = firsts.get(before[node], node if node in matches else ROOT)
            if first != ROOT:
                firsts[node] = first
                sizes[first] += tracer.sizes[node] * (node in matches)
            found = [target for target in network.used_by(node) if target not in before]
            before |= dict.fromkeys(found, node)
            queue += found

    def chain(end: int, size: int) -> Chain:
        way = [end]
        while before[way[-1]] != ROOT:
            way.append(before[way[-1]])
        root, way = way[-1], way[::-1]
        shown = [n for n in way[:-1] if n < tracer.items.count] + [end]
        links = [
            tracer.link(node)
            for node, previous in zip(shown, [ROOT, *shown], strict=False)
            if tracer.aliases.get(previous) != node or node == end
        ]
        start = "export" if root in exports else "start-up" if root in start_up else "unknown"
        return Chain(start=start, links=links, size=size)

    return [chain(*entry) for entry in sizes.most_common(top)], len(sizes)


def _blind_spots(binary: Binary) -> list[str]:
    spots = ["lookups by name, such as dlsym and GetProcAddress", "addresses that code computes"]
    if binary.references != "code":
        spots.append(f"references in {binary.arch} code, so nearly every call")
    elif binary.arch == "x86":
        spots.append("most uses of data by position-independent x86 code")
    if binary.format == "pe":
        spots.append("what only Windows exception tables refer to, such as catch blocks")
    if binary.format == "wasm":
        spots.append("calls through the function table")
    return [*spots, "code that was inlined, which counts as its caller's"]
