"""Pair the user's debug files with binaries, and refuse strays."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from sizeguard.errors import InputError
from sizeguard.measuring.debug.finding import WHAT_TO_PASS, Found, find_sources
from sizeguard.measuring.debug.maps import LinkerMap
from sizeguard.measuring.debug.sources import DebugImage, DebugSource
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.files import shown

_IDS_SHOWN = 3
_SAME_BUILD = "pass the wheel that this one was shrunk or stripped from"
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
        self._given = find_sources(list(map(Path, paths)), jobs)
        for path, found in self._given.items():
            if found.archives or any(source.has_names for source in found.files):
                continue
            if not found.files:
                raise InputError(f"{shown(path)} holds no debug file", WHAT_TO_PASS)
            stripped = f"{found.files[0].location.described()} is stripped too"
            raise InputError(f"{shown(path)} holds no debug file: {stripped}", _KEEP_NAMES)
        sources = [source for found in self._given.values() for source in found.sources]
        self.images = tuple(source for source in sources if source.has_names)
        self.needs_checksums = any(isinstance(s, DebugImage) and s.checksum for s in sources)

    def require_matches(self, artifacts: Iterable[Artifact]) -> None:
        """Raise InputError unless each given path served one of these, or is of the same build."""
        artifacts = list(artifacts)
        binaries = [binary for artifact in artifacts for binary in artifact.all_binaries]
        for path, found in self._given.items():
            fitting = {
                archive: held
                for archive, held in found.archives.items()
                if any(_is_build_of(archive, held, artifact) for artifact in artifacts)
            }
            self._refuse_namesakes(found, artifacts)
            images = Found(found.files, fitting).sources
            pairs = [(i, binary) for i in images for binary in binaries if i.belongs_to(binary)]
            named = [(image, binary) for image, binary in pairs if image.has_names]
            if not (named or fitting):
                raise _unserved(path, found, pairs, binaries)
            # A binary that was read just now would have taken the names.
            if named and not any(image.has_served(binary) for image, binary in named):
                raise InputError(
                    f"debug file {shown(path)} cannot add names to a saved snapshot",
                    f"measure {named[0][1].path} itself with --debug-file",
                )

    def _refuse_namesakes(self, found: Found, artifacts: Sequence[Artifact]) -> None:
        """A folder may hold the wheels of other jobs, but not a stale one in place of ours."""
        for archive, held in found.archives.items():
            namesakes = [item for item in artifacts if _has_name_of(archive, item)]
            if namesakes and not any(map(self._is_served, namesakes)):
                raise _other_build(archive, held, namesakes[-1].binaries)

    def _is_served(self, artifact: Artifact) -> bool:
        return any(
            any(_is_build_of(path, held, artifact) for path, held in found.archives.items())
            or any(s.has_names and s.belongs_to(b) for s in found.files for b in artifact.binaries)
            for found in self._given.values()
        )


def _has_name_of(archive: Path, artifact: Artifact) -> bool:
    return shown(archive.name) == artifact.name.rpartition("/")[2]


def _is_build_of(archive: Path, held: Sequence[DebugSource], artifact: Artifact) -> bool:
    """Two builds of a wheel may bundle the same libraries, so one match is not enough."""
    if not any(source.belongs_to(b) for source in held for b in artifact.all_binaries):
        return _has_name_of(archive, artifact) and not _identified(held)
    return archive.suffix != ".whl" or not _rivals(held, artifact.binaries)


def _identified(held: Iterable[DebugSource]) -> list[DebugImage]:
    return [s for s in held if isinstance(s, DebugImage) and (s.build_id or s.checksum)]


def _rivals(
    held: Sequence[DebugSource], binaries: Sequence[Binary]
) -> list[tuple[DebugImage, Binary]]:
    """Files of one name, up to its first dot, of which neither has a match on the other side."""
    images = _identified(held)
    unserved = {_stem(b.path): b for b in binaries if not any(i.belongs_to(b) for i in images)}
    return [
        (image, binary)
        for image in images
        if (binary := unserved.get(_stem(image.location.name)))
        if not any(map(image.belongs_to, binaries))
    ]


def _other_build(
    archive: Path, held: Sequence[DebugSource], binaries: Sequence[Binary]
) -> InputError:
    subject = f"debug file {shown(archive)}"
    for image, binary in _rivals(held, binaries)[:1]:
        theirs = f"its {image.location.member} {image.identity(binary)}"
        ours = f"; the measured one {image.identity_of(binary)}" * (not binary.loaded_checksum)
        return InputError(f"{subject} is of another build: {theirs}{ours}", _SAME_BUILD)
    if held:
        return _mismatch(archive, held, binaries)
    return InputError(f"{subject} holds no binary or debug file", _SAME_BUILD)


def _unserved(
    path: Path,
    found: Found,
    nameless: Sequence[tuple[DebugSource, Binary]],
    binaries: Sequence[Binary],
) -> InputError:
    named = [source for source in found.files if source.has_names]
    # A build folder holds a stripped copy beside the map that was meant.
    maps = [source for source in named if isinstance(source, LinkerMap)]
    if nameless and not maps:
        image, binary = nameless[0]
        subject = f"the file that matches {binary.path}, {image.location.described()},"
        return InputError(f"{subject} is stripped too", _KEEP_NAMES)
    if named:
        return _mismatch(path, maps if nameless else named, binaries)
    nearest = max(found.archives.items(), key=lambda item: bool(_rivals(item[1], binaries)))
    return _other_build(*nearest, binaries)


def _mismatch(path: Path, images: Sequence[DebugSource], binaries: Sequence[Binary]) -> InputError:
    # The binary that was meant most likely has the debug file's name, and must not be cut off.
    stems = {_stem(image.location.name) for image in images}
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
    stem = _stem(link_map.location.name)
    nearest = min(
        binaries, key=lambda b: (_stem(b.path) != stem, link_map.fingerprint not in b.linker_maps)
    )
    return f"compared with {nearest.path}, {_called(path, link_map)} {link_map.identity(nearest)}"


def _called(given: Path, image: DebugSource) -> str:
    return image.location.described(given) if given.is_dir() else image.location.member or "it"


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _some(items: Sequence[str]) -> str:
    rest = len(items) - _IDS_SHOWN
    return ", ".join(items[:_IDS_SHOWN]) + (f", and {rest:,} more" if rest > 0 else "")
