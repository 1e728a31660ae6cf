import os

import pytest
from support import command
from support.paths import FIXTURE_BIN

from sizeguard.budgets import load_budgets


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
