"""A store on a branch. These tests need a git for Windows, which WINDOWS_GIT names."""

import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from support.repositories import commit, git

GROWTH = '[[budget]]\nname = "growth"\nartifact = "*.whl"\nmax_growth.file_size = "5%"\n'
STORE = ("--store", "git:größe/大")
OLD = r"old\demo-1.1-py3-none-win_amd64.whl"


def test_record_check_and_list(windows):
    (windows.folder / "budgets.toml").write_text(GROWTH)
    git(windows.folder, "init", "-b", "main")
    git(windows.folder, "config", "core.autocrlf", "true")  # the default of git for Windows
    first = commit(windows.folder, "Größe 大")
    temporary = windows.folder / "temp 临"
    temporary.mkdir()
    windows.with_variable("TEMP", temporary, "history", "record", OLD, *STORE, "-j", 1)
    assert "Already recorded" in windows.linux("history", "record", OLD, *STORE).out
    assert not list(temporary.iterdir())

    commit(windows.folder, "Grow")
    found = windows.as_on_linux("check", "new 新", *STORE, "-j", 1, status=1)
    assert found["artifacts"][0]["baseline_commit"] == first
    assert len(windows.as_on_linux("history", "list", *STORE)["records"]) == 1


@contextmanager
def serving(folder):
    """The URL of a git daemon on loopback."""
    command = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack"]

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    options = ("--log-destination=none", f"--base-path={folder}")
                    subprocess.run([*command, *options], stdin=client, stdout=client)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"git://127.0.0.1:{server.getsockname()[1]}"
        server.shutdown(socket.SHUT_RDWR)


def test_a_branch_is_fetched_and_pushed(windows, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    git(windows.folder, "init", "-b", "main")
    head = commit(windows.folder, "Start")
    with serving(tmp_path) as url:
        git(tmp_path, "init", "other")
        for clone in (windows.folder, tmp_path / "other"):
            git(clone, "remote", "add", "origin", f"{url}/remote.git")
        windows(
            "history",
            "backfill",
            windows.path(windows.folder / "old"),
            *STORE,
            "--last",
            1,
            "-j",
            1,
            cwd=tmp_path / "other",
        )
        windows("history", "record", "new 新", *STORE, "-j", 1)
    pushed = git(tmp_path / "remote.git", "ls-tree", "-r", "--name-only", "größe/大")
    assert head[2:] in pushed
    assert "releases/" in pushed
