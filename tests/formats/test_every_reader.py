"""What holds for every reader."""

import struct
import subprocess
import sys
import tarfile
from importlib import import_module

import pytest
from support.paths import FIXTURE_BIN

from sizeguard.formats import FORMATS, read_image
from sizeguard.formats.elf.image import Image
from sizeguard.formats.tables import LARGEST_SIZE, as_column
from sizeguard.inputs.sniff import sniff

SAMPLES = [
    ("elf", "libsample.so"),
    ("macho", "libsample.dylib"),
    ("macho", "sample-macho.o"),
    ("pe", "sample-mingw.dll"),
    ("coff", "sample.obj"),
]
ENTRY_POINTS = [
    ("", "recognize"),
    (".image", "Image"),
    (".reader", "read"),
    (".tables", "read_tables"),
]


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"cuda"}))  # which has no sections
def test_every_format_has_the_same_entry_points(name):
    for module, function in ENTRY_POINTS:
        assert callable(getattr(import_module(f"sizeguard.formats.{name}{module}"), function))


@pytest.mark.parametrize(("kind", "name"), SAMPLES)
def test_tables_are_int64_columns_of_equal_length(kind, name):
    content = (FIXTURE_BIN / name).read_bytes()
    assert sniff(content) == kind
    tables = read_image(kind, memoryview(content), tables=True).tables
    for table in (tables.exports, tables.static, tables.functions):
        columns = (table.addresses, table.sizes, table.costs)
        assert {(c.dtype.name, len(c)) for c in columns} == {("int64", len(table.addresses))}


def test_reading_sizes_alone_does_not_import_numpy():
    code = f"""
import pathlib, sys
from sizeguard.formats import dwarf, read_image
for kind, name in {SAMPLES!r}:
    content = pathlib.Path(sys.argv[1], name).read_bytes()
    dwarf.has_dwarf(read_image(kind, memoryview(content), tables=False))
print("numpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, FIXTURE_BIN]).strip() == b"False"


def test_numbers_beyond_63_bits_wrap():
    assert as_column([-1, 2**63, 2**64 + 5]).tolist() == [-1, -(2**63), 5]


def test_a_huge_symbol_has_its_address_wrapped_and_its_size_clipped():
    content = bytearray((FIXTURE_BIN / "libsample.so").read_bytes())
    table = Image(memoryview(content)).named(".dynsym")
    struct.pack_into("<QQ", content, table.sh_offset + table.sh_size - 16, 2**64 - 16, 2**64 - 1)
    exports = read_image("elf", memoryview(content), tables=True).tables.exports
    assert (exports.addresses[-1], exports.sizes[-1]) == (-16, LARGEST_SIZE)


def test_a_tar_whose_first_name_looks_like_coff_is_a_tar():
    assert sniff(tarfile.TarInfo("L\x01").tobuf()) == "tar"
