"""Growth that is meant: `budget accept` lets it through until the baseline has it."""

import random
from pathlib import Path

import pytest
from support.in_process import run
from support.paths import FIXTURE_BIN
from support.repositories import commit, git, project
from support.wheels import make_wheel

LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()
NOISE = random.Random(0).randbytes(1_000_000)
SMALL, MEANT, MORE = 20_000, 60_000, 100_000
HEAD = '[[budget]]\nname = "b"\n'


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := project(tmp_path / "work"))
    Path("budgets.toml").write_text(HEAD + 'max_growth.file_size = "5%"\n')
    return folder


def wheel(version, size, python="cp312", platform="manylinux_2_17_x86_64", library=LIBRARY):
    name = f"p-{version}-{python}-{python}-{platform}.whl"
    return make_wheel(Path(str(size), name), {"p/libx.so": library + NOISE[:size]})


def accept(*args):
    done = run("budget", "accept", *args, "--reason", "A new <codec>", "-j1")
    assert done.code == 0, done.out + done.err
    return done.out


def code(*args):
    return run("check", *args, "-j1").code


@pytest.mark.parametrize("selector", ["", 'binary = "*"\n'])
def test_it_allows_that_growth_and_no_more_and_says_why(selector):
    Path("budgets.toml").write_text(f'{HEAD}{selector}max_growth.file_size = "5%"\n')
    base, new = ("--base", wheel("1.0", SMALL)), wheel("1.1.dev0", MEANT)
    assert "sizeguard budget accept" in run("check", new, *base, "-j1").out
    assert "growth accepted for 1 target" in accept(new, *base)
    assert "A new <codec>" in run("check", new, *base, "-j1").out
    run("check", new, *base, "--format=json", "-o", "result.json", "-j1")
    assert "`A new <codec>`" in run("comment", "result.json", "--dry-run").out
    assert [code(wheel("1.1.dev0", n), *base) for n in (MEANT, MEANT + 2000, MORE)] == [0, 0, 1]
    written = Path("budgets.toml").read_text()
    assert "No limit raised" in accept(new, *base)
    assert Path("budgets.toml").read_text() == written


def test_one_record_serves_each_python_of_that_platform_only():
    wheel("1.0", SMALL, "cp313"), wheel("1.0", SMALL, platform="win_amd64")
    base = ("--base", wheel("1.0", SMALL).parent)
    accept(wheel("1.1", MEANT, platform="linux_x86_64"), wheel("1.1", MEANT - 9, "cp313"), *base)
    assert Path("budgets.toml").read_text().count("[[budget.accepted]]") == 1
    assert code(wheel("1.1", MEANT, "cp314"), *base) == 0
    assert code(wheel("1.1", MEANT, platform="win_amd64"), *base) == 1


def test_a_much_smaller_build_of_that_platform_gets_none_of_it():
    accept(wheel("1.1", 900_000), "--base", wheel("1.0", 800_000))
    assert code(wheel("1.1", MEANT), "--base", wheel("1.0", SMALL)) == 1


@pytest.mark.parametrize(
    ("baseline", "size", "status"),
    [
        (("1.0.1", SMALL + 500), MEANT + 500, 0),  # a release without it
        (("1.1", MEANT), MEANT, 0),
        (("1.1", MEANT), MORE, 1),  # the same growth once more
        (("1.0", MEANT), MORE, 1),  # also if the version stands still
        (("1.2", SMALL), MEANT, 1),  # it was taken out again, and comes back
    ],
)
def test_it_lapses_once_the_baseline_has_it(baseline, size, status):
    accept(wheel("1.1.dev0", MEANT), "--base", wheel("1.0", SMALL))
    assert code(wheel("1.3.dev0", size), "--base", wheel(*baseline)) == status


def test_in_a_store_it_lapses_with_the_commit_that_has_it(work):
    store = ("--store", "../store")

    def merge(size):
        commit(work, "Next")
        git(work, "push", "origin", "main")
        assert run("history", "record", wheel("0.1.dev1", size), *store, "-j1").code == 0

    merge(SMALL)
    accept(new := wheel("0.1.dev1", MEANT), *store)
    with_record = Path("budgets.toml").read_text()
    Path("budgets.toml").write_text(with_record.partition("[[budget.accepted]]")[0])
    merge(SMALL + 500)  # another change comes first
    Path("budgets.toml").write_text(with_record)
    assert code(new, *store) == 0
    merge(MEANT)
    merge(SMALL)
    assert code(new, *store) == 1
    accept(new, *store)  # on the same day and with the same figures
    assert code(new, *store) == 0
    merge(MEANT)
    merge(SMALL)
    assert code(new, *store) == 1


def test_in_a_store_a_new_version_number_does_not_end_it(work):
    store = ("--store", "../store")
    run("history", "record", wheel("1.0", SMALL), *store, "-j1")
    before = Path("budgets.toml").read_text()
    accept(wheel("1.0", MEANT), *store)
    Path("main.toml").write_text(before)
    commit(work, "Raise the version while the change is in review")
    git(work, "push", "origin", "main")
    run("history", "record", wheel("1.1", SMALL), *store, "--budgets", "main.toml", "-j1")
    assert [code(wheel("1.1", size), *store) for size in (MEANT, MORE)] == [0, 1]


def test_new_names_are_accepted_by_name():
    rules = 'binary = "*"\nexports.allow_new = false\ndependencies.allow_new = false\n'
    Path("budgets.toml").write_text(HEAD + rules)
    base = ("--base", wheel("1.0", 0))
    new = wheel("1.1", 1, library=(FIXTURE_BIN / "libsample.so").read_bytes())
    assert code(new, *base) == 1
    accept(new, *base)
    assert code(new, *base) == 0
    text = Path("budgets.toml").read_text()
    Path("budgets.toml").write_text(text.replace('"libdep.so"', '"libother.so"'))
    assert code(new, *base) == 1


def test_a_limit_from_outside_is_not_loosened():
    Path("budgets.toml").write_text(HEAD + "keep = true\nmax_growth.file_size = 0\n")
    new, old = wheel("1.1", MEANT), wheel("1.0", SMALL)
    done = run("budget", "accept", new, "--base", old, "--reason", "Why not", "-j1")
    assert (done.code, "keep = true" in done.out) == (1, True)


def test_a_measurement_keeps_its_unit():
    limits = 'max.measurements.t = "10 ms"\nmax_growth.measurements.t = "1 ms"\n'
    Path("budgets.toml").write_text(HEAD + limits)
    Path("old.json").write_text('[{"name": "t", "unit": "ms", "value": 8}]')
    Path("new.json").write_text('[{"name": "t", "unit": "s", "value": 0.02}]')
    built = wheel("1.0", 0)
    run("report", built, "--measurements", "old.json", "--format=json", "-o", "base.json", "-j1")
    arguments = (built, "--measurements", "new.json", "--base", "base.json")
    accept(*arguments)
    assert 'max.measurements.t = "21 ms"' in Path("budgets.toml").read_text()
    assert code(*arguments) == 0
