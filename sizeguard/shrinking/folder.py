"""Shrink a whole folder: copy it beside its place, and move the copy there once it is complete."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sizeguard.errors import ContentError, SizeguardError
from sizeguard.inputs.folders import listing
from sizeguard.inputs.sniff import HEAD_SIZE, sniff
from sizeguard.shrinking.choosing import Choices, Survey, survey
from sizeguard.shrinking.members import checksums_in, stripped_or_why
from sizeguard.shrinking.record import ANY_RECORD, Hashed, Record
from sizeguard.shrinking.result import Droppable, Gains, LeftAlone, Shrunk, Stripped
from sizeguard.shrinking.stripping import NOT_STRIPPED, STRIPPED_KINDS
from sizeguard.snapshot.model import is_bytecode
from sizeguard.system.files import CHUNK, shown, write_atomically
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import folders_of
from sizeguard.system.workers import Task

_TASK_BYTES, _BYTES_PER_FILE = 8 << 20, 8 << 10


class Copied(NamedTuple):
    name: str
    was: bytes | None = None  # the SHA-256 of the original, if the copy is stripped
    left_alone: str = ""
    checksums: frozenset[bytes] = frozenset()


def is_earlier_result(folder: Path) -> bool:
    """Only while it is as it was written, since whatever was added to it would be lost."""
    with suppress(OSError, SizeguardError):
        return not folder.is_symlink() and _state(folder) in _stamp(folder).read_bytes().split()
    return False


def _stamp(folder: Path) -> Path:
    """It lies beside the copy, which then holds nothing of ours."""
    return folder.with_name(f".{folder.name}.sizeguard")


def _state(folder: Path) -> bytes:
    """Running the copy writes bytecode, which is no loss."""
    state = hashlib.sha256()
    for name in (name for name, _ in listing(folder) if not is_bytecode(name)):
        status = os.lstat(folder / name)
        state.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return state.hexdigest().encode()


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A new folder, which takes the target's place unless the block raises."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".sizeguard-", dir=target.parent) as scratch:
            draft, old = Path(scratch, "new"), Path(scratch, "old")
            draft.mkdir()
            yield draft
            states = [_state(draft), *([_state(target)] if target.exists() else [])]
            if states[1:] and not is_earlier_result(target):
                raise SizeguardError(f"{shown(target)} has changed, and was not replaced")
            write_atomically(_stamp(target), b"\n".join(states))
            mode = draft.stat().st_mode
            try:
                for folder, place in ((target, old), (draft, target))[not states[1:] :]:
                    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)  # or it cannot be moved
                    folder.rename(place)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
            target.chmod(stat.S_IMODE(mode))
    except OSError as error:
        raise SizeguardError(f"{shown(target)} cannot be written: {_cause(error)}") from error


def _cause(error: OSError) -> str:
    where = f" ({shown(Path(error.filename).name)})" if error.filename else ""
    return f"{error.strerror or error}{where}"


class Folder:
    """Its methods are called in the order in which they stand."""

    def __init__(self, root: Path, choices: Choices) -> None:
        self._root, self._choices = root, choices
        self._status = {name: os.lstat(root / name) for name, _ in listing(root)}
        choices.see(self._status)
        self._dropped: set[str] = set()
        self._droppable: dict[str, set[str]] = {}
        self._names: list[list[str]] = []  # of each file that stays; hard links give it several

    def surveying(self) -> Task[list[Survey | SizeguardError]]:
        return Task(shown(self._root), 1, partial(survey, self._root, self._choices.hidden))

    def copying(self, found: Survey | SizeguardError, draft: Path) -> Iterator[Task[list[Copied]]]:
        dropped, self._droppable = self._choices.chosen(found)
        self._dropped = {name for name in self._status if shown(name) in dropped}
        staying = [name for name in self._status if name not in self._dropped]
        emptied = _folders(self._dropped) - _folders(staying)
        for folder in self._all_folders():
            if folder not in emptied:
                (draft / folder).mkdir(parents=True, exist_ok=True)
        self._names = self._by_file(staying)
        orders, weight = {}, 0
        for names in self._names:
            reasons = (self._choices.reason_to_leave(name, self._status) for name in names)
            orders[names[0]] = next(filter(None, reasons), "")
            weight += self._status[names[0]].st_size + _BYTES_PER_FILE
            if weight >= _TASK_BYTES or names is self._names[-1]:
                yield Task(shown(self._root), weight, partial(_copy, self._root, draft, orders))
                orders, weight = {}, 0

    def finish(self, outcomes: Sequence[list[Copied]], draft: Path, name: str) -> Shrunk:
        copies = {copy.name: copy for copy in chain(*outcomes)}
        manifests = {
            checksum: copy.name
            for copy in copies.values()
            for checksum in copy.checksums
            if not ANY_RECORD.fullmatch(copy.name)
        }
        for copy in list(copies.values()):
            if copy.was and (manifest := manifests.get(copy.was)):
                shutil.copyfile(self._root / copy.name, draft / copy.name)
                copies[copy.name] = Copied(copy.name, None, f"{shown(manifest)} holds its checksum")
        changed = [names for names in self._names if copies[names[0]].was]
        hashes = {other: _hashed(draft / names[0]) for names in changed for other in names}
        self._update_records(draft, hashes)
        self._restore_the_rest(draft)

        stripped = [
            Stripped(shown(path), self._status[path].st_size, hashes[path].size)
            for path, *_ in changed
        ]
        sizes = {shown(path): (draft / path).stat().st_size for path, *_ in self._names}
        old = sum(self._status[path].st_size for path, *_ in self._by_file(self._status))
        new = sum(sizes.values())
        stripping = sum(f.old_size - f.new_size for f in stripped) if self._dropped else old - new
        gains = {r: sum(sizes.get(f, 0) for f in files) for r, files in self._droppable.items()}
        return Shrunk(
            name=name,
            old_size=old,
            new_size=new,
            old_installed_size=old,
            new_installed_size=new,
            gains=Gains(old - new - stripping, stripping),
            stripped=stripped,
            left_alone=[
                LeftAlone(shown(c.name), c.left_alone) for c in copies.values() if c.left_alone
            ],
            dropped=sorted(map(shown, self._dropped)),
            droppable=[
                Droppable(rule, len(self._droppable[rule]), gains[rule], gains[rule])
                for rule in sorted(gains, key=lambda rule: -gains[rule])
            ],
        )

    def _by_file(self, names: Iterable[str]) -> list[list[str]]:
        files = (name for name in names if stat.S_ISREG(self._status[name].st_mode))

        def identity(name: str) -> object:
            status = self._status[name]
            return (status.st_dev, status.st_ino) if status.st_nlink > 1 and status.st_ino else name

        return list(grouped(files, identity).values())

    def _all_folders(self) -> Iterator[str]:
        """Empty ones too, each with its slash. Windows's junctions are links, and not entered."""
        for parent, inner, _ in os.walk(self._root):
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(self._root).parts)
            inner[:] = [name for name in inner if prefix + name not in self._status]
            yield prefix

    def _update_records(self, draft: Path, hashes: dict[str, Hashed]) -> None:
        """The deepest first, since a package that brings others along lists their RECORDs."""
        paths = (path for path, *_ in self._names if ANY_RECORD.fullmatch(path))
        for path in sorted(paths, key=lambda path: -path.count("/")):
            record = Record(path, (draft / path).read_bytes())
            if (content := record.updated(hashes, self._dropped)) != record.content:
                (draft / path).write_bytes(content)
                hashes[path] = _hashed(draft / path)

    def _restore_the_rest(self, draft: Path) -> None:
        """Links, modes and times. Bytecode is valid only while its source keeps its time."""
        for first, *others in self._names:
            status = self._status[first]
            for other in others:
                os.link(draft / first, draft / other)
            os.utime(draft / first, ns=(status.st_atime_ns, status.st_mtime_ns))
            (draft / first).chmod(status.st_mode & 0o777)  # the copy can have another owner
        for name, status in self._status.items():
            if not stat.S_ISREG(status.st_mode) and name not in self._dropped:
                link = self._root / name
                os.symlink(os.readlink(link), draft / name, target_is_directory=link.is_dir())
        for folder in sorted(self._all_folders(), reverse=True):
            if (draft / folder).is_dir():
                shutil.copystat(self._root / folder, draft / folder)


