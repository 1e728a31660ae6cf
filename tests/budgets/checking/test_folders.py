"""An unpacked tree, whose data lies beside its libraries."""

import shutil
from pathlib import Path

import pytest
from support.in_process import run
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.repositories import project

DATA = 3_000_000


@pytest.fixture(autouse=True)
def trees(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path / "work"))
    for side in ("old", "new"):
        Path(side, "pkg").mkdir(parents=True)
        shutil.copy(FIXTURE_BIN / "libdep.so", Path(side, "pkg"))
        Path(side, "pkg", "__init__.py").write_text("x = 1\n")
    Path("new/dep").mkdir()
    Path("new/dep/locale.dat").write_bytes(b"x" * DATA)


def check(rule, *args):
    Path("budgets.toml").write_text(f'[[budget]]\nname = "layer"\n{rule}\n')
    return run("check", *args, "-j1")


def test_a_diff_tells_the_change_of_the_other_files():
    first_line = run("diff", "old", "new", "-j1").out.partition("\n")[0]
    assert "2.86 MiB" in first_line
    assert "dep/locale.dat" in run("diff", "old", "new", "-j1").out
    assert "2.86 MiB" in run("diff", "old", "new", "--format=html", "-j1").out
    assert run("diff", "new", "new", "-j1").out.startswith("No change")


@pytest.mark.parametrize(
    "rule",
    ['max.installed_size = "1 MB"', "max.file_count = 2", 'max_growth.installed_size = "5%"'],
)
def test_a_limit_on_all_files_counts_them_all(rule):
    assert check(rule, "old", "--base", "old").code == 0
    done = check(rule, "new", "--base", "old")
    assert (done.code, "dep/" in done.out) == (1, True)
    check(rule, "new", "--base", "old", "--format=json", "-o", "result.json")
    assert "dep/" in run("comment", "result.json", "--dry-run").out


def test_a_store_cannot_tell_their_growth():
    run("history", "record", "old", "--store", "../store", "-j1")
    done = check('max_growth.installed_size = "5%"', "new", "--store", "../store")
    assert (done.code, "check a zip or tar" in done.err) == (2, True)


def test_what_lies_beside_wheels_is_not_theirs():
    shutil.copy(DEMO_WHEEL, "new/dep")
    assert check('max.installed_size = "1 MB"', "new/dep").code == 0
    assert check('artifact = "*.so"\nmax.installed_size = "1 MB"', "new").code == 0
