"""Install a build in a scratch environment, and import, test and time it there."""

import json
import os
import re
import shlex
import shutil
import sys
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sizeguard.budgets.quantities import converted
from sizeguard.errors import ContentError, InputError
from sizeguard.snapshot.measurements import parse_measurements
from sizeguard.snapshot.model import Artifact, Measurement
from sizeguard.system.portable_paths import without_install_prefix
from sizeguard.tuning.project import Project
from sizeguard.tuning.promises import is_extension
from sizeguard.tuning.running import Environment, StepError, run
from sizeguard.tuning.timing import PEAK_MEMORY, Figures

_TEST_NAMES = ("test", "tests", "testing")
_LEAST_TIMEOUT, _TIMES_SLOWER = 120, 10  # a command is stopped after the longer of the two
_LARGEST_FIGURE = 1e30  # so that the ratio of any two is finite
# It writes why any does not load. A name with a slash is a library, and any other a module.
_IMPORT = """
import ctypes, importlib, json, sys
errors = {}
for name in sys.argv[3:]:
    try:
        ctypes.CDLL(sys.argv[2] + name) if "/" in name else importlib.import_module(name)
    except Exception as error:
        errors[name] = f"{name.lstrip('/')} does not load ({type(error).__name__}: {error})"
        print(errors[name])
open(sys.argv[1], "w").write(json.dumps(errors))
"""
# A child starts with the peak memory of its parent, so a small process has to be that.
_TIME = """
import subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2], shell=True)
seconds, peak = time.perf_counter() - start, 0
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
open(sys.argv[1], "w").write(f"[{seconds}, {peak}]")
sys.exit(status)
"""
# As sitecustomize, it notes that a process has loaded one of these files.
_WATCH = """
import os, sys
def watch(event, details):
    path = details[1] if event == "import" else details[0] if event == "ctypes.dlopen" else None
    if path and os.path.basename(os.fsdecode(path)) in {names!r}:
        open({mark!r}, "w").close()
sys.addaudithook(watch)
"""


class Installed(NamedTuple):
    site: Path
    cwd: Path  # a copy of the project, for the user's commands
    log: Path


