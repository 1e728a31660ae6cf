"""The action's inputs, outputs and steps."""

import json
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
from support import command
from support.action import ACTION, ACTION_PATH, BASH, STEPS, Job
from support.forge import HEAD, PULL, REPOSITORY, TOKEN, Forge
from support.index import Index, isolated, package, release
from support.paths import DEMO_WHEEL, FIXTURE_BIN, FIXTURES
from support.repositories import NO_IDENTITY, commit, git, project
from support.wheels import linux_wheel

from sizeguard.budgets.checking.saved import read_results
from sizeguard.history.store import open_store

pytestmark = pytest.mark.slow

BUDGET = '[[budget]]\nname = "core lib"\nbinary = "libsample.so"\nmax.file_size = "{}"\n'


class DemoJob(Job):
    def __init__(self, folder):
        super().__init__(folder)
        (self.workspace / "my dist").mkdir(parents=True)
        shutil.copy(DEMO_WHEEL, self.workspace / "my dist")

    def run(self, limit, **inputs):
        (self.workspace / "my budgets.toml").write_text(BUDGET.format(limit))
        return self.play(**{"paths": "my dist", "budgets": "my budgets.toml"} | inputs)


@pytest.fixture
def job(tmp_path):
    return DemoJob(tmp_path)


@pytest.fixture
def forge(job):
    """The stand-in server, with the job made one for a pull request on it."""
    side = {"sha": HEAD, "repo": {"full_name": REPOSITORY}}
    event = job.temp / "event.json"
    pull = {"number": PULL, "head": side, "base": side | {"sha": "b2" * 20}}
    event.write_text(json.dumps({"number": PULL, "pull_request": pull}))
    with Forge() as server:
        job.env |= server.env | {
            "GITHUB_TOKEN": "",  # it has to arrive through the input
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": event,
            "GITHUB_REF": f"refs/pull/{PULL}/merge",
        }
        yield server


def test_a_failing_check_comments_and_then_fails(job, forge):
    code, outputs = job.run("1 KiB")
    assert (code, outputs["status"]) == (1, "fail"), job.log
    assert forge.writes == ["POST"], job.log
    assert "1 size limit broken" in forge.comments[0]["body"]
    assert "::error file=my budgets.toml,line=4," in job.log
    assert TOKEN not in job.log


def test_a_check_that_cannot_start_still_comments(job, forge):
    assert job.run("1 MiB", budgets="absent.toml")[0] == 2
    assert forge.writes == ["POST"], job.log
    assert "absent.toml" in forge.comments[0]["body"]


def test_a_check_with_bad_arguments_still_comments(job, forge):
    assert job.run("1 MiB", labels="no value")[0] == 2
    assert "without a result" in forge.comments[0]["body"]


def test_an_older_run_keeps_its_verdict_and_leaves_the_comment(job, forge):
    forge.heads[PULL] = "c3" * 20
    assert job.run("1 KiB")[0] == 1
    assert "is not the head" in job.log
    assert not forge.writes


@pytest.mark.parametrize("inputs", [{"comment": "false"}, {"token": "a-wrong-token"}])
def test_the_verdict_stands_without_a_comment(job, forge, inputs):
    assert job.run("1 MiB", **inputs)[0] == 0, job.log
    assert not forge.comments
    assert ("could not comment" in job.log) == ("token" in inputs)


def test_the_base_can_be_the_last_release(job, tmp_path):
    release(tmp_path / "index", "0.9", "py3-none-linux_x86_64")
    with Index(tmp_path / "index") as index:
        job.env |= isolated(tmp_path / "cache", index_url=index.url)
        code, outputs = job.run("1 MiB", base="pypi:demo")
    assert code == 0, job.log
    assert json.loads(Path(outputs["report"]).read_text())["base"] == "pypi:demo==0.9"


@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({}, "error"),
        ({"pair-with": "*_2_17_*"}, "fail"),
        ({"pair-with": "none\n*_2_28_*"}, "pass"),
        ({"base": ""}, "pass"),
        ({"base": "", "require-base": "true"}, "error"),
    ],
)
def test_the_choice_of_a_baseline_and_a_record_whatever_the_verdict(job, inputs, status):
    project(job.workspace)
    for tag, padding in (("2_17", 0), ("2_28", 900_000)):
        release(job.workspace / "old", "0.9", f"py3-none-manylinux_{tag}_x86_64", padding)
    release(job.workspace / "new", "1.0", "py3-none-linux_x86_64", 100_000)
    (job.workspace / "g.toml").write_text('[[budget]]\nname = "g"\nmax_growth.file_size = 1000\n')
    inputs = {"paths": "new", "budgets": "g.toml", "base": "old", "store": "sizes"} | inputs
    assert job.play(**inputs)[1]["status"] == status, job.log
    assert len(open_store(str(job.workspace / "sizes")).records()[0]) == 1


def test_dependencies_and_extras_are_checked_and_recorded(job, tmp_path):
    project(job.workspace)
    package(tmp_path / "index", "lib-1.0", size=50_000)
    package(job.workspace / "new", "app-1.0", "lib; extra == 'more'")
    (job.workspace / "g.toml").write_text('[[budget]]\nname = "g"\nmax.installed_size = 9000\n')
    inputs = {"paths": "new/*.whl", "budgets": "g.toml", "store": "sizes", "with-deps": "true"}
    with Index(tmp_path / "index") as index:
        job.env |= isolated(tmp_path / "cache", index_url=index.url)
        assert job.play(**inputs, extras="more")[1]["status"] == "fail", job.log
    (record,) = open_store(str(job.workspace / "sizes")).records()[0]
    assert [item.name for item in record.artifacts[0].distributions] == ["app", "lib"]


def test_a_whole_folder_is_checked_and_recorded(job):
    project(job.workspace)
    (job.workspace / "tree").mkdir()
    (job.workspace / "tree/model.dat").write_bytes(b"x" * 9001)
    (job.workspace / "g.toml").write_text('[[budget]]\nname = "g"\nmax.file_size = 9000\n')
    outputs = job.play(paths="tree", budgets="g.toml", store="sizes", whole="true")[1]
    assert outputs["status"] == "fail", job.log
    (record,) = open_store(str(job.workspace / "sizes")).records()[0]
    assert record.artifacts[0].metrics.file_size == 9001


def test_only_a_push_to_the_default_branch_is_recorded_and_becomes_the_baseline(job):
    project(job.workspace)
    job.env |= NO_IDENTITY
    assert job.run("1 KiB", store="git:sizes")[0] == 1, job.log
    recorded = git(job.workspace, "rev-parse", "HEAD")
    commit(job.workspace, "Next")
    job.env["GITHUB_REF"] = "refs/heads/topic"
    code, outputs = job.run("1 MiB", store="git:sizes")
    assert code == 0, job.log
    assert json.loads(Path(outputs["report"]).read_text())["base"] == recorded[:10]
    assert git(job.temp.parent / "remote.git", "log", "--format=%s", "sizes") == (
        f"Record {recorded}"
    )


@pytest.fixture
def stripped(job):
    """The inputs for two stripped libraries, whose debug files are in different folders."""
    shipped, names = job.workspace / "stripped", job.workspace / "my names"
    shipped.mkdir()
    (names / "a b" / "c").mkdir(parents=True)
    for suffix in ("so", "dylib"):
        shutil.copy(FIXTURE_BIN / f"libsample-stripped.{suffix}", shipped / f"libsample.{suffix}")
    shutil.copy(FIXTURE_BIN / "libsample.so.debug", names / "a b" / "c")
    shutil.copytree(FIXTURE_BIN / "libsample.dylib.dSYM", names / "libsample.dSYM")
    (job.workspace / "names.toml").write_text(
        '[[budget]]\nname = "names"\nbinary = "*"\nsymbols.deny = ["absent::*"]\n'
    )
    return {"paths": "stripped", "budgets": "names.toml"}


