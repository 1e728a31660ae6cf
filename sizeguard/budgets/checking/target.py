"""What one rule is held against."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sizeguard.analysis.identity import target_name
from sizeguard.budgets.checking.result import Finding
from sizeguard.budgets.model import Budget, Rule, Scope
from sizeguard.budgets.selectors import Selection
from sizeguard.snapshot.metrics import Figure, artifact_figures, binary_figures
from sizeguard.snapshot.model import Artifact, Binary

NO_SYMBOLS = "the snapshot was made without symbols"


class Target(Struct, frozen=True):
    name: str
    artifact: Artifact
    binary: Binary | None = None

    def figure(self, metric: str) -> Figure:
        artifact, binary = self.artifact, self.binary
        figures = binary_figures(binary, artifact) if binary else artifact_figures(artifact)
        # The classes add up to the file size, so one that is not listed has no bytes.
        figure = figures.get(metric, 0 if metric.startswith("classes.") else None)
        return figure if figure is not None and math.isfinite(figure) else None

    def why_unmeasured(self, metric: str) -> str:
        binary = self.binary
        if binary is None or metric.startswith("measurements."):
            return "no such measurement was given"
        if metric.startswith("buckets."):
            return "the snapshot was made without this bucket" if binary.buckets else NO_SYMBOLS
        if metric == "compressed_size":
            return "only a member of a wheel or zip has a compressed size"
        if binary.kind == "object":
            return "an object file does not have it"
        return "the file does not record it"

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
