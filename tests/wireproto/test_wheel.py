"""The wheel of the last stage, as pip and a Python user see it."""

import re
import subprocess
import sys
import venv
import zipfile

import onnx
import pytest
from support import binutils, ladder
from support.paths import ROOT

from fixtures.wireproto.ladder.packing import pack_wheel

pytestmark = pytest.mark.slow

USE = """
import sys, wireproto
model = wireproto.load(sys.argv[1])
wireproto.save(model, sys.argv[2])
print(model.node_count)
"""


@pytest.fixture(scope="module")
def load_and_save(tmp_path_factory):
    environment = tmp_path_factory.mktemp("environment")
    venv.create(environment)
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--no-index", ladder.wheel()], check=True)
    return lambda *paths: subprocess.run(
        [python, "-I", "-c", USE, *paths], capture_output=True, text=True
    )


def test_python_loads_and_saves_a_model(load_and_save, convolution_model, tmp_path):
    done = load_and_save(convolution_model, tmp_path / "café.onnx")
    expected = onnx.load(convolution_model)
    assert done.stdout == f"{len(expected.graph.node)}\n", done.stderr
    assert (tmp_path / "café.onnx").read_bytes() == expected.SerializeToString()


def test_a_failure_is_a_python_exception(load_and_save, convolution_model, tmp_path):
    cut, out, missing = tmp_path / "cut.onnx", tmp_path / "out.onnx", tmp_path / "no" / "such.onnx"
    cut.write_bytes(convolution_model.read_bytes()[:100])
    for paths in [(cut, out), (missing, out), (convolution_model, missing)]:
        done = load_and_save(*paths)
        assert done.returncode == 1
        assert done.stderr.splitlines()[-1].startswith("wireproto.Error: ")


def test_the_wheel_holds_the_split_stage_and_needs_no_build_folder(tmp_path):
    # Unpacking checks every file against RECORD.
    subprocess.run(
        [sys.executable, "-m", "wheel", "unpack", ladder.wheel()], cwd=tmp_path, check=True
    )
    packed = {path.name: path for path in tmp_path.glob("*/wireproto/*.so")}
    parts = ["", "_tools", "_hash", "_crypto", "_text", "_python"]
    assert set(packed) == {f"libwireproto{part}.so" for part in parts}
    for name, library in packed.items():
        assert library.read_bytes() == ladder.stage("split").with_name(name).read_bytes()
        assert bytes(ROOT) not in library.read_bytes()
        search_paths = re.findall(r"path: \[(.*)\]", binutils.output("readelf", "-d", library))
        assert set(search_paths) <= {"$ORIGIN"}
        assert "not found" not in binutils.output("ldd", library)


def test_packing_again_gives_the_same_bytes():
    first = ladder.wheel().read_bytes()
    assert pack_wheel().read_bytes() == first
    with zipfile.ZipFile(ladder.wheel()) as wheel:
        assert {entry.date_time[0] for entry in wheel.infolist()} == {1980}
