"""WebAssembly modules, against the linker's map, llvm-readobj and a run in Node.js."""

import json
import re
import subprocess
import sys

import pytest
from fuzzing.seeds import MODULES
from support import wasm
from support.paths import FIXTURE_BIN
from support.treemaps import embedded_tiles, walk
from support.wheels import make_wheel

import sizeguard as api
from sizeguard.formats.wasm.image import Image
from sizeguard.formats.wasm.symbols import _restored
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespaces_of
from sizeguard.symbols.qualified import family_of

SIDE, STATIC, OBJECT = (path.read_bytes() for path in MODULES)
LARGE = SIDE + wasm.custom_section("extra", bytes(90)) * 400
NATIVE = (FIXTURE_BIN / "libsample-stripped.so").read_bytes()
COMPONENT = b"\0asm\x0d\0\1\0"
PYODIDE = "p-{}-cp312-cp312-{}_wasm32.whl"
EXTENSION = "p/_c.cpython-312-wasm32-emscripten.so"
STRIP = ("--strip-all",)
slow = pytest.mark.slow


def binary_of(path, **options):
    snapshot = api.measure(path, **options)
    assert not snapshot.errors
    (binary,) = snapshot.artifacts[0].binaries
    assert not binary.notes
    assert sum(group.size for group in binary.groups) == path.stat().st_size
    assert sum(binary.classes.values()) == path.stat().st_size
    return binary


def sizes_of(binary):
    return dict(zip(map(demangle, binary.symbols.name), binary.symbols.size, strict=True))


def put(path, content):
    path.write_bytes(content)
    return path


def many(count, body, name="f"):
    """Source of that many exported functions; `#` in the body is each one's number."""
    line = f'__attribute__((visibility("default"))) KEEP int {name}#(int x) {{ {body} }}\n'
    return "".join(line.replace("#", str(n)) for n in range(count))


@pytest.fixture
def check(tmp_path):
    def run(path, *lines, base=None):
        text = "\n".join(("[[budget]]", 'name = "b"', *lines))
        budgets = api.load_budgets(put(tmp_path / "budgets.toml", text.encode()))
        return api.check(api.measure(path), budgets, base=base and api.measure(base))

    return run


@slow
@pytest.mark.parametrize(
    ("how", "arch", "ldflags"),
    [
        ("side", "wasm32", ()),
        ("static", "wasm32", ("--no-demangle",)),
        ("static", "wasm64", ()),
    ],
)
def test_sizes_are_those_of_the_map_and_of_readobj(how, arch, ldflags, tmp_path):
    path = wasm.build(tmp_path / "m.wasm", how, ldflags=ldflags, arch=arch)
    binary = binary_of(path)
    assert (binary.format, binary.arch, binary.kind) == ("wasm", arch, "library")
    mapped = {demangle(name): size for name, size in wasm.mapped_functions(path).items()}
    assert len(mapped) >= 6
    assert mapped.items() <= sizes_of(binary).items()
    listed = re.findall(r"\n    Size: (\d+)", wasm.tool("llvm-readobj", "--sections", path))
    assert [s.file_size for s in binary.sections if s.name != ".bss"] == list(map(int, listed))
    assert {"codec", "shapes", "run"} <= {group.name for group in binary.groups}
    assert binary.buckets["parse"].bytes == sum(n for f, n in mapped.items() if "::parse<" in f)
    assert "clang" in binary.toolchain.compiler
    assert binary.imports["host"] == ["clock"]
    assert "say" in binary.imports[""]


@slow
def test_a_module_that_keeps_its_relocations_is_no_object(tmp_path):
    binary = binary_of(wasm.build(tmp_path / "m.wasm", "static", ldflags=["--emit-relocs"]))
    assert (binary.kind, sizes_of(binary)["shapes::table"]) == ("library", 8)
    plain = binary_of(wasm.build(tmp_path / "n.wasm", "static"))
    assert binary.metrics.stripped_size == plain.metrics.stripped_size


