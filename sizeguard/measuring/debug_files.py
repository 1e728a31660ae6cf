"""Find the user's debug files, pair them with binaries by build id, and refuse strays."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.errors import ContentError, InputError, SizeguardError
from sizeguard.formats import FORMATS, read_image
from sizeguard.formats.dwarf import has_dwarf, read_compile_units
from sizeguard.formats.layout import Layout
from sizeguard.inputs.discovery import head_of, walk
from sizeguard.inputs.members import slices_of
from sizeguard.inputs.sniff import PDB_MAGIC, Kind, describe, sniff
from sizeguard.measuring.workers import Task, run_tasks
from sizeguard.snapshot.model import Artifact, Binary, ByteClass
from sizeguard.system.files import mapped, shown, unreadable

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, SymbolEntries

_IDS_SHOWN = 3
_WHAT_TO_PASS = "pass the unstripped build, its split debug file or its dSYM"
_LINK_WITH_ID = "link with -Wl,--build-id, and take both files from that one link"
_KEEP_NAMES = (
    "link without -s, and strip only the copy that you ship. pybind11_add_module strips in place "
    "unless the build type is Debug or RelWithDebInfo. Or leave out --debug-file to infer owners"
)


class DebugImage(NamedTuple):
    """One slice of a debug file. It holds no bytes, so it is cheap to send to a worker."""

    path: Path
    slice: int
    arch: str
    build_id: str | None
    has_symbols: bool
    has_dwarf: bool

    @property
    def has_names(self) -> bool:
        return self.has_symbols or self.has_dwarf

    def belongs_to(self, image: Layout | Binary) -> bool:
        theirs = (image.toolchain.build_id, image.arch)
        return self.build_id is not None and (self.build_id, self.arch) == theirs

    def symbols(self) -> "SymbolEntries":
        with _reading(self.path):
            tables = read_image(*self._content(), tables=True).tables
        assert tables is not None
        return tables.static

    def compile_units(self) -> "CompileUnits":
        with _reading(self.path):
            kind, data = self._content()
            return read_compile_units(read_image(kind, data, tables=False), data)

    def _content(self) -> tuple[Kind, memoryview]:
        return list(slices_of(mapped(self.path)))[self.slice]


class DebugFiles:
    """The images under each --debug-file. Raises InputError for a path that offers none.

    With `jobs`, worker processes read them, so that a crash in a native parser is an error too.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]], jobs: int | None = None) -> None:
        given = list(map(Path, paths))
        tasks = [Task(f"debug file {shown(p)}", 0, partial(_under, p)) for p in given]
        outcomes = dict(run_tasks(tasks, jobs or 0)) if tasks else {}
        self._given: dict[Path, list[DebugImage]] = {}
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
                raise _stripped_too(*pairs[0])
            pairs = [(image, binary) for image, binary in pairs if image.has_names]
            # A binary that was read just now would have taken the names.
            if all(image.has_symbols and binary.names == "exports" for image, binary in pairs):
                raise InputError(
                    f"debug file {shown(path)} cannot add names to a saved snapshot",
                    f"measure {pairs[0][1].path} itself with --debug-file",
                )


def has_symbol_table(layout: Layout) -> bool:
    return (layout.kind == "object" or not layout.stripped) and any(
        region.size and region.kind is ByteClass.STATIC_SYMBOLS for region in layout.regions
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        raise error.about(f"debug file {shown(path)}") from error
    except OSError as error:
        raise unreadable(path, error) from error


def _under(path: Path, _announce: Callable[[str], None]) -> list[DebugImage]:
    return _in_folder(path) if path.is_dir() else _in_file(path)


def _in_file(path: Path) -> list[DebugImage]:
    with _reading(path):
        if not stat.S_ISREG(path.stat().st_mode):
            raise ContentError("is not a regular file", "save its content to one first")
        head = head_of(path)
        if head.startswith(PDB_MAGIC):
            raise _pdb_refusal(path)
        if sniff(head) == "other":
            raise ContentError(f"is {describe(head)[0]}", _WHAT_TO_PASS)
        if sniff(head) not in (*FORMATS, "fat"):
            raise ContentError("is not a linked ELF, Mach-O or PE file", _WHAT_TO_PASS)
        if images := [image for image in _images(path) if image.has_names]:
            return images
        raise ContentError("has neither a symbol table nor DWARF", _WHAT_TO_PASS)


def _in_folder(folder: Path) -> list[DebugImage]:
    """A dSYM bundle is a folder like any other."""
    with _reading(folder):
        files = sorted(walk(folder))
    images: list[DebugImage] = []
    pdbs = []
    for path in files:
        with _reading(path):
            head = head_of(path)
            if head.startswith(PDB_MAGIC):
                pdbs.append(path)
            elif sniff(head) in (*FORMATS, "fat"):
                images += _images(path)
    if any(image.has_names for image in images):
        return images
    if pdbs:
        raise _pdb_refusal(pdbs[0])
    if images:
        raise InputError(
            f"{shown(folder)} holds no debug file: {shown(images[0].path)} is stripped too",
            _KEEP_NAMES,
        )
    raise InputError(f"{shown(folder)} holds no debug file", _WHAT_TO_PASS)


def _images(path: Path) -> Iterator[DebugImage]:
    for index, (kind, data) in enumerate(slices_of(mapped(path))):
        if kind in FORMATS:
            layout = read_image(kind, data, tables=False)
            offers = (has_symbol_table(layout), has_dwarf(layout))
            yield DebugImage(path, index, layout.arch, layout.toolchain.build_id, *offers)


def _pdb_refusal(path: Path) -> InputError:
    return InputError(
        f"debug file {shown(path)} is a PDB, and PDB files are not supported",
        "leave it out: owners are then inferred from the binary itself",
    )


def _stripped_too(image: DebugImage, binary: Binary) -> InputError:
    return InputError(
        f"the file that matches {binary.path}, {shown(image.path)}, is stripped too", _KEEP_NAMES
    )


def _mismatch(path: Path, images: Sequence[DebugImage], binaries: Sequence[Binary]) -> InputError:
    if path.is_dir():
        subject = f"nothing in {shown(path)} matches a binary"
        offered = [_identity(shown(i.path.relative_to(path)), i.build_id) for i in images]
    else:
        subject = f"debug file {shown(path)} matches no binary"
        offered = [_identity("it", image.build_id) for image in images]
    # The binary that was meant most likely has the debug file's name, and must not be cut off.
    stems = {image.path.name.partition(".")[0] for image in images}
    likely = sorted(binaries, key=lambda b: b.path.rpartition("/")[2].split(".")[0] not in stems)
    wanted = [_identity(binary.path, binary.toolchain.build_id) for binary in likely]
    lacks_id = not any(image.build_id for image in images) or any(
        binary.toolchain.build_id is None for binary in likely[:1]
    )
    return InputError(
        f"{subject}: {_some(offered)}; {_some(wanted) or 'the input holds no binary'}",
        _LINK_WITH_ID if lacks_id else "take the debug file from the link that made the binary",
    )


def _identity(name: str, build_id: str | None) -> str:
    return f"{name} has build id {build_id}" if build_id else f"{name} has no build id"


def _some(items: Sequence[str]) -> str:
    rest = len(items) - _IDS_SHOWN
    return ", ".join(items[:_IDS_SHOWN]) + (f", and {rest:,} more" if rest > 0 else "")
