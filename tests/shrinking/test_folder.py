import base64
import csv
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from support.command import run
from support.paths import ROOT
from support.real_wheels import download
from support.wheels import make_wheel

from sizeguard import advise, measure, shrink
from sizeguard.analysis.with_deps import joined
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Distribution, Snapshot

LIBRARY = (ROOT / "fixtures" / "bin" / "libsample.so").read_bytes()
TEST = b"# a test\n" * 500
PACKAGES = {
    "a": {
        "a/__init__.py": b"try:\n    from b.core.tests import helper\nexcept OSError:\n    pass\n",
        "a/run.py": b"def test():\n    import a.tests\n",
        "a/libsample.so": LIBRARY,
        "a/tests/test_a.py": TEST,
    },
    "b": {
        "b/core/tests/helper.py": b"from ...io.tests.base import *\n",
        "b/core/tests/test_core.py": TEST,
        "b/io/tests/base.py": b"",
        "b/io/tests/test_io.py": TEST,
        "b/tests/test_b.py": TEST,
    },
}


def row(name, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return [name, f"sha256={digest}", str(len(content))]


def install(site):
    for name, own in PACKAGES.items():
        info = f"{name}-1.dist-info"
        files = own | {f"{info}/METADATA": f"Name: {name}\nVersion: 1\n".encode()}
        rows = [*(row(*pair) for pair in files.items()), [f"{info}/RECORD", "", ""]]
        files[f"{info}/RECORD"] = "".join(",".join(r) + "\n" for r in rows).encode()
        files[f"{name}/__pycache__/x.cpython-311.pyc"] = bytes(3000)
        for path, content in files.items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_bytes(content)
    return site


def assert_records_hold(site):
    records = list(site.glob("*.dist-info/RECORD"))
    assert len(records) > 1
    for record in records:
        for name, digest, size in csv.reader(record.read_text().splitlines()):
            content = (site / name.replace("../../", "")).read_bytes()
            assert not digest or [name, digest, size] == row(name, content)


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def site(tmp_path):
    return install(tmp_path / "site")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_only_what_nothing_imports_goes_and_the_records_follow(tmp_path, is_zipped):
    given, inner = tmp_path / "env", "lib/python3.11/site-packages"
    before = files_of(install(given / inner))
    (given / "pyvenv.cfg").touch()
    if is_zipped:
        given = shutil.make_archive(given, "zip", given)
    (done,) = shrink(given, tmp_path / "out", drop=["test-files", "bytecode"]).artifacts
    if is_zipped:
        shutil.unpack_archive(tmp_path / "out/env.zip", tmp_path / "out/env")
    copy = tmp_path / "out/env" / inner
    gone = {name for name in before if name.startswith(("a/tests", "b/tests")) or ".pyc" in name}
    assert before.keys() - files_of(copy).keys() == gone
    assert not (copy / "a/tests").exists()
    assert (copy / "a/libsample.so").stat().st_size < len(LIBRARY)
    assert done.new_installed_size == sum(map(len, files_of(copy).values()))
    assert_records_hold(copy)
    assert files_of(tmp_path / "env" / inner) == before


def test_links_modes_times_and_empty_folders_stay(site, tmp_path):
    (site / "a/tests/out").symlink_to(tmp_path)
    (site / "out").symlink_to(tmp_path)
    (site / "empty").mkdir(0o750)
    (site / "a/libsample.so").chmod(0o555)
    os.link(site / "a/libsample.so", site / "b/twin.so")
    os.link(site / "a/tests/test_a.py", site / "b/kept.py")
    os.utime(site / "a/run.py", (5, 1_000_000))
    shrink(site, tmp_path / "out", drop="test-files")
    copy = tmp_path / "out/site"
    assert (copy / "out").readlink() == tmp_path
    assert (copy / "b/twin.so").samefile(copy / "a/libsample.so")
    assert (copy / "b/kept.py").read_bytes() == TEST
    assert not (copy / "a/tests").exists()
    assert [(copy / n).stat().st_mode & 0o777 for n in ("empty", "b/twin.so")] == [0o750, 0o555]
    assert (copy / "a/run.py").stat().st_mtime == 1_000_000


def test_it_replaces_only_its_own_untouched_result(site, tmp_path):
    out, before = tmp_path / "out", files_of(site)
    shrink(site, out)
    (out / "site/a/__pycache__/new.cpython-311.pyc").touch()
    shrink(site, out, drop="test-files")
    assert not (out / "site/a/tests").exists()
    (out / "site/handler.py").write_text("mine")
    (tmp_path / "other/site").mkdir(parents=True)
    (tmp_path / "link").symlink_to(site)
    refusals = {out: "not an earlier", tmp_path / "other": "not an earlier", tmp_path: "an input"}
    for folder, why in (
        refusals | {site / "in": "lies in", tmp_path / "link/x": "lies in"}
    ).items():
        with pytest.raises(SizeguardError, match=why):
            shrink(site, folder)
    assert (out / "site/handler.py").read_text() == "mine"
    assert files_of(site) == before


def test_a_failure_leaves_the_earlier_result(site, tmp_path):
    shrink(site, tmp_path / "out")
    before = files_of(tmp_path / "out")
    (site / "b-1.dist-info/RECORD").write_bytes(b"\xff")
    with pytest.raises(SizeguardError, match=r"b-1\.dist-info/RECORD cannot be read"):
        shrink(site, tmp_path / "out", drop="bytecode")
    assert files_of(tmp_path / "out") == before


def test_any_folder_is_copied_whole_and_a_checksum_protects_its_binary(tmp_path):
    (app := tmp_path / "app").mkdir()
    files = {"a.so": LIBRARY, "sums.txt": hashlib.sha256(LIBRARY).hexdigest().encode()}
    for name, content in files.items():
        (app / name).write_bytes(content)
    result = run("shrink", "app", "--whole", "-o", "out", cwd=tmp_path)
    assert "sums.txt holds its checksum" in result.out
    assert files_of(tmp_path / "out/app") == files


def test_advice_goes_by_distribution_and_its_commands_gain_what_it_says(site, tmp_path):
    findings = run("advise", ".", "--format", "json", cwd=site).json["findings"]
    found = {(f["rule"], f["subject"]): f for f in findings}
    assert found.keys() == {
        *(("test-files", "a"), ("test-files", "b")),
        *(("bytecode", "[bytecode]"), ("unstripped", "a")),
    }
    _, *command = shlex.split(found["test-files", "a"]["fix"].split("`")[1])
    (done,) = run(*command, "--format", "json", cwd=site).json["artifacts"]
    promised = sum(f["saving"] for f in findings if f["rule"] != "bytecode")
    assert done["old_size"] - done["new_size"] == pytest.approx(promised, rel=0.05)


def test_with_its_dependencies_a_wheel_keeps_its_own_advice(tmp_path):
    paths = (
        make_wheel(tmp_path / f"{n}-1-py3-none-any.whl", {f"{n}/libsample.so": LIBRARY})
        for n in "ab"
    )
    own, other = (measure(path).artifacts[0] for path in paths)
    entries = (Distribution(name=name, version="1", files=[]) for name in "ab")
    whole = joined(list(zip(entries, (own, other), strict=True)))
    findings = advise(Snapshot(artifacts=[whole])).findings
    assert [f for f in findings if not f.distribution] == advise(Snapshot(artifacts=[own])).findings
    assert [(f.rule, f.distribution) for f in findings if f.distribution] == [("unstripped", "b")]


@pytest.mark.slow
def test_numpy_still_works_without_its_tests(tmp_path):
    """This release's `numpy.testing` imports a module from a test folder."""
    python = "{}.{}".format(*sys.version_info)
    with zipfile.ZipFile(download("numpy==2.2.6", "manylinux2014_x86_64", python)) as wheel:
        wheel.extractall(tmp_path / "site")
    (done,) = shrink(tmp_path / "site", tmp_path / "out", drop="test-files").artifacts
    assert "numpy/lib/tests/test_io.py" in done.dropped
    assert (tmp_path / "out/site/numpy/_core/tests/_natype.py").exists()
    use = "import numpy.testing as t, numpy as n; t.assert_allclose(n.linalg.det(n.eye(3) * 2), 8)"
    subprocess.run([sys.executable, "-S", "-c", use], cwd=tmp_path / "out/site", check=True)
