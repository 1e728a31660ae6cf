"""Measure a build, and find what its growth is counted from, as --base and --store say."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from sizeguard.analysis.pairing.artifacts import (
    Candidate,
    Hints,
    Match,
    as_whole_as,
    described,
    match_given,
    match_loosely,
)
from sizeguard.analysis.with_deps import requested_in, wheel_alone
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.cli import options
from sizeguard.cli.output import note
from sizeguard.cli.reading import Pair, Reading, locations_of
from sizeguard.errors import UnresolvableError
from sizeguard.measuring.binary import Options
from sizeguard.snapshot.model import Artifact, Snapshot


class Baselines(NamedTuple):
    """The user's --base, --store and --pair-with."""

    base: Path | None = None
    store: str | None = None
    pair_with: tuple[str, ...] = ()

    @property
    def are_given(self) -> bool:
        return self.base is not None or self.store is not None

    def compare(
        self, reading: Reading, paths: Sequence[Path], depth: Options
    ) -> tuple[Snapshot, Matched]:
        """The store serves the artifacts that --base does not have."""
        if self.base:
            pair = reading.measure_pair(self.base, paths, depth)
        else:
            pair = Pair(None, reading._replace(with_deps=False).measure(paths, depth), "")
        hints = Hints(locations_of(pair.new, paths), self.pair_with)
        base = Matched(_matches(pair, hints), errors=pair.old.errors if pair.old else ())
        is_complete = all(match.candidates for match in base.matches)
        if self.store is not None and not base.errors and not is_complete:
            from sizeguard.history.baseline import find_baseline
            from sizeguard.history.store import open_store

            base = find_baseline(open_store(self.store), base.matches, hints)
            for line in base.notes:
                note(line)
        name = " and ".join(filter(None, (pair.old_name, base.name)))
        given = pair.old if pair.releases is None else None
        base = base._replace(matches=base.matches if name else (), name=name, given=given)
        # A saved snapshot that has dependencies needs a baseline with the same ones.
        if reading.with_deps or (base.matches and any(map(requested_in, pair.new.artifacts))):
            return self._with_dependencies(reading, paths, pair.new, base)
        return pair.new, base

    def _with_dependencies(
        self, reading: Reading, paths: Sequence[Path], wheels: Snapshot, base: Matched
    ) -> tuple[Snapshot, Matched]:
        """A baseline that cannot be installed stays a wheel alone, so that its mend can pass."""
        dependencies, warnings = reading.dependencies(), list(base.warnings)
        snapshot = dependencies.added_to(wheels, paths) if reading.with_deps else wheels

        def installed(old: Candidate, new: Artifact) -> Candidate:
            if not (old.artifact.wheel and requested_in(new)):
                return old
            try:
                arguments = [self.base] if self.base else []
                return old._replace(artifact=dependencies.as_baseline(old.artifact, new, arguments))
            except UnresolvableError as error:
                warnings.append(f"in the baseline, {error.message}")
                return old._replace(artifact=wheel_alone(old.artifact), is_unresolvable=True)

        found = {described(match.new): match for match in base.matches}
        matches = []
        for new in snapshot.artifacts if found else ():
            match = found[described(new)]
            old = [installed(candidate, new) for candidate in match.candidates]
            matches.append(match._replace(new=new, candidates=old))
        return snapshot, base._replace(matches=matches, warnings=warnings)


def _matches(pair: Pair, hints: Hints) -> list[Match]:
    new = pair.new.artifacts
    if pair.old is None:
        return [Match(item) for item in new]
    if pair.releases is None:
        return match_given(as_whole_as(pair.old, pair.new).artifacts, new, hints)
    # Each keeps to the release that was chosen for it, whatever the others have brought.
    matches = []
    for item, releases in zip(new, pair.releases, strict=True):
        previous = {release.path.name: release.previous for release in releases}
        own = [old for old in pair.old.artifacts if old.name in previous]
        (match,) = match_loosely(own, [item], hints)
        candidates = [c._replace(previous=previous[c.artifact.name]) for c in match.candidates]
        matches.append(match._replace(candidates=candidates))
    return matches


baseline_options = options.bundle(
    "baselines",
    Baselines,
    click.option(
        "--base",
        type=options.ANY_PATH,
        metavar="OLD",
        help="The build to count growth from; pypi:NAME is the last release.",
    ),
    click.option(
        "--store",
        type=options.STORE,
        metavar="STORE",
        help="Count growth from the base commit's record in this directory or git:BRANCH. "
        "With --base, only for what that lacks.",
    ),
    click.option(
        "--pair-with",
        multiple=True,
        metavar="GLOB",
        help="Where the baseline is ambiguous, take the old artifact or binary with this name.",
    ),
)
