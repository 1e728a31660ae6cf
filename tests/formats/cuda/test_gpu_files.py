"""Cubins, PTX and fat binaries that are files of their own, as NVIDIA's tools write them."""

import gzip
import json
import subprocess

import pytest
from fuzzing.containers import zipped
from support.command import run
from support.cuda import newer_tool
from support.paths import FIXTURE_BIN
from support.schemas import validate

import sizeguard

pytestmark = pytest.mark.slow

PTX = """// A comment
/* and
   another */
.version 8.8
.target sm_75
.address_size 64
.visible .entry twice(.param .u64 place) {
  .reg .b64 a; .reg .f32 x;
  ld.param.u64 a, [place]; ld.global.f32 x, [a]; mul.f32 x, x, 2.0; st.global.f32 [a], x; ret;
}
"""
CUBINS = ["80", "86", "90a", "100a", "100f", "120"]
FILES = {"k.ptx": "compute_75", "80.cubin": "sm_80", "k.fatbin": "sm_86"}
LIBRARY = (FIXTURE_BIN / "libsample-stripped.so").read_bytes()
WHEEL = "p-1-py3-none-linux_x86_64.whl"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")

    def call(name, *arguments):
        subprocess.run([newer_tool(name), *arguments], cwd=folder, check=True)

    (folder / "k.ptx").write_text(PTX)
    for arch in CUBINS:
        call("ptxas", "-arch", f"sm_{arch}", "k.ptx", "-o", f"{arch}.cubin")
    images = [f"--image3=kind=elf,sm={arch},file={arch}.cubin" for arch in CUBINS]
    call("fatbinary", "-64", "--create", "k.fatbin", *images)
    call("fatbinary", "-64", "--concat", "--create", "concat.fatbin", *images)
    return folder


@pytest.fixture
def status(tmp_path):
    def status(path, *rules, base=None):
        budgets = tmp_path / "rules.toml"
        budgets.write_text("\n".join(['[[budget]]\nname = "gpu"\nbinary = "*"', *rules]))
        snapshot, base = sizeguard.measure(path), base and sizeguard.measure(base)
        return sizeguard.check(snapshot, sizeguard.load_budgets(budgets), base=base).status

    return status


def packed(folder, place, name, content):
    folder.mkdir(exist_ok=True)
    if "gzip" in place:
        name, content = f"{name}.gz", gzip.compress(content)
    elif "zip" in place:
        name, content = "kernels.zip", zipped({name: content})
    files = {"_c.so": LIBRARY, name: content}
    for path, data in (files if "folder" in place else {WHEEL: zipped(files)}).items():
        (folder / path).write_bytes(data)
    return folder


def binary_of(path):
    return sizeguard.measure(path).artifacts[0].binaries[0]


@pytest.mark.parametrize("arch", CUBINS)
def test_a_cubin_has_the_architecture_that_it_was_built_for(built, arch):
    binary = binary_of(path := built / f"{arch}.cubin")
    assert [(code.arch, code.size) for code in binary.gpu] == [(f"sm_{arch}", path.stat().st_size)]
    assert binary.gpu_kernels.name == ["twice"]


def test_concatenated_cubins_are_those_that_are_stored_apart(built):
    apart, together = (binary_of(built / name) for name in ("k.fatbin", "concat.fatbin"))
    assert [code.arch for code in together.gpu] == [f"sm_{arch}" for arch in CUBINS]
    assert together.gpu_kernels == apart.gpu_kernels
    assert together.metrics.gpu_size == together.metrics.file_size - 16 < apart.metrics.gpu_size


@pytest.mark.parametrize(
    "place", ["wheel", "gzip in wheel", "zip in wheel", "folder", "gzip in folder"]
)
@pytest.mark.parametrize("name", FILES)
def test_gpu_rules_count_a_loose_file_and_others_are_undisturbed(
    built, name, place, status, tmp_path
):
    dist = packed(tmp_path / "dist", place, name, (built / name).read_bytes())
    assert status(dist, "max.gpu_size = 100") == "fail"
    assert status(dist, f'gpu_archs.deny = ["{FILES[name]}"]') == "fail"
    ordinary = ["stripped = true", 'dependencies.allow = ["lib*"]', "max.exports = 1000"]
    assert status(dist, 'max.gpu_size = "1 MiB"', 'gpu_archs.deny = ["sm_5*"]', *ordinary) == "pass"


@pytest.mark.parametrize("place", ["wheel", "folder"])
@pytest.mark.parametrize("name", FILES)
def test_the_commands_take_a_loose_file(built, name, place, tmp_path):
    dist = packed(tmp_path / "dist", place, name, (built / name).read_bytes())
    assert run("budget", "init", dist, cwd=tmp_path).code == 0
    report = run("report", dist, "--format", "json")
    validate(report.json, "report")
    (tmp_path / "saved.json").write_text(report.out)
    assert run("check", dist, "--base", "saved.json", cwd=tmp_path).code == 0
    assert FILES[name] in run("report", dist, "--binary", name).out


def test_a_new_architecture_in_a_new_file_is_new(built, status, tmp_path):
    old, new = (
        packed(tmp_path / arch, "wheel", f"{arch}.cubin", (built / f"{arch}.cubin").read_bytes())
        for arch in ("80", "86")
    )
    assert status(new, "gpu_archs.allow_new = false", base=old) == "fail"
    assert status(new, "gpu_archs.allow_new = false", base=new) == "pass"


@pytest.mark.parametrize(("name", "verdict"), [("k.fatbin", "error"), ("texture.ptx", "pass")])
def test_an_unknown_file_stops_only_gpu_rules(name, verdict, status, tmp_path):
    dist = packed(tmp_path / "dist", "wheel", name, b"Ptex\1\0\0\0")
    assert (status(dist, "max.gpu_size = 0"), status(dist, "stripped = true")) == (verdict, "pass")


@pytest.mark.parametrize("name", FILES)
def test_a_snapshot_that_did_not_count_a_loose_file_does_not_pass(built, name, status, tmp_path):
    dist = packed(tmp_path / "dist", "wheel", name, (built / name).read_bytes())
    document = json.loads(sizeguard.to_json(sizeguard.measure(dist, symbols=False)))
    (artifact,) = document["artifacts"]
    (binary,) = (item for item in artifact["binaries"] if item["path"] == name)
    if binary["format"] == "elf":
        binary["gpu"], binary["metrics"]["gpu_size"] = [], 0
    else:
        artifact["binaries"].remove(binary)
        next(item for item in artifact["members"] if item["path"] == name)["kind"] = "data"
    (old := tmp_path / "old.json").write_text(json.dumps(document))
    assert (status(old, "max.gpu_size = 100"), status(old, "stripped = true")) == ("error", "pass")
