"""The files that the indexes offer for a project, read from pip's log.

No pip command prints them. Its log names each link that it took or skipped, and why.
unearth 0.19 could list them, but it ignores pip's configuration and takes 0.2 s to import.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from sizeguard.inputs.index import pip
from sizeguard.snapshot.model import PublishedFile

_PYTHON = r"(?:[^\n]*? \(requires-python:([^)\n]*)\))?"
_OFFERED = re.compile(
    rf"(?m)^\S+ +(?:Found link|Skipping link: (?!yanked).*?:) ([a-z]+://\S+){_PYTHON}"
)
# The reason for a yank comes before the URL. It can span lines, and hold URLs of its own.
_YANKED = re.compile(rf"(?ms)^\S+ +Skipping link: yanked.*?: ([a-z]+://\S+) \(from {_PYTHON}")
_FAILURE = re.compile(r"^\S+ +Could not fetch URL (\S+): (.*)", re.MULTILINE)
CONFIGURED = "`pip config list` shows the indexes in use"
_NOT_FOUND = re.compile(r"(?:404|410) ")


class Listing(NamedTuple):
    files: list[PublishedFile]
    failures: list[str]  # one for each index that gave no answer


def list_files(project: str) -> Listing:
    """`project` is a canonical name. Nothing is downloaded."""
    # The exit status says whether a file suits this machine, which does not matter here.
    run = pip.run("index", "versions", project, "--only-binary=:all:")
    if "to search for versions of" not in run.log:
        raise pip.PipError(f"pip did not search for {project}: {pip.cause_in(run.errors)}")
    failures = [
        f"{pip.host_of(url)} could not be read: {pip.cause_in(reason)}"
        for url, reason in _FAILURE.findall(run.log)
        if not _NOT_FOUND.match(reason)
    ]
    # A name that two indexes offer is yanked only if both say so, as for pip.
    files = sorted(_files_in(run.log, project), key=lambda file: (not file.yanked, file.origin))
    return Listing(list({file.name: file for file in files}.values()), failures)


def _files_in(log: str, project: str) -> Iterator[PublishedFile]:
    for pattern in (_OFFERED, _YANKED):
        for url, python in pattern.findall(log):
            if file := _file_at(url.rstrip(","), project, pattern is _YANKED, python):
                yield file


def _file_at(url: str, project: str, yanked: bool, python: str) -> PublishedFile | None:
    try:
        name = unquote(urlsplit(url).path.rpartition("/")[2])
        parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
        owner, version, *_ = parse(name)
    except ValueError:
        return None
    if owner != project or Path(name).name != name:
        return None
    return PublishedFile(name, str(version), yanked, _origin(url), python)


def _origin(url: str) -> str:
    """Changes when another file takes the name. Without the query, which may hold a signature."""
    parts = urlsplit(url)
    facts: list[object] = [pip.host_of(url), parts.path, parts.fragment]
    if parts.scheme == "file":
        with suppress(OSError):
            status = Path(url2pathname(parts.path)).stat()
            facts += [status.st_size, status.st_mtime_ns]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
