"""`sizeguard budget`, run as a user runs it."""

import datetime
import subprocess
import sys
import tomllib
from fractions import Fraction

import pytest
import tomlkit
from support.paths import FIXTURE_BIN
from support.snapshots import snapshot, wheel
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.findings import Checker
from sizeguard.budgets.discovery import load_budgets
from sizeguard.budgets.editing.adjusting import accept, tighten
from sizeguard.budgets.editing.document import BudgetText, Editor
from sizeguard.budgets.editing.proposal import library_glob
from sizeguard.errors import BudgetError
from sizeguard.system.globs import path_matcher

LIBRARY = FIXTURE_BIN / "libsample.so"
SIZE = LIBRARY.stat().st_size
HEAD = '[[budget]]\nname = "b"\n'
ACCEPT = ("accept", LIBRARY, "--reason", 'a "new" \\ \x1b feature')
RECORD = '[[budget.raises]]\nrule = "max.file_size"\ndate = {}\nold = {}\nnew = {}\nreason = "r"\n'
LAYOUTS = [
    HEAD + "max.file_size   =  LIMIT  # why\n\n# next\n[buckets]\nx = ['y']\n",
    HEAD + "max = { file_size = LIMIT }",
    HEAD + "[buckets]\nx = ['y']\n[budget.max]\n  'file_size' = LIMIT\n",
    HEAD + "[budget.max.file_size]\nreference = LIMIT\nmargin = 0\n",
    HEAD + "raises = [ # none\n]\nmax.file_size = LIMIT\n",
    "budget = [{ name = 'b', max.file_size = LIMIT }]\n",
    "budget = [\n  { name = 'b', max = { file_size = LIMIT } }, # why\n]\n",
    "budget.name = 'b'\nbudget.max.file_size = LIMIT\nbuckets.x = ['y']\n",
    "[tool.sizeguard.budget]\nname = 'b'\nmax.file_size = LIMIT\n[tool.other]\nx = 1\n",
]


def judged(built, budgets):
    checker = Checker(built, Matched(), budgets.buckets)
    return [item for budget in budgets.budgets for item in checker.judged(budget)]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "budgets.toml"


@pytest.fixture
def run(sizeguard, tmp_path):
    return lambda *args: sizeguard(*args, cwd=tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tighten_changes_only_the_figure(run, file, layout):
    def saved(limit):
        return layout.replace("LIMIT", limit).replace("\n", "\r\n", 2).encode("utf-16")

    file.write_bytes(saved("9_000_000"))
    assert run("budget", "tighten", LIBRARY, "--margin", "0%").code == 0
    assert file.read_bytes() == saved(f"{SIZE:_}")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_accept_records_each_raise(run, file, tmp_path, layout):
    file.write_bytes(layout.replace("LIMIT", "100").replace("\n", "\r\n").encode("utf-8-sig"))
    larger = tmp_path / "larger.so"
    larger.write_bytes(LIBRARY.read_bytes() + bytes(SIZE))
    assert run("budget", *ACCEPT).code == 0
    assert run("budget", "accept", larger, "--reason", "more").code == 0
    (rule,) = load_budgets(file).budgets[0].rules
    first, second = rule.raises
    assert (first.old, first.reason, first.new, second.new) == (
        100,
        ACCEPT[-1],
        second.old,
        rule.limit,
    )
    assert abs((datetime.date.today() - first.date).days) <= 1
    assert rule.limit >= 2 * SIZE
    assert b"\n" not in file.read_bytes().replace(b"\r\n", b"")


@pytest.mark.parametrize(
    "rules",
    [
        "max.file_size = 100",
        f"max.file_size = {SIZE + 1}",
        'keep = true\nmax.file_size = "9 MB"',
        'max.file_size = 100\n[[budget]]\nname = "c"\nformat = "pe"\nmax.file_size = "9 MB"',
    ],
)
def test_tighten_leaves_alone_and_check_notes_no_slack(run, file, rules):
    file.write_text(HEAD + rules)
    assert run("budget", "tighten", LIBRARY).code == 0
    assert file.read_text() == HEAD + rules
    assert "Slack" not in run("check", LIBRARY).out


def test_tightening_ends_the_slack_note_without_starting_a_warning(run, file):
    file.write_text(HEAD + 'max.file_size = "9 MB"\nwarn_at = "90%"')
    assert "Slack: b file_size" in run("check", LIBRARY).out
    run("budget", "tighten", LIBRARY)
    result = run("check", LIBRARY)
    assert (result.code, "Slack" in result.out, "WARN" in result.out) == (0, False, False)
    assert ' kB"' in file.read_text()


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (("accept", LIBRARY), 2),
        (("accept", LIBRARY, "--reason", " "), 2),
        ((*ACCEPT, "missing.so"), 2),
        ((*ACCEPT, "--dry-run"), 0),
        (("init", LIBRARY), 2),
        (("init", LIBRARY, "--force", "--dry-run"), 0),
    ],
)
def test_refusals_and_dry_runs_write_nothing(run, file, args, code):
    file.write_text(HEAD + "max.file_size = 100\n")
    result = run("budget", *args)
    assert (result.code, file.read_text()) == (code, HEAD + "max.file_size = 100\n")
    assert ("-max.file_size = 100" in result.out) == (code == 0)


