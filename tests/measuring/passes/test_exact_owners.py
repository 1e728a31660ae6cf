"""What is known for certain of a stripped binary, against the symbols of its twin."""

import subprocess
import sysconfig

import pytest
from support import llvm
from support.cross import SOURCE
from support.programs import binary_of, program_of, rows_of

from sizeguard.measuring.program.table import Reason

pytestmark = pytest.mark.slow

ITANIUM = ["elf-x86_64-lazy", "elf-aarch64", "elf-x86", "elf-arm", "elf-ppc"]
WINDOWS = ["pe-x86_64", "pe-aarch64", "pe-x86"]
RUNTIME = 'extern "C" { int level; int say(const char *) { return 0; } int thunked(int x) {'
RUNTIME += " return x; } }"
EXTENSION = r"""
#include <Python.h>
static PyObject *plain(PyObject *self, PyObject *args) { return PyLong_FromLong(1); }
static PyObject *keyed(PyObject *self, PyObject *a, PyObject *k) { return PyLong_FromLong(2); }
static PyObject *quick(PyObject *self, PyObject **a, Py_ssize_t n) { return PyLong_FromLong(n); }
static PyObject *get(PyObject *self, void *closure) { return PyLong_FromLong(4); }
PyGetSetDef properties[] = {{"not_a_method", get, NULL, "doc", NULL}, {NULL}};
static PyMethodDef methods[] = {
    {"plain", plain, METH_VARARGS, "Has a docstring."},
    {"keyed", (PyCFunction)keyed, METH_VARARGS | METH_KEYWORDS, NULL},
    {"quick", (PyCFunction)quick, METH_FASTCALL, NULL},
    {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "speedups", NULL, -1, methods};
PyMODINIT_FUNC PyInit_speedups(void) { return PyModule_Create(&module); }
"""


def stripped_rows(path, *reasons):
    return rows_of(program_of(path.with_suffix(".stripped")), *reasons)


def compiled(folder, command, **sources):
    for name, text in sources.items():
        (folder / name.replace("_", ".")).write_text(text)
    subprocess.run([*command.split(), "-o", "a.so"], cwd=folder, check=True)
    subprocess.run(["llvm-strip", "a.so", "-o", "a.stripped"], cwd=folder, check=True)
    return folder / "a.so"


def assert_types_match_symbols(path, has_sizes=True):
    true = {n[n.index("_ZT") :]: place for n, place in llvm.symbols(path).items() if "_ZT" in n}
    true = {n: p for n, p in true.items() if "6shapes" in n and n[3] in "ISV"}
    rows = [row for row in stripped_rows(path, Reason.TYPE_INFO) if "6shapes" in row[0]]
    assert len(true) == 15
    assert {name for name, _, _ in rows} == set(true)
    base = llvm.pe_base(path)
    for name, (address, size) in true.items():
        own = [(at + base, length) for found, at, length in rows if found == name]
        assert min(own)[0] == address, name
        assert not has_sizes or sum(length for _, length in own) == size, name


@pytest.mark.parametrize("name", [*ITANIUM, "macho-x86_64", "macho-aarch64-chained"])
def test_itanium_type_information_is_where_its_symbols_were(built, name):
    assert_types_match_symbols(built(name), has_sizes=name in ITANIUM)


@pytest.mark.parametrize("compiler", ["g++", "x86_64-w64-mingw32-g++"])
def test_type_information_is_found_with_the_runtime_linked_in(tmp_path, compiler):
    (tmp_path / "exports").write_text("{ global: entry; local: *; };")
    flags = "-O2 -shared -fPIC -static-libstdc++ -Wl,--version-script=exports a.cpp b.cpp"
    source = SOURCE.replace("__declspec(dllimport)", "")
    path = compiled(tmp_path, f"{compiler} {flags}", a_cpp=source, b_cpp=RUNTIME)
    assert_types_match_symbols(path, has_sizes=compiler == "g++")


@pytest.mark.parametrize("name", WINDOWS)
def test_msvc_type_information_is_where_its_symbols_were(built, name):
    base = llvm.pe_base(built(name))
    # A class with several tables has a base's name in each, which is not recovered.
    true = {
        (symbol.partition("@@")[0], address - base)
        for symbol, (address, _) in llvm.symbols(built(name)).items()
        if symbol.startswith(("??_7", "??_R0", "??_R4")) and "shapes" in symbol
    }
    assert len(true) == 19
    rows = stripped_rows(built(name), Reason.TYPE_INFO)
    word = 4 if name == "pe-x86" else 8  # a table's row starts at the pointer to its locator
    assert {(n.partition("@@")[0], at + word * (n[3] == "7")) for n, at, _ in rows} == true


@pytest.mark.parametrize("name", WINDOWS)
def test_windows_functions_without_an_unwind_record_start_where_their_symbols_did(built, name):
    base = llvm.pe_base(built(name))
    listing = llvm.output("llvm-nm", built(name)).splitlines()
    true = {int(line.split()[0], 16) - base: line for line in listing if " t " in line.lower()}
    true = {address: line for address, line in true.items() if " ." not in line}
    program = program_of(built(name).with_suffix(".stripped"))
    found = set(program.table.addresses[program.is_function].tolist())
    assert len(rows_of(program, Reason.ENTRY)) > 26
    assert found <= set(true)
    # Only a jump from the function before it leads there, which looks like a jump within that one.
    joined = ["??$leaf@$0A@@@YAHH@Z"] * (name == "pe-x86")
    assert [line.split()[2] for address, line in true.items() if address not in found] == joined


@pytest.mark.parametrize("name", ["elf-x86_64-lazy", "elf-aarch64"])
def test_literals_and_jump_tables_are_overhead_of_their_user(built, name):
    symbols, true = binary_of(built(name)).symbols, llvm.symbols(built(name))
    charged = {n: (symbols.size[row], symbols.rodata[row]) for row, n in enumerate(symbols.name)}
    table = 7 * (4 if "x86" in name else 1)
    literal = len("zero is a literal that only the switch uses\0")
    assert charged["choose"][0] == true["choose"][1]
    assert 0 <= charged["choose"][1] - table - literal < 8  # alignment
    assert charged["words"] == (24, len("first word\0second word\0third word\0"))
    assert charged["_ZN6shapes6Single4areaEv"][1] == 0


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-asynchronous-unwind-tables"])
def test_a_method_table_names_its_functions(tmp_path, flags):
    command = f"gcc {flags} -shared -fPIC -I{sysconfig.get_path('include')} a.c"
    path = compiled(tmp_path, command, a_c=EXTENSION)
    pieces, true = binary_of(path.with_suffix(".stripped"), infer=False).pieces, llvm.symbols(path)
    found = {name: size for name, size in zip(pieces.name, pieces.size, strict=True) if name}
    assert set(found) == {"speedups.plain", "speedups.keyed", "speedups.quick"}
    for name, size in found.items():
        assert 0 <= size - true[name.removeprefix("speedups.")][1] < (16 if "-fno" in flags else 1)
