import json

import pytest
from support.builds import build, library, mangled
from support.markup import ODD_NAMES, Rendered

from sizeguard import InputError, check, load_budgets, to_json
from sizeguard.budgets.checking.saved import read_results
from sizeguard.ci.comment import comment_markdown
from sizeguard.output.render.inert import printable
from sizeguard.output.views.check.comment import has_news

LIMIT = 65_536
OLD = {mangled("m::f"): 900}
GROWN = OLD | {mangled("zlib::inflate"): 200}


@pytest.fixture
def checked(tmp_path):
    path = tmp_path / "budgets.toml"
    path.write_text('[[budget]]\nname = "core"\nbinary = "*"\nmax.text_size = 1000\n')

    def run(new, old=None, name="a.zip", **fields):
        builds = [side and build(*side, name=name, **fields) for side in (new, old)]
        return check(builds[0], load_budgets(path), base=builds[1], base_name="abc1234")

    return run


def visible(text):
    return Rendered(text.partition("<details>")[0])


def test_a_matrix_is_one_verdict_one_row_for_each_change_and_a_visible_cause(checked):
    results = [
        checked([library(OLD)], [library(OLD)], "same.zip"),
        checked([library(OLD | {"g": 50})], [library(OLD)], "larger.zip"),
        checked([library(GROWN)], [library(OLD)], "broken.zip"),
    ]
    text = comment_markdown(results, LIMIT)
    page = visible(text)
    assert text.splitlines()[0] == (
        "### ❌ 1 size limit broken: `libx.so` grew by 200 B in `text_size` (+22.2%), "
        "mostly the new `zlib`."
    )
    assert [row[1].split()[0] for row in page.rows[1:]] == ["broken.zip", "larger.zip"]
    assert page.rows[2][4] == "5.0% left on text_size"
    assert "1,100 > 1,000" in page.prose
    assert {"zlib", "abc1234"} <= set(page.code)
    assert "1 artifact unchanged" in page.prose


def test_the_first_pull_request_says_that_there_is_no_baseline(checked):
    result = checked([library(OLD)])
    assert result.status == "pass"
    assert "no baseline yet" in visible(comment_markdown([result], LIMIT)).prose


def test_only_a_change_or_a_failure_is_news(checked):
    assert not has_news([checked([library(OLD)], [library(OLD)]), checked([library(OLD)])])
    assert has_news([checked([library(OLD | {"g": 1})], [library(OLD)])])
    assert has_news([checked([library(GROWN)])])


def test_jobs_with_one_artifact_name_are_told_apart_by_their_labels(checked):
    results = [checked([library(OLD)], labels={"cc": name}) for name in ("gcc", "clang")]
    rows = visible(comment_markdown(results, LIMIT)).rows[1:]
    assert [row[1].split()[-1] for row in rows] == ["cc=clang", "cc=gcc"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_stay_text_and_tables_whole(checked, name):
    symbol = f"_ZN{len(name)}{name}1fEv"
    new = [library(OLD | {symbol: 200}, path=name, dependencies=[name])]
    text = comment_markdown([checked(new, [library(OLD, path=name)], name)], LIMIT)
    page = Rendered(text)
    assert printable(name) in page.code
    assert printable(name) not in page.prose
    assert all(len(row) == 6 and row[-1] for row in page.rows)
    assert not page.tags & {"script", "a", "em"}
    assert not [line for line in text.splitlines() if line.lstrip().startswith(("/", "::"))]
    assert "##[" not in text


@pytest.mark.slow
@pytest.mark.parametrize("limit", [LIMIT, 5000])
def test_hundreds_of_binaries_with_huge_names_fit_and_say_what_went(checked, limit):
    results = []
    for job in range(60):
        new = [
            library({mangled("é" * 10_000 + "::f"): 2000}, path=f"{'d' * 300}{n}") for n in range(5)
        ]
        results.append(checked(new, [library(OLD)], f"job{job}.zip"))
    text = comment_markdown(results, limit)
    page = Rendered(text)
    assert len(text.encode()) <= limit
    shown = page.prose.count("(over by ")
    assert "300 size limits broken" in page.prose
    assert f"{300 - shown} more broken limits not shown" in page.prose
    assert shown
    assert text.count("<details>") == text.count("</details>")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.update(status="pass"), "says pass"),
        (lambda d: d.update(status="fine"), "not a sizeguard check result"),
        (lambda d: d.update(findings=[]), "no findings"),
        (lambda d: d.update(artifacts=[]), "does not list"),
        (lambda d: d["findings"][0].update(limit=10**400), "out of range"),
    ],
)
def test_a_saved_result_is_validated(checked, tmp_path, edit, cause):
    result, path = checked([library(GROWN)], [library(OLD)]), tmp_path / "result.json"
    path.write_bytes(to_json(result))
    assert read_results([path]) == [result]
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"result\.json .*{cause}"):
        read_results([path])
