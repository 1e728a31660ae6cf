"""`--by sourcefile`, with llvm-dwarfdump and llvm-symbolizer as oracles."""

import csv
import io
import json
import re
import shutil
import struct
import subprocess
import zipfile
from collections import Counter
from contextlib import nullcontext

import pytest
from msgspec.structs import replace
from support import go, llvm, pdbs, real_wheels
from support.binutils import output, symbol_sizes
from support.command import measure_binary
from support.in_process import run
from support.paths import FIXTURE_BIN as BIN

from sizeguard import measure
from sizeguard.analysis.compare.inlined_header import inlined_header
from sizeguard.errors import ContentError, InputError
from sizeguard.formats import read_image
from sizeguard.formats.dwarf.line_programs import decode
from sizeguard.measuring.binary import Need, Options
from sizeguard.pipeline import scheduling
from sizeguard.pipeline.session import Session
from sizeguard.snapshot.validation import inconsistency

DWARF = BIN / "libsample-dwarf.so"
MIXING = "".join(f"    h = h * {n * 7919}u + (p[{n}] ^ h >> {n});\n" for n in range(1, 26))
HEADER = (
    f"static inline INLINING unsigned mix(const unsigned *p, unsigned h) {{\n{MIXING}return h; }}"
)
USERS = '#include "mix.h"\n' + "".join(
    f"unsigned use{n}(const unsigned *p) {{ return mix(p, {n}) - {n}; }}\n" for n in range(12)
)
NEVER, ALWAYS = (f"-DINLINING=__attribute__(({a}))" for a in ("noinline", "always_inline"))


def by_file(path, **options):
    (binary,) = measure(path, by="sourcefile", **options).artifacts[0].binaries
    assert inconsistency(binary) is None
    assert "filter" in options or sum(r.size for r in binary.groups) == binary.metrics.file_size
    return binary


def file_sizes(binary):
    return {row.name: row.size for row in binary.groups if row.named}


def line_sizes(binary):
    found, sizes = binary.source_lines, Counter()
    for file, line, size in zip(found.file, found.line, found.size, strict=True):
        sizes[found.files[file].rpartition("/")[2], line] += size
    return sizes


def dumped_sizes(path):
    """By file name and line. Sequences that start at 0, or where an earlier one does, are dead."""
    sizes, seen = Counter(), {0}
    for unit in output("llvm-dwarfdump", "--debug-line", path).split("debug_line[")[1:]:
        names = dict(re.findall(r'file_names\[ *(\d+)\]:\n +name: "(?:.*[/\\])?(.*)"', unit))
        for sequence in unit.split("end_sequence")[:-1]:
            rows = re.findall(r"(?m)^0x(\w{16}) +(\d+) +\d+ +(\d+)", sequence)
            addresses = [int(row[0], 16) for row in rows]
            if addresses[0] not in seen:
                seen.add(addresses[0])
                for (_, line, file), start, end in zip(
                    rows, addresses, addresses[1:], strict=False
                ):
                    sizes[names[file], int(line)] += end - start
    return +sizes


def build(folder, *flags, compiler="gcc", users=USERS):
    (folder / "include").mkdir(parents=True)
    (folder / "include/mix.h").write_text(HEADER)
    (folder / "users.c").write_text(users)
    command = [compiler, "-O2", "-g", "-shared", "-fPIC", f"-I{folder}/include", *flags]
    subprocess.run([*command, "users.c", "-o", "x.so"], cwd=folder, check=True)
    return folder / "x.so"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "debug"),
    [
        ("libsample-dwarf.so", None),
        ("libsample-stripped.so", "libsample.so.debug"),
        ("libsample-stripped.dylib", "libsample.dylib.dSYM"),
        ("sample-mingw.dll", None),
    ],
)
def test_each_line_has_the_bytes_that_llvm_reads(name, debug):
    binary = by_file(BIN / name, debug_files=[BIN / debug] if debug else [])
    assert line_sizes(binary) == dumped_sizes(BIN / (debug or name)) != {}


