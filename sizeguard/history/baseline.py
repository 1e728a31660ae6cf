"""Find the stored build to count growth from."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from sizeguard.analysis.counterparts import (
    NO_HINTS,
    Distance,
    Hints,
    Match,
    match_artifacts,
    preferred,
)
from sizeguard.analysis.identity import folder_of, platform_tags, python_of
from sizeguard.errors import InputError
from sizeguard.history.base_commit import NoMergeBaseError, ancestors, base_commit, remote_graph
from sizeguard.history.record import Record
from sizeguard.history.reruns import latest_places
from sizeguard.history.store import Store
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.system.git import Git, GitError
from sizeguard.system.grouping import grouped

_SHORT = 10
# A job that recorded none of this many commits has been dropped from the matrix.
_RECENT = 10


class Lookup(NamedTuple):
    """`note` says which build was chosen, or why there is none."""

    note: str
    warnings: list[str]
    matches: list[Match] | None = None
    name: str = ""


class _Found(NamedTuple):
    match: Match
    records: Sequence[Record]  # of its commit


def find_baseline(store: Store, build: Snapshot, hints: Hints = NO_HINTS) -> Lookup:
    """Each artifact takes the nearest commit that recorded its own job, or else the most alike."""
    if store.is_new:
        return Lookup(f"no baseline yet: nothing is recorded in {store.name}", [])
    git = Git()
    try:
        base = base_commit(git)
    except NoMergeBaseError as error:
        return Lookup("no baseline: the merge base is not known", [error.message])
    if base is None:
        return Lookup("no baseline: there is no earlier commit here to compare with", [])
    warnings = [base.doubt] if base.doubt else []
    wanted = f"{base.commit[:_SHORT]}, {base.role}"
    matches = _search(store, _recorded(store, git, base.commit, warnings), build, hints, warnings)
    commits = list(dict.fromkeys(match.commit for match in matches if match.commit))
    if not commits:
        note = f"{store.name} has no such build of {wanted}, or of a recent ancestor"
        return Lookup(f"no baseline yet: {note}", warnings)
    name, note = ", ".join(commit[:_SHORT] for commit in commits), wanted
    if commits != [base.commit]:
        nearest = "nearest recorded ancestor" + "s" * (len(commits) > 1)
        note = f"{name}, the {nearest} of {wanted}"
        name += f" ({nearest} of {base.commit[:_SHORT]})"
    return Lookup(f"the baseline is {note}", warnings, matches, name)


def _search(
    store: Store,
    recorded: Iterator[tuple[str, list[Record]]],
    build: Snapshot,
    hints: Hints,
    warnings: list[str],
) -> list[Match]:
    """One match for each artifact. Details are read only for those that are chosen."""
    options: list[list[_Found]] = [[] for _ in build.artifacts]
    matches: dict[int, Match] = {}

    def settle(chosen: dict[int, _Found]) -> None:
        for places in grouped(chosen, lambda place: chosen[place].match.commit).values():
            try:
                loaded = _in_full(store, [chosen[place] for place in places])
                matches.update(zip(places, loaded, strict=True))
            except InputError as error:
                warnings.append(error.message)

    for commit, records in recorded:
        exact = {}
        for place, match in enumerate(match_artifacts(_latest(records), build.artifacts, hints)):
            if match.candidates and place not in matches:
                found = _Found(match._replace(commit=commit), records)
                if match.distance == Distance():
                    exact[place] = found
                else:  # perhaps another job's build, while this job recorded an earlier commit
                    options[place].append(found)
        settle(exact)
        if len(matches) == len(options):
            break
    for left in options:
        left.sort(key=lambda found: found.match.distance)  # stable, so the nearest commit first
    while chosen := {
        place: _take_best(left, hints)
        for place, left in enumerate(options)
        if left and place not in matches
    }:
        settle(chosen)
    return [matches.get(place, Match(new)) for place, new in enumerate(build.artifacts)]


def _take_best(options: list[_Found], hints: Hints) -> _Found:
    """Remove the best option. It is ambiguous if a recent commit has another job just as alike."""
    recent = [o for o in options[:_RECENT] if o.match.distance == options[0].match.distance]
    jobs: dict[Hashable, tuple[Artifact, _Found]] = {}
    for option in recent:
        for old in option.match.candidates:
            # Not the labels, as one such as a run's number differs in every commit.
            job = platform_tags(old), python_of(old), folder_of(old.name)
            jobs.setdefault(job, (old, option))
    wanted = preferred([old.name for old, _ in jobs.values()], hints)
    rivals = list(compress(jobs.values(), wanted))
    best = rivals[0][1]
    options[:] = [option for option in options if option is not best]
    if rivals[1:]:
        return best._replace(match=best.match._replace(candidates=[old for old, _ in rivals]))
    return best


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


def _latest(records: Sequence[Record]) -> list[Artifact]:
    return [record.artifacts[n] for record, places in latest_places(records) for n in places]


def _in_full(store: Store, chosen: Sequence[_Found]) -> list[Match]:
    """Replace the summaries that one commit's records hold with the artifacts in their details."""
    wanted = {id(found.match.old) for found in chosen}
    places = {
        id(artifact): (record, place)
        for record in chosen[0].records
        for place, artifact in enumerate(record.artifacts)
        if id(artifact) in wanted
    }
    store.prefetch(places.values())
    full = {key: store.details(record, [n]).artifacts[0] for key, (record, n) in places.items()}
    return [m._replace(candidates=[full[id(m.old)]]) if m.old else m for m, _ in chosen]
