"""Every command works in a new Python, and as it does in the forked process of most tests.

Only a new Python shows a missing import or a circle of imports.
"""

import shutil

import pytest
from support import command
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN, FIXTURES
from support.repositories import NO_IDENTITY, project

from sizeguard.cli import COMMANDS

pytestmark = pytest.mark.mostly_slow

WHEEL = DEMO_WHEEL.name
LINES = {
    f"report {WHEEL}": 0,
    "report sample.dll --format markdown": 0,
    "report missing.so": 2,
    f"check {WHEEL}": 0,
    "check libgpu.so --base libgpu-old.so --budgets tight.toml": 1,
    "diff libgpu-old.so libgpu.so": 0,
    "why *parse* libsample.so": 0,
    "steps libgpu-old.so libgpu.so": 0,
    f"advise {WHEEL}": 0,
    f"shrink {WHEEL} sample.dll -o small": 0,
    "tune pypi:demo -o tuned": 2,
    f"budget init {WHEEL} --budgets new.toml": 0,
    "comment result.json --dry-run": 0,
    f"history record {WHEEL} --store dir:store --label run=again": 0,
    "history list --store dir:store": 0,
    "dashboard --store dir:store -o page.html": 0,
    "cache": 0,
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("fresh") / "work")
    gpu = [FIXTURES / "gpu" / name for name in ("libgpu-old.so", "libgpu.so")]
    for path in (DEMO_WHEEL, FIXTURE_BIN / "libsample.so", FIXTURE_BIN / "sample.dll", *gpu):
        shutil.copy(path, folder)
    shutil.copy(DEMO_BUDGETS, folder / "budgets.toml")
    (folder / "tight.toml").write_text('[[budget]]\nname="b"\nbinary="*"\nmax_growth.file_size=0')
    for line in (
        f"check {WHEEL} --format json -o result.json",
        f"history record {WHEEL} --store dir:store",
    ):
        done = command.run(*line.split(), cwd=folder, env=NO_IDENTITY)
        assert done.code == 0, done.err
    return folder


def test_every_command_has_a_line():
    assert {line.split()[0] for line in LINES} == set(COMMANDS)


@pytest.mark.parametrize(("line", "status"), LINES.items())
def test_a_new_python_and_a_forked_one_give_the_same(line, status, original, tmp_path):
    def run(program):
        folder = shutil.copytree(original, tmp_path / "work")
        env = NO_IDENTITY | {"SIZEGUARD_CACHE_DIR": tmp_path / "cache"}
        result = command.run(*line.split(), cwd=folder, env=env, program=program)
        shutil.rmtree(folder)
        return result

    fresh = run(command.FRESH)
    assert fresh.code == status, fresh.err
    assert run(None) == fresh
