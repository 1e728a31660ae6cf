"""Which artifact and binary growth is counted from, and what happens when that is not clear."""

import random
from fractions import Fraction
from itertools import permutations
from pathlib import Path

import pytest
from support import snapshots
from support.in_process import run
from support.paths import FIXTURE_BIN
from support.repositories import commit, git, project, shallow_clone
from support.wheels import make_wheel

from sizeguard import InputError, check, diff, load_budgets, measure
from sizeguard.budgets.editing.document import BudgetText
from sizeguard.budgets.editing.starting import start
from sizeguard.history.series import series_of
from sizeguard.history.store import open_store

LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()
SMALL, GROWN, BIG = 0, 50_000, 100_000
M11, M12, M14 = (f"macosx_{n}_0_arm64" for n in (11, 12, 14))
BUDGET = '[[budget]]\nname = "b"\nbinary = "*"\nmax_growth.file_size = "5%"\n'


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := project(tmp_path / "work"))
    Path("budgets.toml").write_text(BUDGET)
    return folder


def library(path, padding):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(LIBRARY + bytes(padding))
    return path


def wheel(folder, version, tag, padding, python="cp312", member="p/libx.so"):
    path = Path(folder, f"p-{version}-{python}-{python}-{tag}.whl")
    return make_wheel(path, {member: LIBRARY + bytes(padding)})


def record(*args):
    assert run("history", "record", *args, "--store", "../store", "-j1").code == 0


def checked(*args):
    """The exit status, and the first finding."""
    done = run("check", *args, "--format=json", "-j1")
    return done.code, done.json["findings"][0]


def counted_from(*args):
    code, finding = checked(*args)
    return code, finding["baseline_artifact"]


@pytest.mark.parametrize("base", [("--base", "old"), ("--store", "../store")])
def test_the_exact_platform_tag_pairs_first(base):
    wheel("old", "1.0", M11, BIG)
    small = wheel("old", "1.0", M14, SMALL)
    record("old")
    wheel("new", "1.1", M14, GROWN)
    assert counted_from("new", *base) == (1, small.name)
    wheel("new", "1.1", M12, BIG)  # a new tag, which continues what is left
    done = run("check", "new", *base, "--format=json", "-j1")
    assert [f["status"] for f in done.json["findings"]] == ["fail", "pass"]


def test_each_job_takes_its_own_ancestor_and_says_so(work):
    small = wheel("a", "1.0", M14, SMALL)
    record(small, library("libsmall.so", SMALL))
    first, second = git(work, "rev-parse", "HEAD"), commit(work, "Only some jobs record")
    git(work, "push", "origin", "main")
    record(wheel("b", "1.0", M11, BIG), library("libbig.so", BIG))
    code, finding = checked(library("libsmall.so", GROWN), "--store", "../store")
    assert (code, finding["baseline_commit"]) == (1, first)

    wheel("new", "1.1", M11, BIG)
    wheel("new", "1.1", M14, GROWN)
    arguments = ("check", "new", "--store", "../store", "-j1")
    text = run(*arguments, "--format=markdown").out
    assert f"`{small.name}` at `{first[:10]}`" in text
    assert f"{M11}.whl` at `{second[:10]}`" in text
    run(*arguments, "--format=json", "-o", "result.json")
    comment = run("comment", "result.json", "--dry-run").out
    assert f"counted from `{small.name}` at `{first[:10]}`" in comment
    assert f"p-1.1-cp312-cp312-{M14}.whl" in comment


def test_a_new_tag_is_not_counted_from_whichever_job_recorded_last(work):
    record(wheel("a", "1.0", M11, SMALL))
    commit(work, "Only the other job records")
    git(work, "push", "origin", "main")
    record(wheel("b", "1.0", M14, BIG))
    new = wheel("new", "1.1", M12, GROWN)
    assert counted_from(new, "--store", "../store") == (1, f"p-1.0-cp312-cp312-{M11}.whl")


