"""Signals during a fetch, a full stderr, and a system that refuses processes."""

import signal
import socket
import subprocess

import pytest
from support import command
from support.index import isolated
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN

pytestmark = pytest.mark.mostly_slow

LIBRARY = FIXTURE_BIN / "libsample.so"
INTERRUPTIBLE = command.after("import signal; signal.signal(2, signal.default_int_handler)")
REFUSING = """
import errno, os, subprocess
left, fork = {}, os.fork
def refuse(*args, **options):
    raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
def rationed():
    global left
    left -= 1
    return fork() if left >= 0 else refuse()
os.fork, subprocess._fork_exec = rationed, refuse
"""


def repository(folder, remote):
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.org")
    for words in (
        ("init", "-q"),
        (*identity, "commit", "-q", "--allow-empty", "-m", "a"),
        ("remote", "add", "origin", remote),
    ):
        subprocess.run(["git", *words], cwd=folder, check=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "args",
    [("history", "record", LIBRARY, "--store", "git:sizes"), ("report", "pypi:demo")],
    ids=["git", "pip"],
)
def test_a_signal_during_a_slow_fetch_leaves_nothing_running(args, number, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(300)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/demo"
        repository(tmp_path, url)
        env = command.environment(isolated(tmp_path / "cache", index_url=url, timeout=3600))
        with subprocess.Popen([*INTERRUPTIBLE, *args], cwd=tmp_path, env=env) as process:
            connection, _ = silent.accept()
            connection.settimeout(60)
            assert connection.recv(3) == b"GET"
            process.send_signal(number)
        with connection:
            while connection.recv(4096):  # times out while any process holds the other end
                pass
    assert process.returncode == 128 + number
    assert not list(tmp_path.rglob("*.lock"))


@pytest.mark.parametrize(
    ("args", "verdict"),
    [([DEMO_WHEEL, "--budgets", DEMO_BUDGETS], 0), ([DEMO_WHEEL], 1), (["missing.whl"], 2)],
)
def test_a_full_stderr_keeps_the_verdict(args, verdict, tmp_path):
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "tiny"\nmax.file_size = 1\n')
    noisy = command.after(
        "import atexit, sys; atexit.register(lambda: print('note', file=sys.stderr))"
    )
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*noisy, "check", *args], cwd=tmp_path, env=command.environment(), stderr=full
        )
    assert done.returncode == verdict


@pytest.mark.parametrize(
    ("args", "what"),
    [
        (("report", DEMO_WHEEL), "a worker process"),
        (("report", "pypi:demo"), "pip"),
        (("history", "record", LIBRARY, "--store", "sizes"), "git"),
    ],
)
def test_a_refused_process_is_a_clear_error(args, what, tmp_path):
    refusing = command.after(REFUSING.format(0))
    env = isolated(tmp_path / "cache", no_index=1)
    result = command.run(*args, cwd=tmp_path, env=env, program=refusing)
    assert result.code == 2
    assert result.err.startswith(f"error: {what} cannot be started: ")
    assert "ulimit -u" in result.err


def test_one_worker_does_it_all_if_no_second_can_start():
    args = ("report", DEMO_WHEEL, LIBRARY, "--jobs", 3, "--format", "json")
    rationed = command.run(*args, program=command.after(REFUSING.format(1)))
    assert (rationed, rationed.code) == (command.run(*args), 0)
