"""sizeguard installed as a user installs it, and run away from the checkout."""

import shutil
import subprocess
import sys
import venv

import pytest
from support.index import Index, isolated, release
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN, ROOT
from support.repositories import NO_IDENTITY
from support.repositories import project as repository

pytestmark = pytest.mark.slow


def copied_source(copy):
    """A copy of the work tree without what git ignores, so that uncommitted edits are tested."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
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


def with_pip(environment, package):
    venv.create(environment, with_pip=True)
    subprocess.run([environment / "bin" / "pip", "install", package], check=True)


def with_uv(environment, package):
    """Its environments start without pip."""
    uv = [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "--python", environment, package], check=True)


@pytest.fixture(
    scope="module",
    params=[(with_pip, built_wheel), (with_pip, git_url), (with_uv, git_url)],
    ids=["pip, wheel", "pip, git", "uv, git"],
)
def environment(request, tmp_path_factory):
    install, package = request.param
    folder = tmp_path_factory.mktemp("install")
    source = copied_source(folder / "source")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        install(folder / "environment", package(source))
    shutil.rmtree(source)
    return folder / "environment"


def test_published_wheels_work_once_installed(environment, tmp_path, sizeguard):
    work = repository(tmp_path / "work")
    for version, padding in (("1.0", 0), ("2.0", 5000)):
        release(tmp_path / "index", version, padding=padding)
    release(work / "dist", "3.0", padding=7000)
    budget = '[[budget]]\nname = "x"\nartifact = "*.whl"\nmax_growth.file_size = 1000\n'
    (work / "budgets.toml").write_text(budget)

    with Index(tmp_path / "index") as index:
        env = isolated(tmp_path / "cache", index_url=index.url) | NO_IDENTITY | {"PYTHONPATH": ""}
        for line, code, words in (
            ("diff pypi:demo==1.0 pypi:demo==2.0", 0, "demo/data.bin"),
            ("check dist/ --base pypi:demo", 1, "pypi:demo==2.0"),
            ("history backfill pypi:demo --last 12 --store git:sizes", 0, "Recorded: demo-1.0"),
        ):
            program = [environment / "bin" / "sizeguard"]
            result = sizeguard(*line.split(), cwd=work, env=env, program=program)
            assert result.code == code, result.err
            assert words in result.out


def test_report_and_check_work_once_installed(environment, tmp_path, sizeguard):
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
