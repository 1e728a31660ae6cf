"""Advice on exports and dependencies: what counts as a use, and each fix applied as printed."""

import re
import zipfile
from itertools import compress
from pathlib import Path
from subprocess import check_output

import pytest
from msgspec.structs import replace
from support import go, ladder, toolchains
from support.builds import build, library
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.toolchains import CPP, RUNNABLE, TOOLCHAINS, Tools, call, run
from support.wheels import make_wheel

from sizeguard import advise, measure
from sizeguard.analysis.advice.rules.exports import export_lists
from sizeguard.system.files import CHUNK

slow = pytest.mark.slow
SPARE = 60
# Each spare export has a helper and a table of its own, and shares a helper with `entry`.
SOURCE = (
    "KEEP static int common(int x) { return x * x + 1; }\n"
    + "".join(
        f"static const int table{n}[600] = {{{n}, 1, 2, 3}};\n"
        f"KEEP static int helper{n}(int x) {{ return table{n}[x] * (x + {n}) % 1009; }}\n"
        f"EXPORT KEEP int spare_{n}(int x) {{ return helper{n}(x) + common(x + {n}); }}\n"
        for n in range(SPARE)
    )
    + "EXPORT int entry(int x) { return common(x) + spare_0(x) + spare_1(x); }\n"
)
EXTENSION = "EXPORT int PyInit_libx(int x) { return entry(x); }\n"
USER = 'extern "C" int entry(int); EXPORT int run(int x) { return entry(x) + 1; }'


def findings(paths, rule):
    snapshot = measure(paths, graph=True, mentions=True)
    return [finding for finding in advise(snapshot).findings if finding.rule == rule]


def stripped(path, toolchain):
    run(path.parent, f"{TOOLCHAINS[toolchain].strip} -x {path.name}")
    if toolchain != "clang-macho":
        run(path.parent, f"{TOOLCHAINS[toolchain].strip} {path.name}")
    return path


def user_of(folder, toolchain, source=USER, flags=""):
    toolchain = "gcc-bfd" if toolchain == "rustc" else toolchain
    linked = {"clang-pe": "libx.lib", "mingw": "libx.dll", "clang-macho": "libx.dylib"}
    flags += " " + linked.get(toolchain, "-L. -lx -Wl,-rpath,$ORIGIN")
    return toolchains.build(folder, toolchain, source, link_flags=flags, name="user")


def quoted_after(words, fix):
    found = re.search(f"(?i){words} `(.*?)`", fix)
    return found[1] if found else ""


def relinked(folder, toolchain, source, finding):
    """Follow the finding's words."""
    ((name, text),) = export_lists([finding]).items()
    (folder / name).write_text(text)
    if quoted_after("drop", finding.fix) == "__declspec(dllexport)":
        source = source.replace("EXPORT", 'extern "C"')
    built = toolchains.build(
        folder,
        toolchain,
        source,
        compile_flags=quoted_after("compile with", finding.fix),
        link_flags=quoted_after("link with", finding.fix).replace("FILE", name),
    )
    return stripped(built, toolchain)


@slow
@pytest.mark.parametrize("rule", ["unused-exports", "leaked-exports"])
@pytest.mark.parametrize("toolchain", CPP)
def test_hiding_exports_gains_what_was_predicted(toolchain, rule, tmp_path):
    is_extension = rule == "leaked-exports"
    source = SOURCE + EXTENSION * is_extension
    if toolchain == "mingw":  # only tables are saved, and a DLL grows in steps of 512 bytes
        source = source.replace("spare_", "spare_" * 40)
    path = stripped(toolchains.build(tmp_path, toolchain, source), toolchain)
    paths = [path] if is_extension else [path, user_of(tmp_path, toolchain)]
    called = (path, "PyInit_libx") if is_extension else (paths[-1], "run")
    size, answer = path.stat().st_size, toolchain in RUNNABLE and call(*called)
    (finding,) = findings(paths, rule)
    assert finding.keep == ["PyInit_libx" if is_extension else "entry"]

    gain = size - relinked(tmp_path, toolchain, source, finding).stat().st_size
    assert gain == pytest.approx(finding.saving, rel=0.1)
    assert not findings(paths, rule)
    if toolchain in RUNNABLE:
        assert call(*called) == answer


