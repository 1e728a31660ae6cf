"""Which records make the line of a trend, and which of its steps last."""

from datetime import UTC, datetime, timedelta

import pytest
from support import snapshots
from support.repositories import git, project

from sizeguard.history.main_line import main_line, with_tags
from sizeguard.history.provenance import Provenance, provenance_of
from sizeguard.history.recording import record_build, record_of
from sizeguard.history.series import Track, lasting, undone
from sizeguard.history.store import open_store

START = datetime(2025, 1, 1, tzinfo=UTC)
BUILD = snapshots.snapshot(snapshots.wheel(snapshots.binary(size=100), name="p.zip"))


def records(text):
    """Each word is a commit and its branch, as `a:main`, or its tag, as `a@v1.0`."""
    made = []
    for day, word in enumerate(text.split()):
        branch, tag = (word[2:] if word[1:2] == sign else None for sign in ":@")
        when = Provenance(word[0] * 40, START + timedelta(day), branch, tag=tag)
        made.append(record_of(BUILD, when)[0])
    return made


@pytest.mark.parametrize(
    ("history", "default", "kept"),
    [
        ("a:main b:fix c:fix d:fix e:main f", None, "aef"),
        ("a:dev b:fix c:dev", None, "ac"),
        ("a:master b:main c:master d:main", None, "abd"),
        ("a:main b:develop c:main d:develop", "develop", "abd"),
        ("a:main b:fix", "develop", "a"),
        ("a:main b:fix b:main", None, "abb"),
        ("a:v1.0 b:v1.1 c:v2.0.0rc1", None, "abc"),
        ("a:main b:v1.1 c:1.x d:2.0 e:2.0", None, "ab"),
        ("a@v1.0 b@v2.0 c@v1.0.1 d@nightly e@v2.1", None, "abde"),
    ],
)
def test_the_line_is_the_default_branch_with_its_tags(history, default, kept):
    line = main_line(with_tags(records(history), {}), default)
    assert "".join(record.commit[0] for record in line.records) == kept
    assert line.left_out.total() == len({word[0] for word in history.split()} - set(kept))


def test_a_commit_joins_the_line_when_the_same_build_is_recorded_on_it(tmp_path):
    store = open_store(str(tmp_path))
    runs = [("a", "main", None), ("b", "fix", None), ("b", "main", None), ("b", None, "v1")]
    whens = [Provenance(name * 40, START, branch, tag=tag) for name, branch, tag in runs]
    assert [record_build(store, BUILD, when) for when in whens * 2] == [True] * 4 + [False] * 4
    line = main_line(with_tags(store.records()[0], {}), None)
    assert {(r.commit[0], r.tag) for r in line.records} == {("a", None), ("b", "v1")}


def test_a_tag_is_no_branch_and_one_set_later_is_shown(tmp_path, monkeypatch, sizeguard):
    monkeypatch.chdir(work := project(tmp_path / "work"))
    record_build(open_store("sizes"), BUILD, provenance_of(branch="main"))
    git(work, "tag", "-a", "v3.1", "-m", "Release")
    assert " v3.1 " in sizeguard("history", "list", "--store", "sizes", cwd=work).out

    git(work, "tag", "-d", "v3.1")
    for name in ("GITHUB_HEAD_REF", "GITHUB_SHA", "CI_COMMIT_SHA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_REF_TYPE", "tag")
    monkeypatch.setenv("GITHUB_REF_NAME", "spring")
    assert (provenance_of().branch, provenance_of().tag) == (None, "spring")


@pytest.mark.parametrize(
    ("values", "pairs", "kept"),
    [
        ([100, 200, 103, 110], {1: 2}, [3]),
        ([100, 200, 150], {}, [1, 2]),
        ([100, 0, 100, 200, 100], {1: 2, 3: 4}, []),
        ([100, None, None, 200, None, 100], {3: 5}, []),
        ([100, *[200] * 25, 100], {}, [26, 1]),
    ],
)
def test_a_step_that_is_soon_taken_back_does_not_last(values, pairs, kept):
    steps = Track("", {"file_size": [1] * len(values), "m": values}).steps("m")
    assert (undone(steps), [step.end for step in lasting(steps)]) == (pairs, kept)
