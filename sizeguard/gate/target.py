"""What one rule is held against."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sizeguard.budgets.model import Budget, Rule, Scope
from sizeguard.budgets.selectors import Selection
from sizeguard.gate.result import Finding
from sizeguard.model import Artifact, Binary


class Target(Struct, frozen=True):
    name: str
    artifact: Artifact
    binary: Binary | None = None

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
            name = artifact.name if artifact.kind == "binary" else f"{artifact.name}:{binary.path}"
            suffix = f" ({binary.arch})" if slices[binary.path] > 1 else ""
            yield Target(name + suffix, artifact, binary)
