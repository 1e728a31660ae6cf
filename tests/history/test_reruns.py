"""Several runs record one commit."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from support import snapshots
from support.repositories import git, project

from sizeguard.analysis.pairing.artifacts import Match
from sizeguard.history.baseline import find_baseline
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build, record_of
from sizeguard.history.series import series_of
from sizeguard.history.store import open_store

WHEN = Provenance("a" * 40, datetime(2025, 1, 1, tzinfo=UTC))


def build(size, name="pkg-1.0.zip", **labels):
    return snapshots.snapshot(
        snapshots.wheel(snapshots.binary(size=size), name=name, labels=labels)
    )


def size_that_counts(store):
    ((_, (point,)),) = series_of(store.records()[0])
    return point.artifact.metrics.installed_size


@pytest.mark.parametrize("spec", ["sizes", "git:sizes"])
def test_after_good_bad_and_good_again_the_good_build_counts(tmp_path, monkeypatch, spec):
    work = project(tmp_path / "work")
    monkeypatch.chdir(work)
    when = WHEN._replace(commit=git(work, "rev-parse", "HEAD"))
    added = [record_build(open_store(spec), build(size), when) for size in (100, 1000, 100, 100)]
    assert added == [True, True, True, False]
    store = open_store(spec)
    assert (len(store.records()[0]), size_that_counts(store)) == (3, 100)
    monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", when.commit)
    found = find_baseline(store, map(Match, build(500).artifacts))
    assert [match.old for match in found.matches] == build(100).artifacts


def test_the_bad_build_may_have_had_another_version(tmp_path):
    store = open_store(str(tmp_path))
    for snapshot in (build(100), build(1000, "pkg-1.1.zip"), build(100)):
        record_build(store, snapshot, WHEN)
    assert size_that_counts(store) == 100


def test_another_job_in_between_does_not_make_a_repeat_new(tmp_path):
    store = open_store(str(tmp_path))
    builds = [build(100, cc="gcc"), build(200, cc="clang"), build(300, "other.zip", cc="gcc")]
    assert [record_build(store, item, WHEN) for item in builds * 2] == [True] * 3 + [False] * 3


def test_the_latest_counts_whatever_its_clock_date_and_clone_depth(tmp_path):
    store = open_store(str(tmp_path))
    record, *details = record_of(build(1000), WHEN._replace(order=50))
    store.add(replace(record, recorded_at=record.recorded_at + timedelta(hours=1)), *details)
    record_build(store, build(100), WHEN._replace(order=1, date=WHEN.date - timedelta(days=1)))
    assert size_that_counts(store) == 100
