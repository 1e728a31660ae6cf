"""Build a tiny shared library with each toolchain that runs on Linux, and call into it."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# Put before each C++ source. Mach-O and clang's PE are built with no headers and no runtime.
PRELUDE = """
#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif
#define KEEP __attribute__((noinline))
"""


class Tools(NamedTuple):
    compile: str
    link: str
    suffix: str
    strip: str  # the program that stands in for the platform's `strip`


_MACOS = "clang++ --target=arm64-apple-macos12"
TOOLCHAINS = {
    "gcc-bfd": Tools("g++ -O1 -fPIC", "g++ -shared -fuse-ld=bfd", "so", "strip"),
    "gcc-gold": Tools("g++ -O1 -fPIC", "g++ -shared -fuse-ld=gold", "so", "strip"),
    "gcc-lld": Tools("g++ -O1 -fPIC", "g++ -shared -fuse-ld=lld", "so", "strip"),
    "clang-elf": Tools("clang++ -O1 -fPIC", "clang++ -shared -fuse-ld=lld", "so", "strip"),
    "clang-macho": Tools(
        f"{_MACOS} -nostdinc++ -O1",
        f"{_MACOS} -shared -nostdlib -fuse-ld=lld -Wl,-undefined,dynamic_lookup",
        "dylib",
        "llvm-strip",
    ),
    # Both take flags as MSVC's tools do.
    "clang-pe": Tools(
        "clang --driver-mode=cl --target=x86_64-windows-msvc /O1 /Gy- /GS- /GR- /Zl",
        "lld-link /dll /noentry /nodefaultlib /opt:noicf",
        "dll",
        "llvm-strip",
    ),
    "mingw": Tools(
        "x86_64-w64-mingw32-g++ -O1",
        "x86_64-w64-mingw32-g++ -shared",
        "dll",
        "x86_64-w64-mingw32-strip",
    ),
    "rustc": Tools("rustc --edition=2021 --crate-type=cdylib -Copt-level=1", "", "so", "strip"),
}
CPP = [name for name in TOOLCHAINS if name != "rustc"]
RUNNABLE = [name for name, tools in TOOLCHAINS.items() if tools.suffix == "so"]


def run(folder, command):
    subprocess.run(shlex.split(command), cwd=folder, check=True, timeout=300)


def build(folder, toolchain, *sources, compile_flags="", link_flags="", name="libx"):
    """Return the unstripped library, `folder/NAME.SUFFIX`. Each source is one compile unit.

    Flags come last, so they override the defaults. rustc takes one source, and both kinds of flag
    as its own.
    """
    tools, folder = TOOLCHAINS[toolchain], Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / f"{name}.{tools.suffix}"
    if toolchain == "rustc":
        (source,) = sources
        (folder / "lib.rs").write_text(source)
        run(folder, f"{tools.compile} lib.rs -o {library.name} {compile_flags} {link_flags}")
        return library
    units = [f"{name}{number}" for number in range(len(sources))]
    for unit, source in zip(units, sources, strict=True):
        (folder / f"{unit}.cpp").write_text(PRELUDE + source)
        run(folder, f"{tools.compile} {compile_flags} -c {unit}.cpp -o {unit}.o")
    objects = " ".join(f"{unit}.o" for unit in units)
    output = "/out:" if toolchain == "clang-pe" else "-o "
    run(folder, f"{tools.link} {objects} {output}{library.name} {link_flags}")
    return library


def call(library, function="entry", argument=3):
    """Load an ELF library in a new process, and return what its `int function(int)` returns."""
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1])[sys.argv[2]](int(sys.argv[3])))"
    command = [sys.executable, "-IS", "-c", script, str(library), function, str(argument)]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout)