@slow
def test_exports_and_dependencies(tmp_path):
    needed = wasm.build(tmp_path / "libdep.so", "side", "int dep() { return 1; }")
    path = wasm.build(tmp_path / "m.so", "side", ldflags=[needed])
    binary = binary_of(path)
    script = "new WebAssembly.Module(fs.readFileSync(process.argv[1]))"
    names = wasm.tool("node", "-p", f"WebAssembly.Module.exports({script}).map(e=>e.name)+''", path)
    exported = binary.symbols.select(binary.symbols.exported)
    assert sorted(exported.name) == sorted(names.strip().split(","))
    assert binary.metrics.exports == len(exported.name)
    assert binary.symbols.name.count("_ZN5codec9serializeEi") == 1
    assert "codec::serialize(int)" not in binary.symbols.name
    assert binary.dependencies == ["host", "libdep.so"]


@slow
def test_zero_filled_memory_counts_only_where_it_is_recorded(tmp_path):
    path = wasm.build(tmp_path / "m.so", "side")
    wasm.tool("wasm-opt", "--zero-filled-memory", "--memory-packing", path, "-o", path)
    assert binary_of(path).metrics.allocated_size > 50_000
    assert binary_of(wasm.build(tmp_path / "s.wasm", "static")).metrics.allocated_size is None


@slow
@pytest.mark.parametrize("how", ["side", "static"])
def test_a_literal_is_charged_to_its_user(how, tmp_path):
    text = "lorem ipsum " * 500
    source = wasm.SOURCE + f'API int talk(int x) {{ return say("{text}") + x; }}'
    path = wasm.build(tmp_path / "m.wasm", how, source)
    wasm.tool("wasm-opt", "-O2", "-g", path, "-o", optimized := tmp_path / "o.wasm")
    for module in (path, optimized):
        row = next(group for group in binary_of(module).groups if group.name == "talk")
        assert len(text) <= row.overhead < len(text) + 100


@slow
def test_a_table_that_starts_with_empty_entries_is_not_known_by_its_addresses(tmp_path):
    table = f'const char *rows[2000] = {{{"0, " * 40}"one", "two"}};'
    source = wasm.SOURCE + table + "API int row(int x) { rows[x] = 0; return say(rows[x + 1]); }"
    binary = binary_of(wasm.build(tmp_path / "m.so", "side", source, ldflags=STRIP))
    assert "tables of pointers" in [blob.title for blob in binary.blobs]


def test_damage_that_only_hides_references_leaves_the_sizes(tmp_path):
    element = Image(memoryview(SIDE)).cursor("element").position
    damaged = put(tmp_path / "m.so", SIDE[:element] + b"\x7f" + SIDE[element + 1 :])
    (binary,) = api.measure(damaged).artifacts[0].binaries
    assert "its element section lists more entries" in binary.notes[0]
    assert sizes_of(binary) == sizes_of(binary_of(MODULES[0]))


@slow
def test_debug_sections_and_the_stripped_size(tmp_path):
    path = wasm.build(tmp_path / "m.wasm", "static", cflags=["-g"])
    full = binary_of(path, by="compileunit")
    unit = next(group for group in full.groups if group.name == "m.cpp")
    assert unit.own == sum(wasm.mapped_functions(path).values())
    bare = wasm.build(tmp_path / "bare.wasm", "static", cflags=["-g"], ldflags=STRIP)
    # The linker drops these too.
    notes = sum(p.size for p in full.parts if p.section in ("producers", "target_features"))
    assert full.metrics.stripped_size - notes == bare.stat().st_size
    assert (full.stripped, full.names) == (False, "symbols")
    stripped = binary_of(bare)
    assert (stripped.stripped, stripped.names) == (True, "exports")
    assert stripped.unnamed_functions.count == 4
    assert stripped.classes["code"] == full.classes["code"]


@slow
def test_a_twin_names_a_stripped_module_unless_the_code_was_rewritten(tmp_path, sizeguard):
    twin = wasm.build(tmp_path / "twin.wasm", "static", cflags=["-g"])
    wasm.tool("llvm-strip", twin, "-o", bare := tmp_path / "bare.wasm")
    assert binary_of(bare, debug_files=[twin]).names == "debug_file"  # by its code and data
    for path in (twin, bare):
        put(path, path.read_bytes() + wasm.custom_section("build_id", b"\4\xde\xad\xbe\xef"))
    named = binary_of(bare, debug_files=[twin], by="compileunit")
    assert (named.names, named.toolchain.build_id) == ("debug_file", "deadbeef")
    assert sizes_of(named) == sizes_of(binary_of(twin))
    assert "m.cpp" not in named.units
    assert any(group.name == "twin.cpp" and group.own for group in named.groups)
    wasm.tool("wasm-opt", "-O2", bare, "-o", bare)
    refused = sizeguard("report", bare, "--debug-file", twin)
    assert refused.code == 2
    assert "twin.wasm has the binary's build id but not its code" in refused.err


