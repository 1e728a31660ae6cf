"""`tune` on real builds. Most use the back ends that are installed here, which is quicker."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from support import command
from support.repositories import git
from support.schemas import validate
from support.tunable import PROJECTS, TEST, write_project

from sizeguard import InputError, measure, tune

pytestmark = pytest.mark.slow
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def files(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def outcomes(result):
    return {trial["name"]: trial["outcome"] for trial in result["trials"]}


def built_plainly(project):
    """With cibuildwheel's environment, if the project has one."""
    settings = tomllib.loads((project / "pyproject.toml").read_text())
    overrides = settings.get("tool", {}).get("cibuildwheel", {}).get("overrides", [])
    exports = [
        f'{name}="{value}"' for item in overrides for name, value in item["environment"].items()
    ]
    line = f"{' '.join(exports)} {shlex.quote(sys.executable)} -m build --wheel --no-isolation"
    subprocess.run(line, shell=True, cwd=project, env=os.environ | {"PATH": PATH}, check=True)
    (wheel,) = project.glob("dist/*.whl")
    return wheel


@pytest.mark.parametrize("back_end", PROJECTS)
def test_the_patch_gives_the_size_that_is_reported(back_end, tmp_path, sizeguard, monkeypatch):
    project = write_project(tmp_path / "repository" / "python", back_end)
    git(project.parent, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    before = files(project.parent)
    builds = 3 if back_end == "maturin" else 6
    options = "--test", TEST, "--max-builds", builds, "--no-isolation", "--format", "json"
    done = sizeguard("tune", "-o", tmp_path / "tuned", *options, cwd=project)
    assert (done.code, files(project.parent)) == (0, before), done.err
    validate(result := done.json, "tune")
    assert str(tmp_path) not in done.out
    assert result["toolchain"]["back_end"] == back_end
    tried, last = outcomes(result), result["trials"][-1]
    assert tried["lto" if back_end == "maturin" else "exports"] == "kept", result["trials"]
    assert back_end == "maturin" or (tried["-Os"], last["name"]) == ("not_timed", "final")
    assert len(list((tmp_path / "tuned" / "logs").iterdir())) <= builds
    size = last["figures"]["file_size"]
    assert (tmp_path / "tuned" / result["wheel"]).stat().st_size == size
    assert last["figures"]["total_gain"] > 0.05 * size
    git(project, "apply", tmp_path / "tuned" / "tune.patch")
    assert built_plainly(project).stat().st_size == pytest.approx(size, rel=0.01)
    if back_end in ("scikit-build-core", "meson-python"):  # which leaves another compiler alone
        monkeypatch.setenv("CC", "clang")
        (module,) = measure(built_plainly(project), symbols=False).artifacts[0].binaries
        assert module.metrics.exports > 24


def test_failing_steps_are_told_and_the_run_goes_on(tmp_path, sizeguard):
    """LTO does not build, the export list fails the tests, and -Os is too slow."""
    bench = """import json, quill
print("warming up")
print(json.dumps([{"name": "sum", "unit": "ms", "value": 13 if quill.is_small() else 10}]))"""
    test = "import ctypes, quill; getattr(ctypes.CDLL(quill._core.__file__), 'unused' + '3')"
    project = write_project(tmp_path / "project", "setuptools", {"bench.py": bench})
    with (project / "setup.py").open("a") as file:
        file.write(
            'import os\nassert "-flto" not in os.environ.get("LDFLAGS", ""), "no LTO here"\n'
        )
    options = "--test", f"python -c {shlex.quote(test)}", "--bench", "python bench.py"
    done = sizeguard(
        "tune",
        "project",
        "-o",
        "project/tuned",
        *options,
        "--max-builds=7",
        "--no-isolation",
        cwd=tmp_path,
    )
    assert done.code == 0, done.err
    result = json.loads((project / "tuned" / "tune.json").read_text())
    tried = outcomes(result)
    assert [tried[name] for name in ("strip", "exports", "lto", "-O2", "-Os")] == [
        *("kept", "test_failed", "build_failed", "kept", "too_slow")
    ]
    assert "-Os: sum is 30.0% worse, and 5.0% is allowed." in done.out
    assert (
        "lto: the build failed: AssertionError: no LTO here; see project/tuned/logs/04-lto.log"
        in done.out
    )
    assert 'export CPPFLAGS="$CPPFLAGS -O2"' in done.out
    assert (result["notes"][0].startswith("CIBW"), "left" in done.err) == (True, True)


def test_an_sdist_is_built_and_tested_in_isolation(tmp_path):
    """The project's own -O3 comes last, and wins."""
    setup = PROJECTS["setuptools"][1]["setup.py"].replace(
        '"chain.c"]', '"chain.c"], extra_compile_args=["-O3", "-g0"]'
    )
    test = "import importlib.util, quill\ndef test_it():\n    assert quill.total(2) == 92\n"
    test += "    assert not importlib.util.find_spec('sizeguard')\n"
    write_project(
        tmp_path / "quill-1.0", "setuptools", {"setup.py": setup, "tests/test_it.py": test}
    )
    sdist = shutil.make_archive(tmp_path / "quill-1.0", "gztar", tmp_path, "quill-1.0")
    result = tune(
        sdist,
        tmp_path / "tuned",
        test="pytest -q tests",
        bench="true",
        max_slowdown=None,
        max_builds=5,
    )
    assert {trial.name: trial.outcome for trial in result.trials}["-Os"] == "no_effect"
    assert result.trials[-1].speed.peak_memory < 30 << 20  # ours is not counted
    assert result.notes[0] == "--bench was not seen to load the wheel's native code."


def test_a_project_whose_tests_fail_as_it_is_is_refused(tmp_path):
    project = write_project(tmp_path / "project", "setuptools")
    (own := tmp_path / "tuned" / "logs" / "2024-01.log").parent.mkdir(parents=True)
    own.write_text("not ours")
    with pytest.raises(InputError, match="with no change, --test failed: NameError") as caught:
        tune(project, tmp_path / "tuned", test="python -c nothing", isolated=False)
    assert "nothing" in Path(caught.value.hint.removeprefix("see ")).read_text()
    assert own.read_text() == "not ours"


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def test_ctrl_c_leaves_no_process_and_reports_the_steps_done(tmp_path):
    """The third build hangs in a command that Ninja started, in a process group of its own."""
    hang = f"echo >> {tmp_path}/count; [ $(wc -l < {tmp_path}/count) = 3 ] || exit 0; "
    hang += f"echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 600"
    project = write_project(tmp_path / "project", "meson-python", {"hang.sh": hang})
    with (project / "meson.build").open("a") as file:
        file.write("custom_target('h', output: 'h', command: ['sh', files('hang.sh')],\n")
        file.write("  build_by_default: true)\n")
    (scratch := tmp_path / "scratch").mkdir()
    line = [*command.FRESH, "tune", "project", "-o", "tuned", "--no-isolation"]
    env = command.environment({"TMPDIR": scratch})

    def heed_ctrl_c():  # which a job in the background does not
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        line, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        while not (tmp_path / "pid").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
    assert (process.returncode, is_running(int((tmp_path / "pid").read_text()))) == (130, False)
    assert out.startswith("Stopped after 2 builds: quill went from")
    assert (list(scratch.iterdir()), "'-s'" in (tmp_path / "tuned" / "tune.patch").read_text()) == (
        [],
        True,
    )
