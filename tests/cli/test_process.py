"""What the command leaves behind, and how it ends, when things go wrong around it."""

import os
import signal
import subprocess
import sys

import pytest
from fuzzing.containers import tarred, zipped
from support import command
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN

pytestmark = pytest.mark.mostly_slow

LIBRARY = (FIXTURE_BIN / "libsample.so").read_bytes()
DYLIB, DSYM = FIXTURE_BIN / "libsample-stabs.dylib", FIXTURE_BIN / "libsample.dylib.dSYM"

# Each of these stops at a chosen moment and tells its process id, so no test depends on timing.
STALL = """
import os, time
def stall(*args, **options):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(3600)
"""
WHILE_PARSING = STALL + "import sizeguard.formats\nsizeguard.formats.read_image = stall"
WHILE_WRITING = STALL + "os.fsync = stall"


@pytest.fixture
def stalled(tmp_path):
    """Start the command, and return it with the id of the process that has stopped."""
    started = []

    def start(setup, *args):
        process = subprocess.Popen(
            [
                *command.after(
                    "import signal; signal.signal(2, signal.default_int_handler)" + setup
                ),
                *args,
            ],
            cwd=tmp_path,
            env=command.environment({"TMPDIR": tmp_path}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process, int(process.stdout.readline())

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_member_names_never_reach_the_file_system(pack, tmp_path):
    inner = tmp_path / "a/b"
    inner.mkdir(parents=True)
    names = ["../x.so", "../../y.so", f"{tmp_path}/z.so", "plain.so"]
    (inner / "input").write_bytes(pack(dict.fromkeys(names, LIBRARY)))
    before = sorted(tmp_path.rglob("*"))
    (artifact,) = command.measure("input", cwd=inner, env={"TMPDIR": inner})
    assert sorted(binary["path"] for binary in artifact["binaries"]) == sorted(names)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_member_too_large_for_memory_leaves_no_file_after_an_error(tmp_path):
    (tmp_path / "input").write_bytes(zipped({"x.so": LIBRARY[:64] + bytes(130 << 20)}))
    result = command.run("report", "input", cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert (result.code, os.listdir(tmp_path)) == (2, ["input"])


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM)],
)
@pytest.mark.parametrize("moment", [WHILE_PARSING, WHILE_WRITING], ids=["parsing", "writing"])
def test_a_signal_leaves_no_worker_no_draft_and_the_old_output(
    moment, send, number, stalled, tmp_path
):
    (tmp_path / "out").write_text("old")
    process, _ = stalled(moment, "report", DEMO_WHEEL, "-o", "out")
    send(process.pid, number)
    _, err = process.communicate(timeout=600)
    assert (process.returncode, err.strip()) == (128 + number, "")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_a_write_that_fails_half_way_keeps_the_old_output(tmp_path):
    (tmp_path / "out").write_text("old")
    full = command.after(
        "import resource, sys; sys.dont_write_bytecode = True\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    )
    result = command.run("report", DEMO_WHEEL, "-o", "out", cwd=tmp_path, program=full)
    assert (result.code, "out cannot be written" in result.err) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.parametrize(
    ("args", "named"),
    [([DEMO_WHEEL], f"{DEMO_WHEEL} member "), ([DYLIB, "--debug-file", DSYM], str(DSYM))],
    ids=["member", "debug file"],
)
def test_a_worker_that_dies_is_an_error_that_names_its_file(args, named, stalled):
    process, worker = stalled(WHILE_PARSING, "report", *args)
    assert worker != process.pid
    os.kill(worker, signal.SIGKILL)
    _, err = process.communicate(timeout=600)
    assert process.returncode == 2
    assert named in err
    assert "died" in err


@pytest.mark.parametrize(
    ("limit", "loaded"), [("exports", "False"), ("buckets.size.exports", "True")]
)
def test_a_check_on_sizes_alone_does_not_import_numpy(tmp_path, limit, loaded):
    (tmp_path / "budgets.toml").write_text(f'[[budget]]\nname="b"\nbinary="*"\nmax.{limit}=999')
    telling = command.after(
        "import atexit, sys; atexit.register(lambda: print('numpy' in sys.modules))"
    )
    result = command.run("check", FIXTURE_BIN / "libsample.so", cwd=tmp_path, program=telling)
    assert (result.code, result.out.splitlines()[-1]) == (0, loaded)


def test_a_plain_report_does_not_import_what_only_other_input_needs(tmp_path):
    telling = command.after("import atexit, sys; atexit.register(lambda: print(*sys.modules))")
    result = command.run("report", FIXTURE_BIN / "libsample.so", cwd=tmp_path, program=telling)
    loaded = set(result.out.splitlines()[-1].split())
    spared = "budgets.parsing budgets.checking formats.maps formats.pdb analysis.compare.binaries"
    assert result.code == 0
    assert "sizeguard.formats.elf.tables" in loaded
    assert not loaded & {"elftools", "tarfile", *(f"sizeguard.{name}" for name in spared.split())}


@pytest.mark.parametrize("closed", ["stdout", "stderr"])
@pytest.mark.parametrize(
    ("args", "verdict"),
    [
        (["check", DEMO_WHEEL, "--budgets", DEMO_BUDGETS], 0),
        (["check", DEMO_WHEEL, "--budgets", DEMO_BUDGETS, "-o", "/dev/stdout"], 0),
        (["check", DEMO_WHEEL], 1),
        (["check", "missing.whl"], 2),
        (["--help"], 0),
    ],
)
def test_a_closed_pipe_is_quiet_and_keeps_the_verdict(args, verdict, closed, tmp_path):
    (tmp_path / "budgets.toml").write_text(
        '[[budget]]\nname = "tiny"\nartifact = "*.whl"\nmax.file_size = "1 KiB"\n'
    )
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "sizeguard", *args],
        cwd=tmp_path,
        env=command.environment(),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer},
    )
    os.close(writer)
    assert done.returncode == verdict
    assert verdict == 2 or not done.stderr
