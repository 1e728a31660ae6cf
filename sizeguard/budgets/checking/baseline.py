"""What each target is compared with."""

from typing import NamedTuple

from sizeguard.analysis.configuration import build_differences, label_differences
from sizeguard.analysis.pairing import pair_artifacts, pair_binaries, pair_members
from sizeguard.budgets.checking.target import Target
from sizeguard.snapshot.model import Artifact, Binary, Snapshot


class Baseline(NamedTuple):
    """The old artifact or binary for each new one, by the identity of the new object."""

    artifacts: dict[int, Artifact]
    binaries: dict[int, Binary]
    differences: list[str]  # in how the two were built

    def counterpart(self, target: Target) -> Target | None:
        artifact = self.artifacts.get(id(target.artifact))
        binary = self.binaries.get(id(target.binary))
        if artifact is None or (target.binary and binary is None):
            return None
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
