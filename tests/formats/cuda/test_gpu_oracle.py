"""GPU code as nvcc builds it and cuobjdump reads it."""

import re
import zipfile
from collections import Counter

import pytest
from support import cuda
from support.command import run
from support.paths import FIXTURES
from support.real_wheels import download

import sizeguard

pytestmark = pytest.mark.slow


def binary_of(path):
    return sizeguard.measure(path).artifacts[0].binaries[0]


@pytest.mark.parametrize("name", ["libgpu-old.so", "libgpu.so"])
def test_architectures_and_kernels_are_those_of_cuobjdump(name):
    path = FIXTURES / "gpu" / name
    binary = binary_of(path)
    assert sorted(code.arch for code in binary.gpu) == sorted(cuda.listed_archs(path))
    for dump in cuda.cuobjdump("-elf", path).split("Fatbin elf code:")[1:]:
        arch, kernels = re.search(r"arch = (\w+)", dump)[1], binary.gpu_kernels
        sections = re.findall(r"(?m)^ *\w+ +\w+ +(\w+) .* PROGBITS .* \.text\.(\w+)$", dump)
        ours = zip(kernels.name, kernels.sizes[arch], strict=True)
        assert {k: n for k, n in ours if n} == {k: int(n, 16) for n, k in sections} != {}


def test_a_dll_gives_what_the_same_fat_binaries_give_in_elf():
    """cuobjdump for Linux does not read PE."""
    dll, elf = (binary_of(FIXTURES / "gpu" / name) for name in ("gpu.dll", "libgpu.so"))
    assert (dll.gpu, dll.gpu_kernels) == (elf.gpu, elf.gpu_kernels)


@pytest.mark.parametrize("flags", ["-shared -cudart none -Xcompiler -fPIC", "-dc"])
def test_what_nvcc_links_itself_adds_up_to_the_files_that_cuobjdump_extracts(tmp_path, flags):
    targets = ["--compress-mode=none", "-arch=compute_80", "-code=sm_80,sm_86"]
    source = FIXTURES / "gpu" / "kernels.cu"
    cuda.nvcc(*flags.split(), *targets, "-cudadevrt=none", source, "-o", "built", cwd=tmp_path)
    cuda.cuobjdump("-all", "-xelf", "all", "built", cwd=tmp_path)
    payloads, counts = Counter(), Counter()
    for cubin in tmp_path.glob("*.cubin"):
        payloads[cubin.suffixes[-2][1:]] += cubin.stat().st_size
        counts[cubin.suffixes[-2][1:]] += 1
    binary = binary_of(tmp_path / "built")
    assert [code.arch for code in binary.gpu] == sorted(payloads) == ["sm_80", "sm_86"]
    for code in binary.gpu:  # the rest is each entry's header, which may hold the source's name
        assert 64 <= (code.size - payloads[code.arch]) / counts[code.arch] < 128 + len(str(source))
    assert sum(row.size for row in binary.groups) == binary.metrics.file_size


def test_cupy_gained_two_architectures(tmp_path):
    paths = []
    for version in ("13.3.0", "13.4.1"):
        with zipfile.ZipFile(download(f"cupy-cuda12x=={version}", "manylinux2014_x86_64")) as wheel:
            member = "cupy/cuda/thrust.cpython-312-x86_64-linux-gnu.so"
            paths.append(wheel.extract(member, tmp_path / version))
    first_screen = "\n".join(run("diff", *paths).out.splitlines()[:24])
    assert "New GPU architectures: sm_100, sm_120, compute_100" in first_screen
    assert re.search(r"GPU sm_100 .* \+4,439,936", first_screen)
    assert re.search(r"GPU sm_120 .* \+4,193,888", first_screen)
    archs = [code.arch for code in binary_of(paths[1]).gpu]
    assert sorted(archs) == sorted(cuda.listed_archs(paths[1]))