@slow
@pytest.mark.parametrize(
    ("rule", "entry"), [("unused-exports", "entry"), ("leaked-exports", "PyInit_libx")]
)
def test_a_rust_library_gains_what_was_predicted_without_no_mangle(rule, entry, tmp_path):
    functions = {
        f"spare_{n}": f"static T: [i32; 600] = [{n + 1}; 600]; "
        "unsafe { T.as_ptr().offset(x as isize).read_volatile() }"
        for n in range(SPARE)
    } | {entry: "spare_0(x) + x"}

    def built(marked):
        source = "".join(
            f"{'#[no_mangle]' * (name in marked)} "
            f'pub extern "C" fn {name}(x: i32) -> i32 {{ {body} }}'
            for name, body in functions.items()
        )
        return stripped(
            toolchains.build(tmp_path, "rustc", source, link_flags="-Awarnings"), "rustc"
        )

    size = (path := built(functions)).stat().st_size
    paths = [path, user_of(tmp_path, "rustc")] if entry == "entry" else [path]
    (finding,) = findings(paths, rule)
    assert quoted_after("take", finding.fix) == "#[no_mangle]"
    assert size - built(finding.keep).stat().st_size == pytest.approx(finding.saving, rel=0.1)
    assert not findings(paths, rule)
    assert call(path, entry) == 4


@slow
def test_the_exports_of_a_dependency_go_with_its_feature(tmp_path):
    source = tmp_path / "registry" / "src" / "index" / "squeeze-1.0.0" / "src" / "lib.rs"
    source.parent.mkdir(parents=True)
    source.write_text(
        "pub fn used(n: i32) -> i32 { n * 3 }"
        + "".join(
            f'#[cfg(feature = "capi")] #[no_mangle] pub extern "C" fn Step{n}(n: usize) -> u8 '
            f"{{ static T: [u8; 8192] = [{n + 1}; 8192]; std::hint::black_box(&T)[n] }}"
            for n in range(20)
        )
    )
    module = '#[no_mangle] pub extern "C" fn PyInit_libx(n: i32) -> i32 { squeeze::used(n) }'

    def built(features):
        crate = f"rustc --edition=2021 -O --crate-type=rlib --crate-name=squeeze {source}"
        toolchains.run(tmp_path, f"{crate} {features}")
        flags = "-Cstrip=symbols --extern squeeze=libsqueeze.rlib"
        return toolchains.build(tmp_path, "rustc", module, link_flags=flags)

    size = (path := built("""--cfg 'feature="capi"'""")).stat().st_size
    (finding,) = advise(measure(path, graph=True), ignore=["build-settings"]).findings
    assert finding.fix.startswith("Turn off the feature of `squeeze`")
    assert "`--debug-file`" in finding.caveat
    assert size - built("").stat().st_size == pytest.approx(finding.saving, rel=0.1)
    assert call(path, "PyInit_libx") == 9


@slow
def test_hidden_names_are_kept_as_the_caveat_says(tmp_path):
    source = SOURCE + EXTENSION
    path = toolchains.build(tmp_path, "gcc-bfd", source)
    (finding,) = findings(stripped(path, "gcc-bfd"), "leaked-exports")
    assert "pass the unstripped build as `--debug-file`" in finding.caveat
    exported = set(measure(path).artifacts[0].binaries[0].symbols.name)
    (tmp_path / "list").write_text("{ global: PyInit_*; local: *; };")
    full = toolchains.build(
        tmp_path / "b", "gcc-bfd", source, link_flags="-Wl,--version-script=../list"
    )
    toolchains.run(full.parent, f"strip {full.name} -o bare.so")

    def names(**options):
        return set(
            measure(full.parent / "bare.so", **options).artifacts[0].binaries[0].symbols.name
        )

    assert not exported <= names()
    assert exported <= names(debug_files=full)


