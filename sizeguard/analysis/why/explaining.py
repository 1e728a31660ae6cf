"""Answer `why` for each binary of a snapshot."""

import re
from collections.abc import Collection
from functools import cache
from heapq import nlargest

import numpy as np
from msgspec.structs import asdict

from sizeguard.analysis.breakdown.items import Items
from sizeguard.analysis.breakdown.labels import OWNERLESS
from sizeguard.analysis.why.chains import shortest_chains
from sizeguard.analysis.why.dominators import dominators
from sizeguard.analysis.why.reachability import network_of
from sizeguard.analysis.why.result import BinaryReasons, Match, Puller, Why
from sizeguard.analysis.why.rows import nodes_of_row, upkeep_of
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.errors import InputError
from sizeguard.snapshot.model import Basis, Binary, Evidence, Snapshot
from sizeguard.symbols.names import RUNTIMES, feature_of, names_of
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.symbols.scopes import ScopePath, evidence_scope, scope_path, split_scope
from sizeguard.system.globs import text_matcher

_LEAST_CANDIDATES = 10  # rows whose figures are worked out, since each takes a walk
_OWN_ROW = 0.1  # of the matches; a function that alone keeps as much is not put in a group


def why(snapshot: Snapshot, pattern: str, *, top: int = 10) -> Why:
    """Say who pulls in the symbols that match. Each list has its `top` largest entries.

    The snapshot has to be measured with `graph=True`. Raises InputError if nothing matches, or
    only in binaries whose references are not known.
    """
    found, unknown = [], []
    binaries = [(a.name, binary) for a in snapshot.artifacts for binary in a.binaries]
    for artifact, binary in binaries:
        network = network_of(binary)
        if pattern in OWNERLESS:  # whose brackets are no glob's
            continue
        matches = _matching_items(network.items if network else Items(binary), pattern)
        if network and matches:
            found.append(_reasons(artifact, Tracer(network), matches, top))
        elif matches or binary.symbols is None:
            unknown.append(f"the references in {binary.path} are not known: {_lack(binary)}")
    upkeep = []
    for artifact, binary in () if found or unknown else binaries:
        tracer = Tracer(network) if (network := network_of(binary)) else None
        if tracer and (nodes := nodes_of_row(tracer, pattern)):
            found.append(_reasons(artifact, tracer, nodes, top))
        elif row := upkeep_of(artifact, binary, pattern):
            upkeep.append(row)
    if not (found or upkeep or snapshot.errors):
        if unknown:
            raise InputError(unknown[0], "pass the linked library or program itself")
        raise InputError(f"no symbol or owner matches {pattern}", _hint([b for _, b in binaries]))
    found.sort(key=lambda reasons: -reasons.size)
    upkeep.sort(key=lambda row: -row.size)
    return Why(
        pattern=pattern, binaries=found, upkeep=upkeep, warnings=unknown, errors=snapshot.errors
    )


