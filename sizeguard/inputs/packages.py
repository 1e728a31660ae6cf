"""Conda and Debian packages: a wrapper around a tar of the files to install, and their metadata."""

import re
from collections.abc import Iterator
from pathlib import Path

from sizeguard.errors import damaged
from sizeguard.inputs import ar
from sizeguard.inputs.members import Content, in_member, read_member
from sizeguard.inputs.sniff import Kind
from sizeguard.inputs.tars import tar_members
from sizeguard.inputs.zips import first_name, zip_contents, zip_names
from sizeguard.snapshot.model import Member
from sizeguard.system.files import mapped, reader

_PAYLOADS = {"conda": re.compile(r"pkg-[^/]+\.tar\.zst"), "deb": re.compile(r"data\.tar(\.\w+)?")}


def is_conda(path: Path) -> bool:
    """For a zip. One with the suffix and without a payload is a damaged package."""
    if path.suffix == ".conda":
        return True
    if not first_name(path).startswith(("metadata.json", "pkg-", "info-")):
        return False
    names = zip_names(path)
    return "metadata.json" in names and any(map(_PAYLOADS["conda"].fullmatch, names))


def open_package(path: Path, kind: Kind) -> tuple[Iterator[Content], list[Content]]:
    """The files to install, and the wrapper's other members."""
    contents = list(zip_contents(mapped(path)) if kind == "conda" else deb_contents(mapped(path)))
    payloads = [item for item in contents if _PAYLOADS[kind].fullmatch(item.member.path)]
    if not payloads:
        raise damaged("the archive of the files to install is missing")
    metadata = [item for item in contents if not _PAYLOADS[kind].fullmatch(item.member.path)]
    return _installed(payloads), metadata


def deb_contents(data: memoryview) -> Iterator[Content]:
    for name, content in ar.members(data):
        yield read_member(reader(content), Member(name, "data", len(content), None, None))


def _installed(payloads: list[Content]) -> Iterator[Content]:
    for payload in payloads:
        with in_member(payload.member.path):
            if payload.data is None:
                raise damaged("it is no tar archive, plain or with gzip, bzip2, xz or Zstandard")
            yield from tar_members(reader(payload.data))
