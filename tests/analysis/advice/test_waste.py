"""`duplicate-data` and `unoptimized`: each fix is applied as printed, and the library rebuilt."""

import json
import re
import zipfile
from pathlib import Path

import pytest
from fuzzing.seeds import WASTEFUL
from support import command, toolchains
from support.programs import binary_of
from support.real_wheels import download
from support.recipe_projects import CRATE, shell
from support.toolchains import RUNNABLE, TOOLCHAINS
from support.wheels import make_wheel

from sizeguard import advise, diff, measure

pytestmark = pytest.mark.slow
CPP = ["gcc-bfd", "clang-elf", "clang-macho", "clang-pe", "mingw"]
NUMBERS = ",".join(str(n * n % 977) for n in range(16384))
TABLE_SIZE = 4 * 16384
PROGRAM = """
template <class T> struct Span {
    T *first; int count;
    int size() const { return count; }
    T &operator[](int n) const { return first[n]; }
};
template <int N> struct Cell { int value; int scaled(int by) const { return value * by + N; } };
int (*volatile hook)(int);
template <int N> KEEP int step(int x, int y) {
    Cell<N> cells[2] = {{x}, {y}};
    Span<Cell<N>> span{cells, 2};
    int sum = hook ? hook(x) : 0;
    for (int n = 0; n < span.size(); ++n) sum += span[n].scaled(y) % (N + 7);
    if (sum > x) sum -= x * y; else sum += y ^ N;
    return sum & 1023;
}
EXPORT int entry(int x) { CALLS return x; }
"""
RUST_PROGRAM = """
#[inline(never)]
fn step<const N: i32>(x: i32) -> i32 {
    let cells: Vec<i32> = (0..x & 7).map(|n| n ^ N).collect();
    cells.iter().filter(|n| **n != N).fold(x, |sum, n| (sum + n) & 1023)
}
#[no_mangle] pub extern "C" fn entry(mut x: i32) -> i32 { CALLS x }
""".replace("CALLS", " ".join(f"x = step::<{n}>(x);" for n in range(30)))


def program(steps):
    return PROGRAM.replace("CALLS", " ".join(f"x = step<{n}>(x, x + {n});" for n in range(steps)))


def finding(path, rule):
    return next((item for item in advise(measure(path)).findings if item.rule == rule), None)


def quoted(advice):
    return re.findall("`(.*?)`", advice.fix)


def stripped(folder, toolchain, *sources, flags="", link=""):
    library = toolchains.build(folder, toolchain, *sources, compile_flags=flags, link_flags=link)
    toolchains.run(folder, f"{TOOLCHAINS[toolchain].strip} {library.name}")
    return library


def gain(before, after):
    return before.stat().st_size - after.stat().st_size


def users_of(definition, count=4):
    """Compile units that each include the definition of `table`."""
    return [
        f"{definition}\nEXPORT int use{n}(int k) {{ return table[k] + {n}; }}" for n in range(count)
    ]


@pytest.mark.parametrize("toolchain", CPP)
def test_a_table_defined_once_saves_what_was_predicted(toolchain, tmp_path):
    header = f"static const int table[] = {{{NUMBERS}}};"
    flags = "/std:c++17" if toolchain == "clang-pe" else "-std=c++17"
    before = stripped(tmp_path / "before", toolchain, *users_of(header), flags=flags)
    advice = finding(before, "duplicate-data")
    assert advice.saving == 3 * TABLE_SIZE
    assert advice.names[0].startswith("data 01 00 00 00 04 00 00 00 09")
    new, old, _, *link = quoted(advice)
    units = users_of(header.replace(old, new))
    after = stripped(tmp_path / "after", toolchain, *units, flags=flags, link=" ".join(link))
    assert gain(before, after) == pytest.approx(advice.saving, rel=0.1)
    assert finding(after, "duplicate-data") is None
    if toolchain in RUNNABLE:
        assert toolchains.call(after, "use2", 5) == 27


def test_the_fix_for_c_works_and_symbols_name_the_table(tmp_path):
    header = f"static const int table[] = {{{NUMBERS}}};"
    before = toolchains.build(tmp_path / "before", "gcc-bfd", *users_of(header))
    advice = finding(before, "duplicate-data")
    assert (advice.names, advice.caveat) == (["table"], None)
    declared = quoted(advice)[2]
    units = [*users_of(f"{declared} int table[];"), header.replace("static const", declared)]
    after = toolchains.build(tmp_path / "after", "gcc-bfd", *units)
    assert gain(before, after) == pytest.approx(advice.saving, rel=0.1)
    assert toolchains.call(after, "use2", 5) == 27


