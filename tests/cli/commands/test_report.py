import csv
import gzip
import io
import json

import pytest
from support.markup import Rendered
from support.paths import DEMO_WHEEL
from support.schemas import validate

import sizeguard as api


def test_contents_add_up_to_the_files_that_are_not_binaries(sizeguard):
    (artifact,) = sizeguard("report", DEMO_WHEEL, "--format", "json").json["artifacts"]
    other = sum(member["size"] for member in artifact["members"] if member["kind"] != "binary")
    assert other > 0
    for rows in artifact["contents"].values():
        assert sum(row["size"] for row in rows) == other


def test_the_snapshot_follows_its_schema(sizeguard, fixture_bin):
    others = [fixture_bin / name for name in ("sample.dll", "libsample.dylib", "libsample.a")]
    document = sizeguard("report", DEMO_WHEEL, *others, "--format", "json").json
    validate(document, "report")
    assert len(document["artifacts"]) == 4


def test_a_saved_snapshot_reports_as_its_wheel_does(sizeguard, tmp_path):
    saved = tmp_path / "saved.json.gz"
    sizeguard("report", DEMO_WHEEL, "--format", "json", "-o", saved, "--label", "cc=gcc")
    assert json.loads(gzip.decompress(saved.read_bytes()))["artifacts"][0]["labels"] == {
        "cc": "gcc"
    }
    options = ("--by", "template", "--label", "cc=gcc")
    direct = sizeguard("report", DEMO_WHEEL.name, *options, cwd=DEMO_WHEEL.parent)
    assert sizeguard("report", saved, "--by", "template").out == direct.out


def test_a_snapshot_saved_by_powershell_opens(tmp_path):
    snapshot = api.measure(DEMO_WHEEL)
    (tmp_path / "saved.json").write_bytes(api.to_json(snapshot).decode().encode("utf-16"))
    assert api.measure(tmp_path / "saved.json") == snapshot


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d, b: d.update(schema=2), "newer sizeguard"),
        (lambda d, b: d.pop("artifacts"), "not a sizeguard snapshot"),
        (lambda d, b: d.update(errors=[{"message": "lost"}]), "incomplete: lost"),
        (lambda d, b: b["metrics"].update(file_size=1), "do not add up"),
        (lambda d, b: b["symbols"]["size"].pop(), "differ in length"),
        (lambda d, b: b["symbols"]["unwind"].__setitem__(0, 1 << 40), "more bytes than there are"),
    ],
)
def test_an_unsound_snapshot_is_refused(sizeguard, tmp_path, edit, cause):
    document = json.loads(api.to_json(api.measure(DEMO_WHEEL)))
    edit(document, document["artifacts"][0]["binaries"][0])
    (tmp_path / "saved.json").write_text(json.dumps(document))
    result = sizeguard("report", tmp_path / "saved.json")
    assert result.code == 2
    assert "saved.json" in result.err
    assert cause in result.err


def test_a_report_saved_beside_its_wheel_is_not_counted_again(sizeguard, tmp_path):
    (tmp_path / DEMO_WHEEL.name).write_bytes(DEMO_WHEEL.read_bytes())
    sizeguard("report", tmp_path, "--format", "json", "-o", tmp_path / "report.json")
    assert len(api.measure(tmp_path).artifacts) == 1
    (tmp_path / DEMO_WHEEL.name).unlink()
    assert [artifact.name for artifact in api.measure(tmp_path).artifacts] == [DEMO_WHEEL.name]


def test_the_summary_is_appended_as_markdown(sizeguard, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n\n")
    sizeguard("report", DEMO_WHEEL, "--summary", summary)
    page = Rendered(summary.read_text())
    assert page.prose.startswith("earlier")
    assert DEMO_WHEEL.name in page.code
    assert "table" in page.tags


def test_csv_rows_add_up_to_the_file(sizeguard, fixture_bin):
    library = fixture_bin / "libsample.so"
    rows = csv.DictReader(io.StringIO(sizeguard("report", library, "--format", "csv").out))
    assert sum(int(r["value"]) for r in rows if r["kind"] == "namespace") == library.stat().st_size


def test_output_does_not_depend_on_the_number_of_workers(sizeguard, fixture_bin):
    one, three = (sizeguard("report", fixture_bin, "--format", "json", "-j", n) for n in "13")
    assert one.code == 0
    assert one.out == three.out


def test_completion_offers_the_commands(sizeguard):
    words = {
        "_SIZEGUARD_COMPLETE": "bash_complete",
        "COMP_WORDS": "sizeguard rep",
        "COMP_CWORD": "1",
    }
    assert sizeguard(env=words).out.strip() == "plain,report"


def test_the_api_raises_for_a_missing_file_unless_told_to_keep_going(tmp_path):
    with pytest.raises(api.InputError, match=r"gone\.so does not exist"):
        api.measure(tmp_path / "gone.so")
    snapshot = api.measure([tmp_path / "gone.so", DEMO_WHEEL], keep_going=True)
    assert (len(snapshot.artifacts), len(snapshot.errors)) == (1, 1)


def test_every_public_name_resolves():
    assert all(getattr(api, name) for name in api.__all__)


def test_buckets_of_a_snapshot_follow_the_rules_in_force(tmp_path):
    (tmp_path / "saved.json").write_bytes(api.to_json(api.measure(DEMO_WHEEL)))
    rules = {"parse": ["resize"]}
    assert api.measure(tmp_path / "saved.json", buckets=rules) == api.measure(
        DEMO_WHEEL, buckets=rules
    )


def test_a_binary_can_be_chosen_for_detail(sizeguard):
    chosen = sizeguard("report", DEMO_WHEEL, "--binary", "libdep*").out
    assert "libdep.so" in chosen
    assert "libsample.so" not in chosen
    assert sizeguard("report", DEMO_WHEEL, "--binary", "gone").code == 2


def test_an_input_is_never_overwritten(sizeguard, tmp_path):
    (tmp_path / "a.whl").write_bytes(DEMO_WHEEL.read_bytes())
    assert sizeguard("report", "a.whl", "-o", tmp_path / "a.whl", cwd=tmp_path).code == 2
    assert (tmp_path / "a.whl").read_bytes() == DEMO_WHEEL.read_bytes()
