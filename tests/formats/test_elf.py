"""Every ELF fixture against readelf, nm and strip."""

import io
from functools import cache

import pytest
from elftools.elf.elffile import ELFFile
from support import binutils
from support.command import measure_binary
from support.paths import FIXTURE_BIN

from sizeguard.formats.elf.image import Image

TARGETS = {
    "libsample.so": ("x86_64", 64, "little"),
    "libsample-x86.so": ("x86", 32, "little"),
    "libsample-arm.so": ("arm", 32, "little"),
    "libsample-aarch64.so": ("aarch64", 64, "little"),
    "libsample-ppc.so": ("ppc", 32, "big"),
    "libsample-ppc64.so": ("ppc64", 64, "big"),
}
NO_SECTIONS = "libsample-no-sections.so"
LINKED = sorted({path.name for path in FIXTURE_BIN.glob("*.so")} - {NO_SECTIONS} | {"sample-exe"})
WITH_SECTIONS = [*LINKED, "sample-elf.o"]
WITH_SYMBOLS = [name for name in WITH_SECTIONS if name != "libsample-stripped.so"]


@cache
def measured(name):
    return measure_binary(FIXTURE_BIN / name)


def symbol_column(binary, column):
    return dict(zip(binary["symbols"]["name"], binary["symbols"][column], strict=True))


def file_bytes(name, *section_names):
    table = binutils.sections(FIXTURE_BIN / name)
    return sum(section.file_size for section in table if section.name.startswith(section_names))


@pytest.mark.parametrize("name", TARGETS)
def test_architecture_width_and_byte_order_are_named(name):
    binary = measured(name)
    toolchain = binary["toolchain"]
    assert binary["format"] == "elf"
    assert (binary["arch"], toolchain["bits"], toolchain["byte_order"]) == TARGETS[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKED)
def test_metrics_dependencies_and_build_id_agree_with_readelf(name):
    binary, path = measured(name), FIXTURE_BIN / name
    expected = binutils.metrics(path)
    assert {key: binary["metrics"][key] for key in expected} == expected
    assert sorted(binary["dependencies"]) == binutils.dependencies(path)
    assert binary["toolchain"]["build_id"] == binutils.build_id(path)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_SECTIONS)
def test_sections_agree_with_readelf(name):
    rows = [(row["name"], row["file_size"], row["vm_size"]) for row in measured(name)["sections"]]
    assert sorted(rows) == sorted(binutils.sections(FIXTURE_BIN / name))


@pytest.mark.parametrize("name", [*WITH_SECTIONS, NO_SECTIONS])
def test_classes_and_groups_add_up_to_the_file(name):
    binary, size = measured(name), (FIXTURE_BIN / name).stat().st_size
    assert sum(binary["classes"].values()) == size
    assert sum(group["size"] for group in binary["groups"]) == size


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKED)
def test_classes_are_the_sums_of_their_sections(name):
    expected = {
        "dynamic_symbols": file_bytes(name, ".dynsym", ".dynstr", ".hash", ".gnu.hash"),
        "relocations": file_bytes(name, ".rel.", ".rela.", ".relr."),
        "unwind": file_bytes(name, ".eh_frame", ".gcc_except_table", ".ARM.ex"),
        "static_symbols": file_bytes(name, ".symtab", ".strtab"),
        "debug": file_bytes(name, ".debug_"),
    }
    assert {key: measured(name)["classes"][key] for key in expected} == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKED)
def test_exported_names_agree_with_readelf(name):
    exported = [key for key, flag in symbol_column(measured(name), "exported").items() if flag]
    assert sorted(exported) == binutils.exports(FIXTURE_BIN / name)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_SYMBOLS)
def test_symbol_sizes_agree_with_nm(name):
    expected = binutils.symbol_sizes(FIXTURE_BIN / name)
    sizes = symbol_column(measured(name), "size")
    # The constructor's two names share their bytes, which count once.
    aliases = [key for key in expected if key.startswith("_ZN1m4NodeC")]
    if aliases:
        assert sorted(sizes[alias] for alias in aliases) == [0, expected[aliases[0]]]
    others = expected.keys() - aliases
    assert others
    assert {key: sizes.get(key) for key in others} == {key: expected[key] for key in others}


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKED)
def test_the_predicted_stripped_size_is_what_strip_leaves(name, tmp_path):
    expected = binutils.stripped_size(FIXTURE_BIN / name, tmp_path)
    assert measured(name)["metrics"]["stripped_size"] == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKED)
def test_only_a_file_without_a_symbol_table_counts_as_stripped(name):
    assert measured(name)["stripped"] == (file_bytes(name, ".symtab") == 0)


def test_without_section_headers_the_dynamic_segment_gives_the_same_answers():
    bare, whole = measured(NO_SECTIONS), measured("libsample.so")
    assert bare["metrics"]["exports"] == whole["metrics"]["exports"]
    assert bare["dependencies"] == whole["dependencies"]
    assert bare["toolchain"]["build_id"] == whole["toolchain"]["build_id"]
    assert bare["classes"]["dynamic_symbols"] == whole["classes"]["dynamic_symbols"]
    assert bare["classes"]["relocations"] == whole["classes"]["relocations"]
    assert bare["stripped"]


@pytest.mark.slow
def test_the_compiler_and_linker_come_from_the_comment_section():
    toolchain = measured("libsample.so")["toolchain"]
    comment = binutils.output("readelf", "--string-dump=.comment", FIXTURE_BIN / "libsample.so")
    assert "clang" in toolchain["compiler"]
    assert "LLD" in toolchain["linker"]
    assert toolchain["compiler"].split()[-1] in comment


@pytest.mark.parametrize(
    ("name", "kind"),
    [("libsample.so", "library"), ("sample-exe", "executable"), ("sample-elf.o", "object")],
)
def test_a_position_independent_executable_is_not_taken_for_a_library(name, kind):
    assert measured(name)["kind"] == kind


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["legacy", "v0"])
def test_rust_symbols_are_grouped_under_their_crate(scheme):
    name = f"libsample-rust-{scheme}.so"
    sizes = binutils.symbol_sizes(FIXTURE_BIN / name)
    groups = {group["name"]: group["own"] for group in measured(name)["groups"]}
    assert groups["sample"] >= sum(size for key, size in sizes.items() if "codec" in key) > 0


def test_every_machine_is_named_as_pyelftools_names_it():
    data = bytearray((FIXTURE_BIN / "libsample.so").read_bytes())
    ours = {3: "x86", 8: "mips64", 21: "ppc64le", 22: "s390x", 243: "riscv64", 258: "loongarch64"}
    for number in (*range(65), 183, 243, 247, 258, 0x9026, 0xFFFF):
        data[18:20] = number.to_bytes(2, "little")
        image, header = Image(memoryview(data)), ELFFile(io.BytesIO(data)).header
        name = header.e_machine
        theirs = name[3:].lower() if isinstance(name, str) else f"machine_{number}"
        assert image.arch == ours.get(number, theirs)
    assert image.header[2:] == tuple(header[field] for field in image.header._fields[2:])
