"""Pair the distributions of two artifacts, and find what brought each new one along."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from sizeguard.analysis.breakdown.files import by_distribution
from sizeguard.analysis.compare.result import DistributionChange
from sizeguard.analysis.pairing.members import Pair
from sizeguard.snapshot.model import Artifact, Member


def have_distributions(old: Artifact | None, new: Artifact | None) -> bool:
    """If only one side tells them, all of its distributions would look new or gone."""
    return all(side.distributions for side in (old, new) if side)


def pairs_by_distribution(
    old: Artifact | None, new: Artifact | None, pairs: Sequence[Pair[Member]]
) -> Iterator[tuple[str, DistributionChange | None, list[Pair[Member]]]]:
    """A file that changed hands is gone from one row and new in another.

    Bytecode and the files without an owner have rows too, but no DistributionChange.
    """
    old_rows, new_rows = (
        {id(m): name for name, files in by_distribution(side).items() for m in files}
        if side
        else {}
        for side in (old, new)
    )
    rows: dict[str, list[Pair[Member]]] = defaultdict(list)
    for was, now in pairs:
        if old_rows.get(id(was)) == new_rows.get(id(now)):
            rows[new_rows[id(now)]].append((was, now))
            continue
        if was:
            rows[old_rows[id(was)]].append((was, None))
        if now:
            rows[new_rows[id(now)]].append((None, now))
    before, after = (
        {item.name: item.version for item in (side and side.distributions) or ()}
        for side in (old, new)
    )
    chains = chains_in(new) if new else {}
    for name, files in rows.items():
        chain = None if name in before else chains.get(name)
        change = DistributionChange(before.get(name), after.get(name), chain)
        yield name, change if name in before or name in after else None, files


def chains_in(artifact: Artifact) -> dict[str, list[str]]:
    """The shortest way from each distribution to one that the user asked for.

    A wheel that is measured with its dependencies is the user's own, and so in no chain.
    """
    distributions = artifact.distributions or []
    requires = {item.name: item.requires for item in distributions}
    roots = [item.name for item in distributions if item.is_requested]
    own = artifact.wheel.distribution if artifact.wheel else None
    if own in requires:
        roots = requires.pop(own)
    elif len(roots) == len(requires):  # a lock file asks for everything
        required = {name for names in requires.values() for name in names}
        roots = [name for name in roots if name not in required]
    chains: dict[str, list[str]] = {name: [] for name in roots}
    waiting = deque(sorted(chains))
    while waiting:
        name = waiting.popleft()
        for other in requires.get(name, ()):
            if other not in chains and other != own:
                chains[other] = [name, *chains[name]]
                waiting.append(other)
    return chains
