"""Pair old and new artifacts, members and slices one to one, whatever order they are listed in."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple, TypeVar

from sizeguard.analysis.breakdown.files import as_folder, other_files
from sizeguard.analysis.pairing.artifacts import (
    Match,
    PlatformFit,
    as_whole_as,
    described,
    match_artifacts,
)
from sizeguard.analysis.pairing.names import (
    major_version_only,
    version_of,
    without_release,
    without_version,
)
from sizeguard.errors import InputError
from sizeguard.snapshot.knowledge import measured_once
from sizeguard.snapshot.model import Artifact, Binary, ByteClass, Member, Snapshot
from sizeguard.system.grouping import grouped

Item = TypeVar("Item")
Pair = tuple[Item | None, Item | None]
_HOW_TO_CHOOSE = "name the two files, or folders that hold only one of these each"
_LEAST_TELLING = 128  # smaller functions, such as start-up code, are alike in unrelated binaries


def latest_of(pair: Pair[Item]) -> Item:
    """The new one, or the old one if it was removed."""
    return next(filter(None, reversed(pair)))


def pair_artifacts(old: Sequence[Artifact], new: Sequence[Artifact]) -> list[Pair[Artifact]]:
    """Raise InputError, with the candidates, if a pair is ambiguous."""
    pairs: list[Pair[Artifact]] = []
    while True:
        # Another platform's wheel may stand in for a gate, but a diff shows it as removed.
        matches = [
            m for m in match_artifacts(old, new) if m.distance.platform <= PlatformFit.SHARED
        ]
        rivals = grouped((match for match in matches if match.old), lambda match: id(match.old))
        found = [(group[0].old, _successor(group)) for group in rivals.values()]
        if not found:
            break
        pairs += found
        old, new = _unpaired(old, new, found)
    for match in sorted(matches, key=lambda match: match.new.name):
        if match.candidates:
            names = ", ".join(sorted(described(item.artifact) for item in match.candidates))
            raise InputError(f"{match.new.name} could continue any of {names}", _HOW_TO_CHOOSE)
    return [*pairs, *((item, None) for item in old), *((None, item) for item in new)]


def _successor(rivals: Sequence[Match]) -> Artifact:
    """Of the new artifacts that continue one old one, the nearest. The others count as added."""
    old = rivals[0].candidates[0].artifact
    ranks = grouped(
        rivals,
        lambda m: (m.distance, m.new.name != old.name, version_of(m.new) != version_of(old)),
    )
    nearest = [match.new for match in ranks[min(ranks)]]
    if any(other != nearest[0] for other in nearest[1:]):
        names = ", ".join(sorted(map(described, nearest)))
        raise InputError(f"{old.name} could be continued by any of {names}", _HOW_TO_CHOOSE)
    return nearest[0]


def pair_given(old: Snapshot, new: Snapshot) -> list[Pair[Artifact]]:
    """For inputs that the user set side by side: two lone artifacts pair whatever they are.

    If the other files of their folders have changed, those are one more pair.
    """
    old, new = as_whole_as(old, new), as_whole_as(new, old)
    pairs: list[Pair[Artifact]] = list(zip(old.artifacts, new.artifacts, strict=False))
    if not len(old.artifacts) == len(new.artifacts) == 1:
        pairs = pair_artifacts(old.artifacts, new.artifacts)
    before, after = (as_folder("other files", other_files(side)) for side in (old, new))
    return pairs + [(before, after)] * (before.metrics != after.metrics)


class MemberPairs(NamedTuple):
    pairs: list[Pair[Member]]
    # For each new binary that is left unpaired because of a tie, the old ones that it may continue.
    tied: dict[str, list[str]]


def pair_members(old: Artifact | None, new: Artifact | None) -> MemberPairs:
    """Members whose pair is ambiguous are listed as removed and added."""
    before, after = (artifact.members if artifact else [] for artifact in (old, new))
    lone = bool(old and new and old.kind == new.kind == "binary")
    keys: list[Callable[[Member], Hashable]] = [
        lambda m: m.path,
        lambda m: without_release(m.path),
        lambda m: without_version(m.path),
        lambda m: without_version(m.path).rpartition("/")[2] if m.kind == "binary" else None,
        lambda m: lone or None,
        # A file that was moved or renamed. A tar archive has no checksums, so its name must stay.
        lambda m: (m.size, m.crc32 or m.path.rpartition("/")[2]) if _may_move(m) else None,
    ]
    pairs: list[Pair[Member]] = []
    tied: dict[str, list[str]] = {}
    for key in keys:
        for olds, news in _alike(before, after, key):
            found = _within_tie(olds, news)
            pairs += found
            olds, news = _unpaired(olds, news, found)
            for member in news if olds else ():
                if member.kind == "binary":
                    tied.setdefault(member.path, sorted(m.path for m in olds))
        before, after = _unpaired(before, after, pairs)
    if old and new:
        for content in (_exports, _functions):
            if before and after:
                pairs += _renamed(_contents(old, before, content), _contents(new, after, content))
            before, after = _unpaired(before, after, pairs)
    return MemberPairs(
        [*pairs, *((m, None) for m in before), *((None, m) for m in after)],
        {m.path: tied[m.path] for m in after if m.path in tied},
    )


def _may_move(member: Member) -> bool:
    return member.kind != "binary" and member.size > 0 and ".dist-info/" not in member.path


# What may still tell apart several members that have one name.
_TIE_BREAKS: tuple[Callable[[Member], Hashable], ...] = (
    lambda m: None if m.crc32 is None else (m.size, m.crc32),
    lambda m: major_version_only(m.path),
    lambda m: (without_version(m.path, "*"), m.path.count(".")),  # as .so.1 and .so.1.2.3
    lambda m: m.path.rpartition("/")[0].rpartition("/")[2],  # moved along with its folder
)


def _within_tie(old: list[Member], new: list[Member]) -> list[tuple[Member, Member]]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs: list[tuple[Member, Member]] = []
    for key in _TIE_BREAKS:
        pairs += [(a[0], b[0]) for a, b in _alike(old, new, key) if len(a) == len(b) == 1]
        old, new = _unpaired(old, new, pairs)
    # Among copies of one file the choice makes no difference.
    are_copies = len({(m.size, m.crc32) for m in old}) == 1 and len(new) <= len(old)
    # Nor does it for entries of one archive that have the very same path, and no other identity.
    if are_copies or len({m.path for m in (*old, *new)}) == 1:
        old, new = (sorted(side, key=lambda m: (m.path, m.size)) for side in (old, new))
        pairs += zip(old, new, strict=False)
    return pairs


_Content = tuple[Member, set[Hashable]]


def _contents(
    artifact: Artifact, members: Sequence[Member], content: Callable[[Binary], set[Hashable]]
) -> list[_Content]:
    binaries = {binary.path: binary for binary in artifact.binaries}
    return [(m, content(binaries[m.path])) for m in members if m.path in binaries]


def _exports(binary: Binary) -> set[Hashable]:
    return set(compress(binary.symbols.name, binary.symbols.exported) if binary.symbols else ())


def _functions(binary: Binary) -> set[Hashable]:
    """For an extension module, whose only export changes with its name."""
    is_code = [*(part.kind is ByteClass.CODE for part in binary.parts), False]
    return {
        (size, fingerprint)
        for table in (binary.symbols, binary.pieces)
        if table
        for part, size, fingerprint in zip(table.part, table.size, table.fingerprint, strict=False)
        if is_code[part] and size >= _LEAST_TELLING
    }


def _renamed(old: list[_Content], new: list[_Content]) -> list[Pair[Member]]:
    """Two binaries that have most content in common with each other, and with no third."""
    forward, backward = [*_two_alike(old, new)], [*_two_alike(new, old)]
    return [
        (old[before][0], new[found[0]][0])
        for before, found in enumerate(forward)
        if len(found) == 1 and backward[found[0]] == [before]
    ]


def _two_alike(side: list[_Content], others: list[_Content]) -> Iterator[list[int]]:
    """For each, up to two of the others. Comparing all with all would take quadratic time."""
    holders = defaultdict[Hashable, list[int]](list)
    for number, (_, theirs) in enumerate(others):
        for item in theirs:
            holders[item].append(number)
    for _, ours in side:
        # Whoever has more than half of the content has some of its rarer half.
        rarer = sorted((holders.get(item, ()) for item in ours), key=len)[: (len(ours) + 1) // 2]
        seen, found = set[int](), list[int]()
        for number in chain.from_iterable(rarer):
            theirs = others[number][1]
            if number not in seen and 2 * len(ours & theirs) > max(len(ours), len(theirs)):
                found.append(number)
            seen.add(number)
            if found[1:]:
                break
        yield found


def pair_binaries(
    old: Artifact | None, new: Artifact | None, members: Sequence[Pair[Member]]
) -> list[Pair[Binary]]:
    """Slices pair by architecture within their paired files. Those `measured_once` are left out."""
    before, after = (grouped(a.binaries if a else [], lambda b: b.path) for a in (old, new))
    for path in measured_once(old, new, members):
        before.pop(path, None)
        after.pop(path, None)
    pairs: list[Pair[Binary]] = []
    for old_member, new_member in members:
        olds = before.pop(old_member.path, []) if old_member else []
        news = after.pop(new_member.path, []) if new_member else []
        if not (olds or news):
            continue
        if len(olds) == len(news) == 1:
            pairs.append((olds[0], news[0]))
            continue
        found: list[Pair[Binary]] = []
        for sides in _alike(olds, news, lambda binary: binary.arch):
            first, second = (sorted(side, key=lambda b: b.metrics.file_size) for side in sides)
            found += zip(first, second, strict=False)
        olds, news = _unpaired(olds, news, found)
        pairs += [*found, *((b, None) for b in olds), *((None, b) for b in news)]
    return pairs


def _alike(
    old: Sequence[Item], new: Sequence[Item], key: Callable[[Item], Hashable]
) -> list[tuple[list[Item], list[Item]]]:
    """The items of both sides for each key that both have. None matches nothing."""
    if not old or not new:
        return []
    waiting = grouped(old, key)
    return [(waiting[k], v) for k, v in grouped(new, key).items() if k is not None and k in waiting]


def _unpaired(
    old: Sequence[Item], new: Sequence[Item], pairs: Sequence[Pair[Item]]
) -> tuple[list[Item], list[Item]]:
    olds, news = {id(a) for a, _ in pairs}, {id(b) for _, b in pairs}
    return [a for a in old if id(a) not in olds], [b for b in new if id(b) not in news]