@slow
@pytest.mark.parametrize("how", ["side", "static"])
def test_unchanged_functions_cancel_out_between_stripped_builds(how, tmp_path):
    """The new function comes first, so every index and address after it moves."""
    steps = "".join(
        f'KEEP static int s{n}(int x) {{ return say("step number {n}") {"* x + say(0)" * n}; }}\n'
        for n in range(30)
    )
    old = (
        wasm.SOURCE
        + steps
        + f"API int all(int x) {{ return {'+'.join(f's{n}(x)' for n in range(30))}; }}"
    )
    added = 'extern "C" int say(const char *), first(int);\nnamespace gained {'
    added += f"int f(int x) {{ return first(x) {'* x + say(__func__)' * 60}; }} }}"
    kept = ("--no-gc-sections",)
    named = wasm.build(tmp_path / "named.wasm", how, added + old, ldflags=kept)
    before = wasm.build(tmp_path / "a/m.wasm", how, old, ldflags=kept + STRIP)
    after = wasm.build(tmp_path / "b/m.wasm", how, added + old, ldflags=kept + STRIP)
    prints = [binary_of(path).pieces.fingerprint for path in (before, after)]
    assert len(set(prints[0])) > 30
    assert len(set(prints[1]) - set(prints[0])) == 1
    for base, row in ((after, "[not attributable]"), (named, "gained")):
        (changed,) = api.diff(api.measure(before), api.measure(base)).artifacts[0].binaries
        assert sum(group.delta for group in changed.groups) == changed.metrics["file_size"].delta
        rows = {g.name: g.delta for g in changed.groups if abs(g.delta) > 40}
        for stripped_away in ("[static_symbols]", "[headers]"):
            rows.pop(stripped_away, None)
        assert rows == {row: pytest.approx(sizes_of(binary_of(named))["gained::f(int)"], abs=8)}


@slow
def test_objects_in_a_static_library(tmp_path):
    plain = wasm.build(tmp_path / "plain", "object")
    with_debug = wasm.build(tmp_path / "debug", "object", cflags=["-g"])
    wasm.tool("llvm-ar", "rc", library := tmp_path / "libx.a", plain, with_debug)
    found = {binary.path: binary for binary in api.measure(library).artifacts[0].binaries}
    assert {path: b.stripped for path, b in found.items()} == {"plain.o": True, "debug.o": False}
    assert (found["plain.o"].kind, found["plain.o"].metrics.exports) == ("object", None)
    mapped = wasm.mapped_functions(wasm.build(tmp_path / "m.wasm", "static"))
    expected = {demangle(name): size for name, size in mapped.items()} | {"scratch": 50_000}
    assert expected.items() <= sizes_of(binary_of(plain)).items()


@slow
def test_each_fix_that_is_advised_shrinks_a_module_that_still_runs(tmp_path, sizeguard):
    source = wasm.SOURCE + "API int PyInit_m() { return 0; }\n"
    source += many(150, "return (x * x + say(0)) * (x - say(0));", "an_exported_helper_")
    path = wasm.build(tmp_path / "m.so", "side", source, ["-g", "-fvisibility=default"])
    advised = sizeguard("advise", path, "--format", "json", "--write-exports", tmp_path).json
    found = {finding["rule"]: finding for finding in advised["findings"]}
    assert found.keys() == {"unstripped", "leaked-exports", "identical-code"}

    def relinked(*flags):
        return wasm.build(
            tmp_path / "n/m.so", "side", source, ["-g", "-fvisibility=default"], flags
        )

    def folded():
        flags = re.search(r"`(wasm-opt .*?)`", found["identical-code"]["fix"])[1].split()
        wasm.tool(*flags, relinked(*STRIP), "-o", tmp_path / "folded.so")
        return tmp_path / "folded.so"

    bare = relinked(*STRIP).stat().st_size
    assert path.stat().st_size - bare == pytest.approx(found["unstripped"]["saving"], rel=0.05)
    for rule, fix in (
        ("leaked-exports", lambda: relinked(*STRIP, f"@{tmp_path}/m.so.rsp", "--export=run")),
        ("identical-code", folded),
    ):
        fixed = fix()
        assert bare - fixed.stat().st_size >= 0.8 * found[rule]["saving"] > 0
        assert wasm.run(fixed) == wasm.run(path)


@slow
def test_folding_keeps_a_stripped_module_loadable_whatever_features_it_uses(tmp_path):
    source = wasm.SOURCE + many(150, "return (x * x + say(0)) * (x - say(0));", "helper_")
    source += "API int copy(char *a, int n) { __builtin_memcpy(a, scratch, n); return (char)n; }"
    flags = ["-mbulk-memory", "-msign-ext", "-fvisibility=default"]
    path = wasm.build(tmp_path / "m.so", "side", source, flags, STRIP)
    (fix,) = (f.fix for f in api.advise(api.measure(path)).findings if f.rule == "identical-code")
    assert "--all-features" not in fix  # with which Binaryen 132 writes compact imports
    wasm.tool(*fix.split("`")[1].split(), path, "-o", folded := tmp_path / "folded.so")
    assert folded.stat().st_size < path.stat().st_size
    assert wasm.run(folded) == wasm.run(path)


@pytest.mark.parametrize(
    "entries",
    [
        b"\2\4host\1a\0\0\4host\1b\0\0",
        b"\1\4host\0\x7e\0\0\2\1a\1b",
        b"\1\4host\0\x7f\2\1a\0\0\1b\0\0",
    ],
    ids=["plain", "of one type", "of one module"],
)
def test_compact_imports_are_read(tmp_path, entries):
    types = b"\1\4\1\x60\0\0"
    (path := tmp_path / "m.wasm").write_bytes(
        b"\0asm\1\0\0\0" + types + bytes([2, len(entries)]) + entries
    )
    assert binary_of(path).imports == {"host": ["a", "b"]}


@slow
def test_the_exports_that_a_host_calls_are_not_called_unused(tmp_path):
    source = wasm.SOURCE + many(700, "return x + #;", "a_long_name_" * 4)
    for how, rules in (("static", []), ("side", ["unused-exports"])):
        path = wasm.build(tmp_path / "m.wasm", how, source, ldflags=STRIP)
        assert [finding.rule for finding in api.advise(api.measure(path)).findings] == rules


@pytest.mark.parametrize(
    ("name", "namespace", "family"),
    [
        ("int codec::parse<1>(std::string const&)", "codec", "codec::parse<>"),
        ("(anonymous namespace)::a::f(int) (.12)", None, None),
        ("codec::f\\28int\\2c\\20int\\29", "codec", "codec::f"),
        ("serde_json::de::from_str::h0123456789abcdef", "serde_json", "serde_json::de::from_str"),
        ("_$LT$a..B$u20$as$u20$c..D$GT$::f::h0123456789abcdef (.llvm.7)", "a", "a::B::f"),
        ("<alloc::vec::Vec<u8> as core::ops::Drop>::drop", "alloc", "alloc::vec::Vec<>"),
        ("main.(*T).Run", "main", "main.(*T).Run"),
    ],
)
def test_demangled_names_have_the_owners_of_mangled_ones(name, namespace, family):
    mangled = "_ZN12_GLOBAL__N_11a1fEi"
    assert namespaces_of([_restored(name)]) == [namespace or namespaces_of([mangled])[0]]
    assert family_of(_restored(name))[0] == (family or family_of(mangled)[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STATIC[:6], "is cut short: its header"),
        (STATIC[:400], "is cut short: its code section ends at byte"),
        (STATIC[:9], "is cut short: the header of its type section"),
        (STATIC[:8] + b"\3\2\1\0", "is cut short: it has a function section, but no code"),
        (STATIC[:8] + b"\7\2\x7f\0", "is damaged: its export section lists more entries"),
        (STATIC + b"\x63\0", "is damaged: the section at byte"),
        (COMPONENT, "is a WebAssembly component"),
        (b"\0asm\2\0\0\0", "is WebAssembly of version 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_cut_or_foreign_module_is_refused(content, cause, tmp_path, sizeguard):
    result = sizeguard("report", put(tmp_path / "m.wasm", content))
    assert result.code == 2
    assert f"m.wasm {cause}" in result.err


def test_a_cut_module_in_a_wheel_is_refused(tmp_path, sizeguard):
    path = make_wheel(tmp_path / PYODIDE.format(1, "pyodide_2024_0"), {EXTENSION: SIDE[:400]})
    result = sizeguard("report", path)
    assert result.code == 2
    assert f"{EXTENSION} is cut short" in result.err


def test_sizes_alone_do_not_import_numpy():
    code = "import sizeguard, sys; s = sizeguard.measure(sys.argv[1], symbols=False)\n"
    code += "print(s.artifacts[0].binaries[0].format, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, MODULES[0]]) == b"wasm False\n"


def test_a_pyodide_wheel_keeps_its_budgets_and_history_on_a_new_abi(tmp_path, sizeguard):
    old = make_wheel(tmp_path / "a" / PYODIDE.format(1, "pyodide_2024_0"), {EXTENSION: SIDE})
    grown = {EXTENSION: LARGE}
    new = make_wheel(tmp_path / "b" / PYODIDE.format(2, "pyodide_2025_0"), grown)
    assert "1 binary" in sizeguard("report", old).out
    assert sizeguard("budget", "init", old, cwd=tmp_path).code == 0
    assert [sizeguard("check", path, cwd=tmp_path).code for path in (old, new)] == [0, 1]
    (artifact,) = api.diff(api.measure(old.parent), api.measure(new.parent)).artifacts
    assert [binary.status for binary in artifact.binaries] == ["changed"]
    tiles = embedded_tiles(sizeguard("report", old, "--format", "html").out)
    assert any("codec" in tile.name for tile in walk(tiles))
    old = old.rename(new.with_name(old.name))
    store = ("--store", tmp_path / "store")
    assert sizeguard("history", "backfill", new.parent, *store, cwd=tmp_path).code == 0
    _, table = sizeguard("history", "list", *store, cwd=tmp_path).out.split("Series")
    assert table.count("emscripten-wasm32") == 1


def test_a_module_beside_native_code_is_selected_like_any_binary(tmp_path, check):
    path = make_wheel(tmp_path / "p.zip", {"p/_c.so": NATIVE, "p/ui.wasm": LARGE})
    limit = f"max.file_size = {len(NATIVE)}"
    assert len(LARGE) > len(NATIVE)
    assert check(path, 'binary = "*"', limit).status == "fail"
    assert check(path, 'binary = "*"', 'format = "elf"', limit).status == "pass"
    for selector in ('format = "wasm"', 'arch = "wasm32"'):
        assert check(path, 'binary = "*"', selector, limit).status == "fail"
    for selector in ('binary = "*"', 'format = "wasm"'):
        findings = check(path, selector, "stripped = true").findings
        assert [f.binary for f in findings if f.status == "fail"] == ["p/ui.wasm"]
    assert check(path, 'format = "elf"', "stripped = true").status == "pass"
    alone = make_wheel(tmp_path / "q.zip", {"p/ui.wasm": LARGE})
    assert check(alone, 'binary = "*"', limit).status == "fail"


def test_a_baseline_that_took_a_module_for_data_does_not_make_it_new(tmp_path, check, sizeguard):
    path = make_wheel(tmp_path / PYODIDE.format(1, "pyodide_2024_0"), {EXTENSION: SIDE})
    document = json.loads(api.to_json(api.measure(path)))
    document["artifacts"][0]["binaries"] = []
    document["artifacts"][0]["members"][0]["kind"] = "data"
    base = put(tmp_path / "base.json", json.dumps(document).encode())
    rules = ("exports.allow_new = false", "dependencies.allow_new = false")
    result = check(path, 'binary = "*"', "max_growth.file_size = 0", *rules, base=base)
    assert [finding.status for finding in result.findings] == ["skipped"] * 3
    for sides in ((base, path), (path, base)):
        compared = api.diff(*map(api.measure, sides))
        assert (compared.artifacts[0].status, compared.artifacts[0].binaries) == ("unchanged", [])
        assert "did not measure this module" in compared.warnings[0]
    page = sizeguard("diff", base, path, "--format", "html")
    assert page.code == 0
    assert EXTENSION not in page.out
