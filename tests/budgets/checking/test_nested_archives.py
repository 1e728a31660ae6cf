"""The gate sees inside packages and nested archives, and never passes what it could not open."""

import gzip
import io
import json
import subprocess
import tarfile
import zipfile

import lz4.frame
import pytest
from fuzzing.containers import COMPRESSORS, archived, conda, deb, tarred, zipped
from support.paths import FIXTURE_BIN

import sizeguard
from sizeguard.system.compression import zstd

WHEEL = "p-1-py3-none-linux_x86_64.whl"
STRIPPED, UNSTRIPPED, DEBUG_FILE, STATIC, IMPORTS = (
    (FIXTURE_BIN / name).read_bytes()
    for name in (
        "libsample-stripped.so",
        "libsample.so",
        "libsample.so.debug",
        "libsample.a",
        "sample-import.lib",
    )
)
COMPONENT = b"\0asm\x0d\0\1\0"
BITCODE = b"BC\xc0\xde" + bytes(60)
PDB = b"Microsoft C/C++ MSF 7.00\r\n" + bytes(60)
SEVEN_ZIP = b"7z\xbc\xaf\x27\x1c" + bytes(60)
CUT_ZIP = zipped({"a": b"x"})[:-10]
SOURCE = """
static __attribute__((noinline)) int debug_helper(int x) { return x * 7 + 1; }
int api(int x) { return debug_helper(x); }
int main(int count, char **arguments) { return api(count); }
"""
NO_PDB, NO_HELPER = 'files.deny = ["*.pdb"]', 'symbols.deny = ["debug_helper"]'
ANY, MUST_BE_STRIPPED = 'binary = "*"', "stripped = true"


def encrypted(name):
    """Only the flag is set, which is all that a reader without the password sees."""
    content = bytearray(zipped({name: b"x" * 99}))
    content[6] |= 1
    content[content.index(b"PK\1\2") + 8] |= 1
    return bytes(content)


@pytest.fixture
def put(tmp_path):
    def put(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return put


@pytest.fixture
def wheel(put):
    return lambda members: put(WHEEL, zipped({"p/ok.so": STRIPPED, **members}))


@pytest.fixture
def check(one_budget, put):
    """Every result must also come from the saved snapshot."""

    def check(path, *lines):
        budgets, snapshot = one_budget(*lines), sizeguard.measure(path)
        result = sizeguard.check(snapshot, budgets)
        saved = put("saved.json", sizeguard.to_json(snapshot))
        assert sizeguard.check(sizeguard.measure(saved), budgets) == result
        return result

    return check


@pytest.fixture
def compiled(tmp_path):
    def compiled(*flags, compiler="gcc", source=SOURCE, then=()):
        command = [compiler, "-xc", "-", "-o", tmp_path / "built", *flags]
        subprocess.run(command, input=source.encode(), check=True)
        if then:
            subprocess.run([*then, tmp_path / "built"], check=True)
        return tmp_path / "built"

    return compiled


def having(status, result):
    return [f.target.removeprefix(f"{WHEEL}:") for f in result.findings if f.status == status]


def offenders(result):
    return [name for finding in result.findings for name in finding.offenders]


@pytest.mark.parametrize(
    ("pack", "kind"), [(conda, "conda"), (deb, "deb"), (zstd().compress, "tar")]
)
def test_a_package_is_measured_by_what_it_installs(pack, kind, put, check):
    files = {"lib/libx.so": UNSTRIPPED, "lib/x.pdb": bytes(2 << 20)}
    path = put("package", pack(tarred(files)))
    (artifact,) = sizeguard.measure(path).artifacts
    assert (artifact.kind, [binary.path for binary in artifact.binaries]) == (kind, ["lib/libx.so"])
    assert artifact.metrics.installed_size == sum(map(len, files.values()))
    assert check(path, 'max.installed_size = "1 MiB"').status == "fail"
    assert offenders(check(path, NO_PDB)) == ["lib/x.pdb"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.conda", zipped({"metadata.json": b"{}"})),
        ("p.conda", zipped({"pkg-p.tar.zst": zstd().compress(tarred({"a": STATIC}))[:-9]})),
        ("p.deb", archived({"debian-binary": b"2.0\n"})),
        ("p.deb", archived({"debian-binary": b"2.0\n", "data.tar.lzma": b"]\0\0"})),
    ],
    ids=["no payload", "cut payload", "no data", "unknown compression"],
)
def test_a_package_whose_payload_cannot_be_read_is_refused(name, content, put):
    with pytest.raises(sizeguard.InputError, match=f"{name} .*(damaged|cut short)"):
        sizeguard.measure(put(name, content))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_compressed_binary_is_measured(compress, put):
    (artifact,) = sizeguard.measure(put("tool.gz", compress(UNSTRIPPED))).artifacts
    assert [(b.path, b.metrics.file_size) for b in artifact.binaries] == [("tool", len(UNSTRIPPED))]


@pytest.mark.parametrize(
    ("name", "content", "culprit"),
    [
        ("n.jar", zipped({"libx.so": UNSTRIPPED}), "n.jar!/libx.so"),
        ("x.gz", gzip.compress(UNSTRIPPED), "x.gz!/x"),
        ("a.tgz", gzip.compress(tarred({"b": zipped({"c": UNSTRIPPED})})), "a.tgz!/b!/c"),
        ("p.deb", deb(tarred({"x": UNSTRIPPED})), "p.deb!/data.tar.xz!/x"),
        ("ok.so.debug", DEBUG_FILE, "ok.so.debug"),
        ("x.pdb", PDB, "x.pdb"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_stripped_sees_all_that_a_wheel_holds(name, content, culprit, wheel, check):
    assert having("fail", check(wheel({name: content}), MUST_BE_STRIPPED)) == [culprit]


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        ["--target=x86_64-linux-gnu"],
        ["--target=arm64-apple-macos11"],
        ["--target=x86_64-pc-windows-msvc"],
        ["--target=x86_64-w64-mingw32"],
    ],
)
def test_an_object_is_stripped_if_it_has_no_debug_information(flags, compiled, wheel, check):
    for debug, status in (("-g0", "pass"), ("-g", "fail")):
        content = compiled("-c", debug, *flags, compiler="clang").read_bytes()
        path = wheel({"p/liba.a": archived({"a.o": content})})
        assert check(path, MUST_BE_STRIPPED).status == status
        assert offenders(check(path, 'binary = "liba.a"', NO_HELPER)) == ["debug_helper"]
        assert check(path, 'binary = "liba.a"', 'symbols.deny = ["absent"]').status == "pass"
        advised = [
            item.subject
            for item in sizeguard.advise(sizeguard.measure(path)).findings
            if item.rule == "unstripped-archive"
        ]
        assert ("p/liba.a" in advised) == (debug == "-g")


def test_limits_keep_their_verdict_on_a_wheel_with_a_static_library(wheel, check):
    path = wheel({"p/liba.a": STATIC, "p/cut.zip": CUT_ZIP})
    result = check(path, ANY, "max.exports = 1000")
    assert (result.status, having("pass", result)) == ("pass", ["p/ok.so"])


def test_a_wheel_with_only_nested_binaries_is_selected(put, check):
    path = put(WHEEL, zipped({"n.jar": zipped({"libx.so": UNSTRIPPED})}))
    assert check(path, ANY, MUST_BE_STRIPPED).status == "fail"


def test_file_lists_see_inside_archives(wheel, check):
    jar = zipped({"tests/x.pdb": b"x", "A.class": b"x"})
    path = wheel({"p/n.jar": jar, "p/liba.a": STATIC, "p/d.npz": zipped({"a.npy": b"x"})})
    for rule in (NO_PDB, 'files.deny = ["/tests/"]'):
        assert offenders(check(path, rule)) == ["p/n.jar!/tests/x.pdb"]
    allow = 'files.allow = ["*.so", "*.jar", "*.class", "*.a", "*.npz"]'
    assert offenders(check(path, allow)) == ["p/n.jar!/tests/x.pdb"]


@pytest.mark.parametrize(
    ("name", "content", "errors"),
    [
        ("p/_c.so", b"", {"stripped", "limit"}),
        ("p/x.wasm", COMPONENT, {"stripped", "limit"}),
        ("p/x.7z", SEVEN_ZIP, {"stripped", "files"}),
        ("p/n.jar", zipped({"libx.so": UNSTRIPPED[:999]}), {"stripped"}),
        ("p/lto.a", archived({"a.o": BITCODE}), {"stripped"}),
        ("p/x.lib", IMPORTS, set()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_the_rules_that_would_have_applied_are_errors(name, content, errors, wheel, check):
    budgets = {
        "stripped": [MUST_BE_STRIPPED],
        "limit": [ANY, "max.exports = 1000"],
        "files": [NO_PDB],
        "download": ['max.file_size = "1 MiB"'],
        "one binary": ['binary = "p/ok.so"', MUST_BE_STRIPPED],
    }
    path = wheel({name: content})
    for key, lines in budgets.items():
        result = check(path, *lines)
        assert result.status == ("error" if key in errors else "pass"), key
        assert any(name in warning for warning in result.warnings) == bool(errors)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.whl", b""),
        ("empty.a", b""),
        ("note.tar.gz", b"this is no archive"),
        ("bad.zip", b"PK\3\4 deliberately damaged, and long enough to be more than a header"),
        ("noise.zip", bytes(range(256))),
        ("cut.zip", CUT_ZIP),
        ("cut.tgz", gzip.compress(tarred({"a": STRIPPED.hex().encode()}))[:999]),
        ("bad.gz", b"\x1f\x8b\x08" + bytes(range(99))),
        ("words.lz4", lz4.frame.compress(b"words " * 99)),
        ("cut.lz4", lz4.frame.compress(bytes(range(256)))[:99]),
        ("secret.zip", encrypted("a.txt")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_that_hides_nothing_is_judged_as_a_plain_file(name, content, wheel, check):
    path = wheel({f"p/{name}": content})
    assert check(path, NO_PDB, MUST_BE_STRIPPED).status == "pass"
    assert f"p/{name}" in offenders(check(path, f'files.deny = ["{name}"]'))


HIDDEN = {"a.txt": b"x", f"{'long' * 30}/x.pdb": b"x", "tool": UNSTRIPPED, "z.txt": bytes(9999)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.zip", zipped(HIDDEN)[:-30]),
        ("run.jar", b"#!/bin/sh\nexec java -jar $0\n" + zipped(HIDDEN)),
        ("bad.tar", tarred(HIDDEN).replace(b"a.txt", b"b.txt")),
        ("cut.tgz", gzip.compress(tarred(HIDDEN))[:-20]),
        ("a.tar.lz4", lz4.frame.compress(tarred(HIDDEN))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_left_of_a_damaged_archive_is_judged(name, content, wheel, check):
    path = wheel({name: content})
    assert offenders(check(path, NO_PDB)) == [f"{name}!/{'long' * 30}/x.pdb"]
    assert having("fail", check(path, MUST_BE_STRIPPED)) == [f"{name}!/tool"]


def test_a_binary_under_lz4_is_found_in_a_wheel_and_in_a_directory(wheel, put, check):
    packed = lz4.frame.compress(UNSTRIPPED)
    put("dist/words.lz4", lz4.frame.compress(b"words"))
    for path in (wheel({"tool.lz4": packed}), put("dist/tool.lz4", packed).parent):
        assert check(path, MUST_BE_STRIPPED).status == "fail"


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.7z", SEVEN_ZIP), ("x.zip", encrypted("x.so")), ("_c.so", b""), ("x.a", bytes(99))],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_a_line_that_lifts_it(name, content, wheel, check):
    path = wheel({f"p/{name}": content})
    result = check(path, NO_PDB, MUST_BE_STRIPPED, 'files.allow = ["*"]')
    assert result.status == "error"
    line = result.findings[0].note.rpartition("budget: ")[2]
    assert check(path, NO_PDB, MUST_BE_STRIPPED, line).status == "pass"


@pytest.mark.parametrize(("size", "status"), [(0, "pass"), (26, "pass"), (999, "error")])
def test_an_earlier_snapshot_passes_an_archive_too_small_to_hold_a_file(
    size, status, wheel, put, check
):
    document = json.loads(sizeguard.to_json(sizeguard.measure(wheel({"x.whl": b"x" * size}))))
    unread = {"path": "x.whl", "kind": "archive", "size": size, "reason": "is damaged"}
    document["artifacts"][0]["unopened"] = [unread]
    path = put("old.json", json.dumps(document).encode())
    assert check(path, NO_PDB, MUST_BE_STRIPPED).status == status


def test_linker_scripts_links_and_compressed_text_are_plain_data(wheel, check):
    path = wheel({"libc.so": b"INPUT(libc.so.6)", "man8/ld.so.8.gz": gzip.compress(b".TH")})
    with zipfile.ZipFile(path, "a") as archive:
        link = zipfile.ZipInfo("p/libok.so")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, "ok.so")
    result = check(path, MUST_BE_STRIPPED)
    assert (result.status, result.warnings) == ("pass", [])


def test_an_earlier_snapshot_cannot_vouch_for_its_archives(wheel, put, check):
    document = json.loads(sizeguard.to_json(sizeguard.measure(wheel({"p/liba.a": STATIC}))))
    del document["artifacts"][0]["nested"]
    path = put("old.json", json.dumps(document).encode())
    assert having("error", check(path, MUST_BE_STRIPPED)) == ["p/liba.a"]
    assert check(path, ANY, "max.exports = 1000").status == "pass"


def test_a_directory_is_judged_with_its_other_files(put, check, tmp_path):
    put("dist/small.so", STRIPPED)
    put("dist/x.pdb", PDB)
    put("dist/tool.gz", gzip.compress(UNSTRIPPED))
    put("elsewhere/big.so", UNSTRIPPED)
    (tmp_path / "dist/lib").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/up").symlink_to("..")
    for number in range(50):
        put(f"dist/notes/{number}.txt", b"x" * 999)
    dist = tmp_path / "dist"
    assert offenders(check(dist, NO_PDB)) == ["x.pdb"]
    assert check(dist, 'artifact = "*.so"', NO_PDB).status == "pass"
    result = check(dist, MUST_BE_STRIPPED)
    assert sorted(having("fail", result)) == ["lib/big.so", "tool.gz:tool"]
    (warning,) = result.warnings
    assert all(text in warning for text in ("52 files", "x.pdb", "lib/up", "49 others"))


def test_a_file_of_a_directory_that_cannot_be_opened_is_an_error_where_selected(put, check):
    put("dist/x.jar", SEVEN_ZIP)
    dist = put("dist/ok.so", STRIPPED).parent
    limit = 'max.file_size = "1 MiB"'
    assert having("error", check(dist, 'artifact = "*"', limit)) == ["x.jar"]
    assert check(dist, 'artifact = "*.so"', limit).status == "pass"


def test_a_first_budget_passes_beside_code_that_is_not_read(wheel, sizeguard, tmp_path):
    path = wheel({"p/x.wasm": COMPONENT, "p/lto.o": BITCODE, "p/liba.a": STATIC})
    assert sizeguard("budget", "init", path, cwd=tmp_path).code == 0
    assert sizeguard("check", path, cwd=tmp_path).code == 0


def test_backslashes_in_a_zip_separate_folders(put):
    path = put("a.zip", zipped({"pkg\\": b"", "pkg\\data\\x.bin": b"x"}))
    assert [m.path for m in sizeguard.measure(path).artifacts[0].members] == ["pkg/data/x.bin"]


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_a_link_in_a_tar_has_a_name_and_no_size(kind, put, check):
    buffer = io.BytesIO(tarred({"a": b"12345"}))
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        link = tarfile.TarInfo("tests/f.pdb")
        link.type, link.linkname = kind, "a"
        archive.addfile(link)
    path = put("t.tar", buffer.getvalue())
    assert offenders(check(path, NO_PDB)) == ["tests/f.pdb"]
    assert check(path, "max.installed_size = 5", "max.file_count = 1").status == "pass"


def test_archives_are_opened_only_so_deep(put, check, monkeypatch):
    content = zipped({"x.pdb": b"x"})
    for _ in range(9):
        content = zipped({"a.zip": content})
    result = check(path := put("deep.zip", content), NO_PDB)
    assert (result.status, "SIZEGUARD_MAX_ARCHIVE_DEPTH" in result.warnings[0]) == ("error", True)
    monkeypatch.setenv("SIZEGUARD_MAX_ARCHIVE_DEPTH", "9")
    assert check(path, NO_PDB).status == "fail"


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: zipped({"x": data}),
        lambda data: gzip.compress(tarred({"x": data})),
        gzip.compress,
    ],
    ids=["zip", "tar", "gzip"],
)
def test_nested_archives_share_one_limit_on_their_unpacked_size(pack, put, check, monkeypatch):
    inner = pack(STRIPPED + bytes(1 << 20))
    path = put("bomb.zip", zipped({f"{number}.bin": inner for number in range(8)}))
    monkeypatch.setenv("SIZEGUARD_MAX_UNPACKED_BYTES", str(4 << 20))
    result = check(path, MUST_BE_STRIPPED)
    assert (len(having("pass", result)), len(having("error", result))) == (3, 5)


def test_bitcode_in_a_static_library_has_no_size_to_limit(put, check):
    objects = {"bc.o": BITCODE, "real.o": (FIXTURE_BIN / "sample-elf.o").read_bytes()}
    result = check(put("mixed.a", archived(objects)), ANY, 'max.text_size = "1 MiB"')
    assert having("error", result) == ["mixed.a:bc.o"]


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["max.text_size = 1", "max.classes.code = 1", NO_HELPER])
def test_an_lto_object_is_measured_only_if_it_has_machine_code(rule, compiled, check):
    assert check(compiled("-c", "-flto"), ANY, rule).status == "error"
    assert check(compiled("-c", "-flto", "-ffat-lto-objects"), ANY, rule).status == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    "unwind", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"]
)
@pytest.mark.parametrize(
    "flags",
    [[], ["-shared"], ["-shared", "-nostdlib", "-fvisibility=hidden"], ["-fuse-ld=lld"], ["-c"]],
    ids=" ".join,
)
def test_a_symbol_list_is_not_checked_without_local_names(flags, unwind, compiled, check):
    flags = [*flags, "-fPIC", unwind]
    assert check(compiled(*flags), 'symbols.deny = ["absent"]').status == "pass"
    assert check(compiled(*flags, then=["strip", "-x"]), NO_HELPER).status == "error"
    if "-c" not in flags:
        assert check(compiled(*flags, "-Wl,-x"), NO_HELPER).status == "error"


@pytest.mark.slow
def test_a_library_without_debug_information_keeps_all_its_names(tmp_path):
    source = "static int h(int x) { return x * x; } int f(int x) { return h(x); } "
    source += 'asm(".text; push %rax; pop %rax; ret");'
    build = ["gcc", "-xc", "-", "-shared", "-fPIC", "-o", "a.so"]
    subprocess.run(build, input=source, text=True, cwd=tmp_path, check=True)
    subprocess.run(["strip", "--strip-debug", "a.so"], cwd=tmp_path, check=True)
    assert sizeguard.measure(tmp_path / "a.so").artifacts[0].binaries[0].names == "symbols"


@pytest.mark.slow
def test_code_that_never_had_local_names_has_all_its_names(compiled, check):
    path = compiled("-O2", "-c", source="int a(void) { return 1; } int b(void) { return 2; }")
    assert check(path, NO_HELPER).status == "pass"


@pytest.mark.slow
def test_dwarf_compressed_with_zstandard_gives_the_same_compile_units(compiled):
    def units(path):
        (binary,) = sizeguard.measure(path, by="compileunit").artifacts[0].binaries
        return binary.units, binary.symbols.unit

    plain = units(compiled("-g"))
    assert units(compiled("-g", then=["objcopy", "--compress-debug-sections=zstd"])) == plain


@pytest.mark.parametrize("rule", ["max.file_size = 1_000_000", 'dependencies.deny = ["libm.*"]'])
def test_a_library_that_a_limit_does_not_reach_is_named(tmp_path, one_budget, rule):
    library = (FIXTURE_BIN / "libdep.so").read_bytes()
    members = {"p/_c.so": library, "p/big.so.gz": gzip.compress(library)}
    (tmp_path / "p.zip").write_bytes(zipped(members))
    built = sizeguard.measure(tmp_path / "p.zip")
    (warning,) = sizeguard.check(built, one_budget('binary = "*"', rule)).warnings
    assert warning.startswith(f"p.zip:p/big.so.gz!/big.so not covered by {rule.split()[0]}")
    assert sizeguard.check(built, one_budget('binary = "_c.so"', rule)).warnings == []
