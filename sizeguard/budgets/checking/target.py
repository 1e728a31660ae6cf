"""What a rule is held against: an artifact or a binary, and its counterpart in the baseline."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from sizeguard.analysis.configuration import build_differences, label_differences
from sizeguard.analysis.identity import target_name
from sizeguard.analysis.pairing import pair_artifacts, pair_binaries, pair_members
from sizeguard.budgets.checking.result import Finding, Reason
from sizeguard.budgets.model import Budget, Rule, Scope, Selection
from sizeguard.snapshot.metrics import Family, Figure, Metric, artifact_figures, binary_figures
from sizeguard.snapshot.model import Artifact, Binary, Snapshot


class Target(Struct, frozen=True):
    name: str
    artifact: Artifact
    binary: Binary | None = None

    def figure(self, metric: Metric) -> Figure:
        artifact, binary = self.artifact, self.binary
        figures = binary_figures(binary, artifact) if binary else artifact_figures(artifact)
        # The classes add up to the file size, so one that is not listed has no bytes.
        figure = figures.get(metric.name, 0 if metric.family is Family.CLASS else None)
        return figure if figure is not None and math.isfinite(figure) else None

    def why_unmeasured(self, metric: Metric) -> Reason:
        binary = self.binary
        if binary is None or metric.is_measurement:
            return Reason.NO_MEASUREMENT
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


def targets(selections: Iterable[Selection], scope: Scope) -> Iterator[Target]:
    for selection in selections:
        artifact = selection.artifact
        if scope == "artifact":
            yield Target(artifact.name, artifact)
            continue
        slices = Counter(binary.path for binary in artifact.binaries)
        for binary in selection.binaries:
            yield Target(target_name(artifact, binary, slices[binary.path] > 1), artifact, binary)


class Baseline(NamedTuple):
    """The old artifact or binary for each new one, by the identity of the new object."""

    artifacts: dict[int, Artifact]
    binaries: dict[int, Binary]
    differences: list[str]  # in how the two were built

    def counterpart(self, target: Target, *, or_artifact: bool) -> Target | Reason:
        """With `or_artifact`, a binary that is new in its artifact gets the old artifact."""
        artifact = self.artifacts.get(id(target.artifact))
        binary = self.binaries.get(id(target.binary))
        if artifact is None or (target.binary and not (binary or or_artifact)):
            return Reason.NOT_IN_BASELINE
        return Target(target.name, artifact, binary)


def match_baseline(base: Snapshot, snapshot: Snapshot) -> Baseline:
    """Old artifacts without a successor are left out: one job of a matrix builds only some."""
    baseline = Baseline({}, {}, [])
    for old, new in pair_artifacts(base.artifacts, snapshot.artifacts):
        if not old or not new:
            continue
        baseline.artifacts[id(new)] = old
        differences = list(label_differences(old, new))
        for before, after in pair_binaries(old, new, pair_members(old, new)):
            if before and after:
                baseline.binaries[id(after)] = before
                differences += build_differences(before, after)
        baseline.differences.extend(f"{text} ({new.name})" for text in dict.fromkeys(differences))
    return baseline
