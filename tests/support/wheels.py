"""Small wheels made on the spot."""

import os
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path


def make_wheel(path: Path, members: Mapping[str, bytes], compression=zipfile.ZIP_DEFLATED) -> Path:
    """Write a zip that holds exactly these members; no metadata is added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in members.items():
            wheel.writestr(zipfile.ZipInfo(name), data, compression)
    return path


def linux_wheel(folder: Path, members: Mapping[str, bytes]) -> Path:
    """With the metadata that auditwheel needs."""
    record = "p-1.dist-info/RECORD"
    members = {
        **members,
        "p-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nTag: py3-none-linux_x86_64\n",
        "p-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: p\nVersion: 1\n",
    }
    members[record] = "".join(f"{name},,\n" for name in (*members, record)).encode()
    return make_wheel(folder / "p-1-py3-none-linux_x86_64.whl", members)


def repaired(wheel: Path, folder: Path, libraries: Path | str = "") -> Path:
    """What auditwheel writes to `folder`. It also searches `libraries`."""
    command = [sys.executable, "-m", "auditwheel", "repair", wheel, "-w", folder]
    # Debian's patchelf is too old for auditwheel, and a newer one lies beside Python.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = os.environ | {"LD_LIBRARY_PATH": str(libraries), "PATH": path}
    subprocess.run(command, env=env, check=True)
    (result,) = folder.glob("*.whl")
    return result


def unpacked(wheel: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent / "site")
    return wheel.parent / "site"
