"""One small extension as a project of each build back end, with something for each step to gain."""

from pathlib import Path

CHAIN = "".join(
    f"long stage{n}(long *v, long k) {{ long s = 0; "
    f"for (long i = 0; i < k; i++) s += v[i] * {n + 2} + (v[i] >> {n % 7}); return s; }}\n"
    f"long unused{n}(long a) {{ return a * {n} % {n + 7} + a / {n + 3}; }}\n"
    for n in range(12)
)
MODULE = """#include <Python.h>
STAGES
static PyObject *total(PyObject *self, PyObject *count) {
    long v[64], k = PyLong_AsLong(count);
    for (long i = 0; i < 64; i++) v[i] = i;
    return PyLong_FromLong(SUM);
}
static PyObject *is_small(PyObject *self, PyObject *none) {
#ifdef __OPTIMIZE_SIZE__
    Py_RETURN_TRUE;
#endif
    Py_RETURN_FALSE;
}
static PyMethodDef methods[] = {{"total", total, METH_O}, {"is_small", is_small, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", 0, -1, methods};
PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&module); }
""".replace("STAGES", "".join(f"long stage{n}(long *, long);" for n in range(12))).replace(
    "SUM", " + ".join(f"stage{n}(v, k)" for n in range(12))
)
RUST = """use pyo3::{ffi, prelude::*};
#[no_mangle]
pub unsafe extern "C" fn PyInit__core() -> *mut ffi::PyObject {
    let definition: &mut ffi::PyModuleDef = Box::leak(Box::new(std::mem::zeroed()));
    definition.m_base = ffi::PyModuleDef_HEAD_INIT;
    definition.m_name = "_core\\0".as_ptr().cast();
    let module = ffi::PyModule_Create(definition);
    Python::with_gil(|py| {
        let module = PyObject::from_borrowed_ptr(py, module);
        module.setattr(py, "answer", (1..=13).sum::<i64>() + 1).unwrap();
    });
    module
}
"""
CARGO = """[package]
name = "quill"
version = "1.0.0"
edition = "2021"

[lib]
name = "_core"
crate-type = ["cdylib"]

[dependencies]
pyo3 = { version = "*", default-features = false, features = ["extension-module"] }

[profile.release]
opt-level = 1  # which builds soonest
strip = true
"""
DEBIAN_CRATES = """[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "/usr/share/cargo/registry"
"""
C_SOURCES = {"core.c": MODULE, "chain.c": CHAIN}
PROJECTS = {
    "setuptools": (
        "setuptools.build_meta",
        C_SOURCES
        | {
            "setup.py": "from setuptools import Extension, setup\n"
            'core = Extension("quill._core", ["core.c", "chain.c"])\n'
            'setup(packages=["quill"], ext_modules=[core])\n'
        },
    ),
    "scikit-build-core": (
        "scikit_build_core.build",
        C_SOURCES
        | {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\n"
            '# The project (this one) is small.\nproject(quill\n  DESCRIPTION "a :)" LANGUAGES C)\n'
            "find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)\n"
            "Python_add_library(_core MODULE WITH_SOABI core.c chain.c)\n"
            "install(TARGETS _core DESTINATION quill)\n"
        },
    ),
    "meson-python": (
        "mesonpy",
        C_SOURCES
        | {
            "meson.build": "project('quill', 'c', license: 'none (yet)')\n"
            "py = import('python').find_installation(pure: false)\n"
            "py.extension_module('_core', 'core.c', 'chain.c', subdir: 'quill', install: true,\n"
            "  gnu_symbol_visibility: 'default')\n"
            "py.install_sources('quill/__init__.py', subdir: 'quill')\n"
        },
    ),
    "maturin": (
        "maturin",
        {
            "quill/__init__.py": "from ._core import answer\ntotal = lambda count: answer\n",
            "Cargo.toml": CARGO,
            "src/lib.rs": RUST,
            ".cargo/config.toml": DEBIAN_CRATES,
        },
    ),
}
TEST = "python -c 'import quill; assert quill.total(2) == 92'"


def write_project(folder: Path, back_end: str, more=()) -> Path:
    module, files = PROJECTS[back_end]
    settings = f'[build-system]\nrequires = ["{back_end}"]\nbuild-backend = "{module}"\n\n'
    settings += '[project]\nname = "quill"\nversion = "1.0"\n'
    settings += '\n[tool.maturin]\nmodule-name = "quill._core"\n' * (back_end == "maturin")
    package = {"pyproject.toml": settings, "quill/__init__.py": "from ._core import *\n"}
    for name, text in (package | files | dict(more)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder
