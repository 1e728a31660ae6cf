"""Download savings, held against archives that were really packed again."""

import random
import subprocess
import zipfile
import zlib

import pytest
from msgspec.structs import replace
from support import cuda, in_process
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.schemas import validate
from support.wheels import make_wheel

from sizeguard import advise, measure, to_json
from sizeguard.analysis.advice.rules import upload_limit
from sizeguard.system.wording import short_size

NAME = "p-1.0-py3-none-linux_x86_64.whl"
FULL, STRIPPED = (
    (FIXTURE_BIN / f"libsample-{end}.so").read_bytes() for end in ("dwarf", "stripped")
)
TEXT = "".join(f"def f{n}(x):\n    return x + {n * n}\n" for n in range(2000)).encode()
NOISE = random.Random(0).randbytes(20_000)


def packed(folder, members, compression=zipfile.ZIP_DEFLATED):
    return make_wheel(folder / NAME, members, compression)


def gain(old, new):
    return old.stat().st_size - new.stat().st_size


def findings(path, **options):
    return {f.rule: f for f in advise(measure(path, deflate=True, **options)).findings}


def test_stripping_saves_what_packing_the_stripped_library_does(tmp_path):
    old, new = packed(tmp_path / "a", {"x.so": FULL}), packed(tmp_path / "b", {"x.so": STRIPPED})
    finding = findings(old)["unstripped"]
    assert finding.download_basis == "compressed"
    assert finding.download_saving == pytest.approx(gain(old, new), rel=0.1)


def test_a_removed_file_saves_its_compressed_bytes_and_its_headers(tmp_path):
    old = packed(tmp_path / "a", {"x.so": STRIPPED, "x.so.1": STRIPPED})
    result = advise(measure(old))
    (finding,) = result.findings
    kept = finding.names[0]
    real = gain(old, packed(tmp_path / "b", {kept: STRIPPED}))
    assert (finding.download_saving, result.download_total) == (real, real)
    assert finding.download_basis == "members"


def test_a_lone_binary_has_no_download_figure():
    result = advise(measure(FIXTURE_BIN / "libsample-dwarf.so", deflate=True))
    assert {f.download_saving for f in result.findings} == {None} == {result.download_total}


def test_every_output_has_both_figures_and_a_saved_snapshot_is_marked(tmp_path):
    wheel = packed(tmp_path, {"x.so": FULL})
    text = in_process.run("advise", wheel).out
    assert "of download and" in text
    assert "installed" in text
    assert "roughly" not in text.lower()
    assert "download_saving" in in_process.run("advise", wheel, "--format", "csv").out
    validate(in_process.run("advise", wheel, "--format", "json").json, "advise")
    (saved := tmp_path / "saved.json").write_bytes(to_json(measure(wheel)))
    assert "unstripped: saves roughly" in in_process.run("advise", saved).out
    assert findings(saved)["unstripped"].download_basis == "ratio"


def test_a_wheel_is_ranked_by_download(tmp_path):
    padded = STRIPPED + bytes(1 << 20)
    snapshot = measure(packed(tmp_path, {"a.so": padded, "b.so": FULL}), deflate=True)
    # The two share a build id.
    rules = {f.rule: f for f in advise(snapshot, ignore=["duplicate-file"]).findings}
    assert rules["padding"].saving > rules["unstripped"].saving
    assert list(rules).index("unstripped") < list(rules).index("padding")


def test_uncompressed_predicts_packing_with_deflate(tmp_path):
    members = {"x.so": STRIPPED, "a.py": TEXT, "noise.bin": NOISE}
    old, new = packed(tmp_path / "a", members, zipfile.ZIP_STORED), packed(tmp_path / "b", members)
    finding = findings(old)["uncompressed"]
    assert finding.download_saving == pytest.approx(gain(old, new), abs=16)
    assert (finding.saving, sorted(finding.names)) == (0, ["a.py", "x.so"])
    assert "uncompressed" not in findings(new)
    assert [f.download_basis for f in advise(measure(old)).findings] == ["ratio"]
    assert not findings(packed(tmp_path / "c", {"noise.bin": NOISE}, zipfile.ZIP_STORED))


@pytest.mark.parametrize("others", [{}, {"a.py": TEXT}])
def test_stripping_and_deflating_one_file_count_once(tmp_path, others):
    old = packed(tmp_path / "a", {"x.so": FULL} | others, zipfile.ZIP_STORED)
    new = packed(tmp_path / "b", {"x.so": STRIPPED} | others)
    result = advise(measure(old, deflate=True))
    assert result.download_total == pytest.approx(gain(old, new), rel=0.1)


def test_diff_and_check_name_compression_as_the_cause(tmp_path):
    members = {"x.so": STRIPPED, "a.py": TEXT}
    old, new = packed(tmp_path / "a", members), packed(tmp_path / "b", members, zipfile.ZIP_STORED)
    (budgets := tmp_path / "b.toml").write_text('[[budget]]\nname="w"\nmax_growth.file_size="5%"\n')
    cause = f"+{gain(new, old):,} compression (2 files are now stored instead of deflated)"
    assert cause in in_process.run("diff", old, new).out
    checked = in_process.run("check", new, "--base", old, "--budgets", budgets).out
    amount = short_size(gain(new, old))
    assert f"compression +{amount} download (2 files are now stored instead of deflated)" in checked
    assert "a.py" not in checked
    assert "now deflated instead of stored" in in_process.run("diff", new, old).out
    grown = packed(tmp_path / "c", members | {"a.py": TEXT + NOISE})
    assert "compression" not in in_process.run("diff", old, grown).out


def test_over_the_limit_it_says_which_findings_get_under_it(tmp_path, monkeypatch):
    other = (FIXTURE_BIN / "libsample.so").read_bytes()
    wheel = packed(tmp_path, {"x.so": FULL, "y.so": other, "y.so.1": other})
    snapshot = measure(wheel, deflate=True)
    result = advise(snapshot)
    first = max(result.findings, key=lambda finding: finding.download_saving)

    def plan(excess):
        monkeypatch.setattr(upload_limit, "PYPI_FILE_LIMIT", wheel.stat().st_size - excess)
        warning = advise(snapshot).findings[0]
        assert all(f"`{rule}`" in warning.fix for rule in warning.under_limit_with)
        return sorted(warning.under_limit_with)

    assert plan(10) == [first.rule]
    assert plan(result.download_total) == ["duplicate-file", "unstripped"]
    assert plan(result.download_total + 1) == []


@pytest.mark.slow
def test_dropping_a_covered_gpu_architecture_gains_what_was_predicted(tmp_path):
    steps = "".join(f"x = x * {n}.5f + p[i + {n * 7}];" for n in range(200))
    kernel = f"__global__ void k(float *p) {{ int i = threadIdx.x; float x = 1; {steps} *p = x; }}"
    (tmp_path / "k.cu").write_text(kernel)

    def built(name, *numbers):
        options = [f"-gencode=arch=compute_80,code=sm_{number}" for number in numbers]
        cuda.nvcc("-c", "-Xcompiler=-fPIC", *options, "k.cu", cwd=tmp_path)
        link = ["gcc", "-shared", "-s", "-Wl,-z,max-page-size=16", "k.o", "-o", "k.so"]
        subprocess.run(link, cwd=tmp_path, check=True)
        return packed(tmp_path / name, {"k.so": (tmp_path / "k.so").read_bytes()})

    old, new = built("a", 80, 86, 87), built("b", 80, 87)
    finding = findings(old)["gpu-architectures"]
    assert finding.subject == "sm_86"
    assert "`code=sm_86`" in finding.fix
    before, after = (measure(wheel).artifacts[0].metrics.installed_size for wheel in (old, new))
    assert finding.saving == pytest.approx(before - after, rel=0.1)
    assert finding.download_saving == pytest.approx(gain(old, new), rel=0.1, abs=256)
    assert "gpu-architectures" not in findings(new)


@pytest.mark.slow
def test_stripping_cupy_gets_it_under_the_upload_limit():
    wheel = download("cupy-cuda12x==13.4.1", "manylinux2014_x86_64")
    snapshot = measure(wheel, deflate=True, symbols=False)
    result = advise(snapshot)
    stripping = [finding for finding in result.findings if finding.rule == "unstripped"]
    assert sum(f.download_saving for f in stripping) == pytest.approx(20.7 * 2**20, rel=0.05)
    assert sum(f.saving for f in stripping) == pytest.approx(77.1 * 2**20, rel=0.05)
    assert "gpu-architectures" in {finding.rule for finding in result.findings}
    assert result.findings[0].under_limit_with
    assert "`unstripped`" in result.findings[0].fix

    (artifact,) = snapshot.artifacts
    binaries = [replace(binary, deflated=None) for binary in artifact.binaries]
    rough = advise(replace(snapshot, artifacts=[replace(artifact, binaries=binaries)])).findings
    saving = sum(f.download_saving for f in rough if f.rule == "unstripped")
    assert saving == pytest.approx(20.7 * 2**20, rel=0.25)


@pytest.mark.parametrize(
    ("zeros", "noise", "is_refused"),
    [(65 << 20, 0, True), (63 << 20, 0, False), (65 << 20, 2 << 20, False)],
)
def test_pypi_refuses_a_wheel_that_unpacks_to_fifty_times_its_size(
    tmp_path, zeros, noise, is_refused
):
    members = {"z/table.bin": bytes(zeros), "z/noise": random.Random(0).randbytes(noise)}
    found = advise(measure(packed(tmp_path, members))).findings
    assert [(f.rule, f.names) for f in found] == [("upload-limit", ["z/table.bin"])] * is_refused
    if is_refused:
        fixed = packed(
            tmp_path / "fixed", {"z/table.bin.z": zlib.compress(members["z/table.bin"], 1)}
        )
        assert not advise(measure(fixed)).findings
