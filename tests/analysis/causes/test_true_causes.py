"""Ordinary changes that are easy to blame on the wrong thing, and what `diff` says of each."""

import json
import random
import struct
import subprocess
import sysconfig
import zlib

import pytest
from elftools.elf.elffile import ELFFile
from support import go, in_process
from support.real_wheels import download
from support.wheels import make_wheel

from sizeguard import diff, measure

pytestmark = pytest.mark.slow
KERNELS = "".join(
    f"void scale_{n}(float *a, short *b, int count) "
    f"{{ for (int i = 0; i < count; i++) a[i] += b[i] * {n}.5f; }}\n"
    for n in range(40)
)
SCANNER = """
#[inline(never)] pub fn braces(text: &[u8]) -> usize { text.iter().filter(|c| **c == 123).count() }
#[inline(never)] pub fn byte(text: &[u8], at: usize) -> u8 { text[at] }
"""
CALLER = """
#[no_mangle] pub unsafe extern "C" fn run(start: *const u8, length: usize, at: usize) -> usize {
    let text = std::slice::from_raw_parts(start, length);
    assert!(length < 1 << 20);
    scanner::braces(text) + if cfg!(indexes) { scanner::byte(text, at) as usize } else { at }
}
"""


def run(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True)


def screen(*arguments):
    result = in_process.run("diff", *arguments)
    assert result.code == 0, result.err
    return result.out


def sentence(*arguments):
    return screen(*arguments).splitlines()[0]


def built(folder, command, old, new):
    """The command is given each word in turn, and the place of the library."""
    for name, word in (("old", old), ("new", new)):
        (folder / name).mkdir()
        run(folder, f"{command.format(word)} -o {name}/libx.so")
    return folder / "old" / "libx.so", folder / "new" / "libx.so"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-s -frecord-gcc-switches", "mostly because the flags changed from -O2 to -O3."),
        ("-s", "mostly because ~the build's settings seem to have changed"),
    ],
    ids=["recorded", "inferred"],
)
def test_another_level_of_optimization_blames_no_function(tmp_path, options, words):
    (tmp_path / "a.c").write_text(KERNELS)
    said = sentence(*built(tmp_path, f"gcc {{}} {options} -shared -fPIC a.c", "-O2", "-O3"))
    assert words in said
    assert "scale" not in said


def test_flags_are_read_from_dwarf_without_the_paths_among_them(tmp_path):
    (tmp_path / "a.c").write_text("int f(void) { return 1; }")
    run(tmp_path, f"gcc -O1 -Os -g -flto -fprofile-dir={tmp_path} -shared -fPIC a.c -o libx.so")
    flags = measure(tmp_path / "libx.so").artifacts[0].binaries[0].toolchain.flags
    assert {"-Os", "-flto"} <= set(flags)
    assert [flag for flag in flags if flag == "-O1" or "/" in flag] == []


def test_new_code_with_the_first_assertion_is_no_change_of_the_build(tmp_path):
    (tmp_path / "a.c").write_text(KERNELS)
    (tmp_path / "b.c").write_text("#include <assert.h>\nvoid check(int n) { assert(n); }")
    assert "assertions" not in screen(
        *built(tmp_path, "gcc -O2 -s -shared -fPIC a.c {}", "", "b.c")
    )


def test_a_static_runtime_is_the_cause_and_its_functions_are_counted(tmp_path):
    (tmp_path / "a.cc").write_text(
        "#include <sstream>\nint f(int n) { std::stringstream s; s << n; return s.str().size(); }"
    )
    old, new = built(tmp_path, "g++ -O2 -s -shared -fPIC a.cc {}", "", "-static-libstdc++")
    assert sentence(old, new).endswith("mostly because libstdc++ is now linked statically.")
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", new], text=True).splitlines()
    functions = {
        line[19:]
        for line in listing
        if line[17:].startswith(("T std::__cxx11::", "W std::__cxx11::"))
    }
    answer = in_process.run("diff", old, new, "--format", "json").json
    parts = answer["artifacts"][0]["binaries"][0]["groups"][0]["details"]
    (count,) = (part["new_count"] for part in parts if part["name"] == "std::__cxx11")
    assert len(functions) <= count <= 1.3 * len(functions)  # it has variables and tables too


