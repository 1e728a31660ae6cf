"""Which recorded build `check --store` counts growth from."""

import json

import pytest
from support import command
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.repositories import NO_IDENTITY, commit, git, project, shallow_clone
from support.wheels import make_wheel

STORE = ("--store", "git:sizes", "-j1")
BUDGET = '[[budget]]\nname = "w"\nartifact = "*.whl"\nmax_growth.installed_size = 5000\n'


@pytest.fixture
def work(tmp_path):
    (tmp_path / "budgets.toml").write_text(BUDGET)
    return project(tmp_path / "work")


def wheel(folder, size, platform="linux_x86_64"):
    return make_wheel(folder.parent / f"demo-1.0-py3-none-{platform}.whl", {"a": b"x" * size})


def record(folder, size, *args, **how):
    built = wheel(folder, size, **how)
    result = command.run("history", "record", built, *STORE, *args, cwd=folder, env=NO_IDENTITY)
    assert result.code == 0, result.err


def check(folder, *args, built=None, **env):
    budgets = folder.parent / "budgets.toml"
    arguments = (built or wheel(folder, 1000), *STORE, "--budgets", budgets, "--format=json")
    result = command.run("check", *arguments, *args, cwd=folder, env=NO_IDENTITY | env)
    assert result.code == 0, result.err
    return result.json["findings"][0]["baseline"], result.err


def pull_request(work, head, base):
    event = work.parent / "event.json"
    event.write_text(json.dumps({"pull_request": {"head": {"sha": head}, "base": {"sha": base}}}))
    return {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": event,
        "GITHUB_BASE_REF": "main",
    }


@pytest.fixture
def forked(work):
    """A pull request of two pushes, forked at size 100, while main moved on to size 200."""
    fork = git(work, "rev-parse", "HEAD")
    record(work, 100)
    git(work, "checkout", "-b", "topic")
    commit(work, "First push")
    record(work, 900)
    head = commit(work, "Second push")
    git(work, "checkout", "main")
    commit(work, "Move on")
    record(work, 200)
    git(work, "checkout", "--detach")
    git(work, "merge", "--no-ff", "topic", "-m", "Test merge")
    git(work, "push", "origin", "main", "topic", "HEAD:refs/pull/1/merge")
    return fork, head


def test_the_first_pull_request_passes_with_a_note(work):
    baseline, said = check(work, **pull_request(work, "a" * 40, "b" * 40))
    assert baseline is None
    assert "no baseline yet" in said


def test_a_second_push_is_compared_with_the_base(work, forked):
    fork, head = forked
    env = pull_request(work, head, base=fork)  # the event's base lags
    baseline, said = check(shallow_clone(work, "merge", "refs/pull/1/merge"), **env)
    assert baseline == 200
    assert git(work, "rev-parse", "main")[:10] in said

    env = pull_request(work, head, base=git(work, "rev-parse", "main"))
    clone = shallow_clone(work, "head", "topic")
    assert check(clone, **env)[0] == 100
    assert git(clone, "rev-list", "--count", "HEAD") == "1"


def test_gitlab_a_push_and_local_work(work, forked):
    fork, _ = forked
    git(work, "checkout", "topic")
    assert check(work)[0] == 100
    assert check(work, GITHUB_EVENT_NAME="push")[0] == 900
    env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": fork, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ""}
    assert check(work, **env)[0] == 100
    env["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = git(work, "rev-parse", "main")
    assert check(work, **env)[0] == 200


@pytest.mark.mostly_slow
@pytest.mark.parametrize("shallow", [False, True])
def test_the_nearest_ancestor_with_this_platform(work, shallow):
    record(work, 100)
    commit(work, "Only one job finished")
    record(work, 200, platform="win_amd64")
    commit(work, "Not recorded")
    commit(work, "Built")
    record(work, 300)
    git(work, "push", "origin", "main")
    git(work.parent / "remote.git", "config", "uploadpack.allowFilter", "true")
    folder = shallow_clone(work, "clone") if shallow else work
    baseline, said = check(folder, GITHUB_EVENT_NAME="push")
    assert baseline == 100, said
    assert "nearest recorded ancestor" in said


def test_labels_choose_among_the_jobs_and_a_later_run_wins(work):
    for size, compiler in [(100, "gcc"), (200, "clang"), (150, "gcc")]:
        record(work, size, "--label", f"cc={compiler}")
    assert [check(work, "--label", f"cc={cc}")[0] for cc in ("gcc", "clang")] == [150, 200]


def test_buckets_follow_the_current_budget_file(work):
    assert command.run("history", "record", DEMO_WHEEL, *STORE, cwd=work).code == 0
    (work.parent / "budgets.toml").write_text(
        '[buckets]\nnew = ["parse"]\n[[budget]]\nname = "b"\nbinary = "libsample.so"\n'
        "max_growth.buckets.new.exports = 0\n"
    )
    assert check(work, built=DEMO_WHEEL)[0] > 0


def test_a_record_of_a_stripped_build_gives_the_same_causes_as_the_build(work):
    old, new = (
        make_wheel(
            work.parent / name / "demo-1.0-py3-none-linux_x86_64.whl",
            {"x.dll": (FIXTURE_BIN / name).read_bytes()},
        )
        for name in ("sample-forwarded.dll", "sample.dll")
    )
    budgets = work.parent / "budgets.toml"
    budgets.write_text('[[budget]]\nname = "b"\nbinary = "*"\nmax_growth.file_size = 0\n')
    assert command.run("history", "record", old, *STORE, cwd=work, env=NO_IDENTITY).code == 0
    commit(work, "grow")

    def causes(*baseline):
        arguments = (new, *baseline, "--budgets", budgets, "--format=json")
        result = command.run("check", *arguments, cwd=work, env=NO_IDENTITY)
        return result.json["findings"][0]["causes"]

    stored = causes(*STORE)
    assert stored == causes("--base", old)
    assert any(cause["inferred"] for cause in stored)
