"""Which folders are one artifact, and whose each of their files is."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.installed import install, put, zipped
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.real_wheels import download

from sizeguard import InputError, measure, to_json
from sizeguard.analysis.breakdown.files import by_distribution, places_in

LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()


def one(path, **options):
    (artifact,) = measure(path, symbols=False, **options).artifacts
    return artifact


def owners(artifact):
    rows = by_distribution(artifact).items()
    return {m.path: name for name, files in rows for m in files if "-info" not in m.path}


def requires(path):
    return {item.name: item.requires for item in one(path).distributions if item.requires}


@pytest.mark.parametrize(
    ("site", "sign"),
    [
        ("", "x"),
        ("lib/python3.12/site-packages/", "pyvenv.cfg"),
        ("Lib/site-packages/", "pyvenv.cfg"),
        ("python/", "bin/x"),
        ("python/lib/python3.12/site-packages/", "bin/x"),
    ],
)
def test_an_installed_folder_and_its_zip_have_the_same_rows(tmp_path, site, sign):
    env = tmp_path / "env"
    install(env / site, "My_Pkg", {"p/a,b.py": b"x" * 50, "p/lib.so": LIBRARY}, "2.1")
    put(env, {sign: b"x", f"{site}p/__pycache__/a.cpython-312.pyc": b"xx"})
    folder, layer = one(env), one(zipped(env, tmp_path / "layer.zip"))
    assert (folder.name, folder.kind, layer.kind) == ("env", "directory", "zip")
    assert owners(folder) == {
        f"{site}p/a,b.py": "my-pkg",
        f"{site}p/lib.so": "my-pkg",
        f"{site}p/__pycache__/a.cpython-312.pyc": "[bytecode]",
        sign: "[no distribution]",
    }
    assert [(d.name, d.version) for d in folder.distributions] == [("my-pkg", "2.1")]
    assert layer.distributions == folder.distributions
    assert [binary.path for binary in folder.binaries] == [f"{site}p/lib.so"]
    on_disk = sum(file.stat().st_size for file in env.rglob("*") if file.is_file())
    assert sum(p.installed for p in places_in(folder)) == folder.metrics.file_size == on_disk
    assert sum(p.download for p in places_in(layer)) == layer.metrics.file_size


@pytest.mark.parametrize("site", [".venv/lib/python3.12/site-packages", "unpacked", "python"])
def test_a_tree_that_only_contains_packages_is_whole_on_request(tmp_path, site):
    install(tmp_path / site, "p", {"p.py": b"x"})
    put(tmp_path, {"libdep.so": LIBRARY, ".venv/pyvenv.cfg": b"x"})
    assert one(tmp_path).kind == "binary"
    assert owners(one(tmp_path, whole=True))[f"{site}/p.py"] == "p"


def test_wheels_stay_wheels(tmp_path):
    (install(tmp_path / "dist", "p", {"p.py": b"x"}) / "INSTALLER").unlink()
    renamed = one(zipped(tmp_path / "dist", tmp_path / "p.zip"))
    shutil.copy(DEMO_WHEEL, tmp_path / "dist")
    for wheel in (renamed, one(tmp_path / "dist")):
        assert (wheel.kind, wheel.distributions) == ("wheel", None)


def test_a_whole_folder_needs_no_packages_but_some_file(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        one(tmp_path, whole=True)
    put(tmp_path, {"a.txt": b"abc"})
    artifact = one(tmp_path, whole=True)
    assert (artifact.metrics.installed_size, artifact.distributions) == (3, None)


def test_links_count_once_and_are_never_followed(tmp_path):
    env = tmp_path / "env"
    install(env, "p", {"p/lib.so": LIBRARY})
    before = one(env).metrics
    put(tmp_path, {"outside/big.so": LIBRARY})
    os.link(env / "p/lib.so", env / "p/same.so")
    os.link(env / "p/lib.so", tmp_path / "cached.so")
    targets = {"a.so": "p/lib.so", "b": tmp_path / "outside", "c": "..", "d": "d", "e": "gone"}
    for name, target in targets.items():
        (env / name).symlink_to(target)
    os.mkfifo(env / "pipe")
    artifact = one(env)
    assert (artifact.metrics, len(artifact.binaries)) == (before, 1)
    assert artifact.links == [*targets, "p/same.so"]
    assert [file.path for file in artifact.unopened] == ["b", "c"]
    assert str(tmp_path) not in str(to_json(measure(env, symbols=False)))


def test_odd_files_leave_the_rest_measurable(tmp_path):
    env = tmp_path / "env"
    odd = {"p/empty.so": b"", "p/cut.so": LIBRARY[:700], "p/cut.zip": b"PK\3\4" + bytes(99)}
    odd["p/cut.a"] = (FIXTURE_BIN / "libsample.a").read_bytes()[:900]
    install(env, "p", {**odd, "p/ok.so": LIBRARY, "p/pip.whl": DEMO_WHEEL.read_bytes()})
    put(env, {os.fsdecode(b"caf\xe9.py"): b"x"})
    with (env / "huge.dat").open("wb") as file:
        file.truncate(1 << 40)
    artifact = one(env, jobs=2)
    assert [binary.path for binary in artifact.binaries] == ["p/ok.so"]
    assert {file.path for file in artifact.unopened} >= odd.keys()
    assert artifact.metrics.installed_size > 1 << 40
    assert artifact.nested.binaries


def test_a_zip_of_packages_survives_a_damaged_binary_too(tmp_path):
    install(tmp_path / "env", "p", {"cut.so": LIBRARY[:700]})
    (file,) = one(zipped(tmp_path / "env", tmp_path / "f.zip")).unopened
    assert (file.path, file.kind) == ("cut.so", "binary")


def test_odd_metadata_still_gives_each_file_one_owner(tmp_path):
    site = tmp_path / "lib/python3.12/site-packages"
    install(site, "a", {"shared.py": b"old", "../../../bin/tool": b"#!"})
    install(site, "b", {"shared.py": b"newer", "b/_vendor/v-1.dist-info/METADATA": b"Name: v"})
    install(site, "editable", {"__editable__.e.pth": str(tmp_path).encode()})
    (install(site, "bare", {"bare/x.py": b"x"}) / "RECORD").unlink()
    damaged = install(site, "damaged", {"d.py": b"x"}, "3")
    put(
        damaged, {"METADATA": bytes(range(256)), "RECORD": b'/etc/passwd\n\xff,\0\n"' + bytes(9**6)}
    )
    put(
        site,
        {"egg-2.egg-info/PKG-INFO": b"Name: egg\nVersion: 2", "hen.py": b"x", "henna.py": b"x"},
    )
    put(site, {"egg-2.egg-info/top_level.txt": b"hen", "egg-2.egg-info/requires.txt": b"a\n[x]\nb"})
    put(tmp_path, {"pyvenv.cfg": b"x"})
    artifact = one(tmp_path)
    assert {path.rpartition("/")[2]: name for path, name in owners(artifact).items()} == {
        "tool": "a",
        "shared.py": "b",
        "__editable__.e.pth": "editable",
        "x.py": "bare",
        "hen.py": "egg",
        **dict.fromkeys(("d.py", "henna.py", "pyvenv.cfg"), "[no distribution]"),
    }
    versions = {item.name: item.version for item in artifact.distributions}
    assert (versions["damaged"], versions["egg"], "v" in versions) == ("3", "2", False)
    assert requires(tmp_path) == {"egg": ["a"]}
    files = [index for item in artifact.distributions for index in item.files]
    assert len(files) == len(set(files))


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("cp39-cp39-win_amd64", ["colorama", "plain", "tomli"]),
        ("cp312-cp312-manylinux_2_17_x86_64", ["plain"]),
    ],
)
def test_markers_are_those_of_the_folder(tmp_path, tag, expected):
    lines = ['colorama; os_name == "nt"', 'tomli; python_version < "3.11"', "Plain>=1", "gone", "?"]
    install(tmp_path, "app", {}, requires=lines, tag=tag)
    for name in ("colorama", "tomli", "plain", "quoted-in-the-readme"):
        install(tmp_path, name, {})
    assert requires(tmp_path) == {"app": expected}


def test_an_extra_counts_if_it_is_asked_for_or_explains_a_package(tmp_path):
    extras = {"mine": "test", "orphan": "plot", "half": "all", "missing": "all", "lib": "docs"}
    lines = [f'{name}; extra == "{extra}"' for name, extra in extras.items()]
    install(tmp_path, "app", {}, requires=[*lines, "lib[Fast]"], requested=True)
    install(tmp_path, "lib", {}, requires=['speed; extra == "fast"', 'mine; extra == "x"', "app"])
    install(tmp_path, "mine", {}, requested=True)
    for name in ("orphan", "half", "speed"):
        install(tmp_path, name, {})
    assert requires(tmp_path) == {"app": ["lib", "orphan"], "lib": ["app", "speed"]}


def test_uv_marks_everything_as_requested(tmp_path):
    install(tmp_path, "app", {}, requires=["lib"], requested=True, by="uv")
    install(tmp_path, "lib", {}, requested=True, by="uv")
    assert [d.name for d in one(tmp_path).distributions if d.is_requested] == ["app"]


@pytest.mark.slow
def test_the_rows_of_pandas_are_what_pip_installed(tmp_path):
    pins = "pandas==2.2.3 numpy==2.1.3 python-dateutil==2.9.0.post0 pytz==2024.2 tzdata==2024.2"
    platform, site = "manylinux2014_x86_64", tmp_path / "site"
    pandas, *others = (download(pin, platform, "3.11") for pin in (*pins.split(), "six==1.17.0"))
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-compile"]
    pip += ["--only-binary=:all:", f"--platform={platform}", "--python-version=3.11"]
    links = [f"--find-links={wheel}" for wheel in others]
    subprocess.run([*pip, *links, "--target", site, pandas], check=True, capture_output=True)
    artifact = one(site)
    expected = {
        item.name: sum((site / str(f).removeprefix("../../")).stat().st_size for f in item.files)
        for item in importlib.metadata.distributions(path=[str(site)])
    }
    assert {place.name: place.installed for place in places_in(artifact)} == expected
    on_disk = sum(Path(top, n).stat().st_size for top, _, names in os.walk(site) for n in names)
    assert sum(expected.values()) == artifact.metrics.installed_size == on_disk
    assert requires(site) == {
        "pandas": ["numpy", "python-dateutil", "pytz", "tzdata"],
        "python-dateutil": ["six"],
    }