def test_accept_names_what_it_cannot_accept(run, file):
    file.write_text(HEAD + 'max.file_size = 100\nfiles.deny = ["*"]\n')
    result = run("budget", *ACCEPT)
    assert result.code == 1
    assert "Cannot accept b  files.deny" in result.out
    assert "1 limit raised" in result.out


@pytest.mark.parametrize(("year", "since"), [(2025, "March\n"), (2024, "March 2024\n")])
def test_check_shows_the_drift(run, file, year, since):
    steps = [
        (f"{year}-03-01", 100_000, 110_000),
        ("2025-04-01", 110_000, 120_000),
        ("2025-05-01", 120_000, 141_000),
    ]
    file.write_text(HEAD + "max.file_size = 141_000\n" + "".join(RECORD.format(*s) for s in steps))
    assert f"raised 3 times, +41% since {since}" in run("check", LIBRARY).out
    (finding,) = run("check", LIBRARY, "--format", "json").json["findings"]
    assert [(r["date"], r["old"], r["new"]) for r in finding["raises"]] == steps


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RECORD.format("'March'", 1, 2), "is not a date"),
        (RECORD.format("2025-01-01", 2, 1), "is not above"),
        (RECORD.format("2025-01-01", 1, 2).replace("file_", "text_"), "is not a max limit"),
        ("[[budget.raises]]", "has no rule"),
        ("[advice]\nignore = ['paddng']", "the nearest is 'padding'"),
    ],
)
def test_bad_records_and_advice_ids_are_refused(run, file, text, complaint):
    file.write_text(HEAD + "max.file_size = 1\n" + text)
    result = run("check", LIBRARY)
    assert result.code == 2
    assert complaint in result.err


def test_init_passes_on_the_next_release(run, tmp_path):
    def release(name, *paths):
        return make_wheel(tmp_path / name, dict.fromkeys(paths, LIBRARY.read_bytes()))

    old = release(
        "p-1.0-cp311-cp311-manylinux2014_x86_64.whl",
        "p/m.cpython-311-x86_64-linux-gnu.so",
        "p.libs/libz-0123abcd.so.1.2",
    )
    new = release(
        "p-2.0-cp312-abi3-manylinux_2_28_x86_64.whl", "p/m.abi3.so", "p.libs/libz-4567cdef.so.2"
    )
    assert run("budget", "init", old).code == 0
    result = run("check", new, "--format", "json")
    assert result.code == 0
    assert len({finding["budget"] for finding in result.json["findings"]}) == 4


