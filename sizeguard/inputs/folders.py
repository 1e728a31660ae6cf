"""Read a folder as one artifact. No link is followed, and each file counts once."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path

from sizeguard.errors import ContentError
from sizeguard.inputs.members import Batch, Content, Listed, read_member
from sizeguard.inputs.unread import unread_member
from sizeguard.snapshot.model import Member, Unread
from sizeguard.system.files import shown, unreadable
from sizeguard.system.limits import Limit

_BATCH_BYTES = 4 << 20
_BYTES_PER_OPENING = 2 << 10
_HEAVIEST = 256 << 20  # or one huge file would leave the others no share of the unpacking
_SITES = ("[Ll]ib/site-packages", "lib*/*/site-packages")
_LAYER = {"python", "bin", "lib"}


def is_installed(folder: Path) -> bool:
    """Whether packages were installed into this very folder, and not just somewhere below it."""
    names = {name for name in os.listdir(folder) if not name.startswith(".")}
    sites = ["."]
    if not names.isdisjoint(("pyvenv.cfg", "conda-meta")):
        sites += _SITES
    elif names <= _LAYER:
        sites += ["python", *(f"python/{site}" for site in _SITES)]
    # Beside wheels, metadata may be left from building or unpacking one. No installer signed that.
    sign = "INSTALLER" if any(name.endswith(".whl") for name in names) else "*"
    return any(any(folder.glob(f"{site}/*.dist-info/{sign}")) for site in sites)


def folder_name(folder: Path) -> str:
    return shown(os.path.basename(os.path.abspath(folder))) or "/"


def listing(root: Path) -> list[Listed]:
    """In the order of their paths. Of the names of one file, the first has its size."""
    files: list[Listed] = []
    shared: dict[str, tuple[int, int]] = {}
    _list(os.fspath(root), "", files, shared)
    files.sort(key=itemgetter(0))
    first = {shared[name]: name for name in sorted(shared, reverse=True)}
    if seconds := shared.keys() - first.values():
        return [(name, None if name in seconds else size) for name, size in files]
    return files


def _list(
    folder: str, prefix: str, files: list[Listed], shared: dict[str, tuple[int, int]]
) -> None:
    """The one loop of a check on sizes, so it makes no object that it can do without."""
    below = []
    try:
        with _scanning(folder) as scan:
            for entry in scan:
                # On Windows, an entry does not know how many names its file has.
                if sys.platform == "win32":
                    status = os.lstat(entry.path)
                    if status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
                        files.append((prefix + entry.name, None))
                        continue
                else:
                    status = entry.stat(follow_symlinks=False)
                if stat.S_ISREG(mode := status.st_mode):
                    files.append((name := prefix + entry.name, status.st_size))
                    if status.st_nlink > 1 and status.st_ino:
                        shared[name] = status.st_dev, status.st_ino
                elif stat.S_ISDIR(mode):
                    below.append(entry.name)
                elif stat.S_ISLNK(mode):
                    files.append((prefix + entry.name, None))
    except OSError as error:
        raise unreadable(Path(folder), error) from error
    if below:
        Limit.NESTING.enforce(prefix.count("/") + 1)
        Limit.MEMBERS.enforce(len(files))
    for name in below:
        _list(f"{folder}{os.sep}{name}", f"{prefix}{name}/", files, shared)


@contextmanager
def _scanning(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor, the system need not walk the whole path again for each file."""
    if sys.platform == "win32":
        with os.scandir(folder) as scan:
            yield scan
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as scan:
            yield scan
    finally:
        os.close(descriptor)


def folder_batches(root: Path) -> list[Batch]:
    """The largest files first."""
    batches = []
    weight, files = 0, []
    for file in sorted(listing(root), key=lambda file: -(file[1] or 0)):
        files.append(file)
        weight += min(file[1] or 0, _HEAVIEST) + _BYTES_PER_OPENING
        if weight >= _BATCH_BYTES:
            batches.append(Batch((root, files[0]), weight, files=files, is_installed=True))
            weight, files = 0, []
    batches.append(Batch((root, *files[:1]), weight, files=files, is_installed=True))
    total = sum(batch.weight for batch in batches) or 1
    return [batch._replace(share=batch.weight / total) for batch in batches]


def unopened_members(files: Iterable[Listed]) -> list[Member]:
    return [
        Member(name if name.isascii() else shown(name), "data", size, None, None)
        for name, size in files
        if size is not None
    ]


def links_out(root: Path, files: Iterable[Listed]) -> list[Unread]:
    real = os.path.realpath(root)
    return [
        Unread(shown(name), "link", 0, "leads out of the folder")
        for name, size in files
        if size is None and not Path(os.path.realpath(root / name)).is_relative_to(real)
    ]


def folder_members(root: Path, files: Iterable[Listed]) -> Iterator[Content]:
    """A file that cannot be read still has its size."""
    for name, size in files:
        member = Member(shown(name), "data", size or 0, None, None)
        if size is None:
            yield Content(member, "link")
            continue
        try:
            with open(os.path.join(root, name), "rb") as file:
                content = read_member(file, member, is_on_disk=True)
        except ContentError as error:
            content = _unread(member, error.message)
        except OSError as error:
            content = _unread(member, f"cannot be read: {error.strerror}")
        yield content


def _unread(member: Member, reason: str) -> Content:
    """Unless its name promises something else, it may be a binary."""
    by_name = unread_member(member, b"\0")
    kind = by_name.kind if by_name else "binary"
    return Content(member, unread=Unread(member.path, kind, member.size, reason))