def test_a_rust_constant_made_static_is_stored_once(tmp_path):
    source = f"const TABLE: [i32; 16384] = [{NUMBERS}];" + "".join(
        f'mod m{n} {{ #[no_mangle] extern "C" fn use{n}(k: i32) -> i32 '
        f"{{ crate::TABLE[k as usize] + {n} }} }}"
        for n in range(4)
    )
    flags = "-Ccodegen-units=16 -Cincremental=cache"
    before = stripped(tmp_path / "before", "rustc", source, flags=flags)
    advice = finding(before, "duplicate-data")
    new, old = quoted(advice)
    after = stripped(tmp_path / "after", "rustc", source.replace(old, new), flags=flags)
    assert gain(before, after) == pytest.approx(advice.saving, rel=0.1)
    assert finding(after, "duplicate-data") is None
    assert toolchains.call(after, "use2", 5) == 27


@pytest.mark.parametrize(
    "definition",
    [
        f"static volatile int table[] = {{{NUMBERS}}};",
        f"static const int table[] = {{{NUMBERS}, UNIT}};",
        'static const char table[] = "' + "A docstring. " * 100 + '";',
        "extern char c; static const long table[] = {" + "(long)&c," * 2000 + "};",
    ],
    ids=["writable", "another-last-entry", "text", "pointers"],
)
def test_tables_that_cannot_be_shared_are_no_duplicates(definition, tmp_path):
    units = [unit.replace("UNIT", str(n + 1)) for n, unit in enumerate(users_of(definition, 2))]
    assert binary_of(stripped(tmp_path, "gcc-bfd", *units)).repeated_data == []


def assert_optimizing_works(before, after, toolchain):
    advice = finding(before, "unoptimized")
    assert advice.certainty == "estimate"
    assert "may be about twice this" in advice.caveat
    page = binary_of(before).page_size or 0
    assert advice.saving / 2 - page <= gain(before, after) <= advice.saving * 2 + page
    assert binary_of(after).unoptimized.size == 0
    assert finding(after, "unoptimized") is None
    if toolchain in RUNNABLE:
        assert toolchains.call(after) == toolchains.call(before)


@pytest.mark.parametrize("toolchain", CPP)
def test_optimizing_as_told_saves_within_the_stated_range(toolchain, tmp_path):
    level = "/Od" if toolchain == "clang-pe" else "-O0"
    before = stripped(tmp_path / "before", toolchain, program(80), flags=level)
    flag, replaced = quoted(finding(before, "unoptimized"))[:2]
    assert replaced == level
    after = stripped(tmp_path / "after", toolchain, program(80), flags=flag)
    assert_optimizing_works(before, after, toolchain)


def test_unrolled_loops_gain_nothing_until_the_caveats_flag_is_used(tmp_path):
    loops = "".join(
        f"EXPORT void add{n}(int *to, int *from, int count) "
        f"{{ for (int k = 0; k < count; ++k) to[k] += from[k] * {n + 3}; }}"
        for n in range(200)
    )
    before = stripped(tmp_path / "before", "clang-elf", loops, flags="-O0")
    advice = finding(before, "unoptimized")
    fast, small = (
        stripped(tmp_path / flag, "clang-elf", loops, flags=flag)
        for flag in (quoted(advice)[0], re.search("or nothing .* try `(.*?)`", advice.caveat)[1])
    )
    assert gain(before, fast) <= 0 < gain(before, small) <= advice.saving * 2


def test_cargos_dev_profile_is_told_to_build_a_release(tmp_path):
    (tmp_path / "lib.rs").write_text(RUST_PROGRAM)
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "x"\nedition = "2021"\n[lib]\npath = "lib.rs"\ncrate-type = ["cdylib"]\n'
    )

    def built(cargo, profile):
        toolchains.run(tmp_path, f"{cargo} --offline --quiet --target-dir target")
        toolchains.run(tmp_path, f"strip target/{profile}/libx.so -o {profile}.so")
        return tmp_path / f"{profile}.so"

    before = built("cargo build", "debug")
    after = built(quoted(finding(before, "unoptimized"))[0], "release")
    assert_optimizing_works(before, after, "rustc")


