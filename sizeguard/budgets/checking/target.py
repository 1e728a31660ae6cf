"""What a rule is held against: an artifact or a binary, and its figures."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sizeguard.analysis.pairing.names import target_name
from sizeguard.budgets.checking.result import Finding, Reason
from sizeguard.budgets.model import Budget, Rule, Scope, Selector
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.metrics import Family, Figure, Metric, artifact_figures, binary_figures
from sizeguard.snapshot.model import Artifact, Binary, Unknown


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
        if metric.name == "gpu_size" and not knows(binary).gpu_code:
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

    def has_only_part_of(self, metric: Metric) -> bool:
        """A bucket's bytes are at least those of the symbols that have kept their names."""
        return metric.counts_all_names and self.binary is not None and not self.binary.has_all_names

    def why_unmeasured(self, metric: Metric) -> Reason:
        binary = self.binary
        if metric.name == "distributions":
            return Reason.NO_DISTRIBUTIONS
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


def targets(selector: Selector, artifacts: Iterable[Artifact], scope: Scope) -> Iterator[Target]:
    for artifact in selector.select(artifacts):
        if scope == "artifact":
            yield Target(artifact.name, artifact)
            continue
        slices = Counter(binary.path for binary in artifact.binaries)
        for binary in selector.binaries_of(artifact):
            yield Target(target_name(artifact, binary, slices[binary.path] > 1), artifact, binary)
