"""Decide which old artifact, member or binary each new one continues."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from sizeguard.analysis.identity import (
    platform_of,
    project_of,
    python_of,
    without_release,
    without_version,
)
from sizeguard.snapshot.model import Artifact, Binary, Member
from sizeguard.system.grouping import grouped

Item = TypeVar("Item")
Pair = tuple[Item | None, Item | None]


def pair_artifacts(old: Sequence[Artifact], new: Sequence[Artifact]) -> list[Pair[Artifact]]:
    def lone(artifact: Artifact) -> Hashable:
        only = len(old) == len(new) == 1 and not artifact.wheel
        return (artifact.kind, platform_of(artifact)) if only else None

    return _pair(
        old,
        new,
        lambda a: (a.name, platform_of(a)),
        lambda a: (project_of(a), platform_of(a), python_of(a)),  # a new version
        lambda a: (project_of(a).rpartition("/")[2], platform_of(a)),  # another Python or folder
        lone,  # a renamed file
    )


def pair_given(old: Sequence[Artifact], new: Sequence[Artifact]) -> list[Pair[Artifact]]:
    """For inputs that the user set side by side: two lone artifacts pair whatever they are."""
    return [(old[0], new[0])] if len(old) == len(new) == 1 else pair_artifacts(old, new)


def pair_members(old: Artifact | None, new: Artifact | None) -> list[Pair[Member]]:
    before, after = (artifact.members if artifact else [] for artifact in (old, new))
    lone = bool(old and new and old.kind == new.kind == "binary")
    return _pair(
        before,
        after,
        lambda m: m.path,
        lambda m: without_release(m.path),
        lambda m: without_version(m.path),
        lambda m: (
            without_version(m.path).rpartition("/")[2] if m.kind == "binary" else None
        ),  # moved
        lambda m: lone or None,
    )


def pair_binaries(
    old: Artifact | None, new: Artifact | None, members: Sequence[Pair[Member]]
) -> list[Pair[Binary]]:
    """Slices pair by architecture within their paired files."""
    before, after = (grouped(a.binaries if a else [], lambda b: b.path) for a in (old, new))
    pairs: list[Pair[Binary]] = []
    for old_member, new_member in members:
        old_slices = before.pop(old_member.path, []) if old_member else []
        new_slices = after.pop(new_member.path, []) if new_member else []
        if len(old_slices) == len(new_slices) == 1:
            pairs.append((old_slices[0], new_slices[0]))
        elif old_slices or new_slices:
            pairs += _pair(old_slices, new_slices, lambda binary: binary.arch)
    return pairs


def _pair(
    old: Sequence[Item], new: Sequence[Item], *keys: Callable[[Item], Hashable]
) -> list[Pair[Item]]:
    """Try each key on what is still unpaired, the strictest first. None matches nothing."""
    pairs: list[Pair[Item]] = []
    for key in keys:
        if not old or not new:
            break
        waiting = grouped(reversed(old), key)
        unpaired = []
        for item in new:
            if (found := key(item)) is not None and waiting.get(found):
                pairs.append((waiting[found].pop(), item))
            else:
                unpaired.append(item)
        left = {id(item) for items in waiting.values() for item in items}
        old, new = [item for item in old if id(item) in left], unpaired
    return [*pairs, *((item, None) for item in old), *((None, item) for item in new)]
