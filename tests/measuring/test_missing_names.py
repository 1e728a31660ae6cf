"""A list of symbols passes on ordinary builds, and never where a denied name may be lost."""

import subprocess

import pytest

import sizeguard

pytestmark = pytest.mark.slow

SECRETS = {
    "function": "__attribute__((noinline)) static int secret(int x) { return x * x + 7; }"
    "int api(int x) { return secret(x) + secret(x + 1); }",
    "variable": "int first[8] = {1}; static int secret[64] = {1, 2, 3};"
    "int api(int x) { return secret[x & 63]++ + first[x & 7]++; }",
    "zeros": "static int secret[64]; int api(int x) { return secret[x & 63]++; }",
    "constant": "static const int secret[64] = {1, 2, 999}; int api(int x) { return secret[x]; }",
    "thread": "static __thread int secret = 3; int api(int x) { return secret += x; }",
}
OTHER = """
__attribute__((noinline)) static int helper(int x) { return x * x + 9; }
int other(int x) { return helper(x) + helper(x + 3); }
"""
# Literals of each kind, and no local symbol that would show that nothing was stripped.
LITERALS = """
char flag = 1; long long wide[4] = {2}; int counter;
const char *name(int x) { return x ? "one text" : "and another, rather longer text"; }
double scaled(double x) { return x * 3.25; }
int api(int x, int y) {
  switch (x) { case 0: return y * 3; case 1: return y + flag; case 2: return y ^ 77;
    case 3: return counter++; case 4: return y / 9; case 5: return wide[y]; }
  return 0;
}
"""
STREAMS = """
#include <sstream>
#include <stdexcept>
static int secret[64] = {1, 2, 3};
extern "C" int api(int x) {
  std::ostringstream text; text << x;
  if (x > 9) throw std::runtime_error(text.str());
  return secret[x]++;
}
"""
SECTIONS = "-ffunction-sections -fdata-sections"
MINGW, ARM_MAC = "x86_64-w64-mingw32-gcc", "clang --target=arm64-apple-macos11"
INTEL_MAC, MSVC = "clang --target=x86_64-apple-macos11", "clang --target=x86_64-pc-windows-msvc"
WASM = "clang --target=wasm32 -nostdlib -O0 -Wl,--no-entry,--export=api a.c"
MAC_LINK = "ld.lld -flavor darwin -dylib -arch arm64 -platform_version macos 11 11"


@pytest.fixture
def build(tmp_path):
    def build(source, *commands):
        (tmp_path / "a.c").write_text(source)
        (tmp_path / "b.c").write_text(OTHER)
        for command in commands:
            subprocess.run(command.split(), cwd=tmp_path, check=True)

    return build


@pytest.fixture
def verdict(tmp_path):
    def verdict(name, *debug_files, denied="*secret*"):
        budgets = tmp_path / "budgets.toml"
        budgets.write_text(f'[[budget]]\nname = "s"\nbinary = "*"\nsymbols.deny = ["{denied}"]')
        snapshot = sizeguard.measure(
            tmp_path / name, debug_files=[tmp_path / d for d in debug_files]
        )
        (tmp_path / "saved.json").write_bytes(sizeguard.to_json(snapshot))
        saved = sizeguard.measure(tmp_path / "saved.json")
        return sizeguard.check(saved, sizeguard.load_budgets(budgets)).status

    return verdict


@pytest.mark.parametrize(
    ("compiler", "strip", "secret"),
    [
        *((f"{cc} -fPIC", "strip", s) for cc in ("gcc", "clang") for s in SECRETS),
        *((f"gcc {SECTIONS}", "strip", s) for s in SECRETS),
        *((ARM_MAC, "llvm-strip", s) for s in SECRETS),
        *((INTEL_MAC, "llvm-strip", s) for s in ("function", "zeros", "thread")),
        *((MINGW, "x86_64-w64-mingw32-strip", s) for s in ("function", "variable", "zeros")),
        *((f"{MINGW} {SECTIONS}", "x86_64-w64-mingw32-strip", s) for s in SECRETS),
    ],
)
def test_an_object_without_its_local_names_does_not_pass(compiler, strip, secret, build, verdict):
    build(SECRETS[secret], f"{compiler} -O1 -c a.c -o a.o")
    assert (verdict("a.o"), verdict("a.o", denied="absent")) == ("fail", "pass")
    build(SECRETS[secret], f"{strip} -x a.o")
    assert verdict("a.o") != "pass"


