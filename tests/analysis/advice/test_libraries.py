"""Fixes that change which libraries are shipped: each is applied, and the wheel packed again."""

import os
import re
import shutil
from glob import glob

import pytest
from support.toolchains import RUNNABLE, TOOLCHAINS, build, call, run
from support.wheels import linux_wheel, make_wheel, repaired, unpacked

from sizeguard import advise, measure

pytestmark = pytest.mark.slow
# Without the standard library, which would be nearly all of the file.
RUST = "#![no_std]\n#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n"


def compiled(folder, toolchain, name, function, result, flags=""):
    """A library with one `int function(int x)`. `result` may call `entry` of another."""
    if toolchain == "rustc":
        source = RUST + 'extern "C" { fn entry(x: i32) -> i32; }' * (function != "entry")
        source += f'#[no_mangle] unsafe extern "C" fn {function}(x: i32) -> i32 {{ {result} }}'
        flags = "-Awarnings -Cpanic=abort " + flags.replace("-Wl,", "-Clink-arg=-Wl,")
    else:
        source = 'extern "C" int entry(int);' * (function != "entry")
        source += f"EXPORT int {function}(int x) {{ return {result}; }}"
    return build(folder, toolchain, source, link_flags=flags, name=name)


def dependency(folder, toolchain, name="libx"):
    flags = f"-Wl,-install_name,@rpath/{name}.dylib" * (toolchain == "clang-macho")
    return compiled(folder, toolchain, name, "entry", "x * 5", flags)


def user(folder, toolchain, number, library, run_path=""):
    """Its `run(3)` returns 15 and its number."""
    flags = f"-L{library.parent} -l{library.stem.removeprefix('lib')}"
    if library.suffix == ".dll":
        flags = str(library.with_suffix(".lib") if toolchain == "clang-pe" else library)
    elif run_path:
        flags += f" -Wl,-rpath,{run_path}"
    return compiled(folder, toolchain, f"user{number}", "run", f"entry(x) + {number}", flags)


def packed(folder, root, *paths):
    return linux_wheel(folder, {str(path.relative_to(root)): path.read_bytes() for path in paths})


def finding(path, rule="duplicate-file"):
    return next((item for item in advise(measure(path)).findings if item.rule == rule), None)


def gain(*paths):
    before, after = (measure(p, symbols=False).artifacts[0].metrics.installed_size for p in paths)
    return before - after


def origin(advice, toolchain):
    elf, macho = re.search(r"run path \(`(.*?)`, `(.*?)`\)", advice.fix).groups()
    return macho if toolchain == "clang-macho" else elf


def assert_fixed(advice, before, after, users, slack=0):
    """`users` are the paths in the wheel of those that this machine can load, by number."""
    assert gain(before, after) == pytest.approx(advice.saving, rel=0.1, abs=slack)
    assert finding(after, advice.rule) is None
    site = unpacked(after)
    assert [call(site / path, "run") for path in users] == [15 + n for n in range(len(users))]


@pytest.mark.parametrize(
    ("cause", "toolchain"),
    [("folders", name) for name in TOOLCHAINS]
    + [("names", name) for name in ("gcc-bfd", "clang-macho", "clang-pe")],
)
def test_a_library_installed_once(cause, toolchain, tmp_path):
    first = dependency(tmp_path / "p/a", toolchain)
    other = tmp_path / "p/b" / first.name if cause == "folders" else first.with_stem("liby")
    # Users link against a build of that name, and the wheel gets a copy of the first.
    dependency(other.parent, toolchain, other.stem)
    here = "@loader_path" if toolchain == "clang-macho" else "$ORIGIN"
    users = [user(lib.parent, toolchain, n, lib, here) for n, lib in enumerate((first, other))]
    shutil.copy(first, other)
    before = packed(tmp_path / "before", tmp_path, first, other, *users)
    advice = finding(before)
    assert f"several {cause}. Install it once" in advice.fix
    kept = tmp_path / advice.subject
    if cause == "folders":
        here = f"{origin(advice, toolchain)}/../{kept.parent.name}"
    users = [user(path.parent, toolchain, n, kept, here) for n, path in enumerate(users)]
    after = packed(tmp_path / "after", tmp_path, kept, *users)
    loaded = [path.relative_to(tmp_path) for path in users if toolchain in RUNNABLE]
    assert_fixed(advice, before, after, loaded)