@slow
def test_a_dll_from_clang_and_lld_for_mingw_gains_what_was_predicted(tmp_path, monkeypatch):
    clang = "clang --target=x86_64-w64-mingw32"
    libgcc = check_output(["x86_64-w64-mingw32-gcc", "-print-libgcc-file-name"], text=True)
    link = f"{clang} -shared -fuse-ld=lld -L{Path(libgcc).parent}"
    monkeypatch.setitem(TOOLCHAINS, "llvm-mingw", Tools(f"{clang} -O1", link, "dll", "llvm-strip"))
    path = stripped(toolchains.build(tmp_path, "llvm-mingw", SOURCE + EXTENSION), "llvm-mingw")
    size, (finding,) = path.stat().st_size, findings(path, "leaked-exports")
    gain = size - relinked(tmp_path, "llvm-mingw", SOURCE + EXTENSION, finding).stat().st_size
    assert gain == pytest.approx(finding.saving, rel=0.1)
    assert not findings(path, "leaked-exports")


@slow
def test_a_go_library_gets_the_list_through_its_own_build(tmp_path):
    names = ["PyInit_libx", *(f"{'spare_' * 40}{n}" for n in range(SPARE))]
    (tmp_path / "x.go").write_text(
        'package main\nimport "C"\nfunc main() {}\n'
        + "".join(f"//export {f}\nfunc {f}(x C.int) C.int {{ return x + 1 }}\n" for f in names)
    )

    def built(*flags):
        go.run(tmp_path, "build", "-buildmode=c-shared", *flags, "-o", "libx.so", "x.go")
        return stripped(tmp_path / "libx.so", "gcc-bfd")

    size = (path := built()).stat().st_size
    (finding,) = findings(path, "leaked-exports")
    assert "visibility" not in finding.fix
    ((name, text),) = export_lists([finding]).items()
    (tmp_path / name).write_text(text)
    built(quoted_after("build with", finding.fix).replace("FILE", name))
    assert size - path.stat().st_size == pytest.approx(finding.saving, abs=4096)
    assert not findings(path, "leaked-exports")
    assert call(path, "PyInit_libx") == 4


@slow
def test_without_a_graph_only_the_tables_are_counted_and_that_is_said(tmp_path):
    path = toolchains.build(tmp_path, "gcc-lld", SOURCE)
    paths = [path, user_of(tmp_path, "gcc-lld")]
    (plain,) = [f for f in advise(measure(paths)).findings if f.rule == "unused-exports"]
    assert "Only table entries are counted" in plain.evidence
    assert plain.saving < measure(path).artifacts[0].binaries[0].classes["dynamic_symbols"]


@slow
def test_3000_exports_never_save_more_than_there_is(tmp_path):
    functions = (f"some_long_exported_function_name_{n}" for n in range(3000))
    (tmp_path / "x.s").write_text(
        "".join(f".globl {f}\n.type {f},@function\n{f}: ret\n.size {f},1\n" for f in functions)
        + '.globl entry\nentry: ret\n.section .note.GNU-stack,""\n'
    )
    run(tmp_path, "gcc -s -shared x.s -o libx.so")
    path = tmp_path / "libx.so"
    (alone,) = findings(path, "unused-exports")
    assert (alone.saving, alone.keep) == (0, None)
    assert "its API and the saving are unknown" in alone.evidence
    (guided,) = findings([path, user_of(tmp_path, "gcc-bfd")], "unused-exports")
    assert path.stat().st_size * 0.8 < guided.saving < path.stat().st_size


@slow
def test_a_def_file_alone_leaves_what_dllexport_marks(tmp_path):
    path = toolchains.build(tmp_path, "clang-pe", SOURCE)
    paths = [path, user_of(tmp_path, "clang-pe")]
    (finding,) = findings(paths, "unused-exports")
    relinked(tmp_path, "clang-pe", SOURCE, replace(finding, fix="link with `/DEF:FILE`"))
    assert findings(paths, "unused-exports")
    assert "drop `__declspec(dllexport)`" in finding.fix


