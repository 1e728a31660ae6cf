"""One C++ program with no headers, built for each format, architecture and way of linking."""

import subprocess
from functools import cache
from pathlib import Path

from support.llvm import output

SOURCE = r"""
#ifdef _WIN32
#define IMPORT extern "C" __declspec(dllimport)
#define EXPORT extern "C" __declspec(dllexport)
#else
#define IMPORT extern "C"
#define EXPORT extern "C"
#endif
#define KEEP __attribute__((noinline))
IMPORT int say(const char *);
IMPORT int level;
extern "C" int thunked(int);
int counter = 1, pair[2] = {1, 2};
int *inside[] = {pair, pair + 1};
short narrow = 2;
char tiny = 3;
namespace shapes {
struct Base { virtual int area(); virtual int edges(); int x; };
struct Named { virtual int name(); int y; };
struct Single : Base { int area() override; };
struct Both : Base, Named { int area() override; int name() override; };
struct Shared : virtual Base { int edges() override; virtual int more(); };
int Base::area() { return say("area of a base"); }
int Base::edges() { return x * 3; }
int Named::name() { return say("a name") + y; }
int Single::area() { return x * x; }
int Both::area() { return x * y + level; }
int Both::name() { return say("both of them") + 1; }
int Shared::edges() { return x + 77; }
int Shared::more() { return thunked(x); }
}
using namespace shapes;
Base base; Named named; Single single; Both both; Shared shared;
const char *words[] = {"first word", "second word", "third word"};
int (*handlers[])(const char *) = {say, nullptr};
template <int N> KEEP static int leaf(int x) { return x * (N + 3) + (counter ^ N); }
template <int N> KEEP static int step(int x) {
    if (tiny == N) counter = N * 1000;
    if (narrow == 300 + N) narrow = 7;
    if (x > N) x += say(words[x % 3]) + thunked(level) + int(x * (N + 0.37));
    if constexpr (N > 0) x += step<N - 1>(x);
    return leaf<N>(x);
}
EXPORT KEEP int choose(int x) {
    switch (x) {
    case 0: return say("zero is a literal that only the switch uses") + 1;
    case 1: return leaf<40>(x) * 3;
    case 2: return leaf<41>(x) - 9;
    case 3: return thunked(x) ^ 5;
    case 4: return leaf<42>(x) << 2;
    case 5: return leaf<43>(x) / 7;
    case 6: return leaf<44>(x) % 11;
    }
    return 0;
}
EXPORT int entry(int x) { return step<20>(x) + choose(x) + handlers[x]("handled"); }
"""
_RUNTIME = r"""
extern "C" { int _fltused; void *table[1] asm("??_7type_info@@6B@"); }
"""
_IMPORTS = "LIBRARY other.dll\nEXPORTS\nsay\nthunked\nPyLong_FromLong\nlevel DATA\n"
_ELF, _MACHO = "ld.lld -shared", "darwin -dylib -platform_version macos 12.0 12.0"
# The target, the compiler's flags and the linker.
BUILDS = {
    "elf-x86_64-lazy": ("x86_64-linux-gnu", "-fPIC", "ld -shared -z lazy"),
    "elf-x86_64-now": ("x86_64-linux-gnu", "-fPIC", "ld -shared -z now"),
    "elf-x86_64-ibt": ("x86_64-linux-gnu", "-fPIC -fcf-protection", "ld -shared -z ibtplt"),
    "elf-x86_64-no-plt": ("x86_64-linux-gnu", "-fPIC -fno-plt", _ELF),
    "elf-x86_64-relr": ("x86_64-linux-gnu", "-fPIC -mavx2", f"{_ELF} --pack-dyn-relocs=relr"),
    "elf-aarch64": ("aarch64-linux-gnu", "-fPIC", _ELF),
    "elf-aarch64-bti": ("aarch64-linux-gnu", "-fPIC -mbranch-protection=standard", _ELF),
    "elf-x86": ("i686-linux-gnu", "-fPIC", _ELF),
    "elf-arm": ("armv7-linux-gnueabihf", "-fPIC", f"{_ELF} --pack-dyn-relocs=relr"),
    "elf-ppc": ("powerpc-linux-gnu", "-fPIC", _ELF),
    "macho-x86_64": ("x86_64-apple-macos12", "", f"{_MACHO} -arch x86_64 -no_fixup_chains"),
    "macho-aarch64": ("arm64-apple-macos12", "", f"{_MACHO} -arch arm64 -no_fixup_chains"),
    "macho-x86_64-chained": ("x86_64-apple-macos12", "", f"{_MACHO} -arch x86_64 -fixup_chains"),
    "macho-aarch64-chained": ("arm64-apple-macos12", "", f"{_MACHO} -arch arm64 -fixup_chains"),
    "pe-x86_64": ("x86_64-windows-msvc", "", "i386:x86-64"),
    "pe-aarch64": ("aarch64-windows-msvc", "", "arm64"),
    "pe-x86": ("i686-windows-msvc", "", "i386"),
}


@cache
def build(folder, name, extra=""):
    """Return the library with its symbols. The one without has the suffix `.stripped`."""
    target, flags, linker = BUILDS[name]
    (folder := folder / name).mkdir(exist_ok=True)

    def run(command, *first):
        subprocess.run([*first, *command.split()], cwd=folder, check=True)

    is_pe = name.startswith("pe")
    runtime = _RUNTIME if is_pe else ""
    (folder / "a.cpp").write_text(SOURCE + runtime + extra)
    run(f"clang++ --target={target} -nostdinc++ -std=c++17 -O2 {flags} -c a.cpp -o a.o")
    if is_pe:
        (folder / "other.def").write_text(_IMPORTS)
        run(f"llvm-dlltool -m {linker} -d other.def -l other.lib")
        link = "lld-link /dll /noentry /nodefaultlib /opt:ref,noicf a.o other.lib"
        run(f"{link} /debug:symtab /out:a.dll")
        run("llvm-strip a.dll -o a.stripped")
        return folder / "a.dll"
    if name.startswith("macho"):  # LLD 14 cannot write chained fixups, and Rust's copy can
        lld = Path(output("rustc", "--print", "target-libdir").strip()).parent / "bin/rust-lld"
        run(f"-flavor {linker} -undefined dynamic_lookup -exported_symbol _entry a.o -o a.so", lld)
    else:
        (folder / "exports").write_text(
            "{ global: entry; choose; counter; pair; PyInit_*; local: *; };"
        )
        run(f"{linker} --version-script exports a.o -o a.so")
    run("llvm-strip a.so -o a.stripped")
    return folder / "a.so"
