"""Ordinary inputs that trip size tools, through the real command."""

import os
import shutil
import struct

import pytest
from support.command import measure, measure_binary
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

WHEEL = "pkg-1.0-py3-none-any.whl"
MIB = 1 << 20


def content(name):
    return (FIXTURE_BIN / name).read_bytes()


def member_kinds(artifact):
    return {member["path"]: member["kind"] for member in artifact["members"]}


def test_each_slice_of_a_universal_library_has_the_sizes_of_its_thin_file():
    (artifact,) = measure(FIXTURE_BIN / "libsample-universal2.dylib")
    assert artifact["metrics"]["file_size"] == len(content("libsample-universal2.dylib"))
    assert {binary["arch"]: binary["metrics"] for binary in artifact["binaries"]} == {
        "x86_64": measure_binary(FIXTURE_BIN / "libsample-x86_64.dylib")["metrics"],
        "aarch64": measure_binary(FIXTURE_BIN / "libsample.dylib")["metrics"],
    }


@pytest.mark.parametrize("container", ["directory", "wheel"])
def test_binaries_are_recognised_by_content_whatever_their_names(container, tmp_path):
    files = {
        "module.so": content("libsample.dylib"),
        "module.pyd": content("sample.dll"),
        "libx.so.1.2.3": content("libsample.so"),
        "tool": content("sample-exe"),
    }
    if container == "wheel":
        make_wheel(tmp_path / WHEEL, files)
    else:
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
    binaries = [binary for artifact in measure(tmp_path) for binary in artifact["binaries"]]
    assert {binary["path"]: binary["format"] for binary in binaries} == {
        "module.so": "macho",
        "module.pyd": "pe",
        "libx.so.1.2.3": "elf",
        "tool": "elf",
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sample-elf.o", "elf"), ("sample-macho.o", "macho"), ("sample.obj", "pe")],
)
def test_an_object_file_is_measured(name, expected):
    binary = measure_binary(FIXTURE_BIN / name)
    assert (binary["format"], binary["kind"]) == (expected, "object")
    assert sum(binary["classes"].values()) == len(content(name))
    assert binary["classes"]["code"] > 0


@pytest.mark.parametrize("name", ["libsample.a", "libsample-macho.a", "sample.lib"])
def test_a_static_library_is_measured_object_by_object(name):
    (artifact,) = measure(FIXTURE_BIN / name)
    assert artifact["kind"] == "static_library"
    assert artifact["metrics"]["file_size"] == len(content(name))
    assert sorted(binary["path"] for binary in artifact["binaries"]) == ["dep.o", "sample.o"]


@pytest.mark.parametrize("name", ["libsample.so", "libsample.dylib", "sample.dll"])
def test_a_zeroed_array_is_allocated_but_in_no_file_class(name):
    binary = measure_binary(FIXTURE_BIN / name)
    assert MIB < binary["metrics"]["allocated_size"] < MIB + len(content(name))
    assert sum(binary["classes"].values()) == len(content(name)) < MIB


def test_the_stab_that_apples_strip_leaves_does_not_make_a_library_unstripped():
    assert measure_binary(FIXTURE_BIN / "libsample-radr.dylib")["stripped"]
    assert not measure_binary(FIXTURE_BIN / "libsample-x86_64.dylib")["stripped"]


def test_forwarded_and_ordinal_only_exports_count_and_unused_slots_do_not():
    assert measure_binary(FIXTURE_BIN / "sample-forwarded.dll")["metrics"]["exports"] == 3


def test_a_delay_loaded_dll_is_a_dependency():
    assert measure_binary(FIXTURE_BIN / "sample-delay.dll")["dependencies"] == ["dep.dll"]


@pytest.mark.parametrize(
    ("name", "kind"), [("sample-signed.dll", "resources"), ("sample-overlay.dll", "other")]
)
def test_bytes_after_the_last_section_of_a_dll_are_classed(name, kind):
    expected = measure_binary(FIXTURE_BIN / "sample.dll")["classes"]
    expected[kind] += len(content(name)) - len(content("sample.dll"))
    assert measure_binary(FIXTURE_BIN / name)["classes"] == expected


def test_the_long_section_names_of_mingw_are_resolved_and_classed():
    sections = measure_binary(FIXTURE_BIN / "sample-mingw.dll")["sections"]
    classes = {section["name"]: section["class"] for section in sections}
    assert classes[".debug_abbrev"] == "debug"
    assert not [name for name in classes if name.startswith("/")]


def test_static_libraries_in_a_wheel_are_listed_as_such(tmp_path):
    names = ["libsample.a", "libsample-macho.a", "sample.lib", "sample-import.lib"]
    (artifact,) = measure(make_wheel(tmp_path / WHEEL, {name: content(name) for name in names}))
    assert member_kinds(artifact) == dict.fromkeys(names, "static_library")


def test_links_in_a_directory_are_measured_once_and_never_hang(tmp_path):
    shutil.copy(FIXTURE_BIN / "libsample.so", tmp_path / "libx.so.1.2")
    links = {"libx.so.1": "libx.so.1.2", "libx.so": "libx.so.1", "dangling.so": "gone.so"}
    for name, target in (links | {"a.so": "b.so", "b.so": "a.so", "loop": "."}).items():
        (tmp_path / name).symlink_to(target)
    assert measure_binary(tmp_path)["path"] == "libx.so.1.2"


def test_members_that_only_begin_like_binaries_are_plain_data(tmp_path):
    members = {
        "Main.class": struct.pack(">IHH", 0xCAFEBABE, 0, 52) + bytes(range(256)) * 8,
        "Old.class": struct.pack(">IHH", 0xCAFEBABE, 3, 45) + bytes(range(256)) * 8,
        "short.txt": b"MZ",
        "countries.txt": b"MZ,Mozambique\nNA,Namibia\n" * 40,
    }
    (artifact,) = measure(make_wheel(tmp_path / WHEEL, members))
    assert artifact["binaries"] == []
    assert member_kinds(artifact) == dict.fromkeys(members, "data")


@pytest.fixture
def odd_names(tmp_path):
    library = content("libsample.so").replace(b"json_parse", b"json_p\xe9\xffse")
    for name in ("my lib.so", "bibliothèque 库.so", os.fsdecode(b"lib\xff\xfe.so")):
        (tmp_path / name).write_bytes(library)
    make_wheel(tmp_path / WHEEL, {"données/my lib.so": library})
    return tmp_path


def test_names_with_spaces_accents_and_stray_bytes_reach_the_json(odd_names):
    paths = {binary["path"] for artifact in measure(odd_names) for binary in artifact["binaries"]}
    assert len(paths) == 4
    assert {"my lib.so", "bibliothèque 库.so", "données/my lib.so"} < paths


@pytest.mark.mostly_slow
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
@pytest.mark.parametrize("output", ["terminal", "markdown", "csv", "json"])
def test_odd_names_are_printed_in_any_encoding(output, encoding, odd_names, sizeguard):
    options = ["--format", output, "--by", "symbol"]
    result = sizeguard("report", odd_names, *options, env={"PYTHONIOENCODING": encoding})
    assert result.code == 0, result.err
    assert "my lib.so" in result.out
