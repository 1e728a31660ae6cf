"""Download each wheel once. Files are renamed into place, so jobs can share the cache."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
import platformdirs
from packaging.utils import canonicalize_version, parse_sdist_filename, parse_wheel_filename

from sizeguard.errors import InputError
from sizeguard.inputs.index import pip
from sizeguard.snapshot.model import PublishedFile
from sizeguard.system.files import shown, write_atomically

Downloading = Callable[[str], AbstractContextManager[pip.Progress]]  # shows one, by its name
_ELSEWHERE = "name another folder in SIZEGUARD_CACHE_DIR"


def folder() -> Path:
    chosen = os.environ.get("SIZEGUARD_CACHE_DIR")
    # A folder of its own, so that clearing it spares whatever else the user keeps there.
    return Path(chosen or platformdirs.user_cache_dir("sizeguard", False)) / "published-wheels"


def clear() -> None:
    try:
        shutil.rmtree(folder())
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{shown(folder())} cannot be cleared: {error.strerror}") from error


def remembered(project: str, version: str) -> list[PublishedFile]:
    """The files that the release had when one was last fetched."""
    try:
        content = (_release(project, version) / "files.json").read_bytes()
        files = msgspec.json.decode(content, type=list[PublishedFile])
        return files if all(map(_is_sound, files)) else []
    except (OSError, msgspec.DecodeError, ValueError, RecursionError):
        return []


def _is_sound(file: PublishedFile) -> bool:
    """Its fields become a path in the cache. Raises ValueError for a name that is no file's."""
    version = (parse_wheel_filename if file.is_wheel else parse_sdist_filename)(file.name)[1]
    is_plain = (
        file.origin.isalnum() and file.name.isprintable() and Path(file.name).name == file.name
    )
    return is_plain and str(version) == file.version


def path_of(project: str, wheel: PublishedFile) -> Path:
    return _release(project, wheel.version) / wheel.origin / wheel.name


def holds(project: str, wheel: PublishedFile) -> bool:
    """False for a file that was cut short, as when a CI cache is restored in part."""
    return zipfile.is_zipfile(path_of(project, wheel))


def remember(project: str, version: str, files: Sequence[PublishedFile]) -> None:
    own = [file for file in files if file.version == version]
    if own != remembered(project, version):
        write_atomically(_release(project, version) / "files.json", msgspec.json.encode(own))


def fetch(project: str, wheel: PublishedFile, downloading: Downloading) -> Path:
    if not holds(project, wheel):
        with downloading(wheel.name) as progress:
            download(project, wheel, progress)
    return path_of(project, wheel)


def download(project: str, wheel: PublishedFile, progress: pip.Progress) -> None:
    target = path_of(project, wheel)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            run = pip.run(*_arguments(project, wheel), f"--dest={scratch}", progress=progress)
            fetched = Path(scratch, wheel.name)
            if cause := _fault(run, fetched):
                raise pip.PipError(f"{wheel.name} could not be downloaded: {cause}")
            if not holds(project, wheel):  # Windows cannot replace a file that a job has open
                fetched.replace(target)
    except OSError as error:
        message = f"the cache {shown(folder())} cannot be written: {error.strerror}"
        raise InputError(message, _ELSEWHERE) from error


def _fault(run: pip.Run, fetched: Path) -> str | None:
    if run.status:
        return pip.cause_in(run.errors)
    if not fetched.exists():
        return "pip took another file"
    # pip does not open a wheel whose metadata the index serves beside it.
    return None if zipfile.is_zipfile(fetched) else "the download is cut short"


def _arguments(project: str, wheel: PublishedFile) -> list[str]:
    """Ask for the file by its tags. Its URL in the log lacks the password."""
    tags = parse_wheel_filename(wheel.name)[3]
    first = max(tags, key=str)
    implementation = first.interpreter.rstrip("0123456789")
    python = first.interpreter.removeprefix(implementation)
    return [
        *("download", f"{project}==={wheel.version}", "--no-deps", "--only-binary=:all:"),
        *("--ignore-requires-python", "--progress-bar=off", f"--abi={first.abi}"),
        *(f"--implementation={implementation}", f"--python-version={python}"),
        *sorted({f"--platform={tag.platform}" for tag in tags}),
    ]


def _release(project: str, version: str) -> Path:
    return folder() / project / canonicalize_version(version)
