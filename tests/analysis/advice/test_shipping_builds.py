"""Apply each printed setting with the real back end, and build again."""

import os
import random
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import tomlkit
from support import toolchains
from support.paths import FIXTURE_BIN
from support.toolchains import call
from support.wheels import unpacked

from sizeguard import advise, measure
from sizeguard.toolchains.back_ends import back_end_of

pytestmark = pytest.mark.slow

PYTHON = "{}{}".format(*sys.version_info)
LIBRARY = (FIXTURE_BIN / "libsample-stripped.so").read_bytes()
TEXT = random.Random(0).randbytes(10_000).hex().encode()
STAYING = {
    "pkg/__init__.py": b"from . import sub, testing\n",
    "pkg/sub/__init__.py": b"",
    "pkg/testing/__init__.py": b"",
    "pkg/test/__init__.py": b"class Client: pass\n",
    "pkg/runtime.c": b"int compiled_when_it_runs;\n",
    "pkg/sub/fast.pyx": b"pass\n",
    "pkg/sub/a/b/deep.pyx": b"pass\n",
    f"pkg/sub/fast.cpython-{PYTHON}-x86_64-linux-gnu.so": LIBRARY,
}
LEAVING = {
    "test-files": {
        "pkg/tests/__init__.py": b"",
        "pkg/tests/test_a.py": TEXT,
        "pkg/tests/deep/input.txt": TEXT,
        "pkg/sub/tests/test_b.py": TEXT,
        "pkg/test/data/model.txt": TEXT,
    },
    "generated-sources": {"pkg/sub/fast.c": TEXT, "pkg/sub/a/b/deep.c": TEXT},
    "debug-files": {
        "pkg/a.pdb": b"Microsoft C/C++ MSF 7.00\r\n" + TEXT,
        "pkg/sub/b.pdb": b"Microsoft C/C++ MSF 7.00\r\n" + TEXT,
        "pkg/c.dylib.dSYM/Contents/Info.plist": TEXT,
    },
    "foreign-binary": {
        "pkg/sub/fast.cpython-38-x86_64-linux-gnu.so": (FIXTURE_BIN / "libdep.so").read_bytes()
    },
}
HATCH_HOOK = """from hatchling.builders.hooks.plugin.interface import BuildHookInterface
class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        build_data["infer_tag"] = True
"""
SETUP = """import setuptools
class Native(setuptools.Distribution):
    def has_ext_modules(self):
        return True
setuptools.setup(distclass=Native)
"""
CMAKE = "cmake_minimum_required(VERSION 3.20)\n"
MESON = "project('pkg')\npy = import('python').find_installation(pure: false)\n"
# The module to call, its part of pyproject.toml, and its other files.
BACK_ENDS = {
    "setuptools": (
        "setuptools.build_meta",
        '[tool.setuptools.packages.find]\nwhere = ["src"]',
        {"MANIFEST.in": "graft src/pkg\n", "setup.py": SETUP},
    ),
    "scikit-build-core": (
        "scikit_build_core.build",
        "",
        {"CMakeLists.txt": CMAKE + "project(pkg NONE)\n"},
    ),
    "meson-python": (
        "mesonpy",
        "",
        {},
    ),
    "maturin": (
        "maturin",
        '[tool.maturin]\nmodule-name = "pkg.native"\npython-source = "src"',
        {
            "Cargo.toml": '[package]\nname = "pkg"\nversion = "1.0.0"\nedition = "2021"\n'
            '[lib]\ncrate-type = ["cdylib"]\n[profile.release]\nstrip = true\n'
            '[dependencies]\npyo3-ffi = { path = "ffi", features = ["extension-module"] }\n',
            "src/lib.rs": '#[no_mangle] extern "C" fn PyInit_native(x: i32) -> i32 { x + 1 }\n',
            # An empty crate of this name is enough for maturin to tag the wheel for one Python.
            "ffi/Cargo.toml": '[package]\nname = "pyo3-ffi"\nversion = "0.25.0"\n'
            'edition = "2021"\n[features]\nextension-module = []\n',
            "ffi/src/lib.rs": "",
        },
    ),
    "hatchling": (
        "hatchling.build",
        "[tool.hatch.build.hooks.custom]",
        {"hatch_build.py": HATCH_HOOK},
    ),
}


