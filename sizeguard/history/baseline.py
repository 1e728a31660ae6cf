"""Find the stored build to count growth from."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence

from sizeguard.analysis.pairing.artifacts import (
    NO_HINTS,
    Candidate,
    Distance,
    Hints,
    Match,
    PlatformFit,
    match_loosely,
    preferred,
)
from sizeguard.analysis.pairing.names import folder_of, platform_tags, python_of
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.errors import InputError
from sizeguard.history.base_commit import (
    USUAL_DEFAULTS,
    NoMergeBaseError,
    ancestors,
    base_commit,
    remote_graph,
)
from sizeguard.history.ordering import latest_places
from sizeguard.history.record import Record
from sizeguard.history.store import Store
from sizeguard.snapshot.model import Artifact, Problem
from sizeguard.system.git import Git, GitError
from sizeguard.system.grouping import grouped

_SHORT = 10
# A job that recorded none of this many commits has been dropped from the matrix.
_RECENT = 10


def find_baseline(store: Store, matches: Iterable[Match], hints: Hints = NO_HINTS) -> Matched:
    """Complete the matches that have no candidate.

    Each artifact takes the nearest commit that recorded its own job, or else the most alike.
    One that no ancestor of the base commit has takes any other record that has it.
    """
    search = _Search(store, list(matches), hints)
    if store.is_new:
        note = f"no baseline yet: nothing is recorded in {store.name}"
        return Matched(search.matches, notes=[note])
    git, base, notes, names = Git(), None, [], []
    try:
        base = base_commit(git)
    except NoMergeBaseError as error:
        search.warnings.append(error.message)
    if base:
        search.warnings += filter(None, [base.doubt])
        if commits := search.among(_recorded(search, git, base.commit)):
            wanted = f"{base.commit[:_SHORT]}, {base.role}"
            nearest = "nearest recorded ancestor" + "s" * (len(commits) > 1)
            is_base = commits == [base.commit[:_SHORT]]
            notes.append(wanted if is_base else f"{', '.join(commits)}, the {nearest} of {wanted}")
            names += commits
            names[-1] += "" if is_base else f" ({nearest} of {base.commit[:_SHORT]})"
    for records, role in _others(search, git) if search.waiting() else ():
        if commits := search.among(records):
            notes.append(f"{', '.join(commits)}, {role}")
            names += commits
    notes = [f"the baseline is {note}" for note in notes]
    notes = notes or [f"no baseline yet: {store.name} has no earlier build for this platform"]
    found = Matched(search.matches, ", ".join(names), warnings=search.warnings, notes=notes)
    if search.waiting():
        return found._replace(errors=search.problems)
    damaged = dict.fromkeys(problem.message for problem in search.problems)
    return found._replace(warnings=[*found.warnings, *damaged])


class _Search:
    """Details are read only for the artifacts that are chosen."""

    def __init__(self, store: Store, matches: list[Match], hints: Hints) -> None:
        self.store, self.matches, self._hints = store, matches, hints
        self.warnings: list[str] = []
        self.problems: list[Problem] = []  # with what may have been a baseline
        self._places: dict[int, tuple[Record, int]] = {}  # by the summary's identity

    def waiting(self) -> list[int]:
        """The places of the artifacts that have no baseline yet."""
        return [place for place, match in enumerate(self.matches) if not match.candidates]

    def among(self, recorded: Iterable[Sequence[Record]]) -> list[str]:
        """Search these groups of records, the nearest first. Return the commits that were taken."""
        options: dict[int, list[Match]] = {place: [] for place in self.waiting()}
        for age, records in enumerate(recorded if options else ()):
            waiting = self.waiting()
            exact = {}
            for place, match in zip(waiting, self._match(records, waiting), strict=True):
                if match.candidates and match.distance == Distance():
                    exact[place] = match
                elif match.candidates and (
                    age < _RECENT or match.distance.platform < PlatformFit.PURE
                ):
                    # Perhaps another job's build, while this job recorded an earlier commit.
                    options[place].append(match)
            self._settle(exact)
            if not self.waiting():
                break
        for left in options.values():
            left.sort(key=lambda match: match.distance)  # stable, so the nearest commit first
        while chosen := {p: self._take_best(options[p]) for p in self.waiting() if options[p]}:
            self._settle(chosen)
        taken = (item for place in options for item in self.matches[place].candidates)
        return list(dict.fromkeys(item.commit[:_SHORT] for item in taken if item.commit))

    def _match(self, records: Sequence[Record], places: Sequence[int]) -> list[Match]:
        """The candidates are the summaries that the records hold."""
        latest = [(record, n) for record, numbers in latest_places(records) for n in numbers]
        self._places |= {id(record.artifacts[n]): (record, n) for record, n in latest}
        old = [record.artifacts[n] for record, n in latest]
        return match_loosely(old, [self.matches[place].new for place in places], self._hints)

    def _take_best(self, options: list[Match]) -> Match:
        """Remove the best option. Other jobs of recent commits that are just as alike join it."""
        recent = [item for item in options[:_RECENT] if item.distance == options[0].distance]
        jobs: dict[Hashable, Candidate] = {}
        for match in recent:
            for item in match.candidates:
                # Labels tell only one commit's jobs apart: a run's number differs in every commit.
                old, labels = item.artifact, match is recent[0] and match.candidates.index(item)
                job = platform_tags(old), python_of(old), folder_of(old.name), labels or 0
                jobs.setdefault(job, item)
        return options.pop(0)._replace(candidates=preferred(jobs.values(), self._hints))

    def _settle(self, chosen: dict[int, Match]) -> None:
        """Replace the summaries with the artifacts in their details."""
        wanted = (c.artifact for match in chosen.values() for c in match.candidates)
        self.store.prefetch([self._places[id(summary)] for summary in wanted])
        for place, match in chosen.items():
            try:
                candidates = [self._in_full(item.artifact) for item in match.candidates]
                self.matches[place] = match._replace(candidates=candidates)
            except InputError as error:
                self.problems.append(Problem(error.message, error.hint))

    def _in_full(self, summary: Artifact) -> Candidate:
        record, place = self._places[id(summary)]
        artifact = self.store.details(record, [place]).artifacts[0]
        return Candidate(artifact, record.commit, None if record.backfilled else record.accepted)


def _recorded(search: _Search, git: Git, start: str) -> Iterator[list[Record]]:
    for commits in _commits_nearest_first(git, start, search.warnings):
        records, problems = search.store.records_of(commits)
        search.problems += problems
        by_commit = grouped(records, lambda record: record.commit)
        yield from (by_commit[commit] for commit in commits if commit in by_commit)


def _others(search: _Search, git: Git) -> Iterator[tuple[Iterable[list[Record]], str]]:
    """The rest of the store, in falling order of trust. A commit is never its own baseline."""
    head = git.resolve("HEAD")
    stored, problems = search.store.records()
    search.problems += [problem for problem in problems if problem not in search.problems]
    records = [record for record in stored if record.commit != head]
    targets = map(os.environ.get, ("GITHUB_BASE_REF", "CI_DEFAULT_BRANCH"))
    main = {None, *USUAL_DEFAULTS, *targets}

    def latest_first(on_main: bool) -> Iterable[list[Record]]:
        chosen = (r for r in records if not r.backfilled and (r.branch in main) == on_main)
        return reversed(grouped(chosen, lambda record: record.commit).values())

    yield latest_first(True), "the latest record of such a build"
    yield [[record for record in records if record.backfilled]], "the nearest recorded release"
    yield latest_first(False), "the latest record of such a build, which is from another branch"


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