@pytest.mark.parametrize(
    ("target", "link"),
    [
        ("aarch64-linux-gnu -fPIC -mbranch-protection=standard", "ld.lld -shared -s -o x"),
        ("x86_64-linux-gnu -fPIC -fcf-protection -fstack-protector-all", "ld.lld -shared -s -o x"),
        ("aarch64-linux-musl -fPIC -fstack-protector-all", "ld.lld -shared -s -o x"),
        ("aarch64-windows-msvc", "lld-link /dll /noentry /nodefaultlib /out:x"),
    ],
    ids=lambda text: text.split()[0],
)
def test_frame_pointers_do_not_make_code_unoptimized(target, link, tmp_path):
    (tmp_path / "x.cpp").write_text(toolchains.PRELUDE + program(16))
    frames = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
    for level in ("-O0", "-Os"):
        toolchains.run(tmp_path, f"clang++ --target={target} {level} {frames} -c x.cpp -o x.o")
        toolchains.run(tmp_path, f"{link} x.o")
        assert binary_of(tmp_path / "x").unoptimized is not None
        assert bool(finding(tmp_path / "x", "unoptimized")) == (level == "-O0")


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """With frame pointers, and then unoptimized."""
    levels = ("-O2 -fno-omit-frame-pointer", "-O0")
    return [
        stripped(tmp_path_factory.mktemp("gcc"), "gcc-bfd", program(24), flags=f) for f in levels
    ]


def test_what_optimizing_saves_is_not_counted_again_for_the_templates(tmp_path):
    source = program(24).replace(
        "return sum &", "sum += hook ? hook(sum) : 0;" * 30 + "return sum &"
    )
    library = toolchains.build(tmp_path, "gcc-bfd", source, compile_flags="-O0")
    found = {item.rule: item for item in advise(measure(library)).findings}
    both = found["unoptimized"], found["template-copies"]
    assert sum(item.additional for item in both) < sum(item.saving for item in both) * 0.8


def test_a_diff_says_when_a_build_became_unoptimized_or_optimized(builds):
    good, bad = map(measure, builds)

    def says_so(old, new, state="unoptimized"):
        return any(f"become {state}" in text for text in diff(old, new).warnings)

    assert says_so(good, bad)
    assert not says_so(bad, good)
    assert not says_so(bad, bad)
    assert not says_so(measure(builds[0], infer=False), bad)
    assert says_so(bad, good, "optimized")
    assert not says_so(bad, measure(builds[0], infer=False), "optimized")


def test_a_bundled_library_that_is_unoptimized_is_found_too(builds, tmp_path):
    def advice(library):
        members = {"x.libs/libx-1a2b3c4d.so": library.read_bytes()}
        return finding(make_wheel(tmp_path / "x-1-py3-none-any.whl", members), "unoptimized")

    assert advice(builds[0]) is None
    assert advice(builds[1]).fix.startswith("It is another project's library")
    assert quoted(advice(builds[1]))[0] == "-O2"


@pytest.mark.parametrize(("growth", "code"), [("1%", 1), ("10 MiB", 0)])
def test_a_check_says_so_and_the_estimate_decides_nothing(builds, growth, code, tmp_path):
    budget = f'[[budget]]\nname = "x"\nmax_growth.file_size = "{growth}"\n'
    (tmp_path / "budgets.toml").write_text(budget)
    result = command.run(
        "check", builds[1], "--base", builds[0], "--require-same-config", cwd=tmp_path
    )
    assert result.code == code
    assert "become unoptimized: an estimated" in result.err


PROJECT = '[project]\nname = "x"\nversion = "1"\n'
# Python's header would take longer to compile than all the rest.
MODULE = """
extern "C" void *PyModule_Create2(void *, int);
static struct { long head[5]; const char *name, *doc; long rest[6]; } definition = {{1}, "_x"};
EXPORT void *PyInit__x() { return PyModule_Create2(&definition, 3); }
"""
# By back end: its module, a setting that leaves the code unoptimized, and files with @ for that.
BACK_ENDS = {
    "setuptools": (
        "setuptools.build_meta",
        "-Wall",
        {
            "setup.py": "from setuptools import *\n"
            "setup(ext_modules=[Extension('_x', ['x.cpp'], extra_compile_args=['@'])])"
        },
    ),
    "scikit-build-core": (
        "scikit_build_core.build",
        'cmake.build-type = "Debug"',
        {
            "pyproject.toml": f"{PROJECT}[tool.scikit-build]\n@",
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.15)\nproject(x CXX)\n"
            'add_library(_x MODULE x.cpp)\nset_target_properties(_x PROPERTIES PREFIX "")\n'
            "install(TARGETS _x DESTINATION .)",
        },
    ),
    "meson-python": (
        "mesonpy",
        'setup = ["-Dbuildtype=debug"]',
        {
            "pyproject.toml": f"{PROJECT}[tool.meson-python.args]\n@",
            "meson.build": "project('x', 'cpp')\nimport('python').find_installation(pure: false)"
            ".extension_module('_x', 'x.cpp', install: true)",
        },
    ),
}
RUST_MODULE = """
extern "C" { fn PyModule_Create2(definition: *mut [usize; 13], version: i32) -> usize; }
#[no_mangle] pub unsafe extern "C" fn PyInit__x() -> usize {
    let mut definition = Box::new([0; 13]);
    (definition[0], definition[5]) = (1, b"_x\\0".as_ptr() as usize);
    PyModule_Create2(Box::into_raw(definition), 3)
}
"""


