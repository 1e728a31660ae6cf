"""What `check` tells GitHub Actions."""

from pathlib import Path

import pytest
from support.paths import DEMO_WHEEL

from sizeguard.ci import actions

BROKEN = '[[budget]]\nname = "a,b: 5%"\nbinary = "libsample.so"\nmax.file_size = 100\n'


@pytest.fixture
def check(sizeguard, tmp_path):
    def run(budgets, *args, **env):
        project = tmp_path / "sub dir"
        project.mkdir(exist_ok=True)
        (project / "budgets.toml").write_text(budgets)
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": tmp_path,
            "GITHUB_STEP_SUMMARY": tmp_path / "summary",
            "GITHUB_OUTPUT": tmp_path / "output",
        }
        return sizeguard("check", DEMO_WHEEL, *args, cwd=project, env=runner | env)

    return run


def commands(text, level="error"):
    return [line for line in text.splitlines() if line.startswith(f"::{level} ")]


def test_a_failure_is_annotated_at_its_line_with_the_cause(check):
    result = check(BROKEN)
    (line,) = commands(result.out)
    assert result.code == 1
    assert line.startswith(
        "::error file=sub dir/budgets.toml,line=4,title=a%2Cb%3A 5%25%3A max.file_size::"
    )
    assert "%0AThe largest parts" in line


def test_ten_annotations_a_level_and_none_in_json(check):
    near = BROKEN.replace("100", '100_000\nwarn_at = "1%"')
    budgets = [text.replace("a,b", f"b{n}") for n, text in enumerate([BROKEN, near] * 12)]
    result = check("".join(budgets), "--format", "json")
    assert len(result.json["findings"]) == 24
    assert len(commands(result.err)) == len(commands(result.err, "warning")) == 10


def test_summary_once_and_outputs(check, tmp_path):
    report = tmp_path / "result.json"
    check(BROKEN, "--summary", "../summary", "--format", "json", "-o", report)
    assert (tmp_path / "summary").read_text().count("1 of 1 check failed") == 1
    outputs = (tmp_path / "output").read_text().splitlines()
    assert {"status=fail", "failed=1", "passed=0", f"report={report}"} <= set(outputs)


def test_a_bad_budget_file_is_annotated(check, tmp_path):
    result = check(BROKEN.replace("max.file_size", "max.flie_size"))
    assert result.code == 2
    assert commands(result.out)[0].startswith("::error file=sub dir/budgets.toml,line=4,")
    assert "status=error\n" in (tmp_path / "output").read_text()


def test_nothing_outside_actions(check, tmp_path):
    result = check(BROKEN, GITHUB_ACTIONS="")
    assert not commands(result.out + result.err)
    assert [path.name for path in tmp_path.iterdir()] == ["sub dir"]


def test_an_unwritable_summary_leaves_the_verdict(check, tmp_path):
    result = check(BROKEN, GITHUB_STEP_SUMMARY=tmp_path / "absent" / "summary")
    assert result.code == 1
    assert "cannot be written" in result.err


def test_the_summary_is_cut_at_a_line_to_fit(monkeypatch, tmp_path: Path):
    summary = tmp_path / "summary"
    summary.write_text("x" * (actions.SUMMARY_LIMIT - 500))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    for _ in range(2):
        actions.append_step_summary("| größe |\n" * 100)
    assert summary.stat().st_size <= actions.SUMMARY_LIMIT
    added = set(summary.read_text(encoding="utf-8").splitlines()[1:])
    assert added == {"| größe |", "", "*The rest does not fit in a step summary.*"}
