"""Find what a wheel's own modules import from its test folders, which then have to ship."""

import re
from collections.abc import Iterator
from pathlib import Path

from sizeguard.inputs.zips import zip_streams
from sizeguard.measuring.waste.words import chunks_of
from sizeguard.snapshot.model import Artifact
from sizeguard.system.portable_paths import folders_of

_TEST = re.compile(r"(?i)(^|/)(_?(unit_?)?tests?/|(test_[^/]*|[^/]*_tests?|conftest)\.py$)")
# One that is indented is mostly in a function that runs the tests.
_IMPORT = re.compile(rb"(?m)^(?:from +(\.*)([\w.]*) +)?import +(\([^()]{0,4000}\)|[\w., ]*)")


def imported_tests(artifact: Artifact, path: Path) -> list[str]:
    """Each module as a path without a suffix."""
    paths = [member.path for member in artifact.members]
    if not any(map(_TEST.search, paths)):
        return []
    found: set[str] = set()
    for name, stream in zip_streams(path, {p for p in paths if _is_own_module(p)}):
        for chunk in chunks_of(stream):
            found.update(_imports(name, chunk) if b"test" in chunk else ())
    folders = {f for p in paths for f in folders_of(p) if _TEST.search(f)}
    return sorted(module for module in found if not folders.isdisjoint(folders_of(f"{module}/")))


def _is_own_module(path: str) -> bool:
    return path.endswith(".py") and not _TEST.search(path)


def _imports(importer: str, source: bytes) -> Iterator[str]:
    for dots, package, names in _IMPORT.findall(source):
        above = importer.split("/")[: -len(dots)] if dots else []
        for name in re.findall(r"[\w.]+", names.decode(errors="replace")) or [""]:
            yield "/".join(filter(None, [*above, *f"{package.decode()}.{name}".split(".")]))
