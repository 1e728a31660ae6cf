"""Build a fresh copy of the project through PEP 517."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from build import (
    BuildBackendException,
    BuildException,
    BuildSystemTableValidationError,
    ProjectBuilder,
)

from sizeguard.tuning.patches import Patch
from sizeguard.tuning.project import Project
from sizeguard.tuning.running import Environment, StepError, run


class Builder:
    def __init__(self, project: Project, scratch: Path, *, isolated: bool) -> None:
        self._project, self._scratch = project, scratch
        self._environment = Environment(scratch / "build-tools", isolated=isolated)
        self._lacks_tools = isolated

    def build(self, patch: Patch, output: Path, log: Path) -> Path:
        """Returns the wheel, or raises StepError. All copies have one path, as binaries hold it."""
        copy = self._scratch / "source"
        source = self._project.copy_to(copy, patch.edits)
        added = {
            n: f"{os.environ.get(n, '')} {flags}".strip() for n, flags in patch.environment.items()
        }
        # A cache or a shared build folder could hide a change of flags.
        added |= {"CCACHE_DISABLE": "1", "CARGO_TARGET_DIR": str(copy / "target")}
        added |= {"TMPDIR": str(self._scratch)}  # so that a build that is stopped leaves nothing

        def runner(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            variables = self._environment.variables({**added, **(extra_environ or {})})
            run("the build", cmd, log, cwd=cwd, env=variables)

        try:
            builder = ProjectBuilder(source, str(self._environment.python), runner)
            if self._lacks_tools:
                what, install = "what the build needs", self._environment.install
                install(what, sorted(builder.build_system_requires), log, source)
                install(what, sorted(builder.get_requires_for_build("wheel")), log, source)
                self._lacks_tools = False
            return Path(builder.build("wheel", output))
        except BuildBackendException as error:
            cause = error.exception
            raise (
                cause if isinstance(cause, StepError) else StepError(f"the build failed: {error}")
            ) from None
        except (BuildException, BuildSystemTableValidationError) as error:
            raise StepError(f"the build failed: {error}") from None
