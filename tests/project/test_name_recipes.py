"""Wheels built by the recipes of the manual are stripped, and still get exact names."""

import re
import shutil
import tomllib

import pytest
from support.command import measure, measure_binary
from support.paths import ROOT
from support.recipe_projects import CMAKE, PAGE, build_wheel, recipe, shell
from support.wheels import unpacked

from sizeguard.symbols.demangle import demangle

pytestmark = pytest.mark.slow

CPP_FUNCTIONS = {"codec::mix(unsigned int)", "codec::checksum(unsigned int)"}
BY_SYMBOL = ("--no-infer", "--by", "symbol")


def rows(binary):
    return {row["name"] for row in binary["groups"]}


def named(shipped, debug_file):
    """The shipped binary with its names, which must be new and change none of its figures."""
    bare = measure_binary(shipped, *BY_SYMBOL)
    binary = measure_binary(shipped, *BY_SYMBOL, "--debug-file", debug_file)
    assert (binary["stripped"], bare["names"], binary["names"]) == (True, "exports", "debug_file")
    assert (binary["metrics"], binary["classes"]) == (bare["metrics"], bare["classes"])
    assert sum(row["size"] for row in binary["groups"]) == binary["metrics"]["file_size"]
    assert not [name for name in rows(bare) if "codec::" in name]
    return binary


def assert_functions_of_twin(binary, twin):
    """Each function that nm lists in the unstripped twin has its size, under one of its names."""
    aliases = {}  # in both spellings, since a linker demangles the names in its map
    for address, size, name in re.findall(
        r"(?m)^(\w+) (\w+) [tTW] (.*)", shell(f'nm -S "{twin}"', twin.parent)
    ):
        aliases.setdefault((address, int(size, 16)), set()).update((name, demangle(name)))
    found = dict(zip(binary["symbols"]["name"], binary["symbols"]["size"], strict=True))
    assert any("checksum" in name for names in aliases.values() for name in names)
    wrong = {
        min(names): (size, [found.get(name) for name in names])
        for (_, size), names in aliases.items()
        if size not in map(found.get, names)
    }
    assert not wrong, wrong


def test_pybind11_with_a_map_and_with_a_twin(tmp_path):
    mapped, twinned = tmp_path / "with map", tmp_path / "with twin"
    # With the section flags in both builds, their code is the same.
    sections = "-ffunction-sections -fdata-sections"
    wheel = build_wheel("Keeping pybind11 and nanobind from stripping", twinned, CXXFLAGS=sections)
    (twin,) = twinned.glob("build/*/_core*.so")
    assert_functions_of_twin(named(wheel, twinned / "build"), twin)

    wheel = build_wheel("pybind11", mapped)
    (in_build_tree,) = mapped.glob("build/*/_core*.so")
    assert measure_binary(in_build_tree)["stripped"]
    binary = named(wheel, mapped / "build")
    assert rows(binary) >= CPP_FUNCTIONS
    assert_functions_of_twin(binary, twin)


def test_maturin(tmp_path):
    binary = named(build_wheel("maturin", tmp_path), tmp_path / "build")
    assert rows(binary) >= {"_core::codec::mix", "_core::codec::checksum"}
    shell("maturin build --release --strip=false", tmp_path)
    assert_functions_of_twin(binary, tmp_path / "target/release/lib_core.so")


def test_meson_python(tmp_path):
    assert rows(named(build_wheel("meson-python", tmp_path), tmp_path / "build")) >= CPP_FUNCTIONS


def test_cibuildwheels_commands_shrink_the_repaired_wheel_and_keep_its_names(tmp_path):
    project, temporary = tmp_path / "project", tmp_path / "runner temp"
    (tmp_path / "d.c").write_text("static int hidden; int dependency(void) { return ++hidden; }\n")
    no_id = "-Wl,--build-id=none"
    shell(f"gcc -g3 -shared -fPIC d.c -o libd.so.1 -Wl,-soname,libd.so.1 {no_id}", tmp_path)
    env = {"LD_LIBRARY_PATH": tmp_path, "LDFLAGS": f"-Wl,--no-as-needed {tmp_path}/libd.so.1"}
    wheel = build_wheel("meson-python", project, **env)

    page = (ROOT / "docs" / "ci.md").read_text("utf-8")
    settings = tomllib.loads(recipe("Shrinking inside cibuildwheel", "toml", page))
    settings = settings["tool"]["cibuildwheel"]["linux"]
    (for_maps,) = re.findall(r"`'(find .*)'`", PAGE)
    script = " && ".join([*settings["repair-wheel-command"], for_maps])
    # Outside a container the runner's files have no prefix.
    for old, new in {"{wheel}": wheel, "{dest_dir}": tmp_path / "out", '"/host$': '"$'}.items():
        assert old in script
        script = script.replace(old, str(new))
    env |= dict.fromkeys(settings["environment-pass"], temporary)
    shell(script, project, CIBUILDWHEEL_BUILD_IDENTIFIER="cp311-manylinux_x86_64", **env)

    (shrunk,) = measure(tmp_path / "out", *BY_SYMBOL, "--debug-file", temporary / "unshrunk")
    binaries = {binary["path"].partition("/")[0]: binary for binary in shrunk["binaries"]}
    assert [(b["stripped"], b["names"]) for b in binaries.values()] == [(True, "debug_file")] * 2
    assert rows(binaries["example"]) >= CPP_FUNCTIONS  # from the map
    assert "hidden" in binaries["example.libs"]["symbols"]["name"]  # from the unshrunk wheel
    (tmp_path / "libd.so.1").unlink()
    (result,) = (tmp_path / "out").iterdir()
    code = "from example import _core; print(_core.checksum(1))"
    assert shell(f"python -c '{code}'", unpacked(result)) == "2654435761\n"


CROSS = {
    "lld-link": (
        "-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=$PWD/clang-cl -DCMAKE_LINKER=lld-link"
        " -DCMAKE_RC_COMPILER=llvm-rc -DCMAKE_CXX_STANDARD_LIBRARIES="
        " -DCMAKE_MODULE_LINKER_FLAGS='/NOENTRY /NODEFAULTLIB /MANIFEST:NO /EXPORT:entry'",
        "core.dll",
    ),
    "ld64.lld": (
        "-DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_INSTALL_NAME_TOOL=true"
        " -DCMAKE_CXX_COMPILER_TARGET=arm64-apple-macos11"
        " -DCMAKE_MODULE_LINKER_FLAGS='-fuse-ld=lld -nostdlib'",
        "libcore.so",
    ),
}


@pytest.mark.parametrize("linker", CROSS)
def test_the_cmake_function_for_windows_and_macos(tmp_path, linker):
    options, library = CROSS[linker]
    (tmp_path / "clang-cl").symlink_to(shutil.which("clang"))
    (tmp_path / "core.cpp").write_text(
        "namespace codec { [[gnu::noinline]] static int mix(int n) { return n * n % 7; } }\n"
        'extern "C" int entry(int n) { return codec::mix(n) + 1; }\n'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(example CXX)\n"
        f"{recipe(CMAKE, 'cmake')}add_library(core MODULE core.cpp)\nkeep_names(core)\n"
    )
    options += " -DCMAKE_BUILD_TYPE=Release -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"
    shell(f"cmake -G Ninja -B build {options} && cmake --build build", tmp_path)
    if linker == "ld64.lld":
        shell(f"llvm-strip -x build/{library}", tmp_path)
    binary = named(tmp_path / "build" / library, tmp_path / "build")
    assert [name for name in rows(binary) if "codec::mix" in name]
