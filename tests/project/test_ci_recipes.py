"""The recipes of the manual and our own workflow, run as far as they can be on Linux."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from support.command import run
from support.forge import HEAD, PULL, Forge
from support.paths import DEMO_WHEEL, FIXTURES, ROOT
from support.repositories import NO_IDENTITY, project

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs" / "ci.md").read_text("utf-8")
JOBS = yaml.safe_load((ROOT / ".github" / "workflows" / "ci.yml").read_text())["jobs"]
BASH = ("bash", "-eo", "pipefail", "-c")
TOOLS = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
BUDGET = '[[budget]]\nname = "b"\nmax.file_size = "{}"\n'


def recipe(heading):
    return re.search(rf"(?s)\n## {heading}\n.*?```\w+\n(.*?)```", MANUAL)[1]


def test_the_gitlab_recipe_follows_gitlabs_schema(tmp_path):
    def validate(text):
        (tmp_path / "ci.yml").write_text(text)
        program = (sys.executable, "-m", "check_jsonschema")
        return run("--builtin-schema", "gitlab-ci", tmp_path / "ci.yml", program=program)

    assert (done := validate(recipe("GitLab CI"))).code == 0, done.out + done.err
    assert validate(recipe("GitLab CI").replace("needs:", "need:")).code == 1


def test_the_gitlab_recipe_builds_in_merge_request_pipelines():
    pipeline = yaml.safe_load(recipe("GitLab CI"))
    assert "merge_request_event" in pipeline["workflow"]["rules"][0]["if"]
    (needed,) = pipeline["size"]["needs"]
    assert not {"rules", "only"} & pipeline[needed].keys()
    assert pipeline[needed]["artifacts"]["paths"] == ["dist/"]


def test_the_gitlab_recipe_replaces_a_pass_when_the_budget_file_breaks(tmp_path):
    script = "\n".join(yaml.safe_load(recipe("GitLab CI"))["size"]["script"])
    (tmp_path / "dist").mkdir()
    shutil.copy(DEMO_WHEEL, tmp_path / "dist")
    with Forge("gitlab") as forge:

        def job(limit, **env):
            (tmp_path / "budgets.toml").write_text(BUDGET.format(limit))
            env = TOOLS | forge.env | {"CI_MERGE_REQUEST_IID": PULL, "CI_COMMIT_SHA": HEAD} | env
            return run(script, program=BASH, cwd=tmp_path, env=env).code

        assert job("1 MiB") == 0
        assert "✅" in forge.comments[0]["body"]
        assert job("much") == 2
        assert "✅" not in forge.comments[0]["body"]
        assert "budgets.toml:3" in forge.comments[0]["body"]
        assert job("1 KiB", GITLAB_TOKEN="") == 1
        assert forge.writes == ["POST", "PUT"]


def test_plain_ctest_runs_the_cmake_recipe(tmp_path):
    start = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_library(proto SHARED p.c)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + recipe("CMake"))
    (tmp_path / "p.c").write_text("int answer(void) { return 42; }\n")
    build = "cmake -G Ninja -B build && cmake --build build"
    assert (done := run(build, program=BASH, cwd=tmp_path, env=TOOLS)).code == 0, done.err
    for limit, verdict in (("1 MiB", "100% tests passed"), ("1 KiB", "1 tests failed")):
        (tmp_path / "budgets.toml").write_text(BUDGET.format(limit))
        done = run("ctest", program=BASH, cwd=tmp_path / "build", env=TOOLS)
        assert verdict in done.out
        assert (done.code == 0) == (limit == "1 MiB")


def test_the_steps_of_our_macos_and_windows_jobs_work(tmp_path):
    job, workspace = JOBS["platforms"], tmp_path / "workspace"
    workspace.mkdir()
    project(workspace)
    (workspace / "fixtures").symlink_to(FIXTURES)
    env = TOOLS | NO_IDENTITY | job["env"] | {"RUNNER_TEMP": tmp_path}
    steps = {step.get("name"): step.get("run") for step in job["steps"]}
    for name in ("Report", "Check", "Record", "Record on a branch"):
        done = run(steps[name], program=BASH, cwd=workspace, env=env)
        assert (done.code, "demo" in done.out) == (0, True), done.out + done.err


def test_only_a_push_may_write_to_our_repository():
    writers = [j for j in JOBS.values() if j.get("permissions", {}).get("contents") == "write"]
    assert [job.get("if") for job in writers] == ["github.event_name == 'push'"]


def test_previews_of_httpx_1_are_not_installed():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (httpx,) = (item for item in map(Requirement, needed) if item.name == "httpx")
    assert not httpx.specifier.contains("1.0.dev3", prereleases=True)


def test_merge_queues_and_hosts_without_wheels_are_documented():
    pages = MANUAL + (ROOT / "README.md").read_text("utf-8")
    words = ("merge_group", "ppc64le", "s390x", "armv7", "Windows on ARM")
    assert [word for word in words if word not in pages] == []