@pytest.mark.mostly_slow
@pytest.mark.parametrize("base", [("--base", "old"), ("--store", "../store")])
def test_equally_near_baselines_are_ambiguous_only_if_they_disagree(base, work):
    for tag, padding in (("manylinux_2_17_x86_64", GROWN), ("manylinux_2_28_x86_64", 2 * BIG)):
        record(wheel("old", "1.0", tag, padding))
        commit(work, "Each job records another commit")
    git(work, "push", "origin", "main")

    def code(padding, *more):
        return checked(wheel("new", "1.1", "linux_x86_64", padding), *base, *more)[0]

    assert [code(GROWN), code(9 * BIG), code(BIG)] == [0, 1, 2]
    assert [code(BIG, "--pair-with", f"*_2_{n}_*") for n in (17, 28)] == [1, 0]
    assert run("budget", "accept", "new", *base, "--reason", "Tables", "-j1").code == 0
    assert code(BIG) == 0


@pytest.mark.mostly_slow
@pytest.mark.parametrize("base", [("--base", "old"), ("--store", "../store")])
@pytest.mark.parametrize("beside", [[], ["cp312"], ["cp312", "cp313"]])
def test_a_new_python_is_counted_from_the_nearest_whatever_is_beside_it(base, beside):
    sizes = {"cp312": BIG, "cp313": SMALL}
    for python, padding in sizes.items():
        record(wheel("old", "1.0", M11, padding, python))
    for python in beside:
        wheel("new", "1.1", M11, sizes[python], python)
    wheel("new", "1.1", M11, SMALL, "cp314")
    assert checked("new", *base)[0] == 0
    wheel("new", "1.1", M11, GROWN, "cp314")
    assert counted_from("new", *base) == (1, f"p-1.0-cp313-cp313-{M11}.whl")


@pytest.mark.mostly_slow
@pytest.mark.parametrize("base", [("--base", "old"), ("--store", "../store")])
@pytest.mark.parametrize("rule", [BUDGET, BUDGET.replace("binary", "artifact")])
@pytest.mark.parametrize(
    ("old", "has_library"),
    [
        ("p-1.0-py3-none-any.whl", False),
        ("p-1.0-cp312-cp312-macosx_10_9_universal2.whl", True),
        (f"p_nightly-1.0-cp312-cp312-{M11}.whl", True),
        (f"renamed-1.0-cp312-cp312-{M11}.whl", True),
    ],
)
def test_a_wheel_is_counted_from_what_its_users_had(base, rule, old, has_library):
    Path("budgets.toml").write_text(rule)
    record(make_wheel(Path("old", old), {"p/libx.so": LIBRARY} if has_library else {"p/a": b""}))
    noise = random.Random(0).randbytes(BIG)
    make_wheel(Path("new", f"p-1.1-cp312-cp312-{M11}.whl"), {"p/libx.so": LIBRARY + noise})
    assert counted_from("new", *base) == (1, old)


def test_another_project_and_another_platform_are_no_baseline():
    wheel("old", "1.0", M11, SMALL)
    wheel("new", "1.1", "win_amd64", BIG)
    other = make_wheel(Path("new", f"q-1-cp312-cp312-{M11}.whl"), {"q/y.so": LIBRARY + bytes(BIG)})
    done = run("check", "new", "--base", "old", "-j1")
    assert (done.code, done.out.startswith("PASS: growth was not checked;")) == (0, True)
    assert checked(other, "--base", "old", "--pair-with", "p-*")[0] == 1


