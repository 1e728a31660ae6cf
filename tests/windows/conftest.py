"""pytest runs on Linux, and starts the sizeguard.exe that .ci/test-windows installs under Wine."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import command
from support.index import release
from support.paths import FIXTURE_BIN

collect_ignore = [] if os.environ.get("WINDOWS_GIT") else ["test_git_store.py"]

# A space, brackets, a letter that code page 1252 has, and two that it lacks.
FOLDER = "my büild [构建]"
BUDGETS = """\
# Größe, 大小
[[budget]]
name = "wheel-大"
artifact = "demo-*.whl"
max.file_size = "{limit}"
"""


class Windows:
    """Runs programs for Windows in a project's folder."""

    def __init__(self, folder: Path):
        assert "WINDOWS_PYTHON" in os.environ, "run these tests with: make test-windows"
        self.folder = folder
        self.python = Path(os.environ["WINDOWS_PYTHON"])

    @staticmethod
    def path(path: Path) -> str:
        return "Z:" + str(path).replace("/", "\\")

    def start(self, program, *args, env=None, cwd=None) -> command.Result:
        # Under Wine, Microsoft's C runtime accepts only pipes as standard streams.
        wine = ("sh", "-c", ': | wine "$@"', "sh", str(program))
        env = {"PIP_NO_INDEX": 1} | (env or {})
        done = command.run(*args, cwd=cwd or self.folder, env=env, program=wine)
        assert "Traceback" not in done.err, done.err
        return replace(done, err=done.err.encode(errors="surrogateescape").decode("cp1252"))

    def __call__(self, *args, status=0, **how) -> command.Result:
        done = self.start(self.python.parent / "Scripts" / "sizeguard.exe", *args, **how)
        assert done.code == status, done.out + done.err
        return done

    def with_variable(self, name: str, folder: Path, *args) -> command.Result:
        """For variables that Wine sets itself, whatever it inherits."""
        code = f"import os, sizeguard.cli as c; os.environ[{name!r}] = {self.path(folder)!r}"
        done = self.start(self.python, "-c", f"{code}; c.main()", *args)
        assert done.code == 0, done.out + done.err
        return done

    def linux(self, *args, status=0, env=None) -> command.Result:
        words = (str(word).replace("\\", "/") for word in args)
        done = command.run(*words, cwd=self.folder, env=env)
        assert done.code == status, done.out + done.err
        return done

    def as_on_linux(self, *args, status=0):
        """The command's JSON, which has to be the same on both systems."""
        found = self(*args, "--format", "json", status=status).json
        assert found == self.linux(*args, "--format", "json", status=status).json
        return found

    def limit(self, size: str) -> Path:
        file = self.folder / "budgets.toml"
        file.write_text(BUDGETS.format(limit=size), "utf-8", newline="\r\n")
        return file


@pytest.fixture
def windows(tmp_path):
    """In a project with two releases in `old`, a larger build in `new 新`, and `bin`."""
    folder = tmp_path / FOLDER
    release(folder / "old", "1.0", "py3-none-win_amd64")
    release(folder / "old", "1.1", "py3-none-win_amd64", padding=1_000)
    release(folder / "new 新", "2.0", "py3-none-win_amd64", padding=100_000)
    (folder / "bin" / "süb 子").mkdir(parents=True)
    for name in ("sample-mingw.dll", "libsample.so", "libsample.dylib"):
        shutil.copy(FIXTURE_BIN / name, folder / "bin" / "süb 子")
    return Windows(folder)


def pytest_itemcollected(item):
    item.add_marker("slow")  # or it could not start Wine
