"""WebAssembly built with clang and wasm-ld, and run with Node.js."""

import re
import subprocess
from pathlib import Path

SOURCE = r"""
#define API extern "C" __attribute__((visibility("default")))
#define KEEP __attribute__((noinline))
extern "C" int say(const char *);
extern "C" __attribute__((import_module("host"), import_name("clock"))) int host_clock();
namespace codec {
template <int N> KEEP static int parse(int x) {
    for (int i = 0; i < x % 7; i++) x = x * (N + 3) + i;
    return x + say("a text that only parse uses, and long enough to be noticed");
}
__attribute__((visibility("default"))) KEEP int serialize(int x) { return x * x + say("out"); }
}
namespace shapes {
KEEP static int square(int x) { return x * x + say("square"); }
KEEP static int cube(int x) { return x * x * x + say("cube") + host_clock(); }
int (*table[])(int) = {square, cube};
}
char scratch[50000];
API int run(int x) {
    scratch[x] = 1;
    return codec::parse<1>(x) + codec::parse<2>(x) + codec::serialize(x) +
        shapes::table[x & 1](x) + say(scratch);
}
"""
_LINKS = {
    "side": ("--experimental-pic", "-shared"),
    "static": ("--no-entry", "--export-dynamic"),
}
# Loads a module as Emscripten's loader would, and prints what `run(3)` returns.
_RUN = """
const module = new WebAssembly.Module(require("fs").readFileSync(process.argv[1]));
const global = (value, mutable) => new WebAssembly.Global({value: "i32", mutable}, value);
const table = new WebAssembly.Table({initial: 4096, element: "anyfunc"});
const imports = {host: {clock: () => 7}, "GOT.mem": {}, "GOT.func": {}, env: {
    memory: new WebAssembly.Memory({initial: 8}), __indirect_function_table: table,
    __memory_base: global(1024), __table_base: global(1), __stack_pointer: global(400000, true),
    say: () => 1}};
for (const {module: from, name} of WebAssembly.Module.imports(module))
    imports[from][name] ??= from == "env" ? (...a) => exported[name](...a) : global(0, true);
const exported = new WebAssembly.Instance(module, imports).exports;
for (const [name, slot] of Object.entries(imports["GOT.mem"]))
    slot.value = 1024 + exported[name].value;
exported.__wasm_apply_data_relocs?.();
exported.__wasm_call_ctors?.();
console.log(exported.run(3));
"""


def tool(*command) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def build(path: Path, how: str, source=SOURCE, cflags=(), ldflags=(), arch="wasm32") -> Path:
    """`how` is "side", "static" or "object". The linker's map is left beside a module."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unit, compiled = path.with_suffix(".cpp"), path.with_suffix(".o")
    unit.write_text(source)
    target = [f"--target={arch}-unknown-emscripten", "-fPIC"]
    flags = target if how == "side" else [f"--target={arch}"]
    flags += ["-O1", "-fvisibility=hidden", "-nostdinc", f"-ffile-prefix-map={path.parent}/="]
    tool("clang++", *flags, *cflags, "-c", unit, "-o", compiled)
    if how == "object":
        return compiled
    flags = [*_LINKS[how], f"-m{arch}", "--allow-undefined", f"-Map={path.with_suffix('.map')}"]
    tool("wasm-ld", *flags, *ldflags, compiled, "-o", path)
    return path


def run(path: Path) -> int:
    return int(tool("node", "-e", _RUN, path))


def mapped_functions(path: Path) -> dict[str, int]:
    """The size of each function in the linker's map of this module."""
    code = path.with_suffix(".map").read_text().split(" CODE\n")[1].split(" DATA\n")[0]
    return {name: int(size, 16) for size, name in re.findall(r" (\w+) +\S+:\((.*)\)\n", code)}


def custom_section(name: str, content: bytes) -> bytes:
    """For content of under 100 bytes."""
    return bytes([0, 1 + len(name) + len(content), len(name)]) + name.encode() + content
