"""What a release wrote must open, whole, in every later one. Never rewrite these data."""

import gzip
import json
import shutil
from datetime import UTC, datetime

import msgspec
import pytest
from support.paths import DEMO_WHEEL, ROOT
from support.repositories import git

from sizeguard import check, load_budgets, measure, why
from sizeguard.budgets.checking.saved import read_results
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.snapshot.validation import read_snapshot

SAVED = ROOT / "tests" / "data" / "schema-1"
SPLIT = SAVED.with_name("schema-1-split")
STRIPPED = SAVED.with_name("schema-1-stripped")
ACCEPTED = SAVED.with_name("schema-1-accepted")
CAUSES = SAVED.with_name("schema-1-causes")
BUILDS = SAVED.with_name("schema-1-builds")
NEXT_STEP = SAVED.with_name("schema-1-next-step")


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


def test_a_store_in_chunks_opens_whole():
    """It has a large field apart, a nested binary, and a record and a field in several chunks."""
    store = open_store(str(SPLIT / "store"))
    (record,), problems = store.records()
    assert problems == []
    assert is_whole(store.details(record), SPLIT / "snapshot.json")


@pytest.mark.parametrize("spec", ["sizes", "git:sizes"])
def test_a_released_store_can_be_added_to(tmp_path, monkeypatch, spec):
    folder = shutil.copytree(SAVED / "store", tmp_path / "sizes")
    monkeypatch.chdir(tmp_path)
    if spec.startswith("git:"):
        for file in list(folder.rglob("*.gz")):
            file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
            file.unlink()
        git(folder, "init", "-b", "sizes")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "Record")
        git(folder, "checkout", "--detach")
        monkeypatch.chdir(folder)
    snapshot = measure(DEMO_WHEEL)
    when = Provenance("3" * 40, datetime(2024, 3, 1, tzinfo=UTC))
    assert record_build(open_store(spec), snapshot, when)
    store, released = open_store(spec), open_store(str(SAVED / "store"))
    records, problems = store.records()
    assert (records[:-1], problems) == released.records()
    expected = [*map(released.details, records[:-1]), snapshot]
    assert list(map(store.details, records)) == expected
    assert store.details(records[-2], [1]).artifacts == expected[-2].artifacts[1:]


def test_a_check_result_opens_whole_and_makes_a_comment(sizeguard):
    path = SAVED / "result.json"
    assert is_whole(read_results([path])[0], path)
    assert "2 size limits broken" in sizeguard("comment", path, "--dry-run").out


def test_a_budget_file_keeps_its_raises():
    (rule,) = load_budgets(SAVED / "budgets.toml").budgets[0].rules
    assert [(item.old, item.reason) for item in rule.raises][:1] == [(4096, "<b>graphs</b> 2")]


def test_a_snapshot_with_inferred_owners_and_a_graph_opens_whole_and_answers(sizeguard):
    """It also has GPU code, WebAssembly, a linker map, a dropped table and a cut archive."""
    path = STRIPPED / "snapshot.json"
    snapshot = read_snapshot(path)
    assert is_whole(snapshot, path)
    (reasons,) = why(snapshot, "extra").binaries
    assert reasons.chains[0].links[0].name == "entry"
    assert "unoptimized" in sizeguard("advise", path).out
    for by in ("namespace", "template", "library"):
        for artifact in measure(path, by=by).artifacts:
            for binary in artifact.binaries:
                assert sum(row.size for row in binary.groups) == binary.metrics.file_size


def test_a_store_budgets_and_result_of_stripped_builds_open_whole_and_agree(sizeguard):
    store, path = open_store(str(STRIPPED / "store")), STRIPPED / "result.json"
    (first, second), problems = store.records()
    assert problems == []
    assert store.details(second).artifacts == read_snapshot(STRIPPED / "snapshot.json").artifacts
    (saved,) = read_results([path])
    assert is_whole(saved, path)
    assert "pulled in by `entry`" in sizeguard("comment", path, "--dry-run").out
    budgets = load_budgets(STRIPPED / "budgets.toml")
    assert budgets.ignored_advice_paths.keys() == {"test-files"}
    again = check(store.details(second), budgets, base=store.details(first))
    assert [(f.rule, f.status, f.actual) for f in again.findings] == [
        (f.rule, f.status, f.actual) for f in saved.findings
    ]