@pytest.mark.parametrize("level", ["-O0", "-O2", f"-O2 {SECTIONS}"])
@pytest.mark.parametrize("compiler", ["gcc -fPIC", "clang -fPIC", MINGW, ARM_MAC, INTEL_MAC, MSVC])
def test_literals_and_padding_are_no_lost_names(compiler, level, build, verdict):
    build(LITERALS, f"{compiler} {level} -c a.c -o a.o")
    assert verdict("a.o") == "pass"


@pytest.mark.parametrize(
    ("compiler", "secret"),
    [
        *(
            (f"{cc} -fPIC", secret)
            for cc in ("gcc", "clang -fuse-ld=lld", "gcc -fuse-ld=gold", "gcc -fuse-ld=mold")
            for secret in ("function", "variable", "zeros")
        ),
        ("gcc -fPIC -fno-asynchronous-unwind-tables", "function"),
        *((MINGW, secret) for secret in ("function", "variable", "zeros")),
    ],
)
def test_a_library_with_one_stripped_object_does_not_pass(compiler, secret, build, verdict):
    link = f"{compiler} -shared a.o b.o -o a.dll"
    build(SECRETS[secret], f"{compiler} -O1 -w -c a.c b.c", link)
    assert verdict("a.dll", denied="absent") == "pass"
    build(SECRETS[secret], "x86_64-w64-mingw32-" * (compiler == MINGW) + "strip -x a.o", link)
    assert verdict("a.dll") == "error"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("secret", SECRETS)
def test_a_map_names_every_kind_of_symbol(linker, secret, build, verdict):
    link = f"gcc -O1 -fPIC -shared -s -fuse-ld={linker} a.c -o a.so -Wl,-Map=a.map"
    build(SECRETS[secret], f"{link} {SECTIONS}")
    assert (verdict("a.so", "a.map"), verdict("a.so", "a.map", denied="absent")) == ("fail", "pass")
    build(SECRETS[secret], link)
    assert verdict("a.so", "a.map") != "pass"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("secret", ["function", "variable", "zeros"])
def test_a_map_or_twin_does_not_bring_back_a_stripped_object(linker, secret, build, verdict):
    link = f"gcc -shared -fuse-ld={linker} a.o b.o -o twin.so -Wl,-Map=a.map,--build-id"
    build(
        SECRETS[secret], "gcc -O1 -fPIC -c a.c b.c", "strip -x a.o", link, "strip twin.so -o a.so"
    )
    assert (verdict("a.so", "a.map"), verdict("a.so", "twin.so")) == ("error", "error")


@pytest.mark.parametrize(
    "compiler", ["g++ -fPIC -static-libstdc++ -static-libgcc", "x86_64-w64-mingw32-g++ -static"]
)
def test_the_toolchains_own_libraries_do_not_stop_a_verdict(compiler, build, verdict):
    link = f"{compiler} -O2 -shared -xc++ a.c -o twin.dll -Wl,-Map=a.map"
    strip = "x86_64-w64-mingw32-" * ("mingw" in compiler) + "strip twin.dll -o a.dll"
    build(STREAMS, f"{link} {SECTIONS}", strip)
    for files in (["a.dll", "a.map"], ["twin.dll"]):
        assert verdict(*files, denied="absent") == "pass"
        assert verdict(*files) == verdict(*files, denied="std::runtime_error::*") == "fail"
    build(STREAMS, link, strip)
    assert verdict("a.dll", "a.map") == "error"


@pytest.mark.parametrize("compiler", ["gcc -fPIC", MINGW])
def test_a_map_without_the_flags_tells_texts_from_tables(compiler, build, verdict):
    link = f"{compiler} -O0 -shared -s a.c -o a.dll -Wl,-Map=a.map"
    build('const char *api(int x) { return x ? "a rather long text" : "another"; }', link)
    assert verdict("a.dll", "a.map") == "pass"
    build(SECRETS["constant"], link)
    assert verdict("a.dll", "a.map") == "error"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_map_of_a_static_program_is_judged(linker, build, verdict):
    link = f"gcc -O1 -static -s {SECTIONS} -fuse-ld={linker} a.c -o a.out -Wl,-Map=a.map"
    build(SECRETS["function"] + "int main(int count) { return api(count); }", link)
    assert verdict("a.out", "a.map") == "fail"
    assert verdict("a.out", "a.map", denied="absent") == "pass"


