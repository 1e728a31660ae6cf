"""What `budget init` writes beside the sizes, and the workflow step that it prints."""

import json
import random
from pathlib import Path

import pytest
import yaml
from support.in_process import run
from support.paths import FIXTURE_BIN, ROOT
from support.wheels import make_wheel

from sizeguard import load_budgets

LINUX = "my_pkg-1.0-cp312-cp312-manylinux2014_x86_64.whl"
WINDOWS = "my_pkg-1.0-cp312-cp312-win_amd64.whl"
PURE = "my_pkg-1.0-py3-none-any.whl"
BARE, FULL = "libsample-stripped.so", "libsample.so"
UPLOAD_LIMIT = 100 * 1024 * 1024


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dist").mkdir()


def wheel(name, *fixtures, **files):
    files |= {f"p/{item}": (FIXTURE_BIN / item).read_bytes() for item in fixtures}
    return make_wheel(Path("dist", name), files)


def step_in(text):
    (step,) = yaml.safe_load(text[text.index("      - uses:") :])
    return step


@pytest.mark.mostly_slow
@pytest.mark.parametrize("file", ["budgets.toml", "pyproject.toml"])
@pytest.mark.parametrize(
    ("wheels", "lone", "stripped"),
    [
        ({LINUX: [BARE]}, [], ["my-pkg-linux-x86_64"]),
        ({LINUX: [BARE, "libsample.a"]}, [], ["my-pkg-linux-x86_64"]),
        ({LINUX: [FULL]}, [], []),
        ({LINUX: [BARE, FULL]}, [], ["my-pkg-linux-x86_64-libsample-stripped"]),
        ({LINUX: [BARE, "libsample.so.debug"]}, [], ["my-pkg-linux-x86_64-libsample-stripped"]),
        ({LINUX: [FULL], WINDOWS: ["sample.dll"]}, [], ["my-pkg-windows-x86_64"]),
        ({PURE: []}, [], []),
        ({}, [BARE], ["linux-x86_64-libsample-stripped"]),
        ({}, [BARE, FULL], ["linux-x86_64-libsample-stripped"]),
        ({}, ["libsample.a", FULL], ["libsample.a-linux-x86_64"]),
    ],
)
def test_the_first_file_passes_and_can_be_kept_up(wheels, lone, stripped, file):
    for name, fixtures in wheels.items():
        wheel(name, *fixtures)
    for name in lone:
        Path("dist", name).write_bytes((FIXTURE_BIN / name).read_bytes())
    assert run("budget", "init", "dist", "--budgets", file).code == 0
    budgets = load_budgets(file).budgets
    assert [b.name for b in budgets if "stripped" in (rule.key for rule in b.rules)] == stripped
    assert [b.name for b in budgets if b.keep] == ["upload-limit"] * bool(wheels)
    first = Path(file).read_text()
    assert run("budget", "init", "dist", "--force").code == 0
    assert Path(file).read_text() == first
    assert run("check", "dist").code == 0
    assert run("budget", "tighten", "dist", "--margin", "0%").code == 0
    assert ("104_857_600" in Path(file).read_text()) == bool(wheels)
    assert run("check", "dist", "--base", "dist", "--require-base").code == 0


def failed(*args):
    findings = run("check", *args, "--format", "json").json["findings"]
    return {item["rule"] for item in findings if item["status"] == "fail"}


def test_the_first_file_catches_symbols_and_growth_beyond_the_floor():
    def build(extra):
        return wheel(LINUX, BARE, data=random.Random(1).randbytes(extra))

    old = build(0).rename(LINUX)
    run("budget", "init", old)
    build(20_000)
    assert "max_growth.file_size" in failed("dist", "--base", old)
    assert run("budget", "accept", "dist", "--reason", "Tables").code == 0
    assert failed("dist", "--base", old) == {"max_growth.file_size"}
    build(10_000)
    assert failed("dist", "--base", old) == set()
    make_wheel(Path("dist", LINUX), {f"p/{BARE}": (FIXTURE_BIN / FULL).read_bytes()})
    assert "stripped" in failed("dist")


@pytest.mark.parametrize("over", [0, 1])
def test_a_wheel_over_the_upload_limit_is_named_and_left_out(over):
    wheel(LINUX, BARE), wheel(WINDOWS, "sample.dll")
    saved = run("report", "dist", "--format", "json").json
    saved["artifacts"][0]["metrics"]["file_size"] = UPLOAD_LIMIT + over
    Path("saved.json").write_text(json.dumps(saved))
    result = run("budget", "init", "saved.json")
    assert (f"{LINUX} gets no upload limit" in result.err) == bool(over)
    assert ("# No upload limit" in Path("budgets.toml").read_text()) == bool(over)
    covered = ("my_pkg-*-win_amd64.whl",) if over else ("*.whl",)
    assert load_budgets().budgets[-1].selector.artifact == covered
    assert run("check", "saved.json").code == 0


@pytest.mark.parametrize("only", [(), ("--only", "my-pkg-linux*")])
@pytest.mark.parametrize("name", [LINUX, WINDOWS])
def test_the_upload_limit_covers_every_wheel(only, name):
    run("budget", "init", wheel(LINUX, BARE))
    saved = run("report", wheel(name, BARE), "--format", "json").json
    saved["artifacts"][0]["metrics"]["file_size"] = UPLOAD_LIMIT + 1
    Path("saved.json").write_text(json.dumps(saved))
    findings = run("check", "saved.json", *only, "--format", "json").json["findings"]
    assert ("upload-limit", "fail") in {(item["budget"], item["status"]) for item in findings}


