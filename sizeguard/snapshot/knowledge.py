"""What a snapshot knows. One from an earlier release lacks whatever was not measured then.

Other code asks here, and does not itself read that from a field that is null.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.snapshot.model import (
    ARCHIVE_NAME,
    GPU_NAME,
    INSIDE,
    Artifact,
    Binary,
    Member,
    Nested,
    Unread,
)

CONTAINERS = ("archive", "static_library")
_SMALLEST_ARCHIVE = 31  # bytes, for one that names a file: a zip's header and one letter
_NOT_OPENED = "was not opened by the earlier version that saved this snapshot"


class Knowledge(NamedTuple):
    references: bool  # they were followed, so it has pieces, and its data counts for the users
    zero_filled: bool  # the symbols that have no bytes in the file
    gpu_shares: bool  # GPU code was looked for, and so not lent to functions as their data
    gpu_code: bool  # its size and its architectures, well enough for a verdict


def knows(*binaries: Binary | None) -> Knowledge:
    """What is known of every one of them. Of a binary that does not exist, everything is."""
    given = [binary for binary in binaries if binary]
    return Knowledge(
        references=all(binary.pieces is not None for binary in given),
        zero_filled=all(binary.zero_filled is not None for binary in given),
        gpu_shares=all(binary.gpu is not None for binary in given),
        gpu_code=all(map(_has_known_gpu_code, given)),
    )


def _has_known_gpu_code(binary: Binary) -> bool:
    """Version 0.1 saw no code in a cubin, and listed unknown entries as `kind256_0`."""
    if binary.gpu is None or (binary.is_gpu_file and binary.format == "elf" and not binary.gpu):
        return False
    return not any(code.arch.startswith("kind") for code in binary.gpu)


def knows_nested(artifact: Artifact) -> bool:
    """Whether its own archives and static libraries were looked into."""
    return artifact.nested is not None


def nested_in(artifact: Artifact) -> Nested:
    """Empty if that is not known. `unopened_in` then lists the archives."""
    return artifact.nested or Nested()


def unopened_in(artifact: Artifact) -> list[Unread]:
    """The members that are neither read nor plain data, as this version would judge them."""
    files = artifact.unopened if knows_nested(artifact) else _unopened_by_name(artifact.members)
    listed = {file.path for file in files}
    members = [*artifact.members, *nested_in(artifact).members]
    named = (m for m in members if m.path[-3:].lower() in ("bin", "ptx"))  # quicker than GPU_NAME
    data = (Unread(m.path, m.kind, m.size, "") for m in named if m.kind == "data")
    return [  # version 0.1 listed even empty archives
        file
        for file in files
        if file.kind not in CONTAINERS or file.size >= _SMALLEST_ARCHIVE or INSIDE in file.path
    ] + [f for f in map(with_current_kind, data) if f.kind == "gpu" and f.path not in listed]


def _unopened_by_name(members: Iterable[Member]) -> list[Unread]:
    kinds = ((m, "archive" if ARCHIVE_NAME.search(m.path) else m.kind) for m in members)
    return [
        Unread(member.path, kind, member.size, _NOT_OPENED)
        for member, kind in kinds
        if kind in (*CONTAINERS, "debug")
    ]


def with_current_kind(file: Unread) -> Unread:
    """Version 0.1 took PTX and fat binaries for data."""
    if file.kind == "data" and not file.reason and GPU_NAME.search(file.path):
        return replace(file, kind="gpu", reason=_NOT_OPENED)
    return file


def measured_once(
    old: Artifact | None,
    new: Artifact | None,
    members: Iterable[tuple[Member | None, Member | None]],
) -> set[str]:
    """The modules that the other side has as plain data: earlier versions read no WebAssembly."""
    binaries = (binary for side in (old, new) if side for binary in side.binaries)
    modules = {binary.path for binary in binaries if binary.format == "wasm"}
    return modules & {
        a.path if a.kind == "binary" else b.path
        for a, b in members
        if a and b and {a.kind, b.kind} == {"data", "binary"}
    }
