"""NVIDIA's compiler and cuobjdump, installed once from its own wheels."""

import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from support.paths import ROOT

_PACKAGES = (
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cuobjdump==13.4.92",
)
_HOME = ROOT / ".cache" / "cuda-13.0"


def newer_tool(name: str) -> Path:
    """From a release that has `--concat`."""
    return tool(name, ROOT / ".cache" / "cuda-13.5", ["nvidia-cuda-nvcc==13.5.79.post1"])


def tool(name: str, home=_HOME, packages=_PACKAGES) -> Path:
    if not home.exists():
        home.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            options = ["--quiet", "--no-deps", "--target", f"{scratch}/site"]
            subprocess.run(
                [sys.executable, "-m", "pip", "install", *options, *packages], check=True
            )
            with suppress(OSError):  # another test worker was first
                Path(scratch, "site").rename(home)
    return home / "nvidia" / "cu13" / "bin" / name


def nvcc(*arguments, cwd) -> None:
    subprocess.run([tool("nvcc"), *map(str, arguments)], cwd=cwd, check=True)


def cuobjdump(*arguments, cwd=None) -> str:
    return subprocess.check_output([tool("cuobjdump"), *map(str, arguments)], cwd=cwd, text=True)


def listed_archs(path: Path) -> list[str]:
    """Of each entry, as cuobjdump prints its header."""
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", cuobjdump("-all", path))
    return [f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found]