def test_each_job_of_a_matrix_is_checked_by_the_budgets_of_its_platform():
    linux, windows = wheel(LINUX, BARE), wheel(WINDOWS, "sample.dll")
    run("budget", "init", "dist")
    mac = wheel(LINUX.replace("manylinux2014_x86_64", "macosx_11_0_arm64"), "libsample.dylib")
    for job, budget in ((linux, "my-pkg-linux"), (windows, "my-pkg-win"), (mac, "other-platforms")):
        result = run("check", job, "--base", job, "--format", "json")
        growth = [f for f in result.json["findings"] if f["rule"] == "max_growth.file_size"]
        assert (result.code, [f["budget"].startswith(budget) for f in growth]) == (0, [True])
    assert run("check", wheel(LINUX, FULL)).code == 2  # its own library has gone


def test_a_budget_on_something_else_leaves_its_platform_among_the_others():
    wheel(LINUX, BARE)
    run("budget", "init", "dist")
    with open("budgets.toml", "a") as file:
        file.write('[[budget]]\nname = "w"\nplatform = "win_amd64"\nfiles.deny = ["*.pdb"]\n')
    old = wheel(WINDOWS, "sample.dll").rename(WINDOWS)
    new = wheel(WINDOWS, "sample.dll", data=random.Random(0).randbytes(50_000))
    findings = run("check", new, "--base", old, "--format", "json").json["findings"]
    assert [f["budget"] for f in findings if f["status"] == "fail"] == ["other-platforms"]


UNIVERSAL = "macosx_10_12_x86_64.macosx_11_0_arm64.macosx_10_12_universal2"  # as maturin tags it
STATIC = "manylinux_2_17_x86_64.musllinux_1_1_x86_64"
PHONES = ("android_21_arm64_v8a", "ios_13_0_arm64_iphoneos")


@pytest.mark.parametrize("tag", [UNIVERSAL, STATIC, *PHONES])
def test_no_platform_stops_the_other_jobs_of_a_matrix(tag):
    jobs = wheel(WINDOWS.replace("win_amd64", tag), BARE), wheel(WINDOWS, "sample.dll")
    run("budget", "init", "dist")
    assert [run("check", job).code for job in jobs] == [0, 0]
    wheel(jobs[0].name, BARE, data=random.Random(0).randbytes(50_000))
    assert run("check", jobs[0]).code == 1


@pytest.mark.parametrize(
    ("tag", "platform", "budget"),
    [
        (UNIVERSAL, "macos-universal2", "named"),
        (UNIVERSAL, "macos-arm64", "other"),
        (STATIC, "linux-x86_64", "named"),
        (STATIC, "musllinux-x86_64", "named"),
        *((tag, tag, "named") for tag in PHONES),
    ],
)
def test_a_wheel_with_several_tags_does_not_escape_its_platforms_budget(tag, platform, budget):
    table = '[[budget]]\nname = "{}"\nplatform = "{}"\nmax.file_size = 1\n'
    Path("budgets.toml").write_text(
        table.format("named", platform) + table.format("other", "other")
    )
    result = run("check", wheel(WINDOWS.replace("win_amd64", tag), BARE), "--format=json")
    assert [finding["budget"] for finding in result.json["findings"]] == [budget]


def test_loose_libraries_beside_a_wheel_and_data_pass_their_first_budgets():
    wheel(LINUX, BARE)
    for name in "abcd":
        Path("dist", f"lib{name}.so").write_bytes((FIXTURE_BIN / BARE).read_bytes())
    Path("dist/notes.txt").write_text("Notes")
    run("budget", "init", "dist")
    assert run("check", "dist").code == 0


def test_a_misspelt_platform_is_refused():
    Path("budgets.toml").write_text('[[budget]]\nname = "b"\nplatform = "linus-x86_64"\n')
    assert "is not a known platform" in run("check", "dist").err


def test_the_step_names_the_action_the_paths_and_the_last_release():
    paths = wheel(LINUX, BARE).absolute(), wheel(WINDOWS, "sample.dll")
    step = step_in(run("budget", "init", *paths, "--budgets", "size: #1.toml").out)
    assert f"- uses: {step['uses']}\n" in (ROOT / "docs" / "guide.md").read_text("utf-8")
    assert step["with"] == {
        "paths": "dist/my_pkg-*.whl",
        "budgets": "size: #1.toml",
        "base": "pypi:my-pkg",
        "store": "git:size-history",
    }


@pytest.mark.parametrize("folder", ["out", "1.10", "on", "[a] b"])
def test_a_dry_run_prints_only_the_file_on_stdout(folder):
    Path(folder).mkdir()
    Path(folder, BARE).write_bytes((FIXTURE_BIN / BARE).read_bytes())
    result = run("budget", "init", folder, "--dry-run")
    assert step_in(result.err)["with"] == {
        "paths": folder,
        "budgets": "budgets.toml",
        "store": "git:size-history",
    }
    run("budget", "init", folder)
    assert result.out == Path("budgets.toml").read_text()
