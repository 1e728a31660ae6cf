"""A stripped extension that gains the system's static expat and liblzma."""

import re

import pytest
from support.binutils import output
from support.command import measure_binary, run

pytestmark = pytest.mark.slow

OLD = "int ext_sum(const char *s, int n) { int t = 0; while (n--) t += *s++; return t; }\n"
NEW = (
    OLD
    + """
#include <expat.h>
#include <lzma.h>
int ext_parse(const char *s, int n) { return XML_Parse(XML_ParserCreate(0), s, n, 1); }
int ext_pack(const uint8_t *s, size_t n, uint8_t *out, size_t *at) {
    return lzma_easy_buffer_encode(6, LZMA_CHECK_CRC64, 0, s, n, out, at, n);
}
"""
)
BUDGET = '[[budget]]\nname = "ext"\nbinary = "ext.so"\nmax_growth.file_size = "4 KiB"\n'
MAPS = ("--debug-file", "old.map", "--debug-file", "new.map")
LIBRARIES = ["libexpat.a", "liblzma.a"]
COMMIT = "a" * 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    (folder / "budgets.toml").write_text(BUDGET)
    for name, source in (("old", OLD), ("new", NEW)):
        (folder / name).mkdir()
        (folder / "ext.c").write_text(source)
        output("gcc", "-O2", "-fPIC", "-c", folder / "ext.c", "-o", folder / "ext.o")
        archives = [f"-l:{library}" for library in LIBRARIES]
        flags = ["-s", f"-Wl,--exclude-libs,ALL,-Map={folder / name}.map"]
        output(
            "gcc", "-shared", folder / "ext.o", *archives, *flags, "-o", folder / name / "ext.so"
        )
    return folder


def causes(folder, *args):
    result = run("check", "new", *args, "--format", "json", cwd=folder)
    assert result.code == 1, result.err
    (finding,) = (item for item in result.json["findings"] if item["status"] == "fail")
    return finding["causes"]


def test_the_check_fails_with_the_two_libraries_as_its_first_causes(folder):
    result = run("check", "new", "--base", "old", *MAPS, cwd=folder)
    assert result.code == 1
    named = re.findall(r"(?m)^ +(\S+) (~?)\+[\d.,]+ \w*B[a-z ]* \(new", result.out)
    assert [found for found in named if found[0].endswith(".a")] == [(n, "") for n in LIBRARIES]
    assert "-Map" not in result.out


def test_a_library_has_the_code_that_the_map_lists_for_it(folder):
    arguments = ("new/ext.so", "--debug-file", "new.map", "--by", "library")
    binary = measure_binary(*arguments, cwd=folder)
    assert sum(row["size"] for row in binary["groups"]) == binary["metrics"]["file_size"]
    placed = (folder / "new.map").read_text().partition("Linker script and memory map")[2]
    for library in LIBRARIES:
        sizes = re.findall(rf"^ \.text\S*\s+0x\w+ +(0x\w+) \S*/{library}\(", placed, re.M)
        code = sum(
            size
            for table in (binary["symbols"], binary["pieces"])
            for size, part, unit in zip(table["size"], table["part"], table["unit"], strict=True)
            if unit >= 0
            and binary["libraries"][unit] == library
            and binary["parts"][part]["class"] == "code"
        )
        # The rest is the alignment between the functions of one object.
        assert 0.95 < code / sum(int(size, 16) for size in sizes) <= 1


def test_a_new_library_brings_its_data_to_the_diff(folder):
    by = ("--by", "library")
    sizes = measure_binary("new", "--debug-file", "new.map", *by, cwd=folder)["groups"]
    result = run("diff", "old", "new", *MAPS, "--format", "json", cwd=folder).json
    groups = result["artifacts"][0]["binaries"][0]["groups"]
    assert [(row["name"], row["delta"]) for row in groups[:2]] == [
        (row["name"], row["size"]) for row in sizes[:2]
    ]


def test_a_saved_or_recorded_baseline_gives_the_same_causes(folder):
    old = ("old", "--debug-file", "old.map")
    where = ("--store", "sizes", "--commit", COMMIT)
    for arguments in (
        ("report", *old, "--format", "json", "-o", "saved.json"),
        ("history", "record", *old, *where, "--date", "2024-01-01", "--branch", "main"),
        ("history", "export", *where, "--format", "snapshot", "-o", "recorded.json"),
    ):
        result = run(*arguments, cwd=folder)
        assert result.code == 0, result.err
    expected = causes(folder, "--base", "old", *MAPS)
    assert [cause["name"] for cause in expected][:2] == LIBRARIES
    for base in ("saved.json", "recorded.json"):
        assert causes(folder, "--base", base, "--debug-file", "new.map") == expected


def test_without_maps_the_cause_ends_with_the_flag_that_writes_one(folder):
    result = run("check", "new", "--base", "old", cwd=folder)
    assert result.out.count("-Wl,-Map=FILE") == 1
