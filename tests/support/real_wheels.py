"""Public wheels, downloaded once with pip."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support.paths import ROOT
from support.tiers import refuse_if_quick

CACHE = ROOT / ".cache" / "wheels"
PINNED = json.loads((ROOT / "tests" / "data" / "real-wheels.json").read_text())["wheels"]
SHA256 = {(wheel["requirement"], wheel["platform"]): wheel["sha256"] for wheel in PINNED}


def download(requirement: str, platform: str, python: str = "3.12") -> Path:
    """The CPython wheel of `requirement` for `platform`, checked against its pin if any."""
    refuse_if_quick("a download")  # also if it is cached here
    directory = CACHE / f"{requirement.replace('==', '-')}-{platform}-{python}"
    if not any(directory.glob("*.whl")):
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            options = ["--no-deps", "--only-binary", ":all:", "--python-version", python]
            options += ["--platform", platform, "--dest", scratch, "--quiet"]
            if platform == "manylinux_2_28_x86_64":  # pip does not go on to older ones from there
                options += ["--platform", "manylinux2014_x86_64"]
            subprocess.run(
                [sys.executable, "-m", "pip", "download", *options, requirement], check=True
            )
            (fetched,) = Path(scratch).glob("*.whl")
            # Atomic, so that another test worker never sees half a file.
            fetched.replace(directory / fetched.name)
    (wheel,) = directory.glob("*.whl")
    if python == "3.12" and (expected := SHA256.get((requirement, platform))):
        with wheel.open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        assert actual == expected, f"{wheel} is not the pinned file; delete it to download it again"
    return wheel
