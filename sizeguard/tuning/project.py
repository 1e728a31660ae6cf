"""Copies of the user's project. The original is only read, and no leftovers are copied."""

import os
import re
import shutil
import tarfile
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, BinaryIO

import msgspec

from sizeguard.errors import ContentError, InputError
from sizeguard.inputs.tars import require_whole
from sizeguard.system.compression import decompression_errors
from sizeguard.system.files import shown, unreadable
from sizeguard.system.git import Git
from sizeguard.system.limits import Allowance

_BUILD_FILES = ("pyproject.toml", "setup.py")
_LINE = Annotated[str, msgspec.Meta(max_length=255, pattern=r"^[^\x00-\x1f]*\Z")]
# A folder with one of these was made by CMake, Meson, Cargo, venv, or an earlier run of ours.
_MADE_BY_TOOLS = {"CMakeCache.txt", "meson-private", "CACHEDIR.TAG", "pyvenv.cfg", "tune.json"}
_LEFT_OVER = re.compile(r"(^|/)(\.git|__pycache__|_skbuild|build/(lib|temp|bdist)(\.[^/]+)?)$")


class Project:
    """`root` is what gets copied: the whole repository, as a build may reach up into it."""

    def __init__(self, path: Path, scratch: Path, output: Path) -> None:
        self.root, self.folder = scratch / "pristine", PurePosixPath()  # the project's, in it
        self.is_tracked = False
        try:
            if path.is_dir():
                self._take_folder(path.resolve(), output.resolve())
            else:
                _unpack(path, self.root)
        except ContentError as error:
            raise error.about(shown(path)) from error
        except OSError as error:
            raise unreadable(Path(error.filename or path), error) from error
        if not any((self.root / self.folder / name).is_file() for name in _BUILD_FILES):
            hint = "name the folder or the sdist that pip builds"
            raise InputError(f"{shown(path)} has neither pyproject.toml nor setup.py", hint)
        self.settings = self._settings()

    def _take_folder(self, folder: Path, output: Path) -> None:
        if not any((folder / name).is_file() for name in _BUILD_FILES):
            return
        git = Git(folder=folder)
        self.is_tracked = bool(git.ask("ls-files", "--", *_BUILD_FILES))
        top = (
            Path(git.text("rev-parse", "--show-toplevel")).resolve() if self.is_tracked else folder
        )
        self.folder = PurePosixPath(folder.relative_to(top).as_posix())
        ignored: set[Path] = set()
        if self.is_tracked:
            options = "-z", "--others", "--ignored", "--exclude-standard", "--directory"
            listed = Git(folder=top).run("ls-files", *options).split(b"\0")
            ignored = {top / os.fsdecode(name) for name in listed if name}
            # Versions can come from its tags. A shared clone writes nothing in the original.
            git.run("clone", "--quiet", "--shared", "--no-checkout", "--", str(top), str(self.root))
            Git(folder=self.root).ask("reset", "--quiet")
        for source in _sources(top, top, {*ignored, output, self.root.parent}):
            target = self.root / source.relative_to(top)
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(source, target, top)

    def copy_to(self, target: Path, edits: Mapping[str, str]) -> Path:
        """A fresh copy with these files replaced. Returns the project's folder in it."""
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(self.root, target, symlinks=True)
        for name, text in edits.items():
            (target / name).write_bytes(text.encode(errors="surrogateescape"))
        return target / self.folder

    def path(self, name: str | os.PathLike[str]) -> str:
        """Of one of the project's files, from the root and through any link."""
        real = (self.root / self.folder / name).resolve()
        if not real.is_relative_to(self.root.resolve()):
            message = f"a link or pyproject.toml leads out of the project, by way of {name}"
            raise InputError(message, "tune patches only the project's own files")
        return real.relative_to(self.root.resolve()).as_posix()

    def text(self, path: str) -> str | None:
        """Every byte survives the way back, which a patch needs. `path` is from the root."""
        file = self.root / path
        return file.read_bytes().decode(errors="surrogateescape") if file.is_file() else None

    def _settings(self) -> dict[str, Any]:
        try:
            text = self.text(self.path("pyproject.toml")) or ""
            return tomllib.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"the project's pyproject.toml is not valid TOML: {error}") from None

    def setting(self, *keys: str, kind: Any = _LINE) -> Any:
        """From pyproject.toml; None if it is not there."""
        value: Any = self.settings
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        try:
            return None if value is None else msgspec.convert(value, kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            name = ".".join(keys)
            raise InputError(f"{name} in the project's pyproject.toml is wrong: {error}") from None


def _sources(folder: Path, top: Path, unwanted: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path in unwanted or _LEFT_OVER.search(path.relative_to(top).as_posix()):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and _MADE_BY_TOOLS.isdisjoint(os.listdir(path)):
            yield from _sources(path, top, unwanted)


def _copy(source: Path, target: Path, top: Path) -> None:
    """No link of the copy leads out of it, or a build could write through that."""
    real = Path(os.path.realpath(source))
    if source.is_symlink() and real.is_relative_to(top):
        target.symlink_to(os.path.relpath(real, source.parent), real.is_dir())
    elif real.is_file():
        shutil.copy2(real, target)
    elif real.is_dir() and not top.is_relative_to(real):
        shutil.copytree(real, target, ignore_dangling_symlinks=True)


def _unpack(sdist: Path, root: Path) -> None:
    """Links become copies of what they lead to in the archive."""
    allowance = Allowance()
    try:
        with sdist.open("rb") as packed:
            require_whole(packed)
        with decompression_errors(), tarfile.open(sdist) as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts[1:]
                if ".." in parts or any("\\" in part or ":" in part[:2] for part in parts):
                    raise ContentError(f"has a member that would lie outside of it: {member.name}")
                if parts and (content := archive.extractfile(member)):
                    allowance.take_file(member.size)
                    with _created(target := root.joinpath(*parts), member.name) as file:
                        shutil.copyfileobj(content, file)
                    target.chmod(0o755 if member.mode & 0o100 else 0o644)
    except (tarfile.TarError, KeyError, ValueError, OverflowError, RecursionError) as error:
        hint = "tune builds from source; for a wheel, see sizeguard shrink"
        raise ContentError("is neither a folder nor a whole sdist", hint) from error


def _created(target: Path, member: str) -> BinaryIO:
    """A name may be too long, or be that of both a file and a folder."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        return target.open("wb")
    except OSError as error:
        raise ContentError(f"cannot be unpacked: {member}: {error.strerror}") from error