def wheel_from(folder, files, command, **env):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    shell(f"mkdir dist; {command}", folder, **env)
    (wheel,) = folder.glob("dist/*.whl")
    return wheel


def assert_the_wheel_is_optimized(*wheels):
    """From the wheel before the fix, and the one after."""
    modules = []
    for wheel in wheels:
        (binary,) = measure(wheel, symbols=False).artifacts[0].binaries
        with zipfile.ZipFile(wheel) as archive:
            modules.append(module := Path(archive.extract(binary.path, wheel.parent)))
        toolchains.run(module.parent, f"strip {module.name}")
    assert_optimizing_works(*modules, "gcc-bfd")
    shell(f"cp {modules[1].name} ../_x.so; cd ..; python -S -c 'import _x'", modules[1].parent)


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_back_ends_setting_optimizes(back_end, tmp_path):
    module, mistake, files = BACK_ENDS[back_end]
    common = {"pyproject.toml": PROJECT, "x.cpp": toolchains.PRELUDE + program(40) + MODULE}

    def built(name, setting):
        texts = {file: text.replace("@", setting) for file, text in (common | files).items()}
        command = f"python -c 'import {module} as m; m.build_wheel(\"dist\")'"
        flags = dict.fromkeys(["CFLAGS", "CXXFLAGS"] * (back_end == "setuptools"), "-O0")
        return wheel_from(tmp_path / name, texts, command, **flags)

    before = built("before", mistake)
    setting = quoted(finding(before, "unoptimized"))[2]
    assert_the_wheel_is_optimized(before, built("after", setting))


def test_maturin_is_told_to_build_a_release(tmp_path):
    files = {
        "pyproject.toml": f"{PROJECT}[tool.maturin]\nbindings = 'cffi'\n"
        "[build-system]\nrequires = []\nbuild-backend = 'maturin'",
        "Cargo.toml": CRATE,
        "src/lib.rs": RUST_PROGRAM + RUST_MODULE,
        "target/header.h": "int entry(int x);\n",
    }
    before = wheel_from(tmp_path / "before", files, "maturin build -o dist")
    command = quoted(finding(before, "unoptimized"))[0]
    assert_the_wheel_is_optimized(
        before, wheel_from(tmp_path / "after", files, f"{command} -o dist")
    )


def test_a_back_end_with_no_setting_gets_cmakes(builds, tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "x-1-py3-none-linux_x86_64.whl", "w") as archive:
        archive.write(builds[1], "x/libx.so")
        archive.writestr("x-1.dist-info/WHEEL", "Generator: hatchling 1.27.0\n")
    assert "-DCMAKE_BUILD_TYPE=Release" in quoted(finding(wheel, "unoptimized"))


@pytest.mark.parametrize(
    "facts",
    [
        {"unoptimized": {"count": 1, "size": 1 << 30, "overhead": 0}},
        {"repeated_data": [{"size": 1 << 30, "copies": 2, "names": [], "begins": ""}]},
    ],
)
def test_a_snapshot_with_more_waste_than_bytes_is_refused(builds, facts, tmp_path):
    snapshot = command.run("report", builds[0], "--format", "json").json
    snapshot["artifacts"][0]["binaries"][0].update(facts)
    (tmp_path / "x.json").write_text(json.dumps(snapshot))
    result = command.run("advise", tmp_path / "x.json")
    assert result.code == 2
    assert "more bytes than there are" in result.err


@pytest.mark.parametrize(
    ("requirement", "platform"),
    [("kiwisolver==1.4.7", "manylinux2014_aarch64"), ("sentencepiece==0.2.0", "win_amd64")],
)
def test_published_wheels_get_neither_finding(requirement, platform):
    snapshot = measure(download(requirement, platform))
    assert all(binary.unoptimized for binary in snapshot.artifacts[0].binaries)
    assert not {item.rule for item in advise(snapshot).findings} & {"unoptimized", "duplicate-data"}


@pytest.mark.parametrize("path", WASTEFUL, ids=lambda path: path.stem)
def test_the_fuzzers_seeds_reach_both_readers(path):
    binary = binary_of(path)
    assert [table.copies for table in binary.repeated_data] == [9]
    assert binary.unoptimized.count >= 9
