import subprocess
import zipfile

import pytest
from support import ladder
from support.real_wheels import download

pytestmark = pytest.mark.slow


def binaries(sizeguard, *arguments):
    return sizeguard("diff", *arguments, "--format", "json").json["artifacts"][0]["binaries"]


def test_absl_is_why_onnx_grew(sizeguard):
    wheels = [
        download(f"onnx=={version}", "manylinux2014_x86_64") for version in ("1.17.0", "1.18.0")
    ]
    (binary,) = binaries(sizeguard, *wheels)
    first = binary["groups"][0]
    assert (first["name"], first["old"], first["own_delta"]) == ("absl", 0, 436_897)
    assert sum(row["delta"] for row in binary["groups"]) == 863_744
    screen = sizeguard("diff", *wheels).out.splitlines()[:24]
    assert any(line.split()[:1] == ["absl"] and "+436,897" in line for line in screen)


def test_duckdb_is_more_to_download_and_less_installed(sizeguard):
    wheels = [download(f"duckdb=={v}", "manylinux2014_x86_64") for v in ("1.1.3", "1.2.2")]
    lines = sizeguard("diff", *wheels).out.splitlines()
    assert lines[0].startswith("The download grew by 58.6 KiB (+0.3%), mostly duckdb.cpython")
    assert "installed, that binary shrank by 471 KiB (-0.8%), led by the removed TPCDS" in lines[0]
    assert ["+37,377", "+0.2%", "-482,552", "-0.8%"] in [line.split()[1:] for line in lines]
    assert len(lines) <= 50


@pytest.mark.parametrize("stripped", ["1.17.0", "1.18.0"])
def test_stripping_one_onnx_build_adds_no_false_cause(sizeguard, tmp_path, stripped):
    for version in ("1.17.0", "1.18.0"):
        with zipfile.ZipFile(download(f"onnx=={version}", "manylinux2014_x86_64")) as wheel:
            (name,) = (name for name in wheel.namelist() if name.endswith(".so"))
            (tmp_path / version).write_bytes(wheel.read(name))
    subprocess.run(["strip", tmp_path / stripped], check=True)
    (binary,) = binaries(sizeguard, tmp_path / "1.17.0", tmp_path / "1.18.0")
    first, *others = (row for row in binary["groups"] if row["named"])
    assert first["name"] == "absl"
    assert all(row["inferred"] for row in others if abs(row["delta"]) > 10_000)
    assert {found["name"] for found in binary["components"] if not found["inferred"]} <= {"absl"}


def test_every_pyarrow_library_pairs_with_its_successor(sizeguard):
    wheels = [
        download(f"pyarrow=={version}", "manylinux_2_28_x86_64") for version in ("17.0.0", "18.1.0")
    ]
    found = binaries(sizeguard, *wheels)
    assert len(found) == 30
    assert not [binary for binary in found if binary["status"] in ("added", "removed")]
    renamed = {binary["old_path"]: binary["path"] for binary in found if binary["old_path"]}
    assert renamed["pyarrow/libarrow.so.1700"] == "pyarrow/libarrow.so.1801"
    assert all(new == old.replace(".1700", ".1801") for old, new in renamed.items())
    assert not [binary for binary in found if "libarrow" in str(binary["dependencies"])]


def test_stripping_the_ladder_is_the_static_symbol_table_alone(sizeguard):
    (binary,) = binaries(sizeguard, ladder.stage("baseline"), ladder.stage("stripped"))
    first, *rest = binary["groups"]
    assert first["name"] == "[static_symbols]"
    assert first["delta"] == pytest.approx(binary["metrics"]["file_size"]["delta"], rel=0.005)
    assert {row["name"] for row in rest} <= {"[headers]", "[padding]"}


def test_sharing_the_wrappers_is_explained_by_the_wrappers(sizeguard):
    (binary,) = binaries(sizeguard, ladder.stage("hidden"), ladder.stage("shared-wrappers"))
    cause = binary["groups"][0]
    wrappers = ("ParseFrom", "SerializeTo", "ByteSizeLong", "CopyFrom")
    leading = [row["name"].removeprefix("wireproto::*::") for row in cause["details"][:5]]
    assert all(name.startswith(wrappers) for name in leading)
    explained = sum(row["delta"] for row in cause["details"] if "::*::" in row["name"])
    assert explained < 0.6 * binary["metrics"]["file_size"]["delta"] < 0
