"""Small stripped libraries with every kind of evidence. `python -m fuzzing.seeds` builds them.

Real Go and Rust programs hold their runtimes and are too large, so C++ lays out their tables.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from support import cross, linker_maps, pdbs, throwing, wasm

_BUILDS = ("elf-x86_64-relr", "elf-aarch64", "macho-x86_64-chained", "pe-x86_64", "pe-x86")
PATHS = [Path(__file__).parent / "binaries" / f"{name}.bin" for name in _BUILDS]
WASTEFUL = [Path(__file__).parent / "binaries" / f"waste-{m}.bin" for m in ("x86_64", "aarch64")]
THROWING = [Path(__file__).parent / "binaries" / f"throwing-{kind}.bin" for kind in ("pe", "elf")]
SIGNS, ROOM = Path(__file__).parent / "binaries" / "signs.bin", 256
_MODULES = ("side", "static", "object")
MODULES = [Path(__file__).parent / "binaries" / f"wasm-{name}.bin" for name in _MODULES]
PDB, PDB_IMAGE = (Path(__file__).parent / "binaries" / f"{name}.bin" for name in ("pdb", "pdb-dll"))
_LINKERS = ("bfd", "gold", "lld", "mold", "ld64.lld", "lld-link")
MAPS = [
    tuple(Path(__file__).parent / "binaries" / f"map-{name}{end}" for end in (".txt", ".bin"))
    for name in _LINKERS
]
_EVIDENCE = r"""
using Word = __SIZE_TYPE__;
using U32 = unsigned;
#ifdef _WIN32
#pragma comment(linker, "/export:forwarded=other.say")
#endif
#define AT(field) __builtin_offsetof(GoTable, field)
struct GoFunction { U32 entry, name, unused[2], stack, file, line, tables, rest[3], tail[2]; };
struct GoTable {
    unsigned char magic[8];
    Word count, files, text, names_at, units_at, files_at, values_at, table_at;
    char names[48], values[16];
    U32 entries[6];
    GoFunction functions[2];
};
const GoTable go_table = {
    {0xf1, 0xff, 0xff, 0xff, 0, 0, 1, sizeof(Word)}, 2, 0, 0,
    AT(names), AT(values), AT(values), AT(values), AT(entries),
    "main.main\0example.org/dep.(*T).Run", "\0values",
    {0, 24, 16, 24 + sizeof(GoFunction), 32},
    {{0, 0, {}, 1, 2, 3, 1, {0, 0, 1 << 24}, {4, 0}}, {16, 10, {}, 5, 6, 7}}};
KEEP static int in_go(int x) { return say("a") * say("b") * say("c") * x; }
struct { const void *table; Word a[21]; int (*text)(int); Word b[17]; const void *data; }
    go_module = {&go_table, {}, in_go, {}, words};
char go_build[128] = "\xff Go buildinf:\x08\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    "\x06go1.21\x32mod\texample.com/m\t(devel)\ndep\texample.org/dep\tv1\t\n";

#define CRATE "/cargo/registry/src/index-0123456789abcdef/memchr-2.7.4/src/lib.rs"
const struct { const char *file; Word length; U32 line, column; }
    location = {CRATE, sizeof CRATE - 1, 10, 5};
KEEP static int in_rust(int x) { return say((const char *)&location) + x; }
KEEP static int in_cython(int x) { return say("pkg.demo.run") + say("pkg/demo.pyx") + x; }
KEEP static int in_c(int x) { return say("third_party/zlib/inflate.c") + x; }
IMPORT int PyLong_FromLong(int);
KEEP static int method(int x) { return PyLong_FromLong(x) + 1; }
struct { const char *name; int (*function)(int); int flags; const char *doc; }
    methods[2] = {{"method", method, 1, "Its docstring."}};
EXPORT int PyInit_demo(int x) {
    say(go_build), say((char *)&go_module), say((char *)methods);
    return in_rust(x) + in_cython(x) + in_c(x);
}
"""
_WASTE = r"""
template <int N> struct Unit {
    static constexpr int table[80] = {1, 2, 3, [79] = 4};
    static int use(int x) { return table[x] + Unit<N - 1>::use(x); }
};
template <> struct Unit<0> { static int use(int x) { return x; } };
__attribute__((visibility("default"))) int entry(int x) { return Unit<9>::use(x); }
"""
_SIGNS = r"""
#define EXPORT extern "C" __attribute__((visibility("default")))
#define IN(name) __attribute__((used, retain, section(name)))
IN(".dep-v0") const char audit[ROOM] = "room for audit";
IN(".GCC.command.line") const char flags[ROOM] = "room for flags";
const char texts[ROOM] = "room for texts";
extern "C" int say(const void *);
#define AT(file) {file, sizeof file - 1, 10, 5}
const struct { const char *file; long length; int line, column; }
    in_crate = AT("/x/.cargo/registry/src/index-0123456789abcdef/memchr-2.7.4/src/lib.rs"),
    in_core = AT("library/core/src/fmt/mod.rs");
__attribute__((noinline)) static int in_rust() {
    return say(&in_crate) + say(&in_core) + say(texts);
}
EXPORT const char *zlibVersion() { return "1.3.1"; }
__attribute__((noinline)) static int in_zlib() {
    return say("invalid distance too far back") + say("incorrect header check");
}
EXPORT int PyInit__core() { return in_rust() + in_zlib(); }
""".replace("ROOM", str(ROOM))


def _link_elf(source: str, path: Path, machine: str, level: int) -> None:
    flags = "-std=c++17 -w -fPIC -fvisibility=hidden -shared -nostdlib -fuse-ld=lld -s"
    command = ["clang++", f"--target={machine}-linux-gnu", f"-O{level}", *flags.split()]
    subprocess.run([*command, "-xc++", "-", "-o", str(path)], input=source, text=True, check=True)


def build_throwing(folder: Path) -> None:
    shutil.copyfile(throwing.build_for_windows(folder), THROWING[0])
    export = '#define EXPORT __attribute__((visibility("default")))\n'
    _link_elf(export + throwing.CATCHING, THROWING[1], "x86_64", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, path in zip(_BUILDS, PATHS, strict=True):
            built = cross.build(Path(folder), name, _EVIDENCE)
            shutil.copyfile(built.with_suffix(".stripped"), path)
        for path in WASTEFUL:
            _link_elf(_WASTE, path, path.stem.removeprefix("waste-"), 0)
        _link_elf(_SIGNS, SIGNS, "x86_64", 1)
        build_throwing(Path(folder))
        for name, path in zip(_MODULES, MODULES, strict=True):
            source = wasm.SOURCE.replace("[50000]", "[50]")
            shutil.copyfile(wasm.build(Path(folder) / f"{name}.wasm", name, source), path)
        for name, (link_map, image) in zip(_LINKERS, MAPS, strict=True):
            flags = linker_maps.SECTIONS + " -nostdlib" * (name in linker_maps.ELF_LINKERS)
            linked = linker_maps.link(Path(folder), name, flags=flags)
            shutil.copyfile(linked.map, link_map)
            shutil.copyfile(linked.stripped, image)
        built = pdbs.build(Path(folder) / "pdb")
        shutil.copyfile(built, PDB_IMAGE)
        shutil.copyfile(built.with_suffix(".pdb"), PDB)
