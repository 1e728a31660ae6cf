import pytest
from support import ladder

from benchmarks import history
from sizeguard import measure
from sizeguard.history.store import open_store

pytestmark = pytest.mark.slow


def test_a_commit_of_the_wireproto_wheel_packs_to_under_25_kib(tmp_path, monkeypatch):
    """The benchmark records a thousand; the first hundred have the least to share."""
    builds = history.small_changes(measure(ladder.wheel(), graph=True))
    monkeypatch.chdir(tmp_path)
    history.git("init", "--initial-branch", "main")
    history.record_commits(builds, 100)
    store = open_store(history.STORE)
    records, problems = store.records()
    assert (len(records), problems) == (100, [])
    assert store.details(records[-1]).artifacts[0].binaries[0].symbols
    assert history.packed_size() <= 100 * (25 << 20) // 1000
