"""The sizes of the stages, and the release gate on them."""

import json
import subprocess
import sys
from itertools import pairwise

import pytest
from support import binutils, ladder
from support.paths import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def check(sizeguard):
    return lambda *args: sizeguard("check", *args, "--format", "json", cwd=ROOT)


def test_every_stage_is_smaller_than_the_one_before():
    sizes = [ladder.stage(name).stat().st_size for name in ladder.STAGES]
    assert all(after < before for before, after in pairwise(sizes)), sizes


def test_the_size_flags_together_beat_each_one_alone():
    alone = [ladder.stage(flag).stat().st_size for flag in ladder.SINGLE_FLAGS]
    assert ladder.stage("size-flags").stat().st_size <= min(alone)


def test_only_the_split_core_does_without_openssl():
    def needs_openssl(stage):
        return any("libcrypto" in name for name in binutils.dependencies(ladder.stage(stage)))

    assert [stage for stage in ladder.STAGES if not needs_openssl(stage)] == ["split"]


def test_the_core_budget_fails_on_baseline(check):
    result = check(ladder.stage("baseline"), "--only", "wireproto-core")
    assert result.code == 1, result.err
    broken = {finding["rule"] for finding in result.json["findings"] if finding["status"] == "fail"}
    assert {"max.file_size", "max.text_size", "max.exports", "dependencies.allow"} <= broken
    assert {f"max.buckets.{name}.exports" for name in ("parse", "serialize", "size")} <= broken


def with_maps():
    """The limits on a bucket's bytes need all names."""
    return "--debug-file", ladder.stage("split").with_name("maps")


def test_the_core_budget_passes_on_split(check):
    result = check(ladder.stage("split"), "--only", "wireproto-core", *with_maps())
    assert result.code == 0, result.out


def test_the_wheel_passes_the_gate(check):
    result = check(ladder.wheel(), *with_maps())
    assert result.code == 0, result.out
    passed = {found["budget"] for found in result.json["findings"] if found["status"] == "pass"}
    assert passed == {"wireproto-wheel", "wireproto-core"}


def test_the_symbols_budget_sees_a_hidden_protobuf(check, tmp_path):
    options = ["--label", "twin=unstripped", "--only", "wireproto-symbols"]
    clean = check(ladder.stage("split").with_name("unstripped"), *options)
    assert {finding["status"] for finding in clean.json["findings"]} == {"pass"}

    source, library = tmp_path / "hidden.cpp", tmp_path / "libwireproto.so"
    source.write_text("namespace google::protobuf { void Init() {} }")
    subprocess.run(["g++", "-shared", "-fvisibility=hidden", source, "-o", library], check=True)
    assert check(library, *options).code == 1


def test_the_driver_prints_the_real_size_of_each_stage_in_order():
    driver = [sys.executable, "-m", "fixtures.wireproto.ladder", "steps"]
    rows = [
        row.split()[:2] for row in subprocess.check_output(driver, cwd=ROOT, text=True).split("\n")
    ]
    expected = [[name, f"{ladder.stage(name).stat().st_size:,}"] for name in ladder.STAGES]
    assert [row for row in rows if row in expected] == expected


@pytest.mark.parametrize(
    ("stage", "option"),
    [("baseline", "-O3"), ("hidden", "-fvisibility=hidden"), ("flag-os", "-Os")],
)
def test_a_snapshot_says_how_it_was_built_and_how_it_ran(stage, option):
    (artifact,) = json.loads(ladder.snapshot(stage).read_text())["artifacts"]
    labels = artifact["labels"]
    assert (labels["stage"], labels["build_type"]) == (stage, "Release")
    assert labels["compiler"]
    assert labels["linker"]
    assert option in labels["options"].split()
    figures = ["parse_ms", "parse_p95_ms", "serialize_ms", "serialize_p95_ms", "peak_memory"]
    names = {f"{model}_{figure}" for model in ("graph", "weights") for figure in figures}
    assert set(artifact["measurements"]) == names
