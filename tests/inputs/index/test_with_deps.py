"""`--with-deps` on the command line, against an index on loopback and against pandas."""

import importlib.metadata
import json
import subprocess
import sys

import pytest
from support.index import package
from support.paths import FIXTURE_BIN, ROOT
from support.real_wheels import download
from support.repositories import commit, project

import sizeguard as api

pytestmark = pytest.mark.slow

APP = "app-1.0-py3-none-any.whl"
GROWTH = '[[budget]]\nname = "all"\nmax_growth.installed_size = 1000\n'


def verdicts(result):
    return {finding["rule"]: finding["status"] for finding in result.json["findings"]}


def names(result):
    assert result.code == 0, result.err
    return [[d["name"] for d in item["distributions"]] for item in result.json["artifacts"]]


def test_an_indirect_new_dependency_fails_and_leads_the_comment(run, index, work):
    own = {"app/own.so": (FIXTURE_BIN / "libsample-stripped.so").read_bytes()}
    theirs = {"heavy/tests/big.so": (FIXTURE_BIN / "libsample.so").read_bytes()}
    package(index.folder, "heavy-1.0", size=3_000_000, files=theirs)
    package(index.folder, "learn-1.0", "heavy")
    package(work / "old", "app-0.9", files=own)
    package(work / "dist", "app-1.0", "learn", files=own)
    others = 'max.file_size = 100_000\nmax_growth.file_size = 1000\nfiles.deny = ["*/tests/*"]\n'
    (work / "budgets.toml").write_text(f"{GROWTH}{others}stripped = true\n")
    assert run("check dist --base old --with-deps --format json -o result.json").code == 1
    result = json.loads((work / "result.json").read_text())
    failed = [f["rule"] for f in result["findings"] if f["status"] != "pass"]
    assert (failed, len(result["findings"])) == (["max_growth.installed_size"], 5)
    assert index.requests == [
        *("learn", "learn", "learn-1.0-py3-none-any.whl"),
        *("heavy", "heavy", "heavy-1.0-py3-none-any.whl"),
    ]
    comment = run("comment result.json --dry-run").out.replace("`", "")
    lead = next(line for line in comment.splitlines() if "heavy" in line)
    assert "required by learn" in lead
    assert comment.index(lead) < comment.index("|")
    (accept,) = (line for line in comment.splitlines() if "sizeguard budget accept" in line)
    assert run(accept.partition("sizeguard ")[2]).code == 0
    assert (
        "max_growth.installed_size" in (work / "budgets.toml").read_text().partition("accepted")[2]
    )


def test_a_requirement_for_windows_counts_there_alone_and_a_cycle_once(run, index, work):
    package(index.folder, "colors-1.0", "app")
    package(index.folder, "colors-2.0")
    index.requires_python["2.0"] = ">=4"
    for platform in ("manylinux2014_x86_64", "win_amd64"):
        line = "colors; sys_platform == 'win32'"
        package(work / "dist", "app-1.0", line, tags=f"cp312-cp312-{platform}")
    assert names(run("report dist --with-deps --format json")) == [["app"], ["app", "colors"]]
    assert index.downloads == ["colors-1.0-py3-none-any.whl"]


def test_a_conflict_and_a_source_only_dependency_are_no_pass(run, index, work):
    package(index.folder, "mid-1.0", "demo>=2")
    (index.folder / "plain-1.0.tar.gz").write_bytes(b"")
    package(work / "dist", "app-1.0", "mid==1.0", "demo<2")
    package(work / "dist", "other-1.0", "plain")
    result = run("check dist --with-deps")
    assert result.code == 2
    conflict = "demo<2, required by app 1.0; demo>=2, required by mid 1.0, required by app 1.0"
    assert f"{APP}: these conflict: {conflict}" in result.err
    assert "plain, required by other 1.0, is published as source only" in result.err
    assert index.downloads == ["mid-1.0-py3-none-any.whl"]


def test_a_release_since_the_record_is_no_growth(run, index, work):
    project(work)
    (work / "budgets.toml").write_text(GROWTH)
    package(index.folder, "lib-1.0")
    package(work / "dist", "app-1.0", "lib; extra == 'more'")
    assert run("history record dist[more] --with-deps --store with").code == 0
    assert run("history record dist --store without").code == 0
    commit(work, "next")
    package(index.folder, "lib-2.0", size=50_000)
    for line in ("dist[more] --with-deps --store with", "dist[more] --with-deps --store without"):
        (finding,) = run(f"check {line} --require-base --format json").json["findings"]
        assert (finding["status"], finding["actual"]) == ("pass", 0)
        assert finding["baseline"] > 50_000
    (finding,) = run("check dist --store with --format json").json["findings"]
    assert (finding["status"], finding["actual"]) == ("pass", 0)
    assert run("dashboard --store with -o page.html").code == 0


@pytest.mark.parametrize(("size", "code", "status"), [(0, 0, "skipped"), (5000, 1, "fail")])
def test_a_baseline_that_cannot_be_installed_does_not_block_its_mend(run, work, size, code, status):
    package(work / "old", "app-0.9", "lib @ file:///lib.whl")
    package(work / "dist", "app-1.0", "app", "lib; os_name == 'java'", size=size)
    (work / "budgets.toml").write_text(f"{GROWTH}requires.allow_new = false\n")
    result = run("check dist --base old --with-deps --require-base --format json")
    expected = {"max_growth.installed_size": status, "requires.allow_new": "skipped"}
    assert (result.code, verdicts(result)) == (code, expected)
    assert "in the baseline, app-0.9-py3-none-any.whl: lib, required by app 0.9" in result.err


def test_a_published_wheel_with_an_extra_and_a_snapshot_of_it(run, index, work):
    wheel = package(index.folder, "app-1.0", "demo; extra == 'native'")
    assert run("report pypi:app[native]==1.0 --with-deps --format json -o all.json").code == 0
    (artifact,) = json.loads((work / "all.json").read_text())["artifacts"]
    assert [d["version"] for d in artifact["distributions"]] == ["1.0", "2.0"]
    alone = run(f"diff all.json {wheel} --format json")
    assert alone.json["artifacts"][0]["metrics"]["installed_size"]["delta"] == 0
    assert "only one side has dependencies" in alone.err
    line = f"diff {wheel}[] all.json --with-deps --format html -o page.html --summary diff.md"
    assert run(line).code == 0
    assert "demo" in (work / "diff.md").read_text().splitlines()[0]


def test_wrong_uses_are_refused(run, work):
    wheel = package(work, "app-1.0", "lib; extra == 'more'")
    before = wheel.read_bytes()
    assert "need --with-deps" in run(f"report {APP}[more]").err
    assert "needs a wheel" in run(f"report {FIXTURE_BIN / 'libsample.so'} --with-deps").err
    assert run(f"report {APP}[] --with-deps -o {APP}").code == 2
    assert wheel.read_bytes() == before


def test_the_first_budget_limits_what_is_installed(run, work):
    package(work / "dist", "app-1.0")
    result = run("budget init dist --with-deps --force")
    assert "with-deps: true" in result.out
    assert "max_growth.installed_size" in (work / "budgets.toml").read_text()
    checked = run("check dist --with-deps --format json")
    assert (checked.code, verdicts(checked)["max.installed_size"]) == (0, "pass")


def test_pandas_has_the_files_that_pip_installs(tmp_path, monkeypatch):
    cache = ROOT / ".cache" / "with-deps"
    monkeypatch.setenv("SIZEGUARD_CACHE_DIR", str(cache))
    python = "{}.{}".format(*sys.version_info)
    wheel, site = download("pandas==2.2.3", "manylinux2014_x86_64", python), tmp_path / "site"
    install = ["install", wheel, "--quiet", "--only-binary=:all:", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (ours,) = api.measure(wheel, with_deps=True, symbols=False).artifacts

    def is_shipped(path):
        written = ("/INSTALLER", "/REQUESTED", "/RECORD", "/direct_url.json")
        return not (path.endswith(written) or path.startswith(("bin/", "../")))

    theirs = {
        (item.name.lower().replace("_", "-"), item.version): {
            str(file): file.locate().stat().st_size for file in item.files if is_shipped(str(file))
        }
        for item in importlib.metadata.distributions(path=[str(site)])
    }
    members = {(d.name, d.version): [ours.members[n] for n in d.files] for d in ours.distributions}
    assert len(theirs) >= 4
    assert theirs == {
        key: {file.path: file.size for file in files if is_shipped(file.path)}
        for key, files in members.items()
    }
    assert ours.metrics.installed_size == sum(f.size for files in members.values() for f in files)
    (folder,) = api.measure(site, symbols=False).artifacts
    sizes = {str(p.relative_to(site)): p.stat().st_size for p in site.rglob("*") if p.is_file()}
    owned = sum(folder.members[n].size for d in folder.distributions for n in d.files)
    assert owned == folder.metrics.installed_size == sum(sizes.values())
    written = sum(size for path, size in sizes.items() if not is_shipped(path))
    replaced = sum(file.size for file in ours.members if not is_shipped(file.path))
    assert ours.metrics.installed_size - replaced == sum(sizes.values()) - written