def test_a_library_that_is_new_in_its_wheel_has_grown_from_nothing():
    old = wheel("old", "1.0", M11, SMALL)
    members = {"p/libx.so": LIBRARY, "p/libmore.so": (FIXTURE_BIN / "libsample.so").read_bytes()}
    code, finding = checked(make_wheel(Path("new", old.name), members), "--base", old)
    assert (code, finding["binary"], finding["baseline"]) == (1, "p/libmore.so", 0)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tool-1.2.3-linux.zip", "tool-1.2.3-4-g1a2b3c4-linux.zip"),
        ("tool-v1.2.3-4-g1a2b3c4.zip", "tool-v1.2.3-17-g0ffee12-dirty.zip"),
        ("tool-1.3.dev4+g1a2b3c4.d20260101.zip", "tool-1.3.dev5+g9f8e7d6.zip"),
        ("tool-1a2b3c4.zip", "tool-9f8e7d6.zip"),
        ("tool-2026-01-31.zip", "tool-2026-02-01.zip"),
        ("tool-2.0.0-rc.1.zip", "tool-2.0.0.zip"),
    ],
)
@pytest.mark.parametrize(
    "modules",
    [
        ("81d243bd2c585b0f4821__mypyc.cp312-win_amd64.pyd", "0a1b2c3d4e5f60718293__mypyc.pyd"),
        ("_core_3f9a1c2b.abi3.so", "_core_77aa01cd.abi3.so"),
    ],
)
def test_names_that_vary_with_the_build_pair_and_are_not_pinned(old, new, modules):
    def pack(folder, name, module, padding):
        members = {f"{name[:-4]}/{module}": LIBRARY + bytes(padding)}
        make_wheel(Path(folder, name), members, compression=0)
        make_wheel(Path(folder, "docs.zip"), {"index": b""})

    pack("old", old, modules[0], SMALL)
    assert run("budget", "init", "old", "--force", "-j1").code == 0
    pack("same", new, modules[1], SMALL)
    assert checked("same", "--base", "old", "--require-base")[0] == 0
    Path("budgets.toml").write_text(BUDGET)
    pack("grown", new, modules[1], GROWN)
    code, finding = checked("grown", "--base", "old")
    assert (code, finding["baseline_binary"]) == (1, f"{old[:-4]}/{modules[0]}")


def test_a_store_without_an_ancestors_record_still_gives_a_baseline(work):
    old = wheel("old", "1.0", M11, SMALL)
    assert run("history", "backfill", "old", "--store", "../store", "-j1").code == 0
    new = wheel("new", "0.1.dev1+g1a2b3c4", M11, GROWN)
    assert checked(new, "--store", "../store")[1]["baseline_commit"] == "1.0"
    record(old, "--commit", "ab" * 20)  # as after history was rewritten
    code, finding = checked(new, "--store", "../store")
    assert (code, finding["baseline_commit"]) == (1, "ab" * 20)


def test_a_baseline_that_does_not_open_is_an_error_until_it_is_recorded_again():
    record(old := wheel("old", "1.0", M11, SMALL))
    for file in Path("../store/pieces").rglob("*.gz"):
        file.unlink()
    new = wheel("new", "1.1", M11, GROWN)
    done = run("check", new, "--store", "../store", "-j1")
    assert (done.code, "record that commit again" in done.err) == (2, True)
    record(old)
    assert checked(new, "--store", "../store")[0] == 1


def test_a_damaged_release_is_not_taken_for_a_first_time():
    wheel("old", "1.0", M11, SMALL)
    backfill = ("history", "backfill", "old", "--store", "../store", "-j1")
    run(*backfill)
    (file,) = Path("../store/releases").rglob("*.json")
    file.write_text("{")
    arguments = ("check", wheel("new", "1.1", M11, GROWN), "--store", "../store", "-j1")
    done = run(*arguments)
    assert (done.code, done.err.count(file.name)) == (2, 1)
    run(*backfill)
    assert run(*arguments).code == 1


def test_the_store_serves_what_the_base_lacks():
    wheel("old", "1.0", M11, SMALL)
    record(wheel("main", "1.1", M11, BIG), wheel("main", "1.1", "win_amd64", SMALL))
    wheel("new", "1.2", M11, GROWN), wheel("new", "1.2", "win_amd64", GROWN)
    result = run("check", "new", "--base", "old", "--store", "../store", "--format=json", "-j1")
    assert {(f["baseline_artifact"], f["status"]) for f in result.json["findings"]} == {
        (f"p-1.0-cp312-cp312-{M11}.whl", "fail"),
        ("p-1.1-cp312-cp312-win_amd64.whl", "fail"),
    }


