"""Small inputs that ask for a great deal, through the real command and under a memory cap."""

import bz2
import gzip
import json
import re
import struct
import tarfile
import zipfile

import pytest
from fuzzing import parsers, seeds
from fuzzing.containers import conda, deb, tarred, with_tar_checksums, zipped
from support import command
from support.paths import DEMO_WHEEL, FIXTURE_BIN, ROOT

from sizeguard.symbols.expansion import may_explode
from sizeguard.system.limits import Limit, OverLimitError

pytestmark = pytest.mark.mostly_slow

CAPPED = command.after(command.memory_cap(384 << 20))
LIBRARY = (FIXTURE_BIN / "libsample.so").read_bytes()
SNAPSHOT = (ROOT / "tests/data/schema-1/snapshot.json").read_bytes()
END_MARKER = bytes(1024)


@pytest.fixture
def report(tmp_path):
    def run(content, *args, env=None):
        (tmp_path / "input").write_bytes(content)
        return command.run("report", "input", *args, cwd=tmp_path, env=env, program=CAPPED)

    return run


def assert_refused(result, cause):
    assert result.code == 2, result.out + result.err
    assert result.err.startswith("error: input "), result.err
    assert cause in result.err


def tar_header(kind, size, name="member"):
    entry = tarfile.TarInfo(name)
    entry.type, entry.size = kind, size
    return entry.tobuf(tarfile.GNU_FORMAT)


def sparse_tar():
    header = bytearray(tar_header(tarfile.GNUTYPE_SPARSE, 0))
    header[483:495] = b"\x80" + (1 << 50).to_bytes(11)  # its size with the holes
    return with_tar_checksums(header, [0]) + END_MARKER


def zip_repeating_its_entry(times):
    data = zipped({"a": b"x"})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    directory = data[start:end] * times
    return (
        data[:start]
        + directory
        + struct.pack("<4s4xHHIIxx", b"PK\5\6", 1, 1, len(directory), start)
    )