def write_project(root, back_end, files):
    module, settings, own = BACK_ENDS[back_end]
    pyproject = f'[build-system]\nrequires = []\nbuild-backend = "{module}"\n'
    pyproject += f'[project]\nname = "pkg"\nversion = "1.0.0"\n{settings}\n'
    for name, content in ({"pyproject.toml": pyproject} | own | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def write_package(root, back_end, files):
    write_project(root, back_end, {f"src/{name}": data for name, data in files.items()})
    if back_end == "meson-python":
        lines = [
            f"py.install_sources('src/{name}', subdir: '{name.rpartition('/')[0]}')\n"
            for name in files
            if not name.startswith("pkg/tests/")
        ]
        lines.append("install_subdir('src/pkg/tests', install_dir: py.get_install_dir() / 'pkg')")
        (root / "meson.build").write_text(MESON + "".join(lines))


def build(root, back_end, folder):
    (root / folder).mkdir()
    script = f"import {BACK_ENDS[back_end][0]} as b; b.build_wheel('{folder}')"
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-c", script], cwd=root, env=env, check=True, timeout=300)
    (wheel,) = (root / folder).glob("*.whl")
    return wheel


def add_to(table, settings):
    for key, value in settings.items():
        if isinstance(value, dict):
            add_to(table.setdefault(key, {}), value)
        else:
            table.setdefault(key, []).extend(value)


def follow(root, fix):
    config = tomllib.loads((root / "pyproject.toml").read_text())
    lines = []
    for code in re.findall(r"`([^`]+)`", fix):
        if code.startswith("["):
            add_to(config, tomllib.loads("\n".join([code, *lines])))
            lines = []
        elif " = " in code:
            lines.append(code)
    (root / "pyproject.toml").write_text(tomlkit.dumps(config))
    if "delete `build/`" in fix:
        shutil.rmtree(root / "build", ignore_errors=True)


def findings(snapshot, rules):
    return [finding for finding in advise(snapshot).findings if finding.rule in rules]


def installed(snapshot):
    return snapshot.artifacts[0].metrics.installed_size


def package_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.startswith("pkg/native.")]
    return {name for name in names if re.fullmatch(r"pkg/.*[^/]", name)}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_printed_settings_leave_out_those_files_and_no_others(tmp_path, back_end):
    rules = list(LEAVING)
    files = STAYING | {name: data for rule in rules for name, data in LEAVING[rule].items()}
    write_package(tmp_path, back_end, files)
    old = build(tmp_path, back_end, "before")
    before = measure(old)
    assert back_end_of(before.artifacts[0]).name == back_end
    found = findings(before, rules)
    assert {f.rule: f.saving for f in found} == {
        rule: sum(map(len, LEAVING[rule].values())) for rule in rules
    }
    for finding in found:
        follow(tmp_path, finding.fix)
    new = build(tmp_path, back_end, "after")
    after = measure(new)
    assert package_files(new) == set(STAYING)
    gain = installed(before) - installed(after)
    assert gain == pytest.approx(sum(finding.saving for finding in found), rel=0.02)
    assert not findings(after, rules)
    script = f"import sys; sys.path.insert(0, {str(new)!r}); import pkg.test"
    subprocess.run([sys.executable, "-I", "-c", script], check=True)
    if back_end == "maturin":
        assert call(next(unpacked(new).glob("pkg/native.*")), "PyInit_native") == 4


@pytest.mark.parametrize("back_end", [name for name in BACK_ENDS if name != "scikit-build-core"])
def test_the_printed_setting_leaves_out_version_links(tmp_path, back_end):
    source = "EXPORT int entry(int x) { return x + 1; }"
    library = toolchains.build(tmp_path / "x", "gcc-bfd", source, link_flags="-Wl,-h,libx.so.1")
    names = [f"pkg/libx.so{version}" for version in ("", ".1", ".1.2.3")]
    files = {"pkg/__init__.py": b"", "pkg/tests/__init__.py": b""}
    write_package(tmp_path, back_end, files | dict.fromkeys(names, library.read_bytes()))
    before = measure(build(tmp_path, back_end, "before"))
    (finding,) = findings(before, ["duplicate-file"])
    follow(tmp_path, finding.fix)
    after = measure(wheel := build(tmp_path, back_end, "after"))
    assert installed(before) - installed(after) == pytest.approx(finding.saving, rel=0.02)
    assert not findings(after, ["duplicate-file"])
    assert call(unpacked(wheel) / "pkg/libx.so.1") == 4


def test_a_library_built_without_a_version_is_packed_once(tmp_path):
    versions = "set_target_properties(x PROPERTIES VERSION 1.2.3 SOVERSION 1)\n"
    cmake = CMAKE + "project(pkg C)\nadd_library(x SHARED x.c)\n"
    cmake += "install(TARGETS x DESTINATION pkg)\n"
    sources = {"CMakeLists.txt": cmake + versions, "x.c": "int x(void) { return 7; }\n"}
    write_project(tmp_path, "scikit-build-core", sources)
    before = measure(build(tmp_path, "scikit-build-core", "before"))
    (finding,) = findings(before, ["duplicate-file"])
    assert finding.subject == "pkg/libx.so.1"
    assert "drop `VERSION` and `SOVERSION`" in finding.fix
    assert "NAMELINK_SKIP" not in finding.fix
    (tmp_path / "CMakeLists.txt").write_text(cmake)
    wheel = build(tmp_path, "scikit-build-core", "after")
    after = measure(wheel)
    assert installed(before) - installed(after) == pytest.approx(finding.saving, rel=0.1)
    assert not findings(after, ["duplicate-file"])
    with zipfile.ZipFile(wheel) as archive:
        library = archive.extract("pkg/libx.so", tmp_path / "site")
    script = f"import ctypes; assert ctypes.CDLL({library!r}).x() == 7"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_meson_leaves_tests_out_of_a_folder_that_it_installs_whole(tmp_path):
    install = MESON + "install_subdir('pkg', install_dir: py.get_install_dir()%s)"
    files = {"pkg/__init__.py": b"", "pkg/tests/test_a.py": TEXT, "meson.build": install % ""}
    write_project(tmp_path, "meson-python", files)
    (finding,) = findings(measure(build(tmp_path, "meson-python", "before")), ["test-files"])
    assert "`exclude_directories`" in finding.fix
    (tmp_path / "meson.build").write_text(install % ", exclude_directories: ['tests']")
    assert package_files(build(tmp_path, "meson-python", "after")) == {"pkg/__init__.py"}
