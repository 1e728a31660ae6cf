"""Published wheels get as small as docs/shrink.md says, and then install and work."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from installer.sources import WheelFile
from support.paths import ROOT
from support.real_wheels import download
from support.shrunk import assert_valid_wheel

from sizeguard import shrink

pytestmark = pytest.mark.slow

LINUX, PYTHON = "manylinux2014_x86_64", "{}.{}".format(*sys.version_info)
PAGE = (ROOT / "docs" / "shrink.md").read_text("utf-8")
PROMISED = re.findall(r"(?m)^\| ([\w-]+) ([\d.]+)[^|]*\| ([\d,]+) \| ([\d.]+)% \|", PAGE)
WORK = """
import asyncio, io, kiwisolver, uvloop, yaml
from PIL import Image, ImageDraw, ImageFont
assert all("site" in module.__file__.split("/") for module in (kiwisolver, uvloop, yaml, Image))
image = Image.new("RGB", (64, 32), "navy")
ImageDraw.Draw(image).text((2, 2), "Hi", font=ImageFont.load_default(20))
for format in ("PNG", "JPEG", "WEBP", "TIFF", "JPEG2000"):
    image.save(file := io.BytesIO(), format, compression="tiff_lzw")
    assert Image.open(file).convert("RGB").getpixel((60, 30))[2] > 100, format
solver, x = kiwisolver.Solver(), kiwisolver.Variable()
solver.addConstraint(2 * x == 84)
solver.updateVariables()
print(x.value(), yaml.load("a: [1]", yaml.CSafeLoader), uvloop.run(asyncio.sleep(0, "slept")))
"""


@pytest.mark.parametrize(("name", "version", "size", "gain"), PROMISED)
def test_a_wheel_loses_what_the_docs_say(name, version, size, gain, tmp_path):
    wheel = download(f"{name}=={version}", LINUX)
    (result,) = shrink(wheel, tmp_path).artifacts
    assert (f"{result.old_size:,}", result.left_alone) == (size, [])
    assert 100 - 100 * result.new_size / result.old_size == pytest.approx(float(gain), abs=0.3)
    assert_valid_wheel(tmp_path / wheel.name)
    with WheelFile.open(tmp_path / wheel.name) as source:
        source.validate_record()


def test_pip_and_uv_install_them_and_they_do_real_work(tmp_path):
    requirements = "pillow==11.0.0", "kiwisolver==1.4.8", "PyYAML==6.0.2", "uvloop==0.21.0"
    shrink([download(item, LINUX, PYTHON) for item in requirements], tmp_path / "small")
    uv = [
        Path(sys.executable).with_name("uv"),
        "pip",
        "install",
        "--no-cache",
        "-p",
        sys.executable,
    ]
    for name, install in (
        ("pip", [sys.executable, "-m", "pip", "install", "--no-compile"]),
        ("uv", uv),
    ):
        site = tmp_path / name / "site"
        options = ["--quiet", "--no-index", "--no-deps", "--target", site]
        subprocess.run([*install, *options, *(tmp_path / "small").iterdir()], check=True)
        said = subprocess.check_output([sys.executable, "-S", "-c", WORK], cwd=site, text=True)
        assert said == "42.0 {'a': [1]} slept\n"