def test_separate_runs_for_other_folders_and_major_versions_are_no_reruns():
    for folder, major, padding in (("release", 1, SMALL), ("debug", 2, BIG)):
        wheel(f"{folder}-job/{folder}", "1.0", M11, padding)
        record(f"{folder}-job", library(f"liby.so.{major}", padding))
    wheel("new/release", "1.1", M11, GROWN)
    for new in ("new", library("liby.so.1", GROWN)):
        assert checked(new, "--store", "../store")[0] == 1


def test_another_label_is_used_only_if_no_ancestor_has_this_one(work):
    record(library("libx.so", SMALL), "--label", "cc=gcc")
    commit(work, "Next")
    git(work, "push", "origin", "main")
    record(library("libx.so", BIG), "--label", "cc=clang")
    arguments = (library("libx.so", GROWN), "--store", "../store")
    assert [checked(*arguments, "--label", f"cc={cc}")[0] for cc in ("gcc", "icc")] == [1, 0]
    record(library("a/libx.so", SMALL), "--label", "cc=gcc")
    code, finding = checked(*arguments)
    assert (code, finding["candidates"]) == (2, ["libx.so cc=clang", "libx.so cc=gcc"])


def test_the_same_folder_pairs_and_any_other_is_ambiguous():
    library("old/debug/libx.so", BIG)
    library("old/release/libx.so", SMALL)
    for given in ("new/release", library("new/release/libx.so", GROWN), "new"):
        assert counted_from(given, "--base", "old") == (1, "release/libx.so")

    new = library("build/libx.so", GROWN)
    for done in (run("check", new, "--base", "old", "-j1"), run("diff", "old", new, "-j1")):
        assert (done.code, "debug/libx.so, release/libx.so" in done.err) == (2, True)
    assert counted_from(new, "--base", "old", "--pair-with", "release/*") == (1, "release/libx.so")
    old, built = measure("old", jobs=1), measure(new, jobs=1)
    assert "--pair-with" in check(built, load_budgets(), base=old).errors[0].hint
    with pytest.raises(InputError, match="could continue any of"):
        diff(old, built)

    Path("budgets.toml").write_text('[[budget]]\nname = "b"\nmax.file_size = "1 MiB"\n')
    done = run("check", new, "--base", "old", "-j1")
    assert (done.code, "is not compared" in done.err) == (0, True)


def test_the_newest_earlier_version_pairs():
    for version, padding in (("1.9", BIG), ("1.10", SMALL), ("2.0", BIG)):
        wheel("old", version, M11, padding)
        library(f"libs/libx.so.{version}", padding)
    wheel("new", "1.10", M11, SMALL)  # left from the last build
    wheel("new", "1.11", M11, GROWN)
    assert counted_from("new", "--base", "old") == (1, f"p-1.10-cp312-cp312-{M11}.whl")
    assert counted_from(library("libx.so.1.11", GROWN), "--base", "libs") == (1, "libx.so.1.10")


def test_a_wheel_for_one_more_python_is_held_against_its_sibling():
    old = wheel("old", "1.0", M11, SMALL)
    wheel("new", "1.1", M11, SMALL)
    wheel("new", "1.1", M11, GROWN, python="cp313")
    assert counted_from("new", "--base", "old") == (1, old.name)


@pytest.mark.parametrize("rule", [BUDGET, BUDGET.replace("binary", "artifact")])
def test_a_lone_library_pairs_with_the_same_one_in_a_wheel(rule):
    Path("budgets.toml").write_text(rule)
    name = Path(f"p-1-cp312-cp312-{M11}.whl")
    old = make_wheel(name, {"p/libx.so": LIBRARY, "p/data": bytes(BIG)}, compression=0)
    assert checked(library("libx.so", GROWN), "--base", old)[0] == 1
    assert checked(library("libx.so", SMALL), "--base", old)[1]["status"] == "pass"
    assert checked(old, "--base", "libx.so")[1]["baseline_artifact"] == "libx.so"


def test_a_binary_renamed_in_its_wheel_is_followed_by_its_exports():
    old = wheel("old", "1.0", M11, SMALL, member="p/_a.so")
    code, finding = checked(wheel("new", "1.1", M11, GROWN, member="p/_b.so"), "--base", old)
    assert (code, finding["baseline_binary"]) == (1, "p/_a.so")


