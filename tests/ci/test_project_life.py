"""The step that `budget init` prints, through the life of a project that setuptools-scm versions.

Each run builds from a checkout of one commit, and talks to a stand-in index, forge and remote.
"""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import command
from support.action import Job
from support.forge import PULL, REPOSITORY, Forge
from support.index import Index, isolated
from support.markup import headline
from support.paths import FIXTURE_BIN
from support.repositories import NO_IDENTITY, commit, git, project, shallow_clone

LINUX, WINDOWS = "manylinux_2_17_x86_64", "win_amd64"
LIBRARIES = {
    LINUX: ("libsample-stripped.so", "_c.cpython-{}-x86_64-linux-gnu.so"),
    WINDOWS: ("sample.dll", "_c.cp{}-win_amd64.pyd"),
}
PYPROJECT = """\
[project]
name = "demo"
dynamic = ["version"]
[tool.setuptools]
packages = ["demo"]
package-data.demo = ["*"]
[tool.setuptools_scm]
"""


class Life:
    def __init__(self, folder, index, forge):
        self.folder, self.index, self.forge, self.runs = folder, index, forge, 0
        self.work = project(folder / "work")
        self.env = NO_IDENTITY | isolated(folder / "cache", index_url=index.url)
        self.matrix = [(LINUX, "313")]
        (self.work / "demo").mkdir()
        (self.work / "demo" / "__init__.py").touch()
        (self.work / "pyproject.toml").write_text(PYPROJECT)
        (self.work / ".gitignore").write_text("dist/\nbuild/\n*.egg-info/\ndemo/_c.*\n")

    def change(self, table, windows_table=0):
        """Commit sources whose library has this much data."""
        sizes = {LINUX: table, WINDOWS: table + windows_table}
        (self.work / "sizes.json").write_text(json.dumps(sizes))
        git(self.work, "add", ".")
        return commit(self.work, "Change")

    def build(self, checkout, matrix):
        sizes = json.loads((checkout / "sizes.json").read_text())
        for folder in ("dist", "build"):
            shutil.rmtree(checkout / folder, ignore_errors=True)
        for platform, python in matrix:
            fixture, name = LIBRARIES[platform]
            module = checkout / "demo" / name.format(python)
            table = random.Random(0).randbytes(sizes[platform])
            module.write_bytes((FIXTURE_BIN / fixture).read_bytes() + table)
            tags = f"--python-tag=cp{python} --plat-name={platform}"
            script = "import sys; from setuptools.build_meta import build_wheel as b; "
            script += "b('dist', {'--build-option': sys.argv[1]})"
            env = command.environment(NO_IDENTITY)
            subprocess.run([sys.executable, "-c", script, tags], cwd=checkout, env=env, check=True)
            module.unlink()
            shutil.rmtree(checkout / "build")

    def at_the_desk(self, *arguments):
        self.build(self.work, self.matrix)
        done = command.run(*arguments, cwd=self.work, env=self.env)
        assert done.code == 0, done.out + done.err
        return done.out

    def job(self, ref, matrix, **env):
        """The exit status and the result of the printed step, in a new runner."""
        self.runs += 1
        job = Job(self.folder / f"runner{self.runs}")
        job.workspace = shallow_clone(self.work, f"checkout{self.runs}", ref)
        if ref.startswith("refs/tags/"):  # which is the only tag that a checkout brings
            git(job.workspace, "tag", ref.removeprefix("refs/tags/"))
        self.build(job.workspace, matrix)
        job.env |= self.env | env | {"GITHUB_WORKSPACE": job.workspace, "GITHUB_REF": ref}
        code, outputs = job.play(**self.inputs)
        assert code in (0, 1), job.log
        return code, json.loads(Path(outputs["report"]).read_text())

    def push(self):
        git(self.work, "push", "origin", "main")
        return self.job("refs/heads/main", self.matrix)

    def pull_request(self, matrix=None):
        """Of the last commit, as the forge merges it into main."""
        head, base = (git(self.work, "rev-parse", name) for name in ("HEAD", "origin/main"))
        merge = git(self.work, "commit-tree", "HEAD^{tree}", "-p", base, "-p", head, "-m", "Merge")
        git(self.work, "push", "--force", "origin", f"{merge}:refs/pull/{PULL}/merge")
        repo, event = {"repo": {"full_name": REPOSITORY}}, self.folder / "event.json"
        pull = {"number": PULL, "head": repo | {"sha": head}, "base": repo | {"sha": base}}
        event.write_text(json.dumps({"number": PULL, "pull_request": pull}))
        self.forge.heads[PULL] = head
        env = self.forge.env | {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_EVENT_PATH": event}
        return self.job(f"refs/pull/{PULL}/merge", matrix or self.matrix, **env)

    def rejects(self, *sizes, matrix=None):
        """Whether a pull request with these sizes breaks a growth limit. It is then dropped."""
        self.change(*sizes)
        code, result = self.pull_request(matrix)
        git(self.work, "reset", "--hard", "HEAD~")
        broken = {item["rule"] for item in result["findings"] if item["status"] == "fail"}
        return code == 1 and "max_growth.file_size" in broken

    def release(self, version):
        git(self.work, "tag", f"v{version}")
        git(self.work, "push", "origin", f"v{version}")
        assert self.job(f"refs/tags/v{version}", self.matrix)[0] == 0
        built = (self.folder / f"checkout{self.runs}" / "dist").glob(f"demo-{version}-*.whl")
        assert len([shutil.copy(wheel, self.index.folder) for wheel in built]) == len(self.matrix)
        self.index.statuses.clear()

    @property
    def headline(self):
        (comment,) = self.forge.comments
        return headline(comment["body"])


@pytest.mark.slow
def test_no_step_needs_a_hand_edit_and_no_regression_passes(tmp_path):
    (tmp_path / "index").mkdir()
    with Index(tmp_path / "index") as index, Forge() as forge:
        life = Life(tmp_path, index, forge)
        index.statuses["demo"] = 404
        life.change(100_000)
        printed = life.at_the_desk("budget", "init", "dist")
        life.inputs = yaml.safe_load(printed[printed.index("      - uses:") :])[0]["with"]

        life.change(100_000)
        code, first = life.push()
        assert (code, first["base"]) == (0, None)
        assert life.rejects(200_000)  # by the store, as nothing is released
        life.release("1.0")

        life.change(100_000)
        code, result = life.pull_request()
        assert (code, result["base"]) == (0, "pypi:demo==1.0")
        assert result["artifacts"][0]["name"].startswith(("demo-0.1.dev1+", "demo-0.0.1.dev1+"))
        assert life.rejects(900_000)
        assert "❌" in life.headline

        life.change(200_000)
        life.at_the_desk("budget", "accept", "dist", "--base", "pypi:demo", "--reason", "A codec")
        life.change(200_000)
        assert life.pull_request()[0] == life.push()[0] == 0
        assert "✅" in life.headline
        assert life.rejects(300_000)

        life.matrix.append((LINUX, "314"))
        assert life.rejects(300_000, matrix=[(LINUX, "314")])
        life.change(200_000)
        assert life.pull_request([(LINUX, "314")])[0] == 0

        life.matrix.append((WINDOWS, "313"))
        life.change(200_000)
        assert life.pull_request([(WINDOWS, "313")])[0] == 0
        assert "Growth was not checked" in life.headline
        assert life.push()[0] == 0
        assert life.rejects(200_000, 100_000, matrix=[(WINDOWS, "313")])

        life.release("1.1")
        life.change(200_000)
        code, result = life.pull_request()
        assert (code, result["base"]) == (0, "pypi:demo==1.1")
        assert "skipped" not in {item["status"] for item in result["findings"]}
        assert life.rejects(300_000, matrix=[(LINUX, "313")])
        assert life.rejects(200_000, 100_000, matrix=[(WINDOWS, "313")])