def _folders(names: Iterable[str]) -> set[str]:
    return {folder for name in names for folder in folders_of(name)}


def _copy(
    root: Path, draft: Path, orders: Mapping[str, str], announce: Callable[[str], None]
) -> list[Copied]:
    """A worker's task. `orders` has the reason to leave each file alone, if there is one."""
    copies = []
    for name, reason in orders.items():
        announce(shown(name))
        try:
            copies.append(_copied(name, root / name, draft / name, reason))
        except OSError as error:
            raise ContentError(f"cannot be copied: {shown(name)}: {error.strerror}") from error
    return copies


def _copied(name: str, source: Path, target: Path, reason: str) -> Copied:
    with source.open("rb") as file:
        head = file.read(CHUNK)
    kind = sniff(head[:HEAD_SIZE])
    outcome = kind in STRIPPED_KINDS and stripped_or_why(kind, source, target, reason)
    if outcome is True:
        return Copied(name, _hashed(source).sha256)
    shutil.copyfile(source, target)
    why = NOT_STRIPPED[kind] if kind == "ar" else outcome or ""
    return Copied(name, None, why, checksums_in(head))


def _hashed(path: Path) -> Hashed:
    with path.open("rb") as file:
        return Hashed(hashlib.file_digest(file, "sha256").digest(), file.tell())
