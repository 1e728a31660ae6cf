"""Stripped ELF files load as before, as readelf, the loader and the linker see it."""

import os
import re
import subprocess
import sys
import sysconfig
from itertools import islice
from pathlib import Path

import pytest
from support import toolchains
from support.loaders import loaded
from support.paths import FIXTURE_BIN

from sizeguard.shrinking.stripping import elf, strip
from sizeguard.shrinking.stripping.rewriting import UnsafeError

SOURCE = """
#include <stdexcept>
thread_local int calls;
static int zeros[5000];
KEEP static void fail(int n) { zeros[n] = ++calls; throw std::runtime_error("no"); }
EXPORT int entry(int n) { try { fail(n); } catch (std::exception &) {} return zeros[n] + 41; }
"""
MAIN = 'extern "C" int entry(int); int main() { return entry(3); }'
PATCHELF = {"new": Path(sys.executable).with_name("patchelf"), "old": "/usr/bin/patchelf"}


def stripped(path, target):
    content = Path(path).read_bytes()
    assert strip("elf", memoryview(content), target)
    target.chmod(0o755)
    assert loaded(target.read_bytes()) == loaded(content), path
    assert elf.rewrite(memoryview(target.read_bytes())) == []
    return target


def readelf(path):
    """Its complaints, and what it says of all that the loader uses."""
    command = [
        "readelf",
        "--wide",
        "--dynamic",
        "--dyn-syms",
        "--version-info",
        "--segments",
        "-S",
        path,
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    symbols = re.findall(r"(?m)^ +\d+: [0-9a-f]+ .*|^ 0x[0-9a-f]+ \(.*", done.stdout)
    return set(re.sub(r"\d+", "", done.stderr).splitlines()), symbols


def assert_readelf_agrees(old, new):
    complaints, symbols = readelf(new)
    before = readelf(old)
    assert (complaints - before[0], symbols) == (set(), before[1]), old


@pytest.mark.parametrize(
    "name", ["dwarf", "zdebug", "patchelf", "x86", "arm", "aarch64", "ppc", "ppc64", "relr"]
)
def test_each_word_size_and_byte_order(name, tmp_path):
    content = stripped(FIXTURE_BIN / f"libsample-{name}.so", tmp_path / "a.so").read_bytes()
    assert not re.search(rb"\.symtab|\.z?debug_", content)


def test_gpu_code_is_left_alone():
    library = bytearray((FIXTURE_BIN / "libsample.so").read_bytes())
    library[18] = 224  # the machine: AMD's GPUs, whose code objects are shared libraries
    with pytest.raises(UnsafeError, match="for a GPU"):
        elf.rewrite(memoryview(library))


def test_verifying_sees_any_change_of_a_loaded_byte(tmp_path):
    old = (FIXTURE_BIN / "libsample-patchelf.so").read_bytes()
    new = stripped(FIXTURE_BIN / "libsample-patchelf.so", tmp_path / "a.so").read_bytes()
    segments = [s for s in elf.Image(memoryview(new)).segments if s.p_filesz > 64]
    for place in [18, 24, *(s.p_offset + s.p_filesz - 1 for s in segments)]:
        changed = bytearray(new)
        changed[place] ^= 1
        with pytest.raises(UnsafeError, match="would not load the same"):
            elf.verify(memoryview(old), memoryview(changed))


@pytest.mark.slow
@pytest.mark.parametrize("patchelf", [None, *PATCHELF])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_library_and_its_program_still_link_and_run(linker, patchelf, tmp_path, objects):
    def run(command):
        return subprocess.run(command, shell=True, cwd=tmp_path).returncode

    flags = f"-fuse-ld={linker} -Wl,--emit-relocs" if linker == "lld" else f"-fuse-ld={linker}"
    assert run(f"g++ {flags} -shared {objects}/a.o -o old.so && cp old.so libx.so") == 0
    assert run(f"g++ {flags} {objects}/main.o -L. -lx -o old") == 0
    if patchelf:
        edit = f"{PATCHELF[patchelf]} --set-rpath /{'long' * 99}"
        assert (
            run(f"{edit} old.so && {PATCHELF[patchelf]} --set-soname libx.so old.so && {edit} old")
            == 0
        )
    for old, new in (("old.so", "libx.so"), ("old", "new")):
        assert_readelf_agrees(tmp_path / old, stripped(tmp_path / old, tmp_path / new))
    assert (tmp_path / "libx.so").stat().st_size < (tmp_path / "old.so").stat().st_size - 8192
    assert run("LD_LIBRARY_PATH=. ./new") == 42
    assert run(f"g++ {objects}/main.o -L. -lx -o again && LD_LIBRARY_PATH=. ./again") == 42
    # As when a wheel is repaired after it was shrunk.
    assert (
        run(f"{PATCHELF['new']} --set-rpath /{'more' * 200} libx.so && LD_LIBRARY_PATH=. ./new")
        == 42
    )


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    for name, source in (("a", toolchains.PRELUDE + SOURCE), ("main", MAIN)):
        (folder / f"{name}.cpp").write_text(source)
        toolchains.run(folder, f"g++ -O1 -g3 -fPIC -c {name}.cpp")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["-static", "-static-pie", "-no-pie", "-Wl,-z,max-page-size=0x200000"]
)
def test_a_program_of_any_kind_runs(flags, objects, tmp_path):
    toolchains.run(tmp_path, f"g++ {flags} {objects}/a.o {objects}/main.o -o old")
    assert_readelf_agrees(tmp_path / "old", stripped(tmp_path / "old", tmp_path / "new"))
    assert subprocess.run([tmp_path / "new"]).returncode == 42


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "is_safe"),
    [('open("/proc/self/exe", 0)', False), ('readlink("/proc/self/exe", *v, 1)', True)],
)
def test_a_program_that_opens_its_own_file_is_left_alone(call, is_safe, tmp_path):
    source = (
        f"#include <fcntl.h>\n#include <unistd.h>\nint main(int n, char **v) {{ return {call}; }}"
    )
    (tmp_path / "a.c").write_text(source)
    toolchains.run(tmp_path, "gcc a.c -o old")
    if is_safe:
        stripped(tmp_path / "old", tmp_path / "new")
    else:
        with pytest.raises(UnsafeError, match="read its own file"):
            stripped(tmp_path / "old", tmp_path / "new")


