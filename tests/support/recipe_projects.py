"""Small projects that take their build set-up from the recipes of the manual."""

import os
import re
import sys
from pathlib import Path

from support.command import run
from support.paths import ROOT

PAGE = (ROOT / "docs" / "names.md").read_text("utf-8")
CMAKE = "CMake with scikit-build-core"
BASH = ("bash", "-eo", "pipefail", "-c")
TOOLS = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

# Neither function is exported, and the static one is in no list of global symbols.
CODEC = """
namespace codec {
[[gnu::noipa]] static unsigned mix(unsigned n) { return (n ^ n >> 7) * 2654435761u; }
[[gnu::noipa]] unsigned checksum(unsigned n) {
    unsigned sum = 0;
    while (n) sum += mix(n--);
    return sum;
}
}
"""
PYBIND11 = """
#include <pybind11/pybind11.h>
PYBIND11_MODULE(_core, module) { module.def("checksum", &codec::checksum); }
"""
C_API = """
#include <Python.h>
static PyObject* call(PyObject*, PyObject* n) {
    return PyLong_FromUnsignedLong(codec::checksum(PyLong_AsUnsignedLong(n)));
}
static PyMethodDef methods[] = {{"checksum", call, METH_O, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", nullptr, 0, methods};
PyMODINIT_FUNC PyInit__core() { return PyModule_Create(&module); }
"""
CRATE = """
[package]
name = "example"
version = "1.0.0"
edition = "2021"

[lib]
name = "_core"
crate-type = ["cdylib"]
"""
RUST = """
mod codec {
    #[inline(never)]
    fn mix(n: u32) -> u32 { (n ^ n >> 7).wrapping_mul(2654435761) }
    #[inline(never)]
    pub fn checksum(n: u32) -> u32 { (1..=n).map(mix).fold(0, u32::wrapping_add) }
}

#[no_mangle]
pub extern "C" fn example_checksum(n: u32) -> u32 { codec::checksum(n).max(1) }
"""


def recipe(heading: str, language: str, page: str = PAGE) -> str:
    """The one block of this language between the heading and the next."""
    section = re.search(rf"(?ms)^##+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", page)[1]
    (block,) = re.findall(rf"(?s)```{language}\n(.*?)```", section)
    return block


def _pyproject(backend: str) -> str:
    return (
        f'[build-system]\nrequires = []\nbuild-backend = "{backend}"\n'
        '[project]\nname = "example"\nversion = "1.0"\n'
    )


def _cmake(heading: str) -> dict[str, str]:
    start = "cmake_minimum_required(VERSION 3.25)\nproject(example CXX)\n"
    return {
        "pyproject.toml": _pyproject("scikit_build_core.build") + recipe(CMAKE, "toml"),
        "CMakeLists.txt": start + recipe(CMAKE, "cmake") + recipe(heading, "cmake"),
        "core.cpp": CODEC + PYBIND11,
    }


def files_of(name: str) -> dict[str, str]:
    if name == "maturin":
        # Without PyO3, so that no crate is downloaded.
        settings = recipe(name, "toml") + 'bindings = "cffi"\n'
        return {
            "pyproject.toml": _pyproject("maturin") + settings,
            "Cargo.toml": CRATE,
            "build.rs": recipe(name, "rust"),
            "src/lib.rs": RUST,
            "target/header.h": "unsigned example_checksum(unsigned n);\n",
        }
    if name == "meson-python":
        return {
            "pyproject.toml": _pyproject("mesonpy"),
            "meson.build": "project('example', 'cpp')\n" + recipe(name, "meson"),
            "core.cpp": CODEC + C_API,
        }
    return _cmake(name)


def shell(script: str, folder: Path, **env) -> str:
    done = run(script, program=BASH, cwd=folder, env=TOOLS | env)
    assert done.code == 0, done.out + done.err
    return done.out


def build_wheel(name: str, folder: Path, **env) -> Path:
    """Build with the tools of the dev extra."""
    for path, text in files_of(name).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    command = recipe(name, "sh") if name == "meson-python" else "python -m build --wheel"
    shell(f"{command.strip()} --no-isolation", folder, **env)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel
