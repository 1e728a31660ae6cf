"""Linker maps as debug files, against the symbol tables of the same links."""

import re
import shutil
import subprocess
from functools import partial

import pytest
from support import cross, llvm
from support.in_process import run
from support.linker_maps import ELF_LINKERS, LINKERS, SECTIONS, link
from support.paths import FIXTURE_BIN

import sizeguard
from sizeguard.formats.maps import read_map
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespace_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    return partial(link, tmp_path_factory.mktemp("maps"))


def measured(path, *debug_files, **options):
    snapshot = sizeguard.measure(path, debug_files=debug_files, jobs=0, **options)
    (binary,) = snapshot.artifacts[0].binaries
    assert sum(group.size for group in binary.groups) == binary.metrics.file_size
    return binary


def sizes(binary, kind="code"):
    rows = zip(binary.symbols.name, binary.symbols.part, binary.symbols.size, strict=True)
    return {name: size for name, part, size in rows if size and binary.parts[part].kind == kind}


def refusal(binary, link_map, **options):
    with pytest.raises(sizeguard.InputError) as raised:
        measured(binary, link_map, **options)
    assert link_map.name in raised.value.message
    return raised.value.message


@pytest.mark.parametrize("linker", LINKERS[:-1])
def test_each_function_has_the_size_that_the_twin_gives(linked, linker):
    build = linked(linker)
    named, twin = measured(build.stripped, build.map), measured(build.twin)
    assert (named.stripped, named.names) == (True, "debug_file")
    assert len(sizes(named)) == 6
    assert sizes(named) == sizes(twin)
    assert named.metrics == measured(build.stripped).metrics
    assert [size for name, size in sizes(named, "data").items() if "table" in name] == [400]


@pytest.mark.parametrize("linker", ELF_LINKERS)
def test_the_sizes_are_those_that_nm_prints(linked, linker):
    build = linked(linker)
    listed = llvm.symbols(build.twin)
    found = sizes(measured(build.stripped, build.map))
    assert found == {name: listed[name][1] for name in found}
    assert "_ZN6shapesL5localEi" in found


@pytest.mark.parametrize(
    ("target", "linker"),
    [
        ("aarch64-linux-gnu", "ld.lld"),
        ("armv7-linux-gnueabihf", "ld.lld"),
        ("powerpc64-linux-gnu", "powerpc64-linux-gnu-ld"),
    ],
)
def test_the_maps_of_other_machines_name_every_function(tmp_path, target, linker):
    (tmp_path / "a.cpp").write_text(cross.SOURCE)
    for command in (
        f"clang++ --target={target} -nostdinc++ -std=c++17 -O2 -fPIC {SECTIONS} -c a.cpp",
        f"{linker} -shared a.o -o twin.so -Map=a.map",
        "llvm-strip twin.so -o a.so",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    twin = sizes(measured(tmp_path / "twin.so"))
    found = sizes(measured(tmp_path / "a.so", tmp_path / "a.map"))
    twin.pop("__glink_PLTresolve", None)  # the linker's own stub
    assert len(twin) > 50
    assert twin.items() <= found.items()


def test_a_mingw_map_names_the_functions_of_the_program(linked):
    build = linked("mingw")
    found, twin = sizes(measured(build.stripped, build.map)), sizes(measured(build.twin))
    own = [name for name in twin if "shapes" in name or name in ("api", "vendored", "square")]
    assert len(own) == 6
    assert [found[name] for name in own] == [twin[name] for name in own]


@pytest.mark.parametrize("linker", [name for name in LINKERS if name != "ld64.lld"])
def test_symbols_go_to_their_object_files_and_libraries(linked, linker):
    build = linked(linker)
    binary = measured(build.stripped, build.map, compile_units=True)
    units = dict(zip(binary.symbols.name, binary.symbols.unit, strict=True))
    archive = "vendored.lib" if linker == "lld-link" else "libvendored.a"
    assert binary.units[units["square"]] == f"{archive}(vendored.o)"
    assert (binary.libraries[units["square"]], binary.libraries[units["api"]]) == (archive, "")
    assert {
        binary.units[unit] for name, unit in units.items() if "table" in name and "shapes" in name
    } == {"own.o"}


def test_a_twin_gives_the_symbols_and_source_files_and_a_map_the_libraries(linked):
    build = linked("bfd", "plain", "-g")
    binary = measured(build.stripped, build.map, build.twin, compile_units=True)
    units = dict(zip(binary.symbols.name, binary.symbols.unit, strict=True))
    assert binary.names == "debug_file"
    assert binary.units[units["square"]] == "vendored.c"
    assert binary.libraries[units["square"]] == "libvendored.a"
    assert binary.units[units["_ZN6shapes5tableE"]] == "own.cpp"


def test_a_map_without_local_names_says_so_and_proves_no_absence(linked, tmp_path):
    build = linked("bfd", "plain", "-g")
    binary = measured(build.stripped, build.map)
    assert (binary.names, binary.inference) == ("partial_map", True)
    assert binary.unnamed_functions.count >= 2
    twin = {demangle(name): size for name, size in sizes(measured(build.twin)).items()}
    found = {demangle(name): size for name, size in sizes(binary).items()}
    assert found == {name: twin[name] for name in twin if "local" not in name and name != "square"}
    assert "shapes" in [group.name for group in binary.groups]
    assert "-ffunction-sections" in run("report", build.stripped, "--debug-file", build.map).out

    budgets = tmp_path / "budgets.toml"
    budgets.write_text('[[budget]]\nname = "b"\nbinary = "*"\nsymbols.deny = ["secret*"]\n')
    check = partial(run, "check", "--budgets", budgets)
    assert check(build.stripped, "--debug-file", build.map).code == 2
    whole = linked("bfd")
    assert check(whole.stripped, "--debug-file", whole.map).code == 0


def test_link_time_objects_have_one_name_in_every_build(linked):
    build = linked("bfd", "lto", f"-flto {SECTIONS}")
    binary = measured(build.stripped, build.map, compile_units=True)
    assert sizes(binary) == sizes(measured(build.twin))
    unit = binary.symbols.unit[binary.symbols.name.index("api")]
    assert binary.units[unit] == "(link-time optimized code)"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_thunks_that_share_a_section_with_their_function_keep_their_own_names(tmp_path, linker):
    (tmp_path / "a.cpp").write_text("#include <sstream>\nvoid f() { std::stringstream s; }")
    command = f"g++ -shared -fPIC a.cpp -static-libstdc++ -fuse-ld={linker} -Wl,-Map=a.map -o a"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    llvm.output("llvm-strip", tmp_path / "a", "-o", tmp_path / "a.so")
    found = sizes(measured(tmp_path / "a.so", tmp_path / "a.map"))
    thunks = {n: size for n, size in sizes(measured(tmp_path / "a")).items() if "_ZTh" in n}
    assert thunks
    assert thunks.items() <= found.items()


@pytest.mark.parametrize("linker", LINKERS)
def test_the_map_of_another_link_is_refused(linked, linker):
    ours, other = linked(linker), linked(linker, "larger", extra="+ vendored(x * x) / (x + 11)")
    for binary, link_map in ((ours.stripped, other.map), (other.stripped, ours.map)):
        assert "matches no binary: compared with x.so, it " in refusal(binary, link_map)


def test_a_stripped_copy_in_the_folder_does_not_hide_why_its_map_is_refused(linked, tmp_path):
    link_map = linked("bfd", "larger", extra="+ vendored(x * x) / (x + 11)").map
    shutil.copy(link_map, tmp_path)
    shutil.copy(FIXTURE_BIN / "libsample-stripped.so", tmp_path)
    message = refusal(FIXTURE_BIN / "libsample-stripped.so", tmp_path)
    assert link_map.name in message
    assert "gives section" in message


@pytest.mark.parametrize("symbols", [True, False])
@pytest.mark.parametrize("linker", ELF_LINKERS)
def test_a_function_that_grew_into_its_padding_gives_the_map_away(linked, linker, symbols):
    spacer = 'extern "C" void spacer() {{ asm(".fill {}, 1, 0xfc"); }}'.format
    short, long = (linked(linker, f"spacer{n}", first=spacer(n)) for n in (3, 5))
    assert measured(short.stripped).sections == measured(long.stripped).sections
    message = refusal(long.stripped, short.map, symbols=symbols)
    assert "gives spacer 4 bytes, and the binary gives it 6" in message
    assert "gives spacer 6 bytes, and the binary gives it 4" in refusal(short.stripped, long.map)


@pytest.mark.parametrize("linker", LINKERS[:-1])  # MinGW sorts functions by name
def test_exports_that_changed_places_give_the_map_away(linked, linker):
    pair = "EXPORT int {}(int x) {{ return x + 5; }} EXPORT int {}(int x) {{ return x + 6; }}"
    one, other = (linked(linker, a, first=pair.format(a, b)) for a, b in ("pq", "qp"))
    message = refusal(one.stripped, other.map)
    assert "it puts p at" in message or "it puts q at" in message or "timestamp" in message


def test_each_of_two_nearly_equal_binaries_takes_its_own_map_from_a_folder(linked, tmp_path):
    spacer = 'extern "C" void spacer() {{ asm(".fill {}, 1, 0xfc"); }}'.format
    for n in (3, 5):
        build = linked("bfd", f"spacer{n}", first=spacer(n))
        shutil.copy(build.stripped, tmp_path / f"{n}.so")
        (tmp_path / f"maps/{n}").mkdir(parents=True)
        shutil.copy(build.map, tmp_path / f"maps/{n}/x.map")
    (tmp_path / "maps/exports.map").write_text("{ global: api; local: *; };\n")

    def spacers(maps):
        snapshot = sizeguard.measure([tmp_path / "3.so", tmp_path / "5.so"], debug_files=maps)
        return [sizes(item.binaries[0]).get("spacer") for item in snapshot.artifacts]

    assert spacers(tmp_path / "maps") == [4, 6]
    assert spacers(tmp_path / "maps/5") == [None, 6]


def test_a_map_still_fits_after_patchelf(linked, tmp_path):
    build = linked("bfd")
    patched = shutil.copy(build.stripped, tmp_path)
    llvm.output("patchelf", "--set-rpath", "$ORIGIN/" + "x" * 900, "--set-soname", "y.so", patched)
    assert sizes(measured(patched, build.map)) == sizes(measured(build.twin))


@pytest.mark.parametrize("linker", LINKERS)
def test_a_cut_map_is_refused_unless_it_still_has_every_function(linked, linker, tmp_path):
    build, cut = linked(linker), tmp_path / "cut.map"
    lines = build.map.read_bytes().splitlines(keepends=True)
    whole = sizes(measured(build.stripped, build.map))
    cut.write_bytes(b"".join(lines)[:-3])
    assert "is cut short: it ends in the middle of a line" in refusal(build.stripped, cut)
    result = run("report", build.stripped, "--debug-file", cut)
    assert (result.code, result.out) == (2, "")
    refusals = []
    for count in range(len(lines) - 1, 3, -max(1, len(lines) // 25)):
        cut.write_bytes(b"".join(lines[:count]))
        try:
            binary = measured(build.stripped, cut)
        except sizeguard.InputError as error:
            refusals.append(error.message)
        else:
            assert sizes(binary) == whole, count
    assert len(refusals) > 10
    assert all("cut.map" in message and "cut short" in message for message in refusals), refusals


def test_a_map_cannot_add_names_to_a_saved_snapshot(linked, tmp_path):
    build, saved = linked("bfd", "plain", "-g"), tmp_path / "saved.json"
    saved.write_text(run("report", build.stripped, "--format", "json").out)
    assert "cannot add names to a saved snapshot" in refusal(saved, build.map)
    with_map = ("--debug-file", build.map)
    saved.write_text(run("report", build.stripped, *with_map, "--format", "json").out)
    assert run("report", saved, *with_map).code == 0


def test_the_layout_of_link_exe_is_read():
    link_map = read_map(
        memoryview(
            b" x\r\n\r\n Timestamp is 5f000001 (Sat Jul  4 04:05:21 2020)\r\n\r\n"
            b" Preferred load address is 10000000\r\n\r\n"
            b" Start         Length     Name                   Class\r\n"
            b" 0001:00000000 00000060H .text$mn                CODE\r\n\r\n"
            b"  Address         Publics by Value              Rva+Base       Lib:Object\r\n\r\n"
            b" 0000:00000000       ___guard_flags             00000000     <absolute>\r\n"
            b" 0001:00000000       ?area@@YAHH@Z              10001000 f i own.obj\r\n"
            b" 0001:00000020       _inflate                   10001020 f   zlib:inflate.obj\r\n"
            b"\r\n entry point at        0001:00000000\r\n\r\n Static symbols\r\n\r\n"
            b" 0001:00000050       _fixed                     10001050 f   zlib:inflate.obj\r\n"
        )
    )
    assert link_map.timestamp == 0x5F000001
    assert [symbol.name for symbol in link_map.symbols] == ["?area@@YAHH@Z", "_inflate", "_fixed"]
    member = "zlib.lib(inflate.obj)"
    expected = [(32, "own.obj"), (48, member), (16, member)]
    assert [(item.size, item.file) for item in link_map.inputs] == expected


@pytest.mark.parametrize("member", ["libz.a(inflate.o)", "libz.a[7](inflate.o)"])
def test_the_layouts_of_both_of_apples_linkers_are_read(member):
    text = (
        f"# Path: x\n# Arch: arm64\n# Object files:\n[  0] linker synthesized\n[  1] /l/{member}\n"
        "\n# Sections:\n# Address\tSize    \tSegment\tSection\n"
        "0x00001000\t0x00000040\t__TEXT\t__text\n0x00001040\t0x00000006\t__TEXT\t__cstring\n"
        "\n# Symbols:\n# Address\tSize    \tFile  Name\n"
        "0x00001000\t0x00000040\t[  1] _inflate\n"
        "0x00001040\t0x00000006\t[  1] literal string: a\nb c\n"
        "\n# Dead Stripped Symbols:\n<<dead>> \t0x00000008\t[  1] _unused\n"
    )
    link_map = read_map(memoryview(text.encode()))
    assert link_map.symbols == [(0x1000, 64, "inflate"), (0x1040, 6, "")]
    assert {item.file for item in link_map.inputs} == {"/l/libz.a(inflate.o)"}


@pytest.mark.parametrize(
    "mangled",
    ["_ZN6shapes5twiceIiEET_S1_", "_ZN6shapes5tableE", "_ZTVN6shapes3BoxE", "_Z8xml_readPKc"],
)
def test_a_demangled_name_has_the_namespace_of_its_mangled_form(mangled):
    assert namespace_of(demangle(mangled)) == namespace_of(mangled)


@pytest.mark.parametrize("is_first", [True, False])
def test_an_alias_that_link_exe_gives_no_object_leaves_the_bytes_to_the_real_one(
    linked, tmp_path, is_first
):
    build = linked("lld-link", f"alias-{is_first}")
    lines = []
    for line in build.map.read_text().splitlines(keepends=True):
        row = re.match(r"( 0001:\w+ +)\S+( +\w{16}) ", line)
        alias = (
            [f"{row[1]}zz{len(lines)}{row[2]} f i * CIL library *:* CIL module *\n"] if row else []
        )
        lines += [*alias, line] if is_first else [line, *alias]
    (aliased := tmp_path / "aliased.map").write_text("".join(lines))
    assert "CIL" in aliased.read_text()
    plain, found = (measured(build.stripped, path, by="library") for path in (build.map, aliased))
    assert [(row.name, row.size) for row in found.groups] == [
        (r.name, r.size) for r in plain.groups
    ]
    assert "vendored.lib" in found.libraries


def test_one_map_for_a_universal_binary_is_said_to_serve_one_slice(linked, tmp_path):
    arm, x86 = (linked(linker, "slice") for linker in ("ld64.lld", "rust-ld64.lld"))
    universal = tmp_path / "x.so"
    lipo = llvm.output("clang", "-print-prog-name=llvm-lipo").strip()
    llvm.output(lipo, "-create", arm.stripped, x86.stripped, "-output", universal)
    result = run("report", universal, "--debug-file", arm.map)
    assert result.code == 0
    assert "serves the aarch64 slice but not the x86_64 one" in result.err
    assert "-Xarch_arm64 -Wl,-map,arm64.map" in result.err
    assert not run("report", universal, "--debug-file", arm.map, "--debug-file", x86.map).err
    assert not run("report", universal).err
