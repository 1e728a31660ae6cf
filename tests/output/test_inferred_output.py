"""Whatever is inferred is marked in every output, and can show its evidence."""

import csv
import io
from xml.etree import ElementTree

import pytest
from support.builds import Function, build, library, linked, mangled
from support.inferred import AFTER, BEFORE, GO, IDNA, stripped_library, text_blob
from support.markup import ODD_NAMES, Rendered

from sizeguard import check, diff, load_budgets, to_json
from sizeguard.ci.comment import comment_markdown
from sizeguard.ci.reports import annotations, render_junit
from sizeguard.output.render.inert import printable, render_csv
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.render.terminal import Terminal
from sizeguard.output.views.check.screen import check_view
from sizeguard.output.views.diff.artifacts import diff_sheet, diff_view
from sizeguard.output.views.report.artifacts import report_sheet, report_view
from sizeguard.output.views.report.binary import Page
from sizeguard.snapshot.model import Basis, Evidence

LEGEND = "~ marks bytes whose owner is inferred"
OLD, NEW = build(stripped_library(BEFORE)), build(stripped_library(AFTER))


def words(blocks):
    return " ".join(Terminal().render(blocks).split())


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def failed(tmp_path):
    path = tmp_path / "budgets.toml"
    path.write_text('[[budget]]\nname = "core"\nbinary = "*"\nmax_growth.file_size = 0\n')
    return check(NEW, load_budgets(path), base=OLD, base_name="old/dist")


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "new.json").write_bytes(to_json(NEW))
    return tmp_path / "new.json"


def test_a_report_marks_inferred_rows_and_gives_versions_and_shares():
    text = words(report_view(NEW, Page(10, in_full=True)))
    assert "idna 1.0.3 ~43.9 KiB" in text
    assert "[unnamed functions] 1.95 KiB" in text
    assert "and 96.2% an inferred one" in text
    assert text.count(LEGEND) == 1
    assert "2 more ~6.84 KiB" in words(report_view(NEW, Page(1, in_full=True)))


def test_a_destructor_is_not_taken_for_the_mark():
    text = words(report_view(build(library({"_ZN1m1AD1Ev": 90})), Page(10, in_full=True)))
    assert "m::A::~A()" in text
    assert LEGEND not in text


def test_a_report_says_when_only_relocations_were_followed():
    other = build(stripped_library(AFTER, references="relocations"))
    assert "Only relocations" in words(report_view(other, Page(10, in_full=True)))
    assert "Only relocations" not in words(report_view(NEW, Page(10, in_full=True)))


def test_a_diff_marks_inferred_rows():
    text = words(diff_view(diff(OLD, NEW), 10))
    assert "mostly ~idna (+43.9 KiB, version 1.0.3) in " in text
    assert "~Traces of crates only in the new build: idna 1.0.3" in text
    assert "~+45,000 ~+45,000 +3 functions" in text
    assert text.count(LEGEND) == 1


def test_a_crate_is_new_if_the_old_builds_list_lacks_it():
    old = build(stripped_library(BEFORE, crates={"app": "0.1.0"}))
    text = words(diff_view(diff(old, NEW), 10))
    assert "mostly the new ~idna (+43.9 KiB, version 1.0.3) in " in text
    assert "New crates: idna 1.0.3" in text


def test_a_crate_that_the_old_builds_list_has_is_not_new():
    old = build(stripped_library(BEFORE, crates={"idna": "0.5.0"}))
    text = words(diff_view(diff(old, NEW), 10))
    assert "Other versions of crates: idna 0.5.0 → 1.0.3" in text
    assert "new" not in text


def test_a_build_that_lost_its_evidence_is_said_to_have():
    bare = [(label, size + 16, None, Basis.NONE) for label, size, *_ in AFTER]
    result = diff(NEW, build(stripped_library(bare)))
    assert result.warnings[0].startswith("the new build has lost most of its evidence: 0% of its")
    assert result.artifacts[0].binaries[0].components == []


def test_go_rows_are_exact_and_count_functions():
    text = words(diff_view(diff(*(build(stripped_library(f)) for f in (GO[:1], GO))), 10))
    assert "+300 +300 1 → 2 functions ↳ ./log" in text
    assert "~" not in text


def test_a_row_is_not_new_if_the_old_build_has_its_evidence():
    old = build(stripped_library([*BEFORE, ("inlined", 0, IDNA, Basis.EVIDENCE)]))
    text = words(diff_view(diff(old, NEW), 10))
    assert "~+45,000" in text
    assert "new" not in text


def test_a_function_whose_name_was_lent_is_not_called_new():
    kept = [Function("app", 900, 1), Function("app", 800, 2)]
    old, new = build(linked(kept)), build(linked([*kept, Function("app", 700, 3)], named=True))
    text = words(diff_view(diff(old, new), 10))
    assert "app::f2x3 0 B 700 B +700 new" in text
    assert "app::f0x1" not in text


def test_a_diff_explains_what_is_not_attributable():
    rebuilt = build(stripped_library([BEFORE[0], ("start", 2100, *BEFORE[1][2:])]))
    text = words(diff_view(diff(OLD, rebuilt), 10))
    assert "mostly bytes whose owner is unknown (+100 B) in " in text
    assert "[not attributable] +100 [not attributable] is the change of" in text


