"""The comment's heading names the cause of a change to a stripped extension.

It does so with no names, and with those of the new build only.
"""

import random
import re
import subprocess

import pytest
from support import in_process
from support.extensions import cpp_wheel, rust_wheel, unshrunk

from sizeguard import diff, measure

pytestmark = pytest.mark.slow
BUDGET = '[[budget]]\nname = "wheels"\nartifact = "*.whl"\nmax.file_size = 1\n'
WORDS = " ".join(f"word{n * 7919 % 10007}" for n in range(8000))
TABLE = ",".join(str(random.Random(n).uniform(-9, 9)) for n in range(8192))

BIG_TABLE = f"""extern const double big_table[] = {{{TABLE}}};
long extra(const char *, long n) {{ return big_table[n & 8191]; }}"""
REGEX = """#include <regex>
long extra(const char *text, long n) { return std::regex_match(text, std::regex("a+b*")) + n; }"""
EXPAT = """#include <expat.h>
long extra(const char *text, long n) { return XML_Parse(XML_ParserCreate(0), text, n, 1); }"""
INSTANCES = """#include <stdexcept>
#include <utility>
#include <vector>
template <int N> [[gnu::noinline]] long smooth(const char *text, long n) {
    if (n < N) throw std::range_error("too few values to smooth");
    std::vector<long> values(text, text + n);
    for (long i = N; i < n; ++i) values[i] += values[i - N] / (N + 3) - values[i - 1] % (N + 7);
    return values.back();
}
template <int... N> long all(const char *text, long n, std::integer_sequence<int, N...>) {
    return (smooth<N + 1>(text, n) + ...);
}
long extra(const char *t, long n) { return all(t, n, std::make_integer_sequence<int, COUNT>()); }"""
CODEC = "\n".join(
    f"#[inline(never)] pub fn stage{n}(v: &[u8]) -> u64 {{ let mut s = {n}u64; "
    f"for k in 0..v.len() {{ s = s.wrapping_mul({n + 3}) ^ (v[k * {n}] / v[k + {n}]) as u64 }} s }}"
    for n in range(1, 61)
)
USES_CODEC = "pub fn extra(t: &[u8]) -> u64 { %s }" % "^".join(  # noqa: UP031
    f"codec::stage{n}(t)" for n in range(1, 61)
)

STRAY = "#include <cstdio>\nlong extra(const char *, long) { return 0; }\n" + "\n".join(
    f"long bench{n}(const long *v) {{ "
    + "".join(f'printf("benchmark {n} took %ld", v[{k}] % {n + k + 3});' for k in range(n + 8))
    + "return 0; }"
    for n in range(20)
)

# The change, and what the heading has to say.
CPP_CHANGES = {
    "a stray file": ({"files": {"shapes/notes.txt": WORDS.encode()}}, "the new `shapes/notes.txt`"),
    "stray code": ({"extra": STRAY}, "nothing seems to call, one with the text `benchmark"),
    "std::regex": ({"extra": REGEX}, "mostly ~`std::regex`"),
    "a vendored library": ({"extra": EXPAT, "libraries": ["-l:libexpat.a"]}, "mostly ~`[Ee]xpat`"),
    "a table": (
        {"extra": f"long extra(const char *, long n) {{ static const double t[] = {{{TABLE}}}; "
         "return t[n & 8191]; }"},
        "mostly the new ~?`table of doubles",
    ),
    "a hidden table": ({"extra": BIG_TABLE}, "mostly the new ~?`table of doubles"),
    "a long string": (
        {"extra": f'long extra(const char *, long n) {{ return "{WORDS}"[n]; }}'},
        'mostly the new ~?`text "word0 word7919',
    ),
    "-O3": ({"flags": ["-O3"]}, "because ~the build's settings seem to have changed"),
    "clang": ({"compiler": "clang++"}, "because ~the compiler changed from `GCC .*` to `clang "),
    "assertions": ({"flags": ["-UNDEBUG"]}, "because ~assertions seem to be on now"),
    "static libstdc++": (
        {"libraries": ["-static-libstdc++"]},
        r"because libstdc\+\+ is now linked statically",
    ),
}  # fmt: skip
RUST_CHANGES = {
    "a new crate": ({"extra": USES_CODEC, "crates": {"codec-1.2.3": CODEC}}, "mostly ~`codec`"),
    "an embedded file": (
        {
            "extra": 'pub fn extra(t: &[u8]) -> u64 { include_bytes!("m")[t.len()] as u64 }',
            "files": {"m": random.Random(1).randbytes(200_000)},
        },
        "mostly the new ~?`compressed or random data",
    ),
    "opt-level": ({"flags": ["-Copt-level=1"]}, "because ~the build's settings seem to have"),
    "debug assertions": (
        {"flags": ["-Cdebug-assertions"]},
        "because ~debug assertions and overflow",
    ),
    "panic strategy": ({"flags": ["-Cpanic=abort"]}, "because ~panics seem to abort now"),
    "LTO": ({"flags": ["-Clto"]}, "because ~the build's settings seem to have changed"),
}