@pytest.mark.parametrize(
    ("debug_files", "status"),
    [
        ("my names/**/*.debug\r\n\nmy names/libsample.dSYM\n", "pass"),
        ("my names/*", "pass"),
        ("my names", "pass"),
        ("my names/**/*.debug", "error"),  # a list of symbols needs the names of both
        ("", "error"),
    ],
)
def test_debug_files_give_the_check_its_names(job, stripped, debug_files, status):
    code, outputs = job.run("1 MiB", **stripped, **{"debug-files": debug_files})
    assert (code, outputs["status"]) == (0 if status == "pass" else 2, status), job.log


def test_a_glob_that_finds_no_debug_file_is_an_error_in_the_comment(job, forge):
    assert job.run("1 MiB", **{"debug-files": "build/*.map"})[0] == 2
    assert "build/*.map" in forge.comments[0]["body"].replace("\\", "")


def test_debug_files_are_recorded(job, stripped):
    project(job.workspace)
    inputs = stripped | {"store": "sizes", "debug-files": "my names/*"}
    assert job.run("1 MiB", **inputs)[0] == 0, job.log
    (record,), _ = open_store(str(job.workspace / "sizes")).records()
    names = [binary.names for artifact in record.artifacts for binary in artifact.binaries]
    assert names == ["debug_file", "debug_file"]


@pytest.fixture
def built(job):
    """The inputs for a wheel whose budget only the shrunk one meets, and only with its names."""
    library = (FIXTURE_BIN / "libsample-dwarf.so").read_bytes()
    linux_wheel(job.workspace / "my dist", {"p/x.so": library})
    (job.workspace / "my dist" / DEMO_WHEEL.name).unlink()
    with tarfile.open(job.workspace / "my dist" / "p-1.tar.gz", "w:gz") as sdist:
        sdist.add(FIXTURES / "src" / "dep.c", "p-1/dep.c")
    (job.workspace / "shrunk.toml").write_text(
        '[[budget]]\nname = "b"\nbinary = "*"\nstripped = true\nsymbols.deny = ["absent::*"]\n'
    )
    project(job.workspace)
    return {"budgets": "shrunk.toml", "store": "sizes", "shrink": "to upload"}


@pytest.mark.parametrize("paths", ["my dist", "my dist/*"])
def test_what_is_checked_and_recorded_is_what_shrink_wrote(job, built, paths):
    assert job.run("1 MiB", paths=paths, **built)[0] == 0, job.log
    (record,), _ = open_store(str(job.workspace / "sizes")).records()
    uploads = {path.name: path.stat().st_size for path in (job.workspace / "to upload").iterdir()}
    assert {item.name: item.metrics.file_size for item in record.artifacts} == uploads
    assert uploads.keys() == {path.name for path in (job.workspace / "my dist").iterdir()}
    assert [b.names for item in record.artifacts for b in item.binaries] == ["debug_file"]
    before, _, _ = (job.temp / "summary").read_text().partition("PASS")
    assert ".whl" in before


def test_shrink_false_checks_the_wheels_as_they_are(job, built):
    assert job.run("1 MiB", **built | {"shrink": "false"})[0] == 1, job.log
    assert not (job.workspace / "false").exists()


@pytest.mark.parametrize("folder", ["true", "my dist", "to upload"])
def test_a_failure_to_shrink_is_an_error_and_is_not_recorded(job, built, folder):
    if folder == "to upload":  # which gets the other wheel all the same
        (job.workspace / "my dist" / DEMO_WHEEL.name).write_bytes(DEMO_WHEEL.read_bytes()[:999])
    code, outputs = job.run("1 MiB", **built | {"shrink": folder})
    assert (code, outputs["status"]) == (2, "error"), job.log
    (result,) = read_results([outputs["report"]])
    assert "could not be shrunk" in result.errors[0].message
    assert "could not be shrunk" in (job.temp / "summary").read_text()
    assert not {"sizes", "true"} & {path.name for path in job.workspace.iterdir()}


