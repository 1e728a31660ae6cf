"""Names for files that say nothing of this machine, for whatever is saved or posted."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sizeguard.system.files import shown
from sizeguard.system.grouping import grouped

_PATH_START = r"(?<![\w./\\:~*-])"
_FOLDERS = re.compile(_PATH_START + r"""((?:[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\])+)(?=[^\s/\\])""")
_DEEPEST = 32
_INSTALL_PREFIX = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
_SEPARATOR = re.compile(r"[/\\]+")


def portable(path: Path) -> str:
    """Relative to the working directory if it lies there, and else only its last name."""
    return shown((_relative(path) or Path(path.name)).as_posix())


def is_portable(path: Path) -> bool:
    """Whether its portable name still leads to it."""
    return _relative(path) is not None


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """As `portable`, with as many folders as tell them apart."""
    relative = list(map(_relative, paths))
    spelled = [shown((r or path).as_posix()) for r, path in zip(relative, paths, strict=True)]
    ends = shortest_ends(spelled)
    return [name if r else ends[name] for r, name in zip(relative, spelled, strict=True)]


def folders_of(path: str) -> list[str]:
    """Of an archive's member, from the outermost, each with its final slash."""
    parts = path.split("/", _DEEPEST)
    return ["/".join(parts[:depth]) + "/" for depth in range(1, len(parts))]


def without_install_prefix(path: str) -> str:
    """Of a wheel's member. `purelib` and `platlib` are installed where its top is."""
    return _INSTALL_PREFIX.sub("", path)


def shortest_ends(paths: Iterable[str]) -> dict[str, str]:
    """Each path's last name, behind as many folders as tell it from the others."""
    parts = {path: _SEPARATOR.split(path) for path in paths}
    ends: dict[str, str] = {}
    left, depth = list(parts), 0
    while left:
        depth += 1
        groups = grouped(left, lambda path: "/".join(parts[path][-depth:]))  # noqa: B023
        left = []
        for end, group in groups.items():
            # Folders that they all start with tell nothing, and are the machine's own.
            shared = len(os.path.commonprefix([parts[path] for path in group]))  # noqa: RUF071
            left += [path for path in group if len(parts[path]) - shared > depth]
            ends |= dict.fromkeys(group, end)
    return ends


def without_machine_paths(text: str, given: Iterable[Path]) -> str:
    """Shorten the absolute paths in a message: those `given`, and any other that is found here."""
    known = {path for path in given if path.is_absolute()}
    with suppress(OSError):
        known.add(Path.cwd())
    for path in sorted(known, key=lambda path: (-len(path.parts), path)):
        if path.name:
            spellings = "|".join(re.escape(shown(form)) for form in (path, path.as_posix()))
            name = portable(path).replace("\\", "\\\\")
            text = re.sub(rf"{_PATH_START}(?:{spellings})(?![\w-]|\.\w)", name, text)
    return _FOLDERS.sub(lambda found: "" if os.path.isdir(found[1]) else found[0], text)


def _relative(path: Path) -> Path | None:
    if not path.anchor:
        return path
    with suppress(OSError):
        here = Path.cwd()
        # The shell may know the working directory by a link.
        for form in (Path(os.path.normpath(path)), path.parent.resolve() / path.name):
            if here.name and form.is_relative_to(here):  # from the root, all would be left
                return form.relative_to(here)
    return None
