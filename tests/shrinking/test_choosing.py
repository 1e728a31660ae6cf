"""`--drop` and `--keep`."""

import re

import pytest
from support.paths import FIXTURE_BIN
from support.shrunk import INFO, NAME, assert_valid_wheel, contents, recorded
from support.wheels import make_wheel

MEMBERS = {
    "p/__init__.py": b"",
    "p/notes.txt": b"notes",
    "p/libsample.so": (FIXTURE_BIN / "libsample.so").read_bytes(),
    "p/tests/": b"",
    "p/tests/test_a.py": b"assert 1" * 99,
    "p/tests/util.py": b"pass",
    "p.libs/libdep.so": (FIXTURE_BIN / "libdep.so").read_bytes(),
    f"{INFO}/entry_points.txt": b"[console_scripts]",
}


@pytest.fixture
def run(tmp_path, sizeguard):
    def run(*options, members=MEMBERS):
        make_wheel(tmp_path / NAME, recorded(members))
        return sizeguard("shrink", NAME, "-o", "out", *options, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ((), []),
        (("--drop", "test-files"), ["p/tests/", "p/tests/test_a.py", "p/tests/util.py"]),
        (("--drop", "tests", "--keep", "util.py"), ["p/tests/test_a.py"]),
        (("--drop", "test-files", "--keep", "util.py"), ["p/tests/test_a.py"]),
        (("--drop", "*.txt"), ["p/notes.txt"]),
        (("--drop", "*.dist-info/*"), [f"{INFO}/entry_points.txt"]),
        (("--drop", "*.so"), ["p.libs/libdep.so", "p/libsample.so"]),
    ],
)
def test_only_what_is_named_goes(run, tmp_path, options, gone):
    assert run(*options).code == 0
    assert sorted(recorded(MEMBERS).keys() - contents(tmp_path / "out" / NAME).keys()) == gone
    assert_valid_wheel(tmp_path / "out" / NAME)


def test_what_a_rule_would_gain_is_what_it_then_gains(run):
    members = {name: content for name, content in MEMBERS.items() if name != "p/tests/"}
    screen = run(members=members).out
    steps = r"(?s)whl went from .*\n +Stripping 2 binaries +[\d,]+ .*\n +Recompressing +\d.*"
    assert re.search(steps + r"--drop test-files would gain .* more, in 2 files", screen)
    (before,) = run("--format=json", members=members).json["artifacts"]
    (after,) = run("--format=json", "--drop=test-files", members=members).json["artifacts"]
    (offer,) = (item for item in before["droppable"] if item["rule"] == "test-files")
    # Their rows in RECORD go too.
    assert 0 < before["new_size"] - after["new_size"] - offer["size"] < 150
    assert after["dropped"] == ["p/tests/test_a.py", "p/tests/util.py"]
    assert "test-files" not in str(after["droppable"])


def test_a_rule_passes_over_the_paths_that_the_budget_file_hides(run, tmp_path):
    (tmp_path / "budgets.toml").write_text('[advice.ignore_paths]\ntest-files = ["util.py"]\n')
    (item,) = run("--drop=test-files", "--format=json").json["artifacts"]
    assert item["dropped"] == ["p/tests/test_a.py"]


@pytest.mark.parametrize(
    ("library", "pattern"),
    [("p.libs/libdep.so", "p.libs"), ("p/tests/libdep.so", "test-files"), ("p/other.bin", "*.bin")],
    ids=["glob", "rule", "by its soname"],
)
def test_a_library_that_is_needed_does_not_go(run, tmp_path, library, pattern):
    members = dict(MEMBERS)
    members[library] = members.pop("p.libs/libdep.so")
    result = run("--drop", pattern, members=members)
    assert (result.code, list(tmp_path.glob("out/*"))) == (2, [])
    assert f"{NAME} would break: p/libsample.so needs {library}" in result.err
    assert f"--drop {pattern}" not in run(members=members).out


def test_a_copy_can_go_if_the_library_beside_its_user_stays(run):
    members = MEMBERS | {"p/libdep.so": MEMBERS["p.libs/libdep.so"]}
    assert run("--drop", "p.libs", members=members).code == 0


def test_a_mistyped_choice_is_told(run):
    assert "warning: --drop test_files matches no file" in run("--drop", "test_files").err
    assert "cannot take the rule unstripped" in run("--drop", "unstripped").err
    assert "has {a,b}" in run("--drop", "*.{c,h}").err
