"""One program, built against wireproto and against real libprotobuf."""

import subprocess

import onnx
import pytest
from support import binutils

from fixtures.wireproto.ladder.footprint import build_consumers, footprint_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def consumers():
    return build_consumers()


def test_each_build_links_only_to_its_own_library(consumers):
    for library, program in consumers.items():
        needed = [name.partition(".")[0] for name in binutils.dependencies(program)]
        assert [name for name in needed if "proto" in name] == [f"lib{library.removeprefix('lib')}"]


def test_all_builds_write_the_same_bytes(consumers, onnx_models, convolution_model, tmp_path):
    for model in [convolution_model, *onnx_models[::16]]:
        results = set()
        for library, program in consumers.items():
            printed = subprocess.check_output([program, model, tmp_path / library])
            results.add((printed, (tmp_path / library).read_bytes()))
        assert len(results) == 1, model
        ((_, written),) = results
        assert onnx.load_from_string(written).producer_name == "consumer"


def test_all_builds_refuse_a_cut_model(consumers, convolution_model, tmp_path):
    cut = tmp_path / "cut.onnx"
    cut.write_bytes(convolution_model.read_bytes()[:100])
    for program in consumers.values():
        done = subprocess.run([program, cut, tmp_path / "out"], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1, f"error: cannot read {cut}\n")


def test_the_footprint_counts_the_program_and_its_proto_library(consumers):
    program = consumers["wireproto"]
    own, core = program.stat().st_size, (program.parents[1] / "libwireproto.so").stat().st_size
    assert f"| wireproto | {own:,} | {core:,} | {own + core:,} |" in footprint_table()
