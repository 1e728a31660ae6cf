"""What a release wrote must open, whole, in every later one. Never rewrite `data/schema-1`."""

import json

import msgspec
from support.paths import ROOT

from sizeguard import load_budgets, measure
from sizeguard.budgets.checking.result import read_results
from sizeguard.history.store import open_store
from sizeguard.snapshot.validation import read_snapshot

SAVED = ROOT / "tests" / "data" / "schema-1"


def holds(read, saved):
    """Whether all that was saved is still there. New keys may stand beside it."""
    if isinstance(saved, dict):
        return all(key in read and holds(read[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(read) == len(saved) and all(map(holds, read, saved))
    return read == saved


def is_whole(document, path):
    return holds(json.loads(msgspec.json.encode(document)), json.loads(path.read_bytes()))


def test_a_snapshot_opens_whole_and_groups_every_way(sizeguard):
    path = SAVED / "snapshot.json"
    assert is_whole(read_snapshot(path), path)
    for by in ("namespace", "template", "compileunit"):
        for artifact in measure(path, by=by).artifacts:
            for binary in artifact.binaries:
                assert sum(row.size for row in binary.groups) == binary.metrics.file_size
    assert sizeguard("diff", path, path).out.startswith("No change")


def test_a_store_opens_whole_with_its_details():
    store = open_store(str(SAVED / "store"))
    records, problems = store.records()
    assert problems == []
    assert sorted(record.commit for record in records) == ["1.0", "1" * 40, "2" * 40, "3" * 40]
    for record in records:
        assert store.details(record).artifacts[0].binaries[0].symbols.name
    paths = list(SAVED.glob("store/records/**/*.record.json"))
    assert [any(is_whole(record, path) for record in records) for path in paths] == [True] * 3
    assert [limit.limit for limit in records[-1].limits] == [
        load_budgets(SAVED / "budgets.toml").budgets[0].rules[0].limit
    ]


def test_a_check_result_opens_whole_and_makes_a_comment(sizeguard):
    path = SAVED / "result.json"
    assert is_whole(read_results([path])[0], path)
    assert "2 limits broken" in sizeguard("comment", path, "--dry-run").out


def test_a_budget_file_keeps_its_raises():
    (rule,) = load_budgets(SAVED / "budgets.toml").budgets[0].rules
    assert [(item.old, item.reason) for item in rule.raises][:1] == [(4096, "<b>graphs</b> 2")]
