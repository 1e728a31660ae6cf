"""The first lines of the comment name the cause of a change to a stripped extension."""

import random
import re

import pytest
from support import in_process
from support.extensions import cpp_wheel, rust_wheel

pytestmark = pytest.mark.slow
BUDGET = '[[budget]]\nname = "wheels"\nartifact = "*.whl"\nmax.file_size = 1\n'
WORDS = " ".join(f"word{n * 7919 % 10007}" for n in range(8000))
TABLE = ",".join(str(random.Random(n).uniform(-9, 9)) for n in range(8192))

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


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("extensions")


@pytest.fixture(scope="module")
def cpp_base(folder):
    return cpp_wheel(folder / "cpp")


@pytest.fixture(scope="module")
def rust_base(folder):
    return rust_wheel(folder / "rust")


def heading(old, new):
    budgets, result = new.with_name("budgets.toml"), new.with_name("result.json")
    budgets.write_text(BUDGET.replace("= 1", f"= {old.stat().st_size}"))
    in_process.run("check", new, "--base", old, "--budgets", budgets, "--format=json", "-o", result)
    comment = in_process.run("comment", result, "--dry-run").out
    print(comment)
    return re.search("(?m)^### (.*)", comment)[1].replace("\\", "")


@pytest.mark.parametrize("name", CPP_CHANGES)
def test_a_change_in_cpp(name, folder, cpp_base):
    change, expected = CPP_CHANGES[name]
    assert re.search(expected, heading(cpp_base, cpp_wheel(folder / name, **change)))


def test_more_instances_of_a_template(folder):
    old, new = (cpp_wheel(folder / n, INSTANCES.replace("COUNT", n)) for n in ("8", "48"))
    assert re.search(r"about (3[6-9]|40) more functions that look alike", heading(old, new))


@pytest.mark.parametrize("name", RUST_CHANGES)
def test_a_change_in_rust(name, folder, rust_base):
    change, expected = RUST_CHANGES[name]
    assert re.search(expected, heading(rust_base, rust_wheel(folder / name, **change)))
