import csv
import io
import shutil
from datetime import UTC, datetime

import pytest
from support import snapshots
from support.schemas import validate
from support.trend import COMMITS, LIBRARIES, record_trend

from sizeguard.history.record import Record
from sizeguard.history.series import absence, series_of
from sizeguard.output.views.history.listing import sparkline

SIZES = [library.stat().st_size for library in LIBRARIES]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return record_trend(tmp_path_factory.mktemp("trend"))


def test_a_series_follows_a_library_across_versions_hashes_and_pythons(sizeguard, store):
    table = sizeguard("history", "export", "--store", store, "--format", "csv").out
    rows = [
        r
        for r in csv.DictReader(io.StringIO(table))
        if (r["binary"], r["metric"]) == ("pkg/libx.so", "file_size")
    ]
    assert [(row["commit"], int(row["value"])) for row in rows] == list(
        zip(COMMITS, SIZES, strict=True)
    )
    assert {row["series"] for row in rows} == {"pkg linux-x86_64"}
    assert rows[0]["limit"] == "4096"


def test_labels_split_a_series_only_if_one_commit_has_both():
    def record(commit, compiler):
        artifact = snapshots.wheel(name="a.zip", labels={"cc": compiler})
        return Record(
            commit=commit, date=datetime(2024, 1, 1, tzinfo=UTC), artifacts=[artifact], details=""
        )

    records = [record("1", "gcc"), record("2", "clang")]
    assert [(s.name, len(s.points)) for s in series_of(records)] == [("a.zip", 2)]
    records.append(record("2", "gcc"))
    assert [(s.name, len(s.points)) for s in series_of(records)] == [
        ("a.zip cc=clang", 1),
        ("a.zip cc=gcc", 2),
    ]


def test_the_list_has_sparklines_also_in_ascii(sizeguard, store):
    assert sparkline([1, 8, 4]) == "▁█▄"
    assert len(sparkline(range(1000))) == 30
    assert sparkline(SIZES) in sizeguard("history", "list", "--store", store).out
    assert (
        sizeguard("history", "list", "--store", store, env={"PYTHONIOENCODING": "ascii"}).out.count(
            "\\u"
        )
        == 0
    )


def test_json_has_every_record_in_order(sizeguard, store):
    document = sizeguard("history", "export", "--store", store).json
    validate(document, "history")
    assert [record["commit"] for record in document["records"]] == COMMITS


def test_other_tools_get_one_commit_in_their_own_form(sizeguard, store):
    export = ("history", "export", "--store", store, "--format")
    name = "pkg linux-x86_64 pkg/libx.so"
    assert {"name": f"{name} file_size", "unit": "bytes", "value": SIZES[2]} in sizeguard(
        *export, "github-action-benchmark"
    ).json
    assert sizeguard(*export, "bencher", "--commit", "1111").json[name]["file-size"] == {
        "value": SIZES[0]
    }
    assert sizeguard(*export, "bencher", "--commit", "abc").code == 2


def test_a_damaged_record_is_named_and_the_rest_are_used(sizeguard, store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "store")
    (victim,) = (path for path in copy.rglob("*.json") if COMMITS[1].encode() in path.read_bytes())
    victim.write_text("{")
    result = sizeguard("history", "export", "--store", copy)
    assert victim.name in result.err
    assert [record["commit"] for record in result.json["records"]] == COMMITS[::2]


def test_a_misspelt_metric_is_an_error_with_the_nearest_name(sizeguard, store):
    result = sizeguard("history", "list", "--store", store, "--metric", "txt_size")
    assert result.code == 2
    assert "text_size" in result.err


@pytest.mark.parametrize(
    ("later", "said"),
    [
        (["1111"], ""),
        (["2222", "2222"], "not in the latest build, last in 1111"),
        (["2222", "3333"], "no longer built, last in 1111"),
    ],
)
def test_a_series_ends_only_once_two_commits_lack_it(later, said):
    def record(commit, name):
        when = datetime(2024, 1, 1, tzinfo=UTC)
        return Record(commit=commit, date=when, artifacts=[snapshots.wheel(name=name)], details="")

    records = [record("1111", "a.zip"), *(record(commit, "b.zip") for commit in later)]
    assert [absence(series, records) for series in series_of(records)] == [said, ""]
