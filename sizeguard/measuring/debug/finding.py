"""Find the sources of names in the files, folders, wheels and zips that the user gives."""

import re
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from sizeguard.errors import ContentError, SizeguardError
from sizeguard.inputs.discovery import head_of, walk
from sizeguard.inputs.sniff import HEAD_SIZE, describe, sniff
from sizeguard.measuring.debug.location import Location
from sizeguard.measuring.debug.maps import linker_maps
from sizeguard.measuring.debug.pdb import pdb_files
from sizeguard.measuring.debug.sources import DebugSource, debug_images
from sizeguard.system.files import shown
from sizeguard.system.workers import Task, Workers

# Each takes a file and its first bytes, and yields nothing for a file of another kind.
# A new kind of debug file is registered here.
_READERS: tuple[Callable[[Location, bytes], Iterable[DebugSource]], ...] = (
    debug_images,
    linker_maps,
    pdb_files,
)
WHAT_TO_PASS = "pass the unstripped wheel or build, or the linker map, PDB, debug file or dSYM"
_SOURCE_CODE = re.compile(r"\.(py[ix]?|px[di]|[ch](pp)?|cuh?)$")  # most of a wheel's members
Result = TypeVar("Result")


class Found(NamedTuple):
    """What one given path holds, with or without names."""

    files: list[DebugSource]
    archives: dict[Path, list[DebugSource]]

    @property
    def sources(self) -> list[DebugSource]:
        return [*self.files, *(source for held in self.archives.values() for source in held)]


def find_sources(paths: Sequence[Path], jobs: int | None) -> dict[Path, Found]:
    if not paths:
        return {}
    with Workers(jobs or 0) as workers:
        tasks = [Task(_title(path), 0, partial(_under, path)) for path in paths]
        found = dict(zip(paths, _results(workers, tasks), strict=True))
        archives = dict.fromkeys(path for item in found.values() for path in item.archives)
        tasks_in_archives = [task for path in archives for task in _tasks_in(path)]
        for source in (s for batch in _results(workers, tasks_in_archives) for s in batch):
            for item in found.values():
                item.archives.get(source.location.path, []).append(source)
    return found


def _title(path: Path) -> str:
    return f"debug file {shown(path)}"


def _results(workers: Workers, tasks: Sequence[Task[Result]]) -> list[Result]:
    outcomes, results = dict(workers.run(tasks)), []
    for index in range(len(tasks)):
        if isinstance(outcome := outcomes[index], SizeguardError):
            raise outcome
        results.append(outcome)
    return results


def _under(path: Path, _announce: Callable[[str], None]) -> Found:
    return _in_folder(path) if path.is_dir() else _in_file(path)


def _in_file(path: Path) -> Found:
    with Location(path).reading():
        if not stat.S_ISREG(path.stat().st_mode):
            raise ContentError("is not a regular file", "save its content to one first")
        if (kind := sniff(head := head_of(path))) == "zip":
            return Found([], {path: []})
        found = _sources(Location(path), head)
        if named := [source for source in found if source.has_names]:
            return Found(named, {})
        if found:
            raise ContentError("has neither a symbol table nor DWARF", WHAT_TO_PASS)
        if kind == "other":
            raise ContentError(f"is {describe(head)[0]}", WHAT_TO_PASS)
        raise ContentError("is not a linked ELF, Mach-O, PE or WebAssembly file", WHAT_TO_PASS)


def _in_folder(folder: Path) -> Found:
    """A dSYM bundle is a folder like any other. The zips of a build tree are its downloads."""
    with Location(folder).reading():
        paths = sorted(walk(folder))
    found = Found([], {path: [] for path in paths if path.suffix == ".whl"})
    for path in paths:
        with Location(path).reading():
            found.files.extend(_sources(Location(path), head_of(path)))
    return found


def _tasks_in(archive: Path) -> list[Task[list[DebugSource]]]:
    from sizeguard.inputs.zips import zip_batches

    with Location(archive).reading():
        batches = zip_batches(archive)
    read = partial(_in_members, archive)
    return [Task(_title(archive), b.weight, partial(read, b.indexes)) for b in batches]


def _in_members(
    archive: Path, indexes: Sequence[int], announce: Callable[[str], None]
) -> list[DebugSource]:
    from sizeguard.inputs.zips import kept_open, path_of, read_entry

    found: list[DebugSource] = []
    opened = kept_open(archive)
    for index in indexes:
        if _SOURCE_CODE.search(name := path_of(entry := opened.infolist()[index])):
            continue
        head = read_entry(opened, entry, lambda stream: stream.read(HEAD_SIZE))
        if sniff(head) != "other":
            announce(name)
        # A wheel is not packed for its names, and may hold test data that only looks like a map.
        tolerated = [ContentError] * (archive.suffix == ".whl")
        with (location := Location(archive, name, index)).reading(), suppress(*tolerated):
            found += _sources(location, head)
    return found


def _sources(location: Location, head: bytes) -> list[DebugSource]:
    return [source for read in _READERS for source in read(location, head)]
