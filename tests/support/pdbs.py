"""A DLL with a static library and a PDB, and what llvm-pdbutil reads in a PDB."""

import re
import subprocess
from functools import cache

from support.llvm import output

_MAIN = r"""
#define KEEP __attribute__((noinline))
extern "C" int pack_bytes(int);
struct Point { int x, y, z; };
enum class Mode : short { on = 1 };
namespace my_shapes {
extern const Point corners[5] = {{1, 2, 3}};
extern const Point origin = {4, 5, 6};
Mode mode = Mode::on;
const char *label = "a label";
char spare[512], scratch[4096];
static int weights[300] = {1};
template <class T> KEEP T twice(T x) { return x + x + weights[int(x)]++; }
template <int N> KEEP static int parse_step(int x) {
    return pack_bytes(x) * N + scratch[x] + spare[x];
}
KEEP int next(int x) { static int seen[20] = {7}; return seen[x]++; }
KEEP int left(int x) { return x * 77 + 5; }
KEEP int right(int x) { return x * 77 + 5; }
KEEP static int local_copy(int x) { return x * 77 + 5; }
KEEP const char *motto(int x) { return &"a literal that only one function uses"[x]; }
}
namespace { KEEP int hidden(int x) { return pack_bytes(x) ^ 0x5555; } }
using namespace my_shapes;
extern "C" __declspec(dllexport) int entry(int x) {
    static const void *const volatile all[] = {corners, &origin, &mode, &label};
    return twice(x) + int(twice<long long>(x)) + parse_step<3>(x) + parse_step<9>(x) + next(x)
        + left(x) + right(x + 1) + local_copy(x + 2) + hidden(x) + *motto(x) + *(char *)all[x];
}
"""
_LIBRARY = r"""
static const unsigned char pack_table[500] = {1, 2, 3};
__attribute__((noinline)) static int pack_round(int x) { return pack_table[x] * 31 + x / 7; }
int pack_bytes(int x) { return pack_round(x) + pack_round(x + 9); }
"""
DEBUG = "-g -gcodeview -ffunction-sections"


@cache
def build(folder, arch="x86_64", own=DEBUG, library=DEBUG):
    """Return the DLL. `own` and `library` are compiler flags; the PDB has the suffix `.pdb`."""
    folder.mkdir(exist_ok=True)
    (folder / "main.cpp").write_text(_MAIN)
    (folder / "pack.c").write_text(_LIBRARY)
    clang = f"clang --target={arch}-windows-msvc -O1 -ffile-compilation-dir=. -c"
    for command in (
        f"{clang} {own} main.cpp -o main.cpp.obj",
        f"{clang} {library} pack.c -o pack.obj",
        "llvm-lib pack.obj /out:pack.lib",
        "lld-link /dll /noentry /nodefaultlib /Brepro /opt:ref,icf /debug /pdbsourcepath:C:/src"
        " /pdbaltpath:demo.pdb main.cpp.obj pack.lib /out:demo.dll",
    ):
        subprocess.run(command.split(), cwd=folder, check=True)
    return folder / "demo.dll"


def _listed(pdb, option, pattern):
    """Each match, after the RVA that its groups `section` and `offset` give."""
    headers = output("llvm-pdbutil", "dump", "--section-headers", pdb)
    starts = [int(n, 16) for n in re.findall(r"(\w+) virtual address", headers)]
    for match in re.finditer(pattern, output("llvm-pdbutil", "dump", option, pdb)):
        if 0 < int(match["section"]) <= len(starts):
            yield starts[int(match["section"]) - 1] + int(match["offset"]), match


_PLACE = r"(?P<section>\d+):(?P<offset>\d+)"


def procedures(pdb):
    """The size at each address."""
    pattern = rf"S_[GL]PROC32 .*\n.*addr = {_PLACE}, code size = (?P<size>\d+)"
    return {at: int(match["size"]) for at, match in _listed(pdb, "--symbols", pattern)}


def publics(pdb):
    pattern = rf"S_PUB32 \[.*?\] `(?P<name>.*)`\n.*addr = {_PLACE}"
    return {(match["name"], at) for at, match in _listed(pdb, "--publics", pattern)}


def contributions(pdb):
    """The address of each one, with the path of its object or library."""
    paths = re.findall(r"Obj: `(.*)`", output("llvm-pdbutil", "dump", "--modules", pdb))
    pattern = rf"mod = (?P<module>\d+), {_PLACE}, size = [1-9]"
    found = _listed(pdb, "--section-contribs", pattern)
    return [(at, paths[int(match["module"])]) for at, match in found]
