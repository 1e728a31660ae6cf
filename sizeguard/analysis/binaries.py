"""What changed between two builds of one binary."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

from msgspec.structs import replace

from sizeguard.analysis.changes import (
    BinaryDiff,
    Change,
    Difference,
    GroupChange,
    Status,
    change,
    largest_change_first,
)
from sizeguard.analysis.configuration import common_ground
from sizeguard.analysis.details import Weighted, details_of
from sizeguard.analysis.groups import Grouping, group, keys_of, matching, overheads
from sizeguard.analysis.identity import dependency_key
from sizeguard.snapshot.metrics import Figure, own_figures
from sizeguard.snapshot.model import Binary, Group
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.namespaces import namespaces_of

_ABSENT = Group("", 0, False, 0, 0, 0)


def diff_binary(
    old: Binary | None, new: Binary | None, grouping: Grouping, detailed: int
) -> BinaryDiff:
    """The `detailed` largest changes each get that many details."""
    latest = new or old
    assert latest is not None
    metrics = changes(own_figures(old) if old else None, own_figures(new) if new else None)
    groups = _group_changes(old, new, grouping, detailed)
    exports, dependencies = export_difference(old, new), dependency_difference(old, new)
    differs = groups or any(item.delta for item in metrics.values())
    return BinaryDiff(
        path=latest.path,
        old_path=old.path if old and old.path != latest.path else None,
        format=latest.format,
        arch=latest.arch,
        status=status_of(old, new, bool(differs or exports.names or dependencies.names)),
        metrics=metrics,
        groups=groups,
        exports=exports,
        dependencies=dependencies,
    )


def status_of(old: object, new: object, differs: bool) -> Status:
    if old is None or new is None:
        return "added" if old is None else "removed"
    return "changed" if differs else "unchanged"


def changes(
    old: Mapping[str, Figure] | None, new: Mapping[str, Figure] | None
) -> dict[str, Change]:
    return {
        name: change(0 if old is None else old.get(name), 0 if new is None else new.get(name))
        for name in {**(new or {}), **(old or {})}
    }


def export_difference(old: Binary | None, new: Binary | None) -> Difference:
    """Names are compared as written, so a new Rust hash is no new export."""
    if any(binary and binary.symbols is None for binary in (old, new)):
        return Difference()
    before, after = (
        set(compress(b.symbols.name, b.symbols.exported)) if b and b.symbols else set()
        for b in (old, new)
    )
    added, removed = set(map(demangle, after - before)), set(map(demangle, before - after))
    return Difference(sorted(added - removed), sorted(removed - added))


def dependency_difference(old: Binary | None, new: Binary | None) -> Difference:
    """A new version of a library is the same dependency."""
    before, after = (
        {dependency_key(n): n for n in (b.dependencies if b else ())} for b in (old, new)
    )
    return Difference(
        sorted(name for key, name in after.items() if key not in before),
        sorted(name for key, name in before.items() if key not in after),
    )


def by_key(
    names: Sequence[str], keys: Sequence[str], weights: Sequence[int]
) -> dict[str, Weighted]:
    members: dict[str, Weighted] = defaultdict(list)
    for name, key, weight in zip(names, keys, weights, strict=True):
        if weight:
            members[key].append((name, weight))
    return members


def _group_changes(
    old: Binary | None, new: Binary | None, grouping: Grouping, detailed: int
) -> list[GroupChange]:
    if old and new:
        if _content(old) == _content(new):
            return []
        old, new = common_ground(old, new)
    if any(binary and binary.symbols is None for binary in (old, new)):
        grouping = Grouping("section" if grouping.by == "section" else "class")
    # Namespaces serve both the rows and their details, and are slow to work out twice.
    plain = grouping.by == "namespace" and grouping.filter is None
    keys = [
        namespaces_of(b.symbols.name) if plain and b and b.symbols else None for b in (old, new)
    ]
    before, after = (
        {row.name: row for row in group(binary, grouping, known)} if binary else {}
        for binary, known in zip((old, new), keys, strict=True)
    )
    rows = [
        _group_change(name, before.get(name, _ABSENT), after.get(name, _ABSENT))
        for name in before | after
    ]
    rows = sorted((row for row in rows if row.delta or row.own_delta), key=largest_change_first)
    if detailed and grouping.by in ("namespace", "bucket", "compileunit"):
        sides = [_members(old, grouping, keys[0]), _members(new, grouping, keys[1])]
        rows[:detailed] = [
            replace(
                row,
                details=details_of(
                    sides[0].get(row.name, []), sides[1].get(row.name, []), detailed
                ),
            )
            for row in rows[:detailed]
        ]
    return rows


def _content(binary: Binary) -> tuple[object, ...]:
    return binary.parts, binary.unnamed_functions, binary.symbols, binary.units


def _group_change(name: str, old: Group, new: Group) -> GroupChange:
    return GroupChange(
        name=name,
        old=old.size,
        new=new.size,
        delta=new.size - old.size,
        old_count=old.count,
        new_count=new.count,
        named=old.named or new.named,
        own_delta=new.own - old.own,
    )


def _members(
    binary: Binary | None, grouping: Grouping, keys: list[str] | None
) -> dict[str, Weighted]:
    if binary is None or binary.symbols is None:
        return {}
    symbols = matching(binary.symbols, grouping.filter)
    totals = [size + extra for size, extra in zip(symbols.size, overheads(symbols), strict=True)]
    return by_key(symbols.name, keys or keys_of(symbols, grouping, binary.units)[0], totals)
