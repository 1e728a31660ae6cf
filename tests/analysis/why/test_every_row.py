"""`why` takes every row that a report prints."""

import subprocess

import pytest
from support import in_process
from support.paths import FIXTURE_BIN, FIXTURES

from sizeguard import measure, why

STRIPPED = FIXTURE_BIN / "libsample-stripped.so"


def assert_answers(path, groupings):
    whole = measure(path, graph=True, compile_units=True)
    for by in groupings:
        (binary,) = measure(path, by=by).artifacts[0].binaries
        for row in [*(group.name for group in binary.groups), *(b.title for b in binary.blobs)]:
            answer = why(whole, row)
            assert answer.binaries or answer.upkeep, row


@pytest.mark.parametrize("path", [STRIPPED, FIXTURE_BIN / "sample.dll"], ids=lambda path: path.name)
def test_each_row_of_each_grouping_has_an_answer(path):
    assert_answers(path, ["namespace", "template", "bucket", "class", "section", "library"])


def test_gpu_code_is_there_for_its_architecture():
    path = FIXTURES / "gpu" / "libgpu.so"
    row = next(g for g in measure(path).artifacts[0].binaries[0].groups if g.name.startswith("GPU"))
    (found,) = why(measure(path, graph=True), row.name).upkeep
    assert (found.size, "architecture" in found.reason) == (row.size, True)


def test_padding_is_explained_and_is_no_glob():
    result = in_process.run("why", "[padding]", STRIPPED)
    assert result.code == 0
    assert result.out.startswith("[padding] takes ")
    assert "the linker aligns sections" in result.out


@pytest.mark.slow
def test_a_table_and_a_source_file_lead_to_their_function(tmp_path):
    table = ",".join(str(n / 7) for n in range(1, 8193))
    source = "double ease(unsigned i) { return T[i & 8191]; }\n"
    (tmp_path / "curve.c").write_text(f"static const double T[] = {{{table}}};\n{source}")
    for name, flag in (("bare.so", "-s"), ("debug.so", "-g")):
        command = ["gcc", "-O2", "-shared", "-fPIC", flag, "curve.c", "-o", name]
        subprocess.run(command, cwd=tmp_path, check=True)
    for row in ("table of doubles", "table of doubles used by ease"):
        first = in_process.run("why", row, tmp_path / "bare.so").out.splitlines()[0]
        assert first == f"{row} takes 64.0 KiB of bare.so (x86_64), and is pulled in by ease."
    for row in ("curve.c", "curve.c:2"):
        answer = in_process.run("why", row, tmp_path / "debug.so", "--format", "json").json
        assert "ease" in [match["name"] for match in answer["binaries"][0]["matches"]]
