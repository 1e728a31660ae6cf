"""Turn the user's paths into the files to measure."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sizeguard.errors import ContentError, InputError
from sizeguard.inputs.sniff import HEAD_SIZE, LINKER_SCRIPT, Kind, describe, sniff
from sizeguard.system.files import decompressing, shown, unreadable
from sizeguard.system.limits import Limit

# In a directory other files are passed over, but one with such a name must be measurable.
_ARTIFACT_NAME = re.compile(r"(?i)\.(whl|zip|tar|tgz|tar\.\w+|a|lib|dylib|dll|pyd|exe|so(\.\d+)*)$")
_SNAPSHOT_START = re.compile(rb'\{\s*"schema"\s*:\s*\d+\s*,\s*"by"')


class Source(NamedTuple):
    path: Path
    name: str
    kind: Kind  # "json" and "tar" also when compressed
    in_directory: bool = False


def discover(path: Path) -> list[Source | InputError]:
    """Return the sources under one path, and an error in place of each that is unusable."""
    try:
        if not path.is_dir():
            return [_given_file(path)]
        found = list(_in_directory(path))
    except InputError as error:
        return [error]
    except ContentError as error:
        return [error.about(shown(path))]
    except OSError as error:
        return [unreadable(path, error)]
    # A report saved beside the wheels that it describes must not count them twice.
    built = [item for item in found if isinstance(item, InputError) or item.kind != "json"]
    return built or found or [nothing_in(path)]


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


def _in_directory(root: Path) -> Iterator[Source | InputError]:
    """Real files come before links, so a library is measured once, under its real name."""
    seen = set()
    for path in sorted(walk(root), key=lambda path: (path.is_symlink(), path.parts)):
        try:
            if (real := path.resolve()) in seen:
                continue
            seen.add(real)
            kind, head = _identify(path)
        except ContentError as error:
            if _ARTIFACT_NAME.search(path.name):
                yield error.about(shown(path))
            continue
        except OSError as error:
            yield unreadable(path, error)
            continue
        if kind == "other" or (kind == "json" and not _SNAPSHOT_START.match(head)):
            if _ARTIFACT_NAME.search(path.name) and describe(head)[0] != LINKER_SCRIPT:
                yield _unusable(path, head)
        else:
            yield Source(path, shown(path.relative_to(root).as_posix()), kind, in_directory=True)


def walk(directory: Path, depth: int = 0) -> Iterator[Path]:
    """Links to directories are not followed; dangling and looping links are no files."""
    Limit.NESTING.enforce(depth)
    with os.scandir(directory) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(Path(entry.path), depth + 1)
        elif os.path.isfile(entry.path):
            yield Path(entry.path)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def _identify(path: Path) -> tuple[Kind, bytes]:
    head = head_of(path)
    kind = sniff(head)
    if kind != "compressed":
        return kind, head
    with decompressing(path) as stream:
        inner = stream.read(HEAD_SIZE)
    kind = sniff(inner)
    if not inner.strip(b"\0") and inner:
        return "tar", inner  # with no members
    return (kind, inner) if kind in ("tar", "json") else ("other", head)


def _unusable(path: Path, head: bytes) -> InputError:
    what, hint = describe(head)
    return InputError(f"{shown(path)} is {what}", hint)