def test_accepted_growth_opens_whole_and_still_lapses_by_its_record():
    """They also have platforms, a limit with a unit, a GPU file and a damaged archive."""
    store, path = open_store(str(ACCEPTED / "store")), ACCEPTED / "result.json"
    (first, second), problems = store.records()
    assert problems == []
    assert is_whole(store.details(second), ACCEPTED / "snapshot.json")
    (saved,) = read_results([path])
    assert is_whole(saved, path)
    budgets = load_budgets(ACCEPTED / "budgets.toml")
    again = check(store.details(second), budgets, base=store.details(first))
    assert again.status == "pass"
    assert [(f.rule, f.limit, f.actual, f.accepted) for f in again.findings] == [
        (f.rule, f.limit, f.actual, f.accepted) for f in saved.findings
    ]
    assert second.accepted == [item.id for finding in saved.findings for item in finding.accepted]


def test_causes_with_units_and_summaries_open_whole_and_give_their_sentence(sizeguard):
    path = CAUSES / "result.json"
    (saved,) = read_results([path])
    assert is_whole(saved, path)
    comment = sizeguard("comment", path, "--dry-run").out
    assert "mostly the new `m` (+3.98 KiB installed) in `libx.so`." in comment


def test_the_causes_of_an_earlier_result_get_their_units_and_a_summary():
    (saved,) = read_results([STRIPPED / "result.json"])
    whole = next(f for f in saved.findings if f.causes and f.binary is None)
    library = whole.causes[0]
    assert (library.kind, library.unit, library.delta) == ("binary", "download", 6914)
    assert (library.installed.delta, library.details[0].unit) == (16128, "installed")
    assert whole.summary.details[0].name == library.name


def test_source_lines_libraries_and_a_change_of_the_build_open_whole(sizeguard):
    snapshot, result = BUILDS / "snapshot.json", BUILDS / "result.json"
    assert is_whole(read_snapshot(snapshot), snapshot)
    assert is_whole(read_results([result])[0], result)
    assert "zlib 1.2.13" in sizeguard("report", snapshot).out
    assert "a.c:10" in sizeguard("report", snapshot, "--by", "sourcefile").out
    assert "from `-O1` to `-O3`" in sizeguard("comment", result, "--dry-run").out


def test_a_next_step_and_a_checksum_open_whole(sizeguard):
    snapshot, result = NEXT_STEP / "snapshot.json", NEXT_STEP / "result.json"
    assert is_whole(read_snapshot(snapshot), snapshot)
    assert read_snapshot(snapshot).artifacts[0].binaries[0].loaded_checksum
    assert is_whole(read_results([result])[0], result)
    comment = sizeguard("comment", result, "--dry-run").out
    assert "`sizeguard shrink dist -o shrunk --drop test-files`" in comment
    assert "`sizeguard budget accept dist --base old --reason WHY`" in comment


def test_an_earlier_result_still_ends_with_a_next_step(sizeguard):
    comment = sizeguard("comment", CAUSES / "result.json", "--dry-run").out
    assert comment.endswith("- `sizeguard budget accept --reason WHY`\n")


def test_a_wheel_with_its_dependencies_opens_whole(sizeguard):
    path = NEXT_STEP.with_name("schema-1-with-deps") / "snapshot.json"
    assert is_whole(read_snapshot(path), path)
    own, other = read_snapshot(path).artifacts[0].distributions
    assert (own.extras, own.target.platform, other.name) == (["more"], "windows-x86_64", "lib")
    assert "lib 2.0" in sizeguard("report", path).out


def test_rules_on_requirements_open_whole():
    folder = SAVED.with_name("schema-1-requires")
    (result,) = read_results([folder / "check.json"])
    assert is_whole(result, folder / "check.json")
    assert result.findings[0].required_by == {"heavy": ["lib", "app"]}
    deny, no_new, most = load_budgets(folder / "budgets.toml").budgets[0].rules
    assert (deny.patterns, no_new.accepted[0].names, most.limit) == (
        ("heavy*",),
        ("heavy", "lib"),
        3,
    )


def test_a_store_with_owners_and_a_tag_opens_whole():
    folder = SAVED.with_name("schema-1-owners") / "store"
    store = open_store(str(folder))
    records, problems = store.records()
    assert ([record.tag for record in records], problems) == ([None, "v2.0"], [])
    for record, owners in zip(records, store.owners([(r, 0) for r in records]), strict=True):
        (path,) = folder.glob(f"details/*/{record.details[2:]}/*owners*")
        assert json.loads(msgspec.json.encode(owners)) == json.loads(
            gzip.decompress(path.read_bytes())
        )
        assert owners.tracks[""]["file_size"].size == record.artifacts[0].metrics.file_size
        assert store.details(record).artifacts[0].binaries[0].graph
