"""Installed folders made on the spot, laid out as pip leaves them."""

import zipfile
from collections.abc import Mapping
from pathlib import Path


def put(folder: Path | str, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def install(
    site, name, files, version="1.0", requires=(), requested=False, tag="py3-none-any", by="pip"
) -> Path:
    """Returns its `.dist-info`."""
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    files = {
        **files,
        f"{info}/METADATA": "\n".join([*lines, "", "Requires-Dist: quoted-in-the-readme"]).encode(),
        f"{info}/WHEEL": f"Tag: {tag}\n".encode(),
        f"{info}/INSTALLER": f"{by}\n".encode(),
        **({f"{info}/REQUESTED": b""} if requested else {}),
    }
    rows = [f'"{path}",sha256=x,{len(content)}' for path, content in files.items()]
    Path(site).mkdir(parents=True, exist_ok=True)
    put(site, {**files, f"{info}/RECORD": "\r\n".join([*rows, f"{info}/RECORD,,"]).encode()})
    return Path(site, info)


def zipped(folder: Path | str, path: Path | str, prefix: str = "") -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return Path(path)
