"""Published wheels as a baseline, as history, and in place of any path."""

import re
import zipfile

import pytest
from support.index import HERE, WINDOWS, release

pytestmark = pytest.mark.slow


def notes(result):
    lines = (line for line in result.err.splitlines() if line.startswith("note: "))
    return [line.removeprefix("note: ") for line in lines if "downloading" not in line]


@pytest.mark.parametrize(
    ("version", "which"),
    [
        ("2.0", "the release with this build's version"),
        ("2.1.dev3+g1a2b3c4", "the newest release"),
        ("0.1.dev1+g1a2b3c4", "the newest release"),
    ],
)
def test_each_wheel_is_held_against_the_release_that_it_follows(run, work, version, which):
    release(work / "dist", version, padding=5000)
    release(work / "dist", version, WINDOWS, padding=6100)
    release(work / "dist", version, "cp39-abi3-macosx_11_0_arm64")
    result = run("check dist --base pypi:demo --format json")
    assert (result.code, result.json["base"]) == (1, "pypi:demo==2.0"), result.err
    assert {(f["baseline_artifact"], f["status"]) for f in result.json["findings"]} == {
        (f"demo-2.0-{HERE}.whl", "pass"),
        (f"demo-2.0-{WINDOWS}.whl", "fail"),
        (None, "skipped"),
    }
    assert notes(result) == [
        f"pypi:demo is demo-2.0-{HERE}.whl, {which}",
        f"pypi:demo is demo-2.0-{WINDOWS}.whl, {which}",
        "no baseline: pypi:demo has no earlier wheel for macos-aarch64",
    ]


def test_a_nightly_build_is_held_against_the_project(run, work):
    built = release(work / "dist", "2.1.dev20261231", padding=9000)
    built.rename(built.with_name(built.name.replace("demo", "demo_nightly")))
    assert run("check dist --base pypi:demo").code == 1


@pytest.mark.parametrize("has_sdist", [False, True])
def test_a_first_release_has_no_baseline(run, index, work, has_sdist):
    release(work / "dist", "0.1")
    for wheel in index.folder.iterdir():
        wheel.unlink()
    if has_sdist:
        (index.folder / "demo-0.0.1.tar.gz").write_bytes(b"")
    result = run("check dist --base pypi:demo")
    assert (result.code, result.out.startswith("PASS: growth was not checked")) == (0, True)
    (note,) = notes(result)
    assert note.startswith("no baseline: pypi:demo has no")
    required = run("check dist --base pypi:demo --require-base")
    assert required.code == 2
    assert "there is no baseline" in required.err
    compared = run("diff pypi:demo dist")
    assert compared.code == 2
    assert "pypi:demo has no earlier wheel to compare with" in compared.err
    assert index.downloads == []


def test_a_misspelt_project_is_no_first_release(run, work):
    release(work / "dist", "0.1")
    result = run("check dist --base pypi:dmeo")
    assert (result.code, "no index has a project named dmeo" in result.err) == (2, True)


def test_a_platform_that_a_pinned_baseline_lacks_is_new(run, work):
    release(work / "dist", "3.0", "cp39-abi3-macosx_11_0_arm64")
    result = run("check dist --base pypi:demo==2.0")
    assert (result.code, "growth was not checked" in result.out) == (0, True)


def test_accepted_growth_outlasts_one_release_that_lacks_it(run, index, work):
    release(work / "dist", "0.1.dev1", padding=50_000)
    assert run("budget accept dist --base pypi:demo --reason Tables").code == 0
    codes = []
    for version in ("2.1", "2.2"):
        release(index.folder, version, padding=5000)
        codes.append(run("check dist --base pypi:demo").code)
    assert codes == [0, 1]


def test_a_project_against_itself_is_its_last_two_releases(run):
    result = run("diff pypi:demo pypi:demo")
    assert result.code == 0, result.err
    assert "demo/data.bin" in result.out
    assert notes(result) == [
        f"pypi:demo is demo-1.0-{HERE}.whl, the newest release before 2.0",
        f"pypi:demo is demo-2.0-{HERE}.whl, the newest release",
    ]


def test_as_the_new_side_it_is_also_the_earlier_release(run, work):
    release(work / "dist", "1.5", "cp38-cp38-win_amd64")
    result = run("diff dist pypi:demo")
    assert result.code == 0, result.err
    assert notes(result) == [
        f"pypi:demo is demo-1.0-{WINDOWS}.whl, the newest release before 1.5; "
        "it has the nearest Python to cp38"
    ]


def test_backfill_records_the_last_releases_that_it_can_get(run, index):
    for version in ("3.0", "4.0", "10.0", "11.0rc1"):
        release(index.folder, version)
    index.yanked = {"4.0": "broken"}
    index.statuses[f"demo-3.0-{HERE}.whl"] = 500
    result = run("history backfill pypi:demo --last 3 --store sizes")
    assert result.code == 2
    assert f"demo-3.0-{HERE}.whl could not be downloaded" in result.err
    records = run("history export --store sizes").json["records"]
    assert [record["commit"] for record in records] == ["2.0", "10.0"]


@pytest.mark.parametrize(("source", "version"), [("pypi:demo==1.0", "1.0"), ("../index", "2.0")])
def test_backfill_of_one_release(run, source, version):
    assert run(f"history backfill {source} --last 1 --store sizes").code == 0
    records = run("history export --store sizes").json["records"]
    assert {record["commit"] for record in records} == {version}


def test_every_other_command_takes_a_published_wheel(run, work):
    (work / "budgets.toml").unlink()
    for line, words in (
        ("steps pypi:demo==1.0 pypi:demo==2.0", "2.0"),
        ("advise pypi:demo==1.0 --format json", "demo-1.0"),
        ("why *Graph* pypi:demo==1.0", "Graph"),
        ("budget init pypi:demo==1.0", "budgets.toml"),
        ("budget accept pypi:demo==2.0 --reason Data", "raised"),
        ("check pypi:demo==2.0 --format json", '"pass"'),
        ("budget tighten pypi:demo==1.0", "lowered"),
    ):
        result = run(line)
        assert result.code == 0, (line, result.err)
        assert words in result.out, line
    accepted = run("budget accept pypi:demo==2.0 --base pypi:demo==1.0 --reason Data")
    assert f"pypi:demo==1.0 is demo-1.0-{HERE}.whl" in notes(accepted)


def test_the_command_that_advice_gives_for_a_published_wheel_runs(run, index, work):
    with zipfile.ZipFile(release(index.folder, "3.0", WINDOWS, padding=90_000), "a") as wheel:
        names = [*wheel.namelist(), "demo-3.0.dist-info/RECORD"]
        wheel.writestr(names[-1], "".join(f"{name},,\n" for name in names))
    advice = run("advise pypi:demo --platform win_amd64 --format json").out
    (command,) = set(re.findall(r"`sizeguard (shrink [^`]*)`", advice))
    assert command == "shrink pypi:demo==3.0 --platform win_amd64 -o shrunk"
    assert run(command).code == 0
    assert (work / "shrunk" / f"demo-3.0-{WINDOWS}.whl").stat().st_size < 10_000
