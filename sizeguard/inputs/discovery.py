"""Turn the user's paths into the files to measure."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from sizeguard.errors import ContentError, InputError
from sizeguard.inputs.folders import folder_name, is_installed
from sizeguard.inputs.nesting import is_worth_unpacking, unpacked_head
from sizeguard.inputs.sniff import HEAD_SIZE, LINKER_SCRIPT, Kind, describe, sniff, sniff_unpacked
from sizeguard.inputs.unread import unread_member
from sizeguard.snapshot.model import Member, Unread
from sizeguard.system.compression import is_compressed
from sizeguard.system.files import mapped, shown, unreadable
from sizeguard.system.limits import Limit

# In a directory other files are passed over, but one with such a name must be measurable.
_ARTIFACT_NAME = re.compile(
    r"(?i)\.(whl|zip|conda|deb|tar|tgz|tar\.\w+|a|lib|dylib|dll|pyd|exe|so(\.\d+)*)$"
)
_SNAPSHOT_START = re.compile(rb'\{\s*"schema"\s*:\s*\d+\s*,\s*"by"')


class Source(NamedTuple):
    path: Path
    name: str
    kind: Kind  # "json" and "tar" also when compressed; "conda" for such a zip; "directory"
    in_directory: bool = False


class Discovered(NamedTuple):
    items: list[Source | InputError]  # an error stands in place of each unusable source
    passed_over: list[Unread]


def discover(path: Path) -> Discovered:
    """The file itself, or each artifact in a folder."""
    return _discover(path, lambda _: False)


def discover_whole(path: Path, any_folder: bool) -> Discovered:
    """As `discover`, but an installed folder is one artifact, and so may any other be."""
    return _discover(path, lambda folder: any_folder or is_installed(folder))


def _discover(path: Path, is_whole: Callable[[Path], bool]) -> Discovered:
    try:
        if not path.is_dir():
            return Discovered([_given_file(path)], [])
        if is_whole(path):
            return Discovered([Source(path, folder_name(path), "directory")], [])
        found = list(_in_directory(path))
    except InputError as error:
        return Discovered([error], [])
    except ContentError as error:
        return Discovered([error.about(shown(path))], [])
    except OSError as error:
        return Discovered([unreadable(path, error)], [])
    items = [item for item in found if not isinstance(item, Unread)]
    passed_over = [item for item in found if isinstance(item, Unread)]
    # A report saved beside the wheels that it describes must not count them twice.
    built = [item for item in items if isinstance(item, InputError) or item.kind != "json"]
    return Discovered(built or items or [nothing_in(path)], passed_over)


def nothing_in(directory: Path) -> InputError:
    return InputError(
        f"{shown(directory)} holds no binary, wheel or archive", "check that the build wrote there"
    )


def _given_file(path: Path) -> Source:
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{shown(path)} is not a regular file", "save its content to one first")
    kind, head = _identify(path)
    if kind == "other":
        raise _unusable(path, head)
    return Source(path, shown(path.name), kind)


def _in_directory(root: Path) -> Iterator[Source | InputError | Unread]:
    seen = set()
    for path in entries_below(root):
        name = shown(path.relative_to(root).as_posix())
        if not os.path.isfile(path) or (real := path.resolve()) in seen:
            yield Unread(name, "link", 0, _why_not_followed(path, root))
            continue
        seen.add(real)
        try:
            yield _in_its_place(path, name)
        except OSError as error:
            yield unreadable(path, error)


def _why_not_followed(path: Path, root: Path) -> str:
    """Empty if what the link leads to is read under another name."""
    if os.path.isfile(path):
        return ""
    if not os.path.isdir(path):
        return "leads to no regular file"
    return "leads to a folder further up" if path.resolve() in root.resolve().parents else ""


def _in_its_place(path: Path, name: str) -> Source | InputError | Unread:
    must_be_measured = _ARTIFACT_NAME.search(path.name)
    try:
        kind, head = _identify(path)
    except ContentError as error:
        if must_be_measured:
            return error.about(shown(path))
        return Unread(name, "archive", path.stat().st_size, error.message)
    if kind != "other" and (kind != "json" or _SNAPSHOT_START.match(head)):
        return Source(path, name, kind, in_directory=True)
    what = describe(head)[0]
    if must_be_measured and what != LINKER_SCRIPT:
        return _unusable(path, head)
    file = Member(name, "data", path.stat().st_size, None, None)
    return unread_member(file, head) or Unread(name, "data", file.size, "")


def entries_below(root: Path) -> Iterator[Path]:
    """All but the folders. Links come last, so a library is measured once, under its real name.

    A link to a folder is followed, unless it leads up the tree or into what is read anyway.
    """
    real_root = root.resolve()
    entered, folders = {real_root}, [root]
    while folders:
        folder = folders.pop(0)
        below = _below(folder, len(folder.relative_to(root).parts))
        for path in sorted(below, key=lambda path: (path.is_symlink(), path.parts)):
            real = path.resolve() if os.path.isdir(path) else None
            if real and entered.isdisjoint((real, *real.parents)) and real not in real_root.parents:
                entered.add(real)
                folders.append(path)
            else:
                yield path


def walk(directory: Path) -> Iterator[Path]:
    """Links to directories are not followed; dangling and looping links are no files."""
    return filter(os.path.isfile, _below(directory, 0))


def _below(directory: Path, depth: int) -> Iterator[Path]:
    Limit.NESTING.enforce(depth)
    with os.scandir(directory) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _below(Path(entry.path), depth + 1)
        else:
            yield Path(entry.path)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def _identify(path: Path) -> tuple[Kind, bytes]:
    head = head_of(path)
    kind = sniff(head)
    if kind == "zip":
        from sizeguard.inputs.packages import is_conda

        return "conda" if is_conda(path) else kind, head
    if kind != "compressed":
        return kind, head
    inner = unpacked_head(mapped(path))
    # LZ4 is opened only as a compressed file, so a tar under it is a nested one.
    if (kind := sniff_unpacked(inner)) in ("tar", "json") and is_compressed(head):
        return kind, inner
    return "compressed" if is_worth_unpacking(shown(path.as_posix()), inner) else "other", head


def _unusable(path: Path, head: bytes) -> InputError:
    what, hint = describe(head)
    return InputError(f"{shown(path)} is {what}", hint)
