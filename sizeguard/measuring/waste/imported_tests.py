"""Find what an artifact's own modules import from its test folders, which then have to ship."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from sizeguard.inputs.zips import zip_streams
from sizeguard.measuring.waste.words import chunks_of
from sizeguard.snapshot.model import Artifact
from sizeguard.system.portable_paths import folders_of

_TEST = re.compile(r"(?i)(^|/)(_?(unit_?)?tests?/|(test_[^/]*|[^/]*_tests?|conftest)\.py$)")
_METADATA = re.compile(r"((?:[^/]+/)*?)[^/]+\.(?:dist|egg)-info/")
_IMPORT = re.compile(
    rb"(?m)^([ \t]*)(?:from +(\.*)([\w.]*) +)?import +(\([^()]{0,4000}\)|[\w.,* ]+)"
    rb"|^(try|if(?! +(?:__name__|(?:\w+\.)?TYPE_CHECKING))|with)\b|^(?:def|class|async|if)\b"
)


def imported_tests(artifact: Artifact, path: Path) -> list[str]:
    """Each module as a path without a suffix. What those import in turn is among them."""
    paths = {member.path for member in artifact.members}
    folders = {f for p in paths if "test" in p.lower() for f in folders_of(p) if _TEST.search(f)}
    sites = {"", *(m[1] for p in paths if "-info/" in p and (m := _METADATA.match(p)))}
    found: set[str] = set()
    waiting = {p for p in paths if p.endswith(".py") and not _TEST.search(p)} if folders else set()
    seen = set(waiting)
    while waiting:
        imported = {
            module
            for name, stream in _streams(artifact, path, waiting)
            for chunk in chunks_of(stream)
            if b"test" in chunk or _TEST.search(name)
            for module in _imports(name, chunk, sites)
            if not folders.isdisjoint(folders_of(f"{module}/"))
        }
        found |= imported
        packages = {folder for module in imported for folder in folders_of(f"{module}/")}
        files = {file for p in packages for file in (f"{p}__init__.py", f"{p[:-1]}.py")}
        waiting = files & paths - seen
        seen |= waiting
    return sorted(found)


def _streams(artifact: Artifact, path: Path, names: set[str]) -> Iterator[tuple[str, IO[bytes]]]:
    if artifact.kind != "directory":
        yield from zip_streams(path, names)
        return
    for name in names:
        with suppress(OSError), (path / name).open("rb") as file:  # it is listed as unopened
            yield name, file


def _imports(importer: str, source: bytes, sites: Collection[str]) -> Iterator[str]:
    """Those that run when it is imported. One in a function mostly serves to run the tests."""
    in_running_block = False
    for indent, dots, package, names, block in _IMPORT.findall(source):
        if not names:
            in_running_block = bool(block)
        elif in_running_block or not indent:
            above = ["".join(f"{part}/" for part in importer.split("/")[: -len(dots)])]
            for name in re.findall(r"[\w.]+", names.decode(errors="replace")) or [""]:
                module = "/".join(filter(None, f"{package.decode()}.{name}".split(".")))
                yield from ((start + module).rstrip("/") for start in (above if dots else sites))
