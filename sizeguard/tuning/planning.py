"""Which steps are worth a build, and whether a step's wheel is worth testing."""

import platform
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sizeguard.snapshot.model import Artifact, Binary, Snapshot
from sizeguard.system.wording import percent
from sizeguard.toolchains import tools_of
from sizeguard.toolchains.compilers import BuildStep, compiler_of
from sizeguard.tuning.patches import Patch, Target, cargo_profile
from sizeguard.tuning.project import Project
from sizeguard.tuning.promises import broken_promise, needed_exports, reason_not_to_try
from sizeguard.tuning.result import Outcome, Trial
from sizeguard.tuning.running import StepError

_LEAST_GAIN = 0.002  # of the wheel; a flag that gains less is not worth having
_LEAST_FOR_A_LINKER = 0.01


class Build(NamedTuple):
    steps: Sequence[BuildStep]
    patch: Patch
    wheel: Path
    snapshot: Snapshot

    @property
    def artifact(self) -> Artifact:
        return self.snapshot.artifacts[0]


def target_of(start: Artifact) -> tuple[Target, dict[str, str]]:
    """By the project's largest binary. Also the toolchain, as the result records it."""
    for binary in _own_binaries(start)[:1]:
        tools, recorded = tools_of(binary, start), binary.toolchain
        if tools.linker and start.wheel and (compiler := compiler_of(binary, tools)):
            exports, tag = tools.linker.export_list, start.wheel.tags[0].rpartition("-")[2]
            listed = f"python-exports.{exports.suffix}", exports.text(needed_exports(start))
            toolchain = {
                "back_end": tools.back_end.name or start.wheel.generator or "unknown",
                "compiler": recorded.compiler or compiler.name,
                **({"linker": recorded.linker} if recorded.linker else {}),
                "platform": tag,
                "python": platform.python_version(),
            }
            return Target(tools.back_end.name, compiler, tag, listed), toolchain
    raise StepError("its wheel has no C, C++ or Rust code of its own")


def _own_binaries(artifact: Artifact) -> list[Binary]:
    return [binary for binary in artifact.binaries if not tools_of(binary, artifact).is_vendored]


def plan(
    project: Project, target: Target, start: Artifact, max_builds: int
) -> tuple[list[BuildStep], list[Trial]]:
    """The steps to build, in order, and the others with their reasons."""
    usable: dict[str, BuildStep] = {}
    reasons = {}
    for step in target.compiler.steps:
        if step.name not in usable:
            reason = _obstacle(step, project, target)
            reasons[step.name] = reason or reason_not_to_try(step, start, _own_binaries(start))
            usable |= {} if reasons[step.name] else {step.name: step}
    room = max(1, max_builds - 2)  # the first build, and the last
    for step in sorted(usable.values(), key=lambda step: -step.worth)[room:]:
        reasons[usable.pop(step.name).name] = "--max-builds leaves no room for it"
    untried = [
        Trial(name=name, outcome="not_tried", reason=why) for name, why in reasons.items() if why
    ]
    return list(usable.values()), untried


def _obstacle(step: BuildStep, project: Project, target: Target) -> str:
    if step.linker and not shutil.which(step.linker):
        return "no linker that can do it is installed"
    if step.kind == "exports" and project.text(project.path(target.export_list[0])):
        return "it has an export list already"
    if step.profile:
        key, value = step.profile
        has = cargo_profile(project)[2].get(key)
        if has == value or (key, has) == ("lto", True):
            return "the profile has it already"
    return ""


def objection_to(
    step: BuildStep, start: Build, best: Build, build: Build
) -> tuple[Outcome, str] | None:
    old, new = best.artifact, build.artifact
    if [binary.classes for binary in old.binaries] == [binary.classes for binary in new.binaries]:
        return "no_effect", "the project has it already, or its own flags win"
    if broken := broken_promise(start.artifact, new, (start.wheel, build.wheel)):
        return "changes_wheel", broken
    least = _LEAST_FOR_A_LINKER if step.linker else _LEAST_GAIN
    if new.metrics.file_size > (1 - least) * old.metrics.file_size:
        return "no_gain", f"it gains less than {percent(least, 1)}"
    return None
