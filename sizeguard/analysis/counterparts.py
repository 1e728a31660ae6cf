"""Find the old artifact that each new one continues. Where several could be it, none is chosen."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from sizeguard.analysis.identity import (
    folder_of,
    platform_of,
    platform_tags,
    project_of,
    python_of,
    version_of,
    without_version,
)
from sizeguard.snapshot.model import Artifact
from sizeguard.system.globs import path_matcher
from sizeguard.system.grouping import grouped


class Hints(NamedTuple):
    """What the user's arguments add to the snapshots."""

    locations: Mapping[str, str] = {}  # the whole path of each new artifact, by its name
    pair_with: Sequence[str] = ()  # globs that choose among equally likely old names


NO_HINTS = Hints()


class Distance(NamedTuple):
    """How an old artifact differs from a new one, the weightiest first. Versions do not count."""

    project: bool = False
    platform: bool = False
    tag: int = 0  # 1 if they share some platform tags, 2 if none
    missing_labels: int = 0
    other_labels: bool = False
    python: bool = False
    folder: float = 0  # the more trailing folders they share, the less


class Match(NamedTuple):
    """No candidate means that the artifact is new, and several that its pair is ambiguous."""

    new: Artifact
    candidates: Sequence[Artifact] = ()
    distance: Distance = Distance()
    commit: str | None = None  # whose record holds the candidates

    @property
    def old(self) -> Artifact | None:
        return self.candidates[0] if len(self.candidates) == 1 else None


def match_artifacts(
    old: Sequence[Artifact], new: Sequence[Artifact], hints: Hints = NO_HINTS
) -> list[Match]:
    """One match for each new artifact. Several may continue one old one, as for a new Python."""
    by_project, by_name = grouped(old, _project), grouped(old, lambda artifact: artifact.name)
    matches = []
    for item in new:
        related = (*by_project.get(_project(item), ()), *by_name.get(item.name, ()))
        matches.append(_nearest(list({id(a): a for a in related}.values()), item, hints))
    # Whether a tie is broken depends only on what other artifacts took outright, not on order.
    taken: dict[int, Distance] = {}
    for match in matches:
        if match.old:
            taken[id(match.old)] = min(match.distance, taken.get(id(match.old), match.distance))
    return [_without_taken(match, taken) for match in matches]


def match_given(
    old: Sequence[Artifact], new: Sequence[Artifact], hints: Hints = NO_HINTS
) -> list[Match]:
    """For a baseline that the user chose, a renamed file and a repackaged library pair too."""
    matches = match_artifacts(old, new, hints)
    used = {id(artifact) for match in matches for artifact in match.candidates}
    spare = [artifact for artifact in old if id(artifact) not in used]

    def unnamed(item: Artifact) -> Match:
        if len(old) == len(new) == 1 and _may_be_renamed(old[0], item):
            return Match(item, old)
        return _chosen([a for a in spare if _is_repackaged(a, item)], item, hints)

    return [match if match.candidates else unnamed(match.new) for match in matches]


def preferred(names: Sequence[str], hints: Hints) -> list[bool]:
    """Which of the names the user chose; all of them if none."""
    chosen = list(map(path_matcher(hints.pair_with), names)) if hints.pair_with else []
    return chosen if any(chosen) else [True] * len(names)


def described(artifacts: Sequence[Artifact]) -> list[str]:
    """Names, with the labels that may be all that tells them apart."""
    return sorted(
        " ".join([artifact.name, *(f"{k}={v}" for k, v in sorted(artifact.labels.items()))])
        for artifact in artifacts
    )


def _nearest(related: Sequence[Artifact], new: Artifact, hints: Hints) -> Match:
    possible = (old for old in related if _share_a_platform(old, new))
    ranks = grouped(possible, lambda old: _distance(old, new, hints))
    if not ranks:
        return Match(new)
    return _chosen(ranks[min(ranks)], new, hints)._replace(distance=min(ranks))


def _chosen(tied: list[Artifact], new: Artifact, hints: Hints) -> Match:
    """The same name, else the newest version that is not later, and then the user's choice."""
    tied = [old for old in tied if old.name == new.name] or _newest_earlier(tied, new)
    tied = [old for place, old in enumerate(tied) if old not in tied[:place]]
    wanted = preferred([old.name for old in tied], hints)
    return Match(new, [old for old, keep in zip(tied, wanted, strict=True) if keep])


def _newest_earlier(tied: list[Artifact], new: Artifact) -> list[Artifact]:
    if len(tied) < 2:
        return tied
    versions, own = [version_of(old) for old in tied], version_of(new)
    earlier = [version for version in versions if version and (not own or version <= own)]
    if None in versions or not earlier:
        return tied
    return [old for old, version in zip(tied, versions, strict=True) if version == max(earlier)]


def _without_taken(match: Match, taken: Mapping[int, Distance]) -> Match:
    own = match.distance
    if free := [old for old in match.candidates if taken.get(id(old), own) >= own]:
        return match._replace(candidates=free)
    # One more tag or Python is held against its sibling; one more folder or label is a new build.
    if match.old and _variant(taken[id(match.old)]) == _variant(own):
        return match
    return Match(match.new)


def _variant(distance: Distance) -> Distance:
    return distance._replace(tag=0, python=False)


def _distance(old: Artifact, new: Artifact, hints: Hints) -> Distance:
    before, after = platform_tags(old), platform_tags(new)
    return Distance(
        project=_project(old) != _project(new),
        platform=platform_of(old) != platform_of(new),
        tag=0 if before == after else 1 if before & after else 2,
        missing_labels=len(new.labels.items() - old.labels.items()),
        other_labels=bool(old.labels.items() - new.labels.items()),
        python=python_of(old) != python_of(new),
        folder=_folder_distance(old.name, new.name, hints.locations.get(new.name, new.name)),
    )


def _folder_distance(old: str, new: str, location: str) -> float:
    if folder_of(old) == folder_of(new):
        return 0
    ends = zip(*(reversed(folder_of(path).split("/")) for path in (old, location)), strict=False)
    return 1 / (1 + len(list(takewhile(lambda pair: pair[0] == pair[1], ends))))


def _project(artifact: Artifact) -> str:
    return project_of(artifact).rpartition("/")[2]


def _share_a_platform(old: Artifact, new: Artifact) -> bool:
    """An archive that gains its first binary, or one for another system, is still that archive."""
    before, after = platform_of(old), platform_of(new)
    return not (before and after and set(before.split("+")).isdisjoint(after.split("+")))


def _may_be_renamed(old: Artifact, new: Artifact) -> bool:
    return not new.wheel and old.kind == new.kind and platform_of(old) == platform_of(new)


def _is_repackaged(old: Artifact, new: Artifact) -> bool:
    """Whether one is a lone binary that the other holds."""
    if (old.kind == "binary") == (new.kind == "binary"):
        return False
    before, after = (
        {(without_version(b.path).rpartition("/")[2], b.format, b.arch) for b in side.binaries}
        for side in (old, new)
    )
    return bool(before & after)
