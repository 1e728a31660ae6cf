"""Advice held against real linkers, real strip and the ladder."""

import json
import subprocess
import zipfile

import pytest
from support import ladder
from support.paths import ROOT
from support.real_wheels import download

from sizeguard import advise, measure

pytestmark = pytest.mark.slow
WHEELS = json.loads((ROOT / "tests" / "data" / "real-wheels.json").read_text())["wheels"]
WRAPPERS = {"ParseFromString", "ParseFromArray", "SerializeToString", "ByteSizeLong", "CopyFrom"}


def by_rule(*paths):
    return {finding.rule: finding for finding in advise(measure(paths)).findings}


def run(folder, command):
    subprocess.run(command.split(), cwd=folder, check=True)


def test_the_baseline_gets_the_plan_and_the_last_stage_does_not():
    first, last = by_rule(ladder.stage("baseline")), by_rule(ladder.stage("split"))
    size = {name: ladder.stage(name).stat().st_size for name in ("baseline", "stripped")}
    assert first["unstripped"].saving == pytest.approx(
        size["baseline"] - size["stripped"], rel=0.005
    )
    assert "-fvisibility=hidden" in first["unused-exports"].fix
    assert "the saving are unknown" in first["unused-exports"].evidence
    assert first["unused-exports"].saving == 0
    assert set(first["repeated-method"].names) >= WRAPPERS
    assert not last.keys() & {"unstripped", "repeated-method"}
    assert "repeated-method" not in by_rule(
        ladder.stage("split").parent / "unstripped" / "libwireproto.so"
    )


def test_pyarrows_libraries_import_few_of_libarrows_exports():
    findings = advise(
        measure(download("pyarrow==18.1.0", "manylinux_2_28_x86_64"), jobs=2)
    ).findings
    finding = next(item for item in findings if item.rule == "unused-exports")
    assert finding.binary == "pyarrow/libarrow.so.1801"
    assert "1,167 of its 20,331" in finding.evidence


@pytest.mark.parametrize(
    "wheel", [w for w in WHEELS if "win" not in w["platform"]], ids=lambda w: w["name"]
)
def test_the_predicted_saving_is_what_strip_removes(wheel, tmp_path):
    path = download(wheel["requirement"], wheel["platform"])
    binaries = measure(path, symbols=False).artifacts[0].binaries
    before, after = tmp_path / "before", tmp_path / "after"
    with zipfile.ZipFile(path) as archive:
        for member in {binary.path for binary in binaries}:
            slices = [binary.metrics for binary in binaries if binary.path == member]
            before.write_bytes(archive.read(member))
            is_elf = "linux" in wheel["platform"]
            run(
                tmp_path,
                f"{'strip --strip-unneeded' if is_elf else 'llvm-strip -x'} before -o after",
            )
            predicted = sum(metrics.file_size - metrics.stripped_size for metrics in slices)
            size = before.stat().st_size
            assert abs(size - after.stat().st_size - predicted) <= size * (
                0.005 if is_elf else 0.02
            )


def test_a_library_relinked_with_the_version_script_is_smaller_and_still_serves(
    sizeguard, tmp_path
):
    shared = (
        "struct Oops { virtual ~Oops() {} }; inline int& counter() { static int n; return n; }\n"
    )
    spare = "".join(f"int spare_function_{n}(int x) {{ return x * {n}; }}\n" for n in range(200))
    (tmp_path / "lib.cc").write_text(f"{shared}{spare}void used() {{ ++counter(); throw Oops(); }}")
    (tmp_path / "app.cc").write_text(
        f"{shared}void used(); int main() "
        f"{{ try {{ used(); }} catch (Oops&) {{}} return counter() != 1; }}"
    )
    link_library, link_app = (
        "g++ -O1 -s -shared -fPIC lib.cc -o libx.so",
        "g++ app.cc -L. -lx -Wl,-rpath,$ORIGIN -o app",
    )
    run(tmp_path, link_library)
    run(tmp_path, link_app)
    before = (tmp_path / "libx.so").stat().st_size
    assert sizeguard("advise", "libx.so", "app", "--write-exports", "out", cwd=tmp_path).code == 0
    assert "_ZTI4Oops" in (tmp_path / "out" / "libx.so.map").read_text()
    run(tmp_path, f"{link_library} -Wl,--version-script=out/libx.so.map")
    run(tmp_path, link_app)
    run(tmp_path, "./app")
    assert (tmp_path / "libx.so").stat().st_size < before