def test_a_header_that_is_now_inlined_is_the_cause(tmp_path):
    rounds = "".join(f"h = (h ^ p[{n}]) * {n * 2 + 16777619}u + (h >> {n});" for n in range(1, 30))
    (tmp_path / "mix.h").write_text(
        f"static inline HOW int mix(int *p, int h) {{ {rounds} return h; }}"
    )
    users = "".join(f"int use_{n}(int *p) {{ return mix(p, {n}); }}\n" for n in range(30))
    (tmp_path / "a.c").write_text(f'#include "mix.h"\n{users}')
    command = "gcc -O2 -g -shared -fPIC '-DHOW=__attribute__(({}))' a.c"
    old, new = built(tmp_path, command, "noinline", "always_inline")
    for library in (old, new):
        run(library.parent, "mv libx.so libx.debug && strip libx.debug -o libx.so")
    names = [
        word for library in (old, new) for word in ("--debug-file", library.with_suffix(".debug"))
    ]
    assert "mostly mix.h (its code is in 30 functions, and was in 1)" in sentence(old, new, *names)
    assert "mostly mix.h" in sentence(old, new, *names, "--by", "sourcefile")


def test_a_table_that_moved_to_another_section_has_no_row(tmp_path):
    (tmp_path / "table").write_bytes(random.Random(1).randbytes(150_000))
    for section in ("text", "rodata"):
        lines = f'.section .{section}\n.globl table\n.hidden table\ntable: .incbin "table"\n'
        (tmp_path / f"{section}.s").write_text(lines)
    (tmp_path / "a.c").write_text("extern const char table[]; int get(int n) { return table[n]; }")
    command = "gcc -O2 -s -shared -fPIC -fvisibility=protected -Wa,--noexecstack a.c {}.s"
    paths = built(tmp_path, command, "text", "rodata")
    (binary,) = in_process.run("diff", *paths, "--format", "json").json["artifacts"][0]["binaries"]
    assert binary["metrics"]["classes.rodata"]["delta"] >= 150_000
    assert max(abs(row["delta"]) for row in binary["groups"]) < 10_000


def test_small_tables_that_became_one_are_not_new(tmp_path):
    numbers = [str(random.Random(n).getrandbits(30)) for n in range(12_000)]
    small = "".join(
        f"static const int t{n}[] = {{{','.join(numbers[n:4000:5])}}};" for n in range(5)
    )
    (tmp_path / "old.c").write_text(
        f"{small} int look(int n) {{ return t0[n] + t1[n] + t2[n] + t3[n] + t4[n]; }}"
    )
    (tmp_path / "new.c").write_text(
        f"static const int t[] = {{{','.join(numbers[:4200])}}}; int look(int n) {{ return t[n]; }}"
    )
    (tmp_path / "more.c").write_text(
        f"static const int u[] = {{{','.join(numbers[4200:])}}}; int more(int n) {{ return u[n]; }}"
    )
    text = screen(*built(tmp_path, "gcc -O2 -s -shared -fPIC {}", "old.c", "new.c more.c"))
    assert "table of integers used by more" in text
    assert "used by look" not in text


def test_bindings_are_not_said_to_pull_in_what_the_module_uses(tmp_path):
    (tmp_path / "a.cpp").write_text(
        "#include <regex>\nnamespace geometry { struct Call { virtual int run(char *); }; }\n"
        "int geometry::Call::run(char *s) { return BODY; }\n"
        'extern "C" void *make() { return new geometry::Call; }'
    )
    (tmp_path / "exports").write_text("{ global: make; local: *; };")
    command = "g++ -O1 -s -shared -fPIC -Wl,--version-script=exports '-DBODY={}' a.cpp"
    libraries = built(tmp_path, command, "*s", "std::regex_match(s, std::regex(s))")
    assert "pulled in by ~geometry" in screen(*libraries)
    for library in libraries:
        library.write_bytes(library.read_bytes().replace(b"geometry", b"pybind11"))
    assert "pulled in by" not in screen(*libraries)


def test_a_file_that_moved_is_said_to_have(tmp_path):
    model, kept = random.Random(1).randbytes(50_000), {"pkg/a.py": b"pass"}
    old = make_wheel(tmp_path / "pkg-1-py3-none-any.whl", {"pkg/model.bin": model, **kept})
    new = make_wheel(tmp_path / "pkg-2-py3-none-any.whl", {"pkg/data/model.bin": model, **kept})
    text = screen(old, new)
    assert "Moved: pkg/model.bin → pkg/data/model.bin" in text
    assert "new" not in text.split()
    assert "50,0" not in text


@pytest.fixture(scope="module")
def scanners(tmp_path_factory):
    """Both have the crate, with a path as cargo's trim-paths leaves it. One can panic in it."""
    folder = tmp_path_factory.mktemp("scanner")
    (folder / "scanner-1.0.0/src").mkdir(parents=True)
    (folder / "scanner-1.0.0/src/lib.rs").write_text(SCANNER)
    (folder / "caller.rs").write_text(CALLER)
    run(folder, "rustc -O --crate-type rlib --crate-name scanner scanner-1.0.0/src/lib.rs")
    command = "rustc -O --edition 2021 --crate-type cdylib -Cstrip=symbols {} caller.rs"
    return built(folder, f"{command} --extern scanner=libscanner.rlib", "--cfg indexes", "")


