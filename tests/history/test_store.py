"""Recording, in a directory and on a branch."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import command
from support.paths import DEMO_WHEEL
from support.repositories import NO_IDENTITY, commit, git, project, shallow_clone

from sizeguard.errors import InputError
from sizeguard.history.provenance import web_address
from sizeguard.history.store import open_store

BRANCH = "git:sizes"
# Dies at the given call of a function that makes a write visible.
DYING = """
import os, signal, sys
from sizeguard.cli import main
from sizeguard.history.branch import Branch

left = int(sys.argv.pop(1))
def fatal(function):
    def call(*args):
        global left
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args)
    return call
os.fsync, Branch._publish = fatal(os.fsync), fatal(Branch._publish)
main()
"""


@pytest.fixture
def work(tmp_path):
    return project(tmp_path / "work")


def record(folder, *args, store=BRANCH, **how):
    arguments = ("history", "record", DEMO_WHEEL, "-j1", "--store", store, *args)
    return command.run(*arguments, cwd=folder, env=NO_IDENTITY, **how)


@pytest.fixture
def read(monkeypatch):
    def records(folder, spec=BRANCH):
        monkeypatch.chdir(folder)
        store = open_store(str(spec))
        found, problems = store.records()
        assert all(store.details(item).artifacts[0].binaries[0].symbols for item in found)
        return found, [problem.message for problem in problems]

    return records


@pytest.mark.slow
def test_eight_clones_at_once_lose_nothing(work, read):
    clones = [shallow_clone(work, f"clone{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda c: record(c, "--label", f"job={c.name}"), clones))
    assert [result.code for result in results] == [0] * 8, results
    records, problems = read(work)
    assert sorted(item.labels["job"] for item in records) == [clone.name for clone in clones]
    assert not problems


@pytest.mark.slow
@pytest.mark.parametrize(("store", "call"), [(BRANCH, 1), ("../sizes", 1), ("../sizes", 2)])
def test_a_killed_recorder_loses_nothing(work, read, store, call):
    assert record(work, store=store).code == 0
    dying = (sys.executable, "-c", DYING, str(call))
    assert record(work, "--label", "a=b", store=store, program=dying).code == -signal.SIGKILL
    records, problems = read(work, store)
    assert (len(records), problems) == (1, [])
    assert record(work, "--label", "a=b", store=store).code == 0
    assert len(read(work, store)[0]) == 2


def test_the_clone_is_left_alone_and_a_repeat_changes_nothing(work):
    assert record(work, "--commit", "abcdef1").code == 0
    clone = shallow_clone(work, "clone")
    (clone / "sub").mkdir()
    (clone / "sub" / "staged").write_text("x")
    git(clone, "add", ".")
    files = [clone / ".git" / name for name in ("HEAD", "FETCH_HEAD", "index", "shallow", "config")]
    before = [file.read_bytes() for file in files]
    assert record(clone / "sub").code == 0
    assert [file.read_bytes() for file in files] == before
    assert record(work, "--commit", "abcdef1").out.startswith("Already recorded")
    assert git(work.parent / "remote.git", "rev-list", "--count", "sizes") == "2"


def test_without_a_remote_it_keeps_a_local_branch_with_the_limits(work, read):
    git(work, "remote", "remove", "origin")
    (work / "budgets.toml").write_text('[[budget]]\nname = "w"\nmax.installed_size = 5\n')
    head = commit(work, "Grow")
    assert record(work).code == 0
    ((item,), _) = read(work)
    assert (item.commit, item.title, item.branch) == (head, "Grow", "main")
    assert [(limit.metric, limit.limit) for limit in item.limits] == [("installed_size", 5)]


@pytest.mark.parametrize(
    ("args", "store", "message"),
    [
        ((), "git:main", "not a sizeguard store"),
        ((), "git:a..b", "does not name a branch"),
        (("--commit", "../../x"), BRANCH, "neither a commit id"),
        (("--commit=--all",), BRANCH, "neither a commit id"),
        (("--date", "yesterday"), BRANCH, "not a date"),
        (("absent.whl",), BRANCH, "nothing was recorded"),
    ],
)
def test_refusals(work, args, store, message):
    refs = git(work, "ls-remote")
    result = record(work, *args, store=store)
    assert (result.code, message in result.err) == (2, True), result.err
    assert git(work, "ls-remote") == refs


def test_an_unreachable_remote_is_not_an_empty_history(work, read):
    git(work, "remote", "set-url", "origin", work.parent / "gone.git")
    with pytest.raises(InputError, match="cannot be reached"):
        read(work)


def test_a_push_that_is_always_refused_is_an_error(work):
    git(work.parent / "remote.git", "config", "receive.hideRefs", "refs/heads/sizes")
    result = record(work)
    assert (result.code, "cannot be written" in result.err) == (2, True), result.err


def test_bad_records_are_named_and_the_rest_open(work, read):
    for sha in ("aaaaaaa", "bbbbbbb", "ccccccc"):
        record(work, "--commit", sha, store="sizes")
    cut, newer, _ = sorted((work / "sizes" / "records").rglob("*.json"))
    cut.write_bytes(cut.read_bytes()[:200])
    newer.write_text('{"schema": 2}')
    records, problems = read(work, "sizes")
    assert [item.commit for item in records] == ["ccccccc"]
    assert f"{cut.name} is cut short" in problems[0]
    assert f"{newer.name} is from a newer" in problems[1]
    record(work, "--commit", "aaaaaaa", store="sizes")
    assert len(read(work, "sizes")[0]) == 2


@pytest.mark.parametrize(
    ("remote", "page"),
    [
        ("https://user:secret@example.org/a/b.git", "https://example.org/a/b"),
        ("git@example.org:a/b.git", "https://example.org/a/b"),
        ("ssh://git@example.org:2222/a/b", "https://example.org/a/b"),
        ("http://example.org/a/b", None),
        ("../b.git", None),
    ],
)
def test_links_are_https_without_credentials(remote, page):
    assert web_address(remote) == page