# What it has to say instead if the new build has names.
WITH_NAMES = {
    "stray code": "about 20 more functions that nothing seems to call, such as `bench19`",
    "std::regex": "mostly the new `std::regex`",
    "a vendored library": "mostly the new `expat`",
    "a table": r"mostly the new `extra\(char const\*, long\)::t`",
    "a hidden table": "mostly the new `big_table`",
    "a long string": 'mostly the new `text "word0 word7919.* used by extra',
    "a new crate": r"mostly the new `codec` \(\+1[6-9]\.",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("extensions")


@pytest.fixture(scope="module")
def cpp_base(folder):
    return cpp_wheel(folder / "cpp")


@pytest.fixture(scope="module")
def rust_base(folder):
    return rust_wheel(folder / "rust")


def heading(old, new, *options):
    budgets, result = new.with_name("budgets.toml"), new.with_name("result.json")
    budgets.write_text(BUDGET.replace("= 1", f"= {old.stat().st_size}"))
    options += ("--base", old, "--budgets", budgets, "--format=json", "-o", result)
    in_process.run("check", new, *options)
    comment = in_process.run("comment", result, "--dry-run").out
    print(comment)
    return re.search("(?m)^### (.*)", comment)[1].replace("\\", "")


def symbols(wheel):
    command = ["llvm-nm", "--defined-only", "--demangle", "-j", wheel.parent.with_name("ext.so")]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rows_with_new_names(old, new):
    named = measure(new, debug_files=[unshrunk(new)])
    binaries = diff(measure(old), named).artifacts[0].binaries
    for binary in binaries:
        assert sum(row.delta for row in binary.groups) == binary.metrics["file_size"].delta
    return [part for binary in binaries for row in binary.groups for part in (row, *row.details)]


def assert_named(old, new, without_names, with_names=None):
    assert re.search(without_names, heading(old, new))
    named = heading(old, new, "--debug-file", unshrunk(new).parent)
    assert re.search(with_names or without_names, named)
    lacking = {"added": symbols(old), "removed": symbols(new)}
    for row in rows_with_new_names(old, new):
        name = re.escape(row.name.removeprefix("ext.").removesuffix("<>"))
        assert not re.search(rf"(?m)^{name}\b", lacking.get(row.status, "")), row


@pytest.mark.parametrize("name", CPP_CHANGES)
def test_a_change_in_cpp(name, folder, cpp_base):
    change, expected = CPP_CHANGES[name]
    assert_named(cpp_base, cpp_wheel(folder / name, **change), expected, WITH_NAMES.get(name))


def test_more_instances_of_a_template(folder):
    old, new = (cpp_wheel(folder / n, INSTANCES.replace("COUNT", n)) for n in ("8", "48"))
    assert_named(old, new, r"about (3[6-9]|40) more functions that look alike", "mostly ~?`smooth")


@pytest.mark.parametrize("name", RUST_CHANGES)
def test_a_change_in_rust(name, folder, rust_base):
    change, expected = RUST_CHANGES[name]
    assert_named(rust_base, rust_wheel(folder / name, **change), expected, WITH_NAMES.get(name))


def test_a_table_that_both_builds_have_is_not_new(folder):
    old = cpp_wheel(folder / "one table", BIG_TABLE)
    text = f'const char *words() {{ return "{WORDS}"; }}\n'
    beside = cpp_wheel(folder / "a table and a text", text + BIG_TABLE)
    assert not [row for row in rows_with_new_names(old, beside) if "big" in row.name]
    longer = cpp_wheel(folder / "a longer table", BIG_TABLE.replace("};", f",{TABLE}}};"))
    (row,) = (row for row in rows_with_new_names(old, longer) if row.name == "big_table")
    assert (row.status, row.delta) == ("changed", pytest.approx(8 * 8192, abs=64))


def test_small_tables_count_for_their_namespace(folder, cpp_base):
    tables = (f"extern const int t{n}[500] = {{{n + 1}}};" for n in range(20))
    reads = "+".join(f"shapes::t{n}[n]" for n in range(20))
    source = f"namespace shapes {{ {' '.join(tables)} }}"
    source += f"long extra(const char *, long n) {{ return {reads}; }}"
    rows = rows_with_new_names(cpp_base, cpp_wheel(folder / "small tables", source))
    assert (rows[0].name, rows[0].delta) == ("shapes", pytest.approx(20 * 2000, rel=0.05))
