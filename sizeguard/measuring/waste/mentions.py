"""Find the exports and files that an archive names elsewhere, as they may be used at run time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from string import ascii_letters, digits
from typing import IO

from msgspec.structs import replace

from sizeguard.inputs.zips import zip_streams
from sizeguard.measuring.waste.imported_tests import imported_tests
from sizeguard.measuring.waste.unused import unused_in
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.files import CHUNK
from sizeguard.system.grouping import grouped

_LOOK_UPS = {"dlsym", "dlvsym", "GetProcAddress"}
_IN_NAMES = (ascii_letters + digits + "_?@$").encode()
_SPACED = bytes(byte if byte in _IN_NAMES else ord(" ") for byte in range(256))
_LONGEST_NAME = 4096


def with_mentions(artifact: Artifact, path: Path) -> Artifact:
    """Search a zip's text files, its bytecode, and its binaries that look names up."""
    if artifact.kind == "directory" or artifact.distributions:
        return replace(artifact, imported_tests=imported_tests(artifact, path))
    exports = [_exports(binary) for binary in artifact.binaries]
    wanted = {name.encode(errors="replace"): name for name in chain(*exports)}
    slices = grouped(artifact.binaries, lambda binary: binary.path)
    searched = {m.path for m in artifact.members if m.kind == "data"}
    searched |= {binary.path for binary in artifact.binaries if _imports(binary) & _LOOK_UPS}
    found: set[str] = set()
    for member, stream in zip_streams(path, searched if wanted else ()):
        head = stream.read(CHUNK)
        if member in slices or member.endswith(".pyc") or b"\0" not in head[:1024]:
            words = _words(head, stream)
            named = {wanted[word] for some in words for word in wanted.keys() & some}
            # A binary's tables name all that it defines and imports.
            for binary in slices.get(member, ()):
                named -= _imports(binary).union(binary.symbols.name if binary.symbols else ())
            found |= named
    binaries = [
        replace(binary, mentioned=sorted(own & found))
        for binary, own in zip(artifact.binaries, exports, strict=True)
    ]
    if artifact.kind == "wheel":
        tests = imported_tests(artifact, path)
        artifact = replace(artifact, unused=unused_in(artifact, path), imported_tests=tests)
    return replace(artifact, binaries=binaries)


def _exports(binary: Binary) -> set[str]:
    if not binary.symbols or binary.kind != "library":
        return set()
    columns = zip(binary.symbols.name, binary.symbols.exported, strict=True)
    return {name for name, is_exported in columns if is_exported}


def _imports(binary: Binary) -> set[str]:
    return set(chain(*binary.imports.values()))


def _words(chunk: bytes, rest: IO[bytes]) -> Iterator[list[bytes]]:
    unfinished = b""
    while chunk:
        whole, _, unfinished = (unfinished + chunk.translate(_SPACED)).rpartition(b" ")
        yield whole.split()
        unfinished, chunk = unfinished[-_LONGEST_NAME:], rest.read(CHUNK)
    yield [unfinished]
