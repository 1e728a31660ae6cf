"""`why` on real builds, against deleting the function and linking again."""

import re

import pytest
from support import toolchains
from support.in_process import run
from support.schemas import validate

pytestmark = pytest.mark.slow

_REGEX = """
#include <regex>
namespace config {
KEEP int expand(const char* text) { return std::regex_search(text, std::regex(text + 1)); }
}
EXPORT int entry(int n) { return n + config::expand(n ? "aa+" : "bb*"); }
"""
_PLAIN = "EXPORT int entry(int n) { return n; }"
_RUST = """
use std::collections::{BTreeMap, HashMap};
#[inline(never)]
fn shared(n: i32) -> usize { format!("{:?}", vec![n; n as usize]).len() }
#[cfg(not(deleted))]
#[inline(never)]
fn expand(n: i32) -> usize {
    let mut words = BTreeMap::new();
    let mut seen = HashMap::new();
    for word in format!("{:e} {}", n as f64 / 7.0, n as f32).split(' ') {
        words.insert(word.to_uppercase(), word.parse::<f64>().unwrap_or(0.0));
        seen.insert(word.to_lowercase(), shared(n));
    }
    format!("{words:?} {seen:?}").len()
}
#[no_mangle]
pub extern "C" fn entry(n: i32) -> i32 {
    #[cfg(not(deleted))]
    let n = n + expand(n) as i32;
    shared(n) as i32
}
"""
_SMALL = """
#define STEP(name, next) KEEP int name(int n) { return next(n * 3) * 5 + sizeof #name; }
static volatile int sink;
namespace zip { KEEP int inflate(int n) { return sink = n; } STEP(open, inflate) }
namespace app { STEP(load, zip::open) STEP(save, zip::open) STEP(relay, save) }
namespace boot { KEEP int prepare() { return sink; } }
#ifdef __ELF__
int prepared = boot::prepare();
#endif
EXPORT int entry(int n) { return app::load(n) + app::relay(n); }
"""


def collected(folder, toolchain, source):
    flags = "-ffunction-sections -fdata-sections -fvisibility=hidden"
    return toolchains.build(
        folder, toolchain, source, compile_flags=flags, link_flags="-Wl,--gc-sections"
    )


def reasons(*arguments):
    result = run("why", *arguments, "--format", "json")
    assert result.code == 0, result.err
    validate(result.json, "why")
    (found,) = result.json["binaries"]
    return found


def names(links):
    return [link["name"].partition("(")[0].split()[-1] for link in links]


@pytest.fixture(scope="module")
def regex(tmp_path_factory):
    """The builds without and with `config::expand`."""
    sources = (_PLAIN, _REGEX)
    return [collected(tmp_path_factory.mktemp("cpp"), "gcc-lld", source) for source in sources]


@pytest.fixture(scope="module")
def stripped(regex, tmp_path_factory):
    """The same builds with one export. Each has its unstripped twin, `twin.so`, beside it."""
    folders = [tmp_path_factory.mktemp("stripped") for _ in regex]
    for folder, library in zip(folders, regex, strict=True):
        (folder / "exports").write_text("{ global: entry; local: *; };")
        flags = "-shared -fuse-ld=lld -Wl,--gc-sections,--build-id,--version-script=exports"
        toolchains.run(folder, f"g++ {flags} {library.with_name('libx0.o')} -o twin.so")
        toolchains.run(folder, "strip twin.so -o libx.so")
    return [folder / "libx.so" for folder in folders]


def gain(without, whole):
    return whole.stat().st_size - without.stat().st_size


def test_a_cpp_function_takes_with_it_what_the_linker_drops(regex):
    found = reasons("std::regex", regex[1])
    assert names(found["pullers"]) == ["config::expand"]
    assert found["pullers"][0]["dominated_size"] == pytest.approx(gain(*regex), rel=0.1)
    assert names(found["chains"][0]["links"][:2]) == ["entry", "config::expand"]
    itself = reasons("config::expand", regex[1])
    assert itself["dominated_size"] == pytest.approx(gain(*regex), rel=0.1)


def test_a_rust_function_takes_with_it_what_the_linker_drops(tmp_path):
    builds = [
        toolchains.build(
            tmp_path / name, "rustc", _RUST, compile_flags=f"-Cstrip=debuginfo {flags}"
        )
        for name, flags in (("without", "--cfg deleted"), ("whole", ""))
    ]
    (match,) = reasons("lib::expand", builds[1])["matches"]
    assert match["dominated_size"] == pytest.approx(gain(*builds), rel=0.1)
    assert names(reasons("core::num::dec2flt", builds[1])["pullers"]) == ["lib::expand"]