@pytest.mark.parametrize("secret", ["variable", "zeros"])
@pytest.mark.parametrize(
    "commands",
    [
        (f"{ARM_MAC} -O1 -c a.c", f"{MAC_LINK} a.o -o a.dll -map a.map", "llvm-strip -x a.dll"),
        (f"{MSVC} -O1 -c a.c -o a.o", "lld-link /dll /noentry /export:api a.o /map:a.map"),
    ],
    ids=["Mach-O", "PE"],
)
def test_a_map_that_is_cut_between_lines_does_not_pass(commands, secret, build, verdict, tmp_path):
    build(SECRETS[secret], *commands)
    assert verdict("a.dll", "a.map") == "fail"
    assert verdict("a.dll", "a.map", denied="absent") == "pass"
    lines = (tmp_path / "a.map").read_text().splitlines(keepends=True)
    for count in range(1, len(lines)):
        (tmp_path / "cut.map").write_text("".join(lines[:count]))
        try:
            assert verdict("a.dll", "cut.map") != "pass", lines[count]
        except sizeguard.InputError as error:
            assert "cut.map" in error.message  # noqa: PT017


@pytest.mark.parametrize(("debug", "status"), [("-g -gcodeview", "fail"), ("", "error")])
def test_a_pdb_has_static_variables_only_with_debug_information(debug, status, build, verdict):
    link = "lld-link /dll /noentry /debug /export:api a.o"
    build(SECRETS["variable"], f"{MSVC} -O1 -ffunction-sections {debug} -c a.c -o a.o", link)
    assert verdict("a.dll", "a.pdb") == status


def test_a_pattern_in_a_spelling_that_the_debug_file_lacks_does_not_pass(build, verdict):
    source = SECRETS["function"].replace("int api", 'extern "C" int api')
    build(source, "g++ -O0 -shared -s -fuse-ld=lld -xc++ a.c -o a.so -Wl,-Map=a.map")
    assert verdict("a.so", "a.map", denied="_ZL6secreti") == "error"
    assert verdict("a.so", "a.map", denied="secret(int)") == "fail"
    link = "lld-link /dll /noentry /debug /export:api a.o"
    build(source, f"{MSVC} -g -gcodeview -c -xc++ a.c -o a.o", link)
    assert verdict("a.dll", "a.pdb", denied="secret(int)") == "error"
    assert verdict("a.dll", "a.pdb", denied="secret") == "fail"
    assert verdict("a.dll", "a.pdb", denied="absent(int)") == "pass"


@pytest.mark.parametrize("secret", ["variable", "zeros", "constant"])
def test_a_module_names_its_data_only_with_its_symbol_table(secret, build, verdict):
    build(SECRETS[secret], f"{WASM} -o a.wasm", f"{WASM} -Wl,--emit-relocs -o b.wasm")
    assert (verdict("a.wasm"), verdict("b.wasm")) == ("error", "fail")
    assert verdict("b.wasm", denied="absent") == "pass"


def test_a_module_without_data_has_all_its_names(build, verdict):
    build(SECRETS["function"], f"{WASM} -o a.wasm")
    assert (verdict("a.wasm"), verdict("a.wasm", denied="absent")) == ("fail", "pass")


@pytest.mark.parametrize(
    ("source", "command"),
    [
        (LITERALS + "int main() { return 0; }", "gcc -O2 a.c -o a.out"),
        (LITERALS + "int main() { return 0; }", "gcc -O2 -static a.c -o a.out"),
        (LITERALS + "int main() { return 0; }", "musl-gcc -O2 -static a.c -o a.out"),
        (LITERALS + "int main() { return 0; }", "clang -O2 -no-pie a.c -o a.out"),
        (LITERALS + "int main() { return 0; }", f"{MINGW} -O2 a.c -o a.exe"),
        (STREAMS, "clang++ -xc++ -O2 -fPIC -shared a.c -o a.out"),
        ('fn main() { println!("{:?}", std::env::args()); }', "rustc -O a.c -o a.out"),
        ('package main\nfunc main() { println("a") }', "cp a.c a.go; go build -o a.out a.go"),
    ],
    ids=lambda value: value.split(" -o")[0] if " -o " in value else "",
)
def test_an_ordinary_program_passes(source, command, build, verdict):
    build(source, *command.split("; "))
    assert verdict(command.split("-o ")[1].split()[0], denied="absent") == "pass"
