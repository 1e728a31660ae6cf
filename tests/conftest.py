import gc
import os
import sys

import pytest
from support import command
from support.paths import FIXTURE_BIN

from sizeguard.budgets.discovery import load_budgets


@pytest.fixture(scope="session")
def sizeguard():
    """`sizeguard(*args, cwd=None, env=None)` runs the real command and returns its result."""
    return command.run


@pytest.fixture(scope="session")
def fixture_bin():
    return FIXTURE_BIN


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(text)` saves a budget file and reads it back."""
    monkeypatch.chdir(tmp_path)

    def load(text):
        (tmp_path / "budgets.toml").write_text(text, encoding="utf-8")
        return load_budgets()

    return load


@pytest.fixture
def one_budget(load):
    """`one_budget(*lines)` is a file with the budget "b", whose lines start at line 3."""
    return lambda *lines: load("\n".join(["[[budget]]", 'name = "b"', *lines]))


@pytest.fixture(scope="session", autouse=True)
def frozen_imports():
    gc.freeze()  # a collection in a forked worker would copy every page
    yield
    gc.unfreeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Hide the idle threads of pytest-xdist and of libraries, but none that this test starts.

    sizeguard forks its workers only where it finds one thread. Each call of the API would
    otherwise start new Pythons, which takes far longer than the work.
    """
    threads, listdir = "/proc/self/task", os.listdir
    idle = set(listdir(threads)) - {str(os.getpid())} if sys.platform == "linux" else set()

    def without_idle_threads(path="."):
        return [name for name in listdir(path) if path != threads or name not in idle]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "listdir", without_idle_threads)
        return (yield)


def fail_if_skipped(report):
    """In CI a missing tool must not look like a pass."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"a skipped test is a failure in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def pytest_addoption(parser):
    parser.addoption(
        "--write-screens", action="store_true", help="write tests/output/screens again"
    )
