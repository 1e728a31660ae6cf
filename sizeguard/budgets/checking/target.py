"""What a rule is held against: an artifact or a binary, and its counterpart in the baseline."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.configuration import build_differences, label_differences
from sizeguard.analysis.counterparts import Hints, Match, described
from sizeguard.analysis.identity import target_name
from sizeguard.analysis.optimization import optimization_note
from sizeguard.analysis.pairing import match_members, measured_once, pair_binaries
from sizeguard.budgets.checking.result import Finding, Reason
from sizeguard.budgets.model import Budget, Rule, Scope, Selection
from sizeguard.snapshot.metrics import Family, Figure, Metric, artifact_figures, binary_figures
from sizeguard.snapshot.model import Artifact, ArtifactMetrics, Binary, Unknown
from sizeguard.system.globs import path_matcher


class Target(Struct, frozen=True):
    name: str
    artifact: Artifact
    binary: Binary | None = None

    def figure(self, metric: Metric) -> Figure:
        artifact, binary = self.artifact, self.binary
        if binary and binary.awaits_compiling and _needs_machine_code(metric):
            return None
        if self.lacks_table_for(metric):
            return None
        figures = binary_figures(binary, artifact) if binary else artifact_figures(artifact)
        # The classes add up to the file size, so one that is not listed has no bytes.
        figure = figures.get(metric.name, 0 if metric.family is Family.CLASS else None)
        return figure if figure is not None and math.isfinite(figure) else None

    def lacks_table_for(self, metric: Metric) -> bool:
        """Tell whether the figure depends on a table that was dropped."""
        unknown = self.binary.unknown if self.binary else ()
        if metric.family is Family.BUCKET:
            return metric.is_size and Unknown.SYMBOL_SIZES in unknown
        return metric.family is Family.CLASS and Unknown.CLASSES in unknown

    def why_unmeasured(self, metric: Metric) -> Reason:
        binary = self.binary
        if binary is None or metric.is_measurement:
            return Reason.NO_MEASUREMENT
        if binary.awaits_compiling and _needs_machine_code(metric):
            return Reason.NOT_COMPILED
        if self.lacks_table_for(metric):
            return Reason.TABLE_UNREADABLE
        if metric.name == "gpu_size":
            return Reason.GPU_UNREADABLE if binary.gpu_fault else Reason.GPU_NOT_MEASURED
        if metric.family is Family.BUCKET:
            return Reason.NO_BUCKET if binary.buckets else Reason.NO_SYMBOLS
        if metric.name == "compressed_size":
            return Reason.NOT_COMPRESSED
        return Reason.OBJECT_FILE if binary.kind == "object" else Reason.NOT_RECORDED

    def blank_finding(self, budget: Budget, rule: Rule) -> Finding:
        """A finding that says who and where. It is an error until a measurement says otherwise."""
        return Finding(
            budget=budget.name,
            target=self.name,
            rule=rule.key,
            status="error",
            line=rule.line,
            artifact=self.artifact.name,
            binary=self.binary.path if self.binary else None,
            arch=self.binary.arch if self.binary else None,
        )


def _needs_machine_code(metric: Metric) -> bool:
    is_part = metric.family in (Family.CLASS, Family.BUCKET)
    return is_part or metric.name in ("text_size", "allocated_size", "gpu_size")


def targets(selections: Iterable[Selection], scope: Scope) -> Iterator[Target]:
    for selection in selections:
        artifact = selection.artifact
        if scope == "artifact":
            yield Target(artifact.name, artifact)
            continue
        slices = Counter(binary.path for binary in artifact.binaries)
        for binary in selection.binaries:
            yield Target(target_name(artifact, binary, slices[binary.path] > 1), artifact, binary)


class Counterpart(NamedTuple):
    """What a target is counted from."""

    old: Target | Reason
    commit: str | None = None
    candidates: Sequence[str] = ()  # the names among which `old` is ambiguous
    vanished: Sequence[Target] = ()  # for a new binary, those that it may be under another name


class Baseline:
    """Old artifacts without a successor are left out: one job of a matrix builds only some."""

    def __init__(self, matches: Iterable[Match], hints: Hints) -> None:
        self.matches: dict[int, Match] = {}  # like the next three, by the new object's identity
        self._binaries: dict[int, Binary] = {}
        self._tied: dict[int, list[Binary]] = {}
        self._vanished: dict[int, list[Binary]] = {}
        self._unmeasured: set[int] = set()  # binaries whose file the baseline took for data
        self.differences: list[str] = []  # in how the two were built
        self.inferred_differences: list[str] = []  # which never decide a verdict
        for match in matches:
            if match.old:
                old = self._add_binaries(match.old, match.new, hints)
                match = match._replace(candidates=[old])
            self.matches[id(match.new)] = match

    def _add_binaries(self, old: Artifact, new: Artifact, hints: Hints) -> Artifact:
        """Return as much of `old` as `new` is to be compared with."""
        members = match_members(old, new)
        pairs = pair_binaries(old, new, members.pairs)
        gone = [before for before, after in pairs if before and not after]
        differences = list(label_differences(old, new))
        unmeasured = measured_once(old, new, members.pairs)
        self._unmeasured |= {id(binary) for binary in new.binaries if binary.path in unmeasured}
        for before, after in pairs:
            if after and not before:
                before = self._among(gone, after, members.tied.get(after.path, ()), hints)
            if before and after:
                self._binaries[id(after)] = before
                differences += build_differences(before, after)
                if note := optimization_note(before, after):
                    self.inferred_differences.append(f"{note} ({after.path})")
        self.differences += [f"{text} ({new.name})" for text in dict.fromkeys(differences)]
        if new.kind != "binary" or old.kind == "binary":
            return old
        # The rest of a wheel would hide any growth of the one library that is checked.
        paths = {self._binaries[id(b)].path for b in new.binaries if id(b) in self._binaries}
        kept = [member for member in old.members if member.path in paths]
        size = sum(member.size for member in kept)
        return replace(
            old,
            metrics=ArtifactMetrics(size, size, len(kept)),
            members=kept,
            binaries=[binary for binary in old.binaries if binary.path in paths],
        )

    def _among(
        self, gone: Sequence[Binary], new: Binary, tied: Sequence[str], hints: Hints
    ) -> Binary | None:
        """Settle a binary that its name does not pair, or note what it might continue."""
        gone = [old for old in gone if (old.arch, old.kind) == (new.arch, new.kind)]
        namesakes = [old for old in gone if old.path in tied]
        if len(namesakes) == 1:
            return namesakes[0]
        is_chosen = path_matcher(hints.pair_with)
        if len(chosen := [old for old in namesakes or gone if is_chosen(old.path)]) == 1:
            return chosen[0]
        self._tied[id(new)], self._vanished[id(new)] = namesakes, gone
        return None

    def counterpart(self, target: Target, *, or_artifact: bool) -> Counterpart:
        """With `or_artifact`, a binary that is new in its artifact gets the old artifact."""
        match = self.matches[id(target.artifact)]
        if match.candidates[1:]:
            return Counterpart(Reason.AMBIGUOUS_ARTIFACT, match.commit, described(match.candidates))
        if not match.old:
            return Counterpart(Reason.NOT_IN_BASELINE)
        if tied := self._tied.get(id(target.binary)):
            return Counterpart(Reason.AMBIGUOUS_BINARY, match.commit, sorted(b.path for b in tied))
        if id(target.binary) in self._unmeasured:
            return Counterpart(Reason.NO_BASELINE_FIGURE, match.commit)
        binary = self._binaries.get(id(target.binary))
        if target.binary and not (binary or or_artifact):
            vanished = [
                Target(target.name, match.old, old)
                for old in self._vanished.get(id(target.binary), ())
                if _have_names_in_common(old, target.binary)
            ]
            return Counterpart(Reason.NOT_IN_BASELINE, match.commit, vanished=vanished)
        return Counterpart(Target(target.name, match.old, binary), match.commit)


def _have_names_in_common(old: Binary, new: Binary) -> bool:
    """True also if either has no names to tell by."""
    before, after = (
        {*(b.symbols.name if b.symbols else ()), *b.dependencies, *chain(*b.imports.values())}
        for b in (old, new)
    )
    return not (before and after and before.isdisjoint(after))