def unstripped_files():
    roots = sysconfig.get_path("platlib"), sys.base_prefix, "/usr/lib", "/usr/bin"
    for folder, _, names in (found for root in roots for found in os.walk(root)):
        for path in (Path(folder, name) for name in names if ".so" in name or "." not in name):
            if path.is_file() and not path.is_symlink() and path.stat().st_size < 3 << 20:
                content = path.read_bytes()
                if (
                    content[:4] == b"\x7fELF"
                    and content[16] > 1
                    and b".symtab\0" in content[-8000:]
                ):
                    yield path


@pytest.mark.slow
def test_files_of_this_system(tmp_path):
    """Python's own modules, numpy's and their bundled libraries, and the compilers' programs."""
    paths = list(islice(unstripped_files(), 100))
    assert len(paths) >= 10
    for path in paths:
        assert_readelf_agrees(path, stripped(path, tmp_path / "stripped"))


@pytest.mark.slow
@pytest.mark.parametrize("patchelf", PATCHELF)
def test_tables_of_less_than_a_page_go_too(patchelf, tmp_path):
    library = toolchains.build(tmp_path, "gcc-bfd", "EXPORT int entry(int n) { return n + 1; }")
    toolchains.run(tmp_path, f"{PATCHELF[patchelf]} --set-soname libx-12345678.so libx.so")
    target = stripped(library, tmp_path / "new.so")
    assert_readelf_agrees(library, target)
    assert (b".symtab" in target.read_bytes(), toolchains.call(target)) == (False, 4)