def literal(*binaries):
    made = (snapshots.binary(path, size=size) for path, size in binaries)
    return snapshots.snapshot(snapshots.wheel(*made))


def test_a_binary_that_may_be_renamed_cannot_grow_unseen():
    def status(size, *old, **how):
        return check(literal(("b.so", size)), load_budgets(), base=literal(*old), **how).status

    assert [status(size, ("a.so", 100)) for size in (100, 500)] == ["pass", "fail"]
    gone = ("a.so", 100), ("c.so", 900)
    assert [status(500, *gone), status(500, *gone, pair_with=["c.so"])] == ["error", "pass"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (("l.so.1.0", "l.so.2.0"), ("l.so.1.1", "l.so.2.1"), "fail"),
        (("l.so.1", "l.so.1.0.0"), ("l.so.2", "l.so.2.0.0"), "fail"),
        (("l-0000aaaa.so", "l-0000bbbb.so"), ("l-0000dddd.so", "l-0000cccc.so"), "error"),
    ],
)
def test_members_with_one_name_do_not_pair_by_order(old, new, status):
    for before in permutations(zip(old, (100, 1000), strict=True)):
        for after in permutations(zip(new, (500, 400), strict=True)):
            result = check(literal(*after), load_budgets(), base=literal(*before))
            assert result.status == status
            settled = [finding for finding in result.findings if not finding.candidates]
            assert all(f.baseline_binary == old[new.index(f.binary)] for f in settled)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("libcrypto-1a2b3c4d.so.1.1.1k", "libcrypto-9f8e7d6c.so.1.1.1k"),
        ("libcrypto-1a2b3c4d.so.1.0.2zk", "libcrypto-9f8e7d6c.so.1.1.1"),
        ("libx-1a2b3c4d.so.3.0.0-beta2", "libx-9f8e7d6c.so.3.0.0"),
        ("libssl.1.1.1k.dylib", "libssl.1.1.1w.dylib"),
        (f"libssl-1_1-x64-{'a1' * 16}.dll", f"libssl-3-x64-{'b2' * 16}.dll"),
    ],
)
def test_a_version_with_letters_is_the_same_library(old, new):
    def build(name):
        user = snapshots.binary("p/_c.so", size=10, dependencies=[name])
        return snapshots.snapshot(snapshots.wheel(user, snapshots.binary(f"p.libs/{name}")))

    Path("budgets.toml").write_text(BUDGET + "dependencies.allow_new = false\n")
    assert check(build(new), load_budgets(), base=build(old), require_base=True).status == "pass"
    file = start(BudgetText(Path("first.toml"), b""), build(old).artifacts, Fraction(0))
    Path("first.toml").write_text(file.text)
    assert check(build(new), load_budgets("first.toml")).status == "pass"


def test_a_shallow_feature_branch_is_never_its_own_baseline(work, monkeypatch):
    record(library("libx.so", SMALL))
    fork = git(work, "rev-parse", "HEAD")
    git(work, "checkout", "-b", "topic")
    commit(work, "Grow")
    git(work, "push", "origin", "topic")
    monkeypatch.chdir(clone := shallow_clone(work, "clone", "topic"))
    git(clone, "checkout", "-b", "master")
    Path("budgets.toml").write_text(BUDGET)
    record(library("libx.so", GROWN))
    code, finding = checked("libx.so", "--store", "../store")
    assert (code, finding["baseline_commit"]) == (1, fork)

    git(clone, "remote", "set-url", "origin", work.parent / "gone")
    assert checked("libx.so", "--store", "../store")[1]["baseline_commit"] == fork


def test_two_wheels_of_one_platform_are_two_series(work):
    for version in ("1.0", "1.1"):
        record(wheel(version, version, M11, BIG), wheel(version, version, M14, SMALL))
        commit(work, "Next")
    found = series_of(open_store("../store").records()[0])
    assert {s.name: len(s.points) for s in found} == {
        f"p macos-aarch64 {tag}": 2 for tag in (M11, M14)
    }
