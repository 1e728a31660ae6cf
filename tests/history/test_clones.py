"""A store on a branch, from the clones that CI makes and against remotes that refuse."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from support import snapshots
from support.repositories import git, project

from sizeguard.analysis.pairing.artifacts import Match
from sizeguard.errors import SizeguardError
from sizeguard.history.baseline import find_baseline
from sizeguard.history.branch import Branch
from sizeguard.history.chunks import digest_of
from sizeguard.history.main_line import main_line
from sizeguard.history.provenance import Provenance, provenance_of
from sizeguard.history.record import MARKER, details_path, record_folder
from sizeguard.history.recording import record_build, record_of
from sizeguard.history.store import open_store
from sizeguard.output.views.history.dashboard import dashboard_view
from sizeguard.snapshot.documents import to_json
from sizeguard.system.git import GitError

STORE = "git:sizes"
START = datetime(2025, 1, 1, tzinfo=UTC)
JOBS = ("a", "b", "c", "d")


def build(size, *jobs):
    binaries = [snapshots.binary(f"lib{c}.so", size=size + ord(c), exports=["f"]) for c in "xyz"]
    return snapshots.snapshot(*(snapshots.wheel(*binaries, name=f"{job}.zip") for job in jobs))


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """200 records: four jobs for each of 50 commits, of which the last is the tip of main."""
    work = project(tmp_path_factory.mktemp("partial") / "work")
    commits = [digest_of(bytes(n))[:40] for n in range(49)] + [git(work, "rev-parse", "HEAD")]
    files = {MARKER: b'{"schema": 1}'}
    for number, commit in enumerate(commits):
        for job in JOBS:
            when = Provenance(commit, START + timedelta(days=number))
            record, index, chunks = record_of(build(1000 + number**2, job), when)
            files |= chunks | {details_path(record.details): index}
            files[f"{record_folder(commit)}/{job}.record.json"] = to_json(record)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work)
        Branch("sizes").write(files, "Record")
    for setting in ("allowFilter", "allowAnySHA1InWant"):
        git(work.parent / "remote.git", "config", f"uploadpack.{setting}", "true")
    return work.parent / "remote.git"


@pytest.fixture(params=["blob:none", "tree:0"])
def fetches(request, remote, tmp_path, monkeypatch):
    """Enters a partial clone of depth 1, and counts the fetches since, git's own included."""
    git(tmp_path, "clone", "--mirror", remote, "remote.git")
    (tmp_path / "remote.git" / "config").write_bytes((remote / "config").read_bytes())
    address = (tmp_path / "remote.git").as_uri()
    git(tmp_path, "clone", f"--filter={request.param}", "--depth=1", address, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    return lambda: trace.read_text().count("built-in: git fetch")


@pytest.mark.slow
def test_a_second_job_records_in_a_partial_clone(fetches, tmp_path):
    config = (tmp_path / "clone" / ".git" / "config").read_bytes()
    assert record_build(open_store(STORE), build(5, "e"), provenance_of())
    assert not record_build(open_store(STORE), build(5, "e"), provenance_of())
    assert fetches() <= 3
    assert (tmp_path / "clone" / ".git" / "config").read_bytes() == config
    git(tmp_path / "remote.git", "fsck", "--strict")
    listed = git(tmp_path / "remote.git", "ls-tree", "-r", "sizes", "records")
    assert len(listed.splitlines()) == 201


@pytest.mark.slow
def test_the_list_and_the_dashboard_take_a_few_fetches(fetches):
    store = open_store(STORE)
    records, problems = store.records()
    assert (len(records), problems, fetches()) == (200, [], 3)
    view = dashboard_view(main_line(records, None), store, [])
    for page in view.series:
        # Every build has owners, though only some are compared in full: the whole history, and
        # the latest steps, which are also the largest.
        line = page.tracks[0].lines["installed_size"]
        assert line.owners.values == line.values
        assert set(page.warnings) == {"0-49", *(f"{n}-{n + 1}" for n in range(44, 49))}
    assert (len(view.series), view.problems, fetches()) == (4, [], 6)
    open_store(STORE).records()
    assert fetches() == 6


def test_a_baseline_from_four_jobs_takes_a_few_fetches(fetches, monkeypatch):
    monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", provenance_of().commit)
    found = find_baseline(open_store(STORE), map(Match, build(5, *JOBS).artifacts))
    assert [match.old for match in found.matches] == build(1000 + 49**2, *JOBS).artifacts
    assert fetches() == 5


def test_losing_the_remote_is_not_taken_for_a_damaged_record(fetches, tmp_path):
    store = open_store(STORE)
    records, _ = store.records()
    (tmp_path / "remote.git").rename(tmp_path / "gone.git")
    with pytest.raises(GitError, match="cannot be reached"):
        store.details(records[0])


@pytest.fixture
def work(tmp_path, monkeypatch):
    folder = project(tmp_path / "work")
    monkeypatch.chdir(folder)
    for name in os.environ:
        if name.startswith(("GITHUB_", "GITLAB_", "CI_")):
            monkeypatch.delenv(name)
    return folder


@pytest.mark.parametrize(
    "said",
    [
        None,  # git's own limit
        "error: GH001: Large files detected.",
        "GitLab: You are attempting to check in one or more blobs which exceed the 1.0MiB limit",
        "GitLab: Your push has been rejected, because this repository has exceeded its size limit",
    ],
)
def test_a_push_refused_for_its_size_does_not_blame_permissions(work, said):
    remote = work.parent / "remote.git"
    if said:
        (remote / "hooks" / "pre-receive").write_text(f"#!/bin/sh\necho '{said}'\nexit 1\n")
        (remote / "hooks" / "pre-receive").chmod(0o755)
    else:
        git(remote, "config", "receive.maxInputSize", "100")
    with pytest.raises(GitError, match="cannot be written") as raised:
        record_build(open_store(STORE), build(5, "a"), provenance_of())
    assert raised.value.hint.startswith("the remote limits the size")


def test_a_checkout_of_another_user_gets_the_command_that_trusts_it(work, monkeypatch):
    store = open_store("sizes")
    record_build(store, build(5, "a"), provenance_of())
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for step in (
        provenance_of,
        lambda: provenance_of("HEAD"),
        lambda: open_store(STORE),
        lambda: find_baseline(store, map(Match, build(5, "a").artifacts)),
    ):
        with pytest.raises(SizeguardError, match="belongs to another user") as raised:
            step()
        assert raised.value.hint.endswith(f"git config --global --add safe.directory {work}")
    assert provenance_of("abcdef1").commit == "abcdef1"  # which needs no repository