class Trying:
    """The first build that it is given sets what is expected of the others."""

    def __init__(
        self,
        project: Project,
        scratch: Path,
        commands: Sequence[str],
        requires: Sequence[str],
        *,
        isolated: bool,
    ) -> None:
        self._project, self._scratch, self._is_isolated = project, scratch, isolated
        self._commands, self._requires = commands, requires
        self._environment = Environment(scratch / "test-tools", isolated=isolated)
        self._loading: list[str] | None = None
        self._seconds: dict[str, float] = {}  # of each command's first run
        self._binaries: set[str] = set()
        self.notes: list[str] = []

    def install(self, wheel: Path, artifact: Artifact, folder: Path, log: Path) -> Installed:
        """Also imports its extensions and loads its libraries. Raises StepError."""
        site = folder / "site"
        cwd = self._project.copy_to(folder / "copy", {}) if self._commands else folder
        if self._loading is None:
            self._install_requirements(wheel, artifact, cwd, log)
            self._binaries = {binary.path.rpartition("/")[2] for binary in artifact.binaries}
        options = "--no-deps", "--no-index", "--no-compile", "--target"
        self._environment.pip(
            "installing the wheel", ["install", *options, site, wheel], log, folder
        )
        installed = Installed(site, cwd, log)
        self._load(artifact, installed)
        for package, source in _shadows(site, cwd) if self._commands else ():
            shutil.copytree(package, source, dirs_exist_ok=True)
        return installed

    def _install_requirements(self, wheel: Path, artifact: Artifact, cwd: Path, log: Path) -> None:
        """Those of the wheel are found by installing it. It then makes way for each build."""
        listed = self._requires or (self._test_requirements() if self._commands else [])
        wanted = [
            word for item in listed for word in (shlex.split(item) if item[:1] == "-" else [item])
        ]
        with zipfile.ZipFile(wheel) as archive:
            names = (n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
            metadata = archive.read(next(names)).decode(errors="replace")
        offered = re.findall(r"(?m)^Provides-Extra: *(\S+)", metadata)
        extras = [
            name
            for name in offered
            if name in _TEST_NAMES and self._commands and not self._requires
        ]
        if self._is_isolated and artifact.wheel and (wanted or "\nRequires-Dist:" in metadata):
            itself = f"{wheel}[{','.join(extras)}]" if extras else wheel
            self._environment.install(
                "what the wheel and its tests need", [itself, *wanted], log, cwd
            )
            removal = ["uninstall", "--yes", artifact.wheel.distribution]
            self._environment.pip("installing the wheel", removal, log, cwd)

    def _test_requirements(self) -> list[str]:
        setting, names = self._project.setting, list(_TEST_NAMES)
        listed = setting("tool", "cibuildwheel", "test-requires", kind=str | list[str]) or []
        try:
            found = shlex.split(listed) if isinstance(listed, str) else listed
        except ValueError as error:
            raise InputError(f"test-requires in the project's pyproject.toml: {error}") from None
        for name in names:
            for item in setting("dependency-groups", name, kind=list[str | dict[str, str]]) or ():
                if isinstance(item, str):
                    found.append(item)
                elif (included := item.get("include-group", name)) not in names:
                    names.append(included)
        # Otherwise the shell would find another environment's.
        return found + ["pytest"] * any("pytest" in command for command in self._commands)

    def _load(self, artifact: Artifact, installed: Installed) -> None:
        names = list(_loadable(artifact)) if self._loading is None else self._loading
        report = self._scratch / "loaded"
        python, site = str(self._environment.python), str(installed.site)
        command = [python, "-P", "-c", _IMPORT, str(report), site, *names]
        self._run("importing it", command, installed._replace(cwd=installed.site.parent))
        errors: dict[str, str] = json.loads(report.read_text())
        if errors and (self._loading is not None or len(errors) == len(names)):
            raise StepError(next(iter(errors.values())))
        if errors:  # as an optional part may not
            self.notes.append(
                f"No build was checked for {', '.join(errors)}, which did not load at the start."
            )
        self._loading = [name for name in names if name not in errors]

    def test(self, command: str, installed: Installed) -> None:
        self._run("--test", command, installed)

    def bench(self, command: str, installed: Installed) -> Figures:
        """What it prints, if that is measurements, and else how long it took."""
        printed, report = self._scratch / "printed", self._scratch / "timed"
        self._run(
            "--bench", [sys.executable, "-IS", "-c", _TIME, report, command], installed, printed
        )
        seconds, peak = json.loads(report.read_text())
        text = printed.read_text("utf-8", "replace").strip()
        with installed.log.open("a", encoding="utf-8") as log:
            print(text[-4096:], f"took {seconds:.3f} s", sep="\n", file=log)
        return figures_in(text, seconds, peak)

    def _run(
        self,
        what: str,
        command: str | Sequence[str | Path],
        installed: Installed,
        stdout: Path | None = None,
    ) -> None:
        path, mark = [installed.site], self._scratch / "used"
        if is_watched := what.startswith("--") and what not in self._seconds:
            path.append(self._scratch / "watching")
            path[-1].mkdir(exist_ok=True)
            source = _WATCH.format(names=self._binaries, mark=str(mark))
            (path[-1] / "sitecustomize.py").write_text(source, "utf-8")
            mark.unlink(missing_ok=True)
        env = self._environment.variables({"TMPDIR": str(self._scratch)})
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, path), env.get("PYTHONPATH")]))
        env["PATH"] = os.pathsep.join([str(installed.site / "bin"), env["PATH"]])
        first, began = self._seconds.get(what), time.monotonic()
        timeout = None if first is None else max(_LEAST_TIMEOUT, _TIMES_SLOWER * first)
        run(
            what, command, installed.log, cwd=installed.cwd, env=env, timeout=timeout, stdout=stdout
        )
        self._seconds.setdefault(what, time.monotonic() - began)
        if is_watched and self._loading and not mark.exists():
            self.notes.append(f"{what} was not seen to load the wheel's native code.")


def _loadable(artifact: Artifact) -> Iterator[str]:
    for binary in artifact.binaries:
        folder, slash, name = without_install_prefix(binary.path).rpartition("/")
        if is_extension(binary):
            module = f"{folder}{slash}{name.partition('.')[0]}".removesuffix("/__init__")
            yield module.replace("/", ".")
        elif binary.kind == "library" and ".data/" not in f"{folder}/":
            yield f"/{folder}{slash}{name}"


def _shadows(site: Path, project: Path) -> Iterator[tuple[Path, Path]]:
    """Python finds a package's sources first if it runs beside them. They get the built files."""
    for package in site.iterdir():
        for source in (project / package.name, *project.glob(f"*/{package.name}")):
            if package.is_dir() and (source / "__init__.py").is_file():
                yield package, source


def figures_in(text: str, seconds: float, peak: int) -> Figures:
    figures = _measurements(text)
    for name, item in figures.items():
        if item.value and not 1 / _LARGEST_FIGURE < abs(item.value) < _LARGEST_FIGURE:
            raise StepError(f"the output of --bench gives {name} a value that is out of range")
    if all(converted(1, item.unit, "bytes") for item in figures.values()):
        figures["time"] = Measurement(seconds, "s")
    return ({PEAK_MEMORY: Measurement(peak, "bytes")} if peak else {}) | figures


def _measurements(text: str) -> Figures:
    """All of it, or its last line. Other output is no error, but broken measurements are."""
    for part in (text, text.rpartition("\n")[2]):
        try:
            json.loads(part)
            return parse_measurements(part) if re.search('"(value|benchmarks)"', part) else {}
        except (ValueError, RecursionError):
            continue
        except ContentError as error:
            raise StepError(f"the output of --bench {error.message}") from None
    return {}