def crates_shown(library):
    evidence = measure(library).artifacts[0].binaries[0].evidence
    return {found.owner: found.version for found in evidence if found.version}


def test_a_crate_that_lost_its_last_panic_location_is_not_gone(scanners):
    assert list(map(crates_shown, scanners)) == [{"scanner": "1.0.0"}, {}]
    text = screen(*scanners)
    assert "~Traces of crates only in the old build: scanner 1.0.0" in text
    assert not any(word in text.lower() for word in ("gone", "removed"))


def test_a_location_whose_length_counts_the_zero_is_read(scanners, tmp_path):
    content, path = bytearray(scanners[0].read_bytes()), b"scanner-1.0.0/src/lib.rs\0"
    with scanners[0].open("rb") as file:
        elf = ELFFile(file)
        pointers = elf.get_section_by_name(".rela.dyn").iter_relocations()
        (place,) = (p["r_offset"] for p in pointers if content.startswith(path, p["r_addend"]))
        struct.pack_into("<Q", content, next(elf.address_offsets(place + 8)), len(path))
    (tmp_path / "libx.so").write_bytes(content)
    assert crates_shown(tmp_path / "libx.so") == {"scanner": "1.0.0"}


def test_one_message_of_overflow_does_not_show_that_checks_are_on(tmp_path):
    (tmp_path / "a.rs").write_text(
        '#[no_mangle] pub extern "C" fn run(a: u8, b: u8) -> u8 '
        '{ a.checked_add(b).expect("attempt to add with overflow") * b - a }'
    )
    command = "rustc -O --crate-type cdylib -Cstrip=symbols {} a.rs"
    libraries = built(tmp_path, command, "", "-Coverflow-checks")
    signs = [measure(library).artifacts[0].binaries[0].build_signs for library in libraries]
    assert [found.rust_checks for found in signs] == [[], ["overflow checks"]]


def with_audit(library, copy, content):
    copy.parent.mkdir()
    (copy.parent / "list").write_bytes(content)
    run(copy.parent, f"objcopy --add-section .dep-v0=list {library} {copy}")
    return copy


@pytest.mark.parametrize(
    ("listed", "said"),
    [([], "Gone crates: scanner 1.0.0"), (["scanner"], "")],
    ids=["gone", "kept"],
)
def test_the_list_of_cargo_auditable_settles_whether_a_crate_is_gone(
    scanners, tmp_path, listed, said
):
    packages = [{"name": name, "version": "1.0.0"} for name in ("caller", *listed)]
    content = zlib.compress(json.dumps({"packages": packages}).encode())
    text = screen(scanners[0], with_audit(scanners[1], tmp_path / "new" / "libx.so", content))
    assert [line for line in text.splitlines() if "crates" in line] == [said] * bool(said)


@pytest.mark.parametrize("content", [b"x", zlib.compress(b"[1"), zlib.compress(b'{"packages":7}')])
def test_a_damaged_list_is_as_good_as_none(scanners, tmp_path, content):
    damaged = with_audit(scanners[0], tmp_path / "new" / "libx.so", content)
    assert measure(damaged).artifacts[0].binaries[0].crates is None


def test_two_sboms_say_what_is_new_and_which_versions_changed(scanners, tmp_path):
    def wheel(version, *components):
        listed = [{"name": n, "version": v, "purl": f"pkg:{t}/{n}@{v}"} for t, n, v in components]
        members = {
            "pkg/libx.so": scanners[0].read_bytes() + bytes(len(components)),
            f"pkg-{version}.dist-info/sboms/a.json": json.dumps({"components": listed}).encode(),
            f"pkg-{version}.dist-info/sboms/other.json": b"\xff not CycloneDX",
        }
        return make_wheel(tmp_path / f"pkg-{version}-py3-none-linux_x86_64.whl", members)

    scanner = ("cargo", "scanner", "1.0.0")
    old = wheel(1, scanner, ("rpm", "openssl", "3.0"))
    text = screen(old, wheel(2, scanner, ("cargo", "tiny-vec", "2.1.0"), ("rpm", "openssl", "3.5")))
    # The list alone does not show that the crate is in this platform's binary.
    assert "New listed crates: tiny_vec 2.1.0" in text
    assert "New crates" not in text
    assert "Other versions of libraries in its SBOM: openssl 3.0 → 3.5" in text


