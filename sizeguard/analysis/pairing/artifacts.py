"""Find the old artifact that a new one continues, whatever other new ones there are."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import as_folder, other_files
from sizeguard.analysis.pairing.names import (
    folder_of,
    platform_of,
    platform_tags,
    project_of,
    python_of,
    version_of,
    without_version,
)
from sizeguard.analysis.pairing.nearness import (
    PURE,
    Rank,
    python_rank,
    pythons_in,
    stand_ins,
    tag_rank,
    version_tiers,
)
from sizeguard.snapshot.model import Artifact, Member, Snapshot
from sizeguard.system.globs import path_matcher
from sizeguard.system.grouping import grouped


class Hints(NamedTuple):
    """What the user's arguments add to the snapshots."""

    locations: Mapping[str, str] = {}  # the whole path of each new artifact, by its name
    pair_with: Sequence[str] = ()  # globs that choose among equally likely old names


NO_HINTS = Hints()


class PlatformFit(IntEnum):
    SAME = 0
    SHARED = 1  # one of them has further platforms, or none that can be told
    MAC_SLICE = 2  # universal2, and one of its architectures
    PURE = 3  # one of them is a pure wheel
    NONE = 4


class Distance(NamedTuple):
    """How an old artifact differs from a new one, the weightiest first. Versions do not count."""

    project: bool = False
    platform: PlatformFit = PlatformFit.SAME
    missing_labels: int = 0
    other_labels: bool = False
    lacks_python: bool = False  # it does not run on the new one's
    tag: Rank = ()
    python: Rank = ()
    folder: float = 0  # the more trailing folders they share, the less


class Candidate(NamedTuple):
    """An old artifact, with what its store or index says of it."""

    artifact: Artifact
    commit: str | None = None
    accepted: Sequence[str] | None = None  # the ids of its accepted growth; unknown for a release
    previous: str = ""  # the version that was released before it
    is_unresolvable: bool = False  # its dependencies were looked for, in vain


class Match(NamedTuple):
    """No candidate means that the artifact is new. Several are equally near."""

    new: Artifact
    candidates: Sequence[Candidate] = ()
    distance: Distance = Distance()

    @property
    def old(self) -> Artifact | None:
        return self.candidates[0].artifact if len(self.candidates) == 1 else None


def match_artifacts(
    old: Sequence[Artifact], new: Sequence[Artifact], hints: Hints = NO_HINTS
) -> list[Match]:
    """One match for each new artifact, among those of its project or name."""
    by_project, by_name = grouped(old, _project), grouped(old, lambda artifact: artifact.name)
    matches = []
    for item in new:
        related = (*by_project.get(_project(item), ()), *by_name.get(item.name, ()))
        matches.append(nearest(list({id(a): a for a in related}.values()), item, hints))
    return matches


def match_loosely(
    old: Sequence[Artifact], new: Sequence[Artifact], hints: Hints = NO_HINTS
) -> list[Match]:
    """For the gate, a renamed project, a repackaged library and the user's choice pair too."""
    is_chosen = path_matcher(hints.pair_with)

    def by_content(item: Artifact) -> Match:
        alike = [a for a in old if _is_renamed(a, item) or _is_repackaged(a, item)]
        return nearest(alike or [a for a in old if is_chosen(a.name)], item, hints)

    return [m if m.candidates else by_content(m.new) for m in match_artifacts(old, new, hints)]


def match_given(
    old: Sequence[Artifact], new: Sequence[Artifact], hints: Hints = NO_HINTS
) -> list[Match]:
    """Two files that the user set side by side pair under any names, unless they are wheels."""
    if len(old) == len(new) == 1 and not new[0].wheel and old[0].kind == new[0].kind:
        if new[0].kind == "directory":  # whatever platform its binaries suggest
            return [Match(new[0], [Candidate(old[0])])]
        return [nearest(old, new[0], hints)]
    return match_loosely(old, new, hints)


def as_whole_as(old: Snapshot, new: Snapshot) -> Snapshot:
    """A folder that was measured file by file becomes one artifact, if the other side is one."""
    if [item.kind for item in new.artifacts] != ["directory"] or not old.passed_over:
        return old
    if any(item.kind == "directory" for item in old.artifacts):
        return old
    lone = [item for item in old.artifacts if item.kind == "binary"]
    files = other_files(old) + [
        Member(a.name, "binary" if a.kind == "binary" else "data", a.metrics.file_size, None, None)
        for a in old.artifacts
    ]
    links = set(new.artifacts[0].links)  # which were followed then
    folder = replace(
        as_folder(new.artifacts[0].name, [file for file in files if file.path not in links]),
        binaries=[replace(b, path=a.name) for a in lone if a.name not in links for b in a.binaries],
        labels=old.artifacts[0].labels if old.artifacts else {},
        measurements=old.artifacts[0].measurements if old.artifacts else {},
    )
    return replace(old, artifacts=[folder], passed_over=[])