def test_a_compressed_table_gives_the_same_lines():
    assert line_sizes(by_file(BIN / "libsample-zdebug.so")) == line_sizes(by_file(DWARF))


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-5",
        "gcc -gdwarf-3",
        "gcc -gdwarf-4 -gno-as-loc-support",
        "clang -gdwarf-2",
        "clang -gdwarf-4 -gdwarf64",
        "clang -gdwarf-5 -gsplit-dwarf",
        "clang --target=powerpc-linux-gnu -nostdlib -fuse-ld=lld",
        "clang --target=riscv64-linux-gnu -nostdlib -fuse-ld=lld",
        "clang --target=wasm32 -O0 -nostdlib -Wl,--export-all,--no-entry",
    ],
)
def test_every_version_and_encoding_is_read(tmp_path, command):
    compiler, *flags = command.split()
    library = build(tmp_path, ALWAYS, *flags, compiler=compiler)
    binary = by_file(library)
    assert line_sizes(binary) == dumped_sizes(library)
    assert next((row.name, row.count) for row in binary.groups if row.named) == ("mix.h", 12)
    assert tmp_path.name not in json.dumps(measure_binary(library, "--by", "sourcefile"))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["x86_64", "i686"])
def test_a_pdb_gives_inlined_code_to_the_file_that_llvm_names(tmp_path, arch):
    (tmp_path / "mix.h").write_text(HEADER)
    (tmp_path / "users.c").write_text(
        USERS.replace("unsigned use", "__declspec(dllexport) int use")
    )
    for command in (
        f"clang --target={arch}-windows-msvc -O2 {pdbs.DEBUG} {ALWAYS} -c users.c -o users.obj",
        "lld-link /dll /noentry /nodefaultlib /debug users.obj /out:x.dll",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    dll, pdb = tmp_path / "x.dll", tmp_path / "x.pdb"
    places = [hex(at + n) for at, size in pdbs.procedures(pdb).items() for n in range(size)]
    frames = llvm.output("llvm-symbolizer", "--relative-address", "--obj", dll, *places)
    innermost = re.findall(r"(?:^|\n\n).*\n.*/(.*):(\d+):\d+", frames)
    binary = by_file(dll, debug_files=[pdb])
    assert file_sizes(binary) == Counter(file for file, _ in innermost)
    lines = {line for file, line in line_sizes(binary) if file == "mix.h"}
    assert lines == set(range(2, 27))
    assert tmp_path.name not in repr(binary)


@pytest.mark.slow
def test_go_is_read(tmp_path):
    program = go.build(tmp_path, "linux/amd64", "tool")
    assert line_sizes(by_file(program)) == dumped_sizes(program)


@pytest.mark.slow
def test_a_published_extension_has_the_lines_that_llvm_reads(tmp_path):
    wheel = real_wheels.download("kiwisolver==1.4.8", "manylinux_2_17_x86_64")
    shutil.unpack_archive(wheel, tmp_path, "zip")
    (library,) = tmp_path.rglob("*.so")
    binary = by_file(wheel)
    assert line_sizes(binary) == dumped_sizes(library)
    assert {"symbolics.h", "stl_vector.h"} < file_sizes(binary).keys()


@pytest.mark.slow
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_discarded_function_owns_nothing_although_it_would_reach_the_code(tmp_path, linker):
    dead = (
        '\n#line 1 "dead.c"\nstatic __attribute__((used)) void dead(void) { asm(".zero 30000"); }'
    )
    flags = [NEVER, "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    library = build(tmp_path / "with", *flags, users=USERS + dead)
    assert "dead.c" in output("llvm-dwarfdump", "--debug-line", library)
    assert file_sizes(by_file(library)) == file_sizes(by_file(build(tmp_path / "plain", *flags)))


@pytest.mark.slow
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_a_file_is_one_row_however_it_was_included_and_namesakes_are_two(tmp_path, version):
    (tmp_path / "shared.h").write_text("static int tripled(int x) { return 3 * x; }")
    for name, include in (("a", ".."), ("b", tmp_path)):
        (tmp_path / name).mkdir()
        source = f'#include "shared.h"\nint {name}(int x) {{ return tripled(x); }}'
        (tmp_path / name / "part.c").write_text(source)
        command = ["gcc", "-g", version, "-fPIC", f"-I{include}", "-c", "part.c"]
        subprocess.run(command, cwd=tmp_path / name, check=True)
    output("gcc", "-shared", *tmp_path.glob("*/*.o"), "-o", tmp_path / "x.so")
    sizes = symbol_sizes(tmp_path / "x.so")
    assert file_sizes(by_file(tmp_path / "x.so")) == {
        "a/part.c": sizes["a"],
        "b/part.c": sizes["b"],
        "shared.h": 2 * sizes["tripled"],
    }


@pytest.fixture(scope="module")
def inlining(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inlining")
    return build(folder / "old", NEVER), build(folder / "new", ALWAYS)


@pytest.mark.slow
def test_a_header_that_is_now_inlined_is_named(inlining):
    old, new = map(by_file, inlining)
    before, after = (file_sizes(binary)["mix.h"] for binary in (old, new))
    cause = inlined_header(old, new)
    assert (cause.name, cause.old, cause.new) == ("mix.h", before, after)
    assert cause.note == "its code is in 12 functions, and was in 1"
    assert inlined_header(new, old).delta == -cause.delta == before - after
    assert inlined_header(replace(old, source_lines=None), new) is None
    rows = csv.DictReader(
        io.StringIO(run("diff", *inlining, "--by=sourcefile", "--format=csv").out)
    )
    assert any({"mix.h", str(cause.delta)} <= set(row.values()) for row in rows)


@pytest.mark.slow
def test_no_header_is_named_for_new_functions_or_for_growth_in_a_source_file(tmp_path, inlining):
    more = USERS + USERS.partition("\n")[2].replace("use", "another").replace(" - ", " ^ ~")
    longer = USERS.replace("return", "unsigned h = *p;" + MIXING.replace("\n", "") + "return h +")
    for name, users in (("more", more), ("longer", longer)):
        old, new = by_file(inlining[1]), by_file(build(tmp_path / name, ALWAYS, users=users))
        assert new.metrics.text_size > 1.5 * old.metrics.text_size
        assert inlined_header(old, new) is None


@pytest.mark.slow
def test_a_filter_leaves_the_lines_of_its_symbols(inlining):
    binary = by_file(inlining[1], filter="^use3$")
    assert sum(file_sizes(binary).values()) == symbol_sizes(inlining[1])["use3"]
    assert {row.count for row in binary.groups if row.named} == {1}


def test_a_large_row_opens_into_its_lines():
    ((file, line), size), *_ = line_sizes(by_file(DWARF)).most_common()
    assert re.search(rf"↳ {file}:{line} +{size} B", run("report", DWARF, "--by", "sourcefile").out)


def test_a_snapshot_has_the_lines_only_if_it_was_saved_with_them(tmp_path):
    saved = tmp_path / "saved.json"
    run("report", DWARF, "--by", "sourcefile", "--format", "json", "-o", saved)
    assert by_file(saved) == by_file(DWARF, compile_units=True)
    run("report", DWARF, "--format", "json", "-o", saved)
    with pytest.raises(InputError, match="has a line table") as refusal:
        by_file(saved)
    assert "saved with --by sourcefile" in refusal.value.hint


@pytest.mark.parametrize("command", [["report"], ["diff", DWARF]])
def test_without_a_line_table_the_error_says_how_to_get_one(command):
    result = run(*command, BIN / "libsample.so", "--by", "sourcefile")
    assert result.code == 2
    assert "libsample.so has a line table" in result.err
    assert "build with -g" in result.err


def test_only_small_tables_are_read_unasked_and_the_binaries_share_the_limit(monkeypatch, tmp_path):
    def have_lines(path):
        with Session(0, [], False, nullcontext) as session:
            build = scheduling.Build([path], Options(source_lines=Need.IF_SMALL))
            (artifact,) = session.measure(build)[0].artifacts
        return {bool(binary.source_lines) for binary in artifact.binaries}

    with zipfile.ZipFile(several := tmp_path / "several.zip", "w") as archive:
        for name in ("a.so", "b.so", "c.so"):
            archive.write(DWARF, name)
    layout = read_image("elf", memoryview(DWARF.read_bytes()), tables=False)
    size = len(layout.debug_sections[".debug_line"])
    for times, expected in ((0.9, [False, False]), (2, [True, False]), (6, [True, True])):
        monkeypatch.setattr(scheduling, "SMALL_LINE_TABLES", times * size)
        assert [*have_lines(DWARF), *have_lines(several)] == expected


def test_a_damaged_table_fails_only_this_grouping(tmp_path):
    data, broken = bytearray(DWARF.read_bytes()), tmp_path / "x.so"
    data[read_image("elf", memoryview(data), tables=False).debug_sections[".debug_line"][4]] = 9
    broken.write_bytes(data)
    assert run("diff", DWARF, broken).code == 0
    result = run("report", broken, "--by", "sourcefile")
    assert result.code == 2
    assert "x.so is damaged: its line table has version 9" in result.err


def table_of(program, line_range=14, isa_operands=1):
    header = bytes([1, 1, 251, line_range, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, isa_operands, 0])
    header += b"a.c\0\0\0\0\0"
    unit = struct.pack("<HI", 3, len(header)) + header + program
    return struct.pack("<I", len(unit)) + unit


def sequence(address, size=8, before=b""):
    """16 bytes of line 1, from 4 bytes after the address."""
    start = bytes([0, size + 1, 2]) + (address % 256**size).to_bytes(size, "little")
    return start + before + bytes([2, 4, 1, 2, 16, 0, 1, 1])


@pytest.mark.parametrize("count", [0, 2, 255])
def test_an_opcode_has_as_many_operands_as_the_header_says(count):
    program = sequence(0x100, before=b"\x0c" + b"\x81\x20" * count)
    ranges = decode({"line": table_of(program, isa_operands=count)}, 0, "little").ranges
    assert (ranges.starts.tolist(), ranges.ends.tolist()) == ([0x104], [0x114])


@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize("tombstone", [0, 1, -1, -2])
def test_code_at_a_tombstone_has_no_lines(tombstone, size):
    section = table_of(sequence(tombstone, size) + sequence(0x100, size))
    ranges = decode({"line": section}, 0, "little").ranges
    assert (ranges.starts.tolist(), ranges.ends.tolist()) == ([0x104], [0x114])


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (table_of(sequence(0x100))[:-1], "past the section's end"),
        (table_of(sequence(0x100) + b"\0\x7f"), "past the end of its unit"),
        (table_of(sequence(0x100), line_range=0), "line range"),
        (table_of(sequence(0x100, size=9)), "impossible size"),
        (table_of(sequence(0x100, before=b"\4\7")), "does not list"),
    ],
)
def test_damage_is_named(section, cause):
    with pytest.raises(ContentError, match=cause):
        decode({"line": section}, 0, "little")


@pytest.mark.parametrize(
    ("column", "value"), [("file", 99), ("symbol", 10**6), ("symbol", -2), ("size", 10**6)]
)
def test_a_snapshot_with_impossible_lines_is_inconsistent(column, value):
    binary = by_file(DWARF)
    lines = replace(binary.source_lines, **{column: [value] * len(binary.source_lines.size)})
    assert "source line" in inconsistency(replace(binary, source_lines=lines))
