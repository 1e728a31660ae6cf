"""Find the user's debug files, pair them with binaries, and refuse strays."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from sizeguard.errors import ContentError, InputError, SizeguardError
from sizeguard.inputs.discovery import head_of, walk
from sizeguard.inputs.sniff import describe, sniff
from sizeguard.measuring.debug.maps import LinkerMap, linker_maps
from sizeguard.measuring.debug.pdb import pdb_files
from sizeguard.measuring.debug.sources import DebugSource, debug_images, reading
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.files import shown
from sizeguard.system.workers import Task, Workers

# Each takes a file and its first bytes, and yields nothing for a file of another kind.
# A new kind of debug file is registered here.
_READERS: tuple[Callable[[Path, bytes], Iterable[DebugSource]], ...] = (
    debug_images,
    linker_maps,
    pdb_files,
)

_IDS_SHOWN = 3
_WHAT_TO_PASS = "pass the linker map, PDB, unstripped build, split debug file or dSYM"
_KEEP_NAMES = (
    "have the linker write a map there, or strip only the copy that you ship: pybind11_add_module "
    "strips in place unless the build type is Debug or RelWithDebInfo. Or leave out --debug-file "
    "to infer owners"
)


class DebugFiles:
    """The images under each --debug-file. Raises InputError for a path that offers none.

    With `jobs`, worker processes read them side by side.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]], jobs: int | None = None) -> None:
        given = list(map(Path, paths))
        tasks = [Task(f"debug file {shown(p)}", 0, partial(_under, p)) for p in given]
        with Workers(jobs or 0) as workers:
            outcomes = dict(workers.run(tasks)) if tasks else {}
        self._given: dict[Path, list[DebugSource]] = {}
        for index, path in enumerate(given):
            if isinstance(outcome := outcomes[index], SizeguardError):
                raise outcome
            self._given[path] = outcome
        found = (image for images in self._given.values() for image in images)
        self.images = tuple(image for image in found if image.has_names)

    def require_matches(self, artifacts: Iterable[Artifact]) -> None:
        """Raise InputError unless each given path served at least one of these binaries."""
        binaries = [binary for artifact in artifacts for binary in artifact.all_binaries]
        for path, images in self._given.items():
            pairs = [(i, binary) for i in images for binary in binaries if i.belongs_to(binary)]
            if not pairs:
                raise _mismatch(path, [image for image in images if image.has_names], binaries)
            if not any(image.has_names for image, _ in pairs):
                # A build folder holds a stripped copy beside the map that was meant.
                if maps := [image for image in images if isinstance(image, LinkerMap)]:
                    raise _mismatch(path, maps, binaries)
                image, binary = pairs[0]
                subject = f"the file that matches {binary.path}, {shown(image.path)},"
                raise InputError(f"{subject} is stripped too", _KEEP_NAMES)
            pairs = [(image, binary) for image, binary in pairs if image.has_names]
            # A binary that was read just now would have taken the names.
            if not any(image.has_served(binary) for image, binary in pairs):
                raise InputError(
                    f"debug file {shown(path)} cannot add names to a saved snapshot",
                    f"measure {pairs[0][1].path} itself with --debug-file",
                )


def _under(path: Path, _announce: Callable[[str], None]) -> list[DebugSource]:
    return _in_folder(path) if path.is_dir() else _in_file(path)


def _in_file(path: Path) -> list[DebugSource]:
    with reading(path):
        if not stat.S_ISREG(path.stat().st_mode):
            raise ContentError("is not a regular file", "save its content to one first")
        head = head_of(path)
        found = _sources(path, head)
        if named := [source for source in found if source.has_names]:
            return named
        if found:
            raise ContentError("has neither a symbol table nor DWARF", _WHAT_TO_PASS)
        if sniff(head) == "other":
            raise ContentError(f"is {describe(head)[0]}", _WHAT_TO_PASS)
        raise ContentError("is not a linked ELF, Mach-O, PE or WebAssembly file", _WHAT_TO_PASS)


def _in_folder(folder: Path) -> list[DebugSource]:
    """A dSYM bundle is a folder like any other."""
    with reading(folder):
        files = sorted(walk(folder))
    images: list[DebugSource] = []
    for path in files:
        with reading(path):
            images += _sources(path, head_of(path))
    if any(image.has_names for image in images):
        return images
    if images:
        raise InputError(
            f"{shown(folder)} holds no debug file: {shown(images[0].path)} is stripped too",
            _KEEP_NAMES,
        )
    raise InputError(f"{shown(folder)} holds no debug file", _WHAT_TO_PASS)


def _sources(path: Path, head: bytes) -> list[DebugSource]:
    return [source for read in _READERS for source in read(path, head)]


def _mismatch(path: Path, images: Sequence[DebugSource], binaries: Sequence[Binary]) -> InputError:
    # The binary that was meant most likely has the debug file's name, and must not be cut off.
    stems = {_stem(image.path.name) for image in images}
    likely = sorted(binaries, key=lambda b: _stem(b.path) not in stems)
    meant = likely[0] if likely else None
    subject = f"debug file {shown(path)} matches no binary"
    if path.is_dir():
        subject = f"nothing in {shown(path)} matches a binary"
    maps = [image for image in images if isinstance(image, LinkerMap)]
    if meant and len(maps) == len(images):
        found = _some([_other_link(path, link_map, likely) for link_map in maps])
    else:
        offered = [f"{_called(path, image)} {image.identity(meant)}" for image in images]
        wanted = [f"{binary.path} {images[0].identity_of(binary)}" for binary in likely]
        found = f"{_some(offered)}; {_some(wanted) or 'the input holds no binary'}"
    return InputError(f"{subject}: {found}", images[0].mismatch_hint(meant))


def _other_link(path: Path, link_map: LinkerMap, binaries: Sequence[Binary]) -> str:
    """A map has no id to show, so say how it differs from the binary that comes nearest."""
    stem = _stem(link_map.path.name)
    nearest = min(
        binaries, key=lambda b: (_stem(b.path) != stem, link_map.fingerprint not in b.linker_maps)
    )
    return f"compared with {nearest.path}, {_called(path, link_map)} {link_map.identity(nearest)}"


def _called(given: Path, image: DebugSource) -> str:
    return shown(image.path.relative_to(given)) if given.is_dir() else "it"


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _some(items: Sequence[str]) -> str:
    rest = len(items) - _IDS_SHOWN
    return ", ".join(items[:_IDS_SHOWN]) + (f", and {rest:,} more" if rest > 0 else "")