def test_a_checkout_of_another_user_is_recorded_and_read(job):
    project(job.workspace)
    remote, settings = job.temp.parent / "remote.git", job.temp / "gitconfig"
    text = f"[safe]\ndirectory = {remote}\n"  # the push needs the user's settings to stay in force
    settings.write_text(text)
    job.env |= NO_IDENTITY | {"GIT_CONFIG_GLOBAL": settings, "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert "dubious" in command.run("status", program=["git"], cwd=job.workspace, env=job.env).err
    assert job.run("1 MiB", store="git:sizes")[0] == 0, job.log
    recorded = git(job.workspace, "rev-parse", "HEAD")
    commit(job.workspace, "Next")
    job.env["GITHUB_REF"] = "refs/heads/topic"
    _, outputs = job.run("1 MiB", store="git:sizes")
    assert recorded[:10] in json.loads(Path(outputs["report"]).read_text())["base"]
    assert settings.read_text() == text


LIBRARIES = ["dist/a.so", "dist/x y/b.so", "dist/x y/[z]/c.so", "dist/x y/.libs/d.so"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("dist/**/*.so", LIBRARIES),
        ("**/*.so", LIBRARIES),
        ("d*/**.so", LIBRARIES),
        ("{}/dist/**/*.so", [f"{{}}/{path}" for path in LIBRARIES]),
        ("**/x y/**/[cd].so", LIBRARIES[2:]),
        ("dist/*/*.so", LIBRARIES[1:2]),
        ("dist/**", ["dist/a.so", "dist/x y"]),
        ("dist/**/*.dll", ["dist/**/*.dll"]),
    ],
)
def test_two_stars_in_paths_cross_folders(tmp_path, pattern, expected):
    for name in LIBRARIES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "dist/x y/[z]/loop").symlink_to(".")
    script = f'source "{ACTION_PATH}/arguments.sh"; printf "%s\\n" "${{paths[@]}}"'
    env = {"INPUT_PATHS": pattern.format(tmp_path), "BASH_COMPAT": "3.2"}
    found = command.run(script, program=BASH, cwd=tmp_path, env=env).out.splitlines()
    assert sorted(found) == sorted(path.format(tmp_path) for path in expected)


def test_no_expression_becomes_script_text():
    assert not [step["name"] for step in STEPS if "${{" in step["run"]]


def test_every_input_and_output_is_described():
    entries = [*ACTION["inputs"].items(), *ACTION["outputs"].items()]
    assert [name for name, entry in entries if not entry["description"].endswith(".")] == []


def test_globs_and_values_with_spaces(job):
    code, outputs = job.run(
        "1 MiB", paths="my dist/*.whl\n\n", only="core l*", labels="a=b c\nd=e", junit="my size.xml"
    )
    assert (code, outputs["status"], outputs["passed"]) == (0, "pass", "1"), job.log
    assert json.loads(Path(outputs["report"]).read_text())["status"] == "pass"
    assert (job.workspace / "my size.xml").exists()


@pytest.mark.parametrize(
    "inputs", [{"paths": "my dist\nabsent/*.whl"}, {"paths": ""}, {"budgets": "absent.toml"}]
)
def test_what_cannot_be_checked_fails_and_leaves_a_result(job, inputs):
    code, outputs = job.run("1 MiB", **inputs)
    assert (code, outputs["status"]) == (2, "error"), job.log
    assert json.loads(Path(outputs["report"]).read_text())["status"] == "error"


def test_it_installs_from_its_own_checkout(job, tmp_path):
    # pip gets no index, and finds the dependencies among the tests' own.
    dependencies = tmp_path / "dependencies"
    dependencies.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "sizeguard" not in entry.name:
            (dependencies / entry.name).symlink_to(entry)
    # pip reads this variable inverted: 0 turns isolation off.
    job.env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": dependencies}
    code, outputs = job.run("1 KiB", steps=STEPS, python=sys.executable)
    assert (code, outputs["failed"]) == (1, "1"), job.log
    assert Path(job.context["steps.install.outputs.program"]).is_relative_to(job.temp)