@slow
def test_a_forwarder_is_a_user_and_stays_a_forwarder(tmp_path):
    target = toolchains.build(tmp_path, "clang-pe", SOURCE)
    front = toolchains.build(
        tmp_path,
        "clang-pe",
        SOURCE + EXTENSION,
        link_flags="/export:old=libx.spare_7",
        name="front",
    )
    (finding,) = findings([target, front], "unused-exports")
    assert (finding.binary, finding.keep) == ("libx.dll", ["spare_7"])
    (finding,) = findings(front, "leaked-exports")
    again = relinked(tmp_path, "clang-pe", SOURCE + EXTENSION, finding)
    (forward,) = measure(again).artifacts[0].binaries[0].forwards
    assert (forward.name, forward.library, forward.target) == ("old", "libx.dll", "spare_7")


@slow
def test_a_reexported_dylib_is_neither_unused_nor_thin(tmp_path):
    inner = toolchains.build(tmp_path, "clang-macho", SOURCE)
    paths = [inner, user_of(tmp_path, "clang-macho")]
    assert findings(paths, "unused-exports")
    assert findings(paths, "thin-dependency")
    user_of(tmp_path, "clang-macho", flags="-Wl,-reexport_library,libx.dylib")
    assert not findings(paths, "unused-exports")
    assert not findings(paths, "thin-dependency")


@slow
def test_one_reexported_symbol_is_a_use_of_that_symbol(tmp_path):
    inner = toolchains.build(tmp_path, "clang-macho", SOURCE)
    outer = user_of(tmp_path, "clang-macho", "EXPORT int spare_7(int x) { return x; }")
    # LLD cannot re-export one symbol, so its entry in the trie is rewritten.
    import lief  # which the quick tier does not install

    parsed, data = lief.parse(outer), bytearray(outer.read_bytes())
    flags_at = parsed.dyld_info.export_info[0] + parsed.dyld_info.exports[0].node_offset
    data[flags_at : flags_at + 3] = b"\x08\x01\0"  # from the first library, under the same name
    outer.write_bytes(data)
    assert findings([inner, outer], "unused-exports")[0].keep == ["spare_7"]


def test_a_library_that_is_imported_by_ordinal_gets_no_list():
    names = [f"f{n}" for n in range(30)]
    dll = library(dict.fromkeys(names, 200), exports=names, path="x.dll", format="pe")
    dll = replace(dll, symbols=replace(dll.symbols, dynamic_symbols=[100] * 30))
    for name, rules in (("f1", {"unused-exports"}), ("ordinal#2", set())):
        fields = {"dependencies": ["x.dll"], "imports": {"x.dll": [name]}}
        snapshot = build(dll, library({"main": 10}, path="app.exe", format="pe", **fields))
        assert {f.rule for f in advise(snapshot).findings} & {"unused-exports"} == rules


def test_whole_names_in_text_files_are_found_and_only_on_request(tmp_path):
    path = FIXTURE_BIN / "libsample.so"
    symbols = measure(path).artifacts[0].binaries[0].symbols
    names = sorted(compress(symbols.name, symbols.exported))
    members = {
        "libsample.so": path.read_bytes(),
        "across_chunks.py": b" " * (CHUNK - 2) + names[0].encode(),
        "longer_words.py": f"x{names[1]} {names[1]}x".encode(),
        "load.py": f'lib["{names[2]}"]'.encode(),
        "data.bin": b"\0" + names[3].encode(),
    }
    wheel = make_wheel(tmp_path / "a.whl", members)
    assert measure(wheel).artifacts[0].binaries[0].mentioned is None
    assert measure(wheel, mentions=True).artifacts[0].binaries[0].mentioned == [names[0], names[2]]