def test_init_adds_to_a_pyproject_and_force_replaces_only_its_budgets(run, tmp_path):
    project = tmp_path / "pyproject.toml"
    before = "# mine\n[project]\nname = 'p'\n[tool.sizeguard.advice]\nignore = ['padding']\n"
    project.write_text(before)
    assert run("budget", "init", LIBRARY).code == 0
    first = project.read_text()
    assert first.startswith(before)
    assert run("budget", "init", LIBRARY).code == 2
    assert run("budget", "init", LIBRARY, "--force").code == 0
    assert project.read_text() == first
    assert run("check", LIBRARY).code == 0


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("a*[b]?.so", "axxbx.so"),
        ("a\\\n.so", "b.so"),
        ("lib.abi3.so", "libarrow.so"),
        ("m.cp312-win32.pyd", "mx.cp312-win32.pyd"),
    ],
)
def test_a_glob_matches_its_name_and_not_another(name, other):
    matches = path_matcher([library_glob(name, [other])])
    assert matches(name)
    assert not matches(other)


def test_accept_keeps_a_table_between_two_budgets_in_its_place(run, file):
    between = "\n# mine\n[buckets]\nx = ['y']\n\n[[budget]]\nname = 'c'\nmax.file_count = 9\n"
    file.write_text(HEAD + "max.file_size = 100  # why\n" + between)
    assert run("budget", "accept", LIBRARY, "--reason", "r", "--margin", "0%").code == 0
    (record,) = load_budgets(file).budgets[0].rules[0].raises
    added = RECORD.format(record.date, 100, f"{SIZE:_}")
    assert file.read_text() == f"{HEAD}max.file_size = {SIZE:_}  # why\n\n{added}{between}"


def test_an_edit_that_would_change_another_value_is_refused(file, monkeypatch):
    editor = Editor(BudgetText(file, f"{HEAD}max.file_size = 100\n".encode()))
    monkeypatch.setattr("tomlkit.value", lambda source: 7)
    editor.set(("budget", 0, "max", "file_size"), "50")
    with pytest.raises(BudgetError, match="would change other values"):
        editor.finish()


def test_only_the_commands_that_edit_import_tomlkit(file):
    file.write_text(HEAD + "max.file_size = 9_000_000\n")

    def imports(*command):
        args = ["-X", "importtime", "-m", "sizeguard", *command, LIBRARY, "--budgets", file]
        return subprocess.run([sys.executable, *args], capture_output=True, check=True).stderr

    assert b"tomlkit" not in imports("check")
    assert b"tomlkit" in imports("budget", "tighten")


def test_tighten_replaces_a_limit_that_spans_lines(run, file):
    file.write_text(HEAD + "max.file_size = '''\n9 MB'''  # why")
    assert run("budget", "tighten", LIBRARY, "--margin", "0%").code == 0
    assert file.read_text() == HEAD + f"max.file_size = {SIZE:_}  # why"


@pytest.mark.parametrize(("name", "moves"), [("libsample.so", 2), ("libsample-stripped.so", 1)])
def test_tighten_leaves_bucket_bytes_that_count_only_exports(file, name, moves):
    limits = "max.buckets.parse.exports = 900\nmax.buckets.parse.bytes = 90_000\n"
    text = BudgetText(file, f"{HEAD}binary = '*'\n{limits}".encode())
    _, lowered = tighten(text, judged(measure(FIXTURE_BIN / name), text.budgets), Fraction(0))
    assert [new.unit for new in lowered] == ["count", "bytes"][:moves]


def test_accept_parses_the_file_a_few_times_however_many_limits_it_raises(file, monkeypatch):
    budgets = "".join(f"[[budget]]\nname = 'b{n}'\nmax.file_size = 1\n" for n in range(500))
    text = BudgetText(file, budgets.encode())
    result = judged(snapshot(wheel()), text.budgets)
    parsed = []

    def counting(parse):
        return lambda source, **how: (
            parsed.append(source.count("file_size")) or parse(source, **how)
        )

    monkeypatch.setattr(tomllib, "loads", counting(tomllib.loads))
    monkeypatch.setattr(tomlkit, "parse", counting(tomlkit.parse))
    _, raised, _ = accept(text, result, Fraction(0), "r", datetime.date(2025, 3, 14))
    assert len(raised) == 500
    assert 500 <= sum(parsed) <= 20 * 500  # limits read, over all parses
