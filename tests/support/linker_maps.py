"""A small library from each linker, stripped, with its unstripped twin and its map."""

import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support.llvm import output

SOURCE = r"""
#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif
#define APART __attribute__((noinline))
extern "C" int vendored(int);
namespace shapes {
template <class T> APART T twice(T x) { return x * 3 + vendored(x); }
static APART int local(int x) { return vendored(x) * 7 + 1; }
int table[100] = {1};
int zeros[200];
APART int hidden(int x) { return local(x) + table[x] + zeros[x] EXTRA; }
}
FIRST
EXPORT int api(int x) { return shapes::twice(x) + shapes::hidden(x); }
"""
VENDORED = """
static __attribute__((noinline)) int square(int x) { return x * x + 3; }
int vendored(int x) { return square(x) + square(x + 9); }
"""
SECTIONS = "-ffunction-sections -fdata-sections"
ELF_LINKERS = ("bfd", "gold", "lld", "mold")
# LLD 14 writes Mach-O maps without sizes. Rust's copy writes them as Apple's linkers do.
LINKERS = (*ELF_LINKERS, "ld64.lld", "rust-ld64.lld", "lld-link", "mingw")


class Linked(NamedTuple):
    stripped: Path
    twin: Path
    map: Path


@cache
def link(folder, linker, name="a", flags=SECTIONS, extra="", first=""):
    """`extra` ends an expression in `hidden`, and `first` is code that precedes `api`."""
    (folder := folder / f"{linker}-{name}").mkdir()

    def run(command, *program):
        subprocess.run([*program, *command.split()], cwd=folder, check=True)

    (folder / "own.cpp").write_text(SOURCE.replace("EXTRA", extra).replace("FIRST", first))
    (folder / "vendored.c").write_text(VENDORED)
    compiler = {
        "ld64.lld": "clang --target=arm64-apple-macos12 -nostdinc",
        "rust-ld64.lld": "clang --target=x86_64-apple-macos12 -nostdinc",
        "lld-link": "clang --target=x86_64-windows-msvc",
        "mingw": "x86_64-w64-mingw32-gcc",
    }.get(linker, "gcc -fPIC")
    run(f"{compiler} -O2 -fvisibility=hidden {flags} -c own.cpp -o own.o")
    run(f"{compiler} -O2 -fvisibility=hidden {flags} -c vendored.c -o vendored.o")
    archive = "vendored.lib" if linker == "lld-link" else "libvendored.a"
    run(f"{'gcc-ar' if '-flto' in flags else 'llvm-ar'} rc {archive} vendored.o")
    inputs = f"own.o {archive}"
    if linker == "lld-link":
        run(f"lld-link /dll /noentry /debug:symtab {inputs} /out:twin /map:x.map")
    elif linker.endswith("ld64.lld"):
        rust = Path(output("rustc", "--print", "target-libdir").strip()).parent / "bin/rust-lld"
        program, arch = ("ld.lld", "arm64") if linker == "ld64.lld" else (rust, "x86_64")
        options = f"-flavor darwin -dylib -platform_version macos 12.0 12.0 -arch {arch}"
        run(f"{options} {inputs} -o twin -map x.map", program)
    else:
        choice = "" if linker == "mingw" else f"-fuse-ld={linker} -Wl,--build-id"
        run(f"{compiler} -shared -O2 {flags} {choice} {inputs} -o twin.so -Wl,-Map=x.map")
    (twin,) = (path for path in folder.glob("twin*") if path.suffix in ("", ".so", ".dll"))
    run(f"llvm-strip {twin.name} -o x.so")
    return Linked(folder / "x.so", twin, folder / "x.map")