@slow
def test_a_name_that_another_binary_looks_up_is_kept(tmp_path):
    source = '#include <dlfcn.h>\nEXPORT void* find(void* in) { return dlsym(in, "spare_9"); }'
    built = (
        toolchains.build(tmp_path, "gcc-lld", SOURCE + EXTENSION),
        toolchains.build(tmp_path, "gcc-lld", source, name="loader"),
    )
    wheel = make_wheel(tmp_path / "a.whl", {path.name: path.read_bytes() for path in built})
    assert findings(wheel, "leaked-exports")[0].keep == ["PyInit_libx", "spare_9"]


@slow
def test_duckdbs_list_keeps_what_its_python_code_loads_by_name(sizeguard, tmp_path):
    wheel = download("duckdb==1.2.2", "manylinux2014_x86_64")
    with zipfile.ZipFile(wheel) as archive:
        assert b'"duckdb_adbc_init"' in archive.read("adbc_driver_duckdb/__init__.py")
    assert sizeguard("advise", wheel, "--no-infer", "--write-exports", tmp_path).code == 0
    (script,) = tmp_path.glob("*.map")
    assert '"duckdb_adbc_init";' in script.read_text()


@slow
def test_given_its_api_the_ladders_gain_is_predicted():
    before = measure(ladder.stage("stripped"), graph=True).artifacts[0].binaries[0]
    after = measure(ladder.stage("hidden")).artifacts[0].binaries[0]
    api = list(compress(after.symbols.name, after.symbols.exported))
    user = library({"main": 10}, path="app", dependencies=[before.soname], imports={"": api})
    (finding,) = [f for f in advise(build(before, user)).findings if f.rule == "unused-exports"]
    gain = before.metrics.file_size - after.metrics.file_size
    assert finding.saving == pytest.approx(gain, abs=4096)  # segments grow a page at a time


@slow
@pytest.mark.parametrize("toolchain", CPP)
def test_a_thin_dependency_linked_statically_gains_at_most_its_size(toolchain, tmp_path):
    used, unused = "EXPORT int entry(int x) { return x * 5; }", SOURCE.replace("entry", "other")

    def shipped(*paths):
        wheel = make_wheel(tmp_path / "a.whl", {path.name: path.read_bytes() for path in paths})
        return sum(path.stat().st_size for path in paths), findings(wheel, "thin-dependency")

    dependency = toolchains.build(tmp_path, toolchain, used, unused)
    before, (finding,) = shipped(dependency, user_of(tmp_path, toolchain))
    assert finding.fix.startswith("Link the library statically")
    run(tmp_path, "llvm-ar rc static.a libx0.o libx1.o")
    user = toolchains.build(tmp_path, toolchain, USER, link_flags="static.a", name="user")
    dependency.unlink()
    after, left = shipped(user)
    # The user's own tables of imports go too, and may have had two pages to themselves.
    pages = 2 * measure(user, symbols=False).artifacts[0].binaries[0].page_size
    assert 0.9 * finding.saving < before - after <= finding.saving + pages + 1024
    assert not left
    if toolchain in RUNNABLE:
        assert call(user, "run") == 16


@slow
@pytest.mark.parametrize("toolchain", [name for name in CPP if TOOLCHAINS[name].suffix != "dll"])
def test_a_dependency_for_no_symbol_goes_with_the_printed_flag(toolchain, tmp_path):
    source = "EXPORT int run(int x) { return x + 1; }"
    dependency = toolchains.build(tmp_path, toolchain, "EXPORT int entry(int x) { return x; }")
    flags = "-Wl,--no-as-needed" if toolchain in RUNNABLE else ""
    paths = [dependency, user_of(tmp_path, toolchain, source, flags)]
    (finding,) = findings(paths, "thin-dependency")
    user = user_of(tmp_path, toolchain, source, f"{flags} {quoted_after('link with', finding.fix)}")
    assert not findings(paths, "thin-dependency")
    dependency.unlink()
    if toolchain in RUNNABLE:
        assert call(user, "run") == 4