def zip_with_an_endless_member():
    data = bytearray(zipped({"a": b"x"}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 20, 1 << 30)
    return bytes(data)


def elf_with_names(strings, offsets, tables=1):
    """An object file whose symbols have their names at these offsets."""
    symbols = bytes(24) + b"".join(struct.pack("<IBxHQQ", at, 0x12, 1, 0, 8) for at in offsets)
    section = struct.Struct("<4xIQ8xQQII16x")
    headers = [
        bytes(64),
        section.pack(1, 6, 64, 8, 0, 0),
        section.pack(3, 0, 72 + len(symbols), len(strings), 0, 0),
        *[section.pack(2, 0, 72, len(symbols), 2, 1)] * tables,
    ]
    body = bytes(8) + symbols + strings
    fields = (1, 62, 1, 64 + len(body), 64, 64, len(headers))
    return struct.pack("<16sHHI16xQ4xH4xHH2x", b"\x7fELF\2\1\1", *fields) + body + b"".join(headers)


PAST_A_DEFAULT = {
    "pax header": (lambda: tar_header(tarfile.XHDTYPE, 1 << 40) + END_MARKER, "HEADER_BYTES"),
    "long name": (lambda: tar_header(b"L", 1 << 40) + END_MARKER, "HEADER_BYTES"),
    "sparse file": (sparse_tar, "UNPACKED_BYTES"),
    "zip directory": (lambda: zip_repeating_its_entry(1_200_000), "MEMBERS"),
    "shared name": (lambda: elf_with_names(b"a" * 2**24 + b"\0", [0] * 10**6), "NAME_BYTES"),
}


@pytest.mark.parametrize("case", PAST_A_DEFAULT)
def test_an_input_past_a_default_limit_is_refused_before_memory_runs_out(case, report):
    make, limit = PAST_A_DEFAULT[case]
    assert_refused(report(make()), f"raise the limit: SIZEGUARD_MAX_{limit}=")


SOUND = [
    (Limit.UNPACKED_BYTES, DEMO_WHEEL.read_bytes()),
    (Limit.UNPACKED_BYTES, gzip.compress(tarred({"a": b"xx"}))),
    (Limit.MEMBERS, DEMO_WHEEL.read_bytes()),
    (Limit.MEMBERS, tarred({"a": b"", "b": b""})),
    (Limit.MEMBERS, (FIXTURE_BIN / "libsample.a").read_bytes()),
    (Limit.HEADER_BYTES, tarred({"a" * 200: b""})),
    (Limit.SEGMENTS, LIBRARY),
    (Limit.MODULE_ENTRIES, seeds.MODULES[0].read_bytes()),
    (Limit.MEMBERS, conda(tarred({"a": b"", "b": b""}))),
    (Limit.MEMBERS, deb(tarred({"a": b"", "b": b""}))),
    (Limit.SNAPSHOT_BYTES, gzip.compress(SNAPSHOT)),
    *(
        (limit, (FIXTURE_BIN / name).read_bytes())
        for limit in (Limit.SYMBOLS, Limit.NAME_BYTES)
        for name in ("libsample.so", "libsample.dylib", "sample.dll")
    ),
]


@pytest.mark.parametrize(("limit", "content"), SOUND, ids=lambda item: getattr(item, "name", ""))
def test_each_limit_follows_its_variable(limit, content, report):
    assert_refused(report(content, env={limit.variable: 1}), f"raise the limit: {limit.variable}=")
    assert report(content, env={limit.variable: 10**6}).code == 0


@pytest.mark.parametrize("limit", [Limit.SYMBOLS, Limit.NAME_BYTES])
@pytest.mark.parametrize(
    ("read", "path"), [(parsers.read_pdb, seeds.PDB), (parsers.read_names_of_map, seeds.MAPS[0][0])]
)
def test_a_pdb_and_a_map_keep_to_the_limits_on_symbols_and_names(read, path, limit, monkeypatch):
    read(path.read_bytes())
    monkeypatch.setenv(limit.variable, "1")
    with pytest.raises(OverLimitError, match=limit.value[1]):
        read(path.read_bytes())


def test_directories_nest_only_so_deep_and_the_hint_lifts_the_limit(tmp_path):
    deepest = tmp_path.joinpath("input", *"d" * 70)
    deepest.mkdir(parents=True)
    (deepest / "libsample.so").write_bytes(LIBRARY)
    refusal = command.run("report", "input", cwd=tmp_path, program=CAPPED)
    assert_refused(refusal, Limit.NESTING.variable)
    raised = dict(re.findall(r"(SIZEGUARD_\w+)=(\d+)", refusal.err))
    assert command.run("report", "input", cwd=tmp_path, env=raised).code == 0


def test_an_archive_in_an_archive_is_a_member_and_adds_no_binary(report):
    result = report(zipped({"inner.whl": DEMO_WHEEL.read_bytes()}), "--format", "json")
    (artifact,) = result.json["artifacts"]
    assert ([member["kind"] for member in artifact["members"]], artifact["binaries"]) == (
        ["archive"],
        [],
    )


DAMAGED = {
    "shared zip bytes": (lambda: zip_repeating_its_entry(1000), "overlap"),
    "zip member longer than the zip": (zip_with_an_endless_member, "its directory overlap"),
    "shared ELF table": (lambda: elf_with_names(b"a\0", [0] * 1000, tables=1000), "overlap"),
    "tar that walks back": (
        lambda: tar_header(tarfile.REGTYPE, 0) + tar_header(tarfile.DIRTYPE, -512) + END_MARKER,
        "damaged",
    ),
    "negative long name": (lambda: tar_header(b"L", -1024) + END_MARKER, "damaged"),
    "chain of long names": (lambda: tar_header(b"L", 0) * 2000 + END_MARKER, "damaged"),
    "deep JSON": (lambda: b'{"schema": 1, "x": ' + b"[" * 10**6, "damaged"),
    "endless figure": (
        lambda: re.sub(rb'("installed_size": ?)', rb"\g<1>" + b"9" * 400, SNAPSHOT),
        "out of range",
    ),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_structure_that_no_tool_writes_is_refused(case, report):
    make, cause = DAMAGED[case]
    assert_refused(report(make()), cause)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_bzip2_and_lzma_members_are_measured_and_verified(method, report):
    data = zipped({"libsample.so": LIBRARY}, method)
    (artifact,) = report(data, "--format", "json").json["artifacts"]
    assert artifact["binaries"][0]["metrics"]["file_size"] == len(LIBRARY)
    assert_refused(report(data.replace(data[14:18], bytes(4))), "checksum")


def test_an_lzma_member_gets_no_dictionary_larger_than_itself(report):
    data = zipped({"libsample.so": LIBRARY}, zipfile.ZIP_LZMA)
    at = data.index(b"libsample.so") + len("libsample.so") + 5
    assert report(data[:at] + b"\xff" * 4 + data[at + 4 :]).code == 0


@pytest.mark.slow
def test_a_bzip2_member_is_unpacked_no_further_than_it_declares(report):
    compressor = bz2.BZ2Compressor()
    packed = b"".join(compressor.compress(bytes(1 << 20)) for _ in range(250)) + compressor.flush()
    data = bytearray(zipped({"zeros": packed}, zipfile.ZIP_STORED))
    data[8] = data[data.index(b"PK\1\2") + 10] = zipfile.ZIP_BZIP2
    assert_refused(report(data), "checksum")


DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
EXPLOSIVE = {
    "substitutions": "_Z1f1aMS_S_" + "".join(f"FS{n}_S{n}_S{n}_E" for n in DIGITS),
    "packs": "_Z1fIJ" + "i" * 40 + "EEv" + "DpFT_" * 12 + "i" + "E" * 12,
    "depth": "_Z" + "Z" * 16_000,
}


@pytest.mark.parametrize("case", EXPLOSIVE)
def test_a_name_that_would_overwhelm_the_demangler_stays_mangled(case, report):
    name = EXPLOSIVE[case]
    result = report(elf_with_names(name.encode() + b"\0", [0]), "--format", "json")
    (binary,) = result.json["artifacts"][0]["binaries"]
    assert [symbol["name"] for symbol in binary["largest_symbols"]] == [name]


def test_an_explosive_msvc_name_in_a_snapshot_stays_mangled(report):
    name = "?f@@3" + "V?$a@" * 30 + "Vb@@" + "V1@V1@@@" * 30 + "A"
    snapshot = report(elf_with_names(b"placeholder\0", [0]), "--format", "json").out
    result = report(snapshot.replace("placeholder", name).encode(), "--format", "json")
    assert result.json["artifacts"][0]["binaries"][0]["largest_symbols"][0]["name"] == name


def test_a_snapshot_that_lists_rows_of_no_symbols_is_refused(report):
    snapshot = report(LIBRARY, "--format", "json").json
    snapshot["artifacts"][0]["binaries"][0].update(symbols=None, identical_code={"rows": [1]})
    assert_refused(report(json.dumps(snapshot).encode()), "does not exist")


def test_a_harmless_name_with_many_back_references_is_demangled(report):
    name = "_Z1f" + "".join(f"2a{n}" for n in DIGITS) + "".join(f"S{n}_" for n in DIGITS[:-1])
    result = report(elf_with_names(name.encode() + b"\0", [0]), "--format", "json")
    (symbol,) = result.json["artifacts"][0]["binaries"][0]["largest_symbols"]
    assert symbol["name"] == f"f({', '.join('a' + n for n in DIGITS + DIGITS[1:])})"


def test_a_binary_without_a_name_can_be_checked(tmp_path):
    (tmp_path / "input").write_bytes(tarred({"": LIBRARY}))
    budgets = tmp_path / "budgets.toml"
    budgets.write_text('[[budget]]\nname = "all"\nbinary = "*"\nmax.file_size = "1 KiB"\n')
    assert command.run("check", "input", cwd=tmp_path).code == 1


def test_every_limit_is_documented():
    page = (ROOT / "docs/limits.md").read_text()
    assert [limit for limit in Limit if f"`{limit.variable}`" not in page] == []


def test_digits_in_msvc_identifiers_are_no_back_references():
    lambda_class = "<lambda_" + "0123456789abcdef" * 2 + ">"
    assert not may_explode(f"??R{lambda_class}@?A0x12345678@@QEBAXXZ")
    assert may_explode("?f@@3" + "V?$abcd@" * 30 + "Vbcde@@" + "V1@V1@@@" * 30 + "A")