def test_a_diff_and_a_failing_check_say_who_brought_it(regex, tmp_path):
    budgets, saved = tmp_path / "budgets.toml", tmp_path / "old.json"
    budgets.write_text('[[budget]]\nname = "x"\nbinary = "*"\nmax_growth.file_size = "1%"\n')
    assert run("report", regex[0], "--format", "json", "-o", saved).code == 0
    checked = run("check", regex[1], "--base", saved, "--budgets", budgets)
    assert checked.code == 1
    for result in (checked, run("diff", saved, regex[1])):
        assert re.search(r"std::regex \+.*, pulled in by config::expand\(", result.out)
    validate(run("diff", *regex, "--format", "json").json, "diff")
    assert "pulled in by" not in run("diff", *regex[::-1]).out


def test_a_stripped_library_matches_by_inferred_owners(stripped):
    found = reasons("std", stripped[1])
    assert 0 < found["inferred_size"] <= found["size"]
    assert "~ marks" in run("why", "std", stripped[1]).out
    assert "no symbol or owner matches" in run("why", "std", stripped[1], "--no-infer").err
    named = reasons("std::regex", stripped[1], "--debug-file", stripped[1].with_name("twin.so"))
    assert named["pullers"][0]["dominated_size"] == pytest.approx(gain(*stripped), rel=0.1)
    assert names(named["pullers"]) == ["config::expand"]


@pytest.mark.parametrize("toolchain", ["gcc-bfd", "clang-macho", "mingw"])
def test_what_two_functions_use_goes_with_neither(tmp_path, toolchain):
    library = toolchains.build(tmp_path, toolchain, _SMALL, compile_flags="-fvisibility=hidden")
    found = reasons("zip", library)
    assert sorted(names(found["pullers"])) == ["app::load", "app::save"]
    for puller in found["pullers"]:
        assert (puller["reached_size"], puller["dominated_match_size"]) == (found["size"], 0)
    assert names(found["chains"][0]["links"]) == ["entry", "app::load", "zip::open"]
    assert "dlsym" in run("why", "zip", library, "--format", "markdown").out
    if toolchain == "gcc-bfd":
        (chain,) = reasons("boot::prepare", library)["chains"]
        assert chain["start"] == "start-up"


def test_what_cannot_be_answered_is_an_error(regex, tmp_path):
    saved = tmp_path / "saved.json"
    run("report", regex[1], "--format", "json", "-o", saved)
    cases = {
        "no symbol or owner matches absent": ("absent", regex[1]),
        "libx.so are not known: it was measured without them": ("entry", saved),
        "libx0.o are not known: it is not linked": ("entry", regex[0].with_name("libx0.o")),
    }
    for message, arguments in cases.items():
        result = run("why", *arguments)
        assert (result.code, message in result.err) == (2, True), result.err


def test_a_function_and_the_parts_split_off_from_it_are_one_step(tmp_path):
    source = """
    static volatile int sink;
    namespace zip { KEEP int open() { return sink; } }
    KEEP int rest() asm("_Z4loadv.part.0");
    int rest() { return zip::open() + 1; }
    KEEP int load() { return rest() + 2; }
    EXPORT int entry() { return load() + 3; }
    """
    (chain,) = reasons("zip", collected(tmp_path, "gcc-lld", source))["chains"]
    assert names(chain["links"]) == ["entry", "load", "zip::open"]


def test_code_that_is_exported_is_kept_by_its_exports_and_not_by_a_caller(tmp_path):
    source = """
    namespace zip {
    KEEP static int step(int n) { return n * n / 7; }
    KEEP int pack(int n) { return step(n) + 1; }
    KEEP int unpack(int n) { return step(n) - 1; }
    }
    EXPORT int entry(int n) { return zip::pack(n) * zip::unpack(n); }
    """
    exported = toolchains.build(tmp_path / "exported", "gcc-lld", source)
    found = reasons("zip", exported)
    assert (found["export_count"], found["exported_size"]) == (2, found["size"])
    assert found["pullers"][0]["dominated_match_size"] == 0
    assert ", and is kept by its 2 exports." in run("why", "zip", exported).out
    hidden = collected(tmp_path / "hidden", "gcc-lld", source)
    assert ", and is pulled in by entry." in run("why", "zip", hidden).out
