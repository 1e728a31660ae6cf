"""A failing check ends with the next step, and the commands that it prints work."""

import json
import random
import re
import shlex

import pytest
from support.command import run
from support.paths import FIXTURE_BIN as BIN
from support.wheels import make_wheel

NAME = "p-1-cp311-cp311-linux_x86_64.whl"
STRIPPED, WITH_DWARF = ((BIN / f"libsample-{n}.so").read_bytes() for n in ("stripped", "dwarf"))
NOISE = random.Random(1).randbytes(30_000)
PLAIN = {"p/x.so": STRIPPED, "p/__init__.py": b""}
TESTS = {"p/tests/a.bin": NOISE, "p/tests/test_a.py": b"1"}
GROWTH, BASE = 'max_growth.file_size = "1 KiB"', ("--base", "old")


class Project:
    def __init__(self, folder, rules, new, old=PLAIN):
        self.folder = folder
        for place, members in (("old", old), ("dist", new)):
            listed = [*members, "p-1.dist-info/WHEEL", "p-1.dist-info/RECORD"]
            record = "".join(f"{name},,\n" for name in listed).encode()
            metadata = dict(zip(listed[-2:], (b"Wheel-Version: 1.0\n", record), strict=True))
            make_wheel(folder / place / NAME, members | metadata)
        (folder / "budgets.toml").write_text(f'[[budget]]\nname = "b"\n{rules}\n')

    def run(self, *arguments):
        return run(*arguments, cwd=self.folder)

    def step(self, *arguments):
        done = self.run("check", *(arguments or ("dist", *BASE)))
        assert done.code == 1, done.out + done.err
        return done.out.partition("\nNext step\n")[2]

    def follow(self, step, verb):
        (line,) = re.findall(rf"(?m)^  sizeguard ({verb} .*)", step)
        done = self.run(*shlex.split(line))
        assert done.code == 0, done.out + done.err


@pytest.mark.parametrize(
    ("rules", "new", "cure"),
    [
        (GROWTH, PLAIN | {"p/x.so": WITH_DWARF}, "Strip the symbols"),
        (GROWTH, PLAIN | TESTS, "Leave out the tests"),
        ("max.file_count = 4", PLAIN | TESTS, "takes 2 files off"),
        ('binary = "*"\nmax.classes.debug = 0', PLAIN | {"p/x.so": WITH_DWARF}, "Strip the"),
        ("stripped = true", PLAIN | {"p/x.so": WITH_DWARF}, "which settles stripped"),
        ('files.deny = ["tests/"]', PLAIN | TESTS, "Leave out the tests, which settles"),
    ],
)
def test_the_cure_of_the_cause_is_offered_and_makes_the_check_pass(tmp_path, rules, new, cure):
    project = Project(tmp_path, rules, new)
    step = project.step()
    assert cure in step
    assert ("enough" in step) == ("budget accept" in step) == ("max" in rules)
    project.follow(step, "shrink")
    assert project.run("check", "shrunk", *BASE).code == 0


def test_a_cure_that_falls_short_says_by_how_much(tmp_path):
    step = Project(tmp_path, GROWTH, PLAIN | TESTS | {"p/data": NOISE[:9000]}).step()
    assert re.search(r"about 29\.\d KiB off .*, and leaves it about 7\.\d\d KiB over", step), step


@pytest.mark.parametrize(
    ("rules", "new", "old"),
    [
        (GROWTH, PLAIN | TESTS | {"p/data": NOISE[:9000]}, PLAIN | TESTS),
        (f'{GROWTH}\n[advice]\nignore = ["test-files"]', PLAIN | TESTS, PLAIN),
        (f'{GROWTH}\n[advice.ignore_paths]\ntest-files = ["p/tests/"]', PLAIN | TESTS, PLAIN),
        ('binary = "*"\nmax.text_size = 10', TESTS | {"p/x.so": WITH_DWARF}, PLAIN),
        ("max.file_size = 10", PLAIN | {"p/tests/a.bin": NOISE[:900], "p/d": NOISE}, PLAIN),
    ],
    ids=["not the cause", "ignored", "ignored path", "another figure", "too little"],
)
def test_advice_that_does_not_bear_on_the_failure_is_not_offered(tmp_path, rules, new, old):
    step = Project(tmp_path, rules, new, old).step()
    assert step.splitlines() == [
        "If this size is meant, run this and commit the budget file:",
        "  sizeguard budget accept dist --base old --reason WHY",
    ]


