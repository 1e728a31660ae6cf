"""`tune`: try each step on top of those kept so far, and write what is best after each."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.steps import steps as steps_of
from sizeguard.errors import InputError, SizeguardError
from sizeguard.pipeline.session import measure
from sizeguard.system.files import PathLike, scratch_folder, shown
from sizeguard.system.portable_paths import without_machine_paths
from sizeguard.system.wording import percent
from sizeguard.toolchains.compilers import BuildStep
from sizeguard.tuning.building import Builder
from sizeguard.tuning.installing import Installed, Trying
from sizeguard.tuning.output import OutputFolder
from sizeguard.tuning.patches import Patch, Target, patch_for, settings_of
from sizeguard.tuning.planning import Build, objection_to, plan, target_of
from sizeguard.tuning.project import Project
from sizeguard.tuning.result import PATCH, Outcome, Trial, TuneResult
from sizeguard.tuning.running import StepError
from sizeguard.tuning.timing import Figures, compared

# The result so far, the step that starts now, and the seconds that are left.
Progress = Callable[[TuneResult | None, str, float | None], None]


def tune(
    project: PathLike,
    output: PathLike,
    *,
    test: str | None = None,
    bench: str | None = None,
    max_slowdown: float | None = 0.05,
    max_builds: int = 12,
    test_requires: Iterable[str] = (),
    isolated: bool = True,
    progress: Progress | None = None,
) -> TuneResult:
    """Build copies of a project or sdist with other settings, which runs the project's code.

    `test` and `bench` are shell commands. `max_slowdown` is a share, or None to allow any. After
    each step, the folder `output` has the best wheel so far, its patch, the logs and the result.
    Before each, `progress` is called with that result, the step's name and the seconds left.
    """
    source = Path(project)
    if str(project).startswith("pypi:") and not source.exists():
        hint = "download its sdist yourself, and name that file"
        raise InputError(f"{shown(project)} is not built: a build runs the project's code", hint)
    if max_builds < 2:
        raise SizeguardError("at least two builds are needed, to compare anything")
    folder = OutputFolder(Path(output), source)
    with scratch_folder() as name:
        scratch = Path(name).resolve()
        copy = Project(source, scratch, folder.path)
        commands = [command for command in (test, bench) if command]
        trying = Trying(copy, scratch, commands, list(test_requires), isolated=isolated)
        tools = _Tools(copy, Builder(copy, scratch, isolated=isolated), trying, folder, scratch)
        climb = _Climb(tools, _Rules(test, bench, max_slowdown, max_builds), progress)
        return climb.run(shown(source))


class _Tools(NamedTuple):
    project: Project
    builder: Builder
    trying: Trying
    output: OutputFolder
    scratch: Path


class _Rules(NamedTuple):
    test: str | None
    bench: str | None
    max_slowdown: float | None
    max_builds: int


class _Climb:
    _start: Build
    _best: Build
    _installed: Installed  # the starting build
    _target: Target
    _result: TuneResult

    def __init__(self, tools: _Tools, rules: _Rules, progress: Progress | None) -> None:
        self._tools, self._rules = tools, rules
        self._progress = progress or (lambda *_: None)
        self._builds, self._began = 0, time.monotonic()
        self._first_figures: Figures = {}

    def run(self, name: str) -> TuneResult:
        self._progress(None, "start", None)
        log = self._next_log("start")
        try:
            self._begin(log)
        except StepError as error:
            message = f"{name} cannot be tuned: with no change, {self._portable(error)}"
            raise InputError(message, f"see {shown(log)}") from None
        tools, start, builds = self._tools, self._start.artifact, self._rules.max_builds
        waiting, untried = plan(tools.project, self._target, start, builds)
        for trial in untried:
            self._add(trial)
        gainless = []
        while waiting:
            step = waiting.pop(0)
            self._announce(step.name, len(waiting) + 2)
            trial = self._try(step)
            self._add(trial)
            if trial.outcome == "no_gain" and step.kind == "lto":
                gainless.append(step)
            # LTO inlines more at -O3, and can gain at a lower level where it did not before.
            if not waiting and any(kept.kind == "level" for kept in self._best.steps):
                has_room = self._builds + 2 <= self._rules.max_builds and step not in gainless
                waiting, gainless = gainless * has_room, []
        if self._best.steps and self._result.trials[-1].outcome != "kept":
            self._announce("final", 1)
            self._add(self._final())
        self._result = replace(self._result, is_complete=True)
        self._tools.output.save(self._result)
        return self._result

    def _begin(self, log: Path) -> None:
        self._start = self._best = self._built([], Patch({}), log)
        artifact = self._start.artifact
        self._tools.output.require_free(self._start.wheel.name)
        self._target, toolchain = target_of(artifact)
        self._installed = self._checked(self._start, log)
        speed = None
        if self._rules.bench:
            self._tools.trying.bench(self._rules.bench, self._installed)  # which warms the caches
            # Against itself, which shows what the noise alone can do.
            runner = partial(self._tools.trying.bench, self._rules.bench, self._installed)
            speed, self._first_figures = compared(runner, runner, None)
            speed = replace(speed, slowdown=0, noise=max(speed.noise, abs(speed.slowdown)))
        self._result = TuneResult(
            project=self._start.wheel.name.partition("-")[0],
            toolchain=toolchain,
            max_slowdown=self._rules.max_slowdown,
            trials=[],
            wheel=self._start.wheel.name,
        )
        trial = Trial(name="start", outcome="start", speed=speed, log=self._tools.output.named(log))
        self._add(self._with_figures(trial, self._start, self._first_figures))

    def _try(self, step: BuildStep) -> Trial:
        log, rules = self._next_log(step.name), self._rules
        settings = settings_of(step, self._target.export_list[0])
        trial = Trial(
            name=step.name, outcome="kept", settings=settings, log=self._tools.output.named(log)
        )
        steps = [*(s for s in self._best.steps if not s.kind == step.kind == "level"), step]
        failure: Outcome = "build_failed"
        try:
            build = self._built(steps, patch_for(self._tools.project, self._target, steps), log)
            trial, failure = self._with_figures(trial, build), "test_failed"
            if objection := objection_to(step, self._start, self._best, build):
                return replace(trial, outcome=objection[0], reason=objection[1])
            installed = self._checked(build, log)
            trial = self._timed(trial, step, build, installed)
        except StepError as error:
            return replace(trial, outcome=failure, reason=self._portable(error))
        if step.kind == "level" and not rules.bench:
            return replace(
                trial, outcome="not_timed", reason="it can cost speed, and there is no --bench"
            )
        limit, speed = rules.max_slowdown, trial.speed
        if speed and limit is not None and speed.slowdown > limit:
            worse, allowed = percent(speed.slowdown, 1), percent(limit, 1)
            reason = f"{speed.figure} is {worse} worse, and {allowed} is allowed"
            return replace(trial, outcome="too_slow", reason=reason)
        self._best = build
        return trial

    def _timed(self, trial: Trial, step: BuildStep, build: Build, installed: Installed) -> Trial:
        earlier = self._result.best
        # The code is the same, so noise must not refuse it.
        if step.kind == "strip" and earlier.figures:
            trial = self._with_figures(trial, build, earlier.figures.measurements)
            return replace(trial, speed=earlier.speed)
        if not (command := self._rules.bench):
            return trial
        start = self._installed._replace(log=installed.log)
        runners = (partial(self._tools.trying.bench, command, side) for side in (start, installed))
        limit, first = self._rules.max_slowdown, self._first_figures
        speed, measurements = compared(next(runners), next(runners), limit, first)
        return replace(self._with_figures(trial, build, measurements), speed=speed)

    def _final(self) -> Trial:
        log, best = self._next_log("final"), self._result.best
        trial = Trial(
            name="final", outcome="final", speed=best.speed, log=self._tools.output.named(log)
        )
        try:
            build = self._built(self._best.steps, self._best.patch, log)
            self._checked(build, log)
        except StepError as error:
            message = f"the patch passed once, but on a fresh copy {self._portable(error)}"
            raise SizeguardError(message, f"see {shown(log)}") from None
        trial = self._with_figures(trial, build, best.figures.measurements if best.figures else {})
        self._best = build
        return trial

    def _built(self, steps: Sequence[BuildStep], patch: Patch, log: Path) -> Build:
        folder = self._tools.scratch / f"{self._builds:03}"
        wheel = self._tools.builder.build(patch, folder, log)
        # Only the first needs names, to tell what its exports are for.
        snapshot = measure(wheel, symbols=not steps, mentions=not steps, keep_going=True)
        if snapshot.errors:
            raise StepError(snapshot.errors[0].message)
        return Build(steps, patch, wheel, snapshot)

    def _checked(self, build: Build, log: Path) -> Installed:
        # Those between the starting build and this one are no longer needed.
        for folder in self._tools.scratch.glob("[0-9]*/*/"):
            if folder.parent != self._start.wheel.parent:
                shutil.rmtree(folder, ignore_errors=True)
        trying = self._tools.trying
        installed = trying.install(build.wheel, self._start.artifact, build.wheel.parent, log)
        if self._rules.test:
            trying.test(self._rules.test, installed)
        return installed

    def _with_figures(
        self, trial: Trial, build: Build, measurements: Figures | None = None
    ) -> Trial:
        builds = {"": self._start.snapshot, " ": self._best.snapshot} if build.steps else {}
        figures = steps_of({**builds, trial.name: build.snapshot}).steps[-1]
        labels = self._result.toolchain | {"stage": trial.name}
        return replace(
            trial, figures=replace(figures, labels=labels, measurements=measurements or {})
        )

    def _add(self, trial: Trial) -> None:
        best, output = self._best, self._tools.output
        self._result = replace(
            self._result,
            trials=[*self._result.trials, trial],
            wheel=best.wheel.name,
            patch=PATCH if best.steps else None,
            environment=dict(best.patch.environment),
            notes=[*self._tools.trying.notes, *best.patch.notes],
        )
        output.save(self._result, best.wheel, best.patch.text(self._tools.project))

    def _next_log(self, name: str) -> Path:
        self._builds += 1
        return self._tools.output.log(self._builds, name)

    def _announce(self, name: str, builds_left: int) -> None:
        each = (time.monotonic() - self._began) / self._builds
        self._progress(self._result, name, each * builds_left)

    def _portable(self, error: StepError) -> str:
        scratch = self._tools.scratch
        return without_machine_paths(
            str(error).replace(f"{scratch / 'source'}{os.sep}", ""), [scratch]
        )
