"""Find what each target is counted from, in the old artifacts that were matched with the new."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.compare.builds import build_differences, label_differences
from sizeguard.analysis.compare.components import lost_evidence
from sizeguard.analysis.compare.settings import setting_notes
from sizeguard.analysis.pairing.artifacts import Candidate, Match, described
from sizeguard.analysis.pairing.members import pair_binaries, pair_members
from sizeguard.analysis.pairing.names import archive_without_version
from sizeguard.budgets.checking.result import Reason
from sizeguard.budgets.checking.target import Target
from sizeguard.snapshot.knowledge import knows_nested, measured_once, nested_in
from sizeguard.snapshot.model import INSIDE, Artifact, ArtifactMetrics, Binary, Problem, Snapshot
from sizeguard.system.globs import path_matcher


class Matched(NamedTuple):
    """A baseline whose artifacts have been matched with the new ones, in their order."""

    matches: Sequence[Match] = ()  # none if there is no baseline at all
    name: str = ""
    given: Snapshot | None = None  # what the user named, unless it is a store or an index
    errors: Sequence[Problem] = ()  # a baseline that does not open is not a missing one
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()  # which of a store's builds were chosen, or why there are none


class Counterpart(NamedTuple):
    """What a target may be counted from. For a new binary, `old` has only the artifact."""

    old: Target | Reason
    source: Candidate | None = None
    name: str = ""  # that tells it from the target's other counterparts


def counterparts(pairings: Sequence["Pairing"], target: Target, renamed: bool) -> list[Counterpart]:
    """Several if they are equally near. With `renamed`, a new binary may be one that went."""
    found = []
    for pairing in pairings:
        for old in pairing.predecessors(target, renamed):
            binary = old.binary if isinstance(old, Target) and not pairings[1:] else None
            name = binary.path if binary else described(pairing.old)
            found.append(Counterpart(old, pairing.source, name))
    return found or [Counterpart(Reason.NOT_IN_BASELINE)]


class Pairing:
    """The binaries of one old artifact, each with the new one that continues it."""

    def __init__(self, source: Candidate, new: Artifact, pair_with: Sequence[str]) -> None:
        self.source, self.old = source, source.artifact
        old, members = self.old, pair_members(self.old, new)
        pairs = pair_binaries(old, new, members.pairs)
        self._unmeasured = measured_once(old, new, members.pairs)  # the baseline took it for data
        self._continued: dict[int, list[Binary]] = {}  # by the new binary's identity
        self._vanished: dict[int, list[Binary]] = {}
        self._nested = {_nested_key(b): b for b in nested_in(old).binaries}
        differences = list(label_differences(old, new))
        self.inferred_differences: list[str] = []  # which never decide a verdict
        gone = [before for before, after in pairs if before and not after]
        for before, after in pairs:
            if after and before:
                self._continued[id(after)] = [before]
                differences += build_differences(before, after)
                notes = *setting_notes(before, after), lost_evidence(before, after)
                self.inferred_differences += (f"{note} ({after.path})" for note in notes if note)
            elif after:
                self._add_unpaired(after, gone, members.tied.get(after.path, ()), pair_with)
        self.differences = [f"{text} ({new.name})" for text in dict.fromkeys(differences)]
        if new.kind == "binary" and old.kind != "binary":
            self.old = _only(old, {b.path for found in self._continued.values() for b in found})

    def _add_unpaired(
        self, new: Binary, gone: Sequence[Binary], tied: Sequence[str], pair_with: Sequence[str]
    ) -> None:
        gone = [old for old in gone if (old.arch, old.kind) == (new.arch, new.kind)]
        namesakes = [old for old in gone if old.path in tied]
        is_chosen = path_matcher(pair_with)
        chosen = [old for old in namesakes or gone if is_chosen(old.path)]
        self._continued[id(new)] = chosen or namesakes
        self._vanished[id(new)] = [old for old in gone if _have_names_in_common(old, new)]

    def predecessors(self, target: Target, renamed: bool) -> list[Target | Reason]:
        old, new = self.old, target.binary
        is_by_file = target.artifact.kind == "directory" and old.kind == "binary"
        if is_by_file and (new is None or self.source.commit):
            return [Reason.RECORDED_BY_FILE]
        if new is None:
            return [Target(target.name, old)]
        if INSIDE in new.path and knows_nested(old) and old.kind != "binary":
            return [Target(target.name, old, self._nested.get(_nested_key(new)))]
        if new.path in self._unmeasured or INSIDE in new.path:
            return [Reason.NO_BASELINE_FIGURE]
        found = self._continued.get(id(new)) or self._vanished.get(id(new), []) * renamed
        if found:
            return [Target(target.name, old, binary) for binary in found]
        # A lone library says nothing of its neighbours, nor one architecture of another.
        slices = {binary.arch for binary in target.artifact.binaries if binary.path == new.path}
        is_new_slice = len(slices) > 1 and new.arch not in {binary.arch for binary in old.binaries}
        if old.kind == "binary" or (old.binaries and is_new_slice):
            return [Reason.NOT_IN_BASELINE]
        return [Target(target.name, old)]


def _nested_key(binary: Binary) -> tuple[str, ...]:
    return binary.arch, *map(archive_without_version, binary.path.split(INSIDE))


def _only(artifact: Artifact, paths: set[str]) -> Artifact:
    """The rest of a wheel would hide any growth of the one library that is checked."""
    kept = [member for member in artifact.members if member.path in paths]
    size = sum(member.size for member in kept)
    return replace(
        artifact,
        metrics=ArtifactMetrics(size, size, len(kept)),
        members=kept,
        binaries=[binary for binary in artifact.binaries if binary.path in paths],
    )


def _have_names_in_common(old: Binary, new: Binary) -> bool:
    """True also if either has no names to tell by."""
    before, after = (
        {*(b.symbols.name if b.symbols else ()), *b.dependencies, *chain(*b.imports.values())}
        for b in (old, new)
    )
    return not (before and after and before.isdisjoint(after))
