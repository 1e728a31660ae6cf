import json
import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from msgspec.structs import replace
from support.command import run
from support.real_wheels import download
from support.snapshots import binary, snapshot, wheel
from support.wheels import make_wheel, unpacked

from sizeguard import advise, measure
from sizeguard.analysis.advice.rules.stable_abi import audit
from sizeguard.snapshot.model import Evidence, WheelInfo

SOURCE = """#include <Python.h>
static PyObject *twice(PyObject *m, PyObject *x) { return PyNumber_Add(x, x); }
static PyMethodDef methods[] = {{"twice", twice, METH_O, 0}, {0}};
static PyModuleDef def = {PyModuleDef_HEAD_INIT, "m", 0, -1, methods};
PyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&def); }
"""


def built(python, size, imports=("PyLong_FromLong",), owner=None, platform="win_amd64"):
    tag = f"{python if '-' in python else f'{python}-{python}'}-{platform}"
    evidence = [Evidence("library", owner)] if owner else []
    module = binary(imports={"": list(imports)}, evidence=evidence)
    artifact = wheel(module, name=f"pkg-1.0-{tag}.whl", size=size)
    return replace(artifact, wheel=WheelInfo("pkg", "1.0", [tag]))


def findings(*wheels):
    return [f for f in advise(snapshot(*wheels)).findings if f.rule == "stable-abi"]


def test_each_platform_keeps_its_largest_wheel_and_those_of_other_abis():
    uses = ("PyObject_GetBuffer", "_PyLong_New", "malloc")  # buffers are stable since 3.11
    sizes = {"cp310": 1, "cp311": 20, "cp312": 300, "cp313": 4000}
    sizes |= {"cp313-cp313t": 50_000, "pp310-pypy310_pp73": 600_000}
    wheels = [built(python, size, uses) for python, size in sizes.items()]
    (found,) = findings(*wheels, built("cp312", 7, platform="win32"))
    assert (found.subject, found.release_saving, found.saving) == ("pkg 1.0 windows-x86_64", 320, 0)
    assert found.names == ["_PyLong_New"]
    assert "3 wheels stay, for older Pythons and free-threaded Python and PyPy" in found.evidence
    assert "Py_LIMITED_API=0x030B0000" in found.fix


@pytest.mark.parametrize(
    ("owner", "saving", "words"),
    [
        ("pyo3", 200, "`abi3-py311`"),
        ("Cython", 200, "Cython 3.1"),
        ("nanobind", 100, "`STABLE_ABI`"),
        ("pybind11", 100, "pybind11 cannot"),
    ],
)
def test_the_binding_decides_the_switch_and_the_lowest_python(owner, saving, words):
    (found,) = findings(*(built(f"cp3{n}", 100, owner=owner) for n in (11, 12, 13)))
    assert found.release_saving == saving
    assert words in found.fix


def test_a_report_says_how_many_releases_fit_the_quota(tmp_path):
    for tag in ("py3-none-win32", "py3-none-win_amd64"):
        make_wheel(tmp_path / f"my_pkg-1.0-{tag}.whl", {"a.py": b"pass"})
    with tarfile.open(tmp_path / "My.Pkg-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(__file__, "a.py")
    fitting = 10 * 2**30 // sum(path.stat().st_size for path in tmp_path.iterdir())
    said = " ".join(run("report", tmp_path).out.split())
    assert f"in 2 wheels and its sdist: {fitting:,} such releases fit" in said
    make_wheel(tmp_path / "my_pkg-1.1-py3-none-win32.whl", {"a.py": b"pass"})
    assert "quota" not in run("report", tmp_path).out


def abi3audit(path):
    command = [sys.executable, "-m", "abi3audit", "--report", "--assume-minimum-abi3", "3.2", path]
    (spec,) = json.loads(subprocess.run(command, capture_output=True).stdout)["specs"].values()
    return [module["result"] for module in spec["wheel"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "platform"),
    [
        ("kiwisolver==1.4.8", "manylinux2014_x86_64"),
        ("kiwisolver==1.4.8", "macosx_14_0_universal2"),
        ("orjson==3.10.15", "win_amd64"),
    ],
)
def test_the_symbols_agree_with_abi3audit(requirement, platform):
    path = download(requirement, platform)
    results, ours = abi3audit(path), audit(measure(path, infer=False).artifacts[0])
    assert ours.outside == {name for result in results for name in result["non_abi3_symbols"]}
    assert {name: f"3.{minor}" for name, minor in ours.added.items() if minor > 2} == {
        name: added for result in results for name, added in result["future_abi3_objects"].items()
    }


def setuptools_wheel(folder, flags="", extension="", table=""):
    folder.mkdir()
    (folder / "m.c").write_text(SOURCE)
    (folder / "pyproject.toml").write_text(f'[project]\nname = "m"\nversion = "1"\n{table}')
    (folder / "setup.py").write_text(
        f"from setuptools import *\nsetup(ext_modules=[Extension('m', ['m.c'], {extension})])"
    )
    command = [sys.executable, "-c", "from setuptools.build_meta import *; build_wheel('dist')"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": f"-O0 -g0 {flags}"}, check=True)
    (path,) = folder.glob("dist/*.whl")
    return path


@pytest.mark.slow
def test_the_fix_as_printed_builds_an_abi3_wheel(tmp_path):
    before, minor = setuptools_wheel(tmp_path / "before"), sys.version_info.minor
    shutil.copy(before, before.with_name(before.name.replace(f"cp3{minor}", f"cp3{minor + 1}")))
    (found,) = findings(*measure(before.parent).artifacts)
    assert found.names == []
    flag, extension, key, table = re.findall("`(.*?)`", found.fix)
    after = setuptools_wheel(tmp_path / "after", flag, extension, f"{table}\n{key}")
    assert f"-cp3{minor}-abi3-" in after.name
    (result,) = abi3audit(after)
    assert result["is_abi3"]
    assert result["is_abi3_baseline_compatible"]
    assert after.stat().st_size == pytest.approx(found.release_saving, rel=0.25)
    use = [sys.executable, "-c", "import m; assert m.twice(21) == 42 and 'abi3' in m.__file__"]
    subprocess.run(use, cwd=unpacked(after), check=True)
