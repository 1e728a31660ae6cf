"""Installed folders in diffs, checks, comments and treemaps."""

import builtins
import json
import shutil
from pathlib import Path

import pytest
from support.in_process import run
from support.installed import install, put, zipped
from support.paths import FIXTURE_BIN, ROOT
from support.repositories import project

from sizeguard import diff, measure
from sizeguard.inputs import discovery
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree

CHAIN = "+2.00 MiB: scipy is new, required by scikit-learn, required by you"
SMALL, LARGE = ((FIXTURE_BIN / name).read_bytes() for name in ("libdep.so", "libsample.so"))
STORED = ROOT / "tests/data/schema-1-installed"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path / "work"))
    for side in ("old", "new"):
        install(side, "core", {"core/lib.so": SMALL, "core/x.py": b"x"}, requested=True)
    install("new", "scikit-learn", {"sklearn/a.py": b"x" * 999}, requires=["scipy"], requested=True)
    install("new", "scipy", {"scipy/data.bin": b"x" * (2 << 20)})
    put("new", {"scipy/__pycache__/a.pyc": b"x" * 70, "stray.txt": b"x" * 30})


def check(rule, *args):
    Path("budgets.toml").write_text(f'[[budget]]\nname = "env"\n{rule}\n')
    return run("check", *args, "-j1")


def first_line(done):
    return done.out.partition("\n")[0]


@pytest.mark.parametrize("is_zip", [False, True])
def test_every_view_leads_with_the_chain(is_zip):
    old, new = (zipped(s, f"{s}.zip", "python/") if is_zip else s for s in ("old", "new"))
    assert CHAIN in first_line(run("diff", old, new, "-j1"))
    assert "scipy is gone" in first_line(run("diff", new, old, "-j1"))
    done = check('max_growth.installed_size = "5%"', new, "--base", old)
    assert (done.code, CHAIN in first_line(done)) == (1, True)
    for limit in ("5%", "9 MiB"):
        saving = ("--format=json", "-o", "r.json")
        check(f'max_growth.installed_size = "{limit}"', new, "--base", old, *saving)
        comment = run("comment", "r.json", "--dry-run").out.replace("`", "")
        assert CHAIN in comment
        assert "version 1.0), required by scikit-learn, required by you" in comment


def test_a_store_pairs_folders_of_other_names():
    assert run("history", "record", "old", "--store", "../store", "-j1").code == 0
    done = check('max_growth.installed_size = "5%"', "new", "--store", "../store")
    assert (done.code, CHAIN in first_line(done)) == (1, True)


def test_a_new_version_opens_into_its_binaries():
    install("next", "core", {"core/lib.so": LARGE, "core/x.py": b"x"}, "2.0", requested=True)
    said = first_line(run("diff", "old", "next", "-j1"))
    assert "core went from 1.0 to 2.0, mostly " in said
    assert "lib.so" in said
    assert "core/lib.so" in check('max_growth.file_size = "1%"', "next", "--base", "old").out


def test_rows_add_up_when_a_file_changes_hands():
    shutil.rmtree("new/core-1.0.dist-info")
    install("new", "fork", {"core/lib.so": SMALL})
    old, new = measure("old"), measure("new")
    (artifact,) = diff(old, new).artifacts
    rows = {row.name: row.installed.delta for row in artifact.contents}
    assert sum(rows.values()) == artifact.metrics["installed_size"].delta
    assert (rows["core"], rows["[bytecode]"]) == (-old.artifacts[0].metrics.file_size, 70)
    tiles = {t.name.removesuffix(" 1.0"): t.grown - t.shrunk for t in diff_tree(old, new).children}
    assert tiles == rows
    assert report_tree(new).grown == new.artifacts[0].metrics.installed_size
    assert "fork 1.0" in [tile.name for tile in report_tree(new).children]


@pytest.mark.parametrize("selector", ['binary = "*.so"', 'artifact = "*.so"\noptional = true'])
def test_budgets_on_binaries_hold(selector):
    assert check(f"{selector}\nmax.file_size = {len(SMALL)}", "new").code == 0
    assert check(f"{selector}\nmax.file_size = {len(SMALL) - 1}", "new").code == 1
    put("new", {"core/lib.so": LARGE})
    assert check(f'{selector}\nmax_growth.file_size = "1%"', "new", "--base", "old").code == 1
    put("new", {"core/cut.so": LARGE[:700]})
    done = check(f'{selector}\nmax.file_size = "1 MB"', "new")
    assert (done.code, "core/cut.so" in done.err) == (2, True)


