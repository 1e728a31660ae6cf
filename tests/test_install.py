"""sizeguard installed as a user installs it, and run away from the checkout."""

import shutil
import subprocess
import sys
import venv

import pytest
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path):
    """A copy of the work tree without what git ignores, so that uncommitted edits are tested."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    copy = tmp_path / "source"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def built_wheel(source):
    # With no option, `build` makes the wheel from the sdist, which tests both.
    subprocess.run([sys.executable, "-m", "build"], cwd=source, check=True)
    (wheel,) = (source / "dist").glob("*.whl")
    return str(wheel)


def git_url(source):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, *command], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [built_wheel, git_url])
def test_report_and_check_work_once_installed(package, source, tmp_path, sizeguard):
    environment = tmp_path / "environment"
    venv.create(environment, with_pip=True)
    subprocess.run([environment / "bin" / "pip", "install", package(source)], check=True)
    shutil.rmtree(source)
    project = tmp_path / "project"
    (project / "dist").mkdir(parents=True)
    for path in (DEMO_WHEEL, FIXTURE_BIN / "libsample.dylib", FIXTURE_BIN / "sample.dll"):
        shutil.copy(path, project / "dist")

    def installed(*args):
        program = [environment / "bin" / "sizeguard"]
        return sizeguard(*args, cwd=project, env={"PATH": "", "PYTHONPATH": ""}, program=program)

    assert list(environment.glob("lib/*/site-packages/sizeguard/py.typed"))

    report = installed("report", "dist", "--format", "json")
    assert report.code == 0, report.err
    artifacts = report.json["artifacts"]
    formats = {binary["format"] for artifact in artifacts for binary in artifact["binaries"]}
    assert formats == {"elf", "macho", "pe"}
    assert "libsample.so" in installed("report", "dist").out

    shutil.copy(DEMO_BUDGETS, project / "budgets.toml")
    passing = installed("check", "dist")
    assert passing.code == 0, passing.out + passing.err

    (project / "budgets.toml").write_text('[[budget]]\nname = "x"\nbinary = "*"\nmax.exports = 0\n')
    failing = installed("check", "dist", "--format", "json")
    assert (failing.code, failing.json["status"]) == (1, "fail")