def test_go_keeps_every_method_for_reflection(tmp_path):
    (tmp_path / "go.mod").write_text("module example.com/t\ngo 1.19\n")
    for name, call in (("old", "Kind()"), ("new", "MethodByName(os.Args[0]).IsValid()")):
        (tmp_path / "main.go").write_text(
            'package main\nimport ("math/big"; "os"; "reflect"; "regexp")\n'
            "var things = []interface{}{new(big.Float), &regexp.Regexp{}}\n"
            f"func main() {{ println(reflect.ValueOf(things[len(os.Args)]).{call}) }}"
        )
        go.run(tmp_path, "build", "-ldflags=-s -w", "-o", name, target="linux/amd64")
    assert "MethodByName now keeps every" in sentence(tmp_path / "old", tmp_path / "new")


def released(project, versions, platform, python="3.12"):
    return [download(f"{project}=={version}", platform, python) for version in versions]


def test_debug_information_in_many_binaries_is_one_cause():
    wheels = released("pydantic", ("1.10.2", "1.10.4"), "manylinux2014_x86_64", "3.10")
    assert sentence(*wheels).endswith("debug information (-34.6 MiB installed) in 25 binaries.")


def test_modules_that_were_merged_are_one_cause():
    wheels = released("pyzmq", ("25.1.2", "26.2.0"), "macosx_12_0_arm64")
    assert "mostly because 10 binaries became one, _zmq." in sentence(*wheels)


def test_modules_that_share_only_their_generators_texts_were_not_merged(tmp_path):
    def module(*topics):
        texts = [f"the generator's message {n}" for n in range(30)]
        texts += [f"{topic} failed in step {n}" for topic in topics for n in range(8)]
        calls = "".join(f'puts("{text}");' for text in texts)
        (tmp_path / "a.c").write_text(f"#include <stdio.h>\nvoid run(void) {{ {calls} }}")
        run(tmp_path, "gcc -O2 -s -shared -fPIC a.c -o a.so")
        return (tmp_path / "a.so").read_bytes()

    def wheel(version, **modules):
        members = {f"pkg/{name}.so": content for name, content in modules.items()}
        return make_wheel(tmp_path / f"pkg-{version}-py3-none-linux_x86_64.whl", members)

    old = wheel(1, read=module("reading"), write=module("writing"))
    assert "2 binaries became one" in sentence(old, wheel(2, io=module("reading", "writing")))
    assert "became" not in sentence(old, wheel(3, draw=module("drawing", "filling")))


def test_the_same_new_code_in_several_binaries_is_one_cause(tmp_path):
    (tmp_path / "a.c").write_text("int entry(void) { return 1; }")
    (tmp_path / "b.c").write_text(KERNELS)
    wheels = []
    for version, library in enumerate(built(tmp_path, "gcc -O3 -shared -fPIC a.c {}", "", "b.c")):
        members = {f"pkg/module{n}.so": library.read_bytes() for n in range(4)}
        wheels.append(make_wheel(tmp_path / f"pkg-{version}-py3-none-linux_x86_64.whl", members))
    assert "mostly the new scale (+" in sentence(*wheels)
    assert sentence(*wheels).endswith(" installed) in 4 binaries.")


@pytest.mark.parametrize(
    ("project", "versions"),
    [("orjson", ("3.9.10", "3.10.7")), ("tokenizers", ("0.19.1", "0.21.1"))],
)
def test_rust_for_windows_gets_no_false_claim(project, versions):
    answer = in_process.run("diff", *released(project, versions, "win_amd64"), "--format", "json")
    (binary,) = answer.json["artifacts"][0]["binaries"]
    one_sided = [item for item in binary["components"] if None in (item["old"], item["new"])]
    assert all(item["inferred"] and item["kind"] == "crate" for item in one_sided)
    assert project not in [item["name"] for item in one_sided]
    (unknown,) = (row for row in binary["groups"] if row["name"] == "[not attributable]")
    assert abs(unknown["delta"]) <= binary["metrics"]["file_size"]["delta"]


@pytest.mark.parametrize("old_name", ["quill", "before"])
def test_hidden_users_of_pythons_api_are_the_module_under_any_name(tmp_path, old_name):
    users = [
        f'static PyObject *f{n}(long v) {{ return Py_BuildValue("l", v % {n + 3} * {n}); }}'
        for n in range(200)
    ]
    for name, module, count in (("old", old_name, 50), ("new", "quill", 200)):
        table = ",".join(f"f{n}" for n in range(count))
        entry = f"void *PyInit_{module}(int n) {{ static void *t[] = {{{table}}}; return t[n]; }}"
        source = "\n".join(["#include <Python.h>", *users[:count], entry])
        (tmp_path / f"{name}.c").write_text(source)
    include = sysconfig.get_path("include")
    pair = built(tmp_path, f"gcc -O1 -s -shared -fPIC -I{include} {{}}.c", "old", "new")
    (binary,) = diff(*map(measure, pair)).artifacts[0].binaries
    first = binary.groups[0]
    assert (first.name, bool(first.inferred)) == ("quill", True)
    assert 0 < first.old < first.new / 2
