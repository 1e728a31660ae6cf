"""Each fix, taken from the printed text and applied with the toolchain that made the library.

coverage.md lists which fixes are tried with which toolchain, and how closely they must hold.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import builds
from support.paths import FIXTURE_BIN
from support.toolchains import CPP, RUNNABLE, TOOLCHAINS, build, call, run
from support.wheels import linux_wheel, make_wheel, repaired, unpacked

from sizeguard import advise, measure
from sizeguard.snapshot.model import IdenticalCode, Toolchain

slow = pytest.mark.slow
TINY = "int state = 3; EXPORT int entry(int x) { return x + state++; }"
# Without the standard library, which would be nearly all of the file.
RUST = """#![no_std]
#![allow(unused)]
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
fn keep(v: u32) -> u32 { core::hint::black_box(v) }
"""


def steps(count, rust=False):
    """About 20 bytes a step. It calls nothing, so that its copies have the very same bytes."""
    if rust:
        return "".join(f"v = keep(v) * {2 * n + 3} + 1;" for n in range(count))
    # The bulk is no-ops, which compile far faster than statements.
    return f'v = v * 7 + (v >> 3); asm volatile(".rept {count} * " NOPS "\\nnop\\n.endr");'


def entry(calls, rust=False):
    if rust:
        return f'#[no_mangle] pub extern "C" fn entry(x: u32) -> u32 {{ {" ^ ".join(calls)} }}'
    return f"EXPORT int entry(int x) {{ return {' ^ '.join(calls)}; }}"


def functions(toolchain, count, length, name="f", linkage="static"):
    """That many copies of one function, all called from `entry`."""
    rust = toolchain == "rustc"
    body = steps(length, rust)
    if rust:
        one = RUST + "".join(
            f"#[inline(never)] fn {name}{n}(mut v: u32) -> u32 {{ {body} v }}" for n in range(count)
        )
    else:
        one = "".join(
            f"{linkage} KEEP int {name}{n}(int x) {{ volatile unsigned v = x; {body} return v; }}"
            for n in range(count)
        )
    return one + entry([f"{name}{n}(x + {n})" for n in range(count)], rust)


def library(folder, toolchain, source, compile_flags="", link_flags=""):
    if toolchain == "rustc":
        compile_flags = f"-Cpanic=abort -Ccodegen-units=1 {compile_flags}"
    else:
        source = f'#define NOPS "{5 if toolchain == "clang-macho" else 20}"\n{source}'
    return build(folder, toolchain, source, compile_flags=compile_flags, link_flags=link_flags)


def finding(path, rule):
    return next((item for item in advise(measure(path)).findings if item.rule == rule), None)


def quoted(text, after):
    """What stands in backticks after these words."""
    match = re.search(f"(?i){after} `([^`]+)`", text)
    return re.sub('^RUSTFLAGS="(.*)"$', r"\1", match[1]) if match else ""


def size(path):
    return path.stat().st_size


def shipped(path):
    """The rules on code leave the symbol table to `unstripped`."""
    return measure(path, symbols=False).artifacts[0].binaries[0].metrics.stripped_size


def run_on(path, toolchain, command):
    program, arguments = command.split(" ", 1)
    program = TOOLCHAINS[toolchain].strip if program == "strip" else program
    run(path.parent, f"{program} {arguments} {path.name}")


def assert_fixed(toolchain, before, after, rule):
    assert finding(after, rule) is None
    if toolchain in RUNNABLE:
        assert call(after) == call(before)


@slow
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_stripping(toolchain, tmp_path):
    source = functions(toolchain, 30, 1, name="long_name_" * 30)
    symbols = "/debug:symtab" if toolchain == "clang-pe" else ""
    before = library(tmp_path / "a", toolchain, source, link_flags=symbols)
    advice = finding(before, "unstripped")
    fixed = [Path(shutil.copy(before, tmp_path))]
    run_on(fixed[0], toolchain, quoted(advice.fix, "run"))
    if toolchain == "rustc":  # `strip = true` would leave no file with names
        assert "strip = true" not in advice.fix
    elif toolchain != "clang-macho":  # LLD 14 ignores Apple's `-x`
        flags = f"{symbols} {quoted(advice.fix, 'link with')}"
        fixed.append(library(tmp_path / "b", toolchain, source, link_flags=flags))
    for after in fixed:
        assert size(before) - size(after) == pytest.approx(advice.saving, rel=0.1)
        assert_fixed(toolchain, before, after, "unstripped")


@slow
def test_go_is_stripped_by_its_own_linker(tmp_path):
    (tmp_path / "main.go").write_text("package main\nfunc main() { println(4) }")
    run(tmp_path, "go build -o before main.go")
    advice = finding(tmp_path / "before", "unstripped")
    run(tmp_path, f"go build {quoted(advice.fix, 'build with')} -o after main.go")
    after = tmp_path / "after"
    assert size(tmp_path / "before") - size(after) == pytest.approx(advice.saving, rel=0.1)
    assert finding(after, "unstripped") is None
    assert subprocess.check_output([after], stderr=subprocess.STDOUT) == b"4\n"


@slow
def test_the_map_that_is_advised_names_what_cargo_strips(tmp_path):
    source = functions("rustc", 10, 1, name="named_by_the_map")
    advice = finding(library(tmp_path / "a", "rustc", source), "unstripped")
    flags = quoted(advice.caveat, "map with").replace("FILE", "libx.map")
    after = library(tmp_path, "rustc", source, "-Cstrip=symbols", flags)
    binary = measure(after, debug_files=tmp_path / "libx.map").artifacts[0].binaries[0]
    assert sum("named_by_the_map" in name for name in binary.symbols.name) == 10


@slow
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_stripping_a_static_library(toolchain, tmp_path):
    source = functions(toolchain, 10, 20)
    debug = {"clang-pe": "/Z7", "rustc": "-g --emit=link,obj=libx0.o"}.get(toolchain, "-g")
    before = library(tmp_path, toolchain, source, debug)
    run(tmp_path, "llvm-ar rc x.a libx0.o")
    archive = tmp_path / "x.a"

    def advised():
        package = make_wheel(tmp_path / "x.zip", {"x.a": archive.read_bytes()})
        return finding(package, "unstripped-archive")

    advice, full = advised(), size(archive)
    run_on(archive, toolchain, quoted(advice.fix, "run"))
    assert 0 <= full - size(archive) - advice.saving <= 1536  # headers and symbols of sections
    assert advised() is None
    if toolchain in RUNNABLE:
        link = TOOLCHAINS[toolchain].link or "gcc -shared"
        run(tmp_path, f"{link} -Wl,-u,entry,--gc-sections x.a -o again.so")
        assert call(tmp_path / "again.so") == call(before)


@slow
@pytest.mark.parametrize("flags", ["-flto", "-flto -ffat-lto-objects"])
def test_a_static_library_of_lto_objects_is_not_stripped(flags, tmp_path):
    types = "".join(f"struct S{n} {{ int a; double b; }} s{n};" for n in range(200))

    def archive(name, more):
        folder = library(tmp_path / name, "gcc-bfd", types + TINY, f"-g {flags} {more}").parent
        run(folder, "gcc-ar rcs x.a libx0.o")
        package = make_wheel(folder / "x.zip", {"x.a": (folder / "x.a").read_bytes()})
        return folder / "x.a", finding(package, "unstripped-archive")

    before, advice = archive("a", "")
    assert "strip" not in advice.fix
    after, again = archive("b", quoted(advice.fix, "compile it with"))
    assert again is None
    assert 0.9 * advice.saving <= size(before) - size(after) <= 2 * advice.saving
    run(after.parent, "g++ -shared -flto -Wl,-u,entry x.a -o again.so")
    assert call(after.parent / "again.so") == 6


_LARGE_PAGES = "-Wl,-z,max-page-size=0x200000"
PADDED = {
    "gcc-bfd": _LARGE_PAGES,
    "gcc-gold": _LARGE_PAGES,
    "gcc-lld": f"{_LARGE_PAGES},-z,separate-code",
    "clang-elf": f"{_LARGE_PAGES},-z,separate-code",
    "clang-macho": "-Wl,-headerpad,0x100000",
    "clang-pe": "/filealign:65536 /align:65536",
    "mingw": "-s -Wl,--file-alignment=65536,--section-alignment=65536",
    "rustc": f"-Clink-arg={_LARGE_PAGES},-z,separate-code",
}


@slow
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_padding(toolchain, tmp_path):
    source = functions(toolchain, 1, 1) if toolchain == "rustc" else TINY
    before = library(tmp_path / "a", toolchain, source, link_flags=PADDED[toolchain])
    advice = finding(before, "padding")
    flags = f"{PADDED[toolchain]} {quoted(advice.fix, 'link with')}"
    after = library(tmp_path / "b", toolchain, source, link_flags=flags)
    assert size(before) - size(after) == pytest.approx(advice.saving, rel=0.1)
    assert_fixed(toolchain, before, after, "padding")


@slow
def test_the_gaps_of_patchelf(tmp_path):
    before = library(tmp_path / "a", "gcc-bfd", TINY)
    for length in range(1, 60):
        run(before.parent, f"patchelf --set-rpath /{'x' * length} {before.name}")
    advice = finding(before, "padding")
    flags = quoted(advice.fix, "run path with").replace("DIR", "/" + "x" * length)
    after = library(tmp_path / "b", "gcc-bfd", TINY, link_flags=flags)
    assert size(before) - size(after) == pytest.approx(advice.saving, rel=0.1)
    assert_fixed("gcc-bfd", before, after, "padding")


@slow
@pytest.mark.parametrize(
    ("toolchain", "linkage"),
    [*((name, "static") for name in TOOLCHAINS), ("gcc-lld", "EXPORT"), ("clang-elf", "EXPORT")],
)
def test_folding(toolchain, linkage, tmp_path):
    source = functions(toolchain, 40, 50, linkage=linkage)
    before = library(tmp_path / "a", toolchain, source)
    advice = finding(before, "identical-code")
    flags = quoted(advice.fix, "compile with"), quoted(advice.fix, "link with")
    after = library(tmp_path / "b", toolchain, source, *flags)
    assert "gold" not in advice.fix + advice.caveat  # which binutils 2.44 deprecates
    # Segments grow by whole pages, and lld spends less on alignment than GNU's linkers.
    pages = {"clang-macho": 16384, "gcc-bfd": 3 * 4096, "gcc-gold": 2 * 4096}.get(toolchain, 0)
    assert shipped(before) - shipped(after) == pytest.approx(advice.saving, rel=0.1, abs=pages)
    assert_fixed(toolchain, before, after, "identical-code")
    if toolchain == "gcc-bfd":
        mold = f"-flto {flags[1]} {quoted(advice.caveat, 'objects;')}"
        after = library(tmp_path / "c", toolchain, source, f"-flto {flags[0]}", mold)
        assert_fixed(toolchain, before, after, "identical-code")


@slow
def test_exports_that_mingw_cannot_fold_are_not_counted(tmp_path):
    dll = library(tmp_path, "mingw", functions("mingw", 10, 40, linkage="EXPORT"))
    assert len(measure(dll).artifacts[0].binaries[0].identical_code.rows) >= 9
    assert finding(dll, "identical-code") is None


def named_library(folder, toolchain, source):
    symbols = "/debug:symtab" if toolchain == "clang-pe" else ""
    return library(folder, toolchain, source, link_flags=symbols)


@slow
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_moving_the_body_out_of_a_template(toolchain, tmp_path):
    rust = toolchain == "rustc"
    body = steps(50, rust)
    if rust:
        plain = f"{RUST}#[inline(never)] fn plain(mut v: u32) -> u32 {{ {body} v }}"
        template = "#[inline(never)] fn mix<const N: u32>(x: u32) -> u32 { let mut v = x + N; # v }"
    else:
        plain = f"static KEEP int plain(int x) {{ volatile unsigned v = x; {body} return v; }}"
        template = (
            "template <int N> KEEP int mix(int x) { volatile unsigned v = x + N; # return v; }"
        )
        template = f"namespace app {{ namespace {{ {template} }} }}"
    calls = entry([f"mix::<{n}>(x)" if rust else f"app::mix<{n}>(x)" for n in range(40)], rust)
    before, after = (
        named_library(tmp_path / name, toolchain, plain + template.replace("# ", inside) + calls)
        for name, inside in (("a", body), ("b", "v = plain(v);"))
    )
    advice = finding(before, "template-copies")
    assert "into a plain function" in advice.fix
    assert ("`/O1`" in advice.fix) == (toolchain == "clang-pe")
    page = 16384 if toolchain == "clang-macho" else 4096
    assert advice.saving / 2 < shipped(before) - shipped(after) <= advice.saving + page
    assert_fixed(toolchain, before, after, "template-copies")


@slow
@pytest.mark.parametrize("toolchain", CPP)
def test_moving_a_repeated_method_to_a_base_class(toolchain, tmp_path):
    method = f"KEEP int parse(int x) {{ volatile unsigned v = x; {steps(50)} return v; }}"
    calls = entry([f"app::Message{n}().parse(x + {n})" for n in range(40)])

    def built(name, base, own):
        classes = "".join(f"struct Message{n} : Base {{ {own} }};" for n in range(40))
        source = f"namespace app {{ namespace {{ struct Base {{ {base} }}; {classes} }} }}"
        return named_library(tmp_path / name, toolchain, source + calls)

    before, after = built("a", "", method), built("b", method, "")
    advice = finding(before, "repeated-method")
    assert "in a base class" in advice.fix
    page = 16384 if toolchain == "clang-macho" else 4096
    assert shipped(before) - shipped(after) == pytest.approx(advice.saving, rel=0.1, abs=page)
    assert_fixed(toolchain, before, after, "repeated-method")


@slow
def test_a_bundled_library_is_stripped_before_the_repair(tmp_path):
    source = functions("gcc-bfd", 100, 1, name="long_name_" * 30).replace("entry", "bundled")
    bundled = library(tmp_path, "gcc-bfd", source, "-g").rename(tmp_path / "libdep.so")
    source = 'extern "C" int bundled(int); EXPORT int entry(int x) { return bundled(x); }'
    user = build(tmp_path, "gcc-bfd", source, link_flags="-s -L. -ldep")
    wheel = linux_wheel(tmp_path, {"p/libx.so": user.read_bytes()})

    def shipped_as(name):
        result = repaired(wheel, tmp_path / name, tmp_path)
        site = unpacked(result)
        return result, size(next(site.glob("p.libs/*"))), call(site / "p/libx.so")

    before, full, expected = shipped_as("a")
    advice = finding(before, "unstripped")
    assert "the original library, before the wheel is repaired" in advice.fix
    assert "auditwheel" not in advice.fix
    run_on(bundled, "gcc-bfd", quoted(advice.fix, "run"))
    after, stripped, answer = shipped_as("b")
    assert full - stripped == pytest.approx(advice.saving, abs=4096)  # patchelf starts a page
    assert (finding(after, "unstripped"), answer) == (None, expected)


_PROJECT = '[project]\nname = "p"\nversion = "1"\n'
# The module that builds, the project's files, and the file that takes the setting at its `@`.
BACK_ENDS = {
    "setuptools": (
        "setuptools.build_meta",
        {
            "setup.py": "from setuptools import *\n"
            "setup(ext_modules=[Extension('x', ['x.c'], extra_link_args='@'.split())])"
        },
    ),
    "scikit-build-core": (
        "scikit_build_core.build",
        {
            "pyproject.toml": f"{_PROJECT}[tool.scikit-build]\nwheel.py-api = 'py3'\n"
            "cmake.build-type = 'RelWithDebInfo'\n@",
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.15)\nproject(p C)\n"
            "add_library(x MODULE x.c)\ninstall(TARGETS x DESTINATION .)",
        },
    ),
    "meson-python": (
        "mesonpy",
        {
            "meson.build": "project('p', 'c')\n"
            "py = import('python').find_installation(pure: false)\n"
            "shared_module('x', 'x.c', install: true, install_dir: py.get_install_dir(), @)"
        },
    ),
    "maturin": (
        "maturin",
        {
            "pyproject.toml": f"{_PROJECT}[tool.maturin]\nbindings = 'bin'\n@\n"
            "[build-system]\nrequires = []\nbuild-backend = 'maturin'",
            "Cargo.toml": "[package]\nname = 'x'\nversion = '1.0.0'\nedition = '2021'\n",
            "src/main.rs": 'fn main() { print!("4") }',
        },
    ),
}


@slow
@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_back_ends_setting_strips(back_end, tmp_path):
    module, files = BACK_ENDS[back_end]
    unused = "".join(f"__attribute__((used)) static int {'long_' * 20}{n};" for n in range(50))
    common = {"pyproject.toml": _PROJECT, "x.c": unused + "int entry(int x) { return x + 1; }"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def built(name, setting):
        for file, text in (common | files).items():
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_text(text.replace("@", setting))
        (dist := tmp_path / name / "dist").mkdir()
        command = [sys.executable, "-c", f"import {module} as m; m.build_wheel('dist')"]
        subprocess.run(command, cwd=dist.parent, env=os.environ | {"PATH": path}, check=True)
        (wheel,) = dist.glob("*.whl")
        (binary,) = measure(wheel, symbols=False).artifacts[0].binaries
        return wheel, unpacked(wheel) / binary.path

    before, full = built("a", "")
    advice = finding(before, "unstripped")
    after, stripped = built("b", quoted(advice.fix, f"for {back_end} (?:add|set)"))
    assert size(full) - size(stripped) == pytest.approx(advice.saving, rel=0.1)
    assert finding(after, "unstripped") is None
    if back_end == "maturin":
        stripped.chmod(0o755)
        assert subprocess.check_output([stripped]) == b"4"
    else:
        assert call(stripped) == 4


def test_hatchling_has_no_setting_so_its_hook_strips(tmp_path):
    members = {
        "p/x.so": (FIXTURE_BIN / "libsample-dwarf.so").read_bytes(),
        "p-1.dist-info/WHEEL": b"Generator: hatchling 1.27.0\n",
    }
    wheel = make_wheel(tmp_path / "p-1-py3-none-linux_x86_64.whl", members)
    assert "build hook" in finding(wheel, "unstripped").fix


def advice_on(**fields):
    """The findings on a library of two identical functions, by rule."""
    copies = IdenticalCode(rows=[1])
    binary = builds.library({"f": 50_000, "g": 50_000}, identical_code=copies, **fields)
    return {item.rule: item for item in advise(builds.build(binary)).findings}


@pytest.mark.parametrize("folder", ["pkg.libs", "pkg/.dylibs", "pkg.dylibs"])
def test_a_bundled_library_gets_no_advice_on_compiling(folder):
    padded = {"padding": 2 << 20, "page_size": 2 << 20}
    own = advice_on(path="pkg/libx.so", **padded)
    assert own.keys() == {"identical-code", "padding", "build-settings"}
    (advice,) = advice_on(path=f"{folder}/libx.so", **padded).values()
    assert "bundle a build that was linked with `-Wl,-z,max-page-size=4096`" in advice.fix


@pytest.mark.parametrize(
    ("linker", "needs", "flag"),
    [
        ("MSVC link 14.40", "msvcrt.dll", "/OPT:ICF"),
        ("linker 14.0", "VCRUNTIME140.dll", "/OPT:ICF"),
        ("linker 14.0", "libc++.dll", "-Wl,--icf=all"),
    ],
)
def test_the_style_of_flags_for_a_dll(linker, needs, flag):
    found = advice_on(format="pe", toolchain=Toolchain(linker=linker), dependencies=[needs])
    assert quoted(found["identical-code"].fix, "link with") == flag
