import re
from pathlib import Path

import pytest
from support.paths import ROOT

from sizeguard.budgets.discovery import find_budgets, load_budgets
from sizeguard.budgets.metric_rules import metric_names
from sizeguard.budgets.parsing import BUDGET_KEYS
from sizeguard.errors import BudgetError
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

BUDGET = '[[budget]]\nname = "b"\nmax.file_size = 1\n'
PYPROJECT = '[project]\nname = "p"\n\n[[tool.sizeguard.budget]]\nname = "p"\nmax.file_size = 2\n'
DOCS = (ROOT / "docs" / "budgets.md").read_text(encoding="utf-8")


def test_budgets_toml_in_a_parent_comes_before_pyproject(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    assert find_budgets() is None
    Path("pyproject.toml").write_text(PYPROJECT)
    (budget,) = load_budgets().budgets
    assert (budget.name, budget.line, budget.rules[0].line) == ("p", 4, 6)
    (tmp_path / "budgets.toml").write_text(BUDGET)
    assert load_budgets().path == "../budgets.toml"


@pytest.mark.parametrize("text", ['[project]\ndependencies = ["sizeguard"]', "[sizeguard"])
def test_a_pyproject_without_our_table_is_passed_over(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(text)
    with pytest.raises(BudgetError, match="no budget file"):
        load_budgets()


def test_a_broken_pyproject_with_our_table_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(PYPROJECT + "oops\n")
    with pytest.raises(BudgetError, match=r"pyproject\.toml:7: not valid TOML"):
        load_budgets()


def test_lines_are_found_in_any_layout(load):
    first, second = load(
        '''# [[budget]] in a comment
[[budget]]
name = """
[[budget]] # in a string"""
files.deny = [  # "
  "a]", 'b#',
]
[budget.max]
"file_size" = { reference = 1, margin = 1 }

[[ budget ]]
name = 'two'
binary = "*"
[budget.max.classes]
code = 1
data.reference = 1
data.margin = 1
'''
    ).budgets
    assert (first.line, [rule.line for rule in first.rules]) == (2, [5, 9])
    assert (second.line, [rule.line for rule in second.rules]) == (11, [15, 16])
    inline = load('budget = [\n{name="a", stripped=true},\n{name="b", max={file_size=1}},\n]')
    assert [budget.rules[0].line for budget in inline.budgets] == [2, 3]


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ('max.text_size = { reference = 1_773_952, margin = "5%" }', 1_862_649),
        ('max.text_size = { reference = "1 MiB", margin = "16 KiB" }', 1_064_960),
        ('max.exports = { reference = 100, margin = "15%" }', 115),
        ('max.measurements.parse_ms = { reference = 1.1, margin = "10%" }', 1.21),
    ],
)
def test_a_margin_is_added_exactly(one_budget, line, limit):
    assert one_budget('binary = "*"', line).budgets[0].rules[0].limit == limit


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ('artefact = "*"', "artifact"),
        ("max.filesize = 1", "max.file_size"),
        ("max_file_size = 1", "max.file_size"),
        ("text_size = 1", "max.text_size"),
        ("max.classes.unwnd = 1", "max.classes.unwind"),
        ("max.buckets.prase.exports = 1", "max.buckets.parse.exports"),
        ("max.buckets.parse = 1", "max.buckets.parse.bytes"),
        ('exports.denied = ["x"]', "exports.deny"),
        ("max.file_size = { refrence = 1, margin = 1 }", "max.file_size.reference"),
    ],
)
def test_an_unknown_key_names_the_file_the_budget_and_the_nearest_key(one_budget, line, nearest):
    with pytest.raises(BudgetError) as caught:
        one_budget(line)
    assert caught.value.message.startswith("budgets.toml:3: budget 'b': unknown key")
    assert caught.value.message.endswith(f"'{nearest}'")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "has no rules"),
        ("stripped = false", "has no rules"),
        ('stripped = "yes"', "not a boolean"),
        ("max = 5", "names no metric"),
        ("max.file_size = -1", "negative"),
        ("max.file_size = 2024-01-01 10:00:00", "not a size"),
        ("max.file_size = { reference = 1 }", "has no margin"),
        ("max.file_size = { reference = 1, margin = 0.05 }", "not a whole number"),
        ("max.file_size = 1\nwarn_at = 0.95", "not a percentage"),
        ('max.file_size = 1\nwarn_at = "120%"', "out of range"),
        ("max.text_size = 1", 'add binary = "*"'),
        ('binary = "*"\nmax.file_count = 1', "about a whole artifact"),
        ('binary = "*"\nfiles.deny = ["x"]', "about a whole artifact"),
        ('arch = "aarch46"', "aarch64"),
        ('arch = "universal2"', "each slice"),
        ('format = "linux"', "elf, macho, pe"),
        ("binary = []", "is empty"),
        ("exports.deny = [1]", "not a string"),
        ('dependencies = ["x"]', "dependencies.allow"),
        ("max.file_size = 1 MiB", 'in quotes: "1 MiB"'),
        ("max.file_size = 1,258,291", 'in quotes: "1,258,291"'),
        (f"stripped = true\n{BUDGET}", "already used on line 1"),
        ("stripped = true\n[[budget]]\nstripped = true", "'name' is missing"),
        ("stripped = true\n[[budgets]]", "nearest valid key is 'budget'"),
        ("[buckets]\nother = ['x']", "reserved"),
        ("[buckets]\nx = ['crypt*']", "not a word"),
        ("[buckets]\nx = { regex = '(' }", "not a regular expression"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(one_budget, lines, cause):
    with pytest.raises(BudgetError) as caught:
        one_budget(lines)
    assert re.match(r"budgets\.toml:\d+: ", caught.value.message)
    assert cause in f"{caught.value.message} {caught.value.hint}"


def test_other_spellings_of_selectors_are_understood(one_budget):
    budgets = one_budget('arch = ["ARM64", "amd64"]', 'format = "Mach-O"', "stripped = true")
    selector = budgets.budgets[0].selector
    assert (selector.arch, selector.format) == (("aarch64", "x86_64"), ("macho",))


def test_buckets_add_to_the_defaults_or_replace_them(load):
    budgets = load("[buckets]\nsize = ['length']\ngen = { regex = '^gen::' }")
    assert budgets.buckets == {**DEFAULT_BUCKETS, "size": ("length",), "gen": re.compile("^gen::")}


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("max.exports = 1", False),
        ("max.classes.code = 1", False),
        ("dependencies.allow = []", False),
        ("max.buckets.other.bytes = 1", True),
        ("exports.allow = []", True),
        ("symbols.deny = ['x']", True),
    ],
)
def test_symbols_are_needed_only_for_buckets_and_symbol_lists(one_budget, line, needed):
    assert one_budget('binary = "*"', line).needs_symbols is needed


def test_the_docs_name_every_key_and_metric():
    names = [name.removeprefix("classes.") for name in metric_names([]) if "buckets" not in name]
    metrics = (ROOT / "docs" / "metrics.md").read_text(encoding="utf-8")
    assert [name for name in BUDGET_KEYS if f"`{name}`" not in DOCS] == []
    assert [name for name in names if f"`{name}`" not in metrics] == []


def test_the_examples_in_the_docs_load(load):
    examples = re.findall(r"```toml\n(.*?)```", DOCS, re.DOTALL)
    first, growth, accepted, requires, buckets = examples
    assert len(load(requires).budgets[0].rules) == 3
    files = [load(text) for text in (first, growth + accepted, buckets)]
    assert ["crypto" in file.buckets for file in files] == [True, False, True]
