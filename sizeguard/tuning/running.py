"""Run a build's programs, with all that they print going to its log."""

import os
import re
import shlex
import subprocess
import sys
import venv
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from sizeguard.system.processes import running

_ERROR = re.compile(r"(?im)^.*\b(error|failed|undefined reference)\b.*$|^\w+Error\b.*$")
_LONGEST_TAIL = 1 << 16


class StepError(Exception):
    """A program failed. The message is a clause, as in "the tests failed: ..."."""


def run(
    what: str,
    command: str | Sequence[str | Path],
    log: Path,
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdout: Path | None = None,
) -> None:
    """A command in one string goes to the shell. Raises StepError, which starts with `what`."""
    words = command if isinstance(command, str) else list(map(str, command))
    with ExitStack() as stack:
        file = stack.enter_context(log.open("ab", buffering=0))
        line = words if isinstance(words, str) else shlex.join(words).partition("\n")[0]
        file.write(os.fsencode(f"$ {line}\n"))
        start, output = file.tell(), stack.enter_context(stdout.open("wb")) if stdout else file
        options = {
            "cwd": cwd,
            "env": env,
            "stdin": subprocess.DEVNULL,
            "stdout": output,
            "stderr": file,
        }
        try:
            with running(what, words, shell=isinstance(words, str), **options) as process:
                status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise StepError(f"{what} did not end in {timeout:,.0f} seconds") from None
    if status:
        raise StepError(f"{what} failed: {_cause(log, start) or f'exit status {status}'}")


def _cause(log: Path, start: int) -> str:
    """A compiler's first error says more than what the tools around it print afterwards."""
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - _LONGEST_TAIL))
        text = file.read().decode(errors="replace")
    found = [line for match in _ERROR.finditer(text) if len(line := match[0].strip()) < 300]
    telling = (
        line for line in found if re.search(r"error(\[\w+\])?:|Error\b.*:|^FAILED .*::", line)
    )
    raised = re.findall(r"(?m)^E {3,}(\w+Error: .*\S)", text)  # when pytest cannot collect a file
    others = raised or found or text.strip().splitlines()[-1:]
    return next(telling, "") or "".join(others[:1])[:300]


class Environment:
    """A scratch virtual environment. Unless `isolated`, it is ours, and nothing is installed."""

    def __init__(self, folder: Path, *, isolated: bool) -> None:
        self.python, self._is_isolated = Path(sys.executable), isolated
        if isolated:
            builder = venv.EnvBuilder(symlinks=os.name != "nt")
            builder.create(folder)
            self.python = Path(builder.ensure_directories(folder).env_exe)

    def variables(self, added: Mapping[str, str]) -> dict[str, str]:
        path = os.pathsep.join([str(self.python.parent), *os.get_exec_path()])
        # A folder on the user's path could hide the wheel, or stand in for what it needs.
        own = (
            {"PYTHONPATH": "", "VIRTUAL_ENV": str(self.python.parents[1])}
            if self._is_isolated
            else {}
        )
        return {**os.environ, "PATH": path, **own, **added}

    def install(self, what: str, requirements: Sequence[str | Path], log: Path, cwd: Path) -> None:
        if self._is_isolated and requirements:
            self.pip(f"installing {what}", ["install", *requirements], log, cwd)

    def pip(self, what: str, arguments: Sequence[str | Path], log: Path, cwd: Path) -> None:
        """Ours, with the user's settings."""
        command = [sys.executable, "-P", "-m", "pip", "--no-input"]
        command += ["--python", str(self.python)] * self._is_isolated
        settings = {
            "PIP_USER": "0",
            "PIP_REQUIRE_VIRTUALENV": "0",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        run(what, [*command, *arguments], log, cwd=cwd, env=os.environ | settings)