def _matching_items(items: Items, pattern: str) -> list[int]:
    """A symbol matches as in a budget, or by a scope that holds it, or by its row in a report."""
    patterns = [pattern.removesuffix("<>"), f"{pattern.removesuffix('<>')}::*"]
    by_symbol, by_text = symbol_matcher(patterns), cache(text_matcher(patterns))
    owners, bases = names_of(items.symbols).namespaces, items.bases.tolist()

    # Only the names that spell this word are worth parsing for their paths.
    word = "".join(re.findall(r"\w+", re.split(r"::operator|\[", pattern)[0])[-1:])

    @cache
    def by_path(path: ScopePath) -> bool:
        return by_text("::".join(path).removesuffix("<>"))

    def matches(item: int, name: str, found: Evidence | None) -> bool:
        if item < len(owners):
            is_candidate = word in name or (owners[item] in RUNTIMES and feature_of(name))
            if by_text(owners[item]) or (is_candidate and by_path(scope_path(name))):
                return True
        if found:
            scope = evidence_scope(found, bases[item])
            if by_text(found.owner) or by_text(scope) or by_path(split_scope(scope)):
                return True
        return bool(name) and by_symbol(name)

    listed = enumerate(zip(items.names, items.evidence, strict=True))
    return [item for item, (name, found) in listed if matches(item, name, found)]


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
    matches = tracer.with_their_data({*items, *owners})
    tree = dominators(network.count, tracer.roots, network.used_by, tracer.users_of)
    dominated = tree.totals(sizes)
    dominated_matches = tree.totals([size * (n in matches) for n, size in enumerate(sizes)])

    def kept_by(group: list[int]) -> tuple[int, int]:
        """The bytes that would go with all of them, and the matches among those."""
        if len(group) == 1:
            return dominated[group[0]], dominated_matches[group[0]]
        gone = _gone_without(tracer, group)
        return tracer.size_of(gone), tracer.size_of(gone & matches)

    def puller(group: list[int]) -> Puller:
        size, match_size = kept_by(group)
        return Puller(
            **asdict(tracer.link(*group)),
            reached_size=tracer.reached_size(group, matches, between),
            dominated_match_size=match_size,
            dominated_size=size,
        )

    def match(group: list[int]) -> Match:
        size = tracer.size_of(tracer.with_their_data(set(group)))
        return Match(**asdict(tracer.link(*group)), size=size, dominated_size=kept_by(group)[0])

    pullers, between = tracer.pullers(matches)
    least, candidates = _OWN_ROW * tracer.size_of(matches), max(top, _LEAST_CANDIDATES)
    groups = tracer.grouped(pullers, apart={n for n in pullers if dominated_matches[n] > least})
    keepers = nlargest(top, groups, key=lambda group: sum(dominated_matches[n] for n in group))
    chosen = keepers + groups[:candidates] + nlargest(top, groups, key=len)
    rows = [puller(group) for group in {group[0]: group for group in chosen}.values()]
    groups = tracer.grouped(sorted(owners, key=lambda node: (-dominated[node], node)))
    groups = nlargest(candidates, groups, key=lambda g: dominated[g[0]] + tracer.size_of(g[1:]))
    chains, chain_count = shortest_chains(tracer, matches, top)
    is_inferred = tracer.items.bases > Basis.EXACT
    inferred = {item for item in items if item < len(is_inferred) and is_inferred[item]}
    export_count, exported_size = tracer.kept_by_exports(matches)
    return BinaryReasons(
        artifact=artifact,
        path=binary.path,
        arch=binary.arch,
        size=tracer.size_of(matches),
        inferred_size=tracer.size_of(tracer.with_their_data(inferred)),
        dominated_size=tracer.size_of(_gone_without(tracer, matches)),
        match_count=len(owners),
        matches=nlargest(top, map(match, groups), key=lambda row: row.dominated_size),
        export_count=export_count,
        exported_size=exported_size,
        puller_count=len(pullers),
        pullers=nlargest(top, rows, key=lambda row: (row.reached_size, row.dominated_size)),
        chain_count=chain_count,
        chains=chains,
        unexplained_size=int(network.sizes[network.unexplained].sum()),
        blind_spots=_blind_spots(binary),
    )


def _gone_without(tracer: Tracer, removed: Collection[int]) -> set[int]:
    """These, and all that nothing reaches but through one of them."""
    marked = bytearray(tracer.network.count)
    for node in removed:
        marked[node] = True
    tracer.network.mark(tracer.roots, marked)
    return {*removed, *np.flatnonzero(~np.frombuffer(marked, bool)).tolist()}


def _blind_spots(binary: Binary) -> list[str]:
    spots = ["lookups by name, such as dlsym and GetProcAddress", "addresses that code computes"]
    if binary.references != "code":
        spots.append(f"references in {binary.arch} code, so nearly every call")
    elif binary.arch == "x86":
        spots.append("most uses of data by position-independent x86 code")
    if binary.format == "pe":
        spots.append("what only type information or the description of a thrown type refers to")
    if binary.format == "wasm":
        spots.append("which function a call through the function table reaches")
    return [*spots, "code that was inlined, which counts as its caller's"]