def test_csv_has_the_inferred_bytes_after_the_released_columns():
    report, change = map(render_csv, (report_sheet(NEW), diff_sheet(diff(OLD, NEW))))
    assert report.startswith("artifact,binary,arch,kind,name,value,inferred\n")
    assert change.startswith("artifact,binary,arch,kind,name,old,new,delta,inferred\n")
    for text in (report, change):
        inferred = {row["name"]: row["inferred"] for row in rows_of(text)}
        assert (inferred["idna"], inferred["file_size"]) == ("45000", "")
    assert ",crate,idna 1.0.3,0,1,1,1\n" in change


def test_every_form_of_a_check_marks_its_cause_and_explains_that_once(failed):
    (annotation,) = annotations(failed)
    for text in (
        words(check_view(failed)),
        annotation.command(),
        ElementTree.fromstring(render_junit(failed)).findtext(".//failure"),
        Rendered(render_markdown(check_view(failed))).prose,
    ):
        assert "~+43.9 KiB installed" in text
        assert text.count(LEGEND) == 1


def test_a_check_names_its_baseline_once(failed):
    text = words(check_view(failed))
    assert text.count("old/dist") == 1
    assert "counted from" not in text
    assert "Compared with old/dist" in annotations(failed)[0].command()


def test_the_comment_marks_its_causes_without_striking_them_through(failed):
    page = Rendered(comment_markdown([failed], 65_536))
    assert "idna::uts46" in page.code
    assert "~+29.3 KiB" in page.prose
    assert "mostly ~ (version )." in page.prose.splitlines()[0]
    assert page.prose.count(LEGEND) == 1
    assert "del" not in page.tags


@pytest.mark.parametrize("text", [*ODD_NAMES, "~~gone~~"])
def test_the_text_of_large_data_stays_text(text):
    new = build(stripped_library(BEFORE, blobs=[text_blob(text)]))
    title = printable(text_blob(text).title)
    for blocks in (report_view(new, Page(10, in_full=True)), diff_view(diff(OLD, new), 10)):
        page = Rendered(render_markdown(blocks))
        assert any(name.startswith(title) for name in page.code)
        assert not page.tags & {"script", "a", "em", "del"}
        assert title in words(blocks)
    assert "7.81 KiB " + title + " ~app::main" in words(report_view(new, Page(10, in_full=True)))


def test_no_infer_drops_the_owners_of_a_saved_snapshot(sizeguard, saved):
    assert "idna" in sizeguard("report", saved).out
    text = " ".join(sizeguard("report", saved, "--no-infer").out.split())
    assert "[unnamed functions] 50.8 KiB" in text
    assert "idna" not in text
    assert "~" not in text


def test_no_infer_changes_no_metric(sizeguard, fixture_bin):
    arguments = ("report", fixture_bin / "libsample-stripped.so", "--format", "csv")
    usual, exact = (rows_of(sizeguard(*arguments, *more).out) for more in ([], ["--no-infer"]))
    assert any(int(row["inferred"] or 0) for row in usual)
    assert not any(int(row["inferred"] or 0) for row in exact)
    assert [r for r in usual if r["kind"] == "metric"] == [
        r for r in exact if r["kind"] == "metric"
    ]


def test_evidence_divides_a_row_by_basis(sizeguard, saved):
    text = " ".join(sizeguard("report", saved, "--evidence", "idna").out.split())
    assert "own evidence: panic location ~29.3 KiB" in text
    assert "~29.3 KiB ~14.6 KiB panic location idna-1.0.3/src/uts46.rs" in text
    rows = rows_of(sizeguard("report", saved, "--evidence", "idna", "--format", "csv").out)
    sizes = {row["basis"]: int(row["size"]) for row in rows if row["basis"] != "finding"}
    assert sizes == {"own evidence": 30_000, "neighbours": 10_000, "callers": 5000}


def test_evidence_finds_a_row_that_is_named_for_its_only_symbol(sizeguard, saved):
    saved.write_bytes(to_json(build(library({"zlib_version": 90, mangled("m::f"): 10}))))
    assert "exact: symbol  90 B" in sizeguard("report", saved, "--evidence", "zlib_version").out


def test_the_text_of_evidence_stays_text(sizeguard, saved):
    found = Evidence("source path", "app", "a.c", "<script>\x1b[31m|a.c")
    saved.write_bytes(to_json(build(stripped_library([("f", 500, found, Basis.EVIDENCE)]))))
    page = Rendered(sizeguard("report", saved, "--evidence", "app", "--format", "markdown").out)
    assert printable(found.text) in page.code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["idan"], "there is no row idan\nhint: the nearest are idna"),
        (["idna", "--by", "section"], "needs --by namespace"),
        (["idna", "--format", "json"], "needs --format"),
        (["idna", "--binary", "*.dll"], "no binary matches"),
    ],
)
def test_evidence_that_cannot_be_given_is_an_error(sizeguard, saved, arguments, message):
    result = sizeguard("report", saved, "--evidence", *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