def test_a_library_that_the_wheel_holds_is_not_bundled_again(tmp_path):
    library = dependency(tmp_path / "p/lib", "gcc-bfd")

    def shipped(name, run_path, *libraries):
        extension = user(tmp_path / "p", "gcc-bfd", 0, library, run_path)
        wheel = packed(tmp_path, tmp_path, extension, *libraries)
        return repaired(wheel, tmp_path / name)

    before = shipped("before", library.parent, library)
    advice = finding(before)
    assert advice.subject == "p/lib/libx.so"
    assert "or stop installing it" in advice.fix
    pointed = shipped("pointed", f"{origin(advice, 'gcc-bfd')}/lib", library)
    # patchelf adds up to a page to each file that it changes.
    for after in (pointed, shipped("left-out", library.parent)):
        assert_fixed(advice, before, after, ["p/user0.so"], slack=4096)


def test_users_linked_against_one_copy_get_one_bundled(tmp_path):
    first = dependency(tmp_path / "a", "gcc-bfd")
    (tmp_path / "b").mkdir()
    other = shutil.copy(first, tmp_path / "b/liby.so")

    def shipped(name, *libraries):
        users = [user(tmp_path / "p", "gcc-bfd", n, x, x.parent) for n, x in enumerate(libraries)]
        return repaired(packed(tmp_path, tmp_path, *users), tmp_path / name)

    before = shipped("before", first, other)
    advice = finding(before)
    assert "Link everything against one of them before the repair" in advice.fix
    assert_fixed(advice, before, shipped("after", first, first), ["p/user0.so", "p/user1.so"])


def test_version_links_kept_as_links_in_a_tar_archive(tmp_path):
    library = dependency(tmp_path / "p", "gcc-bfd")
    library.symlink_to(library.rename(library.with_name("libx.so.1")).name)
    run(tmp_path, "tar -c --dereference --hard-dereference -f before.tar p/libx.so p/libx.so.1")
    advice = finding(tmp_path / "before.tar")
    run(tmp_path, re.search("as `(.*?)` and tar do", advice.fix)[1] + " p copy")
    run(tmp_path, "tar -cf after.tar copy/libx.so copy/libx.so.1")
    gained = gain(tmp_path / "before.tar", tmp_path / "after.tar")
    assert gained == pytest.approx(advice.saving, rel=0.01)
    assert finding(tmp_path / "after.tar") is None
    assert call(tmp_path / "copy/libx.so") == 15


def test_rust_links_a_thin_dependency_statically(tmp_path):
    library = dependency(tmp_path, "gcc-bfd")
    extension = user(tmp_path, "rustc", 0, library, "$ORIGIN")
    before = packed(tmp_path / "before", tmp_path, library, extension)
    advice = finding(before, "thin-dependency")
    assert advice.fix.startswith("Link the library statically")
    run(tmp_path, "llvm-ar rc libx.a libx0.o")
    extension = compiled(tmp_path, "rustc", "user0", "run", "entry(x)", "-L. -lstatic=x")
    assert_fixed(advice, before, packed(tmp_path / "after", tmp_path, extension), ["user0.so"])


def test_rust_drops_a_dependency_for_no_symbol(tmp_path):
    library = dependency(tmp_path, "gcc-bfd")

    def extension(libraries):
        flags = f"-L. -Wl,--no-as-needed {libraries}"  # rustc's own default would drop it
        return compiled(tmp_path, "rustc", "user0", "run", "x * 5", flags)

    before = packed(tmp_path / "before", tmp_path, library, extension("-Wl,-lx"))
    advice = finding(before, "thin-dependency")
    assert re.match("Take it out of .*`RUSTFLAGS`", advice.fix)
    after = packed(tmp_path / "after", tmp_path, extension(""))
    assert_fixed(advice, before, after, ["user0.so"])


def test_clang_builds_one_slice_with_the_printed_flags(tmp_path, monkeypatch):
    (tmp_path / "lipo").symlink_to(max(glob("/usr/lib/llvm-*/bin/llvm-lipo")))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def shipped(name, flags):
        source = "EXPORT int entry(int x) { return x; }"
        library = build(tmp_path, "clang-macho", source, compile_flags=flags, link_flags=flags)
        wheel = tmp_path / name / "p-1-py3-none-macosx_12_0_arm64.whl"
        return make_wheel(wheel, {"p/libx.dylib": library.read_bytes()})

    before = shipped("before", "-arch x86_64 -arch arm64")
    advice = finding(before, "foreign-binary")
    after = shipped("after", re.search('ARCHFLAGS="(.*?)"', advice.fix)[1])
    assert_fixed(advice, before, after, [])