def test_without_a_baseline_what_gains_enough_is_offered(tmp_path):
    project = Project(tmp_path, 'max.file_size = "20 KiB"\nkeep = true', PLAIN | TESTS)
    step = project.step("dist")
    assert "which is enough" in step
    assert "budget accept" not in step


def test_a_download_that_is_just_over_is_told_to_be_compressed_better(tmp_path):
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randrange(2, 9))) for _ in range(3000)]
    pages = {"p/words.txt": " ".join(chance.choices(words, k=80_000)).encode()}
    project = Project(tmp_path, "", PLAIN | pages)
    size = (tmp_path / "dist" / NAME).stat().st_size
    project = Project(tmp_path, f"max.file_size = {size - 500}", PLAIN | pages)
    step = project.step("dist")
    assert re.match("Compress it better.*which is enough", step), step
    project.follow(step, "shrink")
    assert project.run("check", "shrunk").code == 0


def test_the_accept_line_works_for_this_very_run(tmp_path):
    rules = f'{GROWTH}\nmax.installed_size = 9\nlabels = {{ job = "a *" }}'
    project = Project(tmp_path, rules, PLAIN | {"p/data": NOISE})
    (tmp_path / "dist").rename(tmp_path / "-it's $(here)")
    (tmp_path / "budgets.toml").rename(tmp_path / "my budgets.toml")
    arguments = (tmp_path / "-it's $(here)", *BASE, "--label", "job=a b", "--only", "b*")
    arguments += ("--budgets", tmp_path / "my budgets.toml")
    step = project.step(*arguments)
    assert project.run("check", *arguments, "--format", "json", "-o", "r.json").code == 1
    comment = project.run("comment", "r.json", "--dry-run").out
    assert comment.splitlines()[-1] == f"- `{step.splitlines()[-1].strip()}`"
    assert str(tmp_path) not in comment + (tmp_path / "r.json").read_text()
    project.follow(step, "budget")
    assert project.run("check", *arguments).code == 0


def test_a_path_outside_the_working_directory_is_whole_only_on_the_screen(tmp_path):
    Project(tmp_path, GROWTH, PLAIN | {"p/data": NOISE})
    (inner := tmp_path / "inner").mkdir()
    arguments = ("check", tmp_path / "dist", "--base", "../old")
    assert f"accept {shlex.quote(str(tmp_path / 'dist'))} " in run(*arguments, cwd=inner).out
    saved = run(*arguments, "--format", "markdown", cwd=inner).out
    assert str(tmp_path) not in saved
    assert "with the check's own paths" in saved


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ('files.deny = ["*.py"]', "or change the list at budgets.toml:3."),
        ('files.allow = ["*.py"]', "or add it to the list at budgets.toml:3."),
        ("max.file_size = 10\nkeep = true", "says keep = true, so the build has to come under"),
    ],
)
def test_what_accept_cannot_settle_gets_its_own_step(tmp_path, rules, words):
    project = Project(tmp_path, rules, PLAIN)
    step = project.step()
    assert words in step
    assert "budget accept" not in step
    assert project.run("budget", "accept", "dist", "--reason", "x").code == 1


def test_a_passing_check_has_no_next_step(tmp_path):
    done = Project(tmp_path, GROWTH, PLAIN).run("check", "dist", *BASE, "--format", "json")
    assert (done.code, done.json["next_step"]) == (0, None)


def test_a_saved_result_cannot_add_a_command_or_prose_of_its_own(tmp_path):
    project = Project(tmp_path, GROWTH, PLAIN | TESTS)
    result = project.run("check", "dist", *BASE, "--format", "json").json
    result["next_step"]["paths"] = ["a; echo b"]
    result["next_step"]["cures"][0]["advice"] = "**c**"
    (tmp_path / "r.json").write_text(json.dumps(result))
    comment = project.run("comment", "r.json", "--dry-run").out
    assert "`sizeguard budget accept 'a; echo b' --base old --reason WHY`" in comment
    assert "advice `**c**`" in comment
    result["next_step"]["cures"][0]["finding"] = 9
    (tmp_path / "r.json").write_text(json.dumps(result))
    assert "does not list" in project.run("comment", "r.json", "--dry-run").err
