"""ELF files that link a runtime or are too large to commit, built here and read by readelf."""

import os
import subprocess

import pytest
from support import binutils
from support.command import measure_binary

pytestmark = pytest.mark.slow

C = '#include <stdio.h>\nint main(int count, char **_) { return printf("%d", count); }\n'
GO = 'package main\nimport "fmt"\nfunc main() { fmt.Println("size") }\n'
RUST = 'fn main() { println!("{:?}", std::env::args().collect::<Vec<_>>()); }\n'
BUILDS = {
    "musl": ("main.c", C, "musl-gcc main.c -o out"),
    "static-musl": ("main.c", C, "musl-gcc -static main.c -o out"),
    "static-pie": ("main.c", C, "gcc -fPIE -static-pie main.c -o out"),
    "go": ("main.go", GO, "go build -o out main.go"),
    "rust": ("main.rs", RUST, "rustc -O main.rs -o out"),
}


def build(directory, source, text, command):
    (directory / source).write_text(text)
    # Go refuses to run without a cache directory, and a build machine may have no home.
    env = os.environ | {"GOCACHE": str(directory / "cache"), "CGO_ENABLED": "0"}
    subprocess.run(command.split(), cwd=directory, env=env, check=True)
    return directory / "out"


def assert_agrees_with_readelf(binary, path):
    expected = binutils.metrics(path)
    assert {key: binary["metrics"][key] for key in expected} == expected
    assert sorted(binary["dependencies"]) == binutils.dependencies(path)
    assert sum(binary["classes"].values()) == path.stat().st_size
    assert sum(group["size"] for group in binary["groups"]) == path.stat().st_size


@pytest.mark.parametrize("toolchain", BUILDS)
def test_an_executable_with_its_runtime_is_measured_like_any_other(toolchain, tmp_path):
    path = build(tmp_path, *BUILDS[toolchain])
    binary = measure_binary(path)
    assert_agrees_with_readelf(binary, path)
    assert binary["kind"] == "executable"
    assert binary["classes"]["other"] < 0.02 * path.stat().st_size


def test_a_file_with_more_sections_than_its_header_can_count_is_read_whole(tmp_path):
    count = 66_000
    text = "".join(
        f'.section .part{n},"a"\n.type item{n},%object\nitem{n}: .long {n}\n.size item{n},4\n'
        for n in range(count)
    )
    text += ".text\n.globl entry\nentry: nop\n"
    build(tmp_path, "many.s", text, "clang -c many.s")
    subprocess.run(["ld.lld", "-shared", "many.o", "-o", "many.so"], cwd=tmp_path, check=True)
    binary = measure_binary(tmp_path / "many.so")
    assert_agrees_with_readelf(binary, tmp_path / "many.so")
    assert len(binary["sections"]) > count
    sizes = dict(zip(binary["symbols"]["name"], binary["symbols"]["size"], strict=True))
    assert {sizes[f"item{n}"] for n in range(count)} == {4}
