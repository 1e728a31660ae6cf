"""The components that a wheel lists in its CycloneDX files (PEP 770)."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

LONGEST_LIST = 16 << 20  # bytes of JSON
_PATH = re.compile(r"[^/]+\.dist-info/sboms/.+\.json")
_MOST_FILES, _LONGEST_WORD = 32, 100


class _Component(Struct, frozen=True):
    name: str = ""
    version: str = ""
    purl: str = ""
    scope: str = "required"


class _Metadata(Struct, frozen=True):
    component: _Component = _Component()


class _Document(Struct):
    components: list[_Component]
    metadata: _Metadata = _Metadata()


class Listed(NamedTuple):
    """The versions of each."""

    crates: dict[str, str]
    libraries: dict[str, str]


def listed_in(wheel: Path, members: Iterable[str]) -> Listed:
    """A list is only evidence, so one in another format, or a damaged one, is passed over."""
    from sizeguard.inputs.zips import zip_streams

    found: list[_Component] = []
    paths = sorted(filter(_PATH.fullmatch, members))[:_MOST_FILES]
    for _, stream in zip_streams(wheel, paths) if paths else ():
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            text = stream.read(LONGEST_LIST).decode("utf-8-sig")
            document = msgspec.json.decode(text, type=_Document)
            found += [*document.components, document.metadata.component]
    # What is excluded serves only the build, and a `pypi` component is the wheel itself.
    found = [c for c in found if c.scope != "excluded" and not c.purl.startswith("pkg:pypi/")]
    crates = [(c.name, c.version) for c in found if c.purl.startswith("pkg:cargo/")]
    others = [(c.name, c.version) for c in found if not c.purl.startswith("pkg:cargo/")]
    return Listed(versions_by_crate(crates), _versions(others))


def versions_by_crate(packages: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Under the names that their code has."""
    return _versions((name.replace("-", "_"), version) for name, version in packages)


def _versions(packages: Iterable[tuple[str, str]]) -> dict[str, str]:
    versions = defaultdict(set)
    for name, version in packages:
        if name:
            versions[name[:_LONGEST_WORD]].add(version[:_LONGEST_WORD])
    return {name: " and ".join(sorted(filter(None, versions[name]))) for name in sorted(versions)}
