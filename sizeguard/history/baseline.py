"""Find the stored build to count growth from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sizeguard.analysis.identity import platform_of
from sizeguard.analysis.pairing import pair_artifacts
from sizeguard.errors import InputError
from sizeguard.history.base_commit import ancestors, base_commit, remote_graph
from sizeguard.history.record import Record
from sizeguard.history.store import Store
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.system.git import Git, GitError
from sizeguard.system.grouping import grouped

_SHORT = 10


class Lookup(NamedTuple):
    """`note` says which build was chosen, or why there is none."""

    note: str
    warnings: list[str]
    snapshot: Snapshot | None = None
    name: str = ""


def find_baseline(store: Store, build: Snapshot) -> Lookup:
    if store.is_new:
        return Lookup(f"no baseline yet: nothing is recorded in {store.name}", [])
    git = Git()
    base = base_commit(git)
    if base is None:
        return Lookup("no baseline: there is no earlier commit here to compare with", [])
    warnings = [base.doubt] if base.doubt else []
    wanted = f"{base.commit[:_SHORT]}, {base.role}"
    for commit, records in _recorded(store, git, base.commit, warnings):
        try:
            artifacts = _counterparts(store, records, build.artifacts)
        except InputError as error:
            warnings.append(error.message)
            continue
        if not artifacts:
            continue  # only other jobs of the matrix recorded this commit
        name, note = commit[:_SHORT], wanted
        if commit != base.commit:
            note = f"{name}, the nearest recorded ancestor of {wanted}"
            name += f" (nearest recorded ancestor of {base.commit[:_SHORT]})"
        snapshot = Snapshot(artifacts=artifacts)
        return Lookup(f"the baseline is {note}", warnings, snapshot, name)
    note = f"no baseline yet: {store.name} has no such build of {wanted}, or of a recent ancestor"
    return Lookup(note, warnings)


def _recorded(
    store: Store, git: Git, start: str, warnings: list[str]
) -> Iterator[tuple[str, list[Record]]]:
    seen: set[str] = set()
    for found in _commits_nearest_first(git, start, warnings):
        commits = [commit for commit in found if commit not in seen]
        seen.update(commits)
        records, problems = store.records_of(commits)
        warnings += [problem.message for problem in problems]
        by_commit = grouped(records, lambda record: record.commit)
        yield from ((commit, by_commit[commit]) for commit in commits if commit in by_commit)


def _commits_nearest_first(git: Git, start: str, warnings: list[str]) -> Iterator[list[str]]:
    """Each step costs more than the last, and is taken only if that found nothing."""
    yield [start]
    if not git.is_shallow() and git.resolve(start):
        yield ancestors(git, start)
        return
    try:
        with remote_graph(git, [start]) as graph:
            found = ancestors(graph, start)
    except GitError as error:
        warnings.append(
            f"the ancestors of {start[:_SHORT]} are known only as far as the clone has them "
            f"({error}); a deeper checkout may find a baseline"
        )
        found = ancestors(git, start)
    yield found


def _counterparts(
    store: Store, records: Sequence[Record], built: Sequence[Artifact]
) -> list[Artifact]:
    """For each built artifact, the recorded one with the most labels in common, in full."""
    latest = {
        (artifact.name, platform_of(artifact), *sorted(artifact.labels.items())): (record, place)
        for record in sorted(records, key=lambda record: record.recorded_at or record.date)
        for place, artifact in enumerate(record.artifacts)
    }
    origins = {id(record.artifacts[place]): (record, place) for record, place in latest.values()}
    recorded = [record.artifacts[place] for record, place in reversed(latest.values())]
    chosen: dict[int, tuple[Record, int]] = {}
    for labels in {frozenset(artifact.labels.items()) for artifact in built}:
        likeliest = sorted(recorded, key=lambda old: _distance(labels, old))
        alike = [artifact for artifact in built if frozenset(artifact.labels.items()) == labels]
        for old, new in pair_artifacts(likeliest, alike):
            if old and new:
                chosen[id(new)] = origins[id(old)]
    in_order = [chosen[id(new)] for new in built if id(new) in chosen]
    store.prefetch(in_order)
    return [store.details(record, [place]).artifacts[0] for record, place in in_order]


def _distance(labels: frozenset[tuple[str, str]], artifact: Artifact) -> tuple[int, int]:
    return -len(labels & artifact.labels.items()), len(artifact.labels)
