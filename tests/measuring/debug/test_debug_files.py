"""Names come from the debug file, and sizes from the shipped one."""

import shutil
import subprocess
import zipfile

import pytest
from support import binutils, real_wheels
from support.command import measure_binary, run
from support.paths import FIXTURE_BIN as BIN
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.cli.reading import Reading
from sizeguard.errors import InputError
from sizeguard.measuring.binary import Options

STRIPPED, DEBUG = BIN / "libsample-stripped.so", BIN / "libsample.so.debug"
DSYM = BIN / "libsample.dylib.dSYM"


def only(path, **options):
    (binary,) = measure(path, **options).artifacts[0].binaries
    return binary


def sizes(binary):
    return {
        n: size for n, size in zip(binary.symbols.name, binary.symbols.size, strict=True) if size
    }


@pytest.mark.parametrize(
    ("suffix", "debug"),
    [
        ("so", BIN / "libsample.so"),
        ("so", DEBUG),
        ("so", BIN),
        ("dylib", DSYM),
        ("dylib", DSYM / "Contents/Resources/DWARF/libsample-stabs.dylib"),
        ("dylib", BIN / "libsample-universal2.dylib"),
    ],
)
def test_a_stripped_binary_gets_the_symbols_of_its_twin(suffix, debug):
    shipped = BIN / f"libsample-stripped.{suffix}"
    bare, named = only(shipped), only(shipped, debug_files=[debug])
    assert sizes(named) == sizes(only(BIN / f"libsample.{suffix}")) != sizes(bare)
    assert (named.names, named.stripped) == ("debug_file", True)
    assert (named.metrics, named.classes) == (bare.metrics, bare.classes)
    assert not any(named.symbols.static_symbols)
    assert sum(row.size for row in named.groups) == shipped.stat().st_size


def test_a_binary_keeps_its_own_symbol_table():
    assert only(BIN / "libsample.so", debug_files=DEBUG) == only(BIN / "libsample.so")


def test_names_reach_into_a_wheel_and_stay_in_its_snapshot(tmp_path):
    wheel = make_wheel(tmp_path / "p-1-py3-none-any.whl", {"p/x.so": STRIPPED.read_bytes()})
    saved = tmp_path / "saved.json"
    assert run("report", wheel, "--debug-file", DEBUG, "--format", "json", "-o", saved).code == 0
    assert only(saved).names == "debug_file"
    assert sizes(only(saved)) == sizes(only(BIN / "libsample.so"))


@pytest.mark.slow
@pytest.mark.parametrize("symbols", [True, False])
def test_a_debug_file_of_another_link_is_refused_with_both_ids(symbols):
    other = BIN / "libsample-gnu.so"
    with pytest.raises(InputError, match="matches no binary") as refusal:
        measure(STRIPPED, debug_files=[DEBUG, other], symbols=symbols)
    for fact in (other.name, binutils.build_id(other), binutils.build_id(STRIPPED)):
        assert fact in refusal.value.message


@pytest.mark.slow
def test_a_binary_without_a_build_id_is_said_to_have_none(tmp_path):
    binutils.output("objcopy", "-R", ".note.gnu.build-id", STRIPPED, tmp_path / "x.so")
    with pytest.raises(InputError, match=r"x\.so has no build id"):
        measure(tmp_path / "x.so", debug_files=DEBUG)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0", "is cut short: its header"),
        (b"", "is empty"),
        (DEBUG.read_bytes()[:900], "is cut short"),
        (STRIPPED.read_bytes(), "neither a symbol table nor DWARF"),
    ],
    ids=["pdb", "empty", "cut", "stripped"],
)
def test_an_unusable_debug_file_is_refused(tmp_path, content, cause):
    (tmp_path / "names").write_bytes(content)
    result = run("report", STRIPPED, "--debug-file", tmp_path / "names")
    assert (result.code, result.out) == (2, "")
    assert cause in " ".join(result.err.split())


def test_a_folder_in_which_nothing_matches_is_refused(tmp_path):
    shutil.copy(BIN / "libsample-gnu.so", tmp_path)
    result = run("report", STRIPPED, "--debug-file", tmp_path)
    assert result.code == 2
    assert "nothing in" in result.err


@pytest.mark.parametrize("others", [[], ["libsample-gnu.so"]], ids=["alone", "with a probe"])
def test_a_folder_whose_matching_file_is_stripped_too_says_so(tmp_path, others):
    for name in (STRIPPED.name, *others):
        shutil.copy(BIN / name, tmp_path)
    with pytest.raises(InputError, match=r"libsample-stripped\.so,? is stripped too") as refusal:
        measure(STRIPPED, debug_files=tmp_path)
    assert "gnu" not in refusal.value.message
    assert "RelWithDebInfo" in refusal.value.hint


def test_a_saved_snapshot_cannot_take_names(tmp_path):
    run("report", STRIPPED, "--format", "json", "-o", tmp_path / "saved.json")
    with pytest.raises(InputError, match="saved snapshot"):
        measure(tmp_path / "saved.json", debug_files=DEBUG)


def test_a_debug_file_has_to_match_only_one_side_of_a_comparison():
    sides = Reading(1, debug_files=(DEBUG,)).measure_pair(
        BIN / "libsample-gnu.so", [STRIPPED], Options()
    )
    assert [side.artifacts[0].binaries[0].names for side in sides[:2]] == ["symbols", "debug_file"]


def test_a_debug_file_has_to_match_only_one_step():
    builds = (BIN / "libsample-gnu.so", STRIPPED)
    assert run("steps", *builds, "--debug-file", DEBUG).code == 0
    assert run("steps", *builds, "--debug-file", DSYM).code == 2


def test_the_hint_is_shown_only_while_names_are_missing():
    assert "--debug-file" in run("report", STRIPPED).out
    named = run("report", STRIPPED, "--debug-file", DEBUG)
    assert named.code == 0
    assert "--debug-file" not in named.out


@pytest.mark.slow
def test_onnx_has_the_same_leading_namespaces_when_stripped(tmp_path):
    with zipfile.ZipFile(real_wheels.download("onnx==1.18.0", "manylinux2014_x86_64")) as wheel:
        (member,) = (name for name in wheel.namelist() if name.endswith(".so"))
        full = wheel.extract(member, tmp_path)
    binutils.output("strip", full, "-o", tmp_path / "stripped.so")
    whole = measure_binary(full)
    named = measure_binary(tmp_path / "stripped.so", "--debug-file", full)

    def leading(binary):
        return [(row["name"], row["own"]) for row in binary["groups"] if row["named"]][:5]

    assert whole["named_size"] >= 0.85 * whole["metrics"]["file_size"]
    assert (named["stripped"], named["names"]) == (True, "debug_file")
    assert leading(named) == leading(whole)


@pytest.mark.slow
def test_a_file_stripped_of_local_symbols_has_only_exports_until_its_twin_is_given(tmp_path):
    twin, shipped = BIN / "libsample.so", tmp_path / "libsample.so"
    subprocess.run(["strip", "-x", twin, "-o", shipped], check=True)
    assert measure_binary(shipped)["names"] == "exports"
    named = measure_binary(shipped, "--debug-file", twin)
    assert named["names"] == "debug_file"
    assert sorted(named["symbols"]["name"]) == sorted(measure_binary(twin)["symbols"]["name"])
