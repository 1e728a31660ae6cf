"""`make bench-tune` tunes four published projects, with their own tests and any slowdown allowed.

`PROJECTS=ujson` takes only that one. The results stay in build/tuned.
"""

import shlex
import subprocess
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

from benchmarks.markdown import head, result, row
from sizeguard import tune

_ROOT = Path(__file__).parents[1]
_TOLERANCE = 0.03
# Each prints the least processor time of its work, without Python's start.
_BENCH = """{setup}
import json, time, timeit
seconds = min(timeit.repeat(lambda: {work}, timer=time.process_time, number=1, repeat=9))
print(json.dumps({{"name": "time", "unit": "s", "value": seconds}}))"""
_ROWS = "rows = [{'id': n, 'name': f'row {n}', 'at': [n / 7, None, True]} for n in range(20000)]"
_CHAIN = """import kiwisolver
def solve():
    solver, xs = kiwisolver.Solver(), [kiwisolver.Variable() for _ in range(150)]
    for left, right in zip(xs, xs[1:]):
        solver.addConstraint(left + 10 <= right)
        solver.addConstraint((right == 0) | "weak")
    solver.updateVariables()"""
_HILLS = """import contourpy, numpy
x = numpy.linspace(0, 40, 500)
generator = contourpy.contour_generator(z=numpy.sin(x)[:, None] * numpy.cos(x))"""


class Project(NamedTuple):
    requirement: str
    target: float  # the share of the stripped wheel that setting the flags by hand gained
    tests: str
    setup: str
    work: str
    requires: tuple[str, ...] = ()


PROJECTS = (
    Project(
        "ujson==5.10.0", 0.42, "tests", f"import ujson; {_ROWS}", "ujson.loads(ujson.dumps(rows))"
    ),
    Project(
        "python-rapidjson==1.20",
        0.52,
        "tests --ignore tests/test_memory_leaks.py",  # which take minutes
        f"import rapidjson as r; {_ROWS}",
        "r.loads(r.dumps(rows))",
        ("pytest", "pytz"),
    ),
    Project("kiwisolver==1.4.8", 0.46, "py/tests", _CHAIN, "solve()"),
    Project(
        "contourpy==1.3.1",
        0.37,
        "tests/test_minimal.py tests/test_static.py tests/test_constructor.py",  # others draw
        _HILLS,
        "generator.filled(0.1, 0.6)",
        ("pytest",),
    ),
)


def sdist(requirement: str) -> Path:
    folder = _ROOT / ".cache" / "sdists" / requirement.replace("==", "-")
    if not any(folder.glob("*.tar.gz")):
        options = "--quiet", "--no-deps", "--no-binary", requirement.partition("==")[0], "--dest"
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, folder, requirement], check=True
        )
    return next(folder.glob("*.tar.gz"))


def tuned(project: Project) -> None:
    found = tune(
        sdist(project.requirement),
        _ROOT / "build" / "tuned" / project.requirement.partition("==")[0],
        test=f"pytest -q {project.tests}",
        bench=f"python -c {shlex.quote(_BENCH.format(setup=project.setup, work=project.work))}",
        max_slowdown=None,
        test_requires=project.requires,
    )
    kept = [trial for trial in found.trials if trial.outcome in ("start", "kept")]
    stripped = [trial for trial in kept if trial.name in ("start", "strip")][-1]
    unhurried = [trial for trial in kept if not trial.name.startswith("-O")][-1]
    assert stripped.figures
    cells, gain = [], 0.0
    for trial in (unhurried, found.best):
        assert trial.figures
        assert trial.speed
        gain = 1 - trial.figures.file_size / stripped.figures.file_size
        cells.append(f"-{gain:.0%}, time {trial.speed.slowdown:+.0%} ±{trial.speed.noise:.0%}")
    row(
        f"{project.requirement.replace('==', ' ')}, {found.toolchain['back_end']}",
        f"{stripped.figures.file_size:,}",
        *cells,
        str(sum(bool(trial.log) for trial in found.trials)),
        f"-{project.target:.0%}",
        result(gain >= project.target - _TOLERANCE),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # those of the back ends
    head("Project", "Stripped wheel", "At its own level", "Smallest", "Builds")
    for chosen in PROJECTS:
        if not sys.argv[1:] or chosen.requirement.partition("==")[0] in sys.argv[1:]:
            tuned(chosen)
