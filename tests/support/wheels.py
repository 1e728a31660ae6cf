"""Small wheels made on the spot."""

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