def test_a_launcher_for_windows_does_not_change_the_platform():
    put("new", {"t64.dll": (FIXTURE_BIN / "sample.dll").read_bytes(), "big.so": LARGE})
    assert check('platform = "linux-x86_64"\nmax.file_size = "1 MB"', "new").code == 1
    assert check('platform = "windows-x86_64"\nmax.file_size = "1 MB"', "new").code == 2


def test_a_baseline_that_was_measured_file_by_file_never_passes_unseen(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(discovery, "is_installed", lambda _: False)
        run("report", "old", "--format=json", "-o", "old.json", "-j1")
        run("history", "record", "old", "--store", "../store", "-j1")
    assert json.loads(Path("old.json").read_text())["artifacts"][0]["kind"] == "binary"
    rule = "max_growth.installed_size = 0"
    assert check(rule, "old", "--base", "old.json").code == 0
    assert check(rule, "new", "--base", "old.json").code == 1
    assert first_line(run("diff", "old.json", "old", "-j1")).startswith("No change")
    for text in (rule, 'binary = "*.so"\nmax_growth.file_size = 0'):
        done = check(text, "new", "--store", "../store")
        assert (done.code, "run history record" in done.err) == (2, True)


def test_limits_on_sizes_open_no_file_until_one_is_broken(monkeypatch):
    opened = []

    def spy(real):
        return lambda path, *a, **k: opened.append(str(path)) or real(path, *a, **k)

    monkeypatch.setattr(builtins, "open", spy(builtins.open))
    monkeypatch.setattr(Path, "open", spy(Path.open))
    size = measure("new").artifacts[0].metrics.installed_size
    assert any(path.startswith("new/") for path in opened)
    opened.clear()
    assert check(f"max.installed_size = {size}\nmax.file_count = 99", "new").code == 0
    assert not any(path.startswith("new/") for path in opened)
    done = check(f"max.installed_size = {size - 1}", "new")
    assert (done.code, "its largest part is scipy" in done.out) == (1, True)


def test_links_that_lead_out_are_not_left_out_in_silence():
    Path("old/scipy").symlink_to("../new/scipy")
    done = check('max.installed_size = "1 MB"', "old")
    assert (done.code, "scipy leads out of the folder" in done.err) == (0, True)


def test_the_next_step_of_a_whole_folder_settles_the_check():
    put("tree", {"a.dat": b"x" * 5000, "lib.so": SMALL})
    done = check("max.file_size = 5000", "tree", "--whole")
    assert (done.code, "budget accept tree --whole" in done.out) == (1, True)
    assert run("budget", "accept", "tree", "--whole", "--reason", "data", "-j1").code == 0
    assert run("check", "tree", "--whole", "-j1").code == 0


def test_what_was_stored_with_distributions_opens():
    assert CHAIN in first_line(run("diff", "old", STORED / "snapshot.json", "-j1"))
    assert CHAIN in run("comment", STORED / "result.json", "--dry-run").out.replace("`", "")


def test_a_snapshot_whose_distribution_owns_no_such_file_is_refused():
    snapshot = json.loads((STORED / "snapshot.json").read_text())
    snapshot["artifacts"][0]["distributions"][0]["files"].append(99)
    Path("bad.json").write_text(json.dumps(snapshot))
    done = run("report", "bad.json")
    assert (done.code, "bad.json is damaged" in done.err) == (2, True)


def test_bytecode_leads_only_if_no_package_brought_it():
    put("new", {"scipy/__pycache__/b.pyc": b"x" * (3 << 20)})
    assert CHAIN in first_line(run("diff", "old", "new", "-j1"))
    shutil.copytree("old", "compiled")
    put("compiled", {"core/__pycache__/x.pyc": b"x" * 500})
    assert "bytecode" in first_line(run("diff", "old", "compiled", "-j1"))


def test_the_first_budget_limits_the_whole_and_not_other_people_s_binaries():
    assert run("budget", "init", "old", "-j1").code == 0
    assert "lib.so" not in Path("budgets.toml").read_text()
    assert run("check", "old", "-j1").code == 0
    shutil.move("old", "base")
    shutil.move("new", "old")
    done = run("check", "old", "--base", "base", "-j1")
    assert (done.code, "2 of 2" in done.out, CHAIN in done.out) == (1, True, True)
