"""Find the distributions among the files of an installed folder or a zip of one.

Metadata may be missing, stale or damaged. Files that it does not account for have no owner.
"""

import csv
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sizeguard.inputs.installed_requirements import Declared, with_requirements
from sizeguard.snapshot.model import Distribution, Member, is_bytecode
from sizeguard.system.grouping import grouped
from sizeguard.system.patterns import lazy_pattern

Read = Callable[[str], bytes]
_METADATA = lazy_pattern(r"((?:[^/]+/)*?)([^/]+)\.(dist|egg)-info(?=/|$)")
_SITE_NAMES = ("site-packages/", "dist-packages/")
_FIELD = lazy_pattern(r"(?im)^(name|version|requires-dist|tag):[ \t]*(.*(?:\n[ \t].*)*)")
_NAME, _VERSION = lazy_pattern(r"[A-Za-z0-9][\w.-]{0,199}"), lazy_pattern(r"[\w.+!-]{1,100}")


class _Info(NamedTuple):
    """One `.dist-info` or `.egg-info`."""

    site: str  # the folder that it lies in, with its slash
    stem: str
    path: str


def is_installed_zip(name: str, paths: Collection[str]) -> bool:
    """A wheel under another name has one `.dist-info`, which no installer has signed."""
    infos = [info for info in _infos(paths) if info.path.endswith(".dist-info")]
    if name.lower().endswith(".whl") or not infos:
        return False
    if (top := [info for info in infos if not info.site]) and not top[1:]:
        return f"{top[0].path}/INSTALLER" in paths
    return any(info.site.count("/") <= 1 or info.site.endswith(_SITE_NAMES) for info in infos)


def distributions_in(members: Sequence[Member], read: Read) -> list[Distribution] | None:
    """`members` are in the order of their paths. None if there is no distribution."""
    from packaging.utils import canonicalize_name

    files = _Files(members, read)
    infos = _infos(files.paths)
    sites = {info.site for info in infos}
    owners: dict[int, tuple[bool, str]] = {}
    declared = []
    for info in sorted(infos, key=lambda info: (info.site.count("/"), info.path)):
        own = files.below(info.path)
        is_inner = any(info.site != site and info.site.startswith(site) for site in sites)
        if own[0] in owners or (is_inner and not info.site.endswith(_SITE_NAMES)):
            continue  # a package has brought it along, as setuptools does
        texts = (files.text(info.path + name) for name in ("/METADATA", "/PKG-INFO", ""))
        fields = _fields(next(filter(None, texts), ""))
        # The folder's name stands in for metadata that is missing.
        name, version, *_ = *info.stem.split("-"), ""
        name = canonicalize_name(next(filter(_NAME.fullmatch, fields.get("name", ())), name))
        version = next(filter(_VERSION.fullmatch, fields.get("version", ())), version)
        # Of two that claim a file, it belongs to the one that has its size right.
        for index, is_sure in (*_claims(info, files), *((index, True) for index in own)):
            if index not in owners or is_sure > owners[index][0]:
                owners[index] = is_sure, name
        declared.append(
            Declared(
                name=name,
                version=version,
                lines=fields.get("requires-dist")
                or list(_egg_requirements(files.text(f"{info.path}/requires.txt"))),
                tags=_fields(files.text(f"{info.path}/WHEEL")).get("tag", []),
                site=info.site,
                # uv gives every package that file.
                is_requested=f"{info.path}/REQUESTED" in files.places
                and files.text(f"{info.path}/INSTALLER").strip() != "uv",
            )
        )
    owned = grouped(sorted(owners), lambda index: owners[index][1])
    return with_requirements(declared, owned) or None


class _Files:
    def __init__(self, members: Sequence[Member], read: Read) -> None:
        self.members, self._read = members, read
        self.paths = [member.path for member in members]
        self.places = {path: index for index, path in enumerate(self.paths)}

    def text(self, path: str) -> str:
        content = self._read(path) if path in self.places else b""
        return content.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n")

    def starting(self, prefix: str) -> range:
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return range(bisect_left(self.paths, prefix), bisect_left(self.paths, end))

    def below(self, path: str) -> Sequence[int]:
        """The files of this folder, or the file itself."""
        return [self.places[path]] if path in self.places else self.starting(f"{path}/")


def _infos(paths: Iterable[str]) -> set[_Info]:
    matches = (_METADATA.match(path) for path in paths if "-info" in path)
    return {_Info(m[1], m[2], m[0]) for m in matches if m and not m[1].startswith("__MACOSX/")}


def _fields(text: str) -> dict[str, list[str]]:
    """The description follows the first empty line, and may quote anything."""
    found = grouped(_FIELD.findall(text.partition("\n\n")[0]), lambda field: field[0].lower())
    return {key: [" ".join(value.split()) for _, value in rows] for key, rows in found.items()}


def _claims(info: _Info, files: _Files) -> Iterator[tuple[int, bool]]:
    """Each file, and whether its size is the recorded one. An installer's bytecode is left out."""
    base, rows = info.site, list[list[str]]()
    with suppress(csv.Error):
        rows += filter(None, csv.reader(files.text(f"{info.path}/RECORD").split("\n")))
    if not rows:
        base = f"{info.path}/"
        rows = [[line] for line in files.text(f"{base}installed-files.txt").splitlines()]
    for row in rows:
        path, digest, size, *_ = *row, "", ""
        if (index := files.places.get(base + path)) is None:
            path = posixpath.normpath(path.replace("\\", "/"))
            index = files.places.get(posixpath.normpath(base + path))
        if index is None and path.startswith("../"):
            # `pip install --target` records a script as ../../bin/x, and then moves it to bin/x.
            index = files.places.get(info.site + re.sub(r"^(\.\./)+", "", path))
        if index is not None and (digest or not is_bytecode(path)):
            yield index, size == str(files.members[index].size)
    # Debian and conda leave the list of files out, but not the names of the packages.
    names = files.text(f"{info.path}/top_level.txt").split() or [info.stem.partition("-")[0]]
    for name in () if rows else names:
        for prefix in (f"{info.site}{name}/", f"{info.site}{name}."):
            yield from (
                (index, False)
                for index in files.starting(prefix)
                if not is_bytecode(files.paths[index])
                and (prefix.endswith("/") or "/" not in files.paths[index][len(prefix) :])
            )


def _egg_requirements(text: str) -> Iterator[str]:
    """As Requires-Dist lines. A heading is `[extra:marker]`."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            parts = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
            condition = f" ; {' and '.join(parts)}" * bool(parts)
        else:
            yield line + condition