def nearest(related: Sequence[Artifact], new: Artifact, hints: Hints = NO_HINTS) -> Match:
    """The least distant; then the same name, else the nearest version; then the user's choice."""
    # A pure wheel is what a user had only until the next release.
    current = {id(old) for old in _of_nearest_version(related, new)}
    ranks = grouped(
        (
            old
            for old in related
            if (fit := _platform_fit(old, new)) < PlatformFit.PURE
            or (fit is PlatformFit.PURE and id(old) in current)
        ),
        lambda old: _distance(old, new, hints),
    )
    if not ranks:
        return Match(new)
    tied: Sequence[Artifact] = ranks[min(ranks)]
    tied = [old for old in tied if old.name == new.name] or _of_nearest_version(tied, new)
    distinct = (Candidate(old) for place, old in enumerate(tied) if old not in tied[:place])
    return Match(new, preferred(distinct, hints), min(ranks))


def preferred(candidates: Iterable[Candidate], hints: Hints) -> list[Candidate]:
    """Those that the user chose; all of them if none."""
    offered, is_chosen = list(candidates), path_matcher(hints.pair_with)
    return [item for item in offered if is_chosen(item.artifact.name)] or offered


def described(artifact: Artifact) -> str:
    """Its name, with the labels that may be all that tells it from another."""
    return " ".join([artifact.name, *(f"{k}={v}" for k, v in sorted(artifact.labels.items()))])


def _of_nearest_version(tied: Sequence[Artifact], new: Artifact) -> Sequence[Artifact]:
    if len(tied) < 2 or None in (versions := [version_of(old) for old in tied]):
        return tied
    best = version_tiers(filter(None, versions), version_of(new), are_builds=True)[0][0]
    return [old for old, version in zip(tied, versions, strict=True) if version == best]


def _distance(old: Artifact, new: Artifact, hints: Hints) -> Distance:
    python: Rank = ()
    if old.wheel and new.wheel and python_of(old) != python_of(new):
        ranks = (python_rank(old.wheel.tags, own) for own in pythons_in(new.wheel.tags)[:1])
        python = next(ranks, (2,))
    return Distance(
        project=_project(old) != _project(new),
        platform=_platform_fit(old, new),
        missing_labels=len(new.labels.items() - old.labels.items()),
        other_labels=bool(old.labels.items() - new.labels.items()),
        lacks_python=any(python[:1]),
        tag=tag_rank(platform_tags(old), platform_tags(new)),
        python=python,
        folder=_folder_distance(old.name, new.name, hints.locations.get(new.name, new.name)),
    )


def _folder_distance(old: str, new: str, location: str) -> float:
    if folder_of(old) == folder_of(new):
        return 0
    ends = zip(*(reversed(folder_of(path).split("/")) for path in (old, location)), strict=False)
    return 1 / (1 + len(list(takewhile(lambda pair: pair[0] == pair[1], ends))))


def _project(artifact: Artifact) -> str:
    return project_of(artifact).rpartition("/")[2]


def _platform_fit(old: Artifact, new: Artifact) -> PlatformFit:
    """An archive that gains its first binary, or one for another system, is still that archive."""
    before, after = (set(platform_of(side).split("+")) for side in (old, new))
    if before == after:
        return PlatformFit.SAME
    if before & after or "" in before | after or _is_repackaged(old, new):
        return PlatformFit.SHARED
    if PURE in before | after:
        return PlatformFit.PURE
    serves = any(other in before for platform in after for other in stand_ins(platform))
    return PlatformFit.MAC_SLICE if serves else PlatformFit.NONE


def _is_renamed(old: Artifact, new: Artifact) -> bool:
    """As a nightly build is: most of one's files, or most of its binaries, are the other's too."""

    def mostly_shared(before: set[str], after: set[str]) -> bool:
        return 2 * len(before & after) > min(len(before), len(after))

    if old.kind != new.kind or new.kind == "binary":
        return False
    if _project(old).removesuffix("-nightly") == _project(new).removesuffix("-nightly"):
        return True
    if old.distributions and new.distributions and not new.wheel:
        return mostly_shared(*({d.name for d in a.distributions or ()} for a in (old, new)))
    # A store's records list the binaries, and no other members.
    binaries = ({without_version(binary.path) for binary in side.binaries} for side in (old, new))
    files = ({m.path for m in side.members if ".dist-info/" not in m.path} for side in (old, new))
    return mostly_shared(*binaries) or mostly_shared(*files)


def _is_repackaged(old: Artifact, new: Artifact) -> bool:
    """Whether one is a lone binary that the other holds."""
    if (old.kind == "binary") == (new.kind == "binary"):
        return False
    before, after = (
        {(without_version(b.path).rpartition("/")[2], b.format, b.arch) for b in side.binaries}
        for side in (old, new)
    )
    return bool(before & after)
