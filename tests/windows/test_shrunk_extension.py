"""Windows' loader takes what the PE rewriter writes."""

import subprocess

import pytest
from support import go
from support.loaders import pe_sections
from support.stripping import rightly_stripped

EXTENSION = r"""
#include <Python.h>
#include <stdexcept>
static thread_local long calls;
static long checked(long n) {
    if (n < 0) throw std::range_error("negative");
    return n * n + ++calls;
}
static PyObject *square(PyObject *, PyObject *number) {
    try {
        return PyLong_FromLong(checked(PyLong_AsLong(number)));
    } catch (const std::exception &error) {
        return PyUnicode_FromString(error.what());
    }
}
static PyMethodDef methods[] = {{"square", square, METH_O}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_demo() { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("later_section", [False, True])
def test_a_stripped_mingw_extension_loads_and_throws(windows, later_section):
    def run(*command):
        subprocess.run(command, cwd=windows.folder, check=True)

    (windows.folder / "demo.cpp").write_text(EXTENSION)
    (library,) = windows.python.parent.glob("python3?*.dll")
    flags = "-g", "-shared", "-static", "-DMS_WIN64", f"-I{windows.python.parent}/include"
    run("x86_64-w64-mingw32-g++", *flags, "demo.cpp", library, "-o", "demo.pyd")
    if later_section:
        run("x86_64-w64-mingw32-objcopy", "--add-gnu-debuglink=demo.cpp", "demo.pyd")
    extension = windows.folder / "demo.pyd"
    new = rightly_stripped(extension.read_bytes())
    assert (b".unused" in [section[0] for section in pe_sections(new)[1]]) == later_section
    extension.write_bytes(new)
    done = windows.start(windows.python, "-c", "from demo import *; print(square(7), square(-1))")
    assert done.out.split() == ["50", "negative"], done.err


def test_a_stripped_go_program_runs(windows):
    source = 'package main\nimport "runtime"\nfunc main() { pc, _, _, _ := runtime.Caller(0)\n'
    (windows.folder / "main.go").write_text(source + "println(runtime.FuncForPC(pc).Name()) }\n")
    go.run(windows.folder, "build", "-o", "tool.exe", "main.go", target="windows/amd64")
    program = windows.folder / "tool.exe"
    program.write_bytes(rightly_stripped(program.read_bytes()))
    done = windows.start(program)
    assert (done.code, done.err.strip()) == (0, "main.main")
