"""A PDB names a Windows binary. llvm-pdbutil is the oracle."""

import shutil
import struct
import zipfile
from pathlib import PureWindowsPath

import pytest
from fuzzing import seeds
from support import pdbs, real_wheels
from support.command import run
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

import sizeguard
from sizeguard.formats.pdb.codeview import read_records
from sizeguard.formats.pdb.compile_units import read_compile_units
from sizeguard.formats.pdb.modules import Link
from sizeguard.formats.pdb.streams import DBI, INFO, Streams
from sizeguard.formats.pdb.symbols import read_symbols
from sizeguard.symbols.names import namespaces_of
from sizeguard.symbols.qualified import family_of, qualified_name

DLL, PDB = seeds.PDB_IMAGE, seeds.PDB
BLOCK = 4096


def named(dll, pdb=None, **options):
    snapshot = sizeguard.measure(dll, debug_files=pdb or dll.with_suffix(".pdb"), **options)
    (binary,) = snapshot.artifacts[0].binaries
    assert sum(group.size for group in binary.groups) == dll.stat().st_size
    return binary


def sizes(binary):
    return dict(zip(map(qualified_name, binary.symbols.name), binary.symbols.size, strict=True))


def streams_of(pdb):
    return Streams(memoryview(pdb.read_bytes()))


def assert_agrees_with_llvm(pdb, is_x86):
    entries = read_symbols(streams_of(pdb))
    ours = dict(zip(entries.addresses.tolist(), entries.sizes.tolist(), strict=True))
    expected = {at: size for at, size in pdbs.procedures(pdb).items() if size}
    assert len(expected) > 8
    assert {at: ours.get(at) for at in expected} == expected

    functions = {(name, at) for name, at in pdbs.publics(pdb) if at in expected}
    spelled = {(name.removeprefix("_" * is_x86), at) for name, at in functions}
    assert len(spelled) > 5
    assert spelled <= set(zip(entries.names, entries.addresses.tolist(), strict=True))

    units, placed = read_compile_units(streams_of(pdb)), pdbs.contributions(pdb)
    assert len(placed) > 10
    for at, path in placed:
        (unit,) = (unit for start, end, unit in units.ranges if start <= at < end)
        name = PureWindowsPath(path).name
        assert units.libraries[unit] == (name if name.lower().endswith(".lib") else "")


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["x86_64", "i686", "aarch64"])
def test_functions_and_libraries_of_lld_link_are_those_that_llvm_reads(tmp_path, arch):
    dll = pdbs.build(tmp_path, arch)
    assert_agrees_with_llvm(dll.with_suffix(".pdb"), arch == "i686")
    binary = named(dll)
    assert binary.names == "debug_file"
    assert binary.symbols.name.count("entry") == 1
    assert sizes(binary)["pack_table"] == 500


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attach_amd64.dll", "attach_x86.dll", "inject_dll_amd64.exe"])
def test_the_pdbs_of_microsofts_linker_are_read_as_llvm_reads_them(tmp_path, name):
    with zipfile.ZipFile(real_wheels.download("debugpy==1.8.11", "win_amd64")) as wheel:
        for member in wheel.namelist():
            if (file := member.rpartition("/")[2]).startswith(name[:-3]):
                (tmp_path / file).write_bytes(wheel.read(member))
    assert_agrees_with_llvm((tmp_path / name).with_suffix(".pdb"), "x86" in name)
    binary = named(tmp_path / name)
    assert binary.names == "debug_file"
    assert "std" in [group.name for group in binary.groups[:3]]
    assert sum(binary.pieces.size) < 0.01 * binary.metrics.text_size


def test_a_variable_has_the_size_of_its_type():
    found = sizes(binary := named(DLL, PDB))
    expected = {"corners": 60, "origin": 12, "mode": 2, "label": 8, "weights": 1200}
    assert {name: found[f"my_shapes::{name}"] for name in expected} == expected
    assert found["my_shapes::next::seen"] == 80
    assert [symbol.size for symbol in binary.zero_filled] == [4096]


def test_local_and_public_functions_share_namespaces_templates_and_buckets():
    binary = named(DLL, PDB)
    rows = dict(zip(binary.symbols.name, namespaces_of(binary.symbols.name), strict=True))
    assert rows["??$twice@H@my_shapes@@YAHH@Z"] == rows["my_shapes::parse_step<3>"] == "my_shapes"
    assert "my_shapes::twice<int>" not in rows
    counts = {group.name: group.count for group in named(DLL, PDB, by="template").groups}
    assert counts["my_shapes::twice<>"] == counts["my_shapes::parse_step<>"] == 2
    assert "parse" in [group.name for group in named(DLL, PDB, by="bucket").groups]


def test_folded_functions_all_keep_their_names_and_count_once():
    found = sizes(named(DLL, PDB))
    folded = [found[f"my_shapes::{name}"] for name in ("left", "right", "local_copy")]
    assert folded[0] > 0
    assert folded[1:] == [0, 0]


def test_a_literal_counts_for_the_function_that_uses_it():
    symbols = named(DLL, PDB).symbols
    literals = dict(zip(map(qualified_name, symbols.name), symbols.rodata, strict=True))
    assert literals["my_shapes::motto"] > len("a literal that only one function uses")


def test_a_static_library_is_one_row():
    rows = {group.name: group.size for group in named(DLL, PDB, by="library").groups}
    assert 500 < rows["pack.lib"] < 700
    assert rows["(own objects)"] > 1200


def test_libraries_are_kept_without_being_asked_for():
    assert "pack.lib" in named(DLL, PDB).libraries


def test_code_and_data_go_to_their_source_files():
    rows = {group.name: group.size for group in named(DLL, PDB, by="compileunit").groups}
    assert rows["main.cpp"] > 1200
    assert 500 < rows["pack.c"] < 700


@pytest.mark.parametrize(
    ("name", "namespace", "family"),
    [
        ("my_lib::detail::f<std::pair<int,int> >", "my_lib", "my_lib::detail::f<>"),
        ("`my_lib::run'::`1'::dtor$0", "my_lib", "my_lib::run"),
        ("`my_lib::Box<int>::get'::seen", "my_lib", "my_lib::Box<>"),
        ("my_lib::`dynamic initializer for 'table''", "my_lib", "my_lib::table"),
        ("`dynamic atexit destructor for 'my_lib::table''", "my_lib", "my_lib::table"),
        ("my_lib::`anonymous namespace'::f", "my_lib", "my_lib::(anonymous namespace)::f"),
        ("my_lib::Box::`scalar deleting destructor'", "my_lib", "my_lib::Box"),
        ("guard<int>::operator()<<lambda_1>,<lambda_2> &>", "guard", "guard<>"),
        ("free_list<wchar_t>", "free", "free_list<>"),
        ("<lambda_6e4b>::operator()", "(lambdas)", "::operator()"),
        ("serde_json::de::parse::closure$0", "serde_json", "serde_json::de::parse"),
    ],
)
def test_names_that_are_not_mangled_have_owners(name, namespace, family):
    assert (namespaces_of([name])[0], family_of(name)[0]) == (namespace, family)


@pytest.mark.slow
@pytest.mark.parametrize("own", ["-ffunction-sections", pdbs.DEBUG], ids=["publics", "mixed"])
def test_a_pdb_without_all_local_names_stretches_none_and_proves_no_deny_list(tmp_path, own):
    dll = pdbs.build(tmp_path, own=own, library="")
    found, whole = sizes(binary := named(dll)), sizes(named(DLL, PDB))
    assert binary.names == "partial_debug_file"
    assert "pack_round" not in found
    for name in ("pack_bytes", "entry", "my_shapes::next"):
        assert found[name] == whole[name]
    (budgets := tmp_path / "b.toml").write_text(
        '[[budget]]\nname = "x"\nbinary = "*"\nsymbols.deny = ["pack_round"]\n'
    )

    def status(image, pdb):
        snapshot = sizeguard.measure(image, debug_files=pdb)
        return sizeguard.check(snapshot, sizeguard.load_budgets(budgets)).status

    assert (status(dll, dll.with_suffix(".pdb")), status(DLL, PDB)) == ("error", "fail")


def test_code_that_was_moved_out_of_a_function_is_named_after_it():
    """Only Microsoft's tools write S_SEPCODE, so one is put in place of another record."""
    link, entries = Link(streams_of(PDB)), read_symbols(streams_of(PDB))
    text_at, stream = int(link.sections.addresses[0]), link.modules[0].stream
    parent = int(entries.addresses[entries.names.index("entry")]) - text_at
    record = struct.pack("<H8xI4xIIHH", 0x1132, 5, 8, parent, 1, 1)
    records = read_records(streams_of(PDB).read(stream, link.modules[0].symbols_size)[4:])
    at = int(records.of_kind([0x113C]).starts[0]) + 2  # the kind of S_COMPILE3, which is longer
    changed = read_symbols(Streams(memoryview(patched(stream, at, record))))
    row = changed.names.index("entry.cold")
    assert (changed.addresses[row], changed.sizes[row]) == (text_at + 8, 5)


def test_a_pdb_is_found_in_a_folder_for_a_binary_in_a_wheel(tmp_path):
    (tmp_path / "build" / "deep").mkdir(parents=True)
    shutil.copy(PDB, tmp_path / "build" / "deep" / "other-name.pdb")
    (tmp_path / "build" / "vc140.pdb").write_bytes(repacked({DBI: b""}))
    wheel = make_wheel(tmp_path / "p-1-py3-none-win_amd64.whl", {"p/x.pyd": DLL.read_bytes()})
    result = run("report", wheel, "--debug-file", tmp_path / "build")
    assert result.code == 0
    assert "my_shapes" in result.out


def repacked(changed, block=BLOCK):
    """The sample PDB with some streams replaced, and the blocks of each in reverse order."""
    data, blocks = PDB.read_bytes(), [b""] * 3
    (listed_at,) = struct.unpack_from("<I", data, 52)
    (directory_at,) = struct.unpack_from("<I", data, listed_at * BLOCK)
    (count,) = struct.unpack_from("<I", data, directory_at * BLOCK)
    contents = [changed.get(n, bytes(streams_of(PDB).read(n))) for n in range(count)]

    def stored(content):
        first = len(blocks)
        blocks.extend([content[at : at + block] for at in range(0, len(content), block)][::-1])
        return b"".join(struct.pack("<I", n) for n in reversed(range(first, len(blocks))))

    directory = struct.pack(f"<{count + 1}I", count, *map(len, contents))
    directory += b"".join(map(stored, contents))
    roots = stored(stored(directory))
    blocks[0] = data[:32] + struct.pack("<5I", block, 1, len(blocks), len(directory), 0) + roots
    return b"".join(content.ljust(block, b"\0") for content in blocks)


def patched(stream, at, content):
    original = bytes(streams_of(PDB).read(stream))
    return repacked({stream: original[:at] + content + original[at + len(content) :]})


@pytest.mark.parametrize(
    "content",
    [repacked({}, 512), repacked({}, 16384), patched(INFO, 8, b"\7")],
    ids=["small blocks", "large blocks", "aged by a source indexer"],
)
def test_how_a_pdb_is_stored_changes_no_name(tmp_path, content):
    (tmp_path / "x.pdb").write_bytes(content)
    assert named(DLL, tmp_path / "x.pdb").symbols == named(DLL, PDB).symbols


_REFUSED = {
    "is cut short: its last block": PDB.read_bytes()[:-BLOCK],
    "matches no binary: it has build id 00": patched(INFO, 12, bytes(4)),
    "2; pdb-dll.bin has build id": patched(DBI, 8, b"\2"),
    "holds only types": repacked({DBI: b""}),
    "is damaged: a table of the DBI stream": patched(DBI, 24, b"\xff\xff\xff\x7f"),
    "is damaged: it refers to stream 999": patched(DBI, 20, struct.pack("<H", 999)),
    "container is not MSF 7.00": b"Microsoft C/C++ MSF 8.00".ljust(BLOCK),
}


@pytest.mark.parametrize("cause", _REFUSED)
def test_a_cut_damaged_or_foreign_pdb_is_refused_by_name(tmp_path, cause):
    (tmp_path / "x.pdb").write_bytes(_REFUSED[cause])
    result = run("report", DLL, "--debug-file", tmp_path / "x.pdb")
    assert (result.code, result.out) == (2, "")
    assert "x.pdb" in result.err
    assert cause in " ".join(result.err.split())


def test_a_binary_that_was_linked_without_a_pdb_is_told_the_flag():
    with pytest.raises(sizeguard.InputError, match="has no build id") as refusal:
        sizeguard.measure(FIXTURE_BIN / "sample-forwarded.dll", debug_files=PDB)
    assert "/DEBUG" in refusal.value.hint
