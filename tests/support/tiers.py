"""A pytest plugin that keeps the quick tier free of build tools, browsers and downloads.

A test that is not marked `slow` can start only Python, git and a shell, in every kind of run.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

PROGRAMS = ("git", "sh", "bash")
_WHOLLY_SLOW = re.compile(r"^pytestmark = pytest\.mark\.slow$", re.MULTILINE)
_BARE_PATH = pytest.StashKey[str]()
_in_quick_test = False


def refuse_if_quick(what: str) -> None:
    if _in_quick_test:
        pytest.fail(f"this test needs {what}, so mark it with pytest.mark.slow")


def _watch_programs(event, details):
    if event != "subprocess.Popen" or not _in_quick_test:
        return
    program, (_, *words) = os.fsdecode(details[0]), details[1]
    if program == sys.executable:
        if words[:1] == ["-m"] and words[1].partition(".")[0] != "sizeguard":
            refuse_if_quick(f"python -m {words[1]}")
    elif os.path.basename(program) not in PROGRAMS:
        refuse_if_quick(program)


def pytest_configure(config):
    sys.addaudithook(_watch_programs)
    # The hook cannot see what a shell or sizeguard starts, so they get a PATH without the rest.
    folder = config.stash[_BARE_PATH] = tempfile.mkdtemp(prefix="quick-path-")
    config.add_cleanup(lambda: shutil.rmtree(folder))
    for program in filter(None, map(shutil.which, PROGRAMS)):
        Path(folder, Path(program).name).symlink_to(program)
    python = Path(folder, "python")  # a link would leave the virtual environment
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)


def pytest_ignore_collect(collection_path, config):
    """The quick tier does not import a file of slow tests, so it needs none of their packages."""
    if config.getoption("markexpr") == "not slow" and collection_path.match("test_*.py"):
        return bool(_WHOLLY_SLOW.search(collection_path.read_text("utf-8"))) or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("mostly_slow") and not item.get_closest_marker("slow"):
            if item.function in seen:
                item.add_marker("slow")
            seen.add(item.function)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if item.get_closest_marker("slow"):
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", item.config.stash[_BARE_PATH])
        patch.setitem(globals(), "_in_quick_test", True)
        return (yield)
