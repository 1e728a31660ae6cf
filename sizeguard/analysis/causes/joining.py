"""Tell as one the binaries that have one cause, and those that were merged or split."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from sizeguard.analysis.causes.choosing import MOST, is_most, largest
from sizeguard.analysis.compare.result import (
    UNKNOWN_OWNERS,
    Cause,
    Sizes,
    added_up,
    differences,
    largest_change_first,
    summed_by_name,
)
from sizeguard.analysis.compare.settings import share_lacking
from sizeguard.analysis.pairing.members import Pair, latest_of
from sizeguard.snapshot.model import Binary, BuildSigns, ByteClass
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

Slices = Mapping[str, Sequence[Pair[Binary]]]
_NEARLY_ALL = 0.9  # of the binaries' change; the rest is not worth comparing
_LEAST_PART = 0.25  # of a binary's change, for a row to be one of its causes


def joined(files: list[Cause], slices: Slices, opened: Callable[[Cause], Cause]) -> list[Cause]:
    """`files` are the parts of an artifact."""
    named = grouped(files, lambda file: file.name)  # an archive can hold a path twice
    binaries = [found[0] for name, found in named.items() if name in slices and not found[1:]]
    groups = [*_regrouped(binaries, slices), *_with_one_cause(binaries, slices, opened)]
    taken = {file.name for _, members in groups for file in members}
    rest = [file for file in files if file.name not in taken]
    return sorted([*rest, *(cause for cause, _ in groups)], key=largest_change_first)


def _regrouped(binaries: Sequence[Cause], slices: Slices) -> list[tuple[Cause, list[Cause]]]:
    """Several binaries that went and one new one that has their texts, or the reverse."""
    gone, added = ([f for f in binaries if f.status == status] for status in ("removed", "added"))
    few, many = sorted((gone, added), key=len)
    signs = {f.name: latest_of(slices[f.name][0]).build_signs for f in (*gone, *added)}
    # Modules from one generator have most of their texts in common, merged or not.
    users = Counter(text for f in many if (found := signs[f.name]) for text in found.texts)
    common = {text for text, count in users.items() if count > 1}
    groups = []
    for whole in largest(few):
        outer = signs[whole.name]
        parts = [file for file in many if _holds(outer, signs[file.name])]
        if sum(_holds(outer, signs[file.name], common) for file in parts) > 1:
            many = [file for file in many if file not in parts]
            name, count = whole.name.rpartition("/")[2], f"{len(parts):,} binaries"
            words = f"{count} became one, {name}" if few is added else f"{name} became {count}"
            groups.append((replace(_sum(words, [whole, *parts]), kind="build"), [whole, *parts]))
    return groups


def _holds(
    whole: BuildSigns | None, part: BuildSigns | None, ignored: Collection[int] = ()
) -> bool:
    if not (whole and part):
        return False
    own = replace(part, texts=[text for text in part.texts if text not in ignored])
    return not set(own.texts).isdisjoint(whole.texts) and share_lacking(own, whole, 0) <= 0.5


def _with_one_cause(
    binaries: Sequence[Cause], slices: Slices, opened: Callable[[Cause], Cause]
) -> list[tuple[Cause, list[Cause]]]:
    """Comparing takes time, so the others are opened only if the largest two have a cause alike."""
    changed = [file for file in binaries if file.status == "changed"]
    net = sum(file.delta for file in changed)
    ranked = sorted((file for file in changed if file.delta * net > 0), key=largest_change_first)
    total = sum(file.delta for file in ranked)
    if len(ranked) < 2 or ranked[1].delta / ranked[0].delta < 1 / 3:
        return []
    stripped = [found for file in ranked if (found := _by_stripping(file, slices[file.name]))]
    if len(stripped) > 1 and is_most(sum(file.delta for file in stripped), total):
        members = stripped
    else:
        first, second = map(opened, ranked[:2])
        name = next((name for name in _causes(first) if name in _causes(second)), None)
        members, told = [], 0
        for file in ranked if name else ():
            if told / total < _NEARLY_ALL or len(ranked) <= 2 * MOST:
                members += [found] if name in _causes(found := opened(file)) else []
            told += file.delta
    if not members:
        return []
    cause = _sum(counted(len(members), "binary", "binaries"), members)
    rows = summed_by_name([row for file in members for row in file.details])
    return [(replace(cause, counts="binary", details=rows), members)]


def _by_stripping(file: Cause, pairs: Sequence[Pair[Binary]]) -> Cause | None:
    """With the rows that stripping removes, if those are most of its change."""
    if not all(old and new for old, new in pairs):
        return None
    is_alike = all(old and new and old.stripped == new.stripped for old, new in pairs)
    # Where both have a symbol table, its entries count for their owners.
    kinds = [ByteClass.DEBUG, *[ByteClass.STATIC_SYMBOLS] * (not is_alike)]
    before, after = (
        {f"[{kind}]": sum(b.classes[kind] for b in side if b) for kind in kinds}
        for side in zip(*pairs, strict=True)
    )
    rows = [replace(row, named=False) for row in differences(before, after, counted=False)]
    whole = (file.installed or file).delta
    return replace(file, details=rows) if is_most(sum(row.delta for row in rows), whole) else None


def _causes(file: Cause) -> list[str]:
    whole = file.divided.delta
    rows = (row for row in largest(file.details, whole) if row.name not in UNKNOWN_OWNERS)
    return [row.name for row in rows if abs(row.delta) >= _LEAST_PART * abs(whole)]


def _sum(name: str, files: Sequence[Cause]) -> Cause:
    sizes = [file.installed for file in files if file.installed]
    installed = Sizes.of(sum(s.old for s in sizes), sum(s.new for s in sizes)) if sizes else None
    like = Cause(name=name, kind="binary", unit=files[0].unit, old=0, new=0, delta=0)
    return replace(added_up(files, like), installed=installed)
